"""esr matrix: its results, its folders and trees, ranks and kills, and its page."""

import gzip
import json
import re
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import harness
from browsers import LAPTOP, MARKUP, PHONE

LETTERS = "ARNDCQEGHILKMFPSTWYV"
TREE = "(((a:0.2,b:0.3):0.2,(c:0.1,d:0.4):0.1):0.1,((e:0.3,f:0.2):0.2,g:0.3):0.1,h:0.4);"
QUICK = ["--rates", "G4", "-T", 1]


def simulate(folder, model, families, columns, seed=1):
    """A folder of alignments alone."""
    folder.mkdir()
    (folder / "tree").write_text(TREE)
    harness.esr("simulate", "-t", folder / "tree", "-m", model, "--length", columns, "--replicates", families,
                "--seed", seed, "-o", folder / "f")
    for path in folder.iterdir():
        if not re.fullmatch(r"f\.\d+\.fasta", path.name):
            path.unlink()
    return folder


def estimate(folder, prefix, *options, **how):
    return json.loads(harness.esr("matrix", folder, "-o", prefix, *options, "--json", **how).stdout)


def text_of(prefix, ending):
    return prefix.with_name(prefix.name + ending).read_text()


def values_of(found, matrix):
    return np.array([row["value"] for row in found["exchangeabilities"]["rows"] if row["matrix"] == matrix])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Families of two, three and eight sequences, a test, and the finished run."""
    folder = tmp_path_factory.mktemp("matrix")
    train = simulate(folder / "train", "Q.plant+G4{0.8}", 6, 200)
    for name, count in (("f.1.fasta", 2), ("f.2.fasta", 3)):
        (train / name).write_text(">" + ">".join((train / name).read_text().split(">")[1:1 + count]))
    test = simulate(folder / "test", "Q.plant+G4{0.8}", 4, 150, seed=2)
    rival = folder / (MARKUP.replace("/", "").replace("{style}", "") + ".paml")
    rival.write_text(" ".join(["1", "2"] * 95 + ["0.05"] * 20))
    options = ["--rates", "G4,R2", "--test", test, "--against", "Q.plant", "--against", rival]
    return folder, options, estimate(train, folder / "Q", *options, "-T", 1), rival.name


@pytest.fixture
def small(tmp_path):
    return simulate(tmp_path / "small", "WAG+G4{1}", 3, 40)


def test_families_under_q3diaf_give_it_back(tmp_path):
    folder = simulate(tmp_path / "families", "Q.3Di.AF+G4{1.5}", 40, 400)
    found = estimate(folder, tmp_path / "Q", "--start", "Poisson", "--alphabet", "3di", *QUICK)
    assert found["settled"] and found["alphabet"] == "3di" and "warnings" not in found
    written = np.array(text_of(tmp_path / "Q", ".paml").split(), float)
    correlation = np.corrcoef(written[:190], values_of(found, "Q.3Di.AF"))[0, 1]
    similar = {row["matrix"]: row["correlation"] for row in found["similar"]["rows"]}
    assert correlation > 0.99 and similar["Q.3Di.AF"] == pytest.approx(correlation)
    assert set(similar) == {"Poisson", "3DiPhy", "Q.3Di.AF", "Q.3Di.LLM"}


def test_a_3di_matrix_in_a_file_implies_its_alphabet(esr, tmp_path):
    folder = simulate(tmp_path / "families", "Q.3Di.AF+G4{1.5}", 3, 40)
    named = estimate(folder, tmp_path / "named", "--start", "Q.3Di.AF", *QUICK)
    start = tmp_path / "start.paml"
    start.write_text(" ".join(map(str, [*values_of(named, "Q.3Di.AF"), *[0.05] * 20])))
    from_file = estimate(folder, tmp_path / "Q", "--start", start, *QUICK)
    assert named["alphabet"] == from_file["alphabet"] == "3di"
    refused = esr("matrix", folder, "--against", start, "-o", tmp_path / "other", status=2)
    assert "not a matrix for" in refused.stderr


def test_esr_and_iqtree_compute_its_likelihood_from_its_files(esr, study, tmp_path):
    folder, _, found, _ = study
    families = pd.read_csv(folder / "Q.families.tsv", sep="\t")
    assert families.log_likelihood.sum() == pytest.approx(found["log_likelihood"], abs=1e-6)
    trees = text_of(folder / "Q", ".treefile").splitlines()
    for family, tree in zip(families.itertuples(), trees, strict=True):
        (tmp_path / "tree").write_text(tree)
        given = ["-s", folder / "train" / family.file, "-m", f"{folder}/Q.paml+{family.fitted_rates}"]
        fit = json.loads(esr("fit", *given, "-t", tmp_path / "tree", "--fixed-branches", "--json").stdout)
        assert fit["log_likelihood"] == pytest.approx(family.log_likelihood, abs=1e-6)
        if family.sequences > 3:
            harness.run(["iqtree2", *given, "-te", tmp_path / "tree", "-blfix", "-keep-ident", "-T", 1,
                         "--prefix", tmp_path / "peer", "-redo", "-quiet"])
            theirs = re.search(r"Log-likelihood of the tree: (\S+)", text_of(tmp_path / "peer", ".iqtree"))[1]
            assert float(theirs) == pytest.approx(family.log_likelihood, abs=2e-3)


def test_the_test_has_paired_errors_and_each_familys_choice(study):
    folder, _, found, rival = study
    rows = {row["matrix"]: row for row in found["test"]["rows"]}
    with h5py.File(folder / "Q.h5") as file:
        (test,) = (group for name, group in file["studies"].items() if name.startswith("test"))
        (scores,) = (group["rows"][()].reshape(4, 4, 5) for name, group in test.items() if "scores" in name)
    for index, name in enumerate(["new", "LG", "Q.plant", rival]):
        assert rows[name]["families"] == (scores[:, :, 0].argmax(axis=1) == index).sum()
        assert rows[name]["fraction_correct"] == scores[:, index, 3].sum() / scores[:, index, 1].sum()
        for field, column in (("lead", 0), ("held_out_lead", 2)):
            leads = scores[:, 0, column] - scores[:, index, column]
            error = 4 * stats.sem(leads)
            assert [rows[name][field + part] for part in ("", "_error", "_margin")] == pytest.approx(
                [leads.sum(), error, error * stats.t.ppf(0.975, 3)])
    # So few data cannot beat the matrix that they came from, and the run says so.
    assert rows["Q.plant"]["families"] == 4 and "behind Q.plant" in found["test"]["text"][0]
    assert "too few" in found["warnings"]["text"][0]


def has_passes(store):
    if not store.exists():
        return False
    with h5py.File(store, "r") as file:
        return "studies/round 1/matrix 1" in file


def test_a_killed_run_goes_on_over_ranks_to_the_same_bits(study, tmp_path):
    folder, options, found, _ = study
    job = harness.start(harness.command("matrix", folder / "train", "-o", tmp_path / "Q", *options, "-T", 1))
    harness.wait_for(lambda: has_passes(tmp_path / "Q.h5"), pause=0.002)
    job.kill()
    job.communicate()
    assert not (tmp_path / "Q.paml").exists()
    assert estimate(folder / "train", tmp_path / "Q", *options, "-T", 1, ranks=3) == found
    for ending in (".paml", ".treefile", ".families.tsv"):
        assert text_of(tmp_path / "Q", ending) == text_of(folder / "Q", ending)


def test_a_store_takes_more_rounds_and_tests_but_no_other_data(esr, small, study, tmp_path):
    prefix = tmp_path / "Q"
    assert "higher --rounds" in estimate(small, prefix, *QUICK, "--rounds", 1)["warnings"]["text"][0]
    for seed in (1, 2):
        test = [*QUICK, "--test", study[0] / "test", "--against", "WAG", "--seed", seed]
        assert estimate(small, prefix, *test) == estimate(small, tmp_path / f"fresh{seed}", *test)
    before = text_of(prefix, ".paml")
    for other in (["--start", "WAG", *QUICK], ["--rates", "R2"]):
        assert "from another run" in esr("matrix", small, "-o", prefix, *other, status=2).stderr
    (small / "f.1.fasta").write_text((small / "f.1.fasta").read_text().replace("L", "I", 1))
    assert "from another run" in esr("matrix", small, "-o", prefix, *QUICK, status=2).stderr
    assert text_of(prefix, ".paml") == before


def test_every_bad_file_is_named_before_any_work(esr, small, tmp_path):
    for index in range(1000):
        shutil.copy(small / "f.1.fasta", small / f"good{index}.fasta")
    bad = {"empty.fasta": "", "ragged.fasta": ">a\nARND\n>b\nARN\n", "notes.txt": "Some words.\n",
           "z.fasta": f">a\n{'ACGT' * 30}\n>b\n{'ACGA' * 30}\n"}
    for name, text in bad.items():
        (small / name).write_text(text)
    for folders in ([small], [simulate(tmp_path / "other", "LG", 2, 20), "--test", small]):
        error = esr("matrix", *folders, "-o", tmp_path / "Q", status=2).stderr
        assert "4 of its 1007 files" in error and all(name in error for name in bad)
        assert not list(tmp_path.glob("*Q*"))


def test_a_folder_as_people_keep_it_gives_the_same_matrix(esr, small, tmp_path):
    estimate(small, tmp_path / "Q", *QUICK)
    (small / "f.1.fasta.gz").write_bytes(gzip.compress((small / "f.1.fasta").read_bytes()))
    (small / "f.1.fasta").unlink()
    (small / "f.2.fasta").write_bytes((small / "f.2.fasta").read_bytes().replace(b"\n", b"\r\n"))
    (small / ".DS_Store").write_bytes(b"\0\1")
    (small / "old").mkdir()
    (small / "species.tree").write_text(TREE)
    shutil.copy(small / "f.3.fasta", small / "f.3.ancestors.fasta")
    # The second run finds the first one's files among the families.
    for _ in range(2):
        notes = esr("matrix", ".", "-o", "Q", *QUICK, cwd=small).stderr
        assert re.findall(r"'(.*)', which is", notes) == ["f.3.ancestors.fasta", "old", "species.tree"]
        assert text_of(small / "Q", ".paml") == text_of(tmp_path / "Q", ".paml")
        esr("report", small / "Q.h5", "-o", small / "Q.html")


def test_a_family_is_never_overwritten(esr, small):
    (small / "f.1.fasta").rename(small / "f.paml")
    assert "is an input" in esr("matrix", small, "-o", small / "f", "--redo", status=2).stderr


def test_given_trees_keep_their_topology_from_any_source(esr, small, tmp_path):
    # A poor topology, which a search would leave.
    wrong = TREE.replace("a:", "x:").replace("h:", "a:").replace("x:", "h:")
    (tmp_path / "trees").mkdir()
    for name in ("f.1.fasta.treefile", "f.2.nwk", "f.3.txt"):
        (tmp_path / "trees" / name).write_text(wrong)
    (tmp_path / "each").write_text(f"{wrong}\n" * 3)
    (tmp_path / "shared").write_text(wrong.replace("g:0.3", "(g:0.1,absent:0.1):0.2"))
    both = shutil.copytree(tmp_path / "trees", shutil.copytree(small, tmp_path / "both"), dirs_exist_ok=True)
    results = [estimate(folder, tmp_path / "Q", "-t", tmp_path / source, *QUICK, "--redo")["log_likelihood"]
               for folder, source in [(small, "trees"), (small, "each"), (small, "shared"), (both, "both")]]
    assert results == pytest.approx([results[0]] * 4, abs=1e-3)
    lengths = re.compile(r":[^,)]+")
    assert lengths.sub("", text_of(tmp_path / "Q", ".treefile")) == lengths.sub("", f"{wrong}\n" * 3)
    assert estimate(small, tmp_path / "free", *QUICK)["log_likelihood"] > results[0] + 5

    (tmp_path / "trees/f.2.nwk").rename(tmp_path / "trees/f.1.tree")
    (tmp_path / "each").write_text(f"{wrong}\n" * 2)
    (tmp_path / "shared").write_text(wrong.replace("g:", "other:"))
    for source, causes in [("trees", ["has no tree for it", "could be its tree"]), ("each", ["has 2 trees"]),
                           ("shared", ["3 of its 3 files", "names do not match"])]:
        error = esr("matrix", small, "-o", tmp_path / "bad", "-t", tmp_path / source, status=2).stderr
        assert all(cause in error for cause in causes)
    estimate(small, tmp_path / "fewer", "-t", tmp_path / "shared", "--common-names", *QUICK)
    assert set(pd.read_csv(tmp_path / "fewer.families.tsv", sep="\t").sequences) == {7}


def test_wrong_requests_get_their_cause(esr, small, tmp_path):
    (tmp_path / "none").mkdir()
    for words, cause in [
            ([small, "--test", small], "needs other families"), ([tmp_path / "none"], "no alignment"),
            ([small / "f.1.fasta"], "folder of alignments"), ([small, "-m", "LG+G4"], "a matrix alone"),
            ([small, "--rates", "F"], "no model of rates"), ([small, "--rounds", 0], "--rounds must"),
            ([small, "--alphabet", "3di", "--against", "WAG"], "not a matrix for"),
            ([small, "--test-trees", small], "needs --test")]:
        assert cause in esr("matrix", *words, "-o", tmp_path / "Q", status=2).stderr
    assert not list(tmp_path.glob("*Q*"))


def test_a_letter_that_no_family_has_is_named(small, tmp_path):
    for path in small.iterdir():
        path.write_text(path.read_text().replace("W", "Y"))
    assert "No family has W," in " ".join(estimate(small, tmp_path / "Q", *QUICK)["warnings"]["text"])
    assert np.array(text_of(tmp_path / "Q", ".paml").split(), float).min() > 0


def test_families_with_next_to_no_data_do_no_harm(small, tmp_path):
    odd = tmp_path / "odd"
    odd.mkdir()
    for name, rows in {"column": "ARNR", "twins": ["MKLVW"] * 5, "apart": ["MK--", "--LV", "----", "XXBZ"],
                       "pair": ["W", "-"]}.items():
        (odd / name).write_text("".join(f">{index}\n{row}\n" for index, row in enumerate(rows)))
    for train, test in ((odd, small), (small, odd)):
        found = estimate(train, tmp_path / "Q", "--test", test, "--against", "mtMAM", "-T", 1, "--redo")
        assert np.isfinite([found["log_likelihood"], *values_of(found, "new")]).all()
        assert np.isfinite([row["held_out_lead_error"] for row in found["test"]["rows"]]).all()


def test_the_page_draws_the_matrix_and_its_difference_from_another(page, study):
    folder, _, found, rival = study
    assert str(folder) not in page.report(folder / "Q.h5").read_text()
    assert page.text("#question .answer") == found["test"]["text"][0]
    assert len(page.texts("#plots svg")) == 4 and rival in page.texts("td")
    pairs = [frozenset((LETTERS[a], LETTERS[b])) for a in range(20) for b in range(a)]

    def colours(picture):
        cells = dict(page.run(
            "return [...document.querySelectorAll('.triangles svg')[arguments[0]].querySelectorAll('.cell')]"
            ".map(cell => [cell.dataset.pair, cell.getAttribute('fill')])", picture))
        by_pair = {frozenset(pair): re.findall(r"\d+", fill) for pair, fill in cells.items()}
        return np.array([by_pair[pair] for pair in pairs], int)

    own = values_of(found, "new")
    assert (np.diff(colours(0)[own.argsort(), 0]) <= 0).all() and np.ptp(colours(0)[:, 0]) > 200
    for other in ("LG", "Q.plant", rival):
        page.choose("other", other)
        ratio = own / values_of(found, other)
        clear = abs(np.log(ratio)) > 0.1
        assert ((colours(1)[:, 0] > colours(1)[:, 2]) == (ratio > 1))[clear].all()
    page.resize(*PHONE)
    assert page.run("return document.documentElement.scrollWidth") <= PHONE[0]
    page.resize(*LAPTOP)
