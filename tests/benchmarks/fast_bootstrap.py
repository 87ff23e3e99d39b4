"""Sets esr tree -B 1000 beside a search alone, beside iqtree2 -B 1000, and beside the true tree.

    python3 tests/benchmarks/fast_bootstrap.py FOLDER [ALIGNMENT.fasta...] [--seeds FIRST LAST] [--standard N]

Without alignments it simulates a family for each seed. Times are CPU seconds on one thread. The peer and the
standard bootstrap are slow, so their finished runs in FOLDER are used again.
"""

import argparse
import collections
import os
import pathlib
import random
import subprocess
import sys
import tempfile

import numpy as np

ROOT = pathlib.Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests" / "e2e"))
from trees import read_newick  # noqa: E402

ESR = os.environ.get("ESR", ROOT / "build" / "esr")
SHAPES = [(20, 150), (30, 300), (50, 150)]
BINS = [0, 50, 70, 80, 90, 95, 101]


def seconds(*words: object) -> float:
    before = os.times()
    subprocess.run([str(word) for word in words], check=True, capture_output=True)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def simulate(prefix: pathlib.Path, seed: int) -> pathlib.Path:
    """Joins random pairs. Inner branches are short, so that many are in doubt."""
    rng = random.Random(seed)
    sequences, columns = SHAPES[seed % len(SHAPES)]
    clades = [f"s{k}:{rng.expovariate(1 / 0.2):.6f}" for k in range(sequences)]
    while len(clades) > 3:
        rng.shuffle(clades)
        clades.append(f"({clades.pop()},{clades.pop()}):{rng.expovariate(1 / 0.04):.6f}")
    prefix.with_suffix(".true").write_text(f"({','.join(clades)});\n")
    seconds(ESR, "simulate", "-t", prefix.with_suffix(".true"), "-m", "LG+G4{0.8}", "--length", columns,
            "--seed", seed, "--keep-root", "-o", prefix, "--redo")
    return prefix.with_suffix(".fasta")


def splits(newick: str) -> set[frozenset]:
    nodes = read_newick(newick)
    names = nodes[-1].tips
    return {names - node.tips if min(names) in node.tips else node.tips
            for node in nodes if 1 < len(node.tips) < len(names) - 1}


def percentages(path: str, wanted: list[frozenset]) -> list[float]:
    lines = pathlib.Path(path).read_text().splitlines()
    counts = collections.Counter(split for line in lines for split in splits(line))
    return [100 * counts[split] / len(lines) for split in wanted]


def measure(alignment: pathlib.Path, options: argparse.Namespace) -> tuple[list[frozenset], dict]:
    """The splits of esr's tree, and each method's supports for them. Prints the times."""
    given = ["-s", alignment, "-m", options.model, "-T", 1]
    with tempfile.TemporaryDirectory() as scratch:
        alone = seconds(ESR, "tree", *given, "-o", f"{scratch}/alone")
        both = seconds(ESR, "tree", *given, "-B", 1000, "-o", f"{scratch}/fast")
        found = list(splits(pathlib.Path(f"{scratch}/fast.treefile").read_text()))
        supports = {"esr -B": percentages(f"{scratch}/fast.boottrees", found)}
    print(f"{alignment.stem}\tsearch {alone:.1f}\twith -B {both:.1f}\tratio {both / alone:.2f}", flush=True)
    kept = options.folder / f"{alignment.stem}.{options.model}"
    if not options.no_peer:
        if not pathlib.Path(f"{kept}.peer.contree").exists():
            seconds("iqtree2", *given, "-B", 1000, "-wbt", "-seed", 1, "-keep-ident", "-redo",
                    "-pre", f"{kept}.peer")
        supports["iqtree2 -B"] = percentages(f"{kept}.peer.ufboot", found)
    if options.standard:
        seconds(ESR, "tree", *given, "-b", options.standard, "-o", f"{kept}.standard")
        supports["esr -b"] = percentages(f"{kept}.standard.boottrees", found)
    return found, supports


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path)
    parser.add_argument("alignments", type=pathlib.Path, nargs="*")
    parser.add_argument("--seeds", type=int, nargs=2, default=[1, 12])
    parser.add_argument("--model", default="LG+G4")
    parser.add_argument("--standard", type=int, default=0, help="also run this many replicates of -b")
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    seeds = range(options.seeds[0], options.seeds[1] + 1)
    supports, is_true = collections.defaultdict(list), []
    for alignment in options.alignments or [simulate(options.folder / f"seed{k}", k) for k in seeds]:
        found, by_method = measure(alignment, options)
        for method, values in by_method.items():
            supports[method] += values
        if not options.alignments:
            truth = splits(alignment.with_suffix(".true").read_text())
            is_true += [split in truth for split in found]

    ours = np.array(supports["esr -B"])
    for method, values in list(supports.items())[1:]:
        difference = ours - values
        print(f"esr -B less {method}, over {len(ours)} splits: mean {difference.mean():.1f}, mean absolute "
              f"{abs(difference).mean():.1f}, correlation {np.corrcoef(ours, values)[0, 1]:.3f}")
    if is_true:
        print("true/all", *(f"{low}-" for low in BINS[:-1]), "Brier score", sep="\t")
        for method, values in supports.items():
            bins, true = np.digitize(values, BINS), np.array(is_true)
            print(method, *(f"{true[bins == k].sum()}/{(bins == k).sum()}" for k in range(1, len(BINS))),
                  f"{np.mean((np.array(values) / 100 - true) ** 2):.4f}", sep="\t")


if __name__ == "__main__":
    main()
