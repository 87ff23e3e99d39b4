"""The default refit against --exact, both against fresh fits, and what a hidden residue may not reach."""

import json
import re

import h5py
import numpy as np
import pytest

import folds
import harness

# Tip b is short, W occurs once (column 3), and column 1 is constant but for b.
SMALL = {
    "a": "AKLDEGHILRSTVYFNQMPC",
    "b": "SKWDEGHILRSTVYFNQMPC",
    "c": "ARLDDGHVLKSTIYFNEMPC",
    "d": "AKMEEGNILKATVFFDQLPS",
    "e": "ARLEDGHVMRS-IYYNQLPC",
}
SMALL_TREE = "((a:0.05,b:0.001):0.1,c:0.2,(d:0.3,e:0.2):0.1);"


@pytest.fixture(scope="module")
def medium(tmp_path_factory):
    """Too large for every fold to be fitted afresh, with a twin, a letter that occurs once and a fragment."""
    family = harness.make_family(tmp_path_factory.mktemp("medium"), sequences=10, columns=50, seed=3)
    rows = {name: row.replace("W", "F") for name, row in folds.read_fasta(family.alignment).items()}
    first, second = list(rows)[:2]
    rows = {
        name: ("S" if name == first else "A") + ("W" if name == first else "L") + row
        for name, row in rows.items()
    }
    rows["twin"] = "AL" + rows[first][2:]
    rows["fragment"] = "-" * 10 + "K" + "-" * 41
    newick = family.tree.read_text().replace(f"{first}:", f"({first}:0.01,twin:0.01):")
    return rows, newick.replace(f"{second}:", f"({second}:0.1,fragment:0.1):"), first


def with_letter(rows, name, column, letter):
    return {**rows, name: rows[name][:column - 1] + letter + rows[name][column:]}


def changes(tmp_path, rows, newick, name, model, scheme, options):
    """For columns 1 to 3, the prediction of one cell as it is and with the cell's letter changed."""
    cells = [(name, column) for column in (1, 2, 3)]
    before = folds.cross_validate(
        tmp_path / "a.h5",
        folds.write_family(tmp_path / "a", rows, newick),
        model,
        scheme,
        *options,
        cells=cells,
    )
    for cell, letter in zip(cells, "ALK"):
        family = folds.write_family(tmp_path / letter, with_letter(rows, *cell, letter), newick)
        after = folds.cross_validate(tmp_path / f"{letter}.h5", family, model, scheme, *options, cells=[cell])
        yield {cell: before[cell]}, after


@pytest.mark.parametrize("options", [(), ("--exact",)], ids=["default", "exact"])
@pytest.mark.parametrize("model", ["LG+FO+G4", "LG+F+G4", "LG+F+I", "WAG+FO+I+G4"])
@pytest.mark.parametrize("size", ["small", "medium"])
def test_a_hidden_residue_does_not_reach_its_prediction(tmp_path, medium, size, model, options):
    case = medium if size == "medium" else (SMALL, SMALL_TREE, "b")
    for before, after in changes(tmp_path, *case, model, "site", options):
        folds.assert_close(after, before, exact=bool(options))
        folds.assert_close(before, after, exact=bool(options))


def test_it_does_reach_a_sequence_wise_prediction(tmp_path):
    for before, after in changes(tmp_path, SMALL, SMALL_TREE, "b", "LG+F+G4", "sequence", ()):
        with pytest.raises(AssertionError):
            folds.assert_close(after, before)
            folds.assert_close(before, after)
        break


def fresh_prediction(esr, folder, rows, training, model, training_tree, place=lambda tree: tree):
    """Fits the reduced alignment as a file of its own, and predicts every cell with all values fixed."""
    topology = re.sub(r":[^,();]+", "", training_tree)
    fit = json.loads(
        esr("fit", *folds.write_family(folder, training, topology), "-m", model, "--json").stdout
    )
    family = folds.write_family(folder, rows, place(fit["tree"]))
    esr(
        "cv",
        *family,
        "-m",
        fit["fixed_model"],
        "--fixed-branches",
        "--scheme",
        "sequence",
        "-o",
        folder / "fixed.h5",
    )
    with h5py.File(folder / "fixed.h5", "r") as file:
        (label,) = file["models"]
        log_likelihood = file["models"][label]["fit/log_likelihood"][()]
    return folds.predictions(folder / "fixed.h5", label, "sequence"), log_likelihood - fit["log_likelihood"]


