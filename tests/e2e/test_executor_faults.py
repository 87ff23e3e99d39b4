"""Failures and signals in one rank, through a test program that puts them where they are wanted."""

import os
import pathlib
import signal

import pytest

import harness

PROBE = harness.ESR.parent / "tests" / "probe"


def probe(*args, ranks=None, **options):
    return harness.run(harness.command(*args, ranks=ranks, program=PROBE), timeout=60, **options)


def hang(where, ranks):
    """Starts a job, and returns it with the process that is stuck in a task."""
    job = harness.start(harness.command("hang", where, 1, ranks=ranks, program=PROBE))
    return job, int(next(line for line in job.stdout if line.startswith("hanging")).split()[1])


@pytest.mark.parametrize("where, ranks", [("master", None), ("master", 3), ("worker", 3)])
def test_an_exception_in_one_rank_ends_the_job(where, ranks):
    message = probe("throw", where, ranks=ranks, status=1).stderr
    assert message.count("the task broke") == 1
    assert ("probe: rank " in message) == (where == "worker")


def test_bad_input_found_by_a_worker_gives_status_2():
    assert "probe: the input is wrong" in probe("refuse", "worker", ranks=2, status=2).stderr


@pytest.mark.parametrize("where, ranks, number", [
    ("master", None, signal.SIGINT), ("master", 2, signal.SIGTERM), ("worker", 3, signal.SIGUSR1)])
def test_a_signal_to_any_rank_stops_the_job_without_waiting_for_long_tasks(where, ranks, number):
    job, stuck = hang(where, ranks)
    os.kill(stuck, number)
    assert "stopped on request" in job.communicate(timeout=60)[1]
    assert job.returncode == 75


def test_ranks_end_when_mpirun_is_killed():
    job, _ = hang("worker", 2)
    ranks = harness.ranks_of(job)
    job.kill()
    job.communicate(timeout=60)
    assert len(ranks) == 2
    harness.wait_for(lambda: not any(map(harness.words_of, ranks.values())), timeout=60)


def test_without_a_launcher_mpi_is_not_started():
    job, stuck = hang("master", None)
    libraries = pathlib.Path(f"/proc/{stuck}/maps").read_text()
    job.kill()
    job.communicate()
    assert "libmpi" in libraries and "/mca_" not in libraries


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_threads_follow_the_pinning_unless_more_are_asked_for():
    one_core = {min(os.sched_getaffinity(0))}
    confined = probe("cores", "master", preexec_fn=lambda: os.sched_setaffinity(0, one_core))
    assert "workers 1\n" in confined.stdout
    # Where a core has two hardware threads, mpirun pins a rank to both.
    pinned = probe("cores", "master", ranks=1).stdout.split()
    assert pinned[1] == pinned[3]
    for where, ranks in ("master", 1), ("worker", 2):
        words = probe("cores", where, 2, ranks=ranks).stdout.split()
        assert min(int(words[at + 1]) for at, word in enumerate(words) if word == "cores") >= 2
