"""Parts, their files, and amino acids together with 3Di states."""

import json
import re
import shutil
import types

import h5py
import numpy as np
import pandas as pd
import pytest

import harness
from browsers import SCRIPT
from trees import read_fasta, write_fasta

LINKAGES = {"-q": "equal", "-p": "scaled", "-Q": "free"}
TREE = "((a:0.2,b:0.3):0.15,(c:0.25,(d:0.1,e:0.3):0.2):0.1,((f:0.3,g:0.15):0.2,h:0.4):0.1);"


def fit(*args, **options):
    return json.loads(harness.esr("fit", *args, "--json", **options).stdout)


def cut(rows, columns):
    return {name: "".join(row[j] for j in columns) for name, row in rows.items()}


def nexus(body):
    return f"#NEXUS\nbegin sets;\n{body}\nend;\n"


@pytest.fixture(scope="module")
def family(esr, tmp_path_factory):
    """60 positions as amino acids and then, at a third of the speed, as 3Di states. Two have a deletion."""
    folder = tmp_path_factory.mktemp("parts")
    (folder / "tree").write_text(TREE)
    (folder / "truth").write_text("LG+G4{1}+BU{1.5}, aa = 1-60\nQ.3Di.AF+G4{1}+BU{0.5}, di = 61-120\n")
    esr("simulate", "-t", folder / "tree", "-p", folder / "truth", "-o", folder / "made")
    rows = read_fasta(folder / "made.fasta")
    for name in "de":
        rows[name] = "".join("-" if j % 60 in (20, 21, 22) else c for j, c in enumerate(rows[name]))
    for name, columns in [("both", range(120)), ("aa", range(60)), ("di", range(60, 120))]:
        write_fasta(folder / name, cut(rows, columns))
    (folder / "halves").write_text("LG+G4, one = 1-25\nWAG+F, two = 26-60\n")
    tree = ["-t", folder / "tree"]
    return types.SimpleNamespace(
        folder=folder, rows=rows, tree=tree, aa=["-s", folder / "aa", *tree], halves=folder / "halves",
        joined=["-s", folder / "aa", "--3di", folder / "di", *tree, "-m", "LG+G4", "-m", "Q.3Di.AF+G4"])


@pytest.fixture(scope="module")
def store(esr, family):
    path = family.folder / "run.h5"
    esr("cv", *family.joined, "--linking", "scaled,equal,free", "--midpoint", "-o", path)
    return path


@pytest.mark.parametrize("flag, lnl, parameters, lengths", [
    ("-p", -29156.4405, 144, [51.00, 17.59]), ("-q", -29239.3785, 143, [46.45, 46.45]),
    ("-Q", -28881.1230, 246, [55.96, 16.76])])
def test_ferritin_reaches_the_published_fits(shared, flag, lnl, parameters, lengths):
    data = shared / "data/ferritin-partitioned/pdb-trimmed"
    found = fit("-s", data / "53fer.fasta", flag, data / "partitions_v1.raxml.best_scheme.nex",
                "--mdef", data / "3DI.nexus", "-t", data / "partitions_v1.raxml.treefile")
    assert lnl - 0.005 < found["log_likelihood"] < lnl + 0.1
    assert (found["free_parameters"], found["linkage"]) == (parameters, LINKAGES[flag])
    assert [part["tree_length"] for part in found["parts"]] == pytest.approx(lengths, rel=0.01)
    assert [part["alphabet"] for part in found["parts"]] == ["protein", "3di"]


@pytest.mark.parametrize("name, lnl", [("pdb-trimmed", -29156.4407), ("alphafold-trimmed", -31053.9009)])
def test_a_partitioned_run_of_iqtree_gives_its_own_likelihood(shared, name, lnl):
    data = shared / "data/ferritin-partitioned" / name
    common = ["-s", data / "53fer.fasta", "--mdef", data / "3DI.nexus", "--fixed-model", "--fixed-branches"]
    run = data / "partitions_v1.raxml"
    for source in [["-m", f"{run}.iqtree"], ["-p", f"{run}.best_model.nex", "-t", f"{run}.treefile"]]:
        found = fit(*common, *source)
        assert found["log_likelihood"] == pytest.approx(lnl, abs=0.01)
        # The AlphaFold run has its 3Di states under an amino-acid matrix, and calls them AA.
        assert [part["alphabet"] for part in found["parts"]] == ["protein", "3di"]


