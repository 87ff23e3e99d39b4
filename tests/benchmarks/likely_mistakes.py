#!/usr/bin/env python3
"""Likely mistakes over real ones, and how often their 90% interval holds the truth.

Each family evolves on a random subtree of TREE, rooted at its midpoint. A PROCESS is a model with its
values, or an alignment whose columns give the profiles under LG+G4{0.8}. Middle nodes have four tips or more.
"""

import argparse
import copy
import pathlib
import random
import shlex
import sys
import tempfile

import pandas as pd
from Bio import Phylo

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))
from mistakes import score  # noqa: E402


def subtree(whole, tips, scale, seed):
    """Newick with every ancestor named, and each one's number of tips."""
    tree = copy.deepcopy(whole)
    for tip in random.Random(seed).sample(tree.get_terminals(), tree.count_terminals() - tips):
        tree.prune(tip)
    tree.root_at_midpoint()
    sizes = {}

    def newick(clade):
        length = scale * (clade.branch_length or 0)
        if len(clade.clades) == 1:
            clade.clades[0].branch_length += clade.branch_length or 0
            return newick(clade.clades[0])
        inside = f"({','.join(map(newick, clade.clades))})" if clade.clades else ""
        name = f"n{len(sizes)}"
        sizes[name] = clade.count_terminals()
        return f"{inside}{name}:{length:.6f}"

    return newick(tree.root) + ";", sizes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree")
    parser.add_argument("processes", nargs="+", metavar="PROCESS")
    parser.add_argument("--options", default="", help="for esr asr, such as --options='-m LG+G4'")
    parser.add_argument("--tips", type=int, default=30)
    parser.add_argument("--scale", type=float, default=1, help="of the tree's lengths")
    parser.add_argument("--families", type=int, default=12)
    parser.add_argument("--first-seed", type=int, default=1000)
    options = parser.parse_args()
    whole = Phylo.read(options.tree, "newick")

    print("| Process | Made at the root | Expected / made | Likely / made: root | Middle | Covered |")
    print("|---" * 6 + "|")
    for source in map(pathlib.Path, options.processes):
        process = ["-m", "LG+G4{0.8}", "--profiles", source.resolve()] if source.exists() else ["-m", source]
        tables = []
        with tempfile.TemporaryDirectory() as folder:
            for seed in range(options.first_seed, options.first_seed + options.families):
                tree, sizes = subtree(whole, options.tips, options.scale, seed)
                rows = score(pathlib.Path(folder, str(seed)), tree, seed, process,
                             shlex.split(options.options))
                tables.append(rows.assign(tips=rows.node.map(sizes)))
        rows = pd.concat(tables)
        root, middle = rows[rows.tips == options.tips], rows[rows.tips.between(4, options.tips - 1)]
        ratios = [part[field].sum() / part.made.sum() for part, field in
                  ((root, "expected_mistakes"), (root, "likely_mistakes"), (middle, "likely_mistakes"))]
        print(f"| {source.name} | {root.made.mean():.1f} | {' | '.join(f'{ratio:.2f}' for ratio in ratios)} "
              f"| {rows.covered.mean():.0%} |", flush=True)


if __name__ == "__main__":
    main()
