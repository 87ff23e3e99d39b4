"""esr tree, esr models and esr distance, and the other commands without -t."""

import json
import os
import random
import re
import shutil
import signal

import h5py
import numpy as np
import pytest

import harness
from folds import LETTERS, predictions
from trees import read_fasta, read_newick, write_fasta

MODEL = ["-m", "LG+G4"]


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    return harness.make_family(tmp_path_factory.mktemp("trees"), sequences=12, columns=50)


@pytest.fixture(scope="module")
def larger(tmp_path_factory):
    """Its bootstraps last long enough to be killed."""
    return harness.make_family(tmp_path_factory.mktemp("larger"), sequences=30, columns=80)


def result(*args, **options):
    return json.loads(harness.esr(*args, "--json", **options).stdout)


def splits(newick):
    """Each inner branch's node, by the side that lacks the first name."""
    nodes = read_newick(newick)
    everything = nodes[-1].tips
    return {everything - node.tips if min(everything) in node.tips else node.tips: node
            for node in nodes if 1 < len(node.tips) < len(everything) - 1}


def tasks_done(store, study):
    if not os.path.exists(store):
        return 0
    with h5py.File(store, "r") as file:
        return int(file["studies"][study]["done"][()].sum()) if f"studies/{study}" in file else 0


def test_every_command_finds_the_same_tree_and_it_beats_the_true_one(esr, family, tmp_path):
    given = ["-s", family.alignment, *MODEL]
    found = result("tree", *given, "-o", tmp_path / "a")
    assert (tmp_path / "a.treefile").read_text() == found["tree"] + "\n"
    assert found["log_likelihood"] > result("fit", *family.args, *MODEL)["log_likelihood"] - 1e-3
    assert [row["kind"] for row in found.pop("supports")["rows"]] == ["aBayes"]
    assert result("fit", *given) == found
    again = result("fit", *given, "-t", tmp_path / "a.treefile")
    assert again["log_likelihood"] == pytest.approx(found["log_likelihood"], abs=1e-3)

    models = result("cv", *given, "-m", "Poisson", "-o", tmp_path / "a.h5")["models"]
    assert models[0]["fit"] == found
    assert models[1]["fit"] == result("fit", "-s", family.alignment, "-m", "Poisson")
    assert harness.cells_done(tmp_path / "a.h5") == 2 * 2 * 12 * 50
    esr("asr", *given, "-o", tmp_path / "files")
    esr("asr", tmp_path / "a.h5", *MODEL, "-o", tmp_path / "store")
    assert (tmp_path / "files.state").read_text() == (tmp_path / "store.state").read_text()
    named = splits((tmp_path / "files.treefile").read_text())
    assert {side: node.name.split("/")[1] for side, node in named.items()} == {
        side: node.name for side, node in splits(found["tree"]).items()}

    for other, cause in ((["--seed", 2], "--seed 1"), (["-t", family.tree], "without a given tree")):
        assert cause in esr("cv", *given, *other, "-o", tmp_path / "a.h5", status=2).stderr


def test_bootstraps_survive_a_kill_and_do_not_depend_on_ranks(esr, larger, tmp_path):
    given = ["tree", "-s", larger.alignment, *MODEL, "-b", 40]
    esr(*given, "-o", tmp_path / "whole", ranks=3)
    job = harness.start(harness.command(*given, "-T", 1, "-o", tmp_path / "cut"))
    harness.wait_for(lambda: tasks_done(tmp_path / "cut.h5", "bootstrap/LG+G4") > 0, pause=0.005)
    job.send_signal(signal.SIGKILL)
    job.communicate()
    assert 0 < tasks_done(tmp_path / "cut.h5", "bootstrap/LG+G4") < 40
    assert "no cross-validation yet" in esr("summary", tmp_path / "cut.h5", status=2).stderr
    esr(*given, "-o", tmp_path / "cut")
    for ending in (".treefile", ".contree", ".boottrees"):
        assert (tmp_path / f"cut{ending}").read_text() == (tmp_path / f"whole{ending}").read_text()

    replicates = [splits(line) for line in (tmp_path / "cut.boottrees").read_text().splitlines()]
    assert len(replicates) == 40 and len({frozenset(tree) for tree in replicates}) > 5

    def percent(side):
        return 100 * sum(side in tree for tree in replicates) / 40

    for side, node in splits((tmp_path / "cut.treefile").read_text()).items():
        assert float(node.name.split("/")[1]) == percent(side)
    consensus = splits((tmp_path / "cut.contree").read_text())
    assert {side: float(node.name) for side, node in consensus.items()} == {
        side: percent(side) for tree in replicates for side in tree if percent(side) > 50}


