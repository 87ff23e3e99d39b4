"""How wrong an ancestor is: the default models, likely mistakes, and other models, trees and alignments."""

import json
import re
import types

import dendropy
import h5py
import numpy as np
import pandas as pd
import pytest

from mistakes import score
from simulated import random_tree
from trees import LETTERS, read_fasta, write_fasta

MIXTURE = "LG+C60+G4"
MODEL = "LG+G4{0.8}"
# Anc is the ancestor of a, b and c. The second tree rearranges it inside, and the third adds d to it.
TREES = ["((((a:.2,b:.3):.1,c:.3):.1,d:.3):.2,((e:.3,f:.2):.2,(g:.2,h:.3):.1):.2);",
         "((((a:.2,c:.3):.1,b:.3):.1,d:.3):.2,((e:.3,f:.2):.2,(g:.2,h:.3):.1):.2);",
         "((((a:.2,d:.3):.1,b:.3):.1,c:.3):.2,((e:.3,f:.2):.2,(g:.2,h:.3):.1):.2);"]


def table(path):
    return pd.read_csv(path, sep="\t", keep_default_na=False, na_values=["NA"])


@pytest.fixture(scope="module")
def family(esr, tmp_path_factory):
    """.run(prefix, options) reconstructs Anc in .folder, and gives its aligned most probable sequence."""
    folder = tmp_path_factory.mktemp("robustness")
    (folder / "0.nwk").write_text(TREES[0])
    esr("simulate", "-t", "0.nwk", "-m", MODEL, "--length", 400, "-o", "sim", cwd=folder)
    result = types.SimpleNamespace(folder=folder, rows=read_fasta(folder / "sim.fasta"))

    def run(prefix, *options, alignment="sim.fasta", tree="0.nwk", **keywords):
        result.done = esr("asr", "-s", alignment, "-t", tree, "--mrca", "Anc=a,b,c", "--threshold", 0.49,
                          *options, "-o", prefix, cwd=folder, **keywords)
        return read_fasta(folder / f"{prefix}.smp.aligned.fasta")["Anc"] if "status" not in keywords else None

    result.run = run
    result.best = run("plain", "-m", MODEL)
    return result


def changes(family, prefix):
    rows = table(family.folder / f"{prefix}.sensitive.tsv")
    return {(row.column, row.alternative): row.share for row in rows.itertuples()}


def distributions(path):
    rows = pd.read_csv(path, sep="\t", comment="#").query("Node == 'Anc'")
    return rows[[f"p_{letter}" for letter in LETTERS]].to_numpy()


def test_sharp_profiles_are_judged_rightly_where_the_model_is_not(tmp_path):
    random = np.random.default_rng(0)
    np.savetxt(tmp_path / "profiles", random.dirichlet(np.full(20, 0.15), 200) + 1e-4)
    rows = pd.concat(score(tmp_path / str(seed), random_tree(20, 0.2, seed), seed,
                           ["-m", MODEL, "--profiles", tmp_path / "profiles"], ["-m", "LG+G4"], 200)
                     for seed in range(4))
    assert rows.expected_mistakes.sum() / rows.made.sum() < 0.6
    assert 0.85 < rows.likely_mistakes.sum() / rows.made.sum() < 1.15
    assert rows.covered.mean() > 0.8
    assert rows.query("made > 15").overconfident.all()


def test_a_true_model_is_not_called_overconfident(tmp_path):
    rows = pd.concat(score(tmp_path / str(seed), random_tree(20, 0.2, seed), seed, ["-m", MODEL],
                           ["-m", "LG+G4"], 200) for seed in range(3))
    assert 0.85 < rows.likely_mistakes.sum() / rows.made.sum() < 1.15
    assert rows.overconfident.mean() < 0.05


def test_likely_mistakes_lead_everywhere(family):
    family.run("lead", "-m", MODEL, "--samples", 2, "--joint", "--node", "a")
    rows = table(family.folder / "lead.sequences.tsv")
    assert (rows.likely_low <= rows.likely_mistakes).all()
    assert (rows.likely_mistakes <= rows.likely_high).all()
    anc = rows.query("node == 'Anc'").set_index("method")
    assert anc.likely_mistakes["smp"] < min(anc.likely_mistakes["samples"])
    best = anc.loc["smp"]
    figures = f"{best.likely_mistakes:.1f}", f"{best.likely_low}-{best.likely_high}"
    assert ">Anc length=400 likely_mistakes={} likely_range={} ".format(*figures) in (
        family.folder / "lead.smp.fasta").read_text()
    assert re.search(r"Anc +3 +400 +{} +{} ".format(*figures), family.done.stdout)


