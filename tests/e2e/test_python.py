"""The Python package gives the command line's results and messages, whatever form its inputs have."""

import concurrent.futures
import gc
import io
import json
import pathlib
import re
import shutil

import dendropy
import numpy as np
import pandas as pd
import pytest
from Bio import Align, AlignIO, Phylo, SeqIO

import harness
from package import DEMO, DEMO_ARGS, FOLDER, esr, read_fasta

MODEL = "LG+FO+G4"
NAMES = list(read_fasta(DEMO[0]))


def printed(*args):
    return json.loads(harness.esr(*args, "--json").stdout)


def same_files(ours, theirs):
    """Those of two prefixes, but for the stores, whose histories differ."""
    def read(prefix):
        return {path.name.removeprefix(prefix.name): path.read_bytes()
                for path in prefix.parent.glob(prefix.name + ".*") if path.suffix != ".h5"}

    assert read(theirs) and read(ours) == read(theirs)


@pytest.fixture
def prefixes(tmp_path):
    """Of one name, since some files hold it."""
    for side in "ours", "theirs":
        (tmp_path / side).mkdir()
    return tmp_path / "ours" / "out", tmp_path / "theirs" / "out"


@pytest.fixture(scope="module")
def demo_fit():
    return printed("fit", *DEMO_ARGS, "-m", MODEL)


def test_a_fit_is_the_commands(demo_fit):
    fit = esr.fit(DEMO[0], tree=DEMO[1], model=MODEL)
    assert fit.json == demo_fit
    assert (fit.log_likelihood, fit.alpha) == (demo_fit["log_likelihood"], demo_fit["parameters"]["alpha"])
    assert fit.frequencies["W"] == fit.parameters["frequencies"][esr.STATES.index("W")]
    held = esr.fit(DEMO[0], fit.tree, fit.fixed_model, fixed_branches=True)
    assert held.free_parameters == 0 and held.log_likelihood == pytest.approx(fit.log_likelihood, abs=1e-6)


@pytest.mark.parametrize("read", [
    str, pathlib.Path.read_text, read_fasta,
    lambda path: pd.Series(read_fasta(path)),
    lambda path: {name: f" {row[:9]}\r\n{row[9:].lower()}\n" for name, row in read_fasta(path).items()},
    lambda path: AlignIO.read(path, "fasta"),
    lambda path: SeqIO.parse(path, "fasta"),
    lambda path: SeqIO.to_dict(SeqIO.parse(path, "fasta")),
    lambda path: Align.read(str(path), "fasta"),
    lambda path: dendropy.ProteinCharacterMatrix.get(path=path, schema="fasta"),
])
def test_every_form_of_an_alignment_gives_the_same_bits(demo_fit, read):
    assert esr.fit(read(DEMO[0]), DEMO[1], MODEL).json == demo_fit


@pytest.mark.parametrize("read", [
    str, esr.Tree,
    lambda text: Phylo.read(io.StringIO(text), "newick"),
    lambda text: Phylo.read(io.StringIO(text), "newick").root,
    lambda text: dendropy.Tree.get(data=text, schema="newick"),
])
def test_every_form_of_a_tree_keeps_its_lengths_and_labels(demo_fit, tmp_path, read):
    text = demo_fit["tree"].replace(")", ")0.95", 1).replace("):", ")Anc:", 1)
    (tmp_path / "tree").write_text(text)
    expected = printed("fit", "-s", DEMO[0], "-t", tmp_path / "tree", "-m", "LG", "--fixed-branches")
    assert esr.fit(DEMO[0], read(text), "LG", fixed_branches=True).json == expected


def test_a_cross_validation_is_the_commands(tmp_path):
    expected = printed("cv", *DEMO_ARGS, "-m", "LG+G4", "-m", "Poisson", "--scheme", "site,column",
                       "--columns", "3-20", "--midpoint", "-o", tmp_path / "theirs.h5")
    store = esr.cross_validate(*DEMO, ["LG+G4", "Poisson"], scheme=("site", "column"), columns=range(3, 21),
                               midpoint=True, output=tmp_path / "ours.h5", threads=1)
    harness.assert_same_bits(store.path, tmp_path / "theirs.h5")
    assert store.json == expected
    # The store's history keeps its inputs safe, as a command's does.
    shutil.copy(DEMO[1], tmp_path / "anc.treefile")
    store = esr.cross_validate(DEMO[0], tmp_path / "anc.treefile", "LG", scheme="sequence")
    with pytest.raises(esr.InputError, match="is an input of the store"):
        esr.reconstruct(store, output=tmp_path / "anc", redo=True)


