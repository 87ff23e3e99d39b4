"""Files of parts, and 3Di states beside amino acids, as they are read."""

import json
import re

import pytest

from parted import LINKAGES, cut, fit, make_parted_family, nexus
from trees import write_fasta


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    return make_parted_family(tmp_path_factory.mktemp("parts"))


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
            nexus(f"charset one = 1-25; charset two = 26-60; {models}".replace(" ", "\u00a0")),
            nexus(f"charset one = AA, 1-25; [a: comment, here]\nCHARSET 'two' = 26-.;\n{models}"),
            nexus("charset x = 1-9; charset one = x 10-25; charset two = 26-60; charset all = 1-60;\n"
                  "charpartition other = LG: all; charpartition * mine = LG+G4: one, WAG+F: two;")]:
        (tmp_path / "parts").write_text(text)
        assert lnl("-s", family.aa[1], "-p", "parts") == expected, text

    (tmp_path / "genes").mkdir()
    write_fasta(tmp_path / "genes/1.fa", cut(family.rows, range(25)))
    write_fasta(tmp_path / "genes/2.fa", dict(reversed(cut(family.rows, range(25, 60)).items())))
    (tmp_path / "parts").write_text(nexus(f"charset one = genes/1.fa: *; charset two=genes/2.fa: ;{models}"))
    assert lnl("-spp", "parts") == expected

    # Without models in the file, and with columns that it excludes.
    matrix = "\n".join(f"{name} WW{row[:60]}" for name, row in family.rows.items())
    data = f"#NEXUS\nbegin data; dimensions ntax=8 nchar=62; format datatype=protein;\nmatrix\n{matrix};end;"
    expected = pytest.approx(lnl("-p", "genes", "-m", "LG+G4"), abs=1e-6)
    for sets in ["begin sets; charpartition genes = first: 1-27, second: 28-62;",
                 "begin mrbayes; charset x = 1-27; charset y = 28-62; partition p = 2: x, y;"]:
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
    ("DNA, a = 1-30\nDNA, b = 31-60", "type DNA"),
    ("LG, a = 1-30\nLGG+G, b = 31-60", "line 2: model 'LGG+G'"),
    ("a = 1-60", "expected a model or a data type"), ("# nothing", "names no part"),
    ("charset a = 1-60;", "#NEXUS"), (nexus(""), "no CHARSET"),
    (nexus("charset a = 1-30; charset b = 31-60; charpartition p = WAGG: a, LG: b;"), "'WAGG'"),
    (nexus("charset a = 1-60; charpartition p = LG: a; charpartition q = WAG: a;"), "second partition"),
    (nexus("charset a = 1-30; charpartition p = LG: a, LG: c;"), "'c' is neither"),
    (nexus("charset a = 1-60; charpartion p = WAG: a;"), "'CHARPARTION' is no command"),
    (nexus("charset a = gone.fa: *;"), "gone.fa")])
def test_a_bad_file_is_refused_with_its_cause(esr, family, tmp_path, text, cause):
    (tmp_path / "parts").write_text(text)
    assert cause in esr("cv", *family.aa, "-p", "parts", "-o", "run.h5", status=2, cwd=tmp_path).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["parts"]


def test_3di_states_are_known_by_their_type_their_matrix_or_their_twin(esr, family, tmp_path):
    expected = fit(*family.joined, "--linking", "scaled")["log_likelihood"]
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
    found = fit(*args)
    assert found == fit(*family.joined) and found["linkage"] == "free"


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
