#!/usr/bin/env python3
"""Why the ancestors of Randall et al.'s laboratory phylogeny have more mistakes than a model expects.

Sets the true history of substitutions beside histories that are simulated under the fitted model.
"""

import argparse
import collections
import pathlib
import sys
import tempfile

import pandas as pd
from Bio import Phylo

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))
from harness import esr  # noqa: E402
from trees import read_fasta  # noqa: E402


def substitutions(tree, rows):
    """Each as (column, before, after)."""
    return [(column, before, after) for parent in tree.get_nonterminals() for child in parent.clades
            for column, (before, after) in enumerate(zip(rows[parent.name], rows[child.name]))
            if before != after]


def history(tree, rows):
    """Counts the substitutions, and those that leave the root's residue or return to it."""
    root, changes = rows[tree.root.name], substitutions(tree, rows)
    return {"substitutions": len(changes),
            "leave": sum(before == root[column] for column, before, _ in changes),
            "return": sum(after == root[column] for column, _, after in changes)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("leaves", type=pathlib.Path)
    parser.add_argument("tree", type=pathlib.Path)
    parser.add_argument("ancestors", type=pathlib.Path)
    parser.add_argument("--model", default="LG+C60+G4")
    options = parser.parse_args()
    leaves = read_fasta(options.leaves)
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        esr("cv", "-s", options.leaves, "-t", options.tree, "-m", options.model, "--scheme", "sequence", "-o",
            folder / "run.h5")
        esr("asr", folder / "run.h5", "-o", folder / "anc")
        tree = Phylo.read(folder / "anc.treefile", "newick")
        truth = {tree.root.name if number == "21" else f"A{number}": row
                 for number, row in read_fasta(options.ancestors).items()}
        simulated = []
        for seed in range(1, 51):
            esr("simulate", folder / "run.h5", "--seed", seed, "-o", folder / "sim")
            rows = read_fasta(folder / "sim.fasta") | read_fasta(folder / "sim.ancestors.fasta")
            simulated.append(history(tree, rows))
        found = read_fasta(folder / "anc.smp.aligned.fasta")
        stated = pd.read_csv(folder / "anc.sequences.tsv", sep="\t").query("method == 'smp'")

    table = pd.DataFrame(simulated).agg(["mean", "std"]).round(1)
    table.loc["true"] = history(tree, leaves | truth)
    print(table)
    wrong = [(node, column) for node, row in truth.items() for column in range(len(row))
             if row[column] != found[node][column]]
    columns = collections.Counter(column for _, column in wrong)
    gains = collections.Counter((column, after) for column, _, after in substitutions(tree, leaves | truth))
    parallel = sum(gains[column, found[node][column]] > 1 for node, column in wrong)
    print(f"{len(wrong)} mistakes in {len(columns)} columns; the worst are {columns.most_common(5)}, from 0.")
    print(f"In {parallel}, the residue chosen arose at least twice.")
    made = stated.node.map(collections.Counter(node for node, _ in wrong))
    print(f"Expected {stated.expected_mistakes.sum():.1f}, and likely {stated.likely_mistakes.sum():.1f}.")
    print(f"The interval holds {made.between(stated.likely_low, stated.likely_high).sum()} of {len(stated)}.")


if __name__ == "__main__":
    main()
