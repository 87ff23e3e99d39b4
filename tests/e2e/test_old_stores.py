"""A store of every format version and every kind opens, whole, and can be continued."""

import io
import json
import re
import shlex
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest

import folds
import harness
import released
from trees import read_newick

MODEL = "LG+F+G4"
SCHEMES = ["site", "sequence", "sequence-refit", "column"]


@pytest.fixture(params=[1])
def store(request, tmp_path):
    shutil.copytree(harness.ROOT / "tests" / "stores" / f"v{request.param}", tmp_path, dirs_exist_ok=True)
    with h5py.File(tmp_path / "run.h5", "r") as file:
        assert file.attrs["format_version"] == request.param
    return tmp_path / "run.h5"


def test_it_gives_the_figures_that_it_was_stored_with(esr, store):
    summary = json.loads(esr("summary", store, "--json").stdout)
    (model,) = summary["models"]
    assert not summary["partial"] and list(model["schemes"]) == SCHEMES
    with h5py.File(store, "r") as file:
        group = file["models"][MODEL]
        assert model["fit"]["log_likelihood"] == group["fit/log_likelihood"][()]
        assert model["fit"]["parameters"]["alpha"] == group["fit/alpha"][()]
        assert model["fit"]["tree"] == group["fit/tree"].asstr()[()]
        for scheme in SCHEMES:
            for name in ("cells_done", "residues", "correct", "true_lnp", "smp_lnp", "expected_lnp"):
                stored = group[scheme]["statistics/total"][name][()]
                assert model["schemes"][scheme]["total"][name] == pytest.approx(stored, rel=1e-12)
        ancestors = list(group["ancestors/names"].asstr())
    assert len(esr("export", store).stdout.splitlines()) == 1 + 4 * 5 * 10
    esr("report", store, "-o", store.with_suffix(".html"))
    assert all(json.dumps(name) in store.with_suffix(".html").read_text() for name in ancestors)


def test_its_command_finds_it_finished_and_can_add_a_model(esr, store):
    with h5py.File(store, "r") as file:
        command = shlex.split(file.attrs["command_line"])[1:]
    before = harness.store_bits(store)
    assert "already holds" in esr(*command, cwd=store.parent).stderr
    assert "1 full fit," in esr(*command, "-m", "Poisson", cwd=store.parent).stderr
    after = harness.store_bits(store)
    assert [path for path in before if "/statistics/" not in path and after[path] != before[path]] == []
    assert harness.cells_done(store) == 2 * 4 * 5 * 10


# By store: what to add to its command to extend it, and the group that then has more tasks.
EXTENSIONS = {
    "searched": ("--scheme column", "models/LG+G4/column"),
    "screen": ("--scheme site --columns 1", "models/PMB+G4/site"),
    "topology": ("--scheme site,sequence", "models/LG+G4/sequence"),
    "bootstrap": ("-b 4", "studies/bootstrap/WAG+F+I"),
    "simulate": ("--replicates 3", "studies/refits"),
    "simulate-gaps": ("--replicates 3", "studies/refits"),
    "accuracy-jc2": ("--select 4", "studies/ml/forward/step4"),
    "accuracy-conservation": ("--select 2", "studies/ml/forward/step2"),
    "accuracy-protein": ("--select 3", "studies/fitch/forward/step3"),
    "stability": ("--replicates 3", "studies/families"),
}
FINISHED_RUNS = ["searched", "screen", "topology"]
FINISHED_STUDIES = ["simulate", "simulate-gaps", "known", "accuracy-jc2", "accuracy-conservation",
                    "accuracy-protein", "stability", "stability-score"]
