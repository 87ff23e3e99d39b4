#!/usr/bin/env python3
"""Runs clang-tidy on the C++ sources under some paths, or on all of them.

Most of its time goes to the headers, so the files of a folder are joined and checked as one. If that fails,
each half is checked, so only a file's own findings are ever reported.
"""

import argparse
import collections
import concurrent.futures
import json
import pathlib
import re
import shlex
import subprocess
import sys
import tempfile

ROOT = pathlib.Path(__file__).resolve().parents[1]
Flags = tuple[str, ...]


def flags_by_source(build: pathlib.Path) -> dict[pathlib.Path, Flags]:
    # CMake's commands are: COMPILER FLAGS... -o OBJECT -c SOURCE
    return {pathlib.Path(entry["file"]).resolve(): tuple(shlex.split(entry["command"])[1:-4])
            for entry in json.loads((build / "compile_commands.json").read_text())}


def private_names(source: pathlib.Path) -> set[str]:
    """Roughly, what the unindented lines of its unnamed namespaces declare. A miss only costs time."""
    text = "".join(re.findall(r"^namespace \{$.*?^\}  // namespace$", source.read_text(), re.M | re.S))
    return set(re.findall(r"^(?!namespace|template)\w.*? (\w+)(?: =| :| ?\{|\()", text, re.M))


def joinable(sources: list[pathlib.Path]) -> list[list[pathlib.Path]]:
    """Groups within which no two files use one private name."""
    groups: list[tuple[list[pathlib.Path], set[str]]] = []
    for source in sources:
        names = private_names(source)
        if not any(names.isdisjoint(taken) for _, taken in groups):
            groups.append(([], set()))
        members, taken = next(group for group in groups if names.isdisjoint(group[1]))
        members.append(source)
        taken.update(names)
    return [members for members, _ in groups]


def tidy(*words: str | pathlib.Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", *words],
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def findings(build: pathlib.Path, flags: Flags, sources: list[pathlib.Path]) -> list[str]:
    if len(sources) == 1:
        done = tidy("-p", build, sources[0])
        return [done.stdout] if done.returncode != 0 else []
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
        joined.writelines(source.read_text() for source in sources)
        joined.flush()
        if tidy(joined.name, "--", *flags).returncode == 0:
            return []
    half = len(sources) // 2
    return findings(build, flags, sources[:half]) + findings(build, flags, sources[half:])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*")
    parser.add_argument("--build", type=pathlib.Path, default=ROOT / "build")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    flags = flags_by_source(options.build)
    listed = subprocess.check_output(["git", "ls-files", "-z", *options.paths], text=True).split("\0")
    groups: dict[tuple[pathlib.Path, Flags], list[pathlib.Path]] = collections.defaultdict(list)
    for source in (pathlib.Path(name).resolve() for name in listed if name.endswith(".cpp")):
        # Highway has a kernel include itself, once for each instruction set.
        is_alone = source not in flags or "HWY_TARGET_INCLUDE" in source.read_text()
        groups[source if is_alone else source.parent, flags.get(source, ())].append(source)
    with concurrent.futures.ThreadPoolExecutor(options.jobs) as pool:
        runs = [pool.submit(findings, options.build, own_flags, members)
                for (_, own_flags), sources in sorted(groups.items(), key=lambda group: -len(group[1]))
                for members in joinable(sources)]
    found = [text for run in runs for text in run.result()]
    print(*found, sep="", end="")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
