"""Runs folds and compares their distributions, for the tests of the refit."""

import h5py
import numpy as np

import harness

LETTERS = "ARNDCQEGHILKMFPSTWYV"
PAPER_MODELS = ["Poisson+FQ", "LG+FQ", "LG+FO", "LG+FO+G12", "LG+FO+G12+I", "GTR20+FO+G12"]


def paper_family(shared, name):
    folder = shared / "data" / "esr-paper"
    return ["-s", folder / f"{name}.fasta", "-t", folder / f"{name}.treefile"]


def write_family(folder, rows, newick):
    folder.mkdir(exist_ok=True)
    (folder / "a.fasta").write_text("".join(f">{name}\n{row}\n" for name, row in rows.items()))
    (folder / "a.nwk").write_text(newick)
    return ["-s", folder / "a.fasta", "-t", folder / "a.nwk"]


def read_fasta(path):
    records = [record.split("\n", 1) for record in path.read_text().split(">")[1:]]
    return {name: row.replace("\n", "") for name, row in records}


def predictions(store, model, scheme):
    """The finished cells, as {(name, column from 1): (letter, distribution)}; all must have converged."""
    with h5py.File(store, "r") as file:
        names, residues = file["alignment/names"].asstr()[()], file["alignment/residues"][()]
        group = file["models"][model][scheme]
        done, probabilities = group["done"][()] == 1, group["probabilities"][()].astype(float)
        assert group["converged"][()][done].all()
    return {(names[i], j + 1): (chr(residues[i, j]), probabilities[i, j]) for i, j in zip(*np.nonzero(done))}


def cross_validate(store, family, model, scheme, *options, cells=None):
    if cells is not None:
        store.with_suffix(".tsv").write_text("".join(f"{name}\t{column}\n" for name, column in cells))
        options += ("--folds", store.with_suffix(".tsv"))
    harness.esr("cv", *family, "-m", model, "--scheme", scheme, *options, "-o", store, timeout=900)
    return predictions(store, model, scheme)


def log_error(letter, found, expected):
    return (
        abs(np.log(found[LETTERS.index(letter)] / expected[LETTERS.index(letter)]))
        if letter in LETTERS
        else 0
    )


def assert_close(found, expected, exact=False):
    """Within the default tolerance of docs/method.md, or within 1e-4. Returns the errors in ln p."""
    assert expected
    errors = {}
    for cell, (letter, distribution) in expected.items():
        errors[cell] = log_error(letter, found[cell][1], distribution)
        assert errors[cell] <= (1e-4 if exact else 0.01), cell
        assert np.abs(found[cell][1] - distribution).max() <= (1e-4 if exact else 0.002), cell
    return errors
