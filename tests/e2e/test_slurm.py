"""The shipped job scripts under a real Slurm, which runs in a network namespace of its own."""

import os
import pathlib
import re
import shutil
import signal
import socket
import subprocess
import tempfile

import pytest

import harness

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
TmpFS={folder}
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
NodeName={host} NodeAddr=127.0.0.1 CPUs=16 RealMemory=64000
PartitionName=all Nodes={host} Default=YES
"""


class Cluster:
    def __init__(self, namespace, folder):
        self.namespace, self.folder = namespace, folder
        self.inside = ["ip", "netns", "exec", namespace]
        self.environment = dict(os.environ, SLURM_CONF=str(folder / "slurm.conf"), ESR=str(harness.ESR),
                                OMPI_MCA_oob_tcp_if_include="lo")
        self.daemons = []

    def start(self, *words):
        with open(self.folder / f"{words[0]}.log", "w") as log:
            self.daemons.append(subprocess.Popen([*self.inside, *words], env=self.environment, stdout=log,
                                                 stderr=log, stdin=subprocess.DEVNULL))

    def run(self, *words, status=0, **variables):
        return harness.run([*self.inside, *words], status, env=self.environment | variables).stdout.strip()

    def show(self, job):
        return dict(re.findall(r"(\w+)=(\S*)", self.run("scontrol", "show", "job", job)))

    def programs(self, store):
        """The esr processes that work on this store."""
        found = []
        for process in harness.run(["ip", "netns", "pids", self.namespace]).stdout.split():
            words = harness.words_of(process)
            if words[:1] == [str(harness.ESR)] and str(store) in words:
                found.append(int(process))
        return found


@pytest.fixture
def cluster(network_namespace):
    namespace = network_namespace("slurm")
    if not all(map(shutil.which, ["munged", "slurmctld", "slurmd"])):
        pytest.skip("slurm-wlm and munge are not installed")
    # Sockets need short paths.
    with tempfile.TemporaryDirectory(prefix="slurm") as name:
        folder = pathlib.Path(name)
        cluster = Cluster(namespace, folder)
        # Name resolution wants an address other than 127.0.0.1.
        cluster.run("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
        (folder / "slurm.conf").write_text(
            CONFIGURATION.format(folder=folder, host=socket.gethostname().split(".")[0]))
        # No cgroup is used. Left to itself, slurmd would look for them, and ask systemd for one.
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (folder / "spool").mkdir()
        folder.chmod(0o755)
        cluster.run("mungekey", "--create", f"--keyfile={folder}/munge.key")
        paths = [f"--{option}={folder}/munge.{option}" for option in ("socket", "pid-file", "seed-file")]
        cluster.start("munged", "--foreground", f"--key-file={folder}/munge.key", *paths)
        try:
            harness.wait_for((folder / "munge.socket").exists)
            cluster.start("slurmctld", "-D")
            cluster.start("slurmd", "-D")
            harness.wait_for(lambda: cluster.run("sinfo", "-ho", "%t", status=None) == "idle", 60, 0.2)
            yield cluster
        finally:
            for daemon in reversed(cluster.daemons):
                daemon.kill()
                daemon.wait()
            for log in folder.glob("*.log"):
                print(log.name, log.read_text()[-3000:], sep="\n")


def is_pending(process, number):
    mask = re.search(r"ShdPnd:\s*(\w+)", pathlib.Path(f"/proc/{process}/status").read_text())[1]
    return int(mask, 16) >> (number - 1) & 1


def test_jobs_are_signalled_requeued_and_finished_with_the_same_bits(cluster, long_study, tmp_path):
    def submit(script, options, *args, **variables):
        return cluster.run("sbatch", "--parsable", "--cpus-per-task=1", f"--chdir={tmp_path}", *options,
                           harness.ROOT / "slurm" / script, *args, **variables)

    def submit_one(name, launcher):
        store = tmp_path / f"{name}.h5"
        job = submit("cv.sbatch", ["--ntasks=2"], *long_study.args, "-o", store, ESR_LAUNCHER=launcher)
        return job, store

    def freeze(store):
        """Holds a job in the middle of its work, so that it need not be a long one."""
        harness.wait_for(lambda: harness.cells_done(store) > 0)
        programs = cluster.programs(store)
        assert programs
        for process in programs:
            os.kill(process, signal.SIGSTOP)
        return programs

    def log(job):
        return (tmp_path / f"slurm-{job}.out").read_text()

    families = [tmp_path / "unused.fasta", tmp_path / "a family.v2.fasta"]
    shutil.copy(long_study.family.alignment, families[1])
    shutil.copy(long_study.family.tree, families[1].with_suffix(".treefile"))
    (tmp_path / "families.txt").write_text("".join(f"{path}\r\n" for path in families))

    stores, frozen = {}, {}
    for launcher in "srun", "mpirun":
        job, stores[job] = submit_one(launcher, launcher)
        frozen[job] = freeze(stores[job])
    array = submit("families.sbatch", ["--array=1-2"], "families.txt", *long_study.options)
    stores[f"{array}_2"] = families[1].with_suffix(".h5")
    frozen[f"{array}_2"] = freeze(stores[f"{array}_2"])
    # Under a limit of two minutes the warning is due at once, and Slurm sends those every 30 s.
    for job in frozen:
        cluster.run("scontrol", "update", f"jobid={job}", "TimeLimit=2")

    cancelled, store = submit_one("cancelled", "srun")
    harness.wait_for(store.exists)
    cluster.run("scancel", cancelled)

    for job, programs in frozen.items():
        harness.wait_for(lambda: all(is_pending(process, signal.SIGUSR1) for process in programs), pause=0.2)
        for process in programs:
            os.kill(process, signal.SIGCONT)

    def finished(job):
        state = cluster.show(job)
        assert state["JobState"] != "FAILED", log(job)
        if state["Reason"] == "BeginTime":  # Slurm holds a requeued job for two minutes.
            cluster.run("scontrol", "update", f"jobid={job}", "TimeLimit=60", "StartTime=now+2", status=None)
        return state["JobState"] == "COMPLETED"

    harness.wait_for(lambda: all([finished(job) for job in stores]), timeout=300, pause=3)
    for job, store in stores.items():
        assert cluster.show(job)["Restarts"] == "1"
        assert "repeat the same command" in log(job)
        harness.assert_same_bits(store, long_study.store)

    assert [cluster.show(cancelled)[key] for key in ("JobState", "Restarts")] == ["CANCELLED", "0"]
    assert [cluster.show(f"{array}_1")[key] for key in ("ExitCode", "Restarts")] == ["2:0", "0"]


def test_a_job_outlives_its_reducer_its_dealer_and_a_frozen_worker(cluster, long_study, tmp_path):
    # The study is too short to be interrupted three times.
    for name, rank, number in ("a", 0, signal.SIGKILL), ("b", 1, signal.SIGKILL), ("b", 3, signal.SIGSTOP):
        store = tmp_path / f"{name}.h5"
        before = harness.cells_done(store)
        job = cluster.run("sbatch", "--parsable", "--cpus-per-task=1", "--ntasks=4", f"--chdir={tmp_path}",
                          harness.ROOT / "slurm" / "cv.sbatch", *long_study.args, "--reducer", "own",
                          "-o", store)
        harness.wait_for(lambda: harness.cells_done(store) > before)
        seen = harness.cells_done(store)
        [victim] = [process for process in cluster.programs(store)
                    if f"SLURM_PROCID={rank}" in harness.words_of(process, "environ")]
        os.kill(victim, number)
        harness.wait_for(lambda: cluster.show(job)["JobState"] in ("COMPLETED", "FAILED"), pause=0.5)
        assert harness.cells_done(store) >= seen
        assert (cluster.show(job)["ExitCode"] == "0:0") == (number == signal.SIGSTOP)
    assert "without an answer from rank 3" in (tmp_path / f"slurm-{job}.out").read_text()
    harness.assert_same_bits(store, long_study.store)


def test_steps_of_one_task_run_and_tasks_without_mpi_are_warned(cluster):
    for plugin in "pmi2", "pmix", "none":
        twice = "$ESR --version && $ESR --version"
        assert cluster.run("srun", f"--mpi={plugin}", "-n", 1, "sh", "-c", twice).count("esr") == 2
    assert cluster.run("srun", "--mpi=pmix", "-n", 2, harness.ESR, "--version").count("esr") == 1
    copies = cluster.run("srun", "--mpi=none", "-n", 3, "sh", "-c", "$ESR --version 2>&1")
    assert copies.count("srun started 3 tasks without MPI") == 1