# By store: a group, and how many of its tasks are done before and after the run is resumed.
STOPPED = {
    "stopped-cells": ("models/LG+G4/site", 38, 112),
    "stopped-fit": ("models/LG+FO+G12/sequence", 0, 280),
    "stopped-topology": ("models/LG+G4/site", 0, 112),
    "stopped-search": ("studies/bootstrap/LG+G4", 0, 2),
    "stopped-simulate": ("studies/refits", 2, 6),
    "stopped-stability": ("studies/families", 1, 3),
}
# By store: options, or edits of a file as (name, old, new), each of which changes one input.
LONGER_BRANCH = ("family.treefile", "0.0681", "0.0682")
OTHER_RESIDUE = ("family.fasta", "ACSHDL", "ACSHEL")
OTHER_ENERGY = ("energies", "-0.56", "-0.57")
CHANGES = {
    "searched": ["--seed 2", "--starts 3", "--exact", "--topology-refits", OTHER_RESIDUE],
    "screen": ["--fixed-branches", LONGER_BRANCH],
    "topology": ["--seed 2"],
    "bootstrap": ["--seed 2", "--starts 3", OTHER_RESIDUE],
    "simulate": ["--seed 2", "--length 21", "-m LG+G4{0.9}", "--refit WAG", "--fixed-branches", "--midpoint",
                 LONGER_BRANCH],
    "simulate-gaps": ["--seed 2", "--no-gaps", "--refit WAG+R3"],
    "known": ["--seed 2", "--samples 6", "-m LG+G8", "--fixed-branches",
              ("truth.treefile", "0.0681", "0.0682"), ("truth.fasta", "CPEEF", "CPEDF"),
              ("truth.ancestors.fasta", "CPEEF", "CPEDF")],
    "accuracy-jc2": ["--epsilon 0.01", "--mrca seq01,seq02 --keep-root", "-m LG", LONGER_BRANCH],
    "accuracy-conservation": ["-m JC2", "--mrca b,d", ("conservation.treefile", "0.7", "0.6")],
    "accuracy-protein": ["--seed 2", "--sites 600", "-m LG+I{0.2}+G4{0.8}", LONGER_BRANCH],
    "stability": ["--seed 2", "--population 101", "--burn-in 3001", "--generations 9000", "--kt 0.61",
                  "--mutation-rate 0.11", "--least-fitness 0.8", "--conformations 150", "--cutoff 7",
                  "--residues 39", ("family.treefile", "0.0681", "0.1681"), OTHER_ENERGY,
                  ("decoys/8.pdb", "11.874", "91.874")],
    "stability-score": ["--kt 0.61", OTHER_ENERGY],
    "stopped-cells": [LONGER_BRANCH],
    "stopped-search": ["--seed 2"],
    "stopped-simulate": ["--seed 2", LONGER_BRANCH],
    "stopped-stability": ["--seed 2", "--mutation-rate 0.11"],
}


def with_options(command, options):
    """The command with these options, each in place of the first of its name."""
    command = list(command)
    for option, *values in (part.split() for part in re.split(r" (?=-)", options)):
        at = command.index(option) if option in command else len(command)
        command[at:at + 1 + len(values)] = [option, *values]
    return command


def count(tasks, group):
    return sum(path == group for path, _ in tasks)


def resume(store, command):
    """Runs the command, which must keep all finished work. Returns the tasks before and after."""
    released.mark(store)
    tasks, records = released.tasks(store), released.records(store)
    harness.esr(*command, cwd=store.parent)
    later_tasks, later_records = released.tasks(store), released.records(store)
    assert [key for key in tasks if later_tasks.get(key) != tasks[key]] == []
    assert [path for path in records if later_records.get(path) != records[path]] == []
    return tasks, later_tasks


def assert_same_findings(found, expected, fitted_again):
    """To rounding, or where a model was fitted again, to the tolerance of an exact refit."""
    tolerance = 1e-4 if fitted_again else 1e-9
    assert expected
    for key, values in expected.items():
        if key[1] == "node":
            # In 0.1.0 a node's name held its support.
            values = [name.split("/")[0] for name in values]
        if key[1] not in ("fitted_model", "fitted_tree"):
            assert found[key] == pytest.approx(values, rel=tolerance, abs=tolerance, nan_ok=True), key


