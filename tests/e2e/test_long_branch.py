"""esr long-branch: the paper's study in small, a user's tree, and the page."""

import json

import dendropy
import h5py
import numpy as np
import pytest

import harness
from browsers import SCRIPT

SMALL = ["--data", "mtmam", "--long-branches", 2, "--ratios", "70,1", "--length", 400, "--refit", "JTT+G2",
         "-b", 3, "--samples", 10, "--seed", 3, "--starts", 1]
METHODS = ["ml", "bootstrap", "bayes-one-rate", "bayes-uniform", "bayes-exponential"]
APART = "((A:{0},B:0.05):{1},(C:{0},D:0.05):{1});"


def study(*options, **how):
    return json.loads(harness.esr("long-branch", *options, "--json", **how).stdout)


def task_rows(store):
    with h5py.File(store, "r") as file:
        return file["studies/replicates/rows"][()]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    store = tmp_path_factory.mktemp("long-branch") / "run.h5"
    return store, study(*SMALL, "--replicates", 2, "-T", 2, "-o", store)


def test_the_papers_trees_are_as_it_describes():
    found = study("--length", 1, "--refit", "JTT", "--methods", "ml", "--replicates", 1)
    rows = found["trees"]["rows"]
    assert [row["ratio"] for row in rows] == [5, 10, 20, 30, 40, 50, 60, 70] * 4
    assert [row["model"] for row in rows] == ["JTT+G8{0.5}"] * 16 + ["mtMAM+G8{0.5}"] * 16
    assert "not the paper's own" in found["answer"]["text"][-1]
    for first, count in ((0, 1), (8, 2)):
        trees = [dendropy.Tree.get(data=row["newick"], schema="newick") for row in rows[first:first + 8]]
        lengths = np.array([[edge.length for edge in tree.edges() if edge.length] for tree in trees])
        factors = lengths / lengths[0]
        long = factors[1] > 1.5
        assert lengths.shape == (8, 11) and long.sum() == count and lengths.max() < 10
        np.testing.assert_allclose(factors[:7, ~long], 1)
        ratios = factors[:, long].max(1) / factors[:, ~long].max(1)
        np.testing.assert_allclose(ratios, [1, 2, 4, 6, 8, 10, 12, 14])
    a, b = (tip.taxon for tip in trees[-1].leaf_nodes() if tip.edge_length > 5)
    assert trees[-1].phylogenetic_distance_matrix().path_edge_count(a, b) == 6


def test_the_tables_follow_from_the_stored_replicates(small):
    store, found = small
    scores = task_rows(store).reshape(2, 2, 5, 8)  # Replicate, cell, method, number.
    cells = found["cells"]["rows"]
    assert [(row["ratio"], row["method"]) for row in cells] == [(r, m) for r in (1, 70) for m in METHODS]
    for row, own in zip(cells, scores.reshape(2, 10, 8).swapaxes(0, 1)):
        assert row["right"] == (own[:, 0] == 0).sum() and row["attracted"] == own[:, 4].sum()
        assert row["robinson_foulds"] == own[:, 0].mean()
        assert row["spr_lower"] == row["spr_upper"] == own[:, 1].mean()
    # Without long branches the truth has most of the support. With them, a model of one rate joins them.
    assert scores[:, 0, 1:, 5].mean() > 0.5 and scores[:, 1, 2, 4].all()
    assert np.isnan(scores[..., :2, 7]).all() and (scores[..., 2:, 7] >= 0).all()


def test_ranks_resume_and_extend_a_study_to_the_same_bits(esr, small, tmp_path):
    whole, expected = small
    store = tmp_path / "run.h5"
    study(*SMALL, "--replicates", 1, "-T", 1, "-o", store)
    with h5py.File(store, "r+") as file:
        file["studies/replicates/done"][0] = 0
    assert study(*SMALL, "--replicates", 2, "-T", 1, "-o", store, ranks=2) == expected
    assert task_rows(store).tobytes() == task_rows(whole).tobytes()
    assert json.loads(esr("summary", store, "--json").stdout) == expected
    for other in (["--methods", "ml"], ["--runs", 1], ["--ratios", 5]):
        assert "from another run" in esr("long-branch", *SMALL, *other, "-o", store, status=2).stderr


