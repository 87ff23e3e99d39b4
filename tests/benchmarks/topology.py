"""Checks folds of `esr cv --topology-refits` against searches of their training data from scratch.

    python3 tests/benchmarks/topology.py STORE.h5 [--each N] [--model MODEL]

The store is from a whole run with both default schemes. The folds are of four kinds: those that moved the
tree; those that were contested and did not; of the others, those whose refit cost most; and the rest. Each
search has a seed of its own, and never sees the full data's tree.
"""

import argparse
import json
import math
import os
import pathlib
import random
import subprocess
import tempfile

import h5py
import numpy as np

ESR = os.environ.get("ESR", pathlib.Path(__file__).resolve().parents[2] / "build" / "esr")
STATES = "ARNDCQEGHILKMFPSTWYV"
# Twice the least gain that moves a fold, as the tests have it.
SAME_LIKELIHOOD = 0.02

Cell = tuple[int, int]


def esr(*words: object) -> dict:
    done = subprocess.run([str(word) for word in (ESR, *words, "-T", 1, "--json")], check=True,
                          capture_output=True)
    return json.loads(done.stdout)


def kinds_of_fold(store: h5py.File, label: str, rows: list[str], each: int) -> dict[str, list[Cell]]:
    contested = {(int(row[0]), int(row[1])): row[2] > 0 for row in store[f"studies/topology/{label}/rows"]}
    site, sequence = (store[f"models/{label}/{scheme}/probabilities"][()] for scheme in ("site", "sequence"))

    def kept_by_refit(cell: Cell) -> float:
        state = STATES.index(rows[cell[0]][cell[1]])
        return site[cell][state] / sequence[cell][state]

    scored = [(i, j) for i, row in enumerate(rows) for j, letter in enumerate(row) if letter in STATES]
    others = sorted((cell for cell in scored if cell not in contested), key=kept_by_refit)
    draw = random.Random(1)

    def some(cells: list[Cell]) -> list[Cell]:
        return draw.sample(cells, min(each, len(cells)))

    return {"moved": some([cell for cell in scored if contested.get(cell)]),
            "contested": some([cell for cell in scored if cell in contested and not contested[cell]]),
            "costliest": others[:each], "other": some(others[each:])}


def search_afresh(store: h5py.File, label: str, rows: list[str], cell: Cell) -> tuple[float, np.ndarray]:
    """The gain on the full data's tree, and the cell's distribution."""
    i, j = cell
    training = [*rows[:i], rows[i][:j] + "-" + rows[i][j + 1:], *rows[i + 1:]]
    names = store["alignment/names"].asstr()[()]
    with tempfile.TemporaryDirectory() as scratch:
        fasta, tree, run = (pathlib.Path(scratch, name) for name in ("a.fasta", "a.tree", "a.h5"))
        fasta.write_text("".join(f">{name}\n{row}\n" for name, row in zip(names, training)))
        tree.write_text(store[f"models/{label}/fit/tree"].asstr()[()])
        kept = esr("fit", "-s", fasta, "-t", tree, "-m", label)
        found = esr("cv", "-s", fasta, "-m", label, "--seed", 1000 + i * len(rows[0]) + j,
                    "--scheme", "sequence", "--columns", j + 1, "-o", run)["models"][0]["fit"]
        with h5py.File(run, "r") as file:
            distribution = file[f"models/{label}/sequence/probabilities"][cell]
    return found["log_likelihood"] - kept["log_likelihood"], distribution


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=pathlib.Path)
    parser.add_argument("--each", type=int, default=5, help="folds of each kind")
    parser.add_argument("--model", default="LG+FO+G12")
    options = parser.parse_args()
    with h5py.File(options.store, "r") as store:
        rows = [bytes(row).decode() for row in store["alignment/residues"][()]]
        label = options.model
        gains = {(int(row[0]), int(row[1])): row[3] for row in store[f"studies/topology/{label}/rows"]}
        print("kind", "sequence", "column", "gain", "afresh", "error in ln p", "verdict", sep="\t")
        for kind, cells in kinds_of_fold(store, label, rows, options.each).items():
            for cell in cells:
                theirs, expected = search_afresh(store, label, rows, cell)
                ours, state = gains.get(cell, 0), STATES.index(rows[cell[0]][cell[1]])
                error = math.log(store[f"models/{label}/site/probabilities"][cell][state] / expected[state])
                side = "worse" if ours < theirs else "better"
                verdict = "same" if abs(ours - theirs) < SAME_LIKELIHOOD else side
                print(kind, cell[0] + 1, cell[1] + 1, f"{ours:.3f}", f"{theirs:.3f}", f"{error:.4f}", verdict,
                      sep="\t", flush=True)


if __name__ == "__main__":
    main()
