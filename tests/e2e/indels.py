"""Families with known insertions and deletions, from INDELible (Fletcher and Yang 2009).

They serve test_indels.py and tests/benchmarks/indel_calls.py.
"""

import collections
import random
import re

import numpy as np
import pandas as pd

import harness
from trees import read_fasta, read_newick, write_fasta

# `truth` says for each ancestor where it has a residue; `lengths` also counts those that no tip has kept.
Family = collections.namedtuple("Family", "folder rows nodes truth lengths fragments")


def rooted_tree(rng, sequences, mean_length, even_root):
    clades = [f"s{index}" for index in range(sequences)]

    def take():
        clade = clades.pop(rng.randrange(len(clades)))
        return f"{clade}:{0.005 + rng.expovariate(1 / mean_length):.5f}"

    while len(clades) > 1:
        if even_root and len(clades) == 2:
            return f"({clades[0]}:{mean_length},{clades[1]}:{mean_length});"
        clades.append(f"({take()},{take()})")
    return clades[0] + ";"


def cut(row, residues, from_start):
    """The aligned row without so many residues at one end."""
    if not from_start:
        return cut(row[::-1], residues, True)[::-1]
    kept = [column for column, letter in enumerate(row) if letter != "-"][residues]
    return "-" * kept + row[kept:]


def simulate(folder, seed, fragment_share=0.0, deletion_bias=1.0, even_root=False):
    """Writes folder/a.fasta and folder/t.nwk. The seed also sets the size, divergence and rate of indels."""
    rng = random.Random(seed)
    tree = rooted_tree(rng, rng.choice([12, 30, 60]), rng.choice([0.08, 0.15, 0.25]), even_root)
    insertion = rng.choice([0.04, 0.1]) / (1 + deletion_bias)
    folder.mkdir()
    (folder / "control.txt").write_text(f"""
        [TYPE] AMINOACID 1
        [SETTINGS] [randomseed] {seed + 1} [ancestralprint] SAME [output] FASTA
        [MODEL] model [submodel] LG [rates] 0 1 4 [indelmodel] POW 1.7 30
            [insertrate] {insertion} [deleterate] {insertion * deletion_bias}
        [TREE] tree {tree}
        [PARTITIONS] part [tree model 300]
        [EVOLVE] part 1 out
        """)
    harness.run(["indelible"], cwd=folder)
    labelled = re.search(r"\(.*;", (folder / "trees.txt").read_text())[0]
    (folder / "t.nwk").write_text(labelled + "\n")
    nodes = read_newick(labelled)
    everything = {name.strip(): row.strip() for name, row in read_fasta(folder / "out_TRUE.fas").items()}
    rows = {name: everything[name] for name in sorted(nodes[-1].tips)}
    fragments = rng.sample(sorted(rows), round(fragment_share * len(rows)))
    for name in fragments:
        residues = len(rows[name].replace("-", ""))
        rows[name] = cut(rows[name], round(residues * rng.uniform(0.05, 0.4)), rng.random() < 0.5)

    seen = (np.array([list(row) for row in rows.values()]) != "-").any(axis=0)
    rows = {name: "".join(np.array(list(row))[seen]) for name, row in rows.items()}
    write_fasta(folder / "a.fasta", rows)
    has = {node.name: np.array(list(everything[node.name])) != "-" for node in nodes if node.children}
    return Family(folder, rows, nodes, {name: row[seen] for name, row in has.items()},
                  {name: row.sum() for name, row in has.items()}, fragments)


def presence(family, *options, program=harness.ESR):
    """Runs esr asr, and gives each ancestor's probabilities of a residue."""
    harness.esr("asr", "-s", "a.fasta", "-t", "t.nwk", "-m", "LG+G4", "-T", 1, "-o", "anc", "--redo",
                "--no-likely-mistakes", *options, cwd=family.folder, program=program)
    table = pd.read_csv(family.folder / "anc.presence.tsv", sep="\t")
    return {name: rows.p_present.values for name, rows in table.groupby("node")}


def wrong_calls(family, found):
    return sum(int(((found[name] >= 0.5) != truth).sum()) for name, truth in family.truth.items())


def root_excess(family, found):
    """How many residues too long the root is."""
    root = family.nodes[-1].name
    return int((found[root] >= 0.5).sum() - family.lengths[root])


def events(family, found):
    """For each event of the last run: the probability of its call, and the share of it that is right."""
    for event in pd.read_csv(family.folder / "anc.indels.tsv", sep="\t").itertuples():
        span = np.arange(event.first_column - 1, event.last_column)
        columns = span[found[event.node][span] == event.p_present]
        right = family.truth[event.node][columns] == (event.p_present >= 0.5)
        yield max(event.p_present, 1 - event.p_present), right.mean()


def fitch_presence(family):
    """Fitch's parsimony on each column's gaps. A tie at the root is a residue."""
    sets, found = {}, {}
    for node in family.nodes:
        if node.children:
            one, other = (sets[child.name] for child in node.children)
            sets[node.name] = np.where(one & other, one & other, one | other)
        else:
            sets[node.name] = np.where(np.array(list(family.rows[node.name])) == "-", 1, 2)
    found[family.nodes[-1].name] = sets[family.nodes[-1].name] >= 2
    for node in reversed(family.nodes):
        for child in node.children:
            found[child.name] = np.where(sets[child.name] == 3, found[node.name], sets[child.name] == 2)
    return found


def fastml_presence(family):
    """FastML's indel reconstruction, with the settings of its own pipeline (Ashkenazy et al. 2012).

    indelCoder makes a character of each distinct gap, and gainLoss reconstructs those. A column's chance of a
    gap is the highest among the characters that cover it. It gets the tree that the last run of esr fitted.
    """
    folder = family.folder / "fastml"
    folder.mkdir()
    (folder / "tree").write_text(re.sub(r"\)[^:;]*", ")", (family.folder / "anc.treefile").read_text()))
    settings = {
        "indelCoder": dict(seqFile="../a.fasta", indelOutputInfoFile="gaps", indelOutputFastaFile="coded",
                           nexusFileName="nexus", logFile="log", codingType="SIC",
                           isOmitLeadingAndEndingGaps=0),
        "gainLoss": dict(seqFile="coded", treeFile="tree", isRootFreqEQstationary=1,
                         calculateAncestralReconstruct=1, costMatrixGainLossRatio=2, minNumOfOnes=1)}
    for program, values in settings.items():
        (folder / "settings").write_text("".join(f"_{key} {value}\n" for key, value in values.items()))
        harness.run([program, "settings"], cwd=folder)
    spans = re.findall(r"Start position relative to MSA: (\d+)\nEnd position relative to MSA: (\d+)",
                       (folder / "gaps").read_text())
    ours = {node.tips: node.name for node in family.nodes if node.children}
    names = {node.name or "N1": ours[node.tips]
             for node in read_newick((folder / "RESULTS" / "TheTree.INodes.ph").read_text()) if node.children}
    found = {name: np.ones(len(truth)) for name, truth in family.truth.items()}
    table = pd.read_csv(folder / "RESULTS" / "AncestralReconstructPosterior.txt", sep="\t")
    for row in table[table.Node.isin(names)].itertuples():
        columns = found[names[row.Node]][slice(*map(int, spans[row.POS - 1]))]
        np.minimum(columns, 1 - row.Prob, out=columns)
    return found
