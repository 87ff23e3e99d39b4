"""Runs of esr mcmc and of MrBayes, read from their files and put through the same statistics."""

import collections
import re
import subprocess

import numpy as np
import pandas as pd

KERNELS = {"its own": "usebeagle=no"} | {
    f"BEAGLE with SSE, {precision} precision":
        f"usebeagle=yes beagleresource=0 beaglethreads=no beagleprecision={precision} beaglesse=yes"
    for precision in ("single", "double")}

Run = collections.namedtuple("Run", "values trees")


def run_mrbayes(matrix, prefix, generations, every, kernel="BEAGLE with SSE, double precision", seed=1,
                model="prset aamodelpr=fixed(lg); lset rates=gamma ngammacat=4;"):
    """Two runs of one chain. `matrix` is the PREFIX.data.nex of esr, beside `prefix`."""
    script = prefix.with_suffix(".nex")
    script.write_text(f"#NEXUS\nbegin mrbayes;\nset autoclose=yes nowarn=yes seed={seed} swapseed={seed};\n"
                      f"set {KERNELS[kernel]};\nexecute {matrix.name};\n{model}\n"
                      f"mcmc ngen={generations} nruns=2 nchains=1 samplefreq={every} printfreq={generations} "
                      f"mcmcdiagn=no checkpoint=no filename={prefix.name};\nquit;\nend;\n")
    subprocess.run(["mb", script.name], cwd=prefix.parent, check=True, stdin=subprocess.DEVNULL,
                   capture_output=True)


def inner_splits(newick):
    """Each as the bits of the numbered tips on the side without the first."""
    open_clades, clades = [0], []
    for token in re.findall(r"[()]|(?<=[(,])\d+", newick):
        if token == "(":
            open_clades.append(0)
            continue
        if token == ")":
            clades.append(open_clades.pop())
        open_clades[-1] |= clades[-1] if token == ")" else 1 << int(token) - 1
    return {clades[-1] ^ clade if clade & 1 else clade for clade in clades[:-1]}


def read_runs(prefix):
    runs = []
    for number in (1, 2):
        with open(f"{prefix}.run{number}.t") as lines:
            trees = [inner_splits(line[line.index("("):]) for line in lines if "tree gen." in line]
        values = pd.read_csv(f"{prefix}.run{number}.p", sep="\t", skiprows=1)
        runs.append(Run(values.rename(columns={"lnLike": "LnL"}), trees))
    return runs


def after_burn_in(series):
    return series[len(series) // 4:]


def effective_size(series):
    """By Geyer's initial positive sequence, as in MrBayes."""
    centred = np.asarray(series, float) - np.mean(series)
    if not centred.any():
        return len(centred)
    covariances = np.fft.irfft(np.abs(np.fft.rfft(centred, 2 * len(centred))) ** 2)[:len(centred)]
    pairs = covariances[:len(centred) // 2 * 2].reshape(-1, 2).sum(axis=1) / covariances[0]
    return len(centred) / (2 * pairs[:np.argmax(np.append(pairs, 0) <= 0)].sum() - 1)


def asdsf(runs, samples):
    counts = [collections.Counter(split for tree in after_burn_in(run.trees[:samples]) for split in tree)
              for run in runs]
    shares = np.array([[count[split] for count in counts] for split in counts[0] | counts[1]])
    shares = shares / (samples - samples // 4)
    return shares[shares.max(axis=1) >= 0.1].std(axis=1, ddof=1).mean()


def differences(ours, theirs):
    """For each value, and each split with 0.02 to 0.98 in either: both means, and their Monte Carlo error."""
    def estimate(runs, series_of):
        kept = [after_burn_in(np.asarray(series_of(run), float)) for run in runs]
        return np.mean(kept), np.var(kept) / sum(map(effective_size, kept))

    quantities = {name: lambda run, name=name: run.values[name] for name in ours[0].values.columns[1:]}
    for split in sorted({split for run in ours + theirs for tree in run.trees[::5] for split in tree}):
        quantities[split] = lambda run, split=split: [split in tree for tree in run.trees]
    rows = {}
    for name, series_of in quantities.items():
        (own, own_variance), (other, other_variance) = estimate(ours, series_of), estimate(theirs, series_of)
        if isinstance(name, str) or (max(own, other) > 0.02 and min(own, other) < 0.98):
            rows[name] = own, other, np.sqrt(own_variance + other_variance)
    table = pd.DataFrame(rows, ["esr", "mrbayes", "error"]).T
    return table.assign(z=(table.esr - table.mrbayes) / table.error)