@pytest.mark.parametrize("truth, chosen", [(MODEL, "LG+FO+G12"), ("LG+C60+G4{0.8}", MIXTURE)])
def test_asr_takes_the_default_that_the_data_support(esr, tmp_path, truth, chosen):
    (tmp_path / "true.nwk").write_text(random_tree(14, 0.25, 1))
    esr("simulate", "-t", "true.nwk", "-m", truth, "--length", 150, "-o", "sim", cwd=tmp_path)
    common = ["asr", "-s", "sim.fasta", "-t", "true.nwk"]
    assert re.match(rf"Model {re.escape(chosen)}, .* AIC is [\d.]+ lower",
                    esr(*common, "-o", "open", cwd=tmp_path).stdout)
    esr(*common, "-m", chosen, "-o", "named", cwd=tmp_path)
    assert (tmp_path / "open.smp.fasta").read_text() == (tmp_path / "named.smp.fasta").read_text()


def test_cv_compares_the_mixture_unless_its_store_was_begun_without(esr, tiny, tmp_path):
    def models(store, *options):
        done = esr("cv", "-s", tiny.alignment, "--scheme", "sequence", "--starts", 1, *options, "-o", store,
                   cwd=tmp_path)
        with h5py.File(tmp_path / store, "r") as file:
            return {label: list(model["fit/nodes/parent"]) for label, model in file["models"].items()}, done

    trees, _ = models("new.h5")
    assert set(trees) == {"LG+FO+G12", MIXTURE}
    assert trees[MIXTURE] == trees["LG+FO+G12"]
    assert "already holds all" in models("new.h5")[1].stderr
    models("old.h5", "-m", "LG+FO+G12")
    trees, done = models("old.h5")
    assert list(trees) == ["LG+FO+G12"]
    assert "already holds all" in done.stderr and f"-m {MIXTURE} adds it" in done.stderr


def test_likely_mistakes_can_be_left_out(family):
    assert family.run("quick", "-m", MODEL, "-m", "Poisson", "--no-likely-mistakes") == family.best
    written = family.done.stdout + (family.folder / "quick.smp.fasta").read_text()
    assert not re.search("likely_|likely mistakes|likely to|nan", written) and "far too few" in written
    quick, plain = (table(family.folder / f"{prefix}.sequences.tsv") for prefix in ("quick", "plain"))
    assert quick.loc[:, "likely_mistakes":].isna().all(axis=None) and quick.lnp[0] == plain.lnp[0]


def test_other_models_change_the_sites_that_they_do_alone(family):
    other = family.run("other", "-m", "Poisson")
    assert family.run("both", "-m", MODEL, "-m", "Poisson") == family.best
    wanted = {(column, b): 1 for column, (a, b) in enumerate(zip(family.best, other), 1) if a != b}
    assert changes(family, "both") == wanted and len(wanted) > 2
    assert f"changed at {len(wanted)} sites ({len(wanted)} under Poisson)" in family.done.stdout


def test_other_trees_give_what_each_does_alone_and_their_sites_become_doubtful(family):
    folder = family.folder
    found = []
    for number, tree in enumerate(TREES):
        (folder / f"{number}.nwk").write_text(tree)
        found.append(family.run(f"on{number}", "-m", MODEL, tree=f"{number}.nwk"))
    # As a bootstrap writes them: unrooted elsewhere, here even without lengths.
    sample, weights = [], [1, 1, 2]
    for tree, weight in zip(TREES, weights):
        tree = dendropy.Tree.get(data=tree, schema="newick")
        tree.reroot_at_node(tree.find_node_with_taxon_label("a").parent_node)
        sample += weight * [tree.as_string("newick", suppress_edge_lengths=True, suppress_rooting=True)]
    (folder / "sample").write_text("".join(sample))
    assert family.run("trees", "-m", MODEL, "--trees", "sample", "-T", 1) == family.best
    assert "Its clade was found in 50% of 4 trees" in family.done.stdout

    mean = np.average([distributions(folder / f"on{number}.state") for number in range(3)], 0, weights)
    assert np.abs(distributions(folder / "trees.averaged.state") - mean).max() < 0.01
    wanted = {}
    for sequence, weight in zip(found, weights):
        for column, (a, b) in enumerate(zip(family.best, sequence), 1):
            if a != b:
                wanted[column, b] = wanted.get((column, b), 0) + weight / 4
    assert changes(family, "trees") == wanted

    columns = {column for column, _ in wanted}
    before, after = (set(table(folder / f"{prefix}.doubtful.tsv").column) for prefix in ("plain", "trees"))
    assert after == before | columns != before
    altall = read_fasta(folder / "trees.altall.aligned.fasta")["Anc"]
    assert all(altall[column - 1] != family.best[column - 1] for column in columns)
    (row,) = table(folder / "trees.robustness.tsv").itertuples()
    assert (row.clade_frequency, row.by_trees, row.newly_doubtful) == (0.5, len(columns), len(after - before))

    family.run("ranks", "-m", MODEL, "--trees", "sample", ranks=3)
    for ending in ("averaged.state", "sensitive.tsv", "sequences.tsv"):
        assert (folder / f"ranks.{ending}").read_text() == (folder / f"trees.{ending}").read_text()


