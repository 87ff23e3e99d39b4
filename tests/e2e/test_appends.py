"""Checkpoints, studies and summaries go into a store without a copy of it, and as safely."""

import os
import pathlib
import random
import re
import shutil
import signal

import h5py
import numpy as np
import pytest

import harness

MODEL = "LG+F+G4"
SITE = f"models/{MODEL}/site"
SUPERBLOCK = 48


@pytest.fixture(scope="module")
def cv(tiny):
    return ["cv", *tiny.args, "-m", MODEL, "--scheme", "site", "-T", 1]


@pytest.fixture(scope="module")
def part(esr, cv, tmp_path_factory):
    """Its command's next run removes the summary, replaces a study, and adds the summary again."""
    path = tmp_path_factory.mktemp("part") / "part.h5"
    esr(*cv, "--columns", "1-27", "-o", path)
    return path


@pytest.fixture
def store(part, tmp_path):
    return shutil.copy(part, tmp_path / "run.h5")


@pytest.fixture(scope="module")
def whole(esr, cv, part):
    """The oracle: a reference makes every change go through a copy, which HDF5 edits in its own way."""
    path = shutil.copy(part, part.with_name("whole.h5"))
    with h5py.File(path, "r+") as file:
        file["mine"] = [1]
        file["mine"].attrs["about"] = file[SITE].ref
    with open(path, "rb") as before:
        esr(*cv, "-o", path)
        assert os.fstat(before.fileno()).st_nlink == 0
    with h5py.File(path, "r+") as file:
        assert file[file["mine"].attrs["about"]].name == "/" + SITE
        del file["mine"]
    return path


def contents(store):
    """All that a reader can learn of an open store, in order, but for the commands."""
    found = []

    def visit(item):
        unique = {"history", "command_line", "DIMENSION_LIST", "REFERENCE_LIST"}
        found.append((item.name, h5py.h5o.get_info(item.id).rc,
                      {name: str(value) for name, value in item.attrs.items() if name not in unique}))
        if isinstance(item, h5py.Group):
            for name in item:
                visit(item[name])
        else:
            scales = [axis[0].name for axis in item.dims if len(axis)] if item.ndim else []
            found.append((np.asarray(item[()]).tobytes(), scales))

    visit(store["/"])
    return found


def contents_of(path):
    with h5py.File(path, "r") as file:
        return contents(file)


def bytes_written(words):
    """By a command and its threads, to any file. A shell's count takes in those of its ended children."""
    done = harness.run(["sh", "-c", '"$@" >/dev/null; echo $?; cat /proc/$$/io', "sh", *words])
    if "wchar" not in done.stdout:
        pytest.skip("this kernel does not count a process's writes")
    return int(done.stdout.split()[0]), int(re.search(r"wchar: (\d+)", done.stdout)[1])


def test_appending_gives_what_a_copy_does_and_other_tools_take_it(esr, cv, store, whole, tmp_path):
    with open(store, "rb") as before:
        esr(*cv, "-o", store)
        assert os.fstat(before.fileno()).st_nlink == 1
    assert contents_of(store) == contents_of(whole)
    assert store.stat().st_size < 2 * whole.stat().st_size
    if not shutil.which("h5repack"):
        pytest.skip("h5repack is not installed")
    harness.run(["h5dump", store])
    harness.run(["h5repack", store, tmp_path / "packed.h5"])
    harness.assert_same_bits(tmp_path / "packed.h5", whole)


def test_only_the_superblock_and_the_cells_change_and_an_open_reader_keeps_its_view(esr, cv, store):
    before = np.fromfile(store, np.uint8)
    may_change = np.arange(len(before)) < SUPERBLOCK
    with h5py.File(store, "r") as held:
        for item in held[SITE].values():
            if isinstance(item, h5py.Dataset):
                may_change[item.id.get_offset():][:item.nbytes] = True
        esr(*cv, "-o", store)
        assert held["summary/partial"][()] == 1 and contents(held)
    assert (np.fromfile(store, np.uint8)[:len(before)] == before)[~may_change].all()


