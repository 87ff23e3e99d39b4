"""The pages of the studies against a known truth, in headless Chromium."""

import json
import re

import h5py
import pytest

import harness
from browsers import MARKUP, SCRIPT


@pytest.fixture(scope="module")
def inputs(esr, tmp_path_factory):
    folder = tmp_path_factory.mktemp("studies")
    (folder / "tree").write_text(
        f"(((A:0.2,B:0.3)AB:0.2,C:0.4)ABC:0.1,(D:0.1,'{SCRIPT}':0.3)DE:0.2)'{MARKUP}';")
    esr("simulate", "-t", folder / "tree", "-m", "LG", "--length", 40, "-o", folder / "f")
    return folder, harness.make_folding(folder)


def test_each_opens_with_its_question_and_answer(esr, page, inputs, tmp_path):
    folder, folding = inputs
    tree, leaves = folder / "tree", folder / "f.fasta"
    studies = [
        (9, MARKUP, ["simulate", "-t", tree, "-m", "LG", "--refit", "Poisson", "--replicates", 2]),
        (3, MARKUP, ["known", "-s", leaves, "-t", tree, "-m", "LG",
                     "--ancestors", folder / "f.ancestors.fasta"]),
        (2, SCRIPT, ["accuracy", "-t", tree, "-m", "JC2", "--select", 5]),
        (3, "sampling", ["stability", *folding.args, *folding.quick, "--replicates", 2]),
        (1, SCRIPT, ["stability", *folding.args, "--score", leaves]),
    ]
    for index, (plots, cell, args) in enumerate(studies):
        printed = esr(*args, "-o", tmp_path / f"{index}.h5").stdout
        assert str(folder) not in page.report(tmp_path / f"{index}.h5").read_text()
        page.assert_clean()
        assert page.text("#findings > :first-child h2").endswith("?")
        assert len(page.text("#question .answer")) > 30
        assert len(page.texts("#terms dt")) >= 3 and len(page.texts("#plots svg")) == plots
        assert len(page.texts("#plots svg:has(.interval)")) == (0 if "--score" in args else plots)
        assert cell in page.texts("td") and all(line in printed for line in page.texts(".finding p"))
        assert len(page.texts("script")) == 2


def test_a_simulation_names_the_overconfident_model(esr, page, tmp_path):
    (tmp_path / "tree").write_text("(((A:0.3,B:0.3):0.3,C:0.4):0.3,((D:0.3,E:0.3):0.3,F:0.4):0.3);")
    for replicates, answer in ((1, "One replicate gives no interval"),
                               (8, "Poisson is overconfident. LG+G4 is not shown")):
        found = json.loads(esr(
            "simulate", "-t", tmp_path / "tree", "-m", "LG+G4{0.5}", "--length", 500, "--refit", "Poisson",
            "--refit", "LG+G4", "--replicates", replicates, "--json", "-o", tmp_path / "run.h5").stdout)
        page.report(tmp_path / "run.h5")
        page.assert_clean()
        assert page.text("#question .answer").startswith(answer)
    row = found["ancestors"]["rows"][0]
    low, high = (100 * (row["overconfidence"] + side * row["overconfidence_margin"]) for side in (-1, 1))
    assert f"(95% interval {low:.2f} to {high:.2f})" in page.texts("#question li")[0]


def test_a_bias_within_its_interval_is_not_called_one(esr, page, inputs, tmp_path):
    _, folding = inputs
    store = tmp_path / "run.h5"
    esr("stability", *folding.args, *folding.quick, "--replicates", 2, "-o", store)
    for margin, answer in ((4.6, "this study cannot tell"),
                           (0.3, "too stable under maximum likelihood. No bias is shown")):
        with h5py.File(store, "r+") as file:
            file["findings/methods/rows/overestimate"][...] = [0.2, 1.7, 0.12]
            file["findings/methods/rows/overestimate_margin"][...] = margin
        page.report(store)
        assert answer in page.text("#question .answer")
        bars = page.run("return [...document.querySelector('#plots svg').querySelectorAll('.interval')]"
                        ".map(bar => bar.getAttribute('d'))")
        (ml, _), (_, sampling) = (map(float, re.search(r"M([\d.]+).*H([\d.]+)", bar).groups())
                                  for bar in bars[1:])
        assert (ml < sampling) == (margin > 1)
