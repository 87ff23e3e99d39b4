"""A root and the clades' names are given once, and mean the same to every command."""

import json
import re

import h5py
import pandas as pd
import pytest

import harness
from trees import read_fasta, read_newick, write_fasta

# Its top node is beside A, and the outgroup is F to H.
TREE = "(A:0.1,B:0.1,((C:0.1,D:0.2)90:0.1,(E:0.2,(F:0.1,(G:0.1,H:0.1)70:0.1)100:0.6)80:0.1)60:0.1);"


@pytest.fixture
def run(esr, tmp_path):
    """Runs a command in a folder that has in.fasta and in.nwk."""
    (tmp_path / "in.nwk").write_text(TREE)
    esr("simulate", "-t", "in.nwk", "-m", "LG", "--length", 60, "-o", "sim", cwd=tmp_path)
    rows = read_fasta(tmp_path / "sim.fasta")
    write_fasta(tmp_path / "in.fasta", dict(sorted(rows.items())))
    return lambda *words, **options: esr(*words, cwd=tmp_path, **options)


FAMILY = ["-s", "in.fasta", "-t", "in.nwk", "-m", "LG"]
CV = ["cv", *FAMILY, "--scheme", "sequence", "-o", "run.h5"]


def clades(newick):
    """Each ancestor's tips, by its name."""
    return {node.name.split("/")[0]: "".join(sorted(node.tips))
            for node in read_newick(newick) if node.children}


def stored_clades(store, model="LG"):
    with h5py.File(store) as file:
        found = clades(file[f"models/{model}/ancestors/tree"].asstr()[()])
        assert set(file[f"models/{model}/ancestors/names"].asstr()) == set(found)
    return found


def page_tree(path):
    return json.loads(re.search(r'id="data">(.*?)</script>', path.read_text())[1])["tree"]


@pytest.mark.parametrize("command", [["asr", *FAMILY], CV[:-2], ["tree", *FAMILY], ["asr", "-s", "in.fasta"]])
def test_a_common_ancestor_needs_a_root(run, tmp_path, command):
    done = run(*command, "--mrca", "Anc=A,E", "-o", "out", status=2)
    assert "--outgroup" in done.stderr and "unrooted" in done.stderr and not list(tmp_path.glob("out*"))
    assert ("--keep-root" in done.stderr) == ("-t" in command)


def test_the_top_node_can_be_accepted(run):
    assert re.search(r"Anc +8 ", run("asr", *FAMILY, "--mrca", "Anc=A,E", "--keep-root", "-o", "out").stdout)


@pytest.mark.parametrize("outgroup", ["F,G,H", "F,H", "[F-H]", "list.txt", "list.fasta", "F,g*h.txt"])
def test_an_outgroup_in_any_form(run, tmp_path, outgroup):
    (tmp_path / "list.txt").write_bytes(b"\xef\xbb\xbf# the outgroup\r\nF \r\n\r\nG, H\r\n")
    (tmp_path / "g*h.txt").write_text("G\nH")
    write_fasta(tmp_path / "list.fasta", {"F first, of three": "AC", "G": "AC", "H": "AC"})
    done = run("asr", *FAMILY, "--outgroup", outgroup, "--mrca", "Anc=A,E", "-o", "out")
    assert ("also holds 'G'" in done.stderr) == (outgroup == "F,H")
    nodes = read_newick((tmp_path / "out.treefile").read_text())
    assert {"".join(sorted(node.tips)): node.name.partition("/")[2] for node in nodes if node.children} == {
        "GH": "70", "FGH": "100", "ABCDE": "100", "ABCD": "80", "AB": "60", "CD": "90", "ABCDEFGH": ""}
    assert clades((tmp_path / "out.treefile").read_text())["Anc"] == "ABCDE"
    assert list(read_fasta(tmp_path / "out.smp.fasta")) == ["Anc"]
    assert list(pd.read_csv(tmp_path / "out.sequences.tsv", sep="\t").support) == [100, 100]


def test_a_whole_list_that_is_no_clade_names_the_tips_that_break_it(run, tmp_path):
    assert "Apart from the rest of it: 'A'." in run("asr", *FAMILY, "--outgroup", "A,F,G,H", "-o", "out",
                                                    status=2).stderr
    (tmp_path / "list.txt").write_text("F\nG\nZ\n")
    assert "line 3" in run("asr", *FAMILY, "--outgroup", "list.txt", "-o", "out", status=2).stderr
    (tmp_path / "list.txt").write_text("F\nG\n")
    assert "'H'" in run("asr", *FAMILY, "--outgroup", "list.txt", "-o", "out", status=2).stderr


def test_a_list_or_a_pattern_is_never_taken_for_one_name(run, tmp_path):
    assert "'Z'" in run("asr", *FAMILY, "--outgroup", "F, Z", "-o", "out", status=2).stderr
    run("asr", *FAMILY, "--node", "A, B", "-o", "out")
    assert list(read_fasta(tmp_path / "out.smp.fasta")) == ["A", "B"]
    for name in ("in.fasta", "in.nwk"):
        (tmp_path / name).write_text(re.sub(r"(?<=[>,(])H", "G2", (tmp_path / name).read_text()))
    assert re.search(r"Anc +2 ", run("asr", *FAMILY, "--midpoint", "--mrca", "Anc=G*", "-o", "out").stdout)