def test_every_kind_of_store_is_tested():
    names = [path.name.removesuffix(".h5.xz") for path in released.FOLDER.glob("*.xz")]
    assert sorted(names) == sorted([*FINISHED_RUNS, "bootstrap", *FINISHED_STUDIES, *STOPPED])


@pytest.mark.parametrize("name", [*FINISHED_RUNS, "stopped-cells", "stopped-fit", "stopped-topology"])
def test_a_run_shows_its_stored_values(esr, tmp_path, name):
    store, _ = released.unpack(name, tmp_path)
    whole = store.read_bytes()
    summary = json.loads(esr("summary", store, "--json").stdout)
    exported = pd.read_csv(io.StringIO(esr("export", store).stdout), sep="\t")
    esr("report", store, "-o", tmp_path / "page.html")
    assert store.read_bytes() == whole
    assert summary["partial"] == (name in STOPPED)
    assert len(exported) == harness.cells_done(store)
    with h5py.File(store, "r") as file:
        names = list(file["alignment/names"].asstr())
        assert all(json.dumps(sequence) in (tmp_path / "page.html").read_text() for sequence in names)
        assert [model["model"] for model in summary["models"]] == list(file["models"])
        for model in summary["models"]:
            fit = file["models"][model["model"]]["fit"]
            if fit["complete"][()]:
                assert model["fit"]["log_likelihood"] == fit["log_likelihood"][()]
                assert model["fit"]["tree"] == fit["tree"].asstr()[()]
        for (model, scheme), rows in exported.groupby(["model", "scheme"]):
            stored = file["models"][model][scheme]["probabilities"][()]
            np.testing.assert_allclose(rows[[f"p_{letter}" for letter in folds.LETTERS]],
                                       stored[rows["sequence"].map(names.index), rows["column"] - 1],
                                       rtol=1e-5)


def test_topology_refits_show_the_folds_that_moved(esr, tmp_path):
    store, _ = released.unpack("topology", tmp_path)
    (tally,) = json.loads(esr("summary", store, "--json").stdout)["topology"]["rows"]
    assert (tally["contested"], tally["moved"]) == (21, 10)
    assert tally["lnp_shift"] == pytest.approx(-2.872317223329519, rel=1e-12)
    assert len(esr("export", store, "--format", "moves").stdout.splitlines()) == 1 + 10


@pytest.mark.parametrize("name", FINISHED_STUDIES)
def test_a_study_shows_its_stored_findings(esr, tmp_path, name):
    store, command = released.unpack(name, tmp_path)
    whole, stored = store.read_bytes(), released.findings(store)
    summary = json.loads(esr("summary", store, "--json").stdout)
    esr("report", store, "-o", tmp_path / "page.html")
    assert store.read_bytes() == whole
    assert stored and summary["study"] == command[0]
    for (section, field), values in stored.items():
        rows = [summary] if section == "figures" else summary[section]["rows"]
        assert [row[field] for row in rows] == [None if pd.isna(value) else value for value in values]


@pytest.mark.parametrize("name", ["stopped-simulate", "stopped-stability"])
def test_a_stopped_study_names_the_command_that_ends_it(esr, tmp_path, name):
    store, command = released.unpack(name, tmp_path)
    assert shlex.join(command) in esr("summary", store, status=2).stderr


@pytest.mark.parametrize("name", FINISHED_RUNS)
def test_a_finished_run_gains_only_the_test_of_its_calibration(tmp_path, name):
    before, after = resume(*released.unpack(name, tmp_path))
    assert before and [key for key in after if key not in before and "/calibration" not in key[0]] == []


def test_a_finished_bootstrap_gives_its_trees_again(tmp_path):
    before, after = resume(*released.unpack("bootstrap", tmp_path))
    assert after == before
    for name in ("bootstrap.boottrees", "bootstrap.contree"):
        assert (tmp_path / name).read_text() == (released.FOLDER / name).read_text()
    # The best tree's lengths are fitted each time.
    found, stored = ({node.tips: node.name for node in read_newick((at / "bootstrap.treefile").read_text())}
                     for at in (tmp_path, released.FOLDER))
    assert found == stored