def test_fast_bootstraps_survive_a_kill_and_do_not_depend_on_ranks_or_their_number(esr, larger, tmp_path):
    given = ["tree", "-s", larger.alignment, *MODEL, "--starts", 2]
    study = "fast_bootstrap/LG+G4"
    esr(*given, "-bb", 10000, "-o", tmp_path / "whole", ranks=3)
    esr(*given, "--ufboot", 10, "-T", 2, "-o", tmp_path / "cut")
    job = harness.start(harness.command(*given, "-B", 10000, "-T", 1, "-o", tmp_path / "cut"))
    harness.wait_for(lambda: tasks_done(tmp_path / "cut.h5", study) > 10, pause=0.005)
    job.send_signal(signal.SIGKILL)
    job.communicate()
    assert tasks_done(tmp_path / "cut.h5", study) < 10000
    esr(*given, "-B", 10000, "-o", tmp_path / "cut")
    for ending in (".treefile", ".contree", ".boottrees"):
        assert (tmp_path / f"cut{ending}").read_text() == (tmp_path / f"whole{ending}").read_text()
    assert "--seed 1" in esr(*given, "-B", 10, "--seed", 2, "-o", tmp_path / "cut", status=2).stderr


def test_every_support_is_labelled_with_its_kind(esr, family, tmp_path):
    given = ["tree", "-s", family.alignment, *MODEL, "--starts", 2, "--midpoint", "-o", tmp_path / "a"]
    trees = set()
    for options, kinds in ((["-B", 50], ["aBayes", "fast bootstrap"]), ([], ["aBayes"]),
                           (["-b", 2], ["aBayes", "standard bootstrap"])):
        done, found = esr(*given, *options), result(*given, *options)
        labels = "/".join(kinds) + (" %" if options else "")
        assert f"inner labels are {labels} supports" in done.stderr
        assert all(kind in done.stdout for kind in kinds)
        assert [row["kind"] for row in found["supports"]["rows"]] == kinds
        with h5py.File(tmp_path / "a.h5", "r") as file:
            assert file.attrs["treefile_supports"] in (labels, labels.encode())
        nodes = splits(found["tree"])
        trees.add(frozenset((side, node.length, node.name.split("/")[0]) for side, node in nodes.items()))
        if options:
            replicates = [splits(line) for line in (tmp_path / "a.boottrees").read_text().splitlines()]
            assert len(replicates) == options[1] and found["bootstrap"]["rows"][0]["kind"] == kinds[1]
            for side, node in nodes.items():
                share = sum(side in tree for tree in replicates) / len(replicates)
                assert float(node.name.split("/")[1]) == pytest.approx(100 * share)
    assert len(trees) == 1


@pytest.mark.parametrize("options", [[], ["--fixed-branches"]])
def test_the_fast_bootstrap_does_not_favour_a_given_tree(esr, family, tmp_path, options):
    swap = {"seq01": "seq12", "seq12": "seq01"}
    wrong = re.sub("seq01|seq12", lambda name: swap[name[0]], family.tree.read_text())
    (tmp_path / "wrong").write_text(re.sub(r":([0-9.]+)", r":\1e1", wrong))
    given = ["tree", "-s", family.alignment, *MODEL, "-B", 200]
    found = splits(result(*given, "-t", tmp_path / "wrong", *options, "-o", tmp_path / "a")["tree"])
    false = set(found) - set(splits(family.tree.read_text()))
    assert set(found) == set(splits(wrong)) and len(false) > 2
    assert all(float(found[side].name.split("/")[1]) < 5 for side in false)
    esr(*given, *family.args[2:], "-o", tmp_path / "b")
    ours, theirs = (splits((tmp_path / f"{name}.contree").read_text()) for name in "ab")
    for side, node in theirs.items():
        if float(node.name) > 70:
            assert float(ours[side].name) == pytest.approx(float(node.name), abs=10)
            assert ours[side].length == pytest.approx(node.length, rel=0.1)


