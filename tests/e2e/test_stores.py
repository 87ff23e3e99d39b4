"""Stores that users have added to, that other tools have rewritten, or whose derived parts are damaged."""

import os
import random
import re
import shlex
import shutil

import h5py
import numpy as np
import pytest

import harness

MODEL = "LG+F+G4"
GROUP = f"models/{MODEL}"
MORE = ["-m", "Poisson"]
PLACES = ["", "alignment", "input", "input/family", "input/family/nodes", "input/models",
          f"input/models/{MODEL}", "models", GROUP, f"{GROUP}/fit", f"{GROUP}/fit/nodes",
          f"{GROUP}/ancestors", f"{GROUP}/site", f"{GROUP}/site/statistics", f"{GROUP}/site/statistics/total",
          "summary", "summary/verdict"]


@pytest.fixture(scope="module", params=["released", "new"])
def template(esr, request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    shutil.copytree(harness.ROOT / "tests" / "stores" / "v1", folder, dirs_exist_ok=True)
    with h5py.File(folder / "run.h5", "r") as file:
        command = shlex.split(file.attrs["command_line"])[1:]
    if request.param == "new":
        esr(*command, "--redo", cwd=folder)
    return folder, command


@pytest.fixture
def cv(template, tmp_path, monkeypatch):
    """The command of run.h5, in a copy of its folder."""
    shutil.copytree(template[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return template[1]


def flip(offset, store="run.h5"):
    with open(store, "r+b") as file:
        os.pwrite(file.fileno(), bytes([os.pread(file.fileno(), 1, offset)[0] ^ 1]), offset)


def header(path, store="run.h5"):
    with h5py.File(store, "r") as file:
        return h5py.h5o.get_info(file[path].id).addr


def test_additions_change_no_result_and_outlive_every_change(esr, cv):
    shutil.copy("run.h5", "clean.h5")
    before = esr("summary", "run.h5", "--json").stdout
    with h5py.File("run.h5", "r+") as file:
        for place in PLACES:
            group = file["/" + place]
            group["mine/x"] = [1, 2]
            group["words"] = ["a", "bc"]
            group["words"].attrs["description"] = "Like esr's own"
            group.create_group("empty")
            group["root"], group["nowhere"] = h5py.SoftLink("/"), h5py.SoftLink("/no/such")
            group["far"] = h5py.ExternalLink("clean.h5", "/")
            group["circle"] = file["/"]
            group.attrs["note"] = "kept"
        file["summary/partial"].attrs.update(note="kept", numbers=[1.5, 2])
        file.copy("summary/partial", "summary/partial_before")
        file.copy("alignment/names", "alignment/names_before")
        file.copy(f"{GROUP}/fit/alpha", "models/Poisson")
    assert esr("summary", "run.h5", "--json", timeout=60).stdout == before
    assert "already holds" in esr(*cv).stderr
    clean = [word.replace("run.h5", "clean.h5") for word in cv]
    for more in (MORE, ["-m", "WAG"]):
        assert esr(*cv, *more, "--json").stdout == esr(*clean, *more, "--json").stdout
    esr("report", "run.h5", "-o", "run.html")
    settled = open("run.h5", "rb").read()
    esr(*cv, "-m", "WAG")
    assert open("run.h5", "rb").read() == settled
    with h5py.File("run.h5", "r") as file:
        for place in PLACES:
            group = file["/" + place]
            assert list(group["mine/x"]) == [1, 2] and list(group["words"].asstr()) == ["a", "bc"]
            assert {"empty", "root", "nowhere", "far", "circle"} <= set(group)
            assert group.attrs["note"] == "kept"
        attributes = file["summary/partial"].attrs
        assert attributes["note"] == "kept" and list(attributes["numbers"]) == [1.5, 2]
        assert "summary/partial_before" in file and "models/Poisson.kept" in file


def test_a_copy_of_a_model_is_no_model(esr, cv):
    before = esr("summary", "run.h5", "--json").stdout
    with h5py.File("run.h5", "r+") as file:
        file.copy(GROUP, "models/backup")
    assert esr("summary", "run.h5", "--json").stdout == before


@pytest.mark.parametrize("part", [GROUP, "models", f"{GROUP}/fit", f"{GROUP}/fit/alpha", f"{GROUP}/ancestors",
                                  f"{GROUP}/site", f"{GROUP}/site/statistics", "summary/checksum"])
def test_what_a_user_deletes_is_computed_again(esr, cv, part):
    with h5py.File("run.h5", "r+") as file:
        site = file[f"{GROUP}/site/probabilities"][:]
        del file[part]
    esr(*cv)
    esr(*cv, *MORE)
    with h5py.File("run.h5", "r") as file:
        assert part in file and file["summary/partial"][()] == 0
        np.testing.assert_allclose(file[f"{GROUP}/site/probabilities"], site, atol=0.01)
        assert file[f"{GROUP}/site/probabilities"].dims[0][0].name == "/alignment/names"
        assert file.visit(lambda path: ".kept" in path or None) is None


def test_damaged_headers_of_derived_values_are_mended(esr, cv):
    esr(*cv, *MORE)
    shutil.copy("run.h5", "whole.h5")
    with h5py.File("run.h5", "r+") as file:
        paths = []
        file.visit(paths.append)
    groups = {"summary", "statistics", "pruning", "calibration"}
    derived = [path for path in paths if groups & set(path.split("/"))]
    always = ["summary", f"{GROUP}/site/statistics", f"{GROUP}/site/statistics/by_sequence/sequence",
              "summary/checksum", "models/Poisson/ancestors/probabilities", "models/Poisson/fit/alpha"]
    sample = random.Random(1).sample(derived, int(os.environ.get("ESR_DAMAGES", 6)))
    for path in always + sample:
        shutil.copy("whole.h5", "run.h5")
        flip(header(path) + 20)
        esr("summary", "run.h5")
        esr(*cv, *MORE)
        with h5py.File("run.h5", "r") as file:
            found = []
            file.visit(found.append)
        assert found == paths, path
    harness.assert_same_bits("run.h5", "whole.h5")


@pytest.mark.parametrize("signature", [b"BTHD", b"BTLF", b"FRHP", b"FHDB", b"FSHD"])
def test_damaged_indexes_of_the_statistics_are_mended(esr, cv, signature):
    """A group of many links keeps them in a heap and two B-trees."""
    shutil.copy("run.h5", "whole.h5")
    start = header(f"{GROUP}/site/statistics")
    with open("run.h5", "rb") as file:
        offsets = [found.start() for found in re.finditer(signature, file.read()) if found.start() > start]
    assert offsets
    for offset in offsets[:2]:
        shutil.copy("whole.h5", "run.h5")
        flip(offset + 9)
        esr(*cv, *MORE)
        assert harness.store_bits("run.h5").keys() > harness.store_bits("whole.h5").keys()


def test_a_damaged_index_of_order_is_mended_and_additions_stay(esr, cv):
    """The links can still be read by name, but HDF5 can neither add nor remove one."""
    places = ["models", GROUP, f"{GROUP}/site", f"{GROUP}/site/statistics/total"]
    with h5py.File("run.h5", "r+") as file:
        for place in places:
            for index in range(9):
                file[f"{place}/mine{index}"] = [index]
            file[place].attrs["note"] = "kept"
            file[f"{place}/root"] = h5py.SoftLink("/")
    shutil.copy("run.h5", "clean.h5")
    with open("run.h5", "rb") as file:
        # Version 0 of a B-tree's leaf, of type 6: links by their order of creation.
        leaves = [found.start() for found in re.finditer(b"BTLF\0\x06", file.read())]
    assert len(leaves) >= len(places)
    for leaf in leaves:
        flip(leaf + 9)
    clean = [word.replace("run.h5", "clean.h5") for word in cv]
    for more in (MORE, ["-m", "WAG"]):
        assert esr(*cv, *more, "--json").stdout == esr(*clean, *more, "--json").stdout
    with h5py.File("run.h5", "r") as file, h5py.File("clean.h5", "r") as expected:
        for place in places:
            assert list(file[place]) == list(expected[place])
            assert file[f"{place}/mine8"][0] == 8 and file[place].attrs["note"] == "kept"


@pytest.mark.parametrize("path", ["studies", "studies/calibration"])
def test_a_damaged_group_above_a_study_is_mended(esr, cv, path):
    before = esr(*cv, "--json").stdout
    flip(header(path) + 9)
    assert esr(*cv, "--json").stdout == before == esr("summary", "run.h5", "--json").stdout


@pytest.mark.parametrize("options", [["-L"], ["-L", "-m", 1024, "-f", "GZIP=4"]], ids=["latest", "gzip"])
def test_a_repacked_store_is_read_and_extended(esr, cv, options):
    if not shutil.which("h5repack"):
        pytest.skip("h5repack is not installed")
    os.rename("run.h5", "plain.h5")
    harness.run(["h5repack", *options, "plain.h5", "run.h5"])
    assert esr("export", "run.h5").stdout == esr("export", "plain.h5").stdout
    plain = [word.replace("run.h5", "plain.h5") for word in cv]
    assert esr(*cv, *MORE, "--json").stdout == esr(*plain, *MORE, "--json").stdout
    harness.assert_same_bits("run.h5", "plain.h5")


def test_new_stores_need_only_hdf5_1_8(esr, cv):
    esr(*cv, *MORE)
    with h5py.File("run.h5", "r", libver=("earliest", "v108")) as file:
        assert file.id.get_create_plist().get_version()[0] == 2


def test_a_study_keeps_additions_and_mends_its_findings(esr, tiny, tmp_path):
    store = tmp_path / "study.h5"
    command = ["simulate", "-t", tiny.tree, "-m", "LG", "--length", 20, "--refit", "LG", "-o", store]
    esr(*command, "--replicates", 2)
    places = ["findings", "findings/tips", "findings/tips/rows", "study", "studies"]
    with h5py.File(store, "r+") as file:
        places += [f"studies/{name}" for name in file["studies"]]
        for place in places:
            file[f"{place}/mine"] = [1, 2, 3]
    esr("summary", store)
    flip(header("findings/ancestors/title", store) + 20, store)
    assert esr(*command, "--replicates", 3).stdout == esr("summary", store).stdout
    with h5py.File(store, "r") as file:
        assert all(list(file[f"{place}/mine"]) == [1, 2, 3] for place in places)
