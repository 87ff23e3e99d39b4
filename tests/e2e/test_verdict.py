"""The verdict is fair to a true model, and compares only like with like."""

import json
import shutil

import h5py
import numpy as np
import pytest

import harness
from simulated import judge, random_tree
from trees import LETTERS, write_fasta


def summary_of(store):
    return json.loads(harness.esr("summary", store, "--json").stdout)


def mistakes_row(summary, model, scheme):
    rows = summary["mistakes"]["rows"]
    return next(row for row in rows if (row["model"], row["scheme"]) == (model, scheme))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A family from LG+G4, and its finished store under that and WAG+G4."""
    folder = tmp_path_factory.mktemp("finished")
    (folder / "tree.nwk").write_text(random_tree(9, 0.15, seed=1))
    harness.esr("simulate", "-t", "tree.nwk", "-m", "LG+G4{0.8}", "--length", 100, "-o", "family", cwd=folder)
    args = ["-s", folder / "family.fasta", "-t", folder / "tree.nwk"]
    harness.esr("cv", *args, "-m", "WAG+G4", "-m", "LG+G4", "-o", folder / "run.h5")
    return args, folder / "run.h5"


# With fewer columns, 124 sequences would be a small family, whose many folds are fitted afresh. That takes
# minutes, and is left to tests/benchmarks/calibration.py.
@pytest.mark.parametrize("sequences, columns, families", [(20, 100, 10), (124, 330, 1)])
def test_the_true_model_is_not_blamed(tmp_path, sequences, columns, families):
    rows = [judge(tmp_path, sequences, columns, seed) for seed in range(500, 500 + families)]
    assert sum(row["judgement"] != "consistent" for row in rows) <= families // 10
    # Refits do cost mistakes, which is what the bare expectation would blame on the model.
    assert np.mean([row["refit_cost"] for row in rows]) > 0.2 * sequences


@pytest.mark.parametrize("seed", [500, 501, 502])
def test_branches_held_at_a_third_are_caught(tmp_path, seed):
    assert judge(tmp_path, 20, 100, seed, "third")["judgement"] == "overconfident"


def test_the_calibration_follows_from_the_stored_rows(finished):
    summary = summary_of(finished[1])
    (row,) = summary["calibration"]["rows"]
    site, unrefitted = (mistakes_row(summary, row["model"], scheme) for scheme in ("site", "sequence"))
    with h5py.File(finished[1]) as file:
        study = file["studies/calibration"][row["model"]]
        own, *simulated = study["rows"][study["done"][()] == 1, 0]
    assert own == pytest.approx(unrefitted["mistakes"] - unrefitted["expected_mistakes"], abs=1e-3)
    assert row["replicates"] == len(simulated) >= 4
    assert row["sd"] == pytest.approx(np.std(simulated, ddof=1))
    assert row["mistakes_if_true"] == pytest.approx(site["mistakes"] - own + np.mean(simulated))
    assert summary["calibration"]["text"][0] in summary["verdict"]["text"]


def test_an_old_store_is_not_judged_until_its_command_is_repeated(esr, tmp_path):
    shutil.copytree(harness.ROOT / "tests" / "stores" / "v1", tmp_path, dirs_exist_ok=True)
    store = tmp_path / "run.h5"
    assert "not tested yet" in summary_of(store)["calibration"]["text"][0]
    # Its record of gaps has no room for the count of unconverged fits, and must still be repaired.
    with h5py.File(store, "r+") as file:
        file["models/LG+F+G4/gaps/complete"][()] = 0
    esr("cv", "-s", "family.fasta", "-t", "family.treefile", "-m", "LG+F+G4", "-o", store, cwd=tmp_path)
    summary = summary_of(store)
    assert summary["calibration"]["rows"][0]["judgement"] != "untested"
    with h5py.File(store) as file:
        assert list(file["summary/verdict/text"].asstr()) == summary["verdict"]["text"]
        assert file["models/LG+F+G4/gaps/complete"][()] == 1


def test_a_short_trial_changes_neither_the_ranking_nor_the_choice(esr, finished, tmp_path):
    args, whole = finished
    before = summary_of(whole)
    store = shutil.copy(whole, tmp_path)
    text = esr("cv", *args, "-m", "Poisson", "--columns", "1-12", "-o", store).stdout
    after = summary_of(store)
    assert after["verdict"]["rows"] == before["verdict"]["rows"]
    assert text.startswith("The run is unfinished")
    assert after["verdict"]["text"][0] == text.splitlines()[0]
    assert "Not ranked, for want of results under that scheme: Poisson." in after["verdict"]["text"]

    sets = [model["schemes"]["site"]["residue_set"] for model in after["models"]]
    assert sets == [1, 1, 2]
    for table in ("\nTotals", "\nCalibration and mistakes"):
        first, second = text.split(table)[1].split("\n\n")[0].split("Over other residues")
        assert "LG+G4" in first and "Poisson" not in first and "Poisson" in second and "LG+G4" not in second


def test_no_command_takes_a_model_that_won_on_one_column(esr, finished, tmp_path):
    args, whole = finished
    esr("cv", *args, "-m", "Poisson", "-o", tmp_path / "poisson.h5")
    with h5py.File(whole) as good, h5py.File(tmp_path / "poisson.h5") as bad:
        truth = np.array([[LETTERS.index(chr(code)) for code in row] for row in good["alignment/residues"]])
        ratio = bad["models/Poisson/site/probabilities"][()] / good["models/LG+G4/site/probabilities"][()]
    column = np.argmax(np.log(np.take_along_axis(ratio, truth[..., None], 2)).sum((0, 2)))
    store = tmp_path / "run.h5"
    esr("cv", *args, "-m", "Poisson", "-m", "LG+G4", "--columns", column + 1, "-o", store)
    summary = summary_of(store)
    assert [(row["model"], row["standing"]) for row in summary["verdict"]["rows"]] == [
        ("Poisson", "tied"), ("LG+G4", "tied")]
    assert summary["choice"]["rows"] == [{"model": "LG+G4", "basis": "bic"}]
    for command in ("asr", "simulate", "report"):
        said = esr(command, store, "-o", tmp_path / command).stderr
        assert "provisional: taking LG+G4" in said
    assert "Model LG+G4," in (tmp_path / "asr.state").read_text()


def test_aic_and_bic_cover_the_models_that_have_no_cells(esr, finished, tmp_path):
    args, _ = finished
    store = tmp_path / "run.h5"
    esr("cv", *args, "-m", "Poisson", "-m", "WAG", "-m", "LG+G4", "-o", store)
    with h5py.File(store, "r+") as file:
        for scheme in ("site", "sequence"):
            file[f"models/LG+G4/{scheme}/done"][...] = 0
    summary = summary_of(store)
    assert "AIC and BIC both choose LG+G4." in " ".join(summary["verdict"]["text"])
    assert summary["choice"]["rows"][0]["model"] == "LG+G4"
    with h5py.File(store, "r+") as file:
        file["models/LG+G4/fit/complete"][()] = 0
    assert "Of the 2 models fitted so far, AIC and BIC both choose WAG." in " ".join(
        summary_of(store)["verdict"]["text"])


def test_the_report_plots_models_over_their_common_residues(esr, finished, tmp_path):
    args, _ = finished
    for name, columns in (("mixed", "1-100"), ("same", "1-60")):
        esr("cv", *args, "-m", "LG", "--columns", columns, "-o", tmp_path / f"{name}.h5")
        esr("cv", *args, "-m", "Poisson", "--columns", "1-60", "-o", tmp_path / f"{name}.h5")
        esr("report", tmp_path / f"{name}.h5", "-o", tmp_path / f"{name}.html")
    pages = [(tmp_path / f"{name}.html").read_text() for name in ("mixed", "same")]
    mixed, same = (json.loads(page.split('id="data">')[1].split("</script>")[0]) for page in pages)
    assert mixed["models"] == same["models"]
    assert [model["schemes"]["site"]["total"]["residues"] for model in mixed["models"]] == [9 * 60] * 2


def test_the_store_keeps_the_gap_models_convergence(esr, tiny, tmp_path):
    esr("cv", *tiny.args, "-m", "LG", "--scheme", "sequence", "-o", tmp_path / "run.h5")
    with h5py.File(tmp_path / "run.h5") as file:
        assert file["models/LG/gaps/unconverged_fits"][()] == 0 < file["models/LG/gaps/gaps"][()]


@pytest.fixture
def rugged(tmp_path):
    """Noise, on which searches with different seeds end on different trees, and a matrix in a file."""
    random = np.random.default_rng(4)
    columns = [random.choice(random.choice(list(LETTERS), 3), 40) for _ in range(20)]
    write_fasta(tmp_path / "in.fasta", {f"s{index}": "".join(row) for index, row in enumerate(zip(*columns))})
    rows = [" ".join(f"{value:.2f}" for value in random.uniform(0.2, 3, size)) for size in range(1, 20)]
    (tmp_path / "q.paml").write_text("\n".join([*rows, "", "0.05 " * 20, ""]))

    def cv(matrix, store, *options, status=0):
        return harness.esr("cv", "-s", "in.fasta", "--starts", 1, "--scheme", "sequence", "-m", matrix,
                           "-o", store, *options, cwd=tmp_path, status=status)

    return cv


def test_a_renamed_matrix_keeps_its_search(rugged, tmp_path):
    rugged("q.paml", "whole.h5")
    rugged("q.paml", "run.h5", "--columns", 1)
    (tmp_path / "q.paml").rename(tmp_path / "renamed.paml")
    assert "--seed 1" in rugged("renamed.paml", "run.h5", "--seed", 2, status=2).stderr
    rugged("renamed.paml", "run.h5")
    harness.assert_same_bits(tmp_path / "run.h5", tmp_path / "whole.h5")
    with h5py.File(tmp_path / "run.h5") as file:
        assert list(file["studies/search"]) == list(file["models"])


@pytest.mark.parametrize("fitted", [True, False])
def test_a_repeated_search_never_puts_old_lengths_on_a_new_tree(rugged, tmp_path, fitted):
    def parents(store):
        with h5py.File(tmp_path / store) as file:
            return list(next(iter(file["models"].values()))["fit/nodes/parent"])

    rugged("q.paml", "old.h5")
    rugged("q.paml", "new.h5", "--seed", 2)
    assert parents("old.h5") != parents("new.h5")
    rugged("q.paml", "run.h5", "--columns", 1)
    with h5py.File(tmp_path / "run.h5", "r+") as file:
        del file["studies"]
        next(iter(file["models"].values()))["fit/complete"][()] = fitted
    rugged("q.paml", "run.h5", "--seed", 2)
    harness.assert_same_bits(tmp_path / "run.h5", tmp_path / ("old.h5" if fitted else "new.h5"))
