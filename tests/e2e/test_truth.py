"""esr simulate, known, accuracy and stability."""

import json
import math
import re

import h5py
import numpy as np
import pytest

import harness
from trees import LETTERS, read_fasta, write_fasta

TREE = "(((A:0.2,B:0.3)AB:0.2,C:0.4)ABC:0.1,((D:0.1,E:0.3)DE:0.2,F:0.5)DEF:0.1)R;"


def write(path, text):
    path.write_text(text)
    return path


def found(*args, **options):
    return json.loads(harness.esr(*args, "--json", **options).stdout)


def column(section, name):
    return [row[name] for row in section["rows"]]


@pytest.fixture(scope="module")
def family(esr, tmp_path_factory):
    folder = tmp_path_factory.mktemp("truth")
    esr("simulate", "-t", write(folder / "tree", TREE), "-m", "LG", "--length", 120, "-o", folder / "f")
    return folder


def test_a_replicate_depends_on_its_seed_and_number_alone(esr, family, tmp_path):
    args = ["simulate", "-t", family / "tree", "-m", "LG", "--length", 120]
    esr(*args, "--replicates", 2, "-o", tmp_path / "two")
    esr(*args, "--seed", 2, "-o", tmp_path / "other")
    first = read_fasta(family / "f.fasta")
    assert list(first) == list("ABCDEF") and {len(row) for row in first.values()} == {120}
    assert set(read_fasta(family / "f.ancestors.fasta")) == {"R", "AB", "ABC", "DE", "DEF"}
    assert read_fasta(tmp_path / "two.1.fasta") == first
    assert first != read_fasta(tmp_path / "two.2.fasta") != read_fasta(tmp_path / "other.fasta") != first


def test_each_column_evolves_under_its_own_profile(esr, tmp_path):
    tips = 400
    (tmp_path / "star").write_text("(" + ",".join(f"t{tip}:30" for tip in range(tips)) + ");")
    args = ["simulate", "-t", tmp_path / "star", "-m", "Poisson", "-o", tmp_path / "sim"]

    def frequencies(*options):
        esr(*args, *options)
        columns = zip(*read_fasta(tmp_path / "sim.fasta").values())
        return np.array([[column.count(letter) / tips for letter in LETTERS] for column in columns])

    # As IQ-TREE's .sitefreq has them, after the column's number.
    profiles = np.random.default_rng(1).dirichlet([0.3] * 20, 6)
    (tmp_path / "table").write_text("".join(f"{at + 1} {' '.join(f'{value:.6f}' for value in row)}\n"
                                            for at, row in enumerate(profiles)))
    assert frequencies("--profiles", tmp_path / "table") == pytest.approx(profiles, abs=0.08)
    drawn = frequencies("--profiles", tmp_path / "table", "--length", 40)
    assert len(drawn) == 40 and all(np.abs(profiles - row).max(axis=1).min() < 0.09 for row in drawn)

    write_fasta(tmp_path / "real", {f"s{row}": "W" + "DE"[row % 2] + "-K"[row < 9] for row in range(39)})
    expected = np.full((2, 20), 1 / 20)
    expected[0, LETTERS.index("W")] += 39
    expected[1, [LETTERS.index("D"), LETTERS.index("E")]] += [20, 19]
    assert frequencies("--profiles", tmp_path / "real") == pytest.approx(expected / 40, abs=0.08)

    study = [*args[:5], "--refit", "Poisson", "--fixed-branches", "--replicates", 1, "-o", tmp_path / "s.h5"]
    assert "a profile for each column" in esr(*study, "--profiles", tmp_path / "table").stdout
    assert "another run" in esr(*study, "--length", 6, status=2).stderr
    assert "mixture" in esr(*args[:4], "LG+C10", *args[5:], "--profiles", tmp_path / "table", status=2).stderr


def test_free_values_stay_at_their_start_and_are_named(esr, family):
    free, given = (esr("accuracy", "-t", family / "tree", "-m", model, "--sites", 100, "--json")
                   for model in ("LG+FO+G4", "LG+G4{1}"))
    assert "alpha = 1, the matrix's own frequencies" in free.stderr and "taking" not in given.stderr
    assert json.loads(free.stdout)["ml"] == pytest.approx(json.loads(given.stdout)["ml"])


