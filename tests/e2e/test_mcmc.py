"""esr mcmc around its sampler: the stopping rule, resuming, and its files in other programs."""

import collections
import itertools
import json
import re
import shutil

import dendropy
import h5py
import numpy as np
import pandas as pd
import pytest

import chains
import harness
from browsers import MARKUP, SCRIPT

# MrBayes reads none of these as they are, but for one. Two pairs would get the same spelling.
NAMES = [SCRIPT, MARKUP, "it's (b):1,[x]", "1", "7-b/1-30", "7|b/1-30", "x" * 120, "sp_a.1", "end"]
SHORT = ["-m", "LG+G4", "--generations", 600, "--sample-every", 2, "--seed", 3]
ENDINGS = ["run1.p", "run1.t", "run2.p", "run2.t", "con.tre", "trprobs", "data.nex"]

Run = collections.namedtuple("Run", "alignment prefix found")


def sample(alignment, prefix, *args, **options):
    done = harness.esr("mcmc", "-s", alignment, "-o", prefix, "--json", *args, **options)
    return json.loads(done.stdout)


def files(prefix):
    return {ending: prefix.with_suffix(f".{ending}").read_bytes() for ending in ENDINGS}


def values(prefix, run=1):
    return pd.read_csv(f"{prefix}.run{run}.p", sep="\t", skiprows=1, float_precision="round_trip")


def rows(found, section, key):
    return {row[key]: row for row in found[section]["rows"]}


def read_trees(path, **options):
    return dendropy.TreeList.get(path=path, schema="nexus", preserve_underscores=True, **options)


def splits_of(tree):
    """Each branch's node, by MrBayes's pattern for its split."""
    taxa, nodes = list(tree.taxon_namespace), {}
    for node in tree.nodes(lambda node: node.parent_node):
        below = {tip.taxon for tip in node.leaf_iter()}
        nodes["".join("." if (taxon in below) == (taxa[0] in below) else "*" for taxon in taxa)] = node
    return nodes


def mrbayes(prefix, *commands):
    script = prefix.with_name("commands.nex")
    lines = "".join(f"{command} filename={prefix.name} outputname=mb nruns=2;\n" for command in commands)
    script.write_text(f"#NEXUS\nbegin mrbayes;\nset autoclose=yes nowarn=yes;\n"
                      f"execute {prefix.name}.data.nex;\n{lines}quit;\nend;\n")
    assert "Error" not in harness.run(["mb", script.name], cwd=prefix.parent).stdout
    return lambda ending: pd.read_csv(prefix.with_name(f"mb.{ending}"), sep=r"\s+", comment="[", index_col=0)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mcmc")
    family, names = harness.make_family(folder, sequences=len(NAMES), columns=20), iter(NAMES)
    family.alignment.write_text(re.sub(">.*", lambda _: f">{next(names)}", family.alignment.read_text()))
    return Run(family.alignment, folder / "out", sample(family.alignment, folder / "out", *SHORT))


def test_the_summary_is_that_of_the_trees_in_dendropy(run):
    kept = [[splits_of(tree) for tree in read_trees(f"{run.prefix}.run{number}.t")][75:] for number in (1, 2)]
    assert (run.found["samples"], run.found["burn_in"], len(kept[0])) == (301, 75, 226)
    shares = pd.DataFrame([collections.Counter(itertools.chain(*trees)) for trees in kept]).fillna(0) / 226
    compared = shares[[split for split in shares if shares[split].max() >= 0.1 and 1 < split.count("*") < 8]]
    assert {split: [row["run_1"], row["run_2"]] for split, row in rows(run.found, "splits", "split").items()
            } == {split: list(compared[split]) for split in compared}
    assert run.found["asdsf"] == pytest.approx(compared.std().mean())

    (consensus,) = read_trees(f"{run.prefix}.con.tre")
    assert consensus.taxon_namespace.labels() == NAMES and not consensus.is_rooted
    assert set(splits_of(consensus)) == {split for split in shares if shares[split].mean() > 0.5}
    for split, node in splits_of(consensus).items():
        lengths = [tree[split].edge_length for tree in kept[0] + kept[1] if split in tree]
        assert node.edge_length == pytest.approx(np.median(lengths))
        assert float(node.annotations["prob"].value) == pytest.approx(shares[split].mean())

    topologies = read_trees(f"{run.prefix}.trprobs", store_tree_weights=True)
    counts = collections.Counter(map(frozenset, kept[0] + kept[1]))
    assert topologies.taxon_namespace.labels() == NAMES and len(topologies) == run.found["topologies"]
    assert {frozenset(splits_of(tree)): round(452 * tree.weight) for tree in topologies} == counts


