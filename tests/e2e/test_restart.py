"""Resuming, extending and refusing stores, and the faults that a store must survive."""

import io
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
import types

import h5py
import numpy as np
import pandas as pd
import pytest

import harness

MODEL = "LG+F+G4"
SITE = f"models/{MODEL}/site"


@pytest.fixture(scope="module")
def cv(tiny):
    return ["cv", *tiny.args, "-m", MODEL, "--totals"]


@pytest.fixture(scope="module")
def whole(esr, cv, tmp_path_factory):
    path = tmp_path_factory.mktemp("whole") / "whole.h5"
    esr(*cv, "-o", path)
    return path


@pytest.fixture(scope="module")
def part(esr, cv, tmp_path_factory):
    path = tmp_path_factory.mktemp("part") / "part.h5"
    esr(*cv, "--scheme", "site", "--columns", "1-9,30", "--sequences", "seq02,seq05", "-o", path)
    return path


@pytest.fixture
def store(whole, tmp_path):
    return shutil.copy(whole, tmp_path / "run.h5")


@pytest.fixture
def paused_job(long_study, tmp_path):
    """A job that has stored some cells, and is held still: .process and .store."""
    store = tmp_path / "running.h5"
    process = harness.start(harness.command("cv", *long_study.args, "-T", 1, "-o", store))
    try:
        harness.wait_for(lambda: harness.cells_done(store))
        process.send_signal(signal.SIGSTOP)
        yield types.SimpleNamespace(process=process, store=store)
    finally:
        process.kill()
        process.wait()


def damage(store, dataset, byte=0):
    with h5py.File(store, "r") as file:
        offset = file[dataset].id.get_offset() + byte
    with open(store, "r+b") as file:
        old = os.pread(file.fileno(), 1, offset)[0]
        os.pwrite(file.fileno(), bytes([old ^ 0x40]), offset)


def assert_done_cells_right(store, whole):
    with h5py.File(store, "r") as found, h5py.File(whole, "r") as expected:
        for label, model in found["models"].items():
            for scheme in {"site", "sequence"} & set(model):
                done = model[scheme]["done"][:] != 0
                for name in ("probabilities", "steps", "error_estimate", "converged", "checksums"):
                    wanted = expected["models"][label][scheme][name]
                    assert (model[scheme][name][:][done] == wanted[:][done]).all()


def test_a_finished_store_is_left_alone_even_when_everything_has_moved(esr, tiny, store, tmp_path):
    before = store.read_bytes()
    shutil.copy(tiny.tree, tmp_path / "other.nwk")
    (tmp_path / "other.fa").write_text(tiny.alignment.read_text(), newline="\r\n")
    done = esr("cv", "-s", "other.fa", "-t", "other.nwk", "-m", MODEL, "-o", "run.h5", cwd=tmp_path)
    assert "already holds all 360 cells" in done.stderr and done.stdout == esr("summary", store).stdout
    assert store.read_bytes() == before and [path.name for path in tmp_path.glob("run*")] == ["run.h5"]


def test_widening_and_adding_compute_only_what_is_new(esr, cv, whole, part, tmp_path):
    store = shutil.copy(part, tmp_path / "run.h5")
    store.chmod(0o600)
    (tmp_path / "link.h5").symlink_to(store)
    assert json.loads(esr("summary", store, "--json").stdout)["partial"]
    with h5py.File(store, "r+") as file:
        assert file["summary/partial"][()] == 1
        file["notes"] = [1, 2, 3]
    done = esr(*cv, "-o", tmp_path / "link.h5")
    assert "0 full fits" in done.stderr and "340 of 360 cells" in done.stderr
    harness.assert_same_bits(store, whole)

    more = ["-m", "Poisson", "--scheme", "site,sequence,column"]
    done = esr(*cv, *more, "-o", store)
    assert "1 full fit," in done.stderr and "720 of 1080 cells" in done.stderr
    esr(*cv, *more, "-o", tmp_path / "at-once.h5")
    harness.assert_same_bits(store, tmp_path / "at-once.h5")
    with h5py.File(store, "r") as file:
        assert list(file["notes"]) == [1, 2, 3] and len(file.attrs["history"].splitlines()) == 3
    assert store.stat().st_mode & 0o777 == 0o600 and (tmp_path / "link.h5").is_symlink()


