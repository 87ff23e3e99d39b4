#!/usr/bin/env python3
"""Simulates a protein family as PREFIX.fasta and PREFIX.treefile. The defaults give examples/demo.*.

Columns evolve at gamma-distributed rates on a random tree. Most replacements stay within a chemical
group, so that an empirical matrix fits better than Poisson, and some sequences have a short gap.
"""

import argparse
import pathlib
import random

GROUPS = ["AGST", "ILMV", "FWYH", "DENQ", "KRQ", "CAS", "PAS"]
RESIDUES = "ARNDCQEGHILKMFPSTWYV"


def evolve(residue: str, length: float, rng: random.Random) -> str:
    while (length := length - rng.expovariate(1)) > 0:
        similar = next(group for group in GROUPS if residue in group)
        residue = rng.choice((similar if rng.random() < 0.75 else RESIDUES).replace(residue, ""))
    return residue


def descend(
    parent: str, tips: int, rates: list[float], scale: float, rows: dict[str, str], rng: random.Random
) -> str:
    """Grows a branch and its subtree below `parent`, adds the tips to `rows`, and returns its Newick."""
    length = round(scale * (0.01 + rng.expovariate(1 / 0.12)), 4)
    sequence = "".join(evolve(residue, length * rate, rng) for residue, rate in zip(parent, rates))
    if tips == 1:
        name = f"seq{len(rows) + 1:02}"
        rows[name] = sequence
        return f"{name}:{length}"
    left = rng.randint(1, tips - 1)
    children = [descend(sequence, size, rates, scale, rows, rng) for size in (left, tips - left)]
    return f"({','.join(children)}):{length}"


def with_gap(sequence: str, rng: random.Random) -> str:
    size = min(rng.randint(1, 4), len(sequence) // 2) if rng.random() < 0.4 else 0
    start = rng.randint(0, len(sequence) - size)
    return sequence[:start] + "-" * size + sequence[start + size:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix")
    parser.add_argument("--sequences", type=int, default=12)
    parser.add_argument("--columns", type=int, default=80)
    parser.add_argument("--scale", type=float, default=1, help="a factor on every branch's length")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.sequences < 3 or options.columns < 1:
        parser.error("a family needs at least 3 sequences and 1 column")

    rng = random.Random(options.seed)
    rates = [rng.gammavariate(1.2, 1 / 1.2) for _ in range(options.columns)]
    root = "".join(rng.choices(RESIDUES, k=options.columns))
    rows: dict[str, str] = {}
    clades = [
        descend(root, (options.sequences + third) // 3, rates, options.scale, rows, rng) for third in range(3)
    ]
    pathlib.Path(options.prefix + ".treefile").write_text(f"({','.join(clades)});\n")
    pathlib.Path(options.prefix + ".fasta").write_text(
        "".join(f">{name}\n{with_gap(row, rng)}\n" for name, row in rows.items()))


if __name__ == "__main__":
    main()