def test_ancestors_are_the_commands(prefixes):
    ours, theirs = prefixes
    text = harness.esr("asr", *DEMO_ARGS, "-m", "LG+G4", "-m", "WAG", "--midpoint", "--mrca",
                       f"Anc={NAMES[0]},{NAMES[3]}", "--node", NAMES[5], "--changes", f"Anc,{NAMES[0]}",
                       "--samples", 2, "--joint", "--trees", DEMO[1], "-o", theirs).stdout
    options = dict(midpoint=True, mrca={"Anc": [NAMES[0], NAMES[3]]}, node=NAMES[5], samples=2, joint=True,
                   changes=[("Anc", NAMES[0])], trees=[esr.Tree(DEMO[1].read_text())])
    esr.reconstruct(*DEMO, ["LG+G4", "WAG"], output=ours, **options)
    same_files(ours, theirs)

    found = esr.reconstruct(*DEMO, ["LG+G4", "WAG"], **options)
    assert len(found.text) > 4 and all(sentence in text for sentence in found.text)
    assert found["Anc"] == read_fasta(theirs.with_suffix(".smp.fasta"))["Anc"]
    assert found.tree.newick == theirs.with_suffix(".treefile").read_text().strip()
    for method, rows in found.sequences.groupby("method"):
        written = read_fasta(theirs.with_suffix(f".{method}.aligned.fasta"))
        assert dict(zip(rows.name, rows.aligned)) == written
    listed = pd.read_csv(theirs.with_suffix(".sequences.tsv"), sep="\t").drop(columns="support")
    pd.testing.assert_frame_equal(found.sequences[listed.columns], listed, atol=5.1e-6, rtol=0)
    assert set(found.tables) == set("doubtful indels fragments changes joint robustness sensitive".split())
    for name, table in found.tables.items():
        written = pd.read_csv(theirs.with_suffix(f".{name}.tsv"), sep="\t", dtype=table.dtypes.to_dict())
        pd.testing.assert_frame_equal(table, written, check_index_type=False)
    state = pd.read_csv(theirs.with_suffix(".state"), sep="\t", comment="#")
    assert list(found.probabilities.node.values) == list(state.Node.unique())
    np.testing.assert_allclose(found.probabilities.values.reshape(-1, 20), state.filter(like="p_"),
                               atol=5.1e-6)


def test_a_search_is_the_commands(prefixes):
    ours, theirs = prefixes
    expected = printed("tree", "-s", DEMO[0], "-m", "LG+G4", "-B", 100, "--seed", 5, "-o", theirs)
    found = esr.search(DEMO[0], "LG+G4", fast_bootstrap=100, seed=5, output=ours)
    assert found.json == expected
    same_files(ours, theirs)
    assert list(map(str, found.bootstrap_trees)) == theirs.with_suffix(".boottrees").read_text().split()
    assert str(found.consensus) == theirs.with_suffix(".contree").read_text().strip()
    assert "holds no cross-validation" in repr(esr.open(ours.with_suffix(".h5")))


def test_a_simulation_is_the_commands(prefixes):
    ours, theirs = prefixes
    harness.esr("simulate", "-t", DEMO[1], "-m", "LG+G4{0.5}", "--length", 40, "--replicates", 2, "--seed", 9,
                "-o", theirs)
    found = esr.simulate(DEMO[1].read_text(), "LG+G4{0.5}", length=40, replicates=2, seed=9, output=ours)
    same_files(ours, theirs)
    second = read_fasta(theirs.with_suffix(".2.fasta"))
    assert list(found.replicates[1].alignment.items()) == list(second.items())
    assert found.ancestors == read_fasta(theirs.with_suffix(".1.ancestors.fasta"))


