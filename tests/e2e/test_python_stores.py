"""Stores from Python: lazy arrays, tables, other predictors, plots, Ctrl-C, and the example notebook."""

import concurrent.futures
import gzip
import io
import json
import lzma
import re
import shutil
import signal
import sys

import h5py
import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import harness
import package
from package import DEMO, esr, read_fasta, start_script


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return esr.cross_validate(*DEMO, ["Poisson", "LG+G4"], output=tmp_path_factory.mktemp("run") / "demo.h5")


def stored(path, group):
    with h5py.File(path, "r") as file:
        done = file[group]["done"][()] == 1
        return np.where(done[..., None], file[group]["probabilities"][()], np.nan)


def test_predictions_are_the_stored_ones_under_any_selection(store, monkeypatch):
    expected = stored(store.path, "models/LG+G4/site")
    # Several reads for one array.
    monkeypatch.setattr(esr.cells, "_CELLS_AT_ONCE", 400)
    assert store.predictions().attrs == {"model": "LG+G4", "scheme": "site"}
    for key in np.s_[:], np.s_[7], np.s_[-1, 3, 2], np.s_[9:1:-3, 5:9], np.s_[[8, 0, 8], :, 1], np.s_[4:4]:
        np.testing.assert_array_equal(store.predictions()[key].values, expected[key])
    random = np.random.default_rng(1)
    for _ in range(40):
        lazy, loaded = store.predictions(model="LG+G4"), store.predictions(model="LG+G4").load()
        for axis in random.choice(lazy.dims, 3):
            size = lazy.sizes[axis]
            start, stop = sorted(random.choice(size + 1, 2, replace=False))
            key = [slice(start, stop, random.integers(1, 4)), slice(None, None, -random.integers(1, 4)),
                   random.integers(-size, size, 3)][random.integers(3)]
            lazy, loaded = lazy.isel({axis: key}), loaded.isel({axis: key})
        np.testing.assert_array_equal(lazy, loaded)
    points = {"sequence": ("point", [9, 2]), "column": ("point", [4, 70])}
    picked = store.predictions().isel({axis: xr.Variable(*places) for axis, places in points.items()})
    np.testing.assert_array_equal(picked, expected[[9, 2], [4, 70]])
    name, row = list(read_fasta(DEMO[0]).items())[2]
    one = store.predictions("LG+G4", "site").sel(sequence=name, column=5)
    assert one.residue == row[4] and one.sel(state="W") == expected[2, 4, 17]
    with pytest.raises(esr.InputError, match="not run under column; it has: site, sequence"):
        store.predictions(scheme="column")


def test_only_the_sequences_that_are_used_are_read(store, monkeypatch):
    reads, read = [], esr._core.cells
    monkeypatch.setattr(esr._core, "cells", lambda *args: reads.append(args[-2:]) or read(*args))
    some = store.predictions().isel(sequence=slice(3, 5))
    assert reads == []
    assert some.values.shape == (2, 80, 20) and reads == [(3, 2)]


def test_unfinished_and_damaged_cells_are_masked(tmp_path):
    store = esr.cross_validate(*DEMO, "LG", scheme="column", columns="1-10", output=tmp_path / "run.h5")
    with h5py.File(store.path, "r+") as file:
        file["models/LG/column/probabilities"][6, 2, 0] += 0.125
    cells = store.cells().isel(sequence=slice(5, 8))
    done = np.broadcast_to(np.arange(80) < 10, (3, 80)).copy()
    done[1, 2] = False
    np.testing.assert_array_equal(cells.done, done)
    for name in "steps", "column_log_likelihood", "converged":
        np.testing.assert_array_equal(cells[name].notnull(), done)
    np.testing.assert_array_equal(cells.probabilities.notnull().any("state"), done)


def test_an_array_is_not_read_from_another_family(tiny, tmp_path):
    options = dict(model="LG", scheme="sequence", output=tmp_path / "run.h5")
    predictions = esr.cross_validate(*DEMO, **options).predictions()
    esr.cross_validate(tiny.alignment, tiny.tree, redo=True, **options)
    with pytest.raises(esr.InputError, match="another family"):
        predictions.load()


def test_a_store_is_read_while_its_job_runs(long_study, tmp_path):
    path = tmp_path / "run.h5"
    job = harness.start(harness.command("cv", *long_study.args, "-T", 1, "-o", path))
    try:
        harness.wait_for(lambda: harness.cells_done(path))
        job.send_signal(signal.SIGSTOP)
        store = esr.open(path)
        early, summary, ancestors = store.predictions().values, store.summary, store.ancestors(progress=False)
        assert "unfinished" in repr(store)
    finally:
        job.send_signal(signal.SIGCONT)
        job.communicate()
    final, done = esr.open(long_study.store).predictions().values, ~np.isnan(early[..., 0])
    assert 0 < done.sum() < done.size and summary.partial.all() and summary.cells_done[0] == done.sum()
    np.testing.assert_array_equal(early[done], final[done])
    np.testing.assert_array_equal(store.predictions(), final)
    pd.testing.assert_frame_equal(ancestors, store.ancestors(progress=False))