def test_a_users_tree_gets_a_plain_answer(tmp_path):
    def ask(tree, *options):
        (tmp_path / "tree").write_text(tree)
        found = study("-t", tmp_path / "tree", "--length", 200, *options)
        return found["answer"]["rows"][0]["trusted"], " ".join(found["answer"]["text"])

    easy = APART.format(0.5, 0.2), "-m", "LG"
    trusted, text = ask(*easy, "--replicates", 20)
    assert trusted == "yes" and text.startswith("Yes, the places of the long branches can be trusted")
    assert "to A (length 0.5)" in text and "to C (length 0.5)" in text and "20 of 20" in text
    assert ask(*easy, "--replicates", 3)[0] == "unknown"
    assert "branch to B (length 0.05)" in ask(*easy, "--replicates", 1, "--long", "B")[1]

    wrong_model = "-m", "LG+G4{0.3}", "--refit", "Poisson", "--replicates", 10
    trusted, text = ask(APART.format(3, 0.01), *wrong_model)
    assert trusted == "no" and text.startswith("No, ")
    # Attraction makes a tree that joins the long branches easy to find. That is no reason to trust it.
    trusted, text = ask("((A:3,C:3):0.01,(B:0.05,D:0.05):0.01);", *wrong_model)
    assert trusted == "no" and "right place in 10 of 10" in text and "still joined them in 10 of 10" in text


def test_a_store_gives_the_tree_the_model_and_the_length(esr, tiny, tmp_path):
    esr("cv", *tiny.args, "-m", "WAG", "--scheme", "sequence", "-o", tmp_path / "cv.h5")
    found = study(tmp_path / "cv.h5", "--replicates", 1, "--methods", "all", "--samples", 10)
    assert [row["method"] for row in found["cells"]["rows"][:5]] == METHODS
    assert (found["tree"], found["model"], found["columns"]) == ("own", "WAG", 30)
    assert "is an input" in esr("long-branch", "cv.h5", "-o", "cv.h5", "--redo", cwd=tmp_path,
                                status=2).stderr


def test_bad_input_is_refused_with_its_cause(esr, tmp_path):
    trees = {"good": APART.format(1, 0.1), "bare": "((A,B),(C,D));", "star": "(A:1,B:1,C:1,D:1);",
             "three": "(A:1,B:1,C:1);"}
    for name, text in trees.items():
        (tmp_path / name).write_text(text)
    for words, cause in {
        "-t bare": "every branch needs a length", "-t star": "more than three branches",
        "-t three": "number of tips", "-t good --long Z": "is called 'Z'",
        "-t good --data JTT": "for the paper's tree", "--long A": "needs a tree",
        "-m LG": "a tree with -t", "--ratios 5,x": "takes numbers",
        "--ratios 0": "--ratios must be", "--data LG": "JTT or mtMAM",
        "--long-branches 3": "--long-branches", "--methods nj": "--methods",
        "--replicates 0": "--replicates must be", "--samples 0": "--samples must be",
        "--length 9000000": "at most 100,000,000",
    }.items():
        assert cause in esr("long-branch", *words.split(), "-o", "run.h5", cwd=tmp_path, status=2).stderr
    assert not (tmp_path / "run.h5").exists()


def test_the_page_draws_the_papers_figures(esr, page, small, tmp_path):
    store, found = small
    page.report(store)
    assert page.text("#question .answer") == found["answer"]["text"][0]
    assert len(page.texts("#distances svg:has(.interval)")) == 5
    assert "Posterior probability" in page.texts("#plots svg")[1]
    for view, measure in (("Fig. 9. mtMAM, two long branches: RF distance", "robinson_foulds"),
                          ("Fig. 10. mtMAM, two long branches: SPR distance", "spr")):
        page.choose("distance-view", view)
        heights = page.run("return [...document.querySelectorAll('#distances .trees')]"
                           ".map(bar => bar.height.baseVal.value)")
        rows = sorted((row for row in found["distances"]["rows"] if row["measure"] == measure),
                      key=lambda row: METHODS.index(row["method"]))
        assert [2 * height / 170 for height in heights] == [row["trees"] for row in rows]
    page.assert_clean()

    (tmp_path / "tree").write_text(f"((A:1,'{SCRIPT}':1):0.1,(C:0.1,D:0.1):0.1);")
    esr("long-branch", "-t", tmp_path / "tree", "-m", "LG", "--replicates", 1, "-o", tmp_path / "own.h5")
    page.report(tmp_path / "own.h5")
    assert page.text("#question h2") == "Can the long branches of this tree be trusted?"
    assert SCRIPT in page.texts("#question li")[0] and len(page.texts("#plots svg")) == 3
