"""The paper's analyses and the verdict, recomputed from the store's probabilities."""

import json
import pathlib
import re
import sys

import h5py
import numpy as np
import pytest
from scipy import stats

import harness
from trees import LETTERS, read_fasta, write_fasta


def summary_of(esr, store):
    return json.loads(esr("summary", store, "--json").stdout)


def cells(store, model, scheme):
    """The true states, with -1 where there is none, and the probabilities."""
    with h5py.File(store) as file:
        truth = np.array([[LETTERS.find(chr(code)) for code in row] for row in file["alignment/residues"]])
        return truth, file[f"models/{model}/{scheme}/probabilities"][()].astype(float)


def true_lnp(truth, probabilities):
    return np.where(truth >= 0, np.log(np.take_along_axis(probabilities, truth[..., None], 2)[..., 0]), 0)


def grantham():
    distances = np.zeros((20, 20))
    distances[np.tril_indices(20, -1)] = (
        pathlib.Path("/usr/lib/paml/data/dat/grantham.dat").read_text().split()[:190]
    )
    return distances + distances.T


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    return harness.make_family(tmp_path_factory.mktemp("family"), sequences=10, columns=60)


@pytest.fixture(scope="module")
def store(esr, family):
    path = family.alignment.with_name("run.h5")
    esr("cv", *family.args, "-m", "Poisson", "-m", "LG", "-m", "WAG", "-o", path)
    return path


def test_statistics_follow_their_equations(esr, store):
    found = summary_of(esr, store)["models"][1]["schemes"]["site"]
    truth, probabilities = cells(store, "LG", "site")
    scored = truth >= 0
    best, top = probabilities.argmax(2), probabilities.max(2)
    p_true = np.exp(true_lnp(truth, probabilities))
    wrong = scored & (best != truth)
    entropy = np.broadcast_to(
        [stats.entropy(np.bincount(column[column >= 0])) for column in truth.T], truth.shape
    )
    distance = grantham()[truth, best][wrong].sum()
    expected_distance = (grantham()[truth] * probabilities).sum(2)[scored].sum()
    line = stats.linregress((top * scored).sum(1) / scored.sum(1), 1 - wrong.sum(1) / scored.sum(1))
    lnp_line = stats.linregress(
        (-stats.entropy(probabilities, axis=2) * scored).sum(1), np.log(p_true).sum(1)
    )
    expected = dict(
        mistakes=wrong.sum(),
        expected_mistakes=(1 - top)[scored].sum(),
        expected_mistakes_sd=np.sqrt((top * (1 - top))[scored].sum()),
        sample_mistakes=(1 - p_true).sum(),
        grantham=distance,
        grantham_per_mistake=distance / wrong.sum(),
        expected_grantham=expected_distance,
        expected_grantham_per_mistake=expected_distance / (1 - p_true).sum(),
        true_probability_at_mistakes=p_true[wrong].mean(),
        smp_probability_at_mistakes=top[wrong].mean(),
        entropy_at_mistakes=entropy[wrong].mean(),
        entropy_at_mistakes_median=np.median(entropy[wrong]),
        entropy_at_mistakes_skew=stats.skew(entropy[wrong]),
        fraction_correct_slope=line.slope,
        fraction_correct_slope_se=line.stderr,
        fraction_correct_intercept=line.intercept,
        true_lnp_slope=lnp_line.slope,
    )
    assert {name: found["total"][name] for name in expected} == pytest.approx(expected, rel=1e-5, abs=1e-6)

    def distribution(chances):
        return np.prod([np.polynomial.Polynomial([1 - chance, chance]) for chance in chances]).coef

    for row, entry in enumerate(found["by_sequence"]):
        made = wrong[row].sum()
        assert entry["mistakes_tail_probability"] == pytest.approx(
            distribution(1 - top[row][scored[row]])[made:].sum()
        )
        assert entry["samples_beating_smp"] == pytest.approx(distribution(1 - p_true[row])[:made].sum())

    def field(section, name):
        return [row[name] for row in found[section]["rows"]]

    counts = np.histogram(top[scored], 10, (0, 1))[0]
    assert field("reliability", "residues") == list(counts)
    right = np.histogram(top[scored & ~wrong], 10, (0, 1))[0]
    assert field("reliability", "fraction_correct") == [a / b if b else None for a, b in zip(right, counts)]
    assert field("mistake_histograms", "true_probability") == list(np.histogram(p_true[wrong], 20, (0, 1))[0])
    assert np.dot(
        field("mistake_distribution", "mistakes"), field("mistake_distribution", "expected")
    ) == pytest.approx(expected["expected_mistakes"], rel=1e-4)


def test_models_are_ranked_on_site_with_errors_over_columns(esr, store):
    verdict = summary_of(esr, store)["verdict"]
    by_column = {model: true_lnp(*cells(store, model, "site")).sum(0) for model in ("Poisson", "LG", "WAG")}
    order = sorted(by_column, key=lambda model: -by_column[model].sum())
    assert [row["model"] for row in verdict["rows"]] == order
    for row in verdict["rows"][1:]:
        differences = by_column[row["model"]] - by_column[order[0]]
        error = differences.std(ddof=1) * np.sqrt(len(differences))
        assert (row["difference"], row["standard_error"]) == pytest.approx((differences.sum(), error))
        assert row["standing"] == ("worse" if -differences.sum() > 2 * error else "tied")
    assert order[0] in verdict["text"][0] and "is held out" in verdict["text"][1]
    assert "do not prove calibrated ancestors" in verdict["text"][-1]
    assert verdict["text"][0] in esr("summary", store).stdout


