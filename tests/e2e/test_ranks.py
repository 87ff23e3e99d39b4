"""The real program under mpirun: the same bits, the right exit status, and clean stops."""

import os
import pty
import signal
import subprocess

import h5py
import pytest

import harness

STUDY = ["-m", "LG+FO+G4", "-m", "Poisson+F+I", "--scheme", "site,sequence,sequence-refit,column"]


@pytest.fixture(scope="module")
def plain(tiny, tmp_path_factory):
    """The store and the output of one thread."""
    store = tmp_path_factory.mktemp("plain") / "run.h5"
    return store, harness.esr("cv", *tiny.args, *STUDY, "-T", 1, "-o", store).stdout


@pytest.mark.parametrize("ranks, threads", [(None, 3), (1, 0), (2, 0), (3, 2), (5, 0)])
def test_ranks_and_threads_store_the_same_bits(esr, tiny, plain, tmp_path, ranks, threads):
    options = ["-T", threads] if threads else []
    done = esr("cv", *tiny.args, *STUDY, *options, "-o", tmp_path / "run.h5", ranks=ranks)
    harness.assert_same_bits(tmp_path / "run.h5", plain[0])
    assert done.stdout == plain[1]


@pytest.mark.parametrize("ranks, threads", [(None, 1), (2, 1), (2, 2), (3, 1), (5, 2)])
def test_a_reducer_on_its_own_rank_stores_the_same_bits(esr, tiny, plain, tmp_path, ranks, threads):
    done = esr("cv", *tiny.args, *STUDY, "-T", threads, "--reducer", "own", "-o", tmp_path / "run.h5",
               ranks=ranks)
    harness.assert_same_bits(tmp_path / "run.h5", plain[0])
    assert done.stdout == plain[1]
    assert ("too few ranks" in done.stderr) == (((ranks or 1) - 1) * threads < 2)


def test_an_unknown_place_for_the_reducer_is_refused(esr, tiny):
    assert "neither own nor shared" in esr("fit", *tiny.args, "--reducer", 3, status=2).stderr


@pytest.mark.parametrize("ranks", [1, 3])
def test_bad_input_is_reported_once_and_leaves_no_store(esr, tiny, tmp_path, ranks):
    ragged = tmp_path / "ragged.fasta"
    ragged.write_text(tiny.alignment.read_text().rstrip()[:-1])
    done = esr("cv", "-s", ragged, "-t", tiny.tree, "-o", tmp_path / "run.h5", ranks=ranks, status=2)
    assert done.stderr.count("ragged.fasta") == 1
    assert list(tmp_path.iterdir()) == [ragged]


@pytest.mark.parametrize("limit", ["soon", "1:30", "-5", "0", "1e99", "2 weeks", "1:00:00x"])
def test_a_time_limit_that_is_unclear_is_refused(esr, tiny, limit):
    assert "--time-limit" in esr("fit", *tiny.args, f"--time-limit={limit}", status=2).stderr


@pytest.mark.parametrize("limit", ["600", "10m", "1.5h", "2 d", "0:10:00", "1-00:00:00"])
def test_a_distant_time_limit_does_not_stop_the_run(esr, tiny, limit):
    esr("fit", *tiny.args, "-m", "LG", "--time-limit", limit)


def interrupt(study, store, ranks, rank, number, *options):
    """Signals one rank, or else the command itself, once it has stored new cells."""
    before = harness.cells_done(store)
    job = harness.start(harness.command("cv", *study.args, *options, "-T", 1, "-o", store, ranks=ranks))
    harness.wait_for(lambda: harness.cells_done(store) > before)
    seen = harness.cells_done(store)
    os.kill(job.pid if rank is None else harness.ranks_of(job)[rank], number)
    message = job.communicate(timeout=60)[1]

    path = "models/LG+FO+G4/site/"
    with h5py.File(store, "r") as found, h5py.File(study.store, "r") as whole:
        done = found[path + "done"][()] == 1
        assert done.sum() >= seen
        assert (found[path + "probabilities"][()][done] == whole[path + "probabilities"][()][done]).all()
    return job.returncode, message


@pytest.mark.parametrize("ranks, rank, number", [
    (None, None, signal.SIGINT), (None, None, signal.SIGTERM), (None, None, signal.SIGUSR1),
    (2, None, signal.SIGUSR1), (2, 1, signal.SIGTERM)])
def test_a_signal_saves_and_says_how_to_go_on(long_study, tmp_path, ranks, rank, number):
    status, message = interrupt(long_study, tmp_path / "run.h5", ranks, rank, number)
    assert status == 75 and "repeat the same command" in message


