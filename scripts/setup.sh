# shellcheck shell=bash
# The set-up that scripts/demo, scripts/test and .ci/run share. They source it from the project's root.

# install_missing LIST...: installs those packages of scripts/LIST-packages.txt that are not there yet.
install_missing() {
    local list package missing=() as_root=()
    if ! command -v dpkg-query >/dev/null; then
        echo "This set-up is for Debian 12. For other systems, see docs/install.md." >&2
        return 1
    fi
    for list in "$@"; do
        while read -r package; do
            [[ $(dpkg-query -W -f='${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] ||
                missing+=("$package")
        done < <(grep -Eo '^[a-z0-9][^[:space:]]*' "scripts/$list-packages.txt")
    done
    ((${#missing[@]} > 0)) || return 0

    echo "Installing: ${missing[*]}" >&2
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -q
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qy --no-install-recommends -o DPkg::Lock::Timeout=600 "${missing[@]}"
}

# One job a core, but no more than fit in memory: a compiler may take 1.5 GB.
parallel_jobs() {
    awk -v cores="$(nproc)" '/^MemAvailable:/ {
        jobs = int($2 / 1500000); print (jobs < 1 ? 1 : jobs < cores ? jobs : cores) }' /proc/meminfo
}

# build CMAKE_OPTION...: configures and builds in build/.
build() {
    cmake -S . -B build "$@"
    cmake --build build --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(parallel_jobs)}"
}