def test_a_posterior_is_the_commands_and_feeds_the_other_workflows(prefixes):
    ours, theirs = prefixes
    expected = printed("mcmc", "-s", DEMO[0], "-m", "LG+G4", "--generations", 200, "--length-prior",
                       "exponential:5", "-o", theirs)
    with pytest.warns(UserWarning, match="not converged"):
        found = esr.mcmc(DEMO[0], "LG+G4", generations=200, length_prior="exponential:5", output=ours)
    assert found.json == expected and not found.converged
    same_files(ours, theirs)
    second = found.samples[found.samples.run == 2]
    written = pd.read_csv(theirs.with_suffix(".run2.p"), sep="\t", skiprows=1).tail(len(second))
    for name in "LnL", "LnPr", "TL", "alpha":
        np.testing.assert_allclose(second[name], written[name], rtol=1e-6)
    assert found.trees[-1].nodes.length.sum() == pytest.approx(second.TL.iloc[-1])
    with pytest.warns(UserWarning, match="never agreed"):
        ancestors = esr.reconstruct(*DEMO, "LG+G4", midpoint=True, trees=found, max_trees=5)
    assert "5 posterior samples" in " ".join(ancestors.text)


def test_a_matrix_is_the_commands(prefixes, tmp_path):
    ours, theirs = prefixes
    families = {f"f{k}": one.alignment
                for k, one in enumerate(esr.simulate(DEMO[1], "WAG", length=150, replicates=3).replicates)}
    (tmp_path / "folder").mkdir()
    for name, rows in families.items():
        (tmp_path / "folder" / f"{name}.fasta").write_text("".join(f">{k}\n{v}\n" for k, v in rows.items()))
    harness.esr("matrix", tmp_path / "folder", "-t", DEMO[1], "--rates", "uniform", "-o", theirs)
    esr.estimate_matrix(tmp_path / "folder", DEMO[1], rates="uniform", output=ours)
    same_files(ours, theirs)
    found = esr.estimate_matrix(families, dict.fromkeys(families, DEMO[1].read_text()), rates="uniform")
    assert found.path.read_text() == theirs.with_suffix(".paml").read_text()
    numbers = [float(word) for word in found.path.read_text().split()[:210]]
    np.testing.assert_allclose(found.exchangeabilities.values[np.tril_indices(20, -1)], numbers[:190],
                               rtol=1e-5)
    np.testing.assert_allclose(found.frequencies, numbers[190:], rtol=1e-5)
    fit = esr.fit(families["f1"], DEMO[1], found.path)
    assert fit.log_likelihood == pytest.approx(found.families.log_likelihood[1], abs=0.02)


def test_parts_are_the_commands(tmp_path):
    (tmp_path / "parts").write_text("LG+G4, a = 1-40\nWAG, b = 41-80\n")
    fit = esr.fit(*DEMO, scaled_parts=tmp_path / "parts")
    assert fit.json == printed("fit", *DEMO_ARGS, "-p", tmp_path / "parts")
    assert list(fit.parts.name) == ["a", "b"] and "WAG" in repr(fit)


@pytest.mark.parametrize("function, command", [
    ("fit", "fit"), ("cross_validate", "cv"), ("reconstruct", "asr"), ("search", "tree"), ("mcmc", "mcmc"),
    ("simulate", "simulate"), ("estimate_matrix", "matrix")])
def test_each_option_of_a_command_is_a_keyword(function, command):
    usage = harness.esr(command, "--help").stdout
    options = set(re.findall(r"^ {2,10}(?:-\w, *)?--([\w-]+)", usage, re.M))
    options -= {"help", "json", "totals", "reducer"}
    if command == "simulate":
        options -= {"refit", "fixed-branches", "node"}
    keywords = {name.replace("-", "_").replace("3di", "three_di"): None for name in options}
    first = next(name for name in ("alignment", "tree", "families") if name in keywords or name == "families")
    assert len(keywords) > 10
    with pytest.raises(esr.InputError, match="absent"):
        getattr(esr, function)(**keywords | {first: "absent"} | ({"model": "LG"} if first == "tree" else {}))


@pytest.mark.parametrize("keywords, args", [
    ({"model": "LG+Gx"}, ["-m", "LG+Gx"]),
    ({"scheme": "sight"}, ["--scheme", "sight"]),
    ({"columns": [0]}, ["--columns", "0"]),
    ({"outgroup": "nobody"}, ["--outgroup", "nobody"]),
    ({"alphabet": "dna"}, ["--alphabet", "dna"]),
    ({"topology_refits": True}, ["--topology-refits"]),
])
def test_bad_input_has_the_commands_message(tmp_path, keywords, args):
    message = harness.esr("cv", *DEMO_ARGS, *args, "-o", tmp_path / "run.h5", status=2).stderr
    with pytest.raises(esr.InputError) as raised:
        esr.cross_validate(*DEMO, **keywords)
    assert f"esr: error: {raised.value}\n" == message