@pytest.mark.parametrize("name", FINISHED_STUDIES)
def test_a_finished_study_computes_no_task_again(esr, tmp_path, name):
    store, command = released.unpack(name, tmp_path)
    stored = released.findings(store)
    before, after = resume(store, command)
    assert after == before and bool(before) == (name not in ("known", "stability-score"))
    assert_same_findings(released.findings(store), stored, fitted_again=name in ("known", "stability"))
    # The first run may have migrated the store.
    esr(*command, cwd=tmp_path)
    assert released.tasks(store) == before


@pytest.mark.parametrize("name", STOPPED)
def test_a_stopped_store_is_finished_around_what_it_has(esr, tmp_path, name):
    store, command = released.unpack(name, tmp_path)
    before, after = resume(store, command)
    group, *counts = STOPPED[name]
    assert before and [count(before, group), count(after, group)] == counts
    if command[0] == "cv":
        assert not json.loads(esr("summary", store, "--json").stdout)["partial"]
    elif command[0] != "tree":
        esr(*with_options(command, "-o whole.h5"), cwd=tmp_path)
        assert_same_findings(released.findings(store), released.findings(tmp_path / "whole.h5"),
                             fitted_again=True)


def test_an_unfinished_old_search_starts_again_and_says_so(esr, tmp_path):
    store, command = released.unpack("stopped-search", tmp_path)
    assert "earlier version, and starts again" in esr(*command, cwd=tmp_path).stderr
    assert "starts again" not in esr(*command, cwd=tmp_path).stderr
    esr(*with_options(command, "-o fresh"), cwd=tmp_path)
    assert store.with_suffix(".treefile").read_text() == (tmp_path / "fresh.treefile").read_text()


def test_a_fit_from_an_old_checkpoint_reaches_the_optimum(esr, tmp_path):
    store, command = released.unpack("stopped-fit", tmp_path)
    with h5py.File(store, "r") as file:
        assert "LG+FO+G12" in file["checkpoints"] and not file["models/LG+FO+G12/fit/complete"][()]
    resumed, whole = (json.loads(esr(*words, "--json", cwd=tmp_path).stdout)["models"][1]["fit"]
                      for words in (command, with_options(command, "-o whole.h5")))
    assert resumed["converged"]
    assert resumed["log_likelihood"] == pytest.approx(whole["log_likelihood"], abs=1e-4)


@pytest.mark.parametrize("name", EXTENSIONS)
def test_an_extended_store_keeps_what_it_had(tmp_path, name):
    store, command = released.unpack(name, tmp_path)
    options, group = EXTENSIONS[name]
    before, after = resume(store, with_options(command, options))
    assert before and count(after, group) > count(before, group)


def assert_changes_are_refused(store, command, changes):
    whole = store.read_bytes()
    for change in changes:
        if isinstance(change, str):
            done = harness.esr(*with_options(command, change), cwd=store.parent, status=None)
        else:
            name, old, new = change
            text = (store.parent / name).read_text()
            assert old in text
            (store.parent / name).write_text(text.replace(old, new))
            done = harness.esr(*command, cwd=store.parent, status=None)
            (store.parent / name).write_text(text)
        assert done.returncode == 2 and "from another run" in done.stderr, (change, done.stderr)
        assert store.read_bytes() == whole, change


@pytest.mark.parametrize("name", CHANGES)
def test_one_changed_input_is_refused(esr, tmp_path, name):
    store, command = released.unpack(name, tmp_path)
    assert_changes_are_refused(store, command, CHANGES[name])
    if name in FINISHED_STUDIES:
        # Also once its own command has had the chance to migrate it.
        esr(*command, cwd=tmp_path)
        assert_changes_are_refused(store, command, CHANGES[name])
