#!/bin/sh
# Fuzzes the parsers under the address and undefined-behaviour sanitizers. Needs clang and libclang-rt-dev.
#   tests/fuzz/run.sh [SECONDS_EACH [alignment|tree|model]...]
# Corpora and findings go to build-fuzz/.
set -eu
cd "$(dirname "$0")/../.."
seconds=${1:-600}
[ $# -gt 0 ] && shift
[ $# -gt 0 ] || set -- alignment tree model

cmake -S . -B build-fuzz -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_BUILD_TYPE=Fuzz \
    -DCMAKE_CXX_FLAGS="-O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS -fno-sanitize-recover=all \
-fsanitize=fuzzer-no-link,address,undefined" >/dev/null
for target in "$@"; do
    cmake --build build-fuzz --target "fuzz_$target"
    mkdir -p "build-fuzz/corpus/$target"
    "build-fuzz/tests/fuzz/fuzz_$target" -max_total_time="$seconds" -max_len=6000 -timeout=25 \
        -print_final_stats=1 -artifact_prefix="build-fuzz/$target-" \
        "build-fuzz/corpus/$target" "tests/fuzz/seeds/$target"
done