def test_mrbayes_reads_the_files_and_finds_the_same(run):
    table = mrbayes(run.prefix, "sumt", "sump")
    theirs = table("parts").join(table("tstat"), how="inner")
    assert dict(zip(theirs["Partition"], theirs["Probability(=s)"])) == pytest.approx(
        {split: row["probability"] for split, row in rows(run.found, "splits", "split").items()}, abs=1e-6)
    for name, row in table("pstat").iterrows():
        ours = rows(run.found, "parameters", "parameter")[name]
        assert [row["Mean"], row["Variance"]] == pytest.approx([ours["mean"], ours["sd"] ** 2], abs=1e-5)
    assert list(table("pstat").index) == ["TL", "alpha"]
    assert read_trees(f"{run.prefix}.run1.t").taxon_namespace.labels()[3:] == [
        "_1", "7_b_1_30", "7_b_1_30_2", "x" * 99, "sp_a.1", "_end"]


def test_the_diagnostics_are_those_of_r(run):
    script = ("runs <- lapply(commandArgs(TRUE), function(path) read.delim(path, skip = 1)[-(1:75), ]);"
              "for (name in c('LnL', 'TL', 'alpha')) { x <- sapply(runs, `[[`, name);"
              "cat(format(c(posterior::ess_bulk(x), posterior::rhat(x)), digits = 15), '') }")
    printed = harness.run(["Rscript", "-e", script, f"{run.prefix}.run1.p", f"{run.prefix}.run2.p"]).stdout
    assert [row[key] for row in run.found["parameters"]["rows"] for key in ("ess", "r_hat")] == pytest.approx(
        [float(word) for word in printed.split()], rel=1e-9)


def test_a_row_has_the_likelihood_of_its_tree_and_the_store_has_both(esr, run):
    last = values(run.prefix, 2).iloc[-1]
    with h5py.File(f"{run.prefix}.h5") as store:
        stored = store["studies/samples/rows"][2 * 300 + 1]
        assert [store[f"outcome/{name}"][()] for name in ("first_sample", "samples")] == [75, 301]
        names = [*store["posterior"], *store["outcome"]]
    assert list(stored[:3]) == [last["LnL"], last["LnPr"], last["alpha"]] and last["Gen"] == 600
    assert np.nansum(stored[-16:]) == pytest.approx(last["TL"])
    manual = (harness.ROOT / "docs/store.md").read_text()
    assert [name for name in names if f"{name}`" not in manual] == []
    fit = esr("fit", "-s", f"{run.prefix}.data.nex", "-t", f"{run.prefix}.run2.t", "--tree-number", 301,
              "--fixed-branches", "--json", "-m", f"LG+G4{{{last['alpha']}}}")
    assert json.loads(fit.stdout)["log_likelihood"] == pytest.approx(last["LnL"], abs=1e-4)
    assert json.loads(esr("summary", f"{run.prefix}.h5", "--json").stdout) == run.found