def test_a_large_store_is_not_copied_for_a_checkpoint_or_a_summary(tmp_path):
    family = harness.make_family(tmp_path, sequences=12, columns=100)
    store, ballast = tmp_path / "run.h5", 100_000_000
    command = harness.command("cv", *family.args, "-m", "GTR20+FO+G4", "--scheme", "sequence", "-T",
                              1, "-o", store)
    harness.run([*command, "--time-limit", "0.000001"], status=75)
    with h5py.File(store, "r+") as file:
        file.create_dataset("ballast", (ballast,), np.uint8)[-1] = 7
    begun = store.rename(tmp_path / "begun.h5")

    def attempt(limit):
        harness.run(["cp", "--sparse=always", begun, store])
        status, written = bytes_written([*command, *limit])
        assert status in (0, 75) and written < ballast / 20

    harness.stop_at_checkpoint(store, attempt)
    status, written = bytes_written(command)
    assert status == 0 and written < ballast / 20
    with h5py.File(store, "r") as file:
        assert "checkpoints" not in file
        assert file["summary/complete"][()] == 1 and file["ballast"][-1] == 7


@pytest.mark.parametrize("more", [[], ["-m", "Poisson"]], ids=["appended", "copied"])
def test_what_a_kill_left_behind_the_end_reaches_no_dataset(esr, tmp_path, more):
    """Only a large dataset is not filled when it is made."""
    family = harness.make_family(tmp_path, sequences=6, columns=200)
    command = ["cv", *family.args, "-m", "LG", "--scheme", "sequence", *more, "--columns"]
    esr(*command[:-1 - len(more)], "--columns", 1, "-o", tmp_path / "clean.h5")
    (tmp_path / "run.h5").write_bytes((tmp_path / "clean.h5").read_bytes() + b"\1" * 2_000_000)
    for name in "clean.h5", "run.h5":
        esr(*command, "1-2", "-o", tmp_path / name)
    assert contents_of(tmp_path / "run.h5") == contents_of(tmp_path / "clean.h5")
    assert b"\1" * 1000 not in (tmp_path / "run.h5").read_bytes()


def traced(store, call, *options):
    return ["strace", "-f", "-P", store, "-e", f"trace={call}", *options]


@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOSPC"])
def test_a_kill_or_a_full_disk_at_any_write_loses_nothing(esr, cv, part, store, whole, tmp_path, fault):
    """ESR_KILLS=10000 tries every system call that changes the file."""
    if not shutil.which("strace") or harness.run(["strace", "true"], status=None).returncode != 0:
        pytest.skip("strace is absent or may not trace")
    command, log = harness.command(*cv, "-o", store), tmp_path / "calls"
    harness.run([*traced(store, "pwrite64,ftruncate,fallocate,fdatasync", "-o", log), *command])
    # strace counts each call in each thread. The first thread makes the changes of structure.
    calls = re.findall(r"^(\d+) +(\w+)\((.*)", pathlib.Path(log).read_text(), re.MULTILINE)
    calls = [(call, rest) for thread, call, rest in calls if thread == calls[0][0]]
    points = [(call, sum(other == call for other, _ in calls[:index + 1]))
              for index, (call, _) in enumerate(calls)]
    switches = [index for index, (_, rest) in enumerate(calls) if f", {SUPERBLOCK}, 0" in rest]
    assert len(switches) >= 3
    draw, count = random.Random(fault), int(os.environ.get("ESR_KILLS", 20)) // 4
    near = [points[index + step] for index in switches for step in (-1, 0, 1)]
    chosen = {*draw.sample(near, min(count, len(near))), *draw.sample(points, min(count, len(points)))}
    expected = contents_of(whole)
    with h5py.File(part, "r") as file:
        done = file[f"{SITE}/done"][:] == 1
        probabilities = file[f"{SITE}/probabilities"][:][done]
    for call, number in sorted(chosen):
        shutil.copy(part, store)
        inject = ["-o", os.devnull, "-e", f"inject={call}:{fault}:when={number}"]
        ended = harness.run([*traced(store, call, *inject), *command], status=None)
        assert ended.returncode in ((-signal.SIGKILL,) if "KILL" in fault else (0, 1)), (call, number)
        assert ended.returncode != 1 or "No space left on device. What it holds is safe" in ended.stderr
        with h5py.File(store, "r") as file:
            assert contents(file) and (file[f"{SITE}/done"][:][done] == 1).all()
            assert (file[f"{SITE}/probabilities"][:][done] == probabilities).all()
        assert "damaged" not in esr(*cv, "-o", store).stderr
        assert contents_of(store) == expected, (call, number)
    print(f"{len(chosen)} of {len(points)} calls")