@pytest.mark.parametrize("flag", LINKAGES)
def test_iqtree_agrees_where_a_sequence_is_absent_from_a_part(family, tmp_path, flag):
    rows = cut(family.rows, range(60))
    for name in "abh":
        rows[name] = rows[name][:25] + "-" * 35
    write_fasta(tmp_path / "aa", rows)
    parts = tmp_path / "parts.nex"
    parts.write_text(nexus("charset one = 1-25; charset two = 26-60; charpartition p = LG+G4: one, WAG+F: two;"))
    harness.run(["iqtree2", "-s", tmp_path / "aa", flag, parts, "-te", family.tree[1], "-keep-ident",
                 "-me", "0.0001", "-pre", tmp_path / "peer"])
    report = (tmp_path / "peer.iqtree").read_text()
    found = fit("-s", tmp_path / "aa", "-m", tmp_path / "peer.iqtree")
    assert found["linkage"] == LINKAGES[flag]
    theirs = float(re.search(r"Log-likelihood of the tree: (\S+)", report)[1])
    assert theirs - 0.005 < found["log_likelihood"] < theirs + 0.02


def test_free_parts_are_separate_fits(family, tmp_path):
    whole = fit(*family.aa, "-Q", family.halves, "-o", tmp_path / "out")
    alone = []
    for columns, model in [(range(25), "LG+G4"), (range(25, 60), "WAG+F")]:
        write_fasta(tmp_path / "part", cut(family.rows, columns))
        alone.append(fit("-s", tmp_path / "part", *family.tree, "-m", model))
    assert whole["log_likelihood"] == pytest.approx(sum(one["log_likelihood"] for one in alone), abs=1e-8)
    assert (tmp_path / "out.parttrees").read_text().split() == [one["tree"] for one in alone]


@pytest.mark.parametrize("flag", LINKAGES)
def test_one_part_is_no_partition(family, tmp_path, flag):
    (tmp_path / "one").write_text("LG+F+G4, all = 1-60")
    assert fit(*family.aa, flag, tmp_path / "one") == fit(*family.aa, "-m", "LG+F+G4")


def test_every_form_of_file_gives_the_same_fit(family, tmp_path):
    def lnl(*args):
        return fit(*args, *family.tree, cwd=tmp_path)["log_likelihood"]

    expected = pytest.approx(lnl("-s", family.aa[1], "-p", family.halves), abs=1e-6)
    models = "charpartition mine = LG+G4: one, WAG+F: two;"
    for text in [
            "\ufeff# two halves\r\n\r\nLG+G4 , one = 1 - 10, 11-25 ;\r\nWAG+F,two=26-60\\2, 27-60/2",
            "LG+G4, one = 1-25\nWAGF, two = 26-60\n",
            nexus(f"charset one = AA, 1-25; [a: comment, here]\nCHARSET 'two' = 26-.;\n{models}"),
            nexus("charset x = 1-9; charset one = x 10-25; charset two = 26-60; charset all = 1-60;\n"
                  "charpartition other = LG: all; charpartition * mine = LG+G4: one, WAG+F: two;")]:
        (tmp_path / "parts").write_text(text)
        assert lnl("-s", family.aa[1], "-p", "parts") == expected, text

    (tmp_path / "genes").mkdir()
    write_fasta(tmp_path / "genes/1.fa", cut(family.rows, range(25)))
    write_fasta(tmp_path / "genes/2.fa", dict(reversed(cut(family.rows, range(25, 60)).items())))
    (tmp_path / "parts").write_text(nexus(f"charset one = genes/1.fa: *; charset two = genes/2.fa: ;{models}"))
    assert lnl("-spp", "parts") == expected

    # Without models in the file, and with columns that it excludes.
    matrix = "\n".join(f"{name} WW{row[:60]}" for name, row in family.rows.items())
    data = f"#NEXUS\nbegin data; dimensions ntax=8 nchar=62; format datatype=protein gap=-;\nmatrix\n{matrix};end;"
    expected = pytest.approx(lnl("-p", "genes", "-m", "LG+G4"), abs=1e-6)
    for sets in ["begin sets; charpartition genes = first: 1-27, second: 28-62;",
                 "begin mrbayes; charset x = 1-27; charset y = 28-62; partition p = 2: x, y; set partition=p;"]:
        (tmp_path / "own.nex").write_text(f"{data}\nbegin assumptions; exset * junk = 1-2; end;\n{sets} end;")
        assert lnl("-p", "own.nex", "-m", "LG+G4") == expected, sets