@pytest.mark.parametrize("change, cause", [
    ("residue", "column 1 of 'seq01'"), ("name", "named 'other'"), ("length", "branch lengths"),
    ("topology", "topology"), ("--exact", "without --exact"), ("--alphabet=3di", "--alphabet protein"),
    ("--fixed-branches", "without --fixed-branches")])
def test_other_inputs_are_refused_by_name(esr, tiny, store, tmp_path, change, cause):
    fasta, tree = tiny.alignment.read_text(), tiny.tree.read_text()
    if change == "residue":
        start = fasta.index("\n") + 1
        fasta = fasta[:start] + ("W" if fasta[start] != "W" else "A") + fasta[start + 1:]
    elif change == "name":
        fasta, tree = fasta.replace("seq03", "other"), tree.replace("seq03", "other")
    elif change == "length":
        tree = tree.replace(":0.", ":1.", 1)
    elif change == "topology":
        tree = tree.replace("seq01", "x").replace("seq06", "seq01").replace("x", "seq06")
    (tmp_path / "a").write_text(fasta)
    (tmp_path / "t").write_text(tree)
    before = store.read_bytes()
    options = [change] if change.startswith("-") else []
    done = esr("cv", "-s", tmp_path / "a", "-t", tmp_path / "t", "-m", MODEL, *options, "-o", store, status=2)
    assert cause in done.stderr and store.read_bytes() == before


def write_matrix(path, rate):
    path.write_text("".join(f"{rate} " * row + "\n" for row in range(1, 20)) + "0.05 " * 19 + "0.05\n")


def test_a_matrix_file_counts_by_its_content(esr, tiny, tmp_path):
    command = ["cv", *tiny.args, "--scheme", "sequence", "-o", tmp_path / "run.h5", "-m"]
    write_matrix(tmp_path / "q.paml", 1)
    esr(*command, f"{tmp_path}/q.paml+G4")
    shutil.copy(tmp_path / "q.paml", tmp_path / "renamed.paml")
    assert "already holds" in esr(*command, "renamed.paml+G4", cwd=tmp_path).stderr
    (tmp_path / "q.paml").write_text("2" + (tmp_path / "q.paml").read_text()[1:])
    assert "has changed" in esr(*command, f"{tmp_path}/q.paml+G4", status=2).stderr
    with h5py.File(tmp_path / "run.h5", "r") as file:
        assert [label[:10] for label in file["models"]] == ["q.paml+G4-"]


def test_a_model_that_cannot_explain_the_data_leaves_nothing_behind(esr, tiny, cv, whole, store, tmp_path):
    write_matrix(tmp_path / "q.paml", 0)
    (tmp_path / "q.paml").write_text("1" + (tmp_path / "q.paml").read_text()[1:])
    esr("cv", *tiny.args, "-m", tmp_path / "q.paml", "-o", tmp_path / "new.h5", status=2)
    assert not list(tmp_path.glob("new.h5*"))
    esr(*cv, "-m", tmp_path / "q.paml", "-o", store, status=2)
    esr(*cv, "-o", store)
    harness.assert_same_bits(store, whole)


def test_damage_is_found_and_computed_again(esr, cv, whole, store):
    for dataset, byte in (("probabilities", 565), ("steps", 200), ("checksums", 360), ("done", 179)):
        damage(store, f"{SITE}/{dataset}", byte)
    assert "4 damaged cells" in esr("summary", store).stdout
    assert len(esr("export", store, "--scheme", "site").stdout.splitlines()) == 1 + 176
    assert "4 of 360 cells" in esr(*cv, "-o", store).stderr
    harness.assert_same_bits(store, whole)

    for dataset in (f"models/{MODEL}/fit/alpha", f"{SITE}/statistics/total/true_lnp"):
        damage(store, dataset)
        esr(*cv, "-o", store)
        harness.assert_same_bits(store, whole)