def test_a_store_is_mimicked_with_its_gaps(esr, family, tmp_path):
    rows = read_fasta(family / "f.fasta")
    rows.update({name: "-" * 30 + rows[name][30:] for name in "AB"})
    write_fasta(tmp_path / "gapped", rows)
    store = tmp_path / "run.h5"
    esr("cv", "-s", tmp_path / "gapped", "-t", family / "tree", "-m", "LG", "--scheme", "sequence",
        "-o", store)
    esr("simulate", store, "--seed", 9, "-o", tmp_path / "m")
    made = read_fasta(tmp_path / "m.fasta") | read_fasta(tmp_path / "m.ancestors.fasta")
    assert {name for name, row in made.items() if "-" in row} == {"A", "B", "AB"}
    assert re.fullmatch("-{30}[A-Z]{90}", made["AB"]) and made["C"] != rows["C"]
    study = found("simulate", store, "--refit", "LG", "--replicates", 2, "--mrca", "A,B", "--node", "C")
    assert {row["node"]: row["residues"] for row in study["chosen"]["rows"]} == {"AB": 90, "C": 120}

    before = store.read_bytes()
    refused = esr("simulate", store, "--refit", "LG", "-o", store, status=2)
    assert "is an input" in refused.stderr
    refused = esr("simulate", "-t", family / "tree", "-m", "LG", "--refit", "LG", "-o", store, status=2)
    assert "not a store of esr simulate" in refused.stderr
    assert store.read_bytes() == before


def test_the_study_scores_what_simulate_writes_and_asr_reconstructs(esr, family, tmp_path):
    inputs = ["-s", family / "f.fasta", "-t", family / "tree", "-m", "WAG"]
    esr("asr", *inputs, "--joint", "--parsimony", "-o", tmp_path / "a")
    truth = read_fasta(family / "f.ancestors.fasta")
    known = found("known", *inputs, "--ancestors", family / "f.ancestors.fasta", "--samples", 400)
    for method, name in (("marginal", "smp"), ("joint", "joint"), ("parsimony", "parsimony")):
        made = {key.split()[0]: row for key, row in read_fasta(tmp_path / f"a.{name}.fasta").items()}
        mistakes = {node: sum(a != b for a, b in zip(made[node], truth[node])) for node in truth}
        assert {row["node"]: row[method] for row in known["nodes"]["rows"]} == mistakes
    lines = [line.split("\t") for line in (tmp_path / "a.state").read_text().splitlines()]
    chances = [float(line[3 + LETTERS.index(truth[line[0]][int(line[1]) - 1])])
               for line in lines if line[0] in truth]
    assert sum(column(known["nodes"], "sampled")) == pytest.approx(600 - sum(chances), abs=1.5)

    study = found("simulate", "-t", family / "tree", "-m", "LG", "--length", 120, "--refit", "WAG",
                  "--replicates", 1)
    ancestors = [row for row in study["nodes"]["rows"] if row["kind"] == "ancestor"]
    assert [row["mistakes"] for row in ancestors] == column(known["nodes"], "marginal")
    assert [row["true_lnp"] for row in ancestors] == pytest.approx(column(known["nodes"], "true_lnp"))


def test_the_study_resumes_and_does_not_depend_on_ranks(esr, family, tmp_path):
    store = tmp_path / "study.h5"
    args = ["simulate", "-t", family / "tree", "-m", "LG", "--length", 60, "--refit", "LG",
            "--refit", "Poisson"]
    whole = found(*args, "--replicates", 3, "-T", 1)
    assert found(*args, "--replicates", 2, "-o", store)["replicates"] == 2
    with h5py.File(store, "r+") as file:
        file["studies/refits/rows"][1] = 0
    assert found(*args, "--replicates", 3, "-o", store, ranks=3) == whole == found("summary", store)
    assert "another run" in esr(*args, "--seed", 2, "-o", store, status=2).stderr
    assert "needs a store of esr cv" in esr("asr", store, "-o", tmp_path / "a", status=2).stderr


