"""Likely mistakes against those really made, in CI and in tests/benchmarks/likely_mistakes.py."""

import pandas as pd

import harness
from trees import read_fasta


def score(folder, tree, seed, process, options=(), columns=250):
    """Simulates a family on a rooted tree, and reconstructs it. A row for each ancestor, the root first."""
    folder.mkdir()
    (folder / "true.nwk").write_text(tree)
    harness.esr("simulate", "-t", "true.nwk", *process, "--length", columns, "--seed", seed, "-o", "sim",
                cwd=folder)
    harness.esr("asr", "-s", "sim.fasta", "-t", "sim.treefile", *options, "-T", 1, "-o", "anc", cwd=folder)
    truth, found = (read_fasta(folder / name) for name in ("sim.ancestors.fasta", "anc.smp.aligned.fasta"))
    rows = pd.read_csv(folder / "anc.sequences.tsv", sep="\t").query("method == 'smp'").copy()
    rows["made"] = [sum(a != b for a, b in zip(truth[node], found[node])) for node in rows.node]
    rows["covered"] = rows.made.between(rows.likely_low, rows.likely_high)
    return rows