@pytest.mark.parametrize("kind", ["empty", "text", "cut", "foreign", "newer", "inputs", "hollow"])
def test_what_is_not_a_whole_store_is_refused_and_left_untouched(esr, cv, store, tmp_path, kind):
    if kind in ("empty", "text", "cut"):
        store.write_bytes({"empty": b"", "text": b">a\nARND\n", "cut": store.read_bytes()[:-100]}[kind])
    elif kind == "inputs":
        damage(store, "alignment/residues")
    else:
        with h5py.File(store, "w" if kind == "foreign" else "r+") as file:
            file.attrs["format_version"] = 2 if kind == "newer" else 1
            if kind == "hollow":
                del file[f"{SITE}/checksums"]
    before = store.read_bytes()
    for command in ([*cv, "-o", store], ["summary", store], ["export", store]):
        message = esr(*command, status=2).stderr
        assert ("newer esr" if kind == "newer" else "esr store") in message and message.count("\n") == 1
    assert store.read_bytes() == before and list(tmp_path.iterdir()) == [store]


def test_a_folder_or_a_missing_folder_is_refused(esr, cv, tmp_path):
    assert "not a file" in esr(*cv, "-o", tmp_path, status=2).stderr
    assert "does not exist" in esr(*cv, "-o", tmp_path / "no" / "run.h5", status=2).stderr


def test_an_open_reader_does_not_block_a_restart(esr, cv, whole, part, tmp_path):
    store = shutil.copy(part, tmp_path / "run.h5")
    with h5py.File(store, "r") as held:
        esr(*cv, "-o", store)
        assert held[f"{SITE}/done"][:].sum() == 20
    harness.assert_same_bits(store, whole)


@pytest.mark.parametrize("reader", [[sys.executable, "read_store.py"], ["Rscript", "read_store.R"]],
                         ids=["python", "r"])
def test_the_examples_read_finished_and_running_jobs(esr, whole, paused_job, reader):
    if not shutil.which(reader[0]):
        pytest.skip("R is not installed")
    for path in (whole, paused_job.store):
        done = harness.run([reader[0], harness.ROOT / "examples" / reader[1], path])
        found = pd.read_csv(io.StringIO(done.stdout), sep="\t")
        expected = json.loads(esr("summary", path, "--json").stdout)
        assert expected["partial"] == (path != whole)
        totals = {(model["label"], scheme): result["total"] for model in expected["models"]
                  for scheme, result in model["schemes"].items()}
        assert sorted(zip(found.model, found.scheme)) == sorted(totals)
        for row in found.itertuples():
            assert row.residues == totals[row.model, row.scheme]["residues"]
            assert row.true_lnp == pytest.approx(totals[row.model, row.scheme]["true_lnp"], abs=1e-5)


def test_a_second_job_is_turned_away_and_the_first_goes_on(esr, paused_job, long_study):
    assert "another job" in esr("cv", *long_study.args, "-o", paused_job.store, status=1).stderr
    assert "partial" in esr("summary", paused_job.store).stdout
    paused_job.process.send_signal(signal.SIGCONT)
    assert paused_job.process.wait(timeout=300) == 0
    harness.assert_same_bits(paused_job.store, long_study.store)


def test_a_write_that_fails_mid_run_ends_it_and_loses_nothing(paused_job, long_study):
    before = harness.cells_done(paused_job.store)
    resource.prlimit(paused_job.process.pid, resource.RLIMIT_FSIZE, (1000, 1000))
    paused_job.process.send_signal(signal.SIGCONT)
    _, errors = paused_job.process.communicate(timeout=300)
    assert paused_job.process.returncode == 1 and "cannot write the store: File too large" in errors
    assert harness.cells_done(paused_job.store) >= before > 0
    assert_done_cells_right(paused_job.store, long_study.store)


