"""Every long command is stopped at many moments. It must end cleanly, and then go on to the same results.

ESR_STOPS sets the number of moments.
"""

import os
import pathlib
import random
import re
import signal
import subprocess
import time

import pytest

import harness

STOPS = int(os.environ.get("ESR_STOPS", 10))
GIVEN = "-s ../family.fasta -t ../family.treefile"
SEARCH = "-s ../family.fasta --starts 2"
COMMANDS = {
    "cv": f"cv {GIVEN} -m LG+G4 -m WAG --scheme site,sequence,sequence-refit,column -o out.h5",
    "cv-topology": f"cv {SEARCH} -m LG --topology-refits --columns 1-12 -o out.h5",
    "cv-parts": f"cv {SEARCH} -p ../parts -Q ../parts --columns 14-17 -o out.h5",
    "fit": f"fit {SEARCH} -m LG+G4 -o out",
    "tree": f"tree {SEARCH} -m LG+G4 -b 4 -o out",
    "tree-fast": f"tree {GIVEN} -m LG+G4 -B 100 -o out",
    "mcmc": "mcmc -s ../small/family.fasta -m LG --generations 600 -o out",
    "models": "models -s ../small/family.fasta -t ../small/family.treefile",
    "asr": f"asr {GIVEN} -m LG+FO+G8 --joint --parsimony --samples 200 -o out",
    "simulate": "simulate -t ../family.treefile -m LG --length 2000 --replicates 30 -o out",
    "simulate-refit": "simulate -t ../family.treefile -m LG --length 60 --replicates 8 --refit LG+I "
                      "-o out.h5",
    "known": "known -s ../truth.fasta -t ../truth.treefile --ancestors ../truth.ancestors.fasta -m LG+FO+G8",
    "accuracy": "accuracy -t ../family.treefile -m LG --sites 10000 -o out.h5",
    "stability": "stability --structure ../native.pdb --decoys ../decoys --energies ../energies -m Poisson "
                 "-t ../small/family.treefile --population 100 --burn-in 3000 --generations 4000 "
                 "--replicates 3 -o out.h5",
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stops")
    harness.make_family(folder, sequences=14, columns=30)
    (folder / "parts").write_text("LG, a = 1-15\nWAG, b = 16-30")
    (folder / "small").mkdir()
    harness.make_family(folder / "small", sequences=4, columns=12)
    harness.make_folding(folder)
    harness.esr("simulate", "-t", "family.treefile", "-m", "LG", "--length", 100, "-o", "truth", cwd=folder)
    return folder


def handles_stops(job):
    caught = re.search(r"SigCgt:\s*(\w+)", pathlib.Path(f"/proc/{job.pid}/status").read_text())[1]
    return int(caught, 16) >> (signal.SIGTERM - 1) & 1


def run(words, folder, ranks=None, stop_after=None):
    """The exit status, the output, and the seconds taken. Ranks get a time limit, and threads a signal."""
    folder.mkdir(exist_ok=True)
    limit = ["--time-limit", stop_after] if ranks and stop_after else []
    job = harness.start(harness.command(*words.split(), "-T", 1 if ranks else 2, *limit, ranks=ranks),
                        cwd=folder)
    harness.wait_for(lambda: job.poll() is not None or handles_stops(job), pause=0.001)
    start = time.monotonic()
    try:
        output, errors = job.communicate(timeout=stop_after if stop_after and not ranks else 300)
    except subprocess.TimeoutExpired:
        job.terminate()
        output, errors = job.communicate(timeout=60)
    assert job.returncode in ((0, 75) if stop_after else (0,)), f"stopped after {stop_after} s\n{errors}"
    assert ("repeat the same command" in errors) == (job.returncode == 75)
    return job.returncode, output, time.monotonic() - start


def results(folder):
    """What a user would find. Stores also record their commands, so only their values count."""
    return {path.name: harness.store_bits(path) if path.suffix == ".h5" else path.read_bytes()
            for path in folder.iterdir() if not path.name.startswith(".")}


@pytest.mark.parametrize("name, ranks", [*((name, None) for name in COMMANDS), ("cv", 2), ("tree", 2)])
def test_a_stop_at_any_moment_is_clean(inputs, name, ranks):
    words, whole = COMMANDS[name], inputs / f"{name}-{ranks}"
    _, expected, seconds = run(words, whole, ranks)
    rng = random.Random(name)
    stopped = 0
    for moment in range(STOPS):
        folder = inputs / f"{name}-{ranks}-{moment}"
        status, output, taken = run(words, folder, ranks, seconds * (moment + rng.random()) / STOPS)
        if status == 0:
            seconds = min(seconds, taken)  # The first run may have met a busier machine.
        else:
            stopped += 1
            if moment % 3 != 1:
                continue
            _, output, _ = run(words, folder, ranks)
        assert output == expected
        assert results(folder) == results(whole)
    assert stopped > 0
