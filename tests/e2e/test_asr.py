"""esr asr, against its peers and as people use it."""

import re
import shutil

import dendropy
import h5py
import numpy as np
import pandas as pd
import pytest
from Bio import Phylo

import harness
from trees import LETTERS, forks, read_fasta, read_newick, read_state, write_fasta

# A and B are twins, C to E share an insertion, and the last column has only gaps.
ROWS = {
    "A": "MKV--LAWGHEDIK-",
    "B": "MKV--LAWGHEDIK-",
    "C": "MRIPGLSWGHDDLR-",
    "D": "MRIPGLSYGNDELR-",
    "E": "MRLPSLTYGNDEVQ-",
    "F": "MKV--IAFAHEEIK-",
    "G": "-KA--IAFAQEEMK-",
}
TREE = "(((A:0,B:0)twins:0.2,(F:0.1,G:0.2):0.1):0.3,(C:0.1,D:0.1,E:0.2)'the clade':0.1)LUCA;"


@pytest.fixture
def family(tmp_path):
    (tmp_path / "in.treefile").write_text(TREE)
    return ["-s", write_fasta(tmp_path / "in.fasta", ROWS), "-t", tmp_path / "in.treefile", "-m", "LG+G4{1}"]


@pytest.fixture
def asr(esr, family, tmp_path):
    """Runs it on the small family, and gives a function from a file's ending to its path."""

    def run(*options, prefix="out", likely_mistakes=False, **keywords):
        # Their sampling would take nearly all the time. They have tests of their own in test_robustness.py.
        options = options if likely_mistakes else ("--no-likely-mistakes", *options)
        run.done = esr("asr", *family, "-o", tmp_path / prefix, *options, **keywords)
        return lambda ending: tmp_path / f"{prefix}.{ending}"

    return run


def table(path):
    return pd.read_csv(path, sep="\t", dtype={"reference_position": str, "position": str})


def ldh(shared):
    folder = shared / "data" / "esr-paper"
    return folder / "ldh.fasta", folder / "ldh.treefile"


def test_marginals_match_iqtree(esr, shared, tmp_path):
    alignment, tree = ldh(shared)
    common = ["-s", alignment, "-m", "LG+G12{1.15}"]
    esr("asr", *common, "-t", tree, "--fixed-branches", "--no-likely-mistakes", "-o", tmp_path / "ours")
    harness.run(
        [
            "iqtree2",
            *common,
            "-te",
            tree,
            "-blfix",
            "-asr",
            "-keep-ident",
            "-nt",
            1,
            "-pre",
            tmp_path / "peer",
        ]
    )
    ours, peer = (forks(read_newick((tmp_path / f"{who}.treefile").read_text())) for who in ("ours", "peer"))
    our_state, peer_state = (read_state(tmp_path / f"{who}.state") for who in ("ours", "peer"))
    assert len(ours) == 122 and ours.keys() == peer.keys()
    # Both print five decimals.
    assert max(np.abs(our_state[ours[fork]] - peer_state[peer[fork]]).max() for fork in ours) < 1.1e-5


def varied_columns(shared):
    """codeml is slow, so it gets only L/MDH's most varied columns without gaps."""
    rows = read_fasta(ldh(shared)[0])
    whole = [column for column in zip(*rows.values()) if set(column) <= set(LETTERS)]
    whole = sorted(whole, key=lambda column: len(set(column)))[-20:]
    return {name: "".join(row) for name, row in zip(rows, zip(*whole))}