def test_a_run_survives_its_time_limit_and_the_death_of_each_rank(esr, long_study, tmp_path):
    store = tmp_path / "run.h5"
    stopped = esr("cv", *long_study.args, "-o", store, "--time-limit", "0.2s", ranks=2, status=75)
    assert "repeat the same command" in stopped.stderr
    for rank in 0, 1:  # Rank 0 is both dealer and reducer.
        status, message = interrupt(long_study, store, 2, rank, signal.SIGKILL)
        assert status == 128 + signal.SIGKILL and f"rank {rank}" in message
    esr("cv", *long_study.args, "-o", store, ranks=3)
    harness.assert_same_bits(store, long_study.store)


@pytest.mark.parametrize("ranks, rank, number", [(3, 0, signal.SIGKILL), (3, 1, signal.SIGKILL),
                                                 (5, 0, signal.SIGKILL), (4, 1, signal.SIGUSR1)])
def test_the_death_of_the_reducer_or_the_dealer_loses_no_cell(esr, long_study, tmp_path, ranks, rank, number):
    store = tmp_path / "run.h5"
    status, message = interrupt(long_study, store, ranks, rank, number, "--reducer", "own")
    assert status == (128 + number if number == signal.SIGKILL else 75)
    assert (f"rank {rank}" if number == signal.SIGKILL else "repeat the same command") in message
    if ranks == 3 and rank == 0:
        esr("cv", *long_study.args, "-o", store, "--reducer", "own", ranks=4)
        harness.assert_same_bits(store, long_study.store)


@pytest.mark.parametrize("options, ranks", [([], 2), (["--reducer", "own"], 4)])
def test_a_run_with_a_frozen_worker_stores_the_same_bits(long_study, tmp_path, options, ranks):
    store = tmp_path / "run.h5"
    job = harness.start(harness.command("cv", *long_study.args, *options, "-T", 1, "-o", store, ranks=ranks))
    try:
        harness.wait_for(lambda: harness.cells_done(store))
        os.kill(harness.ranks_of(job)[ranks - 1], signal.SIGSTOP)
        output, errors = job.communicate(timeout=300)
    finally:
        job.terminate()
    assert job.returncode == 0 and "does not answer" in errors
    assert output == harness.esr("summary", store).stdout
    harness.assert_same_bits(store, long_study.store)


def test_a_terminal_shows_the_time_left(long_study, tmp_path):
    screen, terminal = pty.openpty()
    job = subprocess.Popen(harness.command("cv", *long_study.args, "-T", 1, "-o", tmp_path / "run.h5"),
                           stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=terminal)
    os.close(terminal)
    shown = b""
    while b" s left" not in shown:  # Reading fails once the program has ended.
        shown += os.read(screen, 1000)
    job.send_signal(signal.SIGUSR1)
    job.wait(timeout=60)
    os.close(screen)
    assert b"\r\x1b[Kcross-validating: " in shown


REMOTE_SHELL = """#!/bin/sh
host=$1
shift
exec ip netns exec "$host" unshare --uts sh -c "hostname $host; $*"
"""


def test_two_hosts_store_the_same_bits(network_namespace, tiny, plain, tmp_path):
    hosts = [network_namespace("a"), network_namespace("b")]
    harness.run(f"ip -n {hosts[0]} link add name wire type veth peer name wire netns {hosts[1]}".split())
    for number, host in enumerate(hosts, 1):
        harness.run(["ip", "-n", host, "address", "add", f"10.99.0.{number}/24", "dev", "wire"])
        harness.run(["ip", "-n", host, "link", "set", "wire", "up"])
    shell = tmp_path / "remote-shell"
    shell.write_text(REMOTE_SHELL)
    shell.chmod(0o755)

    def bytes_sent():
        return int(harness.run([shell, hosts[1], "cat /sys/class/net/wire/statistics/tx_bytes"]).stdout)

    def mpirun(*words):
        before = bytes_sent()
        harness.run([shell, hosts[0], "mpirun", "--host", f"{hosts[0]}:1,{hosts[1]}:2", "--bind-to", "none",
                     "--mca", "plm_rsh_agent", shell, "--mca", "btl_tcp_if_include", "10.99.0.0/24",
                     "--mca", "oob_tcp_if_include", "10.99.0.0/24", harness.ESR, *words])
        return bytes_sent() - before

    start_up = mpirun("--version")
    for place in "shared", "own":
        study = mpirun("cv", *tiny.args, *STUDY, "-T", 1, "--reducer", place, "-o", tmp_path / f"{place}.h5")
        harness.assert_same_bits(tmp_path / f"{place}.h5", plain[0])
        assert study > start_up + 20_000, "the second host sent no results"