def test_the_tables_are_the_summarys(store):
    summary = json.loads(harness.esr("summary", store.path, "--json").stdout)
    site = summary["models"][1]["schemes"]["site"]
    assert store.summary.set_index(["model", "scheme"]).true_lnp["LG+G4", "site"] == site["total"]["true_lnp"]
    rows = store.by_sequence.query("model == 'LG+G4' and scheme == 'site'")
    assert list(rows.mistakes) == [one["mistakes"] for one in site["by_sequence"]]
    assert list(store.verdict.standard_error) == [one["standard_error"] for one in summary["verdict"]["rows"]]
    assert store.text == summary["verdict"]["text"] and store.alignment == read_fasta(DEMO[0])
    assert store.fits["Poisson"].json == summary["models"][0]["fit"]
    assert store._repr_html_().count("<table") == 1


@pytest.mark.parametrize("path", sorted((harness.ROOT / "tests" / "stores").rglob("*.h5*")),
                         ids=lambda path: f"{path.parent.name}/{path.name}")
def test_released_stores_open(path, tmp_path):
    copy = tmp_path / "store.h5"
    unpack = {".gz": gzip.decompress, ".xz": lzma.decompress, ".h5": bytes}[path.suffix]
    copy.write_bytes(unpack(path.read_bytes()))
    store = esr.open(copy)
    done = harness.esr("summary", copy, "--json", status=None)
    assert store.history
    if done.returncode == 0:
        assert store.json == json.loads(done.stdout) and store.tables and store.text[0][:20] in repr(store)
    else:
        assert " ".join(repr(store).split())[-40:] in done.stderr
    for label, schemes in store.models.items():
        for scheme in schemes:
            np.testing.assert_array_equal(store.predictions(label, scheme),
                                          stored(copy, f"models/{label}/{scheme}"))


def test_families_join_into_one_table(store, tiny, tmp_path):
    other = esr.cross_validate(tiny.alignment, tiny.tree, "LG", scheme="sequence",
                               output=tmp_path / "tiny.h5")
    table = esr.join([store, str(other.path)])
    assert list(table.family) == ["demo"] * 4 + ["tiny"]
    assert table.true_lnp.iloc[-1] == other.summary.true_lnp[0]
    assert list(esr.join({"a": store, "b": other}, "by_sequence").groupby("family").size()) == [48, 6]
    shutil.copy(other.path, tmp_path / "demo.h5")
    assert esr.join([store, tmp_path / "demo.h5"], "verdict").family.nunique() == 2


def test_a_copy_of_a_model_gets_that_models_figures(store):
    copy = store.predictions("Poisson").load()
    shuffled = copy.isel(sequence=slice(None, None, -1)).sortby("state").T
    found = store.compare({"labelled": shuffled, "plain": copy.sortby("state").values},
                          states="".join(sorted(esr.STATES)))
    verdict, summary = found.verdict.set_index("model"), found.summary.set_index("model")
    figures = ["true_lnp", "difference", "standard_error", "standing", "own_mistakes"]
    for name in "labelled", "plain", "Poisson":
        assert verdict.loc[name, figures].equals(store.verdict.set_index("model").loc["Poisson", figures])
        own = store.summary.query("scheme == 'site'").set_index("model").loc["Poisson"]
        names = summary.columns.drop(["scheme", "cells_done", "largest_error_estimate"])
        np.testing.assert_array_equal(summary.loc[name, names].astype(float), own[names].astype(float))


def test_a_predictor_of_some_cells_is_ranked_on_those_by_paired_errors(store):
    ours = store.predictions("LG+G4").isel(sequence=[1, 4, 6], column=slice(10, 60)).load()
    mine = ours.copy(data=np.random.default_rng(0).dirichlet(np.ones(20), ours.shape[:2]))
    mine[0, 0] = np.nan
    found = store.compare({"random": 1.005 * mine})

    def true_lnp(p):
        return np.log(p.astype(float).where(p.state == p.residue)).sum("state", min_count=1)

    differences = true_lnp(mine) - true_lnp(ours)
    by_column = differences.sum("sequence", min_count=1).dropna("column")
    row = found.verdict.set_index("model").loc["random"]
    assert set(found.verdict.residues) == set(found.summary.residues) == {int(differences.count())}
    assert found.verdict.model[0] == "LG+G4" and row.standing == "worse"
    assert row.difference == pytest.approx(float(by_column.sum()), abs=1e-3)
    assert row.standard_error == pytest.approx(float(by_column.std(ddof=1)) * len(by_column) ** 0.5, abs=1e-3)
    assert "cannot tell whether random had seen" in found.text[-1]


