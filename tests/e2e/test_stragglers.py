"""Frozen and slow workers, in a test program that picks the moment. test_ranks.py has the real one."""

import os
import time

import pytest

import harness

STRAGGLER = harness.ESR.parent / "tests" / "straggler"
ROLES = [("shared", 2), ("shared", 4), ("own", 4)]


def outcomes(how, *more, roles=ROLES):
    """The jobs mostly wait, so they run side by side."""
    jobs = []
    for role, ranks in roles:
        jobs.append(harness.start(harness.command(how, role, *more, ranks=ranks, program=STRAGGLER)))
        time.sleep(0.5)  # Launchers that start together can collide in making their folders.
    try:
        return [(*job.communicate(timeout=120), job.returncode, ranks - 1)
                for job, (_, ranks) in zip(jobs, roles)]
    finally:
        for job in jobs:
            job.terminate()


@pytest.mark.parametrize("how", ["context", "task"])
def test_a_frozen_workers_task_is_dealt_again_and_the_job_ends_well(how):
    for output, errors, status, victim in outcomes(how):
        assert status == 0 and "victim answered 0" in output
        assert errors.count("does not answer") == 1 and f"without an answer from rank {victim}\n" in errors


def test_a_worker_that_freezes_at_the_end_leaves_the_status_as_it_is():
    for output, errors, status, victim in outcomes("end", 75):
        assert status == 75 and f"without an answer from rank {victim}\n" in errors


def test_a_rank_that_freezes_inside_mpi_cannot_keep_the_job(tmp_path, monkeypatch):
    (tmp_path / "status").touch()
    monkeypatch.setenv("ESR_STATUS_FILE", str(tmp_path / "status"))
    [(_, errors, _, _)] = outcomes("finalize", roles=ROLES[:1])
    assert "as MPI does not end" in errors and (tmp_path / "status").read_text() == "0\n"


def test_a_worker_that_wakes_gets_tasks_again_and_its_late_result_is_dropped():
    for output, errors, status, _ in outcomes("wake"):
        assert status == 0 and "victim answered 0" in output and "without an answer" not in errors


def test_a_task_that_is_stuck_in_a_live_worker_is_dealt_again():
    for output, errors, status, victim in outcomes("stuck"):
        assert status == 0 and "victim answered 0" in output
        assert f"rank {victim} on" in errors and "is slow" in errors and "without an answer" not in errors


def test_a_task_that_is_merely_long_is_not_repeated():
    [(output, errors, status, _)] = outcomes("long", roles=ROLES[2:])
    if "is slow" in errors and os.getloadavg()[0] > 3 * len(os.sched_getaffinity(0)):
        pytest.skip("the machine is so busy that the worker may have been slow indeed")
    assert status == 0 and "victim answered 1" in output and "other ranks" not in errors