@pytest.mark.parametrize("error, message, alignment, keywords", [
    (esr.InputError, r"^alignment.*'b'", {"a": "ACDE", "b": "ACD", "c": "ACDE"}, {}),
    (esr.InputError, "line end", {"a\nACDE\n>z": "ACDE", "b": "ACDE"}, {}),
    (esr.InputError, "not a residue", {"a": "#CDE", "b": "ACDE"}, {}),
    (esr.InputError, "^alignment", {}, {}),
    (esr.InputError, "^tree", DEMO[0], {"tree": "((a,b"}),
    (esr.InputError, "zero byte", f"{DEMO[0]}\0", {}),
    (esr.InputError, "empty list", DEMO[0], {"model": []}),
    (esr.InputError, "threads", DEMO[0], {"threads": -1}),
    (TypeError, "not text", {"a": None, "b": "ACDE"}, {}),
    (TypeError, "an alignment is", ["ACDE", "ACDE"], {}),
    (TypeError, "a tree is", DEMO[0], {"tree": 3}),
    (TypeError, "did you mean fixed_branches", DEMO[0], {"fixed_branch": True}),
    (TypeError, "True or False", DEMO[0], {"fixed_branches": "no"}),
    (TypeError, "a whole number", DEMO[0], {"starts": 2.5}),
    (TypeError, "a whole number from 0", DEMO[0], {"seed": -1}),
])
def test_bad_arguments_are_named(error, message, alignment, keywords):
    with pytest.raises(error, match=message):
        esr.fit(alignment, **keywords)


def test_names_stay_text_in_tables_pages_and_plots():
    odd = ["<img src=x onerror=alert(1)>", "=1+1", "'q", "NA", "007", "$\\nosuch$", "_é (x):y"]
    tree = Phylo.read(DEMO[1], "newick")
    rows = read_fasta(DEMO[0])
    for name, new in zip(NAMES, odd):
        rows[new] = rows.pop(name)
        tree.find_any(name=name).name = new
    found = esr.reconstruct(rows, tree, "LG", node=odd, branch_changes=True, no_likely_mistakes=True)
    assert set(odd) <= set(found.tree.nodes.name) & set(found.sequences.node)
    assert set(odd) <= set(found.probabilities.node.values) & set(found.tables["changes"].to)
    assert "<img" not in found._repr_html_() and "&lt;img" in found._repr_html_()
    ax = esr.plot_tree(found, mark=found.root)
    ax.figure.savefig(io.BytesIO())
    assert {text.get_text() for text in ax.texts} == {*rows, found.root}


def test_calls_in_two_threads_give_their_own_results(tiny):
    calls = [lambda: esr.cross_validate(*DEMO, "LG+G4").json,
             lambda: esr.cross_validate(tiny.alignment, tiny.tree, "WAG", scheme="sequence").json,
             lambda: esr.search(read_fasta(DEMO[0]), "LG").json] * 2
    alone = [call() for call in calls[:3]]
    with concurrent.futures.ThreadPoolExecutor(len(calls)) as pool:
        together = [pool.submit(call) for call in calls]
        # Nor does a call that is stopped, or one that fails, end the others.
        with pytest.raises(esr.Stopped):
            esr.cross_validate(*DEMO, time_limit=0.01)
        with pytest.raises(esr.InputError):
            esr.fit(*DEMO, "nothing")
        assert [one.result() for one in together] == alone * 2


def test_a_private_store_lasts_as_long_as_what_reads_it():
    store = esr.cross_validate(*DEMO, "LG", scheme="sequence")
    folder, predictions = store.path.parent, store.predictions()
    del store
    gc.collect()
    assert predictions.notnull().all()
    del predictions
    gc.collect()
    assert not folder.exists()


def test_the_module_needs_no_mpi():
    [module] = (FOLDER / "esr").glob("_core*.so")
    libraries = harness.run(["ldd", module]).stdout
    assert "libhdf5" in libraries and "libmpi" not in libraries
