"""Fits, folds, searches and ancestors under parts."""

import json
import re
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest

import harness
from browsers import SCRIPT
from parted import LINKAGES, cut, fit, make_parted_family, nexus
from trees import read_fasta, write_fasta


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    return make_parted_family(tmp_path_factory.mktemp("parts"))


@pytest.fixture(scope="module")
def store(esr, family):
    path = family.folder / "run.h5"
    esr("cv", *family.joined, "--linking", "scaled,equal,free", "--midpoint", "-o", path)
    return path


@pytest.mark.parametrize("flag, lnl, parameters, lengths", [
    ("-p", -29156.4405, 144, [51.00, 17.59]), ("-q", -29239.3785, 143, [46.45, 46.45]),
    ("-Q", -28881.1230, 246, [55.96, 16.76])])
def test_ferritin_reaches_the_published_fits(shared, flag, lnl, parameters, lengths):
    data = shared / "data/ferritin-partitioned/pdb-trimmed"
    found = fit("-s", data / "53fer.fasta", flag, data / "partitions_v1.raxml.best_scheme.nex",
                "--mdef", data / "3DI.nexus", "-t", data / "partitions_v1.raxml.treefile")
    assert lnl - 0.005 < found["log_likelihood"] < lnl + 0.1
    assert (found["free_parameters"], found["linkage"]) == (parameters, LINKAGES[flag])
    assert [part["tree_length"] for part in found["parts"]] == pytest.approx(lengths, rel=0.01)
    assert [part["alphabet"] for part in found["parts"]] == ["protein", "3di"]


@pytest.mark.parametrize("flag", LINKAGES)
def test_iqtree_agrees_where_a_sequence_is_absent_from_a_part(family, tmp_path, flag):
    rows = cut(family.rows, range(60))
    for name in "abh":
        rows[name] = rows[name][:25] + "-" * 35
    write_fasta(tmp_path / "aa", rows)
    parts = tmp_path / "parts.nex"
    parts.write_text(nexus("charset x = 1-25; charset y = 26-60; charpartition p = LG+G4: x, WAG+F: y;"))
    harness.run(["iqtree2", "-s", tmp_path / "aa", flag, parts, "-te", family.tree[1], "-keep-ident",
                 "-me", "0.0001", "-pre", tmp_path / "peer"])
    report = (tmp_path / "peer.iqtree").read_text()
    found = fit("-s", tmp_path / "aa", "-m", tmp_path / "peer.iqtree")
    assert found["linkage"] == LINKAGES[flag]
    theirs = float(re.search(r"Log-likelihood of the tree: (\S+)", report)[1])
    assert theirs - 0.005 < found["log_likelihood"] < theirs + 0.02


def test_what_cannot_go_together_is_refused(esr, family, store, tmp_path):
    out, parts, folder = ["-o", tmp_path / "out"], family.halves, family.folder
    for args, cause in [
            (["fit", *family.aa, "-Q", parts, "--fixed-branches"], "cannot be free"),
            (["fit", *family.aa, "-p", parts, "-q", parts], "one set of parts"),
            (["fit", *family.aa, "-p", parts, "-m", "JTT"], "no effect"),
            (["fit", *family.aa, "--linking", "free"], "needs --3di"),
            (["fit", "-s", folder / "di", "--3di", folder / "aa"], "Swap them"),
            (["fit", *family.aa, "--3di", folder / "both"], "has 120 states for 60 residues"),
            (["tree", "-s", folder / "aa", "-Q", parts, "-B", 100, *out], "-B needs"),
            (["cv", "-s", folder / "aa", "-p", parts, "--topology-refits", *out], "no parts"),
            (["cv", "-s", folder / "both", *family.tree, "-m", "LG", "-o", store], "3Di states"),
            (["cv", *family.aa, "-p", parts, "-o", parts, "--redo"], "input"),
            (["asr", *family.aa, "-p", parts, "--alignments", folder / "aa", *out], "other columns"),
            (["accuracy", store], "no parts"), (["simulate", store, "--refit", "LG"], "both")]:
        assert cause in esr(*args, status=2).stderr, args
    assert list(tmp_path.iterdir()) == []


