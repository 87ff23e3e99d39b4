"""One rule for what every command may replace, and writes that are whole or nothing."""

import fcntl
import os
import resource
import shutil
import signal

import h5py
import pytest

import harness

FAMILY = ["-s", "family.fasta", "-t", "family.treefile", "-m", "LG"]
CV = ["cv", *FAMILY, "--scheme", "sequence"]
# A command, and one of the files that it writes with -o out.
WRITERS = {
    "fit": (["fit", *FAMILY], "out.treefile"),
    "tree": (["tree", *FAMILY, "-b", 2], "out.contree"),
    "asr": (["asr", *FAMILY], "out.state"),
    "simulate": (["simulate", "run.h5", "--replicates", 3], "out.3.fasta"),
    "export": (["export", "run.h5"], "out"),
    "report": (["report", "run.h5"], "out"),
}
STORES = {
    "cv": CV,
    "accuracy": ["accuracy", "-t", "family.treefile", "-m", "JC2"],
    "simulate": ["simulate", "run.h5", "--refit", "Poisson", "--replicates", 2],
}
each_writer = pytest.mark.parametrize("words, name", WRITERS.values(), ids=WRITERS)


@pytest.fixture(scope="module")
def template(esr, tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("template")
    for path in (tiny.alignment, tiny.tree):
        shutil.copy(path, folder)
    esr(*CV, "-o", "run.h5", cwd=folder)
    return folder


@pytest.fixture(autouse=True)
def here(template, tmp_path, monkeypatch):
    shutil.copytree(template, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def refused(esr, here, *words, status=2, **options):
    before = contents(here)
    message = esr(*words, status=status, **options).stderr
    assert contents(here) == before
    return message


@each_writer
def test_a_command_replaces_only_its_own_unchanged_files(esr, here, words, name):
    path, command = here / name, [*words, "-o", "out"]
    path.write_text("from another program\n")
    path.chmod(0o640)
    message = refused(esr, here, *command)
    assert name in message and "--redo" in message
    esr(*command, "--redo")
    written = path.read_bytes()
    esr(*command)
    assert path.read_bytes() == written != b"from another program\n" and path.stat().st_mode & 0o777 == 0o640
    assert [path.name for path in here.glob(".*")] == [".out.esr"]
    path.write_bytes(written[:-1] + b" ")
    assert "has changed" in refused(esr, here, *command)


@each_writer
def test_a_failed_write_leaves_the_older_files(esr, here, words, name):
    esr(*words, "-o", "out")
    limit = (here / name).stat().st_size - 1
    assert "File too large" in refused(
        esr, here, *words, "-o", "out", status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))


def test_another_subcommands_files_are_kept(esr, here):
    esr("asr", *FAMILY, "-o", "out")
    assert "is from esr asr" in refused(esr, here, "fit", *FAMILY, "-o", "out")
    assert "may not match" in esr("fit", *FAMILY, "-o", "out", "--redo").stderr
    assert (here / "out.state").exists()


@pytest.mark.parametrize("words", [
    ["fit", *FAMILY, "-o", "family"], ["fit", *FAMILY, "-o", "link"], ["fit", *FAMILY, "-o", "hard"],
    [*CV, "-o", "family.fasta"], [*CV, "-m", "q.paml+G4", "-o", "q.paml"],
    [*CV, "--folds", "folds", "-o", "folds"], ["export", "run.h5", "-o", "./run.h5"],
    ["accuracy", "run.h5", "-o", "run.h5"], ["accuracy", "run.h5", "-o", "family.fasta"],
    ["simulate", "run.h5", "-o", "family"], ["asr", "run.h5", "-o", "family"],
    ["report", "run.h5", "-o", "family.fasta"]], ids=" ".join)
def test_not_even_redo_replaces_an_input(esr, here, words):
    (here / "link.treefile").symlink_to("family.treefile")
    os.link(here / "family.treefile", here / "hard.treefile")
    (here / "q.paml").write_text("".join("1 " * row + "\n" for row in range(1, 20)) + "0.05 " * 20)
    (here / "folds").write_text("seq01\t1\n")
    assert "is an input" in refused(esr, here, *words, "--redo")


def test_a_commands_own_file_is_kept_once_a_store_is_made_from_it(esr, here):
    esr("simulate", "run.h5", "-o", "it's mine")
    esr("cv", "-s", "it's mine.fasta", "--tree=it's mine.treefile", "-m", "LG", "-o", "sim.h5")
    assert "an input of the store" in refused(esr, here, "simulate", "sim.h5", "-o", "it's mine")


@pytest.mark.parametrize("words", STORES.values(), ids=STORES)
def test_redo_starts_a_store_again(esr, here, words):
    store, command = here / "out.h5", [*words, "-o", "out.h5"]
    store.write_text("notes")
    store.chmod(0o600)
    assert "--redo" in refused(esr, here, *command)
    esr(*command, "--redo")
    with h5py.File(store, "r+") as file:
        file["mine"] = 1
    refused(esr, here, *command, "--redo", "--tree-number", 9)
    for requeues, kept in (("1", True), ("0", False)):
        esr(*command, "--redo", env={**os.environ, "SLURM_RESTART_COUNT": requeues})
        with h5py.File(store, "r") as file:
            assert ("mine" in file) == kept
    assert store.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("words, more, edited", [
    (["tree", *FAMILY], ["-b", 2], "out.contree"),
    (["asr", *FAMILY], ["--joint", "--samples", 1], "out.joint.tsv"),
    (["simulate", "run.h5"], ["--replicates", 3], "out.2.fasta")], ids=["tree", "asr", "simulate"])
def test_stale_siblings_go_unless_they_were_edited(esr, here, words, more, edited):
    esr(*words, "-o", "out")
    few = set(contents(here))
    esr(*words, *more, "-o", "out")
    (here / edited).write_text("mine")
    assert f"may not match the new files: {edited}" in esr(*words, "-o", "out").stderr
    assert set(contents(here)) == few | {edited}


def test_links_and_streams_are_written_through(esr, here):
    expected = esr("export", "run.h5").stdout
    (here / "far").mkdir()
    (here / "link").symlink_to("far/cells.tsv")
    for _ in range(2):
        esr("export", "run.h5", "-o", "link")
    assert (here / "link").is_symlink() and contents(here / "far") == {"cells.tsv": expected.encode()}
    assert esr("export", "run.h5", "-o", "/dev/stdout").stdout == expected
    harness.run(["sh", "-c", 'echo first > log; "$0" export run.h5 -o /dev/stdout >> log', harness.ESR])
    assert (here / "log").read_text() == "first\n" + expected


def test_a_tree_store_resumes_without_the_record_of_its_files(esr, here):
    command = ["tree", "-s", "family.fasta", "-m", "LG", "-o", "out", "-b"]
    esr(*command, 2)
    (here / ".out.esr").unlink()
    esr("cv", "-s", "family.fasta", "-m", "LG", "--exact", "--scheme", "sequence", "-o", "out.h5")
    esr(*command, 3)
    assert len((here / "out.boottrees").read_text().splitlines()) == 3
    (here / ".out.esr").unlink()
    shutil.copy(here / "family.treefile", here / "out.treefile")
    assert "no record" in refused(esr, here, *command, 3)


@pytest.mark.parametrize("step", [1, 2, 5, 12])
def test_a_kill_while_the_files_move_is_mended_by_the_next_run(esr, here, step):
    if not shutil.which("strace") or harness.run(["strace", "true"], status=None).returncode != 0:
        pytest.skip("strace is absent or may not trace")
    command = ["asr", "run.h5", "-o", "out"]
    esr(*command)
    whole = contents(here)
    harness.run(["strace", "-f", "-o", os.devnull, "-e", "trace=/^rename", "-e",
                 f"inject=/^rename:signal=KILL:when={step}", *harness.command(*command, "--midpoint")],
                status=-signal.SIGKILL)
    esr(*command)
    assert contents(here) == whole


@pytest.mark.parametrize("lock, words", [
    ("run.h5.esr-lock", [*CV, "-o", "run.h5", "--redo"]),
    ("run.h5.esr-lock", ["export", "copy.h5", "-o", "run.h5", "--redo"]),
    (".out.esr-lock", ["fit", *FAMILY, "-o", "out"])])
def test_a_posix_lock_keeps_a_second_job_out(esr, here, lock, words):
    esr(*CV, "-o", "copy.h5")
    before = (here / "run.h5").read_bytes()
    with open(here / lock, "w") as held:
        fcntl.lockf(held, fcntl.LOCK_EX)
        assert "another job" in esr(*words, status=1).stderr
    assert (here / "run.h5").read_bytes() == before and not (here / "out.treefile").exists()


@pytest.mark.parametrize("folder", [".", "..", "./", "sub/."])
def test_a_folder_is_no_prefix(esr, tiny, tmp_path, folder):
    (tmp_path / "sub" / "sub").mkdir(parents=True)
    for command in ["tree", "-s", tiny.alignment], ["asr", *tiny.args], ["fit", *tiny.args]:
        assert "needs a prefix" in esr(*command, "-o", folder, cwd=tmp_path / "sub", status=2).stderr
    assert [path.name for path in (tmp_path / "sub").rglob("*")] == ["sub"]
