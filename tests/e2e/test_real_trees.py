"""The tree search and topology refits on public families."""

import json

import pytest

from folds import cross_validate, log_error, predictions, read_fasta
from trees import write_fasta


@pytest.mark.parametrize("name, seed, published", [("kinase", 4, -19988.07), ("ldh", 3, -25484.09)])
def test_the_search_reaches_the_published_tree(esr, shared, tmp_path, name, seed, published):
    found = esr("tree", "-s", shared / "data" / "esr-paper" / f"{name}.fasta", "--seed", seed, "--json",
                "-o", tmp_path / "a", timeout=900)
    assert json.loads(found.stdout)["log_likelihood"] > published - 0.5


def every_fifth_sh2_domain(shared):
    lines = (shared / "data" / "families" / "sh2" / "pf00017_withtree.stk").read_text().splitlines()
    rows = [line.split() for line in lines if line.strip() and line[0] not in "#/"]
    return {name: row.replace(".", "-") for name, row in rows[::5]}


def kinases(shared):
    return read_fasta(shared / "data" / "esr-paper" / "kinase.fasta")


@pytest.mark.parametrize("family, model, cells", [
    # These folds take a tree that shares two of its nine inner splits with the full data's.
    (every_fifth_sh2_domain, "LG+G4", [(5, 2), (7, 54), (2, 80)]),
    # These take changes in two regions, which pay only together.
    (kinases, "LG+FO+G12", [(35, 225), (54, 212)]),
])
def test_folds_find_the_distant_trees_that_a_new_search_does(esr, shared, tmp_path, family, model, cells):
    rows = family(shared)
    cells = [(list(rows)[sequence - 1], column) for sequence, column in cells]
    moved = cross_validate(tmp_path / "moved.h5", ["-s", write_fasta(tmp_path / "all", rows)], model, "site",
                           "--topology-refits", cells=cells)
    for index, (name, column) in enumerate(cells):
        training = {**rows, name: rows[name][:column - 1] + "-" + rows[name][column:]}
        store = tmp_path / f"{index}.h5"
        esr("cv", "-s", write_fasta(tmp_path / "training", training), "-m", model, "--seed", 7,
            "--scheme", "sequence", "--columns", column, "-o", store, timeout=900)
        letter, found = moved[name, column]
        expected = predictions(store, model, "sequence")[name, column][1]
        assert found == pytest.approx(expected, abs=0.002)
        assert log_error(letter, found, expected) < 0.01