def test_known_refuses_names_that_it_would_have_to_guess(esr, family, tmp_path):
    bare = write(tmp_path / "bare", re.sub(r"\)[A-Z]+", ")", TREE))
    truth = read_fasta(family / "f.ancestors.fasta")
    args = ["known", "-s", family / "f.fasta", "-t", bare, "-m", "LG", "--ancestors", tmp_path / "truth"]
    write_fasta(tmp_path / "truth", {"Node1": "-X" + truth["R"][2:].lower()})
    assert "no node labelled" in esr(*args, status=2).stderr
    assert found(*args, "--match", "Node1=root")["residues"] == 118
    write_fasta(tmp_path / "truth", {"Root": truth["R"][1:]})
    assert "119 columns" in esr(*args, status=2).stderr


def test_the_laboratory_phylogeny(shared):
    folder = shared / "data" / "known-ancestors"
    known = found("known", "-s", folder / "fp_leaves_protein.derived.fasta", "-t",
                  folder / "RandallBenchmarkTree.newick", "--ancestors", folder / "fp_true_ancestors.fasta",
                  "--match", "21=root")
    assert known["residues"] == 17 * 225
    assert column(known["methods"], "mistakes")[:2] == [76, 73]


def test_the_accuracies_of_zhangs_slides(tmp_path):
    def accuracy(newick, *options, model="conservation"):
        return found("accuracy", "-t", write(tmp_path / "tree", newick), "-m", model, *options)

    first = accuracy("(A:0.8,(B:0.9,C:0.9):0.9);")
    assert (first["ml"], first["fitch"]) == pytest.approx((0.874, 0.837), abs=1e-12)
    second = accuracy("(A:0.9,(B:0.9,C:0.9):0.8);", "--select", 1, "--method", "fitch")
    assert second["fitch"] == pytest.approx(0.856, abs=1e-12)
    assert column(second["selection"], "tip") == ["A", "A"]
    assert column(second["selection"], "accuracy") == pytest.approx([0.9, 0.9])
    assert accuracy("(A:0.3);", model="JC2")["ml"] == pytest.approx((1 + math.exp(-0.6)) / 2)
    assert accuracy("(A:0.5,B:1);")["ml"] == 1


def test_large_trees_are_bounded_and_protein_models_simulated(family, tmp_path):
    comb = "(" * 9999 + "t:0.1" + "".join(f",t{tip}:0.1):0.05" for tip in range(9999)) + ";"
    fitch, ml = found("accuracy", "-t", write(tmp_path / "comb", comb), "-m", "JC2")["methods"]["rows"]
    assert (fitch["basis"], ml["basis"]) == ("exact", "bounded")
    assert fitch["accuracy"] < ml["low"] <= ml["high"] <= ml["low"] / 0.999

    args = ["accuracy", "-t", family / "tree", "-m", "LG+G8{1}", "--sites", 1500, "--node", "AB",
            "--select", 2]
    result = found(*args, "-T", 1)
    assert column(result["methods"], "basis") == ["simulated"] * 2
    assert all(row["low"] < row["accuracy"] < row["high"] for row in result["methods"]["rows"])
    assert result["selection"]["rows"][0]["tip"] == "A"
    assert found(*args, "-T", 3) == result


@pytest.mark.parametrize("newick, options, cause", [
    ("(A:0.1,B);", ["-m", "JC2"], "needs a length"),
    ("(A:0.1,A:0.2);", ["-m", "JC2"], "is repeated"),
    ("(A:0.1,B:0.2);", ["-m", "conservation"], "from 0.5 to 1"),
    ("(A:0.1,B:0.2);", ["-m", "JC2", "--select", 3], "from 1 to 2"),
    ("(A:0.1,B:0.2);", ["-m", "JC2", "--node", "Z"], "no node"),
    ("(A:0.1,B:0.2);", [], "a model with -m"),
])
def test_accuracy_names_the_cause(esr, tmp_path, newick, options, cause):
    assert cause in esr("accuracy", "-t", write(tmp_path / "tree", newick), *options, status=2).stderr


@pytest.fixture(scope="module")
def folding(tmp_path_factory):
    return harness.make_folding(tmp_path_factory.mktemp("folding"))