@pytest.mark.parametrize("model", ["LG+FO+G4", "JTT+F+I"])
def test_site_and_column_equal_fresh_fits(esr, tmp_path, medium, model):
    rows, newick, first = medium
    family = folds.write_family(tmp_path / "whole", rows, newick)
    cells = [(first, 2), (first, 20), ("fragment", 11)]
    found = folds.cross_validate(tmp_path / "a.h5", family, model, "site", "--exact", cells=cells)
    for k, cell in enumerate(cells):
        fresh, _ = fresh_prediction(
            esr, tmp_path / f"site{k}", rows, with_letter(rows, *cell, "-"), model, newick
        )
        folds.assert_close(found, {cell: fresh[cell]}, exact=True)
    found = folds.cross_validate(
        tmp_path / "b.h5", family, model, "column", "--exact", "--columns", "2,11,20"
    )
    held_out = 0
    for column in (2, 11, 20):
        training = {name: row[:column - 1] + row[column:] for name, row in rows.items()}
        fresh, log_likelihood = fresh_prediction(
            esr, tmp_path / f"column{column}", rows, training, model, newick
        )
        folds.assert_close(found, {(name, column): fresh[name, column] for name in rows}, exact=True)
        held_out += log_likelihood
    total = json.loads(esr("summary", tmp_path / "b.h5", "--json").stdout)["models"][0]["schemes"]["column"][
        "total"
    ]
    assert total["held_out_log_likelihood"] == pytest.approx(held_out, abs=1e-3)
    assert total["uninformed_tips"] == 1


@pytest.mark.parametrize("model", ["LG+FO+G4", "JTT+F+I"])
def test_sequence_refit_equals_a_fresh_fit_with_the_tip_put_back(esr, tmp_path, model):
    simulated = harness.make_family(tmp_path, sequences=6, columns=80, seed=2)
    rows = dict(zip("abcdef", folds.read_fasta(simulated.alignment).values()))
    family = folds.write_family(tmp_path / "whole", rows, "((a,b),(c,d),(e,f));")
    found = folds.cross_validate(
        tmp_path / "a.h5", family, model, "sequence-refit", "--exact", "--sequences", "a"
    )
    full = json.loads(esr("fit", *family, "-m", model, "--json").stdout)["tree"]
    tip, sister, stem = (float(part.split(",")[0].split(")")[0]) for part in full.split(":")[1:4])

    def place(tree):
        edge, rest = tree.removeprefix("(b:").split(",", 1)
        scale = float(edge) / (sister + stem)
        return f"((a:{tip},b:{sister * scale}):{stem * scale},{rest}"

    training = {name: row for name, row in rows.items() if name != "a"}
    fresh, _ = fresh_prediction(esr, tmp_path / "fresh", rows, training, model, "(b,(c,d),(e,f));", place)
    folds.assert_close(found, {cell: fresh[cell] for cell in found}, exact=True)


@pytest.mark.parametrize(
    "model, fragment", [("Poisson+FO", True), ("LG+F+G4", False), ("WAG+FO+I+G4", False)]
)
@pytest.mark.parametrize("scheme", ["site", "sequence-refit", "column"])
def test_every_fold_of_a_small_family_is_within_tolerance(tmp_path, medium, scheme, model, fragment):
    rows, newick, _ = medium
    # Folds near a fragment are refitted exactly. A sequence of gaps leaves them to the fast refit.
    family = folds.write_family(
        tmp_path, rows if fragment else with_letter(rows, "fragment", 11, "-"), newick
    )
    exact = folds.cross_validate(tmp_path / "exact.h5", family, model, scheme, "--exact")
    errors = folds.assert_close(folds.cross_validate(tmp_path / "fast.h5", family, model, scheme), exact)
    assert np.mean(list(errors.values())) <= 0.0005


