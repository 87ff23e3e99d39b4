#!/usr/bin/env python3
"""Projects a site-wise run onto many cores, from a record of its tasks on one.

It simulates a family, and runs it under bench_rounds with a sample of the folds. Each round of tasks is then
dealt again on paper. docs/performance.md gives the assumptions.
"""

import argparse
import dataclasses
import heapq
import json
import pathlib
import subprocess
import sys
import tempfile
import time
from typing import Any

ROOT = pathlib.Path(__file__).resolve().parents[1]
FOLDS = "cross-validation folds"
FOLDS_PER_TASK = 64  # What a job of many workers deals.
# Measured by bench_dispatch: see docs/cluster.md.
DEALT_TASKS, STORED_CELLS, SUMMARISED_CELLS = 70_000, 4.2e6, 2.9e6
Record = list[dict[str, Any]]


@dataclasses.dataclass(frozen=True)
class Cluster:
    cores: int
    cores_per_rank: int
    bytes_per_second: float
    latency: float = 1e-4


@dataclasses.dataclass
class Cost:
    cpu: float = 0
    wall: float = 0


def simulated(folder: pathlib.Path, sequences: int, columns: int, scale: float = 1) -> list[str]:
    """Writes a family, and returns the options that name it."""
    prefix = folder / f"{sequences}x{columns}x{scale}"
    sizes = ["--sequences", str(sequences), "--columns", str(columns), "--scale", str(scale)]
    subprocess.run([sys.executable, ROOT / "scripts" / "simulate_family.py", *sizes, prefix], check=True)
    return ["-s", f"{prefix}.fasta", "-t", f"{prefix}.treefile"]


def read_record(path: pathlib.Path) -> Record:
    """Up to the folds, or empty if they are not done."""
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    record = [json.loads(line) for line in lines]
    ends = [k for k, line in enumerate(record) if line["kind"] == FOLDS and "tasks" in line]
    return record[: ends[0] + 1] if ends else []


def record_folds(build: pathlib.Path, path: pathlib.Path, options: list[str]) -> Record:
    """The run is ended there, since a sample says nothing of how long the calibration test would be."""
    store = path.with_suffix(".h5")
    words = [build / "tests" / "bench_rounds", path, "cv", "--scheme", "site", "-o", store, *options]
    with subprocess.Popen([str(word) for word in words], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not read_record(path):
            time.sleep(1)
        process.kill()
    return read_record(path) or sys.exit("the recorded run failed")


def replay(record: Record, cluster: Cluster) -> Cost:
    """Nothing overlaps: a round takes the master's work, the messages and the busiest core's time."""
    cost = Cost()
    context = 0
    for line in record:
        own = line["serial"] + line.get("prepare", 0) + sum(task[1] for task in line.get("tasks", []))
        cost.cpu += own
        cost.wall += own
        if "tasks" not in line:
            context = line["context"]
            continue
        tasks = line["tasks"]
        cores = [0.0] * min(cluster.cores, len(tasks))
        for task in tasks:
            heapq.heapreplace(cores, cores[0] + task[0])
        # A job's shared inputs go once to each rank that gets a task.
        ranks = min(len(tasks), -(-cluster.cores // cluster.cores_per_rank))
        sent = context * ranks + sum(task[2] + task[3] for task in tasks)
        context = 0
        cost.cpu += sum(task[0] for task in tasks)
        cost.wall += max(cores, default=0) + sent / cluster.bytes_per_second
        cost.wall += len(tasks) / DEALT_TASKS + 2 * cluster.latency
    return cost


def project(record: Record, cells: int, cluster: Cluster) -> None:
    kinds = [line["kind"] for line in record]
    ancestors = kinds.index("marginal reconstructions")
    second = len(kinds) - kinds[::-1].index("pruning")
    start = Cost(record[0]["serial"], record[0]["serial"])
    fit = replay([{**record[0], "serial": 0}, *record[1:ancestors]], cluster)
    rest = replay(record[ancestors:second], cluster)
    curvature = kinds.index("curvature")
    own_fit = replay(record[second:curvature], cluster)
    idle = {"serial": record[-1]["serial"], "tasks": [[0, 0, 0, 0]] * cluster.cores}
    shared = replay([*record[curvature:-1], idle], cluster)

    sample = record[-1]["tasks"]
    count = cells / FOLDS_PER_TASK
    work = count * sum(task[0] for task in sample) / len(sample)
    sent = count * (sample[0][2] + sample[0][3]) / cluster.bytes_per_second
    limit = max(work / cluster.cores, count / DEALT_TASKS, cells / STORED_CELLS + sent)
    folds = Cost(work + cells / STORED_CELLS, limit + max(task[0] for task in sample))
    summary = Cost(cells / SUMMARISED_CELLS, cells / SUMMARISED_CELLS)

    stages = {
        "Reading, and creating the store": start,
        "The reported fit": fit,
        "Its ancestors and pruning series": rest,
        "The folds' own fit": own_fit,
        "The curvature, and each rank's set-up": shared,
        f"The folds, at {1000 * work / cells:.1f} ms": folds,
        "The summary": summary,
    }
    for name, cost in stages.items():
        print(f"| {name} | {cost.cpu:,.1f} | {cost.wall:.1f} |")
    # The folds' stages run beside the reported fit and its ancestors, but store nothing before that fit.
    middle = max(fit.wall + rest.wall, max(fit.wall, own_fit.wall + shared.wall) + folds.wall)
    cpu, wall = sum(cost.cpu for cost in stages.values()), start.wall + middle + summary.wall
    print(f"| All on {cluster.cores:,} cores: {cpu / wall / cluster.cores:.0%} | {cpu:,.0f} | {wall:.1f} |")


def report(
    build: pathlib.Path,
    folder: pathlib.Path,
    sequences: int = 10_000,
    columns: int = 300,
    clusters: tuple[Cluster, ...] = (Cluster(2000, 64, 1.25e9),),
) -> None:
    """A record that the folder already has is used again."""
    path = folder / f"{sequences}x{columns}.jsonl"
    if not read_record(path):
        rows = range(1, sequences + 1, sequences // FOLDS_PER_TASK)[:FOLDS_PER_TASK]
        sample = ["--columns", "1-12", "--sequences", ",".join(f"seq{row:02}" for row in rows)]
        record_folds(build, path, [*simulated(folder, sequences, columns), "-m", "LG+FO+G12", *sample])
    for cluster in clusters:
        project(read_record(path), sequences * columns, cluster)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sequences", type=int, default=10_000)
    parser.add_argument("--columns", type=int, default=300)
    parser.add_argument("--cores", type=int, nargs="+", default=[2000])
    parser.add_argument("--cores-per-rank", type=int, default=64)
    parser.add_argument("--gigabits", type=float, default=10, help="of rank 0's link, a second")
    parser.add_argument("--keep", type=pathlib.Path, metavar="FOLDER", help="keeps the record for reuse")
    parser.add_argument("--build", type=pathlib.Path, default=ROOT / "build")
    options = parser.parse_args()
    if options.sequences < FOLDS_PER_TASK or options.columns < 12:
        parser.error("the sample of folds needs 64 sequences and 12 columns")
    clusters = tuple(Cluster(n, options.cores_per_rank, options.gigabits * 1.25e8) for n in options.cores)
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or pathlib.Path(scratch)
        report(options.build, folder, options.sequences, options.columns, clusters)


if __name__ == "__main__":
    main()