def run_codeml(tmp_path, rows, tree):
    """Its rst file, and its nodes' numbers by their forks."""
    (tmp_path / "in.phy").write_text(
        f"{len(rows)} {len(next(iter(rows.values())))}\n"
        + "".join(f"{name}  {row}\n" for name, row in rows.items())
    )
    (tmp_path / "in.nwk").write_text(f"{len(rows)} 1\n{tree.read_text()}")
    settings = dict(
        seqfile="in.phy",
        treefile="in.nwk",
        outfile="out",
        seqtype=2,
        model=2,
        aaRatefile="lg.dat",
        fix_alpha=1,
        alpha=0,
        RateAncestor=1,
        fix_blength=2,
        cleandata=1,
        verbose=0,
    )
    (tmp_path / "codeml.ctl").write_text("".join(f"{key} = {value}\n" for key, value in settings.items()))
    harness.run(["codeml"], cwd=tmp_path)
    report = (tmp_path / "rst").read_text()
    numbered = re.search(r"TreeView\n(.*;)", report)[1]
    return report, forks(read_newick(re.sub(r"(?<=[( ])\d+_", "", numbered)))


def test_joint_and_changes_match_codeml(esr, shared, tmp_path):
    rows, tree = varied_columns(shared), ldh(shared)[1]
    shutil.copy("/usr/lib/paml/data/dat/lg.dat", tmp_path)
    esr(
        "asr",
        "--no-likely-mistakes",
        "-s",
        write_fasta(tmp_path / "in.fasta", rows),
        "-t",
        tree,
        "-m",
        tmp_path / "lg.dat",
        "--fixed-branches",
        "--joint",
        "--branch-changes",
        "-o",
        tmp_path / "ours",
    )

    report, peer = run_codeml(tmp_path, rows, tree)
    peer_rows = dict(re.findall(r"^node #(\d+) +([A-Z ]+)$", report.split("Joint reconstruction")[1], re.M))

    ours = forks(read_newick((tmp_path / "ours.treefile").read_text()))
    joint = read_fasta(tmp_path / "ours.joint.fasta")
    assert len(joint) == 122
    assert joint == {ours[fork]: peer_rows[peer[fork]].replace(" ", "") for fork in ours}
    assert joint != read_fasta(tmp_path / "ours.smp.fasta")

    # Under each branch, codeml lists the columns where the best residues at its two ends differ.
    names = {peer[fork]: ours[fork] for fork in ours} | {str(1 + row): name for row, name in enumerate(rows)}
    listed = report.split("Summary of changes along branches")[1].split("List of extant")[0]
    expected = {}
    for branch in listed.split("Branch ")[1:]:
        ends = [names[number] for number in re.search(r"(\d+)\.\.(\d+)", branch).groups()]
        for column, before, p, after, q in re.findall(r"(\d+) (\w) ([\d.]+) -> (\w)(?: ([\d.]+))?", branch):
            expected[(*ends, int(column), before, after)] = float(p), float(q or 1)
    changes = table(tmp_path / "ours.changes.tsv")
    changes = changes.set_index(["from", "to", "column", "from_residues", "to_residues"])
    assert len(expected) > 500 and set(changes.index) == set(expected)
    # It gives only the two marginal probabilities, to three decimals. They bound the joint one.
    for change, (p, q) in expected.items():
        assert p + q - 1.001 <= changes.probability[change] <= min(p, q) + 0.0005


def test_joint_search_settles_ldh_under_rate_classes(esr, shared, tmp_path):
    alignment, tree = ldh(shared)
    esr(
        "asr",
        "--no-likely-mistakes",
        "-s",
        alignment,
        "-t",
        tree,
        "-m",
        "LG+G12{1.15}",
        "--fixed-branches",
        "--joint",
        "--node",
        "Node1",
        "-o",
        tmp_path / "out",
    )
    proven = table(tmp_path / "out.joint.tsv").proven
    assert len(proven) == 380 and proven.mean() > 0.99


