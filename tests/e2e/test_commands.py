"""esr fit, cv, summary and export, and the store as other tools see it."""

import csv
import io
import json

import h5py
import numpy as np
import pandas as pd
import pytest

import harness

LETTERS = "ARNDCQEGHILKMFPSTWYV"
SCHEMES = ["site", "sequence", "sequence-refit", "column"]
MODELS = ["LG+F+G4", "Poisson"]
# Awkward names, twins, a gap, ambiguous residues and a sequence with no residue.
ROWS = {"=1+1": "ARNDCQEGHILK", "b, two": "ARNDCQEGHILK", 'c"é': "ARND-QEGHVLR", "d": "AKNDCXEBHILK",
        "e": "SRNECQDGYILK", "f": "------------"}
TREE = "(('=1+1':0.1,'b, two':0.1):0.1,('c\"é':0.2,d:0.1):0.1,(e:0.3,f:0.1):0.1);"


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    (folder / "a.fasta").write_text("".join(f">{name}\n{row}\n" for name, row in ROWS.items()), "utf-8")
    (folder / "a.tree").write_text(TREE, "utf-8")
    return ["-s", folder / "a.fasta", "-t", folder / "a.tree"]


@pytest.fixture(scope="module")
def store(esr, inputs, tmp_path_factory):
    path = tmp_path_factory.mktemp("store") / "run.h5"
    esr("cv", *inputs, "-m", MODELS[0], "-m", MODELS[1], "--scheme", ",".join(SCHEMES), "-o", path)
    return path


@pytest.fixture(scope="module")
def summary(esr, store):
    return json.loads(esr("summary", store, "--json").stdout)


def table(text):
    return pd.read_csv(io.StringIO(text), sep="\t", float_precision="round_trip")


def naive_statistics(probabilities, residues):
    scored = [(p.astype(float), LETTERS.index(r)) for p, r in zip(probabilities, residues) if r in LETTERS]
    count = len(scored) or np.nan
    return {"residues": len(scored),
            "true_lnp": sum(np.log(p[truth]) for p, truth in scored),
            "smp_lnp": sum(np.log(p.max()) for p, _ in scored),
            "expected_lnp": sum(p @ np.log(p) for p, _ in scored),
            "average_probability": sum(p.max() for p, _ in scored) / count,
            "fraction_correct": sum(p.argmax() == truth for p, truth in scored) / count,
            "expected_fraction_correct": sum(p @ p for p, _ in scored) / count}


def test_fit_prints_values_that_give_its_likelihood_back(esr, tiny, tmp_path):
    fit = json.loads(esr("fit", *tiny.args, "-m", "LG+FO+G4+I", "--json").stdout)
    assert fit["converged"] and fit["free_parameters"] == 9 + 19 + 2
    assert fit["bic"] == pytest.approx(-2 * fit["log_likelihood"] + 30 * np.log(30))
    values = fit["parameters"]
    typed = (f"LG+F{{{','.join(map(repr, values['frequencies']))}}}+G4{{{values['alpha']!r}}}"
             f"+I{{{values['invariable_fraction']!r}}}")
    (tmp_path / "fit.tree").write_text(fit["tree"])
    for model in (typed, fit["fixed_model"]):
        again = esr("fit", "-s", tiny.alignment, "-t", tmp_path / "fit.tree", "-m", model, "--fixed-branches",
                    "--json")
        assert json.loads(again.stdout)["log_likelihood"] == pytest.approx(fit["log_likelihood"], abs=1e-9)
    assert f"{fit['log_likelihood']:.5f}" in esr("fit", *tiny.args, "-m", "LG+FO+G4+I").stdout


def test_the_store_has_the_public_layout_and_describes_itself(esr, inputs, store):
    with h5py.File(store, "r") as file:
        assert file.attrs["format_version"] == 1 and file.attrs["command_line"].startswith("esr cv -s ")
        assert file.attrs["program_version"] in esr("--version").stdout and file.attrs["input_fingerprint"]
        assert list(file["alignment/names"].asstr()) == list(ROWS)
        assert file["alignment/residues"][:].tobytes().decode() == "".join(ROWS.values())
        assert list(file["models"]) == MODELS
        alone = json.loads(esr("fit", *inputs, "-m", MODELS[0], "--json").stdout)
        assert file["models"][MODELS[0]]["fit/log_likelihood"][()] == alone["log_likelihood"]
        assert file["models"][MODELS[0]]["fit/tree"].asstr()[()] == alone["tree"]
        for scheme in SCHEMES:
            group = file["models"][MODELS[0]][scheme]
            p = group["probabilities"]
            assert (p.dtype, p.shape, p.chunks, group["done"].dtype) == ("f4", (6, 12, 20), None, "u1")
            assert group["done"][:].all() and np.allclose(p[:].sum(axis=2), 1, atol=1e-5)
            assert [axis.label for axis in p.dims] == ["sequence", "column", "state"]
            assert "".join(p.dims[2][0].asstr()) == LETTERS and p.dims[1][0][0] == 1
        paths = []
        file.visit(paths.append)
        datasets = [file[path] for path in paths if isinstance(file[path], h5py.Dataset)]
        assert all(dataset.attrs["description"] for dataset in datasets)
        names = {dataset.name.rsplit("/", 1)[1] for dataset in datasets}
    manual = "".join(page.read_text() for page in (harness.ROOT / "docs").glob("*.md"))
    assert sorted(name for name in names if f"{name}`" not in manual) == []