def test_names_may_be_spelt_as_in_the_tree(run, tmp_path):
    rows = read_fasta(tmp_path / "in.fasta")
    write_fasta(tmp_path / "in.fasta", {f"{name} kinase (x, y) [sp.]": row for name, row in rows.items()})
    (tmp_path / "in.nwk").write_text(re.sub("([A-H]):", r"\1_kinase_x_y_sp:", TREE))
    run(*CV)
    run("asr", "run.h5", "--outgroup", "F_kinase_x_y_sp,H", "--mrca", "Anc=A_kinase_x_y_sp,B_kinase_x_y_sp",
        "--reference", "C_kinase_x_y_sp", "--changes", "Anc,A kinase (x, y) [sp.]", "-o", "out")
    assert list(read_fasta(tmp_path / "out.smp.fasta")) == ["Anc"]


@pytest.mark.parametrize("lengths", [(":0", ":0.6"), (":0.6", ":0"), ("", ":0.6"), (":0.000001", ":0.6")])
def test_a_root_branch_without_length_is_no_estimate(run, tmp_path, lengths):
    def root(first, second):
        rest = "(G:0.1,(F:0.1,(E:0.2,((A:0.1,B:0.1):0.1,(C:0.1,D:0.2):0.1):0.1):0.6):0.1)"
        (tmp_path / "in.nwk").write_text(f"(H{first},{rest}{second});")
        run("asr", *FAMILY, "--node", "Root", "-o", "out")
        return pd.read_csv(tmp_path / "out.sequences.tsv", sep="\t").expected_mistakes[0]

    assert root(*lengths) == pytest.approx(root(":0.3", ":0.3"), abs=0.01)


def test_the_store_keeps_them_for_every_command(run, tmp_path):
    run(*CV, "--outgroup", "F,H", "--mrca", "Anc=A,E")
    run(*CV, "-m", "WAG", "--mrca", "Pair=C,D")
    for model in ("LG", "WAG"):
        found = stored_clades(tmp_path / "run.h5", model)
        assert (found["Anc"], found["Pair"], found["Root"]) == ("ABCDE", "CD", "ABCDEFGH")
    done = run("asr", "run.h5", "-m", "WAG", "-o", "out")
    assert clades((tmp_path / "out.treefile").read_text()) == found
    assert re.findall(r"^  (Root|Anc|Pair) ", done.stdout, re.M) == ["Root", "Anc", "Pair"]
    run("report", "run.h5", "-m", "WAG", "-o", "page.html")
    assert set(page_tree(tmp_path / "page.html")["label"]) == {*found, *"ABCDEFGH"}
    assert "Pair" in run("simulate", "run.h5", "--refit", "LG", "--replicates", 2, "--node", "Pair").stdout

    # Those that only read the store overrule it for themselves.
    before = harness.store_bits(tmp_path / "run.h5")
    assert "'Anc' may now be another node" in run("asr", "run.h5", "--outgroup", "A,B", "-o", "out").stderr
    assert clades((tmp_path / "out.treefile").read_text())["Anc"] == "ABCDEFGH"
    run("report", "run.h5", "--mad", "--mrca", "Other=G,H", "-o", "page.html")
    page = page_tree(tmp_path / "page.html")
    assert {"Other", "Anc"} < set(page["label"]) and "minimal ancestor deviation" in page["notes"][0]
    assert harness.store_bits(tmp_path / "run.h5") == before

    # Another root keeps every fit and cell, and moves the ancestors of the model that is not named too.
    assert "0 full fits, 0 folds" in run(*CV, "--outgroup", "A,B").stderr
    assert stored_clades(tmp_path / "run.h5", "WAG")["Anc"] == "ABCDEFGH"
    assert "already holds" in run(*CV).stderr
    assert "NAME=TIP,TIP" in run(*CV, "--mrca", "A,B", status=2).stderr


def test_esr_tree_roots_and_names_its_tree_and_its_store(run, tmp_path):
    search = ["-s", "in.fasta", "-m", "LG", "--starts", 1]
    run("tree", *search, "--outgroup", "F,H", "--mrca", "Out=F,H", "-o", "found")
    named = clades((tmp_path / "found.treefile").read_text())
    assert (named["Out"], named["Root"]) == ("FGH", "ABCDEFGH")
    run("cv", *search, "--scheme", "sequence", "-o", "found.h5")
    assert stored_clades(tmp_path / "found.h5") == named
    run("asr", "-s", "in.fasta", "-t", "found.treefile", "-m", "LG", "-o", "out")
    assert clades((tmp_path / "out.treefile").read_text()) == named


def test_a_name_means_one_clade_under_all_models(esr, tmp_path):
    family = harness.make_family(tmp_path, sequences=14, columns=20, seed=3)
    models = ["LG+G4", "Poisson", "mtMAM"]
    esr("cv", "-s", family.alignment, *(word for model in models for word in ("-m", model)), "--starts", 1,
        "--scheme", "sequence", "--midpoint", "-o", tmp_path / "run.h5")
    found = [stored_clades(tmp_path / "run.h5", model) for model in models]
    pairs = {pair for one in found for pair in one.items()}
    assert len(pairs) > len(found[0]), "the models must find different trees"
    assert len(pairs) == len({name for name, _ in pairs}) == len({tips for _, tips in pairs})
    esr("asr", tmp_path / "run.h5", "-m", "mtMAM", "-o", tmp_path / "out")
    assert clades((tmp_path / "out.treefile").read_text()) == found[2]


def test_names_and_supports_in_comments_reach_the_ancestors_through_a_store(run, tmp_path):
    run(*CV)
    commented = re.sub(r"\)(\d+)", r")[&label=\1]", TREE).replace("label=90", '!name="Pair",label=90')
    (tmp_path / "in.nwk").write_text(f"#NEXUS\nbegin trees;\ntree one = [&U] {commented}\nend;\n")
    run(*CV, "--redo")
    assert "already holds" in run(*CV).stderr
    assert re.search(r"Pair +2 .* 90\n", run("asr", "run.h5", "--node", "Pair", "-o", "out").stdout)