def test_every_node_keeps_its_name_in_every_file(asr):
    file = asr("--joint", "--parsimony")
    nodes = read_newick(file("treefile").read_text())
    assert {node.name: "".join(sorted(node.tips)) for node in nodes if node.children} == {
        "twins": "AB",
        "Node4": "FG",
        "Node2": "ABFG",
        "the clade": "CDE",
        "LUCA": "ABCDEFG",
    }
    names = {node.name for node in nodes if node.children}
    assert set(read_state(file("state"))) == set(table(file("presence.tsv")).node) == names
    for method in ("smp", "altall", "joint", "parsimony"):
        aligned = read_fasta(file(f"{method}.aligned.fasta"))
        assert set(aligned) == names and aligned["twins"] == ROWS["A"]
        assert "-" not in aligned["the clade"][:-1] and aligned["Node2"][3:5] == "--"
        assert read_fasta(file(f"{method}.fasta")) == {
            name: row.replace("-", "") for name, row in aligned.items()
        }
    assert "input's proportions" in asr.done.stdout


def test_sequences_and_their_figures_follow_from_the_state_file(asr):
    file = asr("--samples", 3, "--reference", "G")
    state = read_state(file("state"))
    presence = {name: rows.p_present.values for name, rows in table(file("presence.tsv")).groupby("node")}
    for line in table(file("sequences.tsv")).itertuples():
        row = read_fasta(file(f"{line.method}.aligned.fasta"))[line.name]
        present = presence[line.node] >= 0.5
        assert [letter != "-" for letter in row] == list(present)
        distributions = state[line.node][present]
        chosen = distributions[
            np.arange(line.length), [LETTERS.index(letter) for letter in row if letter != "-"]
        ]
        second, first = np.sort(distributions)[:, -2:].T
        if line.method != "samples":
            assert list(chosen) == list(np.where((second > 0.2) & (line.method == "altall"), second, first))
        assert line.lnp == pytest.approx(np.log(chosen).sum(), abs=0.01)
        assert line.expected_mistakes == pytest.approx((1 - chosen).sum(), abs=1e-3)

    doubtful = table(file("doubtful.tsv"))
    assert len(doubtful) > 3 and set(zip(doubtful.node, doubtful.column)) == {
        (name, column + 1)
        for name, values in presence.items()
        for column, value in enumerate(values)
        if 0.2 < value < 0.8 or (value >= 0.5 and state[name][column].max() < 0.8)
    }
    numbers = "0+1 1 2 2+1 2+2 3 4 5 6 7 8 9 10 11".split()
    assert list(doubtful.reference_position) == [numbers[column - 1] for column in doubtful.column]

    nodes = read_newick(file("nex").read_text().split("[&R]")[1].split("\n")[0])
    values = {
        node.name: [float(value) for value in re.findall(r"=([-.\d]+)", node.comment)] for node in nodes
    }
    expected, scaled = np.array(list(values.values())).T
    assert len(values) == 12 and scaled == pytest.approx(
        100 * (expected - expected.min()) / np.ptp(expected), abs=0.02
    )
    root = state["LUCA"][presence["LUCA"] >= 0.5]
    assert values["LUCA"][0] == pytest.approx((root * np.log(root + 1e-30)).sum(), abs=0.01)


def test_rooting_moves_only_the_root(asr):
    before = read_state(asr()("state"))
    file = asr("--outgroup", "F,G", "--mrca", "A,C", "--node", "Root", "--node", "D", prefix="rooted")
    root = read_newick(file("treefile").read_text())[-1]
    assert root.name == "Root" and root.children[0].tips == {"F", "G"}
    assert root.children[0].length == pytest.approx(root.children[1].length)
    assert "halfway along the branch to the outgroup" in asr.done.stdout
    assert list(read_fasta(file("smp.fasta"))) == ["Root", "D", "Node2"]
    after = read_state(file("state"))
    assert set(after) == {*before, "Root", "D"}
    for name, distributions in before.items():
        assert after[name] == pytest.approx(distributions, abs=1.1e-5)

    def depth(node):
        return node.length + max(map(depth, node.children), default=0)

    left, right = read_newick(asr("--midpoint")("treefile").read_text())[-1].children
    assert depth(left) == pytest.approx(depth(right))