def test_each_part_is_screened_among_its_own_matrices(esr, family):
    screen = json.loads(esr("models", *family.joined[:6], "--json").stdout)["screen"]
    rows = pd.DataFrame(screen["rows"])
    matrices = rows.groupby("part").model.agg(lambda names: {name.split("+")[0] for name in names})
    assert matrices["3di"] == {"Poisson", "Q.3Di.AF", "Q.3Di.LLM", "3DiPhy"}
    assert "LG" in matrices["aa"] and "3DiPhy" not in matrices["aa"]
    assert screen["text"][1].startswith("For 3di, BIC chooses Q.3Di.AF")


def test_the_summary_and_the_page_give_each_part(esr, page, family, store):
    summary = json.loads(esr("summary", store, "--json").stdout)
    parts = pd.DataFrame(summary["parts"]["rows"]).set_index(["part", "model"])
    assert len(parts) == 6
    truth = np.array([["ARNDCQEGHILKMFPSTWYV-".index(c) for c in row] for row in family.rows.values()])
    with h5py.File(store) as file:
        assert list(file["alignment/mates"]) == [*range(60, 120), *range(60)]
        for model in summary["models"]:
            cells = file[f"models/{model['label']}/site/probabilities"][()].astype(float)
            logs = np.log(np.take_along_axis(cells, truth.clip(0, 19)[..., None], 2)[..., 0]) * (truth < 20)
            for name, own in [("aa", logs[:, :60]), ("3di", logs[:, 60:])]:
                assert parts.true_lnp[name, model["label"]] == pytest.approx(own.sum())
            assert model["schemes"]["site"]["total"]["true_lnp"] == pytest.approx(logs[:, :60].sum())
    assert parts.true_lnp["3di"].idxmax() == "scaled:LG+G4:Q.3Di.AF+G4"
    assert "amino acids alone" in " ".join(summary["verdict"]["text"])

    page.report(store)
    assert [row[0] for row in page.rows("#part-table")] == ["aa"] * 3 + ["3di"] * 3
    assert "hidden together" in page.text("#methods p") and "a speed for each" in page.text("#methods p")


def test_the_held_out_likelihood_is_that_of_the_amino_acids(esr, family, tmp_path):
    def total(columns):
        done = esr("cv", *family.joined, "--linking", "scaled", "--scheme", "column", "--columns", columns,
                   "--json", "-o", tmp_path / "run.h5")
        figures = json.loads(done.stdout)["models"][0]["schemes"]["column"]["total"]
        return figures["cells_done"], figures["held_out_log_likelihood"]

    cells, likelihood = total("5")
    assert likelihood < 0 and total("65") == (2 * cells, likelihood)


def test_a_parts_name_stays_text(esr, page, family, tmp_path):
    (tmp_path / "parts").write_text(nexus(f"charset '{SCRIPT}' = 1-30; charset b = 31-60;"))
    esr("cv", *family.aa, "-p", "parts", "-m", "LG", "--scheme", "sequence", "-o", "r.h5", cwd=tmp_path)
    page.report(tmp_path / "r.h5")
    assert page.rows("#part-table")[0][0] == SCRIPT


def test_ranks_and_a_run_in_pieces_give_the_same_store(esr, family, store, tmp_path):
    args = ["cv", *family.joined, "--midpoint", "-o", tmp_path / "run.h5"]
    esr(*args, "--linking", "scaled,free", "--columns", "3-9,70")
    esr(*args, "--linking", "scaled,equal,free", ranks=3)
    harness.assert_same_bits(tmp_path / "run.h5", store)


