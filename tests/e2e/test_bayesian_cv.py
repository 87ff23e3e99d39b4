"""esr cv --posterior: the samples of esr mcmc as a model of a cross-validation."""

import json
import shutil
import types

import h5py
import numpy as np
import pytest

import harness

LABEL = "LG+G4-posterior"
LETTERS = "ARNDCQEGHILKMFPSTWYV"


def sample(prefix, *options, generations=155):
    harness.esr("mcmc", *options, "--generations", generations, "--sample-every", 1, "-o", prefix)
    return prefix.with_suffix(".h5")


def rows(summary, section):
    return {row["model"]: row for row in summary[section]["rows"]}


@pytest.fixture(scope="module")
def run(tiny, tmp_path_factory):
    """A posterior of runs too short to agree, beside a fitted model that is far worse."""
    folder = tmp_path_factory.mktemp("bayesian")
    samples = sample(folder / "chain", "-s", tiny.alignment, "-m", "LG+G4")
    fitted = ["cv", *tiny.args, "-m", "Poisson", "--scheme", "site"]
    args, store = [*fitted, "--posterior", samples], folder / "run.h5"
    done = harness.esr(*args, "-o", store, "--json", "-T", 1)
    return types.SimpleNamespace(samples=samples, fitted=fitted, args=args, store=store, notes=done.stderr,
                                 summary=json.loads(done.stdout))


def test_flagged_cells_are_counted_and_never_gain(run):
    with h5py.File(run.store, "r") as file:
        model = file["models"][LABEL]
        shown = file["alignment/residues"][:].view("S1").astype(str)[..., None] == np.array(list(LETTERS))
        p, flagged = model["site/probabilities"][:], model["site/converged"][:] == 0
        assert model["site/done"][:].all() and np.allclose(p.sum(axis=2), 1, atol=1e-5)
        assert ((model["site/steps"][:] > 0) == flagged).all()
        shape, weighted = model["weights/pareto_k"][:], model["weights/true_lnp"][:]
    scored = shown.any(axis=2)
    shift = np.log((p * shown).sum(axis=2, dtype=float)[scored]) - weighted[scored]
    row = rows(run.summary, "weights")[LABEL]
    assert flagged[shape >= 1 - 1 / np.log10(row["samples"])].all() and (shape[~scored] == -np.inf).all()
    assert abs(shift[~flagged[scored]]).max() < 1e-9 and shift.max() < 1e-9
    assert 0 < row["lowered"] == (shift < -1e-9).sum() <= row["flagged"] == flagged.sum() < scored.sum() / 4
    assert row["lnp_shift"] == pytest.approx(shift.sum())
    assert rows(run.summary, "verdict")[LABEL]["true_lnp"] == pytest.approx((weighted[scored] + shift).sum())


def test_the_verdict_ranks_it_and_says_what_that_rests_on(esr, run):
    ranking = rows(run.summary, "verdict")
    assert list(ranking) == [LABEL, "Poisson"] and ranking[LABEL]["aic"] is None
    assert not run.summary["partial"] and "never agreed" in run.notes
    first, basis, flags, *rest = run.summary["verdict"]["text"]
    assert "never agreed" in first and "Use" not in first
    assert f"held out for {LABEL}, and not for Poisson" in basis and "--topology-refits" in basis
    assert f"in {rows(run.summary, 'weights')[LABEL]['flagged']} cell" in flags
    assert list(rows(run.summary, "choice")) == list(rows(run.summary, "calibration")) == ["Poisson"]
    held = [model["schemes"]["site"]["not_held_out"] for model in run.summary["models"]]
    assert "and the tree's topology" in held[0] and "out of the posterior of the topology" in held[1]
    text = esr("summary", run.store).stdout
    assert all(sentence in text for sentence in held) and "unfinished" not in text


def test_other_commands_take_the_fitted_model(esr, run, page, tmp_path):
    assert "taking Poisson" in esr("asr", run.store, "-o", tmp_path / "nodes", "--no-likely-mistakes").stderr
    assert "no fit" in esr("asr", run.store, "-m", LABEL, "-o", tmp_path / "none", status=2).stderr
    assert esr("export", run.store, "-m", LABEL).stdout.count(f"\n{LABEL}\tsite\t") == 6 * 30
    text = page.report(run.store).read_text()
    assert "Pareto-smoothed" in text and "not fitted" not in text
    best, other = page.rows("#model-table")
    assert best[:2] == [LABEL, "best"] and best[-4:] == [""] * 4 and "" not in other
    assert page.rows("#weights-table")[0][4] == str(rows(run.summary, "weights")[LABEL]["flagged"])


def test_it_is_added_in_pieces_and_over_ranks_to_the_same_bits(esr, run, tmp_path):
    store, moved = tmp_path / "run.h5", shutil.copy(run.samples, tmp_path / "moved.h5")
    esr(*run.fitted, "-o", store)
    assert json.loads(esr(*run.args, "--columns", "1-12", "-o", store, "--json").stdout)["partial"]
    with h5py.File(store, "r+") as file:
        file[f"studies/weights/{LABEL}/done"][1] = 0
        file[f"models/{LABEL}/site/probabilities"][0, 0, 0] = 7
    assert "1 damaged" in esr(*run.fitted, "--posterior", moved, "-o", store, ranks=3).stderr
    harness.assert_same_bits(store, run.store)
    before = store.read_bytes()
    assert "to do" not in esr(*run.args, "-o", store).stderr and store.read_bytes() == before


def test_other_samples_are_another_model_and_a_given_tree_is_not_held_out(esr, run, tiny, tmp_path):
    held = sample(tmp_path / "held", *tiny.args, "-m", "LG+G4")
    store = shutil.copy(run.store, tmp_path)
    summary = json.loads(esr(*run.fitted, "--posterior", held, "-o", store, "--json").stdout)
    assert [model["label"] for model in summary["models"]] == ["Poisson", LABEL, f"{LABEL}-2"]
    assert "and the tree's topology" in summary["models"][2]["schemes"]["site"]["not_held_out"]
    assert f"and not for {LABEL}-2 and Poisson" in summary["verdict"]["text"][1]


def test_samples_that_do_not_fit_are_refused_before_any_work(esr, run, tiny, tmp_path):
    lines = tiny.alignment.read_text().splitlines()
    lines[1] = ("W" if lines[1][0] != "W" else "A") + lines[1][1:]
    other, store = tmp_path / "other.fasta", tmp_path / "run.h5"
    other.write_text("\n".join(lines))
    family = ["-s", tiny.alignment, "-m", "LG"]
    prior = sample(tmp_path / "prior", *family, "--no-data")
    short = sample(tmp_path / "short", *family, "--runs", 1, generations=140)
    for alignment, samples, cause in [
            (other, run.samples, "of another alignment: the alignment has"),
            (tiny.alignment, run.store, "not a store of esr mcmc"),
            (tiny.alignment, prior, "from the prior"),
            (tiny.alignment, short, "at least 100")]:
        assert cause in esr("cv", "-s", alignment, "--posterior", samples, "-o", store, status=2).stderr
        assert not store.exists()
    before = run.samples.read_bytes()
    esr(*run.args, "-o", run.samples, "--redo", status=2)
    assert run.samples.read_bytes() == before
