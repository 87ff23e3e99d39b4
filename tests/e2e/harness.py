"""Runs the real program, plain or under mpirun, and compares stores."""

import collections
import os
import pathlib
import subprocess
import sys
import time

import h5py
import numpy as np

ROOT = pathlib.Path(__file__).resolve().parents[2]
ESR = pathlib.Path(os.environ.get("ESR", ROOT / "build" / "esr")).resolve()

os.environ.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")

Family = collections.namedtuple("Family", "alignment tree args")
Folding = collections.namedtuple("Folding", "structures energies args quick")


def command(*args, ranks=None, program=ESR):
    launcher = ["mpirun", "--oversubscribe", "-n", ranks] if ranks else []
    return [str(word) for word in [*launcher, program, *args]]


def run(words, status=0, timeout=300, **options):
    """Runs a command to its end and checks the exit status, unless `status` is None."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, timeout=timeout,
                          **options)
    assert status is None or done.returncode == status, f"exit status {done.returncode}\n{done.stderr}"
    return done


def esr(*args, ranks=None, program=ESR, **options):
    return run(command(*args, ranks=ranks, program=program), **options)


def start(words, **options):
    """Starts a command in the background, with its output in pipes."""
    return subprocess.Popen([str(word) for word in words], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                            stderr=subprocess.PIPE, text=True, **options)


def wait_for(condition, timeout=120, pause=0.02):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return value


def stop_at_checkpoint(store, attempt):
    """Calls `attempt` with time limits until one stops a fit. Each call must start from the same files."""
    # A busy machine can make any limit miss, so they come round again.
    for step in list(range(12)) * 5:
        attempt(["--time-limit", f"{0.03 * 1.5**step:.3f}s"])
        if store.exists():
            with h5py.File(store, "r") as file:
                if len(file.get("checkpoints", ())) > 0:
                    return
    raise AssertionError("no limit left a checkpoint")


def make_family(folder, sequences, columns, seed=1):
    """Simulates a family with a few gaps into folder/family.fasta and folder/family.treefile."""
    run([sys.executable, ROOT / "scripts" / "simulate_family.py", "--sequences", sequences, "--columns",
         columns, "--seed", seed, folder / "family"])
    alignment, tree = folder / "family.fasta", folder / "family.treefile"
    return Family(alignment, tree, ["-s", alignment, "-t", tree])


def make_folding(folder):
    """Random structures of 40 residues and contact energies, with options for a short esr stability."""
    random = np.random.default_rng(0)
    letters = "ARNDCQEGHILKMFPSTWYV"
    structures = random.uniform(0, 16, (9, 40, 3)).round(3)
    (folder / "decoys").mkdir()
    for index, atoms in enumerate(structures):
        (folder / (f"decoys/{index}.pdb" if index else "native.pdb")).write_text("".join(
            f"ATOM  {number:5}  CA  GLY A{number:4}    {x:8.3f}{y:8.3f}{z:8.3f}\n"
            for number, (x, y, z) in enumerate(atoms, 1)))
    half = random.integers(-60, 60, (20, 20))
    energies = (half + half.T) / 100
    rows = [["", *letters], *([letter, *row] for letter, row in zip(letters, energies))]
    (folder / "energies").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return Folding(structures, energies,
                   ["--structure", folder / "native.pdb", "--decoys", folder / "decoys",
                    "--energies", folder / "energies"],
                   ["--population", 100, "--burn-in", 3000, "--generations", 8000, "-m", "Poisson"])


def cells_done(store):
    """How many cells are marked done, over all models and schemes; 0 while there is no store."""
    if not os.path.exists(store):
        return 0
    with h5py.File(store, "r") as file:
        return sum(int(group["done"][()].sum()) for model in file["models"].values()
                   for group in model.values() if isinstance(group, h5py.Group) and "done" in group)


def store_bits(store):
    """The bytes of every dataset under /alignment and /models, by path."""
    bits = {}

    def visit(path, item):
        if isinstance(item, h5py.Dataset) and path.startswith(("alignment/", "models/")):
            values = np.asarray(item[()])
            bits[path] = values.tolist() if values.dtype == object else (values.shape, values.tobytes())

    with h5py.File(store, "r") as file:
        file.visititems(visit)
    return bits


def assert_same_bits(store, expected):
    found, wanted = store_bits(store), store_bits(expected)
    assert any(path.endswith("/probabilities") for path in wanted)
    assert sorted(found) == sorted(wanted)
    assert [path for path in wanted if found[path] != wanted[path]] == []


def words_of(process, part="cmdline"):
    """A process's command line or "environ"; empty once it has ended, even if nobody has reaped it."""
    try:
        return pathlib.Path(f"/proc/{process}/{part}").read_text(errors="replace").split("\0")[:-1]
    except OSError:
        return []


def ranks_of(job):
    """The process ids of a running mpirun's ranks, by rank."""
    children = [int(child) for path in pathlib.Path(f"/proc/{job.pid}/task").glob("*/children")
                for child in path.read_text().split()]
    return {int(word.split("=")[1]): child for child in children for word in words_of(child, "environ")
            if word.startswith("OMPI_COMM_WORLD_RANK=")}
