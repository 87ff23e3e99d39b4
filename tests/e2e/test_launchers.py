"""A lone process runs whatever started it, and copies that cannot reach each other do no work."""

import os
import shutil
import socket

import pytest

import harness

STEP = dict(SLURM_JOB_ID="5", SLURM_JOBID="5", SLURM_STEP_ID="0", SLURM_STEPID="0", SLURM_PROCID="0",
            SLURM_NODELIST=socket.gethostname())


@pytest.mark.parametrize("variables", [
    dict(SLURM_NTASKS="1", PMI_RANK="0", PMI_SIZE="1"),
    dict(SLURM_NTASKS="1", PMI_RANK="0"),
    dict(SLURM_NTASKS="8", SLURM_STEP_NUM_TASKS="1", PMIX_RANK="0", PMIX_NAMESPACE="slurm.pmix.5.0"),
    dict(SLURM_NTASKS="8")])
def test_the_shell_of_a_step_with_one_task_runs_commands(esr, tiny, variables):
    done = esr("fit", *tiny.args, "-m", "LG", env=os.environ | STEP | variables)
    assert (done.stdout, done.stderr) == (esr("fit", *tiny.args, "-m", "LG").stdout, "")


def test_mpirun_within_such_a_shell_still_shares_the_job(esr):
    shell = dict(os.environ, PMI_RANK="0", PMI_SIZE="1")
    assert esr("--version", ranks=2, env=shell).stdout.count("esr") == 1


@pytest.mark.skipif(not shutil.which("mpiexec.hydra"), reason="MPICH's launcher is not installed")
def test_copies_from_another_mpis_launcher_refuse_to_work(tiny, tmp_path):
    def hydra(copies, status):
        return harness.run(["mpiexec.hydra", "-n", copies, harness.ESR, "fit", *tiny.args, "-m", "LG", "-o",
                            tmp_path / "out"], status)

    refused = hydra(2, status=1)
    assert "another MPI" in refused.stderr and "Open MPI" in refused.stderr
    assert "Log-likelihood" not in refused.stdout and list(tmp_path.iterdir()) == []
    assert hydra(1, status=0).stdout.count("Log-likelihood") == 1