@pytest.mark.skipif(not shutil.which("iqtree2"), reason="iqtree2 is absent")
def test_likelihood_and_abayes_agree_with_iqtree(family, tmp_path):
    found = result("tree", "-s", family.alignment, *MODEL, "-o", tmp_path / "ours")
    (tmp_path / "bare").write_text(re.sub(r"\)[0-9.]+", ")", found["tree"]))
    harness.run(["iqtree2", "-s", family.alignment, *MODEL, "-te", tmp_path / "bare", "-abayes",
                 "-keep-ident", "-T", 1, "-pre", tmp_path / "peer"])
    value = re.search(r"Log-likelihood of the tree: (\S+)", (tmp_path / "peer.iqtree").read_text())[1]
    assert found["log_likelihood"] == pytest.approx(float(value), abs=0.02)
    theirs = splits((tmp_path / "peer.treefile").read_text())
    for side, node in splits(found["tree"]).items():
        assert float(node.name) == pytest.approx(float(theirs[side].name.split("/")[-1]), abs=0.02)


def test_a_given_tree_keeps_its_topology_and_gets_supports(family, tmp_path):
    found = splits(result("tree", *family.args, *MODEL, "-o", tmp_path / "a")["tree"])
    assert set(found) == set(splits(family.tree.read_text()))
    assert all(0 <= float(node.name) <= 1 for node in found.values())


def test_auto_takes_the_best_of_the_screen(esr, tiny, tmp_path):
    rows = result("models", *tiny.args)["screen"]["rows"]
    assert [row["bic"] for row in rows] == sorted(row["bic"] for row in rows)
    assert {"LG+G4", "WAG+F+G4", "Q.pfam+G4"} < {row["model"] for row in rows}
    for row in rows[:3] + rows[-1:]:
        alone = result("fit", *tiny.args, "-m", row["model"])
        for key in ("log_likelihood", "free_parameters", "aic", "bic"):
            assert row[key] == pytest.approx(alone[key], abs=0.02)
    wanted = [row["model"] for row in rows if row in rows[:3] or row == min(rows, key=lambda r: r["aic"])]
    summary = result("cv", *tiny.args, "-m", "auto", "--scheme", "sequence", "-o", tmp_path / "run.h5")
    assert [model["label"] for model in summary["models"]] == wanted
    found = result("tree", "-s", tiny.alignment, "-m", "AUTO", "--starts", 1, "-o", tmp_path / "a")
    assert found["model"] == found["screen"]["rows"][0]["model"]


def test_topology_refits_match_a_search_of_the_training_data(esr, tmp_path):
    family = harness.make_family(tmp_path, sequences=9, columns=24, seed=3)
    given = ["cv", "-s", family.alignment, *MODEL, "--scheme", "site"]
    tally = result(*given, "--topology-refits", "-o", tmp_path / "moved.h5")["topology"]["rows"][0]
    esr(*given, "-o", tmp_path / "fixed.h5")
    moved, fixed = (predictions(tmp_path / name, "LG+G4", "site") for name in ("moved.h5", "fixed.h5"))
    rows = read_fasta(family.alignment)
    with h5py.File(tmp_path / "moved.h5", "r") as file:
        changed = [(list(rows)[int(row[0])], int(row[1]) + 1)
                   for row in file["studies/topology/LG+G4/rows"][()] if row[2] > 0]
    assert len(changed) == tally["moved"] > 3
    assert {cell for cell in moved if not np.array_equal(moved[cell][1], fixed[cell][1])} == set(changed)

    export = ["export", "--format", "moves"]
    lines = [line.split("\t") for line in esr(*export, tmp_path / "moved.h5").stdout.splitlines()]
    assert lines[0][2:] == ["sequence", "column", "residue", "robinson_foulds", "training_gain", "lnp_shift"]
    assert [(line[2], int(line[3])) for line in lines[1:]] == changed
    for _, _, name, column, residue, _, _, shift in lines[1:]:
        cell, state = (name, int(column)), LETTERS.index(residue)
        assert float(shift) == pytest.approx(np.log(moved[cell][1][state] / fixed[cell][1][state]), abs=0.01)
    assert "no --topology-refits" in esr(*export, tmp_path / "fixed.h5", status=2).stderr

    unchanged = [cell for cell in moved if cell not in changed and moved[cell][0] != "-"]
    for name, column in random.Random(1).sample(changed, 4) + random.Random(1).sample(unchanged, 4):
        training = write_fasta(tmp_path / "training", {
            **rows, name: rows[name][:column - 1] + "-" + rows[name][column:]})
        store = tmp_path / f"{name}-{column}.h5"
        esr("cv", "-s", training, *MODEL, "--seed", 7, "--scheme", "sequence", "-o", store)
        expected = predictions(store, "LG+G4", "sequence")[name, column][1]
        assert moved[name, column][1] == pytest.approx(expected, abs=0.002)

    esr("tree", "-s", family.alignment, *MODEL, "-o", tmp_path / "parts")
    esr(*given, "--topology-refits", "--columns", "1-12", "-o", tmp_path / "parts.h5")
    esr(*given, "--topology-refits", "-o", tmp_path / "parts.h5", ranks=2)
    harness.assert_same_bits(tmp_path / "parts.h5", tmp_path / "moved.h5")
    assert "with --topology-refits" in esr(*given, "-o", tmp_path / "parts.h5", status=2).stderr