def test_pruning_starts_from_the_sequence_scheme(esr, store):
    summary = summary_of(esr, store)
    steps = [row for row in summary["pruning"]["rows"] if row["model"] == "LG"]
    whole = summary["models"][1]["schemes"]["sequence"]
    assert [step["sequences"] for step in steps] == [10, 8, 6, 4]
    assert steps[0]["slope"] == pytest.approx(whole["total"]["fraction_correct_slope"], rel=1e-4)
    assert steps[0]["fraction_correct"] == pytest.approx(
        np.mean([row["fraction_correct"] for row in whole["by_sequence"]])
    )
    assert steps[-1]["average_probability"] < steps[0]["average_probability"]


def test_the_verdict_admits_what_it_cannot_say(esr, family, tmp_path):
    store = tmp_path / "run.h5"
    esr("cv", *family.args, "-m", "LG+G4{1}", "-m", "LG+G4{1.001}", "--scheme", "sequence", "-o", store)
    text = " ".join(summary_of(esr, store)["verdict"]["text"])
    assert "cannot be told apart" in text and "not held out" in text and "provisional" not in text
    esr("cv", *family.args, "-m", "LG", "-m", "WAG", "--scheme", "site", "--columns", "1-12", "-o", store)
    verdict = summary_of(esr, store)["verdict"]
    assert {row["model"] for row in verdict["rows"]} == {"LG", "WAG"}
    assert "provisional" in " ".join(verdict["text"]) and "Not ranked" in " ".join(verdict["text"])


def test_branches_held_too_short_are_called_overconfident(esr, family, tmp_path):
    (tmp_path / "short.nwk").write_text(
        re.sub(r":[^,)]+", ":0.001", family.tree.read_text().replace(";", "")) + ";"
    )
    options = ["-t", tmp_path / "short.nwk", "--fixed-branches", "-m", "LG", "-o", tmp_path / "run.h5"]
    assert "It is overconfident." in esr("cv", "-s", family.alignment, *options).stdout


def test_one_option_runs_the_six_models(esr, tiny, tmp_path):
    esr("cv", *tiny.args, "--paper-models", "--scheme", "sequence", "-o", tmp_path / "run.h5")
    assert [model["model"] for model in summary_of(esr, tmp_path / "run.h5")["models"]] == [
        "Poisson+FQ",
        "LG+FQ",
        "LG+FO",
        "LG+FO+G12",
        "LG+FO+G12+I",
        "GTR20+FO+G12",
    ]


def test_structural_states_have_no_grantham_distance(esr, tiny, tmp_path):
    text = esr(
        "cv",
        *tiny.args,
        "--alphabet",
        "3di",
        "-m",
        "Poisson",
        "--scheme",
        "sequence",
        "--json",
        "-o",
        tmp_path / "run.h5",
    ).stdout
    assert "entropy_at_mistakes" in text and "grantham" not in text


def test_a_misaligned_stretch_is_flagged(esr, shared, tmp_path):
    folder = shared / "data" / "esr-paper"
    rows = read_fasta(folder / "ldh.fasta")
    row = rows["LDH_THOR"]
    rows["LDH_THOR"] = row[:160] + "-" + row[160:190] + row[191:]
    esr(
        "cv",
        "-s",
        write_fasta(tmp_path / "in.fasta", rows),
        "-t",
        folder / "ldh.treefile",
        "-m",
        "LG+G4",
        "--scheme",
        "sequence",
        "-o",
        tmp_path / "run.h5",
    )
    summary = summary_of(esr, tmp_path / "run.h5")
    (suspect,) = summary["models"][0]["schemes"]["sequence"]["suspects"]["rows"]
    assert suspect["sequence"] == "LDH_THOR" and "Check LDH_THOR" in " ".join(summary["verdict"]["text"])
    assert (suspect["first_column"], suspect["last_column"]) == pytest.approx((162, 191), abs=5)


def test_one_command_reruns_the_paper(tmp_path):
    rows = {
        "LDH_CRPA2": "MKVLAWGHEDIK",
        "LDH_THOR": "MRILSWGHDDLR",
        "MDH_DETH": "MRLLTYGNDEVQ",
        "other": "MKVIAFGHEEIK",
    }
    for name in ("ldh", "kinase", "terpene"):
        write_fasta(tmp_path / f"{name}.fasta", rows)
        (tmp_path / f"{name}.treefile").write_text("(LDH_CRPA2,other,(LDH_THOR,MDH_DETH));")
    text = harness.run(
        [
            sys.executable,
            harness.ROOT / "scripts" / "rerun_paper.py",
            tmp_path,
            tmp_path / "out",
            "--esr",
            harness.ESR,
        ]
    ).stdout
    assert text.count("| GTR20+FO+G12 |") == len(list(tmp_path.glob("out/*.html"))) == 3
    site, sequence = (
        true_lnp(*cells(tmp_path / "out" / "ldh.h5", "LG+FO+G12", scheme)).sum()
        for scheme in ("site", "sequence")
    )
    assert f"LnP: {(site - sequence) / 4:.2f} a sequence" in text
