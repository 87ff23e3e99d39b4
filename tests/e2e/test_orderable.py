"""The sequences that esr asr writes can be ordered as they are: fragments, stops, starts and indels."""

import numpy as np
import pandas as pd
import pytest

import indels
from trees import read_fasta, read_newick, read_state, write_fasta

PROTEIN = "MKTAYIAKQRQISFVKSHFSRQLEERLGLIEVQAPILSRVGDGTQDNLSGAEKAVQVKVKALPDAQFEVVHSLAKWKRQT"
TREE = "(((A:0.1,B:0.1)AB:0.1,(C:0.1,D:0.1)CD:0.1)AD:0.1,((E:0.1,F:0.1)EF:0.1,(G:0.1,H:0.1)GH:0.1)EH:0.1)AH;"


def table(path):
    return pd.read_csv(path, sep="\t")


def headers(path):
    return {line[1:].split()[0]: line for line in path.read_text().splitlines() if line.startswith(">")}


@pytest.fixture
def asr(esr, tmp_path):
    """Runs it on eight rows, each made by `edit(name, row)`. Gives the path of a file by its ending."""

    def run(edit, *options):
        # One difference for each, so that no branch has length 0.
        rows = {name: PROTEIN[:40 + at] + "W" + PROTEIN[41 + at:] for at, name in enumerate("ABCDEFGH")}
        write_fasta(tmp_path / "in.fasta", {name: edit(name, row) for name, row in rows.items()})
        (tmp_path / "in.nwk").write_text(TREE)
        run.done = esr("asr", "-s", "in.fasta", "-t", "in.nwk", "-m", "LG", "--fixed-branches", "-o", "out",
                       *options, cwd=tmp_path)
        return lambda ending: tmp_path / f"out.{ending}"

    return run


def test_fragments_are_named_and_the_user_can_overrule_that(asr):
    def cut(name, row):
        return row[:50] + "-" * 30 if name in "AB" else row

    file = asr(cut, "--samples", 40)
    assert "fragments, with their missing ends unknown (2 of 8 sequences): A and B." in asr.done.stdout
    assert table(file("fragments.tsv")).values.tolist() == [["A", "C", 30], ["B", "C", 30]]
    assert set(read_fasta(file("smp.fasta")).values()) == {PROTEIN}
    (event,) = table(file("indels.tsv")).itertuples()
    assert (event.node, event.first_column, event.residues, event.smp) == ("AB", 51, PROTEIN[50:], "present")
    assert "doubtful_indels=1" in headers(file("smp.fasta"))["AB"]
    assert read_fasta(file("altall.fasta"))["AB"] == PROTEIN[:50]
    samples = read_fasta(file("samples.fasta"))
    assert {len(row) for name, row in samples.items() if name.startswith("AB_")} == {50, 80}

    assert read_fasta(asr(cut, "--complete", "*")("smp.fasta"))["AB"] == PROTEIN[:50]
    assert "fragments" not in asr.done.stdout
    assert table(asr(cut, "--fragments", "A,B")("indels.tsv")).empty


@pytest.mark.parametrize("ending", [lambda name: "*-", lambda name: "*-" if name in "ACEG" else "-*",
                                    lambda name: "*-" if name == "A" else "--", lambda name: "**"])
def test_a_closing_stop_changes_no_protein(asr, ending):
    file = asr(lambda name, row: row + ending(name), "--joint", "--parsimony", "--samples", 2)
    for method in ("smp", "altall", "joint", "parsimony", "samples"):
        assert {len(row) for row in read_fasta(file(f"{method}.fasta")).values()} == {80}


def test_u_stays_and_nothing_is_invented(asr):
    file = asr(lambda name, row: row[:10] + "UX" + "UC"[name > "D"] + row[13:], "--joint", "--parsimony")
    for method in ("smp", "altall", "joint", "parsimony"):
        rows = read_fasta(file(f"{method}.fasta"))
        assert (rows["AB"][10:13], rows["GH"][10:13]) == ("UXU", "UXC")
    assert "unknown_residues=1" in headers(file("smp.fasta"))["AB"]
    assert "selenocysteine (U) in columns 11 and 13" in asr.done.stdout
    assert "in column 12, so" in asr.done.stdout
    state = pd.read_csv(file("state"), sep="\t", comment="#")
    assert "".join(state[state.Node == "AB"].State[10:13]) == "UXU" and len(read_state(file("state"))) == 7
    assert list(table(file("doubtful.tsv")).query("column == 12").best) == ["X"] * 7