def test_statistics_equal_a_naive_computation_in_json_store_and_tsv(esr, store, summary):
    exported = table(esr("export", store, "--format", "sequences").stdout)
    assert not summary["partial"] and summary["sequences_with_twin"] == 2
    with h5py.File(store, "r") as file:
        for model in summary["models"]:
            for scheme in SCHEMES:
                group, found = file["models"][model["label"]][scheme], model["schemes"][scheme]
                p = group["probabilities"][:]
                for name, value in naive_statistics(p.reshape(-1, 20), "".join(ROWS.values())).items():
                    assert found["total"][name] == pytest.approx(value, rel=1e-12)
                    assert group["statistics/total"][name][()] == found["total"][name]
                expected = pd.DataFrame(map(naive_statistics, p, ROWS.values()))
                rows = exported[(exported.model == model["label"]) & (exported.scheme == scheme)]
                for name in expected:
                    for source in (pd.DataFrame(found["by_sequence"]), group["statistics/by_sequence"], rows):
                        np.testing.assert_allclose(source[name][:], expected[name], rtol=1e-12)
                assert "topology" in found["not_held_out"]
            held_out = file["models"][model["label"]]["column/column_log_likelihood"][0].sum()
            assert model["schemes"]["column"]["total"]["held_out_log_likelihood"] == pytest.approx(held_out)
            assert held_out < model["fit"]["log_likelihood"]
            assert model["schemes"]["site"]["total"]["uninformed_tips"] == 1


def test_the_table_has_the_figures_and_the_caveats(esr, store, summary):
    text = esr("summary", store).stdout
    site = summary["models"][0]["schemes"]["site"]
    for figure in (site["total"]["true_lnp"], site["by_sequence"][2]["true_lnp"],
                   summary["models"][0]["fit"]["aic"]):
        assert f"{figure:.3f}" in text
    assert "identical twin: 2" in text and "flatter" in text and "partial" not in text
    assert "By sequence" not in esr("summary", store, "--totals").stdout


def test_export_by_residue_keeps_names_as_text_and_values_to_the_bit(esr, store):
    text = esr("export", store, "-m", "Poisson", "--scheme", "column").stdout
    rows = list(csv.DictReader(io.StringIO(text), delimiter="\t"))
    assert [row["sequence"] for row in rows[::12]] == ["'=1+1", *list(ROWS)[1:]]
    assert "".join(row["residue"] for row in rows) == "".join(ROWS.values())
    assert all((row["true_lnp"] == "NA") == (row["residue"] not in LETTERS) for row in rows)
    values = np.array([[row[f"p_{letter}"] for letter in LETTERS] for row in rows], dtype="f4")
    with h5py.File(store, "r") as file:
        assert (values.reshape(6, 12, 20) == file["models/Poisson/column/probabilities"][:]).all()


def test_export_as_state_and_fasta(esr, store, tmp_path):
    with h5py.File(store, "r") as file:
        p = file["models/Poisson/sequence/probabilities"][:]
    smp = ["".join(LETTERS[state] for state in row) for row in p.argmax(axis=2)]
    chosen = ["export", store, "-m", "Poisson", "--scheme", "sequence", "--sequences", "b, two",
              "--sequences", 'c"é']
    esr(*chosen, "--format", "state", "-o", tmp_path / "out.state")
    state = pd.read_csv(tmp_path / "out.state", sep="\t", comment="#")
    assert list(state.columns) == ["Node", "Site", "State", *(f"p_{letter}" for letter in LETTERS)]
    assert list(state.Site) == 2 * list(range(1, 13)) and "".join(state.State) == smp[1] + smp[2]
    np.testing.assert_allclose(state.iloc[:, 3:], p[1:3].reshape(-1, 20), atol=5.1e-6)
    assert esr(*chosen, "--format", "fasta").stdout == f'>b, two\n{smp[1]}\n>c"é\n{smp[2][:4]}-{smp[2][5:]}\n'
    assert smp[2] in esr(*chosen, "--format", "fasta", "--fill-gaps").stdout