def test_the_summary_splits_the_cost_of_honesty_between_topology_and_refits(esr, tmp_path):
    family = harness.make_family(tmp_path, sequences=10, columns=40, seed=2)
    given = ["cv", "-s", family.alignment, *MODEL]
    tally = result(*given, "--topology-refits", "-o", tmp_path / "moved.h5")["topology"]["rows"][0]
    esr(*given, "-o", tmp_path / "fixed.h5")

    def lnp(store, scheme):
        cells = predictions(tmp_path / store, "LG+G4", scheme).values()
        return sum(np.log(row[LETTERS.index(residue)]) for residue, row in cells if residue != "-") / 10

    assert tally["moved"] > 0
    assert tally["lnp_shift"] == pytest.approx(lnp("moved.h5", "site") - lnp("fixed.h5", "site"), abs=0.01)
    by_refits = lnp("fixed.h5", "site") - lnp("fixed.h5", "sequence")
    assert tally["refit_lnp_shift"] == pytest.approx(by_refits, abs=0.01)


def test_topology_refits_survive_a_stop_and_a_changed_list_of_folds(esr, tmp_path):
    family = harness.make_family(tmp_path, sequences=24, columns=60, seed=2)
    given = ["cv", "-s", family.alignment, *MODEL, "--scheme", "site", "--topology-refits", "-T", 1]
    tally = result(*given, "-o", tmp_path / "whole.h5")["topology"]
    store = tmp_path / "cut.h5"
    job = harness.start(harness.command(*given, "-o", store))
    harness.wait_for(lambda: tasks_done(store, "topology/LG+G4") > 0, pause=0.005)
    job.send_signal(signal.SIGKILL)
    job.communicate()
    assert tasks_done(store, "topology/LG+G4") < tally["rows"][0]["contested"]
    assert "goes on from its checkpoint" in esr(*given, "--columns", "1-30", "-o", store).stderr

    # As if another processor's rounding had listed other folds.
    with h5py.File(store, "r+") as file:
        file["studies/topology/LG+G4/settings"][()] = "folds 00000000"
    assert result(*given, "-o", store)["topology"] == tally
    harness.assert_same_bits(store, tmp_path / "whole.h5")


@pytest.mark.parametrize("command", ["fit", "asr"])
def test_a_search_without_a_store_resumes_and_leaves_only_the_results(esr, tmp_path, command):
    family = harness.make_family(tmp_path, sequences=60, columns=100)
    out = tmp_path / "out"
    out.mkdir()
    given = [command, "-s", family.alignment, *MODEL, "-T", 1]
    esr(*given, "-o", out / "whole")
    whole = {path.name.removeprefix("whole") for path in out.glob("whole*")}
    assert ".treefile" in whole and not any(".h5" in name for name in whole)

    def stop_early():
        job = harness.start(harness.command(*given, "-o", out / "cut"))
        harness.wait_for(lambda: tasks_done(out / "cut.search.h5", "search_rounds/LG+G4") > 0, pause=0.005)
        job.send_signal(signal.SIGTERM)
        job.communicate()
        assert job.returncode == 75 and tasks_done(out / "cut.search.h5", "search_rounds/LG+G4") > 0

    stop_early()
    assert "is replaced" not in esr(*given, "-o", out / "cut").stderr
    assert (out / "cut.treefile").read_text() == (out / "whole.treefile").read_text()
    assert {path.name.removeprefix("cut") for path in out.glob("cut*")} == whole
    stop_early()
    assert "is replaced" in esr(*given, "--seed", 2, "-o", out / "cut").stderr

    esr("tree", *family.args, *MODEL, "-o", out / "kept.search")
    before = (out / "kept.search.h5").read_bytes()
    assert "another command's store" in esr(*given, "-o", out / "kept", status=2).stderr
    assert (out / "kept.search.h5").read_bytes() == before