@pytest.mark.parametrize("model", folds.PAPER_MODELS)
def test_the_hardest_kinase_folds_are_within_tolerance(esr, shared, tmp_path, model):
    family = folds.paper_family(shared, "kinase")
    fast = folds.cross_validate(
        tmp_path / "fast.h5",
        family,
        model,
        "site",
        "--scheme",
        "sequence",
        "--columns",
        "50-55,90-95,135,168,179",
    )
    unrefitted = folds.predictions(tmp_path / "fast.h5", model, "sequence")
    moved = sorted(fast, key=lambda cell: -folds.log_error(*fast[cell], unrefitted[cell][1]))
    cells = moved[:12] + moved[12:120:12]
    folds.assert_close(
        fast, folds.cross_validate(tmp_path / "exact.h5", family, model, "site", "--exact", cells=cells)
    )


@pytest.mark.parametrize("name, exact", [
    # A long branch that moves far, and two columns whose weight shifts among the components.
    ("kinase", {("gi340373825", 108): 0.073966, ("BtkDm", 73): 0.586125, ("LCKGg", 13): 0.587758}),
    # One more such column, and two folds that open a branch.
    ("ldh", {("MDH_CAPE7", 333): 0.358668, ("MDH_PRBA", 356): 0.000473, ("MDH_CAJI1", 356): 0.501093}),
])
def test_hard_folds_under_a_profile_mixture_are_within_tolerance(shared, tmp_path, name, exact):
    """The true residues' probabilities are those of --exact, which takes minutes."""
    found = folds.cross_validate(tmp_path / "a.h5", folds.paper_family(shared, name), "LG+C60+G4", "site",
                                 cells=exact)
    for cell, expected in exact.items():
        letter, distribution = found[cell]
        probability = distribution[folds.LETTERS.index(letter)]
        assert abs(probability - expected) <= 0.002 and abs(np.log(probability / expected)) <= 0.01, cell


@pytest.mark.parametrize("model, scheme", [("LG+G", "site"), ("LG+FO+I+R2", "column")])
def test_a_branch_can_leave_its_bound_and_a_hidden_column_leaves_no_trace(tmp_path, model, scheme):
    """In column 12, hiding seq07 frees seq08's branch from 0; and some tile has no invariable column."""
    family = harness.make_family(tmp_path, sequences=8, columns=150).args
    exact = folds.cross_validate(tmp_path / "exact.h5", family, model, scheme, "--exact", "--columns", "1-30")
    folds.assert_close(
        folds.cross_validate(tmp_path / "fast.h5", family, model, scheme, "--columns", "1-30"), exact
    )


def reported(shared, name, alignment="a.fa"):
    """The options for a family that once went wrong, and its folds."""
    folder = shared / "cases" / "numbers" / name
    lines = (line.split() for line in (folder / "folds.tsv").read_text().splitlines())
    return ["-s", folder / alignment, "-t", folder / "t.nwk"], [(name, int(column)) for name, column in lines]


@pytest.mark.parametrize(
    "name, model, scheme",
    [
        ("flat-ridge", "LG+G4", "site"),
        ("freerate-long", "LG+R4", "site"),
        ("freerate-small", "LG+R4", "site"),
        ("freerate-peak", "LG+R4", "site"),
        ("column-fragment", "LG+G4", "column"),
    ],
)
def test_flat_and_many_peaked_folds_equal_fresh_fits(esr, shared, tmp_path, name, model, scheme):
    family, cells = reported(shared, name)
    found = folds.cross_validate(tmp_path / "fast.h5", family, model, scheme, cells=cells)
    rows = folds.read_fasta(family[1])
    for k, (sequence, column) in enumerate(cells):
        training = with_letter(rows, sequence, column, "-")
        if scheme == "column":
            training = {name: row[:column - 1] + row[column:] for name, row in rows.items()}
        fresh, _ = fresh_prediction(esr, tmp_path / str(k), rows, training, model, family[3].read_text())
        folds.assert_close(found, {(sequence, column): fresh[sequence, column]})


@pytest.mark.parametrize("options", [(), ("--exact",)], ids=["default", "exact"])
def test_a_real_residue_does_not_choose_between_two_peaks(shared, tmp_path, options):
    found = []
    for alignment in ("a.fa", "b.fa"):
        family, cells = reported(shared, "hidden-residue-leak", alignment)
        store = tmp_path / f"{alignment}.h5"
        found.append(folds.cross_validate(store, family, "LG+FO+G12", "site", *options, cells=cells))
    assert [letter for prediction in found for letter, _ in prediction.values()] == ["K", "R"]
    folds.assert_close(*found, exact=True)
