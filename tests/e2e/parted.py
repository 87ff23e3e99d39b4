"""A small family with parts and 3Di states, and helpers for the tests that use it."""

import json
import types

import harness
from trees import read_fasta, write_fasta

LINKAGES = {"-q": "equal", "-p": "scaled", "-Q": "free"}
TREE = "((a:0.2,b:0.3):0.15,(c:0.25,(d:0.1,e:0.3):0.2):0.1,((f:0.3,g:0.15):0.2,h:0.4):0.1);"


def fit(*args, **options):
    return json.loads(harness.esr("fit", *args, "--json", **options).stdout)


def cut(rows, columns):
    return {name: "".join(row[j] for j in columns) for name, row in rows.items()}


def nexus(body):
    return f"#NEXUS\nbegin sets;\n{body}\nend;\n"


def make_parted_family(folder):
    """60 positions as amino acids and then, at a third of the speed, as 3Di states. Two have a deletion."""
    (folder / "tree").write_text(TREE)
    (folder / "truth").write_text("LG+G4{1}+BU{1.5}, aa = 1-60\nQ.3Di.AF+G4{1}+BU{0.5}, di = 61-120\n")
    harness.esr("simulate", "-t", folder / "tree", "-p", folder / "truth", "-o", folder / "made")
    rows = read_fasta(folder / "made.fasta")
    for name in "de":
        rows[name] = "".join("-" if j % 60 in (20, 21, 22) else c for j, c in enumerate(rows[name]))
    for name, columns in [("both", range(120)), ("aa", range(60)), ("di", range(60, 120))]:
        write_fasta(folder / name, cut(rows, columns))
    (folder / "halves").write_text("LG+G4, one = 1-25\nWAG+F, two = 26-60\n")
    tree = ["-t", folder / "tree"]
    return types.SimpleNamespace(
        folder=folder, rows=rows, tree=tree, aa=["-s", folder / "aa", *tree], halves=folder / "halves",
        joined=["-s", folder / "aa", "--3di", folder / "di", *tree, "-m", "LG+G4", "-m", "Q.3Di.AF+G4"])
