"""Do 3Di states help to predict amino acids, and under which linkage? Also the speed of partitioned fits.

    three_di.py DATA speed
    three_di.py DATA FAMILY...      of ferritin, E1, E2 and E

A fifth of the positions is hidden at once, in both alphabets. Each model then searches for its own tree, so
the topology is held out too.
"""

import json
import pathlib
import re
import resource
import sys
import tempfile

import h5py
import numpy as np

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))
import harness  # noqa: E402
from trees import read_fasta, write_fasta  # noqa: E402

LETTERS = "ARNDCQEGHILKMFPSTWYV"
HIDDEN = 0.2
FAMILIES = {"ferritin": ("3di/ferritin-pdb-trimmed/aa.fasta", "3di/ferritin-pdb-trimmed/3di.fasta"),
            **{name: (f"3di-glycoproteins/{name}_aa.fa", f"3di-glycoproteins/{name}_3di.fa")
               for name in ("E1", "E2", "E")}}


def timed(words, **options):
    """The output, and the CPU seconds."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = harness.run(words, timeout=None, **options)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return done.stdout, sum(after[:2]) - sum(before[:2])


def speed(data, folder):
    run = data / "ferritin-partitioned/pdb-trimmed"
    tree = run / "partitions_v1.raxml.treefile"
    for flag in ("-p", "-q", "-Q"):
        args = ["-s", run / "53fer.fasta", flag, run / "partitions_v1.raxml.best_scheme.nex", "-T", 1,
                "--mdef", run / "3DI.nexus", "-te", tree]
        ours, theirs = [], []
        for _ in range(5):
            ours.append(timed(harness.command("fit", *args, "--json")))
            theirs.append(timed(["iqtree2", *args, "-keep-ident", "-redo", "-pre", folder / "peer"])[1])
        peer = re.search(r"Log-likelihood of the tree: (\S+)", (folder / "peer.iqtree").read_text())[1]
        seconds = np.median([one[1] for one in ours])
        print(f"{flag}: lnL {json.loads(ours[0][0])['log_likelihood']:.4f} in {seconds:.3f} s; IQ-TREE "
              f"{peer} in {np.median(theirs):.2f} s; {np.median(theirs) / seconds:.1f} times")


def held_out(data, folder, family):
    residues, states = (read_fasta(data / path) for path in FAMILIES[family])
    names = list(residues)
    truth = np.array([[LETTERS.find(letter) for letter in residues[name]] for name in names])
    # Columns that are mostly gaps cost much, and tell little.
    kept = (truth >= 0).mean(0) >= 0.35
    truth = truth[:, kept]
    hidden = (np.random.default_rng(1).random(truth.shape) < HIDDEN) & (truth >= 0)
    for path, rows in [("aa", residues), ("3di", states)]:
        letters = np.where(hidden, "?", np.array([list(rows[name]) for name in names])[:, kept])
        write_fasta(folder / path, dict(zip(names, map("".join, letters))))

    print(f"{family}: {len(names)} by {kept.sum()}, {hidden.sum()} residues hidden", flush=True)
    alone = None
    for linkage in ("alone", "scaled", "equal", "free"):
        joined = [] if linkage == "alone" else ["--3di", folder / "3di", "--linking", linkage]
        store = folder / f"{family}-{linkage}.h5"
        _, seconds = timed(harness.command("cv", "-s", folder / "aa", *joined, "-m", "LG+F+G4", "--starts", 2,
                                           "--scheme", "sequence", "-T", 1, "-o", store))
        with h5py.File(store) as file:
            model, = file["models"].values()
            cells = model["sequence/probabilities"][:, :kept.sum()].astype(float)
        logs = (np.log(np.take_along_axis(cells, truth.clip(0)[..., None], 2)[..., 0]) * hidden).sum(0)
        alone = logs if alone is None else alone
        error = np.std(logs - alone, ddof=1) * np.sqrt(len(logs))
        print(f"  {linkage:7} LnP {logs.sum():9.1f}, {(logs - alone).sum():+7.1f} (se {error:.1f}); "
              f"{(cells.argmax(2) == truth)[hidden].mean():.1%} right; {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[2:]:
            where = pathlib.Path(sys.argv[1]).resolve(), pathlib.Path(scratch)
            speed(*where) if part == "speed" else held_out(*where, part)