@pytest.mark.parametrize("spoil, message", [
    (lambda p: np.log(p), "logits"), (lambda p: p / 2, "sum to 0.5"), (lambda p: p + np.inf, "sum to inf"),
    (lambda p: p.where(p.state != "A"), "only some"), (lambda p: p * np.nan, "no residue has"),
    (lambda p: p.values, "order of its last axis"), (lambda p: p.values[:, 1:], "shape"),
    (lambda p: p.assign_coords(column=p.column - 1), "columns count from 1"),
    (lambda p: p[[0, 0]], "repeated"), (lambda p: p[..., 1:], "all 20"), (lambda p: p[0], "needs the axes"),
])
def test_what_is_no_prediction_is_refused(store, spoil, message):
    with pytest.raises(esr.InputError, match=message):
        store.compare({"mine": spoil(store.predictions().load())})


def test_the_plots_draw_the_results(store):
    curve = esr.plot_calibration(store).lines[-1]
    bins = store.reliability.query("model == 'LG+G4' and scheme == 'site' and residues > 0")
    np.testing.assert_array_equal(curve.get_xydata(), bins[["probability", "fraction_correct"]])

    ancestors = esr.reconstruct(store, midpoint=True, no_likely_mistakes=True)
    some = ancestors.probabilities.sel(node=ancestors.root)[:12]
    ax = esr.plot_logo(some, ancestors.presence / 2)
    heights = (some * ancestors.presence.sel(node=ancestors.root) / 2).values
    drawn = [path.get_extents().height for path in ax.collections[0].get_paths()]
    np.testing.assert_allclose(sorted(drawn), sorted(heights[heights >= 0.005]), atol=1e-6)
    ax.figure.savefig(io.BytesIO())

    segments = esr.plot_tree(ancestors.tree).collections[0].get_segments()
    np.testing.assert_allclose([line[2, 0] - line[1, 0] for line in segments],
                               ancestors.tree.nodes.length[:-1])


INTERRUPTED = """
import shutil, sys, esr
def call(report):
    return esr.cross_validate(*sys.argv[1:3], "LG+FO+G4", scheme="site", exact=True, threads=1,
                              progress=report)
try:
    call(lambda progress: progress.unit == "cells" and progress.done > 20 and print("working", flush=True))
except KeyboardInterrupt:
    seen = []
    store = call(seen.append)
    shutil.copy(store.path, sys.argv[3])
    print("first", min(progress.done for progress in seen if progress.unit == "cells"))
"""


def test_after_ctrl_c_the_same_call_resumes(long_study, tmp_path):
    job = start_script(INTERRUPTED, long_study.family.alignment, long_study.family.tree, tmp_path / "run.h5")
    assert job.stdout.readline() == "working\n"
    job.send_signal(signal.SIGINT)
    output, errors = job.communicate(timeout=200)
    assert job.returncode == 0, errors
    assert int(output.split()[-1]) > 20
    harness.assert_same_bits(tmp_path / "run.h5", long_study.store)


BESIDE_H5PY = """
import sys, threading, h5py, esr
def read():
    for _ in range(300):
        esr.open(sys.argv[1]).history
thread = threading.Thread(target=read)
thread.start()
while thread.is_alive():
    with h5py.File(sys.argv[1], "r") as file:
        assert file.attrs["format"] == "esr" and file["alignment/names"][0]
"""


def test_h5py_may_work_in_another_thread(store):
    harness.run([sys.executable, "-c", BESIDE_H5PY, store.path], env=package.ENVIRONMENT, timeout=120)


def test_hdf5_is_never_called_while_h5py_calls_it(store):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        with h5py._objects.phil:
            opened = pool.submit(esr.open, store.path)
            assert not concurrent.futures.wait([opened], 0.5).done
            assert store.models
        assert opened.result().models == store.models


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_manuals_code_runs(page, tmp_path):
    shutil.copy(DEMO[0], tmp_path / "family.fasta")
    shutil.copy(DEMO[1], tmp_path / "family.treefile")
    code = "".join(re.findall(r"^```python\n(.*?)^```", (harness.ROOT / page).read_text(), re.M | re.S))
    printed = harness.run([sys.executable, "-c", code], cwd=tmp_path, env=package.ENVIRONMENT).stdout
    assert "likely_mistakes" in printed and re.search("^[A-Z]{70,}$", printed, re.M)


def test_the_example_notebook_runs(tmp_path, monkeypatch):
    for name in "demo.fasta", "demo.treefile":
        shutil.copy(harness.ROOT / "examples" / name, tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(package.FOLDER))
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(harness.ROOT / "examples" / "tour.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=300)
    shown = [output.data for cell in notebook.cells for output in cell.get("outputs", []) if "data" in output]
    assert sum("image/png" in data for data in shown) == 3
    assert sum("<table" in data.get("text/html", "") for data in shown) >= 5