def test_threads_and_ranks_give_the_same_samples_and_another_seed_does_not(tiny, tmp_path):
    args = ["-m", "LG", "--chains", 2, "--generations", 110]
    sample(tiny.alignment, tmp_path / "one", *args, "-T", 1)
    sample(tiny.alignment, tmp_path / "threads", *args, "-T", 3)
    sample(tiny.alignment, tmp_path / "ranks", *args, "-T", 1, ranks=3)
    sample(tiny.alignment, tmp_path / "other", *args, "--seed", 2)
    assert files(tmp_path / "one") == files(tmp_path / "threads") == files(tmp_path / "ranks")
    lengths = [values(tmp_path / name, run)["TL"].iloc[-1] for name in ("one", "other") for run in (1, 2)]
    assert len(set(lengths)) == 4


def test_a_killed_run_goes_on_to_the_same_samples(esr, tiny, tmp_path):
    store, args = tmp_path / "out.h5", ["-m", "LG+G4", "-T", 1, "--generations"]

    def rounds_stored():
        if not store.exists():
            return 0
        with h5py.File(store, "r") as file:
            return int(file["studies/chains/done"][:].sum()) if "studies/chains" in file else 0

    job = harness.start(harness.command("mcmc", "-s", tiny.alignment, "-o", tmp_path / "out", *args, 40_000))
    try:
        harness.wait_for(lambda: rounds_stored() > 1)
    finally:
        job.kill()
        job.communicate()
    assert "has not ended" in esr("summary", store, status=2).stderr
    args.append(20 * rounds_stored() + 200)
    resumed, whole = (sample(tiny.alignment, tmp_path / name, *args) for name in ("out", "whole"))
    assert resumed == whole
    assert files(tmp_path / "out") == files(tmp_path / "whole")


def test_a_damaged_sample_is_drawn_again(run, tmp_path):
    with h5py.File(shutil.copy(f"{run.prefix}.h5", tmp_path), "r+") as store:
        store["studies/samples/rows"][541, 0] = 0
    assert sample(run.alignment, tmp_path / "out", *SHORT) == run.found
    assert files(tmp_path / "out") == files(run.prefix)


def test_it_stops_once_the_runs_agree_and_says_if_they_do_not(esr, tmp_path):
    family = harness.make_family(tmp_path, sequences=5, columns=20)
    args = ["mcmc", "-s", family.alignment, "-m", "LG", "--sample-every", 2, "-o", tmp_path / "out"]
    done = esr(*args, "--max-generations", 125, "--burn-in", 0)
    assert "have not converged in 124 generations" in done.stdout
    assert "warning: The runs have not" in done.stderr
    assert "the first 51, from the tuning" in done.stdout
    assert values(tmp_path / "out")["Gen"].iloc[-1] == 124
    done = esr(*args, "--json")
    found = json.loads(done.stdout)
    assert "the store has 140 generations" in done.stderr and "warning" not in done.stderr
    assert found["converged"] and 420 <= found["generations"] < 100_000
    assert found["asdsf"] <= 0.01 and found["least_ess"] >= 200 and found["largest_r_hat"] <= 1.01
    assert sample(family.alignment, tmp_path / "whole", "-m", "LG", "--sample-every", 2) == found
    assert files(tmp_path / "whole") == files(tmp_path / "out")
    before = found["checks"]["rows"][-2]["generation"]
    assert not json.loads(esr(*args, "--json", "--generations", int(before)).stdout)["converged"]


@pytest.mark.parametrize("option, mean", [("gammadir:2", 0.5), ("uniform:0.2", 0.9), ("exponential", 0.9)])
def test_without_data_the_length_follows_its_prior(tiny, tmp_path, option, mean):
    found = sample(tiny.alignment, tmp_path / "out", "-m", "LG", "--no-data", "--length-prior", option,
                   "--generations", 600)
    (length,) = found["parameters"]["rows"]
    assert length["ess"] > 50
    assert length["mean"] == pytest.approx(mean, abs=4 * length["sd"] / length["ess"] ** 0.5)