def free_energy(folding, sequence):
    states = np.array([LETTERS.find(letter) for letter in sequence])
    pairs = folding.energies[np.ix_(states, states)] * np.outer(states >= 0, states >= 0)
    native, *decoys = (pairs[np.triu(np.linalg.norm(xyz[:, None] - xyz, axis=2) <= 6, 1)].sum()
                       for xyz in folding.structures)
    return native - np.mean(decoys) + np.var(decoys) / 1.2 + 0.6 * math.log(10) * 160 * len(sequence) / 300


def test_scores_follow_the_papers_equations(esr, folding, tmp_path):
    random = np.random.default_rng(1)
    rows = {name: "".join(random.choice(list(LETTERS), 40)) for name in ("N", "N_sample1", "N_sample2")}
    write_fasta(tmp_path / "plain", rows)
    scores = found("stability", *folding.args, "--score", tmp_path / "plain")
    own, *samples = expected = [free_energy(folding, row) for row in rows.values()]
    assert column(scores["sequences"], "free_energy") == pytest.approx(expected, abs=1e-9)
    assert column(scores["samples"], "difference") == pytest.approx([own - np.mean(samples)])

    write_fasta(tmp_path / "aligned", {"pdb": "--" + rows["N"], "x": "WW-" + rows["N"][1:]})
    args = ["stability", *folding.args, "--score", tmp_path / "aligned"]
    assert "41 residues" in esr(*args, status=2).stderr
    assert column(found(*args, "--reference", "pdb")["sequences"], "free_energy") == pytest.approx(
        [own, free_energy(folding, "-" + rows["N"][1:])])


def test_energies_are_read_as_spreadsheets_save_them(esr, folding, tmp_path):
    write_fasta(tmp_path / "one", {"x": LETTERS * 2})
    table = folding.args[-1].read_text()

    def score(text, status=0):
        return esr("stability", *folding.args[:-1], write(tmp_path / "table", text),
                   "--score", tmp_path / "one", status=status)

    assert score("\ufeff" + table.replace("\t", ",").replace("\n", "\r\n")).stdout == score(table).stdout
    assert "no row for V" in score(table[:table.rindex("V\t")], 2).stderr
    assert "not symmetric" in score(re.sub(r"(?m)^R\t\S+", "R\t9", table), 2).stderr


def test_populations_fold_and_replicates_resume(esr, folding, family, tmp_path):
    store = tmp_path / "study.h5"
    args = ["stability", *folding.args, *folding.quick, "-t", family / "tree"]
    whole = found(*args, "--replicates", 3, "-o", tmp_path / "whole.h5", "-T", 1)
    esr(*args, "--replicates", 1, "-o", store)
    assert found(*args, "--replicates", 3, "-o", store, ranks=2) == whole
    assert whole["kept"] + whole["dropped"] == 3
    with h5py.File(store) as file:
        rows = file["studies/families/rows"][()]
    nodes = rows[rows[:, 0] >= 0.9, 1:].astype(int).reshape(whole["kept"], 11, 40)
    ancestors = [free_energy(folding, [LETTERS[state] for state in states])
                 for states in nodes[:, [2, 4, 7, 9, 10]].reshape(-1, 40)]
    assert whole["true_free_energy"] == pytest.approx(np.mean(ancestors)) and np.mean(ancestors) < -0.5
    assert all(0.5 < accuracy < 1 for accuracy in column(whole["methods"], "accuracy"))

    unfit = tmp_path / "unfit.h5"
    assert "no replicate" in esr(*args, "--replicates", 1, "--kt", 50, "-o", unfit, status=2).stderr
    assert "has not ended" in esr("summary", unfit, status=2).stderr


@pytest.mark.parametrize("options, contacts", [([], 729), (["--separation", 2], 442),
                                               (["--separation", 2, "--cutoff", 7], 827)])
def test_the_contacts_of_the_papers_structure(esr, shared, options, contacts):
    folder = shared / "data" / "structures"
    done = esr("stability", "--structure", folder / "1qhw.pdb", "--decoys", folder / "decoys", "--energies",
               folder / "contact-energies.tsv", "--score", folder / "1qhw.derived.fasta", *options)
    assert f"300 residues with {contacts} native contacts, against 55 decoys" in done.stdout