def test_an_added_methionine_is_in_the_header(asr):
    # The others' methionines have been aligned with the K of these.
    file = asr(lambda name, row: "K" + row[1:] if name in "ABC" else row, "--samples", 5)
    rows, lines = read_fasta(file("smp.fasta")), headers(file("smp.fasta"))
    assert rows["AB"] == "MK" + PROTEIN[1:] and "length=81" in lines["AB"]
    assert "first_methionine=added" in lines["AB"] and "added" not in lines["GH"] and rows["GH"] == PROTEIN
    assert table(file("sequences.tsv")).set_index(["name", "method"]).added_methionine["AB", "smp"] == 1
    assert all(row[0] == "M" != row[1] for row in read_fasta(file("samples.fasta")).values())
    # A family of domains gets none.
    assert read_fasta(asr(lambda name, row: row[1:])("smp.fasta"))["AB"] == PROTEIN[1:]


def test_changes_are_in_the_references_numbering(asr):
    def edit(name, row):
        if name in "AB":
            return row[:20] + "W" + row[21:30] + "---" + row[33:60] + "PP" + row[60:]
        return (row[:3] + "--" + row[5:60] if name == "H" else row[:60]) + "--" + row[60:]

    file = asr(edit, "--changes", "AD,AB", "--changes", "AB,AD", "--reference", "H")
    changes = table(file("changes.tsv"))
    assert list(changes.change) == ["R19W", "29_31delEVQ", "58+1_58+2insPP",
                                    "W19R", "29_31insEVQ", "58+1_58+2delPP"]
    assert list(changes.column) == [21, 31, 61] * 2 and changes.probability.min() > 0.9
    assert list(changes.probability[:3]) == pytest.approx(list(changes.probability[3:]))
    assert "From AD to AB: 1 substitution, 1 insertion and 1 deletion." in asr.done.stdout
    # Each tip has its own W.
    assert len(table(asr(edit, "--branch-changes")("changes.tsv"))) == 3 + 1 + 8


def test_no_cyp2u_ancestor_is_much_shorter_than_grasps(esr, shared, tmp_path):
    folder = shared / "data" / "families" / "cyp2u"
    esr("asr", "-s", folder / "CYP2U_165.aln", "-t", folder / "CYP2U_165_ancestors.nwk",
        "-m", "LG+FO+G12", "--no-likely-mistakes", "-o", tmp_path / "out")
    ours, grasp = read_fasta(tmp_path / "out.smp.fasta"), read_fasta(folder / "CYP2U_165_ancestors.aln")
    assert len(ours) == 164
    assert max(len(grasp[name].replace("-", "")) - len(ours[name]) for name in ours) <= 20


@pytest.mark.parametrize("name", ["ldh", "kinase"])
def test_cutting_two_sisters_shortens_no_ancestor_unmarked(esr, shared, tmp_path, name):
    folder = shared / "data" / "esr-paper"
    rows = read_fasta(folder / f"{name}.fasta")

    def run(rows):
        esr("asr", "-s", write_fasta(tmp_path / "in.fasta", rows), "-t", folder / f"{name}.treefile",
            "-m", "LG", "--midpoint", "--no-likely-mistakes", "-o", tmp_path / "out")
        return read_fasta(tmp_path / "out.smp.fasta"), set(table(tmp_path / "out.indels.tsv").node)

    whole, _ = run(rows)
    if name == "ldh":
        assert all(row[0] == "M" != row[1] for row in whole.values())
    pairs = [node for node in read_newick((tmp_path / "out.treefile").read_text()) if len(node.tips) == 2]
    for index, pair in enumerate(pairs[::4]):
        cut = {tip: indels.cut(rows[tip], len(rows[tip].replace("-", "")) // 3, index % 2)
               for tip in pair.tips}
        found, doubtful = run({**rows, **cut})
        assert pair.name.split("/")[0] in doubtful
        # The cut may take the only evidence for a short insertion with it.
        assert all(len(found[node]) >= len(whole[node]) - (10 if node in doubtful else 2) for node in whole)


@pytest.mark.parametrize("options", [{"even_root": True}, {"fragment_share": 0.2, "deletion_bias": 2}])
def test_gaps_against_indelibles_truth(tmp_path, options):
    ours, fitch, excess, events = 0, 0, [], []
    for seed in range(2000, 2030):
        family = indels.simulate(tmp_path / str(seed), seed, **options)
        found = indels.presence(family, "--threshold", 0.1, "--fixed-branches")
        ours += indels.wrong_calls(family, found)
        fitch += indels.wrong_calls(family, indels.fitch_presence(family))
        excess.append(indels.root_excess(family, found))
        events += indels.events(family, found)
    stated, right = np.array([event for event in events if event[0] > 0.7]).T
    assert ours < 0.7 * fitch and np.mean(excess) > -2
    assert len(stated) > 200 and right.mean() == pytest.approx(stated.mean(), abs=0.07)