@pytest.mark.parametrize("flag, columns",
                         [("-q", set()), ("-p", {"m{1}", "m{2}"}), ("-Q", {"TL{1}", "TL{2}"})])
def test_parts_on_a_held_topology(esr, tiny, tmp_path, flag, columns):
    (tmp_path / "parts").write_text("LG+G4, a = 1-15\nWAG, b = 16-30")
    found = sample(tiny.alignment, tmp_path / "out", "-t", tiny.tree, flag, tmp_path / "parts", "--runs", 1,
                   "--generations", 130)
    assert set(values(tmp_path / "out")) == {"Gen", "LnL", "LnPr", "TL", "alpha{1}"} | columns
    assert found["topologies"] == 1 and not found["converged"] and "no evidence" in found["trees"]["text"][0]
    assert json.loads(esr("distance", tiny.tree, tmp_path / "out.con.tre", "--json").stdout)[
        "distance"]["rows"][0]["robinson_foulds"] == 0


def test_matrices_have_the_codes_of_mrbayes_or_another_heading(tiny, tmp_path):
    args = ["-m", "LG", "--no-data", "--generations", 400]
    found = sample(tiny.alignment, tmp_path / "out", *args, "--matrices", "wag,VT", "--matrices", "jtt,WAG")
    ours = {row["matrix"]: row["probability"] for row in found["matrices"]["rows"]}
    codes = pd.concat(values(tmp_path / "out", run)["aamodel"][101:] for run in (1, 2))
    assert dict(codes.value_counts(normalize=True)) == pytest.approx(
        {5: ours["WAG"], 8: ours["VT"], 1: ours["JTT"]})
    assert "aamodel=WAG" in rows(found, "parameters", "parameter")
    found = sample(tiny.alignment, tmp_path / "more", *args, "--matrices", "mixed,LG")
    assert len(found["matrices"]["rows"]) == 11 and set(values(tmp_path / "more")["matrix"]) == set(range(11))


@pytest.mark.parametrize("args, message", [
    ("--generations 100", "must be 101 or more"),
    ("--max-generations 500 --sample-every 1000", "must be 1000 or more"),
    ("--generations 200 --max-generations 300", "give one"),
    ("--runs 1", "needs --generations"),
    ("--runs 0", "--runs must be"),
    ("--chains 0", "--chains must be"),
    ("--heat -1", "--heat must be"),
    ("--sample-every 0", "--sample-every must be"),
    ("--burn-in 100", "--burn-in must be"),
    ("--length-prior gamma", "is not gammadir, uniform or exponential"),
    ("--length-prior uniform:200", "the upper end must be"),
    ("--length-prior exponential:", "is not a number"),
    ("--matrices LG,WAGG", "'WAGG' is not mixed"),
    ("--matrices ,", "names no matrix"),
    ("-m auto", "does not screen"),
    ("-m LG -m WAG", "takes one -m"),
    ("--generations 1000000000 --sample-every 1 --runs 64", "of memory"),
])
def test_bad_options_are_refused_and_leave_nothing(esr, tiny, tmp_path, args, message):
    done = esr("mcmc", "-s", tiny.alignment, "-o", tmp_path / "out", *args.split(), status=2)
    assert message in done.stderr and list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("option", ["--runs 3", "--chains 2", "--sample-every 3", "--length-prior uniform",
                                    "--no-data", "--matrices LG,WAG"])
def test_the_store_of_other_settings_is_refused(esr, run, option):
    before = run.prefix.with_suffix(".h5").read_bytes()
    words = SHORT[:4] + SHORT[6:] if "--sample-every" in option else SHORT
    errors = esr("mcmc", "-s", run.alignment, "-o", run.prefix, *words, *option.split(), status=2).stderr
    stored, asked = re.findall(r" has (.*?) \(fingerprint", errors)
    assert stored != asked and run.prefix.with_suffix(".h5").read_bytes() == before