@pytest.mark.parametrize("rows, message", [
    (["ARNDC", "ARNEC"], "nothing to search"),
    (["ARNDC", "ARNEC", "AKNEC"], "nothing to search"),
    (["ARNDC"] * 6, "3 of the tree's 3 inner branches have no length"),
    (["W" * k + "F" + "W" * (11 - k) for k in range(5)], "2 of the tree's 2 inner branches have no length"),
    (["ARNDC", "ARNEC", "AKNEC", "AKQEC", "-----"], "without residues"),
    (["AR----", "AK----", "--ND--", "--NE--", "----CW"], "wrote"),
])
def test_degenerate_families_get_a_tree_and_a_note(esr, tmp_path, rows, message):
    named = {f"s {k}, it's (odd)": row for k, row in enumerate(rows)}
    given = ["-s", write_fasta(tmp_path / "a.fasta", named), *MODEL]
    assert message in esr("tree", *given, "-o", tmp_path / "a").stderr
    newick = (tmp_path / "a.treefile").read_text()
    assert read_newick(newick)[-1].tips == set(named)
    if "no length" in message:
        assert {node.name for node in splits(newick).values()} == {"0.333"}
    assert not result("cv", *given, "-o", tmp_path / "a.h5")["partial"]


def test_distances_count_splits_whatever_the_root(esr, tmp_path):
    trees = {"a": "((A,B),C,(D,E));", "b": "(A,(B,(C,(E,D))));", "c": "((A,C),B,(D,E));", "d": "(A,B,C,D,E);",
             "e": "(A,B,C,D);"}
    for name, text in trees.items():
        (tmp_path / name).write_text(text)
    rows = [result("distance", "a", other, cwd=tmp_path)["distance"]["rows"][0] for other in "bcd"]
    assert [row["robinson_foulds"] for row in rows] == [0, 2, 2]
    assert rows[1]["normalised"] == 0.5
    assert [row["spr"] for row in rows] == [0, 1, None]
    assert "no SPR distance" in esr("distance", "a", "d", cwd=tmp_path).stdout
    for pair in ("ae", "ea"):
        assert "e lacks the tip" in esr("distance", *pair, cwd=tmp_path, status=2).stderr


def test_an_spr_distance_is_exact_or_labelled_as_bounds(esr, tmp_path):
    tips = list(range(3000))
    orders = {"ladder": tips, "moved": tips[:5] + tips[6:2000] + [5] + tips[2000:],
              "mixed": [tip * 7 % 3000 for tip in tips]}
    for name, order in orders.items():
        rungs = "".join(f",t{tip})" for tip in order[1:])
        (tmp_path / name).write_text("(" * 2999 + f"t{order[0]}{rungs};")
    moved, mixed = (result("distance", "ladder", other, cwd=tmp_path)["distance"]["rows"][0]
                    for other in ("moved", "mixed"))
    assert moved["spr"] == moved["spr_lower"] == moved["spr_upper"] == 1
    assert mixed["spr"] is None and 500 < mixed["spr_lower"] < mixed["spr_upper"] <= 2997
    assert "SPR at least  SPR at most" in esr("distance", "ladder", "mixed", cwd=tmp_path).stdout


@pytest.mark.parametrize("options, cause", [
    (["tree", "--starts", 0], "--starts"),
    (["tree", "-b", -1], "-b must"),
    (["tree", "-B", -1], "-B must"),
    (["tree", "-b", 10, "-B", 1000], "give one of them"),
    (["tree", "--fixed-branches"], "need a tree"),
    (["cv", "--topology-refits", "-t", "any"], "-t fixes the topology"),
    (["cv", "--topology-refits", "--scheme", "column"], "scheme site"),
    (["asr", "--outgroup", "nobody"], "nobody"),
])
def test_bad_options_are_refused_before_any_work(esr, tiny, tmp_path, options, cause):
    assert cause in esr(*options, "-s", tiny.alignment, "-o", tmp_path / "a", status=2).stderr
    assert not list(tmp_path.iterdir())
