"""A store of every format version opens, whole, and can be continued."""

import json
import shlex
import shutil

import h5py
import pytest

import harness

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