def test_the_page_has_the_consensus_the_splits_and_the_traces(page, run):
    page.report(run.prefix.with_suffix(".h5"))
    assert page.text("#question .answer") == run.found["convergence"]["text"][0]
    assert sorted(page.texts("#consensus .tip")) == sorted(NAMES)
    majority = [row["probability"] for row in run.found["splits"]["rows"] if row["probability"] > 0.5]
    assert {float(text) for text in page.texts("#consensus .support")} == {
        int(100 * share + 1e-9) / 100 for share in majority}
    assert page.texts("#plots svg > text:first-of-type") == [
        "Splits in each run", "Agreement over time", "Trace of LnL", "Trace of TL", "Trace of alpha"]
    assert len(page.texts("script")) == 2


def state_table(path):
    table = pd.read_csv(path, sep="\t", comment="#").set_index(["Node", "Site"])
    return table[[column for column in table if column.startswith("p_")]]


def test_asr_averages_over_the_samples_own_lengths_and_values(esr, tiny, tmp_path):
    tiny = tiny.alignment
    prefix = tmp_path / "chain"
    sample(tiny, prefix, "-m", "LG+G4", "--generations", 200, "--sample-every", 50)
    trees = [read_trees(f"{prefix}.run{run}.t")[-2:] for run in (1, 2)]
    alphas = [values(prefix, run)["alpha"].iloc[-2:] for run in (1, 2)]
    names = [taxon.label for taxon in trees[0][0].taxon_namespace]
    nodes = ["--outgroup", names[0], "--mrca", "rest=" + ",".join(names[1:]), "--no-likely-mistakes"]
    own = []
    for tree, alpha in zip(itertools.chain(*trees), itertools.chain(*alphas)):
        tree.write(path=tmp_path / "one.nwk", schema="newick", suppress_rooting=True)
        esr("asr", "-s", tiny, "-t", tmp_path / "one.nwk", "-m", f"LG+G4{{{alpha}}}", "--fixed-branches",
            *nodes, "-o", tmp_path / "one", "--redo")
        own.append(state_table(tmp_path / "one.state").loc["rest"])

    command = ["asr", "-s", tiny, "-t", f"{prefix}.con.tre", "-m", "WAG", *nodes, "--trees", f"{prefix}.h5"]
    done = esr(*command, "-o", tmp_path / "all")
    averaged = state_table(tmp_path / "all.averaged.state").loc["rest"]
    assert np.abs(averaged - sum(own) / 4).values.max() < 1e-4 < np.abs(averaged - own[0]).values.max()
    assert "4 posterior samples under LG+G4" in " ".join(done.stdout.split())
    assert "never agreed" in done.stderr

    lines = tiny.read_text().splitlines()
    lines[1] = "W" + lines[1][1:-1] + "C"
    (tmp_path / "other.fasta").write_text("\n".join(lines))
    for extra, message in [(["--burn-in", 10], "--burn-in is for files"),
                           (["--trees", f"{prefix}.run1.t"], "the only --trees")]:
        assert message in esr(*command, *extra, "-o", tmp_path / "bad", status=2).stderr
    command[2] = tmp_path / "other.fasta"
    assert "of another alignment" in esr(*command, "-o", tmp_path / "bad", status=2).stderr


def test_splits_and_values_agree_with_a_run_of_mrbayes(tmp_path):
    family = harness.make_family(tmp_path, sequences=6, columns=12)
    sample(family.alignment, tmp_path / "ours", "-m", "WAG+I+G4", "--generations", 4000)
    chains.run_mrbayes(tmp_path / "ours.data.nex", tmp_path / "theirs", 100_000, 50,
                       model="prset aamodelpr=fixed(wag); lset rates=invgamma;")
    table = chains.differences(chains.read_runs(tmp_path / "ours"), chains.read_runs(tmp_path / "theirs"))
    assert len(table) > 10 and table.error[[not isinstance(name, str) for name in table.index]].max() < 0.03
    assert table.z.abs().max() < 4, table.to_string()