@pytest.mark.parametrize("linkage", ["scaled", "free"])
def test_only_amino_acids_are_to_be_ordered(esr, family, store, tmp_path, linkage):
    shutil.copy(store, tmp_path / "run.h5")
    label = f"{linkage}:LG+G4:Q.3Di.AF+G4"
    options = ["--midpoint", "--joint", "--branch-changes", "--no-likely-mistakes"]
    esr("asr", tmp_path / "run.h5", "-m", label, *options, "-o", tmp_path / "both")
    # The oracle is the amino acids alone, on that part's lengths.
    with h5py.File(store) as file:
        fitted = file[f"models/{label}/fit"]
        alpha, speed = fitted["part_models/0/alpha"][()], fitted["parts/speed"][0]
        lengths = fitted["parts/lengths"][0] if linkage == "free" else speed * fitted["nodes/length"][()]
        each = iter(lengths)
        newick = re.sub(r":[^,);]+", lambda _: f":{next(each)}", fitted["tree"].asstr()[()])
    (tmp_path / "tree").write_text(newick)
    esr("asr", "-s", family.folder / "aa", "-t", tmp_path / "tree", "--fixed-branches", "-m",
        f"LG+G4{{{alpha}}}", *options[1:], "-o", tmp_path / "alone")

    def inner(prefix, method):
        return set(read_fasta(tmp_path / f"{prefix}.{method}.aligned.fasta").values())

    assert {len(row) for row in inner("both", "smp")} == {60}
    assert inner("alone", "smp") <= inner("both", "smp")
    state = pd.read_csv(tmp_path / "both.state", sep="\t", comment="#")
    assert state.groupby("Part").Site.agg(["min", "max"]).values.tolist() == [[1, 60], [1, 60]]
    alone = pd.read_csv(tmp_path / "alone.state", sep="\t", comment="#")
    ours = [rows.iloc[:, 4:].to_numpy() for _, rows in state[state.Part == 1].groupby("Node")]
    for _, rows in alone.groupby("Node"):
        assert min(abs(rows.iloc[:, 3:].to_numpy() - one).max() for one in ours) < 2e-5
    assert pd.read_csv(tmp_path / "both.changes.tsv", sep="\t").column.max() <= 60


def test_3di_states_that_come_first_change_no_sequence_on_given_lengths(esr, family, tmp_path):
    write_fasta(tmp_path / "both", cut(family.rows, [*range(60, 120), *range(60)]))
    (tmp_path / "parts").write_text("3DI, di = 1-60\nAA, aa = 61-120")
    common = [*family.tree, "--fixed-branches", "-m", "LG+G4", "--midpoint"]
    esr("asr", "-s", tmp_path / "both", "-q", tmp_path / "parts", *common, "-o", tmp_path / "mixed")
    esr("asr", "-s", family.folder / "aa", *common, "-o", tmp_path / "alone")
    for method in ("smp", "altall"):
        assert (tmp_path / f"mixed.{method}.fasta").read_text() == (
            tmp_path / f"alone.{method}.fasta").read_text()
    mixed, alone = (pd.read_csv(tmp_path / f"{name}.doubtful.tsv", sep="\t") for name in ("mixed", "alone"))
    assert list(mixed.column) == list(alone.column + 60)


@pytest.mark.parametrize("flag", ["-p", "-Q"])
def test_a_search_its_bootstrap_and_the_robustness_take_parts(esr, family, tmp_path, flag):
    args = ["-s", family.folder / "aa", flag, family.halves]
    bootstrap = "-B" if flag == "-p" else "-b"
    found = json.loads(esr("tree", *args, bootstrap, 5, "--midpoint", "--json", "-o", tmp_path / "t").stdout)
    assert found["log_likelihood"] >= fit(*args, *family.tree)["log_likelihood"] - 1e-4
    assert (tmp_path / "t.parttrees").exists() == (flag == "-Q")
    done = esr("asr", *args, "-t", "t.treefile", "--trees", "t.boottrees", "-o", "out", cwd=tmp_path)
    assert "likely to be wrong" in done.stdout and "of 5 trees" in done.stdout