def test_samples_depend_on_the_seed_alone(asr):
    def samples(*options, **keywords):
        rows = read_fasta(asr("--samples", 20, *options, **keywords)("samples.fasta"))
        return [row for name, row in rows.items() if name.startswith("LUCA")]

    first = samples()
    assert len(set(first)) > 10
    assert samples("--node", "LUCA", "-T", 2) == first != samples("--seed", 2)
    assert len(set(samples("--sample-threshold", 0.99))) == len(set(samples("--temperature", 1e-6))) == 1
    asr()
    assert "removed" in asr.done.stderr and "samples.fasta" in asr.done.stderr


def test_ranks_write_the_same_files(asr, tmp_path):
    options = ["--joint", "--parsimony", "--samples", 2, "--branch-changes"]
    asr(*options, prefix="one", likely_mistakes=True)
    asr(*options, prefix="many", likely_mistakes=True, ranks=3)
    one, many = ([path.read_text() for path in sorted(tmp_path.glob(f"{who}.*"))] for who in ("one", "many"))
    assert len(one) == 20 and one == many


def test_a_store_holds_the_same_ancestors(esr, asr, family, tmp_path):
    file = asr()
    esr("cv", *family, "--scheme", "sequence", "-o", tmp_path / "run.h5")
    state, presence = read_state(file("state")), table(file("presence.tsv")).set_index("node").p_present
    with h5py.File(tmp_path / "run.h5") as store:
        (model,) = store["models"].values()
        names = [name.decode() for name in model["ancestors/names"]]
        assert set(names) == set(state) and names[-1] == "LUCA"
        for row, name in enumerate(names):
            assert model["ancestors/probabilities"][row] == pytest.approx(state[name], abs=1e-5)
            assert model["ancestors/presence"][row] == pytest.approx(presence[name].values, abs=1e-5)
        assert model["gaps/gaps"][()] == 9 and model["gaps/residues"][()] == 7 * 14 - 9
    esr("asr", tmp_path / "run.h5", "-o", tmp_path / "stored")
    assert (tmp_path / "stored.state").read_text() == file("state").read_text()


@pytest.mark.parametrize(
    "options, cause",
    [
        (["--outgroup", "A,F"], "no branch parts the outgroup"),
        (["--outgroup", "A", "--midpoint"], "not both"),
        (["--node", "twinz"], "twins"),
        (["--mrca", "A"], "two sequences"),
        (["--mrca", "C=A,B"], "a sequence has that name"),
        (["--mrca", "Node3=A,B"], "gives such names itself"),
        (["--mrca", "95=A,B"], "read as a support"),
        (["--mrca", "x=A,B", "--mrca", "x=C,D"], "twice"),
        (["--outgroup", "Z*"], "pattern"),
        (["--changes", "twins"], "FROM,TO"),
        (["--changes", "twins,LUCY"], "LUCA"),
        (["--fragments", "Z"], "Z"),
        (["--reference", "Z"], "Z"),
        (["--threshold", "nan"], "--threshold"),
        (["--samples", -1], "--samples"),
        (["--samples", 1, "--temperature", 0], "--temperature"),
        (["--temperature", 2], "need --samples"),
    ],
)
def test_bad_options_name_their_cause_and_write_nothing(asr, tmp_path, options, cause):
    asr(*options, status=2)
    assert cause in asr.done.stderr and not list(tmp_path.glob("out*"))


def test_inputs_are_never_overwritten(asr, tmp_path):
    asr(prefix="in", status=2)
    assert "is an input" in asr.done.stderr and (tmp_path / "in.treefile").read_text() == TREE
    asr(prefix="nowhere/out", status=2)
    assert "cannot write" in asr.done.stderr


