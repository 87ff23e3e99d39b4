"""Families of over 500 sequences, whose trees are grown and then searched in pieces."""

import json
import os
import random
import signal

import h5py
import pytest

import harness

FAST = ["-m", "LG", "--starts", 1]


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    return harness.make_family(tmp_path_factory.mktemp("large"), sequences=520, columns=60)


def result(*args, **options):
    return json.loads(harness.esr(*args, "--json", **options).stdout)


def has_rows(store, study):
    if not store.exists():
        return False
    with h5py.File(store, "r") as file:
        return f"studies/{study}" in file and file["studies"][study]["done"][()].any()


def test_a_killed_search_goes_on_under_other_ranks_and_beats_the_true_tree(esr, family, tmp_path):
    given = ["tree", "-s", family.alignment, *FAST, "-b", 1]
    whole = result(*given, "-T", 1, "-o", tmp_path / "whole")
    assert whole["log_likelihood"] > result("fit", *family.args, "-m", "LG")["log_likelihood"]
    # A replicate sees only two thirds of the columns. Unrelated trees are at 1.
    for tree, most in ("treefile", 0.3), ("boottrees", 0.5):
        distance = result("distance", tmp_path / f"whole.{tree}", family.args[-1])["distance"]["rows"][0]
        assert distance["normalised"] < most

    job = harness.start(harness.command(*given, "-T", 2, "-o", tmp_path / "cut"))
    harness.wait_for(lambda: has_rows(tmp_path / "cut.h5", "search_sweeps/LG/2"), pause=0.005)
    job.kill()
    assert "building a starting tree" in job.communicate()[1] and job.returncode == -signal.SIGKILL
    assert "building a starting tree" not in esr(*given, "-o", tmp_path / "cut", ranks=2).stderr
    for ending in "treefile", "boottrees", "contree":
        assert (tmp_path / f"cut.{ending}").read_text() == (tmp_path / f"whole.{ending}").read_text()


@pytest.mark.parametrize("command, options", [("tree", []), ("asr", ["--no-likely-mistakes"])])
def test_a_stopped_fit_goes_on_from_its_checkpoint(esr, family, tmp_path, command, options):
    given = [command, *family.args, "-m", "LG+G4", *options]
    whole = esr(*given, "-o", tmp_path / "whole").stdout
    store = tmp_path / ("cut.h5" if command == "tree" else "cut.search.h5")

    def attempt(limit):
        for path in tmp_path.glob("cut.*"):
            path.unlink()
        assert esr(*given, "-o", tmp_path / "cut", *limit, status=None).returncode in (0, 75)

    harness.stop_at_checkpoint(store, attempt)
    resumed = esr(*given, "-o", tmp_path / "cut")
    assert "the fit of LG+G4 goes on from its checkpoint" in resumed.stderr
    assert resumed.stdout == whole
    assert (tmp_path / "cut.treefile").read_text() == (tmp_path / "whole.treefile").read_text()
    if command == "tree":
        with h5py.File(store, "r") as file:
            assert len(file.get("checkpoints", ())) == 0
    else:
        assert not store.exists()


def test_identical_sequences_get_a_tree_without_lengths_or_support(esr, tmp_path):
    (tmp_path / "a.fasta").write_text("".join(f">s{k}\nLKEWF\n" for k in range(510)))
    notes = esr("tree", "-s", tmp_path / "a.fasta", *FAST, "-o", tmp_path / "a").stderr
    assert "507 of the tree's 507 inner branches have no length" in notes
    assert (tmp_path / "a.treefile").read_text().count(")0.333:") == 507


def test_distances_of_large_trees_take_little_memory(tmp_path):
    def newick(tips):
        middle = len(tips) // 2
        return f"({newick(tips[:middle])},{newick(tips[middle:])})" if middle else f"s{tips[0]}"

    tips = list(range(50000))
    (tmp_path / "a").write_text(newick(tips) + ";")
    random.Random(1).shuffle(tips)
    (tmp_path / "b").write_text(newick(tips) + ";")
    job = harness.start(harness.command("distance", tmp_path / "a", tmp_path / "b", "--json"))
    _, status, usage = os.wait4(job.pid, 0)
    assert status == 0
    assert json.loads(job.stdout.read())["distance"]["rows"][0]["robinson_foulds"] > 99900
    # Splits as bit sets would take 1.9 GB.
    assert usage.ru_maxrss < 1_000_000
