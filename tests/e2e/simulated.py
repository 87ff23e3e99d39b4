"""Simulated families for testing the verdict on calibration, in CI and in tests/benchmarks/calibration.py."""

import json
import random

import harness


def random_tree(sequences, mean_length, seed, scale=1):
    """Newick for a tree of random joins, with exponential branch lengths, all times `scale`."""
    rng = random.Random(seed)
    clades = [f"s{index}" for index in range(sequences)]

    def take():
        clade = clades.pop(rng.randrange(len(clades)))
        return f"{clade}:{scale * rng.expovariate(1 / mean_length):.8f}"

    while len(clades) > 3:
        clades.append(f"({take()},{take()})")
    return f"({take()},{take()},{take()});\n"


def judge(folder, sequences, columns, seed, case="true", scheme="site"):
    """The row `calibration` of a family simulated under LG+G4. The seed also sets its divergence and alpha.

    `case` is how it is analysed: under the "true" model on the true topology, the same on a "searched" tree,
    or with the branches held at a "third" of their length.
    """
    mean_length, alpha = (0.03, 0.08, 0.2)[seed % 3], (0.6, 1.2)[seed % 2]
    folder = folder / f"{case}-{sequences}-{columns}-{seed}"
    folder.mkdir()
    (folder / "true.nwk").write_text(random_tree(sequences, mean_length, seed))
    (folder / "third.nwk").write_text(random_tree(sequences, mean_length, seed, scale=1 / 3))
    harness.esr("simulate", "-t", "true.nwk", "-m", f"LG+G4{{{alpha}}}", "--length", columns, "--seed", seed,
                "-o", "family", cwd=folder)
    tree = {"true": ["-t", "true.nwk"], "third": ["-t", "third.nwk", "--fixed-branches"],
            "searched": ["--starts", 1]}[case]
    done = harness.esr("cv", "-s", "family.fasta", *tree, "-m", "LG+G4", "--scheme", scheme, "-T", 1,
                       "--json", "--totals", "-o", "run.h5", cwd=folder, timeout=3600)
    (folder / "run.h5").unlink()
    (row,) = json.loads(done.stdout)["calibration"]["rows"]
    return row