@pytest.mark.parametrize("options, cause", [
    (["--format", "fasta"], "one model"), (["--format", "xml"], "xml"), (["-m", "WAG"], "Poisson"),
    (["--sequences", "zz"], "no sequence is named"), (["--scheme", "sight"], "sight")])
def test_export_refuses(esr, store, options, cause):
    assert cause in esr("export", store, *options, status=2).stderr


def test_export_does_not_overwrite_a_store_or_hide_a_full_disk(esr, store):
    before = store.read_bytes()
    esr("export", store, "-o", store, status=2)
    assert store.read_bytes() == before
    assert "No space left" in esr("export", store, "-o", "/dev/full", status=1).stderr


@pytest.mark.parametrize("folds", [
    b"sequence\tcolumn\tstratum\nd\t2\tx\n=1+1\t12\ty\n",
    b"\xef\xbb\xbf# chosen\r\nd\t2\r\n\r\n'=1+1\t12\r\nd\t2",
    b'"column","note","sequence"\n2,"a, b","d"\n12,,"=1+1"\n',
    b"d;2.0\n=1+1;1.2e+01\n",
    b"name  site\nd  2\n=1+1 12\n"])
def test_folds_files_as_people_save_them(esr, inputs, store, tmp_path, folds):
    (tmp_path / "folds").write_bytes(folds)
    done = esr("cv", *inputs, "-m", "Poisson", "--folds", tmp_path / "folds", "-o", tmp_path / "part.h5")
    assert "partial, 2 of 72 cells" in done.stdout and "4 folds" in done.stderr
    with h5py.File(tmp_path / "part.h5", "r") as part, h5py.File(store, "r") as whole:
        marks = part["models/Poisson/site/done"][:] == 1
        assert np.argwhere(marks).tolist() == [[0, 11], [3, 1]]
        path = "models/Poisson/site/probabilities"
        assert (part[path][:][marks] == whole[path][:][marks]).all()


def test_the_reference_tables_are_folds_files(esr, shared, tmp_path):
    data, folds = shared / "data" / "esr-paper", shared / "reference" / "kinase.site.tsv"
    esr("cv", "-s", data / "kinase.fasta", "-t", data / "kinase.treefile", "-m", "Poisson", "--scheme",
        "sequence", "--folds", folds, "-o", tmp_path / "run.h5")
    found = table(esr("export", tmp_path / "run.h5").stdout)
    expected = table(folds.read_text())
    assert (set(zip(found.sequence, found.column, found.residue))
            == set(zip(expected.sequence, expected.column, expected["true"])))


@pytest.mark.parametrize("options, folds, cause", [
    (["--columns", "0"], None, "from 1 to 12"), (["--columns", "5-13"], None, "from 1 to 12"),
    (["--columns", "5-2"], None, "5-2"), (["--sequences", "dd"], None, "the nearest is"),
    (["--sequences", ""], None, "empty"), (["--scheme", "sites"], None, "sites"),
    (["--alphabet", "dna"], None, "dna"), (["-T", "-1"], None, "-T"), (["--exactly"], None, "--exactly"),
    (["-m", "LQ"], None, "LQ"), ([], "d\t1\nq\t2\n", "line 2"), ([], "d\t13\n", "from 1 to 12"),
    ([], "d\t-1\ne\t1\n", "line 1"), ([], "d\tx\ne\t1\n", "line 1"), ([], "d\n", "line 1"),
    ([], "d\t1.5\n", "1.5"), ([], "sequence\tcolumn\n", "no folds"),
    (["--columns", "2"], "d\t1\n", "no cell")])
def test_bad_options_leave_no_store(esr, inputs, tmp_path, options, folds, cause):
    if folds:
        (tmp_path / "folds").write_text(folds)
        options = [*options, "--folds", tmp_path / "folds"]
    done = esr("cv", *inputs, *options, "-o", tmp_path / "run.h5", status=2)
    assert cause in done.stderr and done.stdout == "" and not list(tmp_path.glob("run.h5*"))


def test_a_misspelt_command_gets_a_suggestion(esr):
    assert "summary" in esr("sumary", status=2).stderr
    assert "export" in esr(status=2).stderr and "--folds" in esr("cv", "--help").stdout


def test_the_alphabet_is_recorded(esr, inputs, summary, tmp_path):
    done = esr("cv", *inputs, "-m", "Poisson", "--alphabet", "3Di", "--json", "-o", tmp_path / "run.h5")
    assert (json.loads(done.stdout)["alphabet"], summary["alphabet"]) == ("3di", "protein")
    with h5py.File(tmp_path / "run.h5", "r") as file:
        assert file["alignment/alphabet"].asstr()[()] == "3di"