def test_m_fills_in_what_the_file_leaves_open(family, tmp_path):
    (tmp_path / "parts").write_text("AA, x = 1-20\nWAG, y = 21-40\nJTT+I, z = 41-60\n")
    found = fit(*family.aa, "-p", tmp_path / "parts", "-m", "LG+G4")
    assert [part["model"] for part in found["parts"]] == ["LG+G4", "WAG+G4", "JTT+I"]


@pytest.mark.parametrize("text, cause", [
    ("LG, a = 1-30\nLG, b = 28-60", "'a' and 'b' overlap, in '28-30'"),
    ("LG, a = 1-20\nLG, b = 31-59", "11 of the 60 columns are in no part: '21-30 60'"),
    ("LG, a = 1-30\nLG, b = 31-61", "line 2, character 12: '61' is neither a column from 1 to 60"),
    ("LG, a = 0-29\nLG, b = 30-59", "'0' is neither"), ("LG, a = 1-30\nLG, a = 31-60", "named 'a' too"),
    ("DNA, a = 1-30\nDNA, b = 31-60", "type DNA"), ("LG, a = 1-30\nLGG+G, b = 31-60", "line 2: model 'LGG+G'"),
    ("a = 1-60", "expected a model or a data type"), ("# nothing", "names no part"),
    ("charset a = 1-60;", "#NEXUS"), (nexus(""), "no CHARSET"),
    (nexus("charset a = 1-30; charset b = 31-60; charpartition p = WAGG: a, LG: b;"), "'WAGG'"),
    (nexus("charset a = 1-60; charpartition p = LG: a; charpartition q = WAG: a;"), "second partition"),
    (nexus("charset a = 1-30; charpartition p = LG: a, LG: c;"), "'c' is neither"),
    (nexus("charset a = gone.fa: *;"), "gone.fa")])