@pytest.mark.parametrize("limit", [0, 3000, 40000])
def test_a_write_that_fails_during_creation_leaves_no_file(esr, cv, tmp_path, limit):
    done = esr(*cv, "-o", tmp_path / "run.h5", status=1,
               preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert "cannot write the store: File too large" in done.stderr and not list(tmp_path.iterdir())


def test_a_full_disk_is_refused_and_loses_nothing(cv, part, tmp_path):
    mount = ["unshare", "--mount", "sh", "-c"]
    if harness.run([*mount, 'mount -t tmpfs none "$0"', tmp_path], status=None).returncode != 0:
        pytest.skip("mounting a small disk needs root")
    script = (f'mount -t tmpfs -o size={part.stat().st_size + 20000} none "$0" && cp "$1" "$0/run.h5" && '
              'part=$1 && shift && { "$@"; echo $?; cmp "$part" "$0/run.h5" && ls "$0"; }')
    done = harness.run([*mount, script, tmp_path, part, *harness.command(*cv, "-o", tmp_path / "run.h5")])
    assert "no space left" in done.stderr and done.stdout.split() == ["1", "run.h5"]


def test_a_read_only_folder_is_refused_but_can_be_read(cv, store, tmp_path):
    as_user = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] if os.geteuid() == 0 else []
    tmp_path.chmod(0o555)
    try:
        done = harness.run([*as_user, *harness.command(*cv, "-o", tmp_path / "new.h5")], status=1)
        assert "cannot write the store: Permission denied" in done.stderr
        harness.run([*as_user, *harness.command("summary", store)])
    finally:
        tmp_path.chmod(0o755)


def test_a_stopped_fit_goes_on_to_the_same_bits(esr, long_study, tmp_path):
    command = ["cv", *long_study.family.args, "-m", "GTR20+FO+G4", "--scheme", "sequence", "-T", 1, "-o"]
    esr(*command, tmp_path / "whole.h5")
    store = tmp_path / "run.h5"

    def stop_inside_the_fit(delay):
        store.unlink(missing_ok=True)
        process = harness.start(harness.command(*command, store))
        harness.wait_for(store.exists, pause=0.002)
        time.sleep(delay)
        process.terminate()
        process.communicate(timeout=300)
        with h5py.File(store, "r") as file:
            return process.returncode == 75 and "checkpoints" in file and not file[
                "models/GTR20+FO+G4/fit/complete"][()]

    assert any(stop_inside_the_fit(0.02 * 1.5**step) for step in list(range(12)) * 5)
    assert "unfinished" in esr("summary", store).stdout
    assert "goes on from its checkpoint" in esr(*command, store).stderr
    harness.assert_same_bits(store, tmp_path / "whole.h5")
    with h5py.File(store, "r") as file:
        assert "checkpoints" not in file


def kill_after_a_while(command, _store, draw, seconds):
    process = harness.start(command)
    try:
        process.communicate(timeout=draw.uniform(0, seconds))
    except subprocess.TimeoutExpired:
        process.kill()
        process.communicate()
    return process.returncode


def kill_at_a_system_call(command, store, draw, _seconds):
    """Before one of the writes to the store itself, or a write, sync or rename of any file."""
    call, most, paths = draw.choice([("pwrite64", 64, ["-P", store]), ("pwrite64", 16, ["-P", store]),
                                     ("pwrite64", 520, []), ("fdatasync", 12, []), ("/^rename", 2, [])])
    inject = f"inject={call}:signal=KILL:when={draw.randint(1, most)}"
    return harness.run(["strace", "-f", "-o", os.devnull, *paths, "-e", f"trace={call}", "-e", inject,
                        *command], status=None).returncode


@pytest.mark.parametrize("kill", [kill_after_a_while, kill_at_a_system_call])
def test_kill_sweep(esr, cv, whole, part, tmp_path, kill):
    """ESR_KILLS=200 makes it the long sweep."""
    if kill is kill_at_a_system_call and (
            not shutil.which("strace") or harness.run(["strace", "true"], status=None).returncode != 0):
        pytest.skip("strace is absent or may not trace")
    store, draw = tmp_path / "run.h5", random.Random(1)
    started = time.monotonic()
    esr(*cv, "-o", store)
    seconds = time.monotonic() - started
    left = []
    while len(left) < int(os.environ.get("ESR_KILLS", 20)) // 2:
        store.unlink()
        extending = draw.random() < 0.5
        if extending:
            shutil.copy(part, store)
        status = kill(harness.command(*cv, "-o", store), store, draw, seconds)
        assert status in (0, -signal.SIGKILL)
        if status == 0:
            continue
        left.append(harness.cells_done(store) if store.exists() else -1)
        assert not extending or left[-1] >= 20
        if store.exists():
            assert_done_cells_right(store, whole)
        assert "damaged" not in esr(*cv, "-o", store).stderr
        harness.assert_same_bits(store, whole)
        assert list(tmp_path.iterdir()) == [store]
    print("cells left by each kill (-1: no store), and how often:", *np.unique(left, return_counts=True))