def renamed(esr, tmp_path, tips, clade="the clade"):
    """Runs asr with these names for the tips A to G and for one ancestor, and gives its input options."""
    def label(name):
        return "'" + name.replace("'", "''") + "'"

    names = dict(zip(ROWS, tips))
    tree = re.sub(r"(?<=[(,])[A-G](?=:)", lambda tip: label(names[tip[0]]), TREE)
    (tmp_path / "in.treefile").write_text(tree.replace("'the clade'", label(clade)).replace("LUCA", ""))
    fasta = write_fasta(tmp_path / "in.fasta", dict(zip(tips, ROWS.values())))
    inputs = ["-s", fasta, "-t", tmp_path / "in.treefile", "-m", "LG"]
    esr("asr", *inputs, "--no-likely-mistakes", "-o", tmp_path / "out", "--node", clade, "--node", "Root",
        *(word for tip in tips for word in ("--node", tip)))
    return inputs


def lines_from_r(script, path):
    path.with_suffix(".R").write_text(f"path <- commandArgs(TRUE)\nwriteLines({script})\n")
    return harness.run(["Rscript", path.with_suffix(".R"), path]).stdout.splitlines()


def test_r_reads_the_state_file_whatever_the_names(esr, tmp_path):
    tips = ["Homo sapiens (human)", "5'-nucleotidase", "a#1", "x, y", 'the "best"', "sp|P1|A_B", "1234"]
    renamed(esr, tmp_path, tips)
    state = tmp_path / "out.state"
    lines = state.read_text().splitlines()
    assert [line[0] for line in lines[:9]] == list("########N")
    readers = ["read.table(path, header=TRUE)", "read.table(path, header=TRUE, sep='\\t', skip=8)"]
    found = lines_from_r("c(" + ", ".join(f"{reader}$Node" for reader in readers) + ")", state)
    assert len(found) == 2 * (len(lines) - 9) and found[:len(lines) - 9] == found[len(lines) - 9:]
    names = {node.name for node in read_newick((tmp_path / "out.treefile").read_text())}
    assert set(found) == names > {*tips, "the clade"}


@pytest.mark.parametrize("tips", [["sp|P1|A_B", "x-1", "a#1", "b.2", "1234", "c/1-80", "d"],
                                  ["Homo sapiens", "E. coli (K-12)", "2", "1", "a_b", "c", "d"]],
                         ids=["plain", "with blanks"])
def test_ape_biopython_and_dendropy_read_the_nexus_tree(esr, tmp_path, tips):
    renamed(esr, tmp_path, tips, clade="clade")
    path = tmp_path / "out.nex"
    nodes = read_newick((tmp_path / "out.treefile").read_text())
    length, inner = sum(node.length or 0 for node in nodes), {node.name for node in nodes if node.children}

    found = lines_from_r("with(ape::read.nexus(path), c(tip.label, node.label, sum(edge.length)))", path)
    assert sorted(found[:7]) == sorted(tips) and set(found[7:-1]) == inner
    assert float(found[-1]) == pytest.approx(length)

    tree = dendropy.Tree.get(path=path, schema="nexus", preserve_underscores=True)
    assert {node.taxon.label if node.taxon else node.label for node in tree} == {*tips, *inner}
    assert tree.length() == pytest.approx(length) and tree.seed_node.annotations.get_value("eLnP")

    # Biopython puts quotes around any name with a blank, however it was written.
    tree = Phylo.read(path, "nexus")
    assert {tip.name for tip in tree.get_terminals()} == {f"'{tip}'" if " " in tip else tip for tip in tips}
    assert tree.total_branch_length() == pytest.approx(length)


@pytest.mark.parametrize("clade", ["great apes", "twins of old", "Consensus", "x length=3"])
def test_known_reads_asrs_own_fasta(esr, tmp_path, clade):
    inputs = renamed(esr, tmp_path, list(ROWS), clade)
    esr("asr", *inputs, "-o", tmp_path / "all")
    for tree in ("all.treefile", "in.treefile"):
        inputs[3] = tmp_path / tree
        done = esr("known", *inputs, "--ancestors", tmp_path / "all.smp.aligned.fasta")
        assert "in 5 ancestors" in done.stdout and re.search(r"marginal +0\.0 ", done.stdout)
    done = esr("known", *inputs, "--ancestors", tmp_path / "all.smp.fasta", status=2)
    assert ".aligned.fasta" in done.stderr
