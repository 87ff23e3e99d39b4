"""The paper's families against an independent implementation, and against IQ-TREE."""

import csv
import json
import re

import numpy as np
import pytest

import folds
import harness


def table(shared, name):
    with open(shared / "reference" / name) as file:
        return list(csv.DictReader(file, delimiter="\t"))


def distributions(rows):
    return {
        (row["sequence"], int(row["column"])): (row["true"], np.array([float(row[a]) for a in folds.LETTERS]))
        for row in rows
    }


@pytest.mark.parametrize(
    "name, log_likelihood, alpha, residues, true_lnp, correct",
    [
        ("kinase", -19988.06549, 0.87261, 19337, -16282.862, 14846),
        ("ldh", -25484.07343, 1.15002, 39074, -15388.917, 35084),
    ],
)
def test_optimum_and_totals(esr, shared, tmp_path, name, log_likelihood, alpha, residues, true_lnp, correct):
    done = esr(
        "cv", *folds.paper_family(shared, name), "-m", "LG+FO+G12", "--scheme", "sequence", "--json",
        "-o", tmp_path / "a.h5"
    )
    model = json.loads(done.stdout)["models"][0]
    assert model["fit"]["converged"]
    assert model["fit"]["log_likelihood"] == pytest.approx(log_likelihood, abs=0.002)
    assert model["fit"]["parameters"]["alpha"] == pytest.approx(alpha, abs=1e-4)
    total = model["schemes"]["sequence"]["total"]
    assert (total["residues"], total["correct"]) == (residues, correct)
    assert total["true_lnp"] == pytest.approx(true_lnp, abs=0.01)


@pytest.mark.parametrize("options", [(), ("--exact",)], ids=["default", "exact"])
@pytest.mark.parametrize(
    "name, scheme", [("kinase", "site"), ("ldh", "site"), ("kinase", "sequence-refit"), ("kinase", "column")]
)
def test_folds(shared, tmp_path, name, scheme, options):
    rows = table(shared, f"{name}.site.tsv" if scheme == "site" else "kinase.holdouts.tsv")
    expected = distributions(row for row in rows if row.get("scheme", "site") == scheme)
    found = folds.cross_validate(
        tmp_path / "a.h5", folds.paper_family(shared, name), "LG+FO+G12", scheme, *options, cells=expected
    )
    errors = folds.assert_close(found, expected, exact=bool(options))
    if scheme == "site":
        at_random = distributions(row for row in rows if row["stratum"] == "random")
        assert np.mean([errors[cell] for cell in at_random]) <= 0.0005


@pytest.mark.parametrize(
    "model, peer",
    zip(folds.PAPER_MODELS, [-23992.085, -21686.148, -21287.983, -19988.080, -19985.851, -19794.596]),
)
def test_six_models_reach_iqtree_and_it_computes_our_likelihood(esr, shared, tmp_path, model, peer):
    family = folds.paper_family(shared, "kinase")
    fit = json.loads(esr("fit", *family, "-m", model, "--json").stdout)
    assert fit["converged"] and fit["log_likelihood"] >= peer

    values = fit["parameters"]
    rates = iter(np.ravel(values["exchangeabilities"]))
    lines = [" ".join(str(next(rates)) for _ in range(row)) for row in range(1, 20)]
    (tmp_path / "matrix").write_text("\n".join([*lines, " ".join(map(str, values["frequencies"]))]) + "\n")
    (tmp_path / "tree").write_text(fit["tree"])
    given = "matrix" + "".join(re.findall(r"\+[IG]\d*\{[^}]*\}", fit["fixed_model"]))
    harness.run(
        [
            "iqtree2",
            *family[:2],
            "-te",
            "tree",
            "-m",
            given,
            "-blfix",
            "-keep-ident",
            "-nt",
            "1",
            "-pre",
            "peer",
        ],
        cwd=tmp_path,
    )
    report = (tmp_path / "peer.iqtree").read_text()
    assert float(re.search(r"Log-likelihood of the tree: (\S+)", report)[1]) == pytest.approx(
        fit["log_likelihood"], abs=0.002
    )
