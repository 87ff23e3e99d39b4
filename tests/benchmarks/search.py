"""Times esr's tree search, or its model screen, beside iqtree2's, in CPU seconds on one thread.

    python3 tests/benchmarks/search.py FOLDER ALIGNMENT.fasta... [--screen] [--seeds N]

The peer is slow, so a finished run of it in FOLDER is used again.
"""

import argparse
import itertools
import json
import os
import pathlib
import re
import subprocess
import tempfile

ESR = os.environ.get("ESR", pathlib.Path(__file__).resolve().parents[2] / "build" / "esr")
MODEL = "LG+G4"


def run_esr(*words: object) -> tuple[dict, float]:
    before = os.times()
    done = subprocess.run([str(word) for word in (ESR, *words, "-T", 1, "--json")], check=True,
                          stdout=subprocess.PIPE)
    after = os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return json.loads(done.stdout), seconds


def run_peer(alignment: pathlib.Path, model: str, prefix: pathlib.Path) -> tuple[str, float]:
    report = pathlib.Path(f"{prefix}.iqtree")
    if not report.exists():
        subprocess.run(["iqtree2", "-s", str(alignment), "-m", model, "-T", "1", "-seed", "1", "-keep-ident",
                        "-pre", str(prefix), "-quiet", "-redo"], check=True)
    # The report's total leaves ModelFinder out.
    heading = "CPU time for ModelFinder:" if model == "MF" else "Total CPU time used:"
    return report.read_text(), float(word_after(heading, pathlib.Path(f"{prefix}.log").read_text()))


def word_after(heading: str, text: str) -> str:
    return re.findall(re.escape(heading) + r" (\S+)", text)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path)
    parser.add_argument("alignments", type=pathlib.Path, nargs="+")
    parser.add_argument("--screen", action="store_true")
    parser.add_argument("--seeds", type=int, default=1, help="searches by esr for each family")
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    print("family", "seed", "esr", "seconds", "iqtree2", "seconds", "ratio", sep="\t")
    for alignment, seed in itertools.product(options.alignments, range(1, options.seeds + 1)):
        if options.screen:
            found, ours = run_esr("models", "-s", alignment)
            report, theirs = run_peer(alignment, "MF", options.folder / f"{alignment.stem}.screen")
            results = found["screen"]["rows"][0]["model"], word_after("according to BIC:", report)
        else:
            with tempfile.TemporaryDirectory() as scratch:
                found, ours = run_esr("tree", "-s", alignment, "-m", MODEL, "--seed", seed,
                                      "-o", f"{scratch}/tree")
            report, theirs = run_peer(alignment, MODEL, options.folder / f"{alignment.stem}.peer")
            results = f"{found['log_likelihood']:.3f}", word_after("Log-likelihood of the tree:", report)
        print(alignment.stem, seed, results[0], f"{ours:.1f}", results[1], f"{theirs:.1f}",
              f"{theirs / ours:.1f}", sep="\t", flush=True)


if __name__ == "__main__":
    main()