def test_a_chains_burn_in_is_dropped(family):
    lines = [f"tree gen.{number} = [&U] {TREES[0 if number >= 2 else 2]}\n" for number in range(8)]
    (family.folder / "run1.t").write_text(f"#NEXUS\nbegin trees;\n{''.join(lines)}end;\n")
    family.run("chain", "-m", MODEL, "--trees", "run1.t")
    assert "100% of 6 trees" in family.done.stdout and "first 2 of its 8 trees" in family.done.stderr
    family.run("chain", "-m", MODEL, "--trees", "run1.t", "--burn-in", 0, "--max-trees", 2)
    assert "75% of 8 trees" in family.done.stdout and "of 2 other trees" in family.done.stdout


def test_another_alignment_is_compared_by_its_proteins(family):
    moved = {name: f"--{row[:50]}-{row[50:]}" for name, row in reversed(family.rows.items())}
    family.run("same", "-m", MODEL, "--alignments", write_fasta(family.folder / "moved.fasta", moved))
    assert changes(family, "same") == {}

    # One sister slips by a column over ten residues.
    slipped = {name: f"{row[:40]}-{row[40:]}" if name == "c" else f"{row[:50]}-{row[50:]}"
               for name, row in family.rows.items()}
    path = write_fasta(family.folder / "slipped.fasta", slipped)
    wanted = family.run("alone", "-m", MODEL, alignment=path).replace("-", "")
    family.run("slipped", "-m", MODEL, "--alignments", path)
    sites = ["", *family.best]
    for row in table(family.folder / "slipped.sensitive.tsv").itertuples():
        kept = sites[row.column] if row.change == "insertion" else ""
        sites[row.column] = kept + row.alternative.replace("gap", "")
    assert "".join(sites) == wanted != family.best


@pytest.mark.parametrize("option, text, message", [
    ("--trees", "((a,b),(c,d),(e,(f,g)));", "tree 1: it lacks the sequence 'h'"),
    ("--trees", TREES[0] + TREES[0].replace("h:", "(h,stray):"), "tree 2: it has 'stray'"),
    ("--trees", f"#NEXUS\nbegin trees; tree t [p = 0.6] = [&W 0.6] {TREES[0]} end;", "have weights"),
    ("--trees", ">a\nMKL\n>b\nMKI\n", "holds no tree"),
    ("--alignments", "".join(f">{name}\nMKLW\n" for name in "abcdefgh"), "must align the same sequences"),
])
def test_files_of_another_family_are_refused_before_any_work(family, option, text, message):
    (family.folder / "bad").write_text(text)
    family.run("refused", option, "bad", status=2)
    assert message in family.done.stderr
    assert not list(family.folder.glob("refused*"))


def test_the_verdict_says_how_far_tied_models_ancestors_differ(esr, family):
    models = ["-m", "LG+G4", "-m", "Q.pfam+G4"]
    # Few enough columns to leave the two tied.
    esr("simulate", "-t", "0.nwk", "-m", MODEL, "--length", 120, "-o", "short", cwd=family.folder)
    done = esr("cv", "-s", "short.fasta", "-t", "0.nwk", *models, "--scheme", "sequence", "--json", "-o",
               "tied.h5", cwd=family.folder)
    verdict = json.loads(done.stdout)["verdict"]
    assert verdict["rows"][1]["standing"] == "tied"
    esr("asr", "tied.h5", *models, "-o", "tied", cwd=family.folder)
    counts = table(family.folder / "tied.robustness.tsv").by_models
    assert verdict["rows"][1]["ancestor_difference"] == pytest.approx(counts.mean()) and counts.mean() > 0
    assert f"in {counts.mean():.1f} residues on average ({counts.max()} at most)" in " ".join(verdict["text"])
