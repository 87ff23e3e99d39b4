"""Sets esr mcmc beside MrBayes, under LG+G4 and the default priors.

    python3 tests/benchmarks/mcmc.py DATA FOLDER speed|agreement FAMILY [--cap SECONDS] [--generations N]

Each program makes two runs of one chain on one thread. MrBayes takes its fastest kernel and about `--cap` CPU
seconds, and its finished runs in FOLDER are used again. Both programs' files go through the same statistics,
after a burn-in of a quarter, and all times include the burn-in.
"""

import argparse
import json
import os
import pathlib
import sys

import numpy as np

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))
import chains  # noqa: E402
from fast_bootstrap import ESR, seconds, simulate  # noqa: E402

FILES = {"sh2": "families/sh2/pf00017_withtree.stk", "kinase": "esr-paper/kinase.fasta",
         "ldh": "esr-paper/ldh.fasta", "hsp70": "families/hsp70/euk-hsp70.best.nex"}


def run_esr(alignment: pathlib.Path, prefix: pathlib.Path, generations: int, seed: int) -> float:
    return seconds(ESR, "mcmc", "-s", alignment, "-m", "LG+G4", "-T", 1, "--generations", generations,
                   "--seed", seed, "-o", prefix, "--redo")


def run_peer(matrix: pathlib.Path, prefix: pathlib.Path, cap: float) -> float:
    def timed(generations: int, every: int, kernel: str) -> float:
        before = os.times()
        chains.run_mrbayes(matrix, prefix, generations, every, kernel)
        return sum(os.times()[2:4]) - sum(before[2:4])

    record = prefix.with_suffix(".json")
    if not record.exists():
        cost, kernel = min((timed(1000, 1000, kernel) / 1000, kernel) for kernel in chains.KERNELS)
        every = max(1, round(cap / cost / 4000))
        record.write_text(json.dumps([kernel, 4000 * every, timed(4000 * every, every, kernel)]))
    kernel, generations, used = json.loads(record.read_text())
    print(f"MrBayes: {generations} generations a run, with the kernel {kernel}")
    return float(used)


def report_speed(name: str, prefix: pathlib.Path, used: float) -> None:
    runs = chains.read_runs(prefix)
    rates = [sum(chains.effective_size(chains.after_burn_in(run.values[column])) for run in runs) / used
             for column in ("LnL", "TL")]
    count = len(runs[0].trees)
    checks = np.unique(np.geomspace(20, count, 60).astype(int))
    above = [samples for samples in checks if chains.asdsf(runs, samples) > 0.05]
    later = checks[checks > max(above, default=0)]
    reached = f"from {used * later[0] / count:.1f} s on" if len(later) else "not at the end"
    print(f"{name}: {used:.1f} s; ESS a second {rates[0]:.2f} for lnL and {rates[1]:.2f} for tree length; "
          f"ASDSF {chains.asdsf(runs, count):.4f}, and under 0.05 {reached}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=pathlib.Path)
    parser.add_argument("folder", type=pathlib.Path)
    parser.add_argument("part", choices=["speed", "agreement"])
    parser.add_argument("family", choices=[*FILES, "simulated"])
    parser.add_argument("--cap", type=float, default=600)
    parser.add_argument("--generations", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    ours, theirs = args.folder / f"{args.family}_esr", args.folder / f"{args.family}_mb"
    alignment = args.data / FILES[args.family] if args.family in FILES else simulate(args.folder / "sim", 3)
    run_esr(alignment, ours, 101, 1)
    used = run_peer(ours.with_suffix(".data.nex"), theirs, args.cap)
    if args.part == "speed":
        report_speed("MrBayes", theirs, used)
    for seed in range(1, args.seeds + 1):
        used = run_esr(alignment, ours, args.generations, seed)
        if args.part == "speed":
            report_speed(f"esr, seed {seed}", ours, used)
        else:
            print(chains.differences(chains.read_runs(ours), chains.read_runs(theirs)).to_string())


if __name__ == "__main__":
    main()
