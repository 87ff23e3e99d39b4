"""Measures esr matrix on QMaker's plant loci, in CPU seconds.

    python3 tests/benchmarks/matrix.py plant WORK TRAIN TEST     the whole set, beside Q.plant
    python3 tests/benchmarks/matrix.py peer WORK ALIGNMENT...    beside iqtree2 --model-joint

The peer is slow, so a finished run of it in WORK is used again.
"""

import argparse
import json
import os
import pathlib
import re
import resource
import subprocess
import time

ESR = os.environ.get("ESR", pathlib.Path(__file__).resolve().parents[2] / "build" / "esr")


def run_matrix(*words: object, ranks: int = 1) -> tuple[dict, float]:
    def seconds() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    launcher = ["mpirun", "-n", ranks] if ranks > 1 else []
    before = seconds()
    done = subprocess.run([str(word) for word in (*launcher, ESR, "matrix", *words, "-T", 1, "--json")],
                          check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout), seconds() - before


def run_peer(prefix: pathlib.Path, *words: object) -> tuple[float, float]:
    """The log-likelihood, and the CPU seconds."""
    report = pathlib.Path(f"{prefix}.iqtree")
    if not report.exists():
        subprocess.run(["iqtree2", *map(str, words), "-T", "1", "-seed", "1", "-keep-ident", "--prefix",
                        str(prefix), "-quiet", "-redo"], check=True)
    text = report.read_text()
    return (float(re.findall(r"Log-likelihood of the tree: (\S+)", text)[0]),
            float(re.findall(r"Total CPU time used: (\S+)", text)[0]))


def plant(work: pathlib.Path, train: pathlib.Path, test: pathlib.Path, ranks: int) -> None:
    start = time.monotonic()
    found, seconds = run_matrix(train, "-o", work / "plant", "--redo", ranks=ranks)
    print(f"estimate: {seconds:.0f} CPU s, {time.monotonic() - start:.0f} s, at most "
          f"{resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3:.0f} MB a rank")
    print(found["rounds"], found["similar"], sep="\n", flush=True)
    found, seconds = run_matrix(train, "-o", work / "plant", "--test", test, ranks=ranks)
    rows = {row["matrix"]: row for row in found["test"]["rows"]}
    print(f"test of {len(rows)} matrices: {seconds:.0f} CPU s", *found["test"]["text"], sep="\n")
    for measure in ("log_likelihood", "held_out_lnp"):
        new, published, lg = (rows[name][measure] for name in ("new", "Q.plant", "LG"))
        print(f"{measure}: new {new:.1f}, Q.plant {published:.1f}, LG {lg:.1f}; "
              f"{(new - lg) / (published - lg):.2%} of Q.plant's gain")


def first_sequences(path: pathlib.Path, count: int) -> str:
    """Of a sequential NEXUS file, as FASTA."""
    rows = re.findall(r"^(\S+)\s+(\S+)$", path.read_text().split("\nmatrix\n")[1], re.MULTILINE)
    return "".join(f">{name}\n{row}\n" for name, row in rows[:count])


def peer(work: pathlib.Path, alignments: list[pathlib.Path], sequences: int) -> None:
    loci = work / "loci"
    loci.mkdir(exist_ok=True)
    for path in alignments:
        (loci / f"{path.stem}.fasta").write_text(first_sequences(path, sequences))
    run_peer(work / "trees", "-S", loci, "-m", "LG+G4", "-fast")
    trees = work / "trees.treefile"
    # Without the values in braces each alpha is free, as it is in esr.
    scheme = work / "scheme.nex"
    scheme.write_text(re.sub(r"\{[^}]*\}", "", (work / "trees.best_model.nex").read_text()))
    theirs, their_seconds = run_peer(work / "joint", "-S", scheme, "-te", trees, "--model-joint", "GTR20+FO",
                                     "--init-model", "LG")
    found, seconds = run_matrix(loci, "-o", work / "esr", "--trees", trees, "--rates", "G4", "--redo")
    print(f"iqtree2: lnL {theirs:.3f} in {their_seconds:.1f} s")
    print(f"esr:     lnL {found['log_likelihood']:.3f} in {seconds:.2f} s, "
          f"{their_seconds / seconds:.0f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=["plant", "peer"])
    parser.add_argument("work", type=pathlib.Path)
    parser.add_argument("paths", type=pathlib.Path, nargs="+")
    parser.add_argument("--ranks", type=int, default=2, help="for plant")
    parser.add_argument("--sequences", type=int, default=6, help="for peer: each alignment's first so many")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    if args.kind == "plant":
        plant(args.work, *args.paths, args.ranks)
    else:
        peer(args.work, args.paths, args.sequences)


if __name__ == "__main__":
    main()
