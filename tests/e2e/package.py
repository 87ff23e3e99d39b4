"""The Python package of the build under test."""

import os
import sys

import harness

FOLDER = harness.ESR.parent / "python"
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(FOLDER), "MPLBACKEND": "Agg"}
os.environ["MPLBACKEND"] = "Agg"
sys.path.insert(0, str(FOLDER))

import esr  # noqa: E402, F401

DEMO = harness.ROOT / "examples" / "demo.fasta", harness.ROOT / "examples" / "demo.treefile"
DEMO_ARGS = ["-s", DEMO[0], "-t", DEMO[1]]


def read_fasta(path):
    records = [record.split("\n", 1) for record in ("\n" + path.read_text()).split("\n>")[1:]]
    return {header.split()[0]: "".join(letters.split()) for header, letters in records}


def start_script(script, *args, **options):
    return harness.start([sys.executable, "-c", script, *args], env=ENVIRONMENT, **options)