def test_a_bad_file_is_refused_with_its_cause(esr, family, tmp_path, text, cause):
    (tmp_path / "parts").write_text(text)
    assert cause in esr("cv", *family.aa, "-p", tmp_path / "parts", "-o", tmp_path / "run.h5", status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["parts"]


def test_what_cannot_go_together_is_refused(esr, family, store, tmp_path):
    out, parts, folder = ["-o", tmp_path / "out"], family.halves, family.folder
    for args, cause in [
            (["fit", *family.aa, "-Q", parts, "--fixed-branches"], "cannot be free"),
            (["fit", *family.aa, "-p", parts, "-q", parts], "one set of parts"),
            (["fit", *family.aa, "-p", parts, "-m", "JTT"], "no effect"),
            (["fit", *family.aa, "--linking", "free"], "needs --3di"),
            (["fit", "-s", folder / "di", "--3di", folder / "aa"], "Swap them"),
            (["fit", *family.aa, "--3di", folder / "both"], "has 120 states for 60 residues"),
            (["fit", *family.aa, "-p", parts, "-o", parts.with_suffix(""), "--3di", tmp_path / "no"], "no"),
            (["tree", "-s", folder / "aa", "-Q", parts, "-B", 100, *out], "-B needs"),
            (["cv", "-s", folder / "aa", "-p", parts, "--topology-refits", *out], "no parts"),
            (["cv", "-s", folder / "both", *family.tree, "-m", "LG", "-o", store], "3Di states"),
            (["cv", *family.aa, "-p", parts, "-o", parts, "--redo"], "input"),
            (["asr", *family.aa, "-p", parts, "--alignments", folder / "aa", *out], "other columns"),
            (["accuracy", store], "no parts"), (["simulate", store, "--refit", "LG"], "both")]:
        assert cause in esr(*args, status=2).stderr, args
    assert list(tmp_path.iterdir()) == []


def test_3di_states_are_known_by_their_type_their_matrix_or_their_twin(esr, family, tmp_path):
    expected = fit(*family.joined)["log_likelihood"]
    both = ["-s", family.folder / "both", *family.tree, "-p", tmp_path / "parts"]
    for text, models in [("LG+G4, a = 1-60\nQ.3Di.AF+G4, b = 61-120", []),
                         ("AA, a = 1-60\n3DI, b = 61-120", family.joined[-4:]),
                         ("AA, a = 1-60\nAA, b = 61-120", family.joined[-4:])]:
        (tmp_path / "parts").write_text(text)
        assert fit(*both, *models)["log_likelihood"] == expected
    parts = fit(*both, "-m", "LG")["parts"]
    assert [(part["alphabet"], part["model"]) for part in parts] == [("protein", "LG"), ("3di", "LG")]
    assert fit(*both, "--alphabet", "protein")["parts"][1]["alphabet"] == "protein"
    (tmp_path / "parts").write_text("AA, a = 1-65\nAA, b = 66-120")
    assert "data type 3DI" in esr("fit", *both, status=2).stderr

    alone = ["cv", "-s", family.folder / "di", *family.tree, "--scheme", "sequence", "--json"]
    summary = json.loads(esr(*alone, "-m", "3DiPhy", "-o", tmp_path / "run.h5").stdout)
    assert summary["alphabet"] == "3di"


def test_3di_states_that_are_aligned_otherwise_follow_their_residues(family, tmp_path):
    states = cut(family.rows, range(60, 120))
    write_fasta(tmp_path / "di", {name: row.replace("-", "").ljust(61, "-") for name, row in states.items()})
    args = [*family.joined[:3], tmp_path / "di", *family.joined[4:]]
    assert fit(*args) == fit(*family.joined)


def test_each_part_is_screened_among_its_own_matrices(esr, family):
    screen = json.loads(esr("models", *family.joined[:6], "--json").stdout)["screen"]
    rows = pd.DataFrame(screen["rows"])
    matrices = rows.groupby("part").model.agg(lambda names: {name.split("+")[0] for name in names})
    assert matrices["3di"] == {"Poisson", "Q.3Di.AF", "Q.3Di.LLM", "3DiPhy"}
    assert "LG" in matrices["aa"] and "3DiPhy" not in matrices["aa"]
    assert screen["text"][1].startswith("For 3di, BIC chooses Q.3Di.AF")


def test_the_summary_and_the_page_give_each_part(esr, page, family, store):
    summary = json.loads(esr("summary", store, "--json").stdout)
    parts = pd.DataFrame(summary["parts"]["rows"]).set_index(["part", "model"])
    assert len(parts) == 6
    truth = np.array([["ARNDCQEGHILKMFPSTWYV-".index(c) for c in row] for row in family.rows.values()])
    with h5py.File(store) as file:
        assert list(file["alignment/mates"]) == [*range(60, 120), *range(60)]
        for model in summary["models"]:
            cells = file[f"models/{model['label']}/site/probabilities"][()].astype(float)
            logs = np.log(np.take_along_axis(cells, np.minimum(truth, 19)[..., None], 2)[..., 0]) * (truth < 20)
            for name, own in [("aa", logs[:, :60]), ("3di", logs[:, 60:])]:
                assert parts.true_lnp[name, model["label"]] == pytest.approx(own.sum())
            assert model["schemes"]["site"]["total"]["true_lnp"] == pytest.approx(logs[:, :60].sum())
    assert parts.true_lnp["3di"].idxmin() == "equal:LG+G4:Q.3Di.AF+G4"
    assert "amino acids alone" in " ".join(summary["verdict"]["text"])

    page.report(store)
    assert [row[0] for row in page.rows("#part-table")] == ["aa"] * 3 + ["3di"] * 3
    assert "hidden together" in page.text("#methods p") and "a speed for each" in page.text("#methods p")


def test_a_parts_name_stays_text(esr, page, family, tmp_path):
    (tmp_path / "parts").write_text(nexus(f"charset '{SCRIPT}' = 1-30; charset b = 31-60;"))
    esr("cv", *family.aa, "-p", tmp_path / "parts", "-m", "LG", "--scheme", "sequence", "-o", tmp_path / "r.h5")
    page.report(tmp_path / "r.h5")
    assert page.rows("#part-table")[0][0] == SCRIPT


def test_ranks_and_a_run_in_pieces_give_the_same_store(esr, family, store, tmp_path):
    args = ["cv", *family.joined, "--midpoint", "-o", tmp_path / "run.h5"]
    esr(*args, "--columns", "3-9,70")
    esr(*args, "--linking", "scaled,equal,free", ranks=3)
    harness.assert_same_bits(tmp_path / "run.h5", store)


@pytest.mark.parametrize("linkage", ["scaled", "free"])
def test_only_amino_acids_are_to_be_ordered(esr, family, store, tmp_path, linkage):
    shutil.copy(store, tmp_path / "run.h5")
    label = f"{linkage}:LG+G4:Q.3Di.AF+G4"
    options = ["--midpoint", "--joint", "--branch-changes", "--no-likely-mistakes"]
    esr("asr", tmp_path / "run.h5", "-m", label, *options, "-o", tmp_path / "both")
    # The oracle is the amino acids alone, on that part's lengths.
    with h5py.File(store) as file:
        fitted = file[f"models/{label}/fit"]
        alpha, speed = fitted["part_models/0/alpha"][()], fitted["parts/speed"][0]
        lengths = fitted["parts/lengths"][0] if linkage == "free" else speed * fitted["nodes/length"][()]
        each = iter(lengths)
        newick = re.sub(r":[^,);]+", lambda _: f":{next(each)}", fitted["tree"].asstr()[()])
    (tmp_path / "tree").write_text(newick)
    esr("asr", "-s", family.folder / "aa", "-t", tmp_path / "tree", "--fixed-branches", "-m",
        f"LG+G4{{{alpha}}}", *options[1:], "-o", tmp_path / "alone")

    def inner(prefix, method):
        return set(read_fasta(tmp_path / f"{prefix}.{method}.aligned.fasta").values())

    assert {len(row) for row in inner("both", "smp")} == {60}
    assert inner("alone", "smp") <= inner("both", "smp")
    state = pd.read_csv(tmp_path / "both.state", sep="\t", comment="#")
    assert state.groupby("Part").Site.agg(["min", "max"]).values.tolist() == [[1, 60], [1, 60]]
    alone = pd.read_csv(tmp_path / "alone.state", sep="\t", comment="#")
    ours = [rows.iloc[:, 4:].to_numpy() for _, rows in state[state.Part == 1].groupby("Node")]
    for _, rows in alone.groupby("Node"):
        assert min(abs(rows.iloc[:, 3:].to_numpy() - one).max() for one in ours) < 2e-5
    assert pd.read_csv(tmp_path / "both.changes.tsv", sep="\t").column.max() <= 60


def test_3di_states_that_come_first_change_no_sequence_on_given_lengths(esr, family, tmp_path):
    write_fasta(tmp_path / "both", cut(family.rows, [*range(60, 120), *range(60)]))
    (tmp_path / "parts").write_text("3DI, di = 1-60\nAA, aa = 61-120")
    common = [*family.tree, "--fixed-branches", "-m", "LG+G4", "--midpoint"]
    esr("asr", "-s", tmp_path / "both", "-q", tmp_path / "parts", *common, "-o", tmp_path / "mixed")
    esr("asr", "-s", family.folder / "aa", *common, "-o", tmp_path / "alone")
    for method in ("smp", "altall"):
        assert (tmp_path / f"mixed.{method}.fasta").read_text() == (
            tmp_path / f"alone.{method}.fasta").read_text()
    mixed, alone = (pd.read_csv(tmp_path / f"{name}.doubtful.tsv", sep="\t") for name in ("mixed", "alone"))
    assert list(mixed.column) == list(alone.column + 60)


@pytest.mark.parametrize("flag", ["-p", "-Q"])
def test_a_search_its_bootstrap_and_the_robustness_take_parts(esr, family, tmp_path, flag):
    args = ["-s", family.folder / "aa", flag, family.halves]
    bootstrap = "-B" if flag == "-p" else "-b"
    found = json.loads(esr("tree", *args, bootstrap, 5, "--midpoint", "--json", "-o", tmp_path / "t").stdout)
    assert found["log_likelihood"] >= fit(*args, *family.tree)["log_likelihood"] - 1e-4
    assert (tmp_path / "t.parttrees").exists() == (flag == "-Q")
    done = esr("asr", *args, "-t", tmp_path / "t.treefile", "--trees", tmp_path / "t.boottrees", "-o", tmp_path / "a")
    assert "likely to be wrong" in done.stdout and "of 5 trees" in done.stdout


def test_simulated_parts_have_their_own_speeds_and_lengths(esr, tmp_path):
    (tmp_path / "trees").write_text("(a:0.1,b:0.1,c:0.4);\n(c:0.05,a:0.6,b:0.1);\n")
    (tmp_path / "parts").write_text(nexus("charset x = 1-8000\\2; charset y = 2-8000\\2;"
                                          "charpartition p = LG: x{0.3}, Q.3Di.AF: y{1.2};"))
    (tmp_path / "plain").write_text("LG, x = 1-4000\nWAG, y = 4001-8000")
    for flag, parts, expected in [("-p", "parts", [[.05, .05, .2], [.2, .2, .8]]),
                                  ("-Q", "plain", [[.1, .1, .4], [.6, .1, .05]])]:
        tree = ["-t", tmp_path / "trees", "--tree-number", 1]
        esr("simulate", *tree, flag, tmp_path / parts, "-o", tmp_path / parts)
        found = fit("-s", tmp_path / f"{parts}.fasta", *tree, "-Q", tmp_path / parts)
        for part, lengths in zip(found["parts"], expected):
            assert [float(x) for x in re.findall(r":([^,)]+)", part["tree"])] == pytest.approx(
                lengths, rel=0.12, abs=0.02)
