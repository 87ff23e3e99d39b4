"""Every family of models against IQ-TREE, imported fits, and the fast refit under each family."""

import gzip
import json
import re
import shlex
import shutil

import h5py
import numpy as np
import pytest
import scipy.linalg

import harness

MATRICES = """Poisson Blosum62 cpREV Dayhoff DCMut FLAVI FLU HIVb HIVw JTT JTTDCMut LG mtART mtInv mtMAM mtMet
mtREV mtVer mtZOA PMB Q.bird Q.insect Q.LG Q.mammal Q.pfam Q.pfam_gb Q.plant Q.yeast rtREV VT WAG""".split()
LETTERS = "ARNDCQEGHILKMFPSTWYV"
FREE_RATES = "R4{0.1,0.2,0.2,0.5,0.3,1,0.4,2}"
SCHEMES = ["site", "sequence", "sequence-refit", "column"]


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    return harness.make_family(tmp_path_factory.mktemp("models"), sequences=8, columns=150)


@pytest.fixture(scope="module")
def profiles(tmp_path_factory):
    """Three profiles as plain rows without weights, and as IQ-TREE's definitions with them."""
    folder = tmp_path_factory.mktemp("profiles")
    rows = [" ".join(map(str, row)) for row in np.random.default_rng(1).dirichlet([3] * 20, size=3)]
    (folder / "rows").write_text("\n".join(rows))
    (folder / "nexus").write_text(
        "#nexus\nbegin models;\n" + "".join(f"frequency p{k} = {row};\n" for k, row in enumerate(rows))
        + "frequency mine = FMIX{p0:1:0.2,p1:1:0.3,p2:1:0.5};\nend;\n")
    return folder


def fit(*args):
    return json.loads(harness.esr("fit", "--json", *args).stdout)


def reported(report):
    return float(re.search(r"Log-likelihood of the tree: (\S+)", report.read_text())[1])


def iqtree(family, folder, model, *options):
    harness.run(["iqtree2", "-s", family.alignment, "-te", family.tree, "-m", model, "-pre", folder / "peer",
                 "-keep-ident", "-quiet", "-seed", 1, *options])
    return folder / "peer.iqtree"


# Ours, then IQ-TREE's spelling where it differs: it ignores values that follow a mixture's name.
AGAINST_IQTREE = [
    *[[name + "+G4{0.7}"] for name in MATRICES],
    ["WAG+F+I{0.2}+G8{1.5}"],
    ["JTT+FQ+I{0.1}"],
    ["LG+" + FREE_RATES],
    ["LG+G4a{0.7}", "LG+G4{0.7}", "--gamma-median"],
    ["LG4M+G4{0.7}", "LG4M", "-a", 0.7],
    ["LG4X+" + FREE_RATES, "MIX{LG4X1,LG4X2,LG4X3,LG4X4}*" + FREE_RATES],
    *[[f"C{size}+G4{{0.7}}", f"C{size}", "-a", 0.7] for size in range(10, 60, 10)],
    ["LG+C20+G4{0.7}", "LG+C20", "-a", 0.7],
    ["LG+C10+I{0.2}+G4{0.7}", "LG+C10+I{0.2}", "-a", 0.7],
    ["LG4M+I{0.2}+G4{0.7}", "LG4M+I{0.2}", "-a", 0.7],
    ["MIX{LG:1:0.3,WAG:1:0.7}+G4{0.7}"],
]


@pytest.mark.parametrize("case", AGAINST_IQTREE, ids=lambda case: case[0])
def test_fixed_models_give_iqtrees_likelihood(family, tmp_path, case):
    expected = reported(iqtree(family, tmp_path, *(case[1:] or case), "-blfix"))
    found = fit(*family.args, "-m", case[0], "--fixed-branches")
    assert found["log_likelihood"] == pytest.approx(expected, abs=0.01)


def test_c60_has_the_published_weights_and_a_report_has_its_own(family, tmp_path):
    """IQ-TREE raised one weight before 2.2.2, even where it was given. Its likelihoods of each site under
    each class let us put the published weight back."""
    report = iqtree(family, tmp_path, "C60", "-a", 0.7, "-blfix", "-wslm")
    held = fit("-s", family.alignment, "-m", report, "--fixed-model", "--fixed-branches")
    assert held["log_likelihood"] == pytest.approx(reported(report), abs=0.01)

    lines = (tmp_path / "peer.sitelh").read_text().splitlines()
    terms = np.exp(np.array([line.split()[2:] for line in lines if line[:1].isdigit()], float))
    published = 0.0004150083
    used = 0.001 if re.search(r"C60pi46 +1.0000 +0.0010", report.read_text()) else published
    terms[:, 45] *= published / used
    expected = np.log(terms.sum(axis=1) * (1 + used - published)).sum()
    found = fit(*family.args, "-m", "C60+G4{0.7}", "--fixed-branches")
    assert found["log_likelihood"] == pytest.approx(expected, abs=0.01)


def test_profiles_from_a_file_give_iqtrees_likelihood(family, profiles, tmp_path):
    nexus = profiles / "nexus"
    expected = reported(iqtree(family, tmp_path, "LG+mine+G4{0.7}", "-mdef", nexus, "-blfix"))
    for model in (["LG+mine+G4{0.7}", "--mdef", nexus], [f"LG+{nexus}+G4{{0.7}}"]):
        found = fit(*family.args, "--fixed-branches", "-m", *model)
        assert found["log_likelihood"] == pytest.approx(expected, abs=0.01)


def test_where_iqtree_is_wrong_enumeration_agrees(tmp_path):
    """+I with fixed +R, and +F on an alignment that lacks letters."""
    rows = ["MKVLEWA", "MRVLDWA", "MKILEFA", "MKVHEWS"]
    (tmp_path / "a").write_text("".join(f">s{k}\n{row}\n" for k, row in enumerate(rows)))
    (tmp_path / "t").write_text("(s0:0.1,s1:0.2,(s2:0.3,s3:0.4):0.5);")
    found = fit("-s", tmp_path / "a", "-t", tmp_path / "t", "--fixed-branches",
                "-m", "LG+F+I{0.2}+R2{0.25,1,0.75,5}")

    pi = np.maximum(np.array(["".join(rows).count(letter) for letter in LETTERS]) / 28, 1e-6)
    pi /= pi.sum()
    q = np.zeros((20, 20))
    q[np.tril_indices(20, -1)] = found["parameters"]["exchangeabilities"]
    q = (q + q.T) * pi
    q -= np.diag(q.sum(axis=1))
    q /= -pi @ np.diag(q)
    a, b, c, d = ([LETTERS.index(letter) for letter in row] for row in rows)
    sites = 0
    for weight, rate in [(0.2, 0), (0.8 * 0.25, 1 / 4 / 0.8), (0.8 * 0.75, 5 / 4 / 0.8)]:
        p = [scipy.linalg.expm(q * rate * length) for length in (0.1, 0.2, 0.3, 0.4, 0.5)]
        sites += weight * np.einsum("x,xs,xs,xy,ys,ys->s", pi, p[0][:, a], p[1][:, b], p[4], p[2][:, c],
                                    p[3][:, d])
    assert found["log_likelihood"] == pytest.approx(np.log(sites).sum(), abs=1e-8)


def test_the_3di_matrix_gives_the_published_likelihood(shared):
    data = shared / "data"
    found = fit("-s", data / "3di/dah7ps/3di.fasta", "-t", data / "3di/dah7ps/3di.treefile", "--alphabet",
                "3di", "-m", f"{data}/matrices/Q.3Di.AF.paml+G4{{1.8253}}", "--fixed-branches")
    assert found["log_likelihood"] == pytest.approx(-16939.94, abs=0.01)


def test_3di_gets_no_amino_acid_model_by_default(tiny):
    assert fit(*tiny.args, "--alphabet", "3di")["model"] == "Q.3Di.AF+F+G4"


# Counted frequencies are not at an optimum, so printing them to four decimals costs more.
@pytest.mark.parametrize("name, tolerance", [
    ("esr-paper/kinase", 0.02), ("esr-paper/ldh", 0.02), ("esr-paper/terpene", 0.02), ("3di/dah7ps/aa", 0.02),
    ("3di/ferritin-pdb-trimmed/aa", 0.2), ("3di/ferritin-pdb-trimmed/3di", 0.2)])
def test_published_reports_reproduce_their_likelihood(shared, name, tolerance):
    report = shared / "data" / f"{name}.iqtree"
    done = harness.esr("fit", "--json", "-s", report.with_suffix(".fasta"), "-m", report, "--fixed-model",
                       "--fixed-branches")
    assert "cannot be checked" not in done.stderr
    found = json.loads(done.stdout)
    assert found["free_parameters"] == 0
    assert found["log_likelihood"] == pytest.approx(reported(report), abs=tolerance)


@pytest.mark.parametrize("model", [["GTR20+G"], ["LG4X"], ["LG4M"], ["WAG+FO+I+R2"], ["C10"],
                                   ["LG+C10+F"], ["LG+C10", "-mwopt"], ["LG+G", "--gamma-median"]],
                         ids=lambda model: model[0])
def test_fresh_reports_are_held_or_started_from(tiny, tmp_path, model):
    report = iqtree(tiny, tmp_path, model[0], "-me", 1, *model[1:])
    held = fit("-s", tiny.alignment, "-m", report, "--fixed-model", "--fixed-branches")
    assert held["log_likelihood"] == pytest.approx(reported(report), abs=0.02)
    started = fit("-s", tiny.alignment, "-m", report)
    assert started["log_likelihood"] > reported(report) - 0.02
    assert started["free_parameters"] == int(re.search(r"model parameters\): (\d+)", report.read_text())[1])


def test_a_report_that_hides_its_frequencies_is_refused(family, tiny, tmp_path):
    model = "LG+F{" + ",".join(["0.08", "0.02"] * 10) + "}+G4"
    report = iqtree(family, tmp_path, model)
    for options in ([], ["--fixed-model"], ["-t", family.tree]):
        done = harness.esr("fit", "-s", family.alignment, "-m", report, *options, status=2)
        assert f"log-likelihood of {reported(report):.2f}" in done.stderr and "+F{...}" in done.stderr
    # As the message advises.
    done = harness.esr("fit", "--json", "-s", family.alignment, "-m", model, "-t", report)
    assert json.loads(done.stdout)["log_likelihood"] == pytest.approx(reported(report), abs=0.05)
    assert "its model is not used" in done.stderr
    assert "cannot be checked" in harness.esr("fit", *tiny.args, "-m", report).stderr


def test_raxmls_counted_frequencies_ignore_gaps(tmp_path):
    rows = [LETTERS + "LLLB", LETTERS[::-1] + "L-X?", "-" * 20 + "LAAZ"]
    rows = [row + "-" * 100 for row in rows]
    (tmp_path / "a").write_text("".join(f">s{k}\n{row}\n" for k, row in enumerate(rows)))
    (tmp_path / "t").write_text("(s0:0.1,s1:0.2,s2:0.3);")
    (tmp_path / "best").write_text("LG+FC+G4m{0.8}, noname = 1-124\n")
    inputs = ["-s", tmp_path / "a", "-t", tmp_path / "t", "--fixed-branches"]

    def given(text):
        counts = np.array([text.count(letter) + (letter in "NDQE") / 2 for letter in LETTERS])
        return "LG+F{" + ",".join(map(str, counts / counts.sum())) + "}+G4{0.8}"

    expected = fit(*inputs, "-m", given("".join(rows)))["log_likelihood"]
    for model in (["LG+FC+G4{0.8}"], [tmp_path / "best", "--fixed-model"]):
        assert fit(*inputs, "-m", *model)["log_likelihood"] == pytest.approx(expected, abs=1e-8)
    assert abs(fit(*inputs, "-m", "LG+F+G4{0.8}")["log_likelihood"] - expected) > 0.01

    # A fold counts again, without its hidden residue.
    found = []
    for name, model, options in [("fast", "LG+FC+G4{0.8}", []), ("exact", "LG+FC+G4{0.8}", ["--exact"]),
                                 ("given", given("".join(rows)[1:]), [])]:
        harness.esr("cv", *inputs, "-m", model, "--scheme", "site", "--sequences", "s0", "--columns", 1,
                    "-o", tmp_path / name, *options)
        with h5py.File(tmp_path / name) as file:
            (group,) = file["models"].values()
            found.append(group["site/probabilities"][0, 0])
    np.testing.assert_allclose(found[:2], [found[2]] * 2, atol=1e-4)


def released_store(folder, name):
    """A store from when +FC was counted like +F and C60's small weight was raised, and its command."""
    shutil.copytree(harness.ROOT / "tests" / "stores" / "v1-models", folder, dirs_exist_ok=True)
    store = folder / name
    store.write_bytes(gzip.decompress((folder / f"{name}.gz").read_bytes()))
    with h5py.File(store) as file:
        return store, shlex.split(file.attrs["command_line"])[1:]


@pytest.mark.parametrize("name", ["run.h5", "search.h5"])
def test_stores_keep_the_models_that_they_were_begun_with(tmp_path, name):
    store, command = released_store(tmp_path, name)
    before = harness.store_bits(store)
    more = ["--columns", 2] if command[0] == "cv" else []
    done = harness.esr(*command, *more, cwd=tmp_path)
    assert done.stderr.count("keeping the values") == (3 if more else 1)
    after = harness.store_bits(store)
    assert [path for path in before if "/sequence/" not in path and after[path] != before[path]] == []
    if more:
        assert harness.cells_done(store) == 3 * 2 * 5


@pytest.mark.parametrize("study", ["simulate", "accuracy", "known", "stability"])
def test_studies_keep_the_models_that_they_were_begun_with(tmp_path, study):
    store, command = released_store(tmp_path, f"{study}.h5")
    harness.make_folding(tmp_path)

    def figures():
        with h5py.File(store) as file:
            return {field.name: field[()] for section in file["findings"].values() if "rows" in section
                    for field in section["rows"].values() if field.dtype == float}

    before = figures()
    assert "keeping the values" in harness.esr(*command, cwd=tmp_path).stderr
    after = figures()
    assert len(before) > 3
    for name, values in before.items():
        np.testing.assert_allclose(after[name], values, rtol=1e-7, err_msg=name)
    harness.esr(*command, "--redo", cwd=tmp_path)
    assert "keeping the values" not in harness.esr(*command, cwd=tmp_path).stderr
    anew = figures()
    assert not all(np.allclose(anew[name], values, rtol=1e-7, equal_nan=True)
                   for name, values in before.items() if anew[name].shape == values.shape)


def test_an_unfinished_search_keeps_its_model(tmp_path):
    _, command = released_store(tmp_path, "fit.search.h5")
    done = harness.esr(*command, cwd=tmp_path)
    assert "keeping the values" in done.stderr and "replaced" not in done.stderr
    assert "C60pi46:1:0.000999" in json.loads(done.stdout)["fixed_model"]


@pytest.mark.parametrize("name", ["run.h5", "new.h5"])
def test_a_new_model_is_not_taken_for_a_first_reading(tmp_path, name):
    """+FC once had the values of +F."""
    shutil.copytree(harness.ROOT / "tests" / "stores" / "v1", tmp_path, dirs_exist_ok=True)
    command = ["cv", "-s", "family.fasta", "-t", "family.treefile", "--scheme", "sequence", "-o", name]
    for models in (["-m", "LG+F+G4"], ["-m", "LG+FC+G4"], ["-m", "LG+F+G4", "-m", "LG+FC+G4"]):
        assert "keeping the values" not in harness.esr(*command, *models, cwd=tmp_path).stderr
    with h5py.File(tmp_path / name) as file:
        assert file["models/LG+FC+G4/fit/frequency_mode"].asstr()[()] == "counted_residues"


def test_a_report_with_a_doubled_invariable_part_is_read(tiny, tmp_path):
    report = iqtree(tiny, tmp_path, "LG+I+R2", "-me", 1)
    assert "LG+I+R2" in report.read_text()
    report.write_text(report.read_text().replace("LG+I+R2", "LG+I+I+R2"))
    done = harness.esr("fit", "--json", "-s", tiny.alignment, "-m", report, "-t", report, "--fixed-model",
                       "--fixed-branches")
    assert json.loads(done.stdout)["log_likelihood"] == pytest.approx(reported(report), abs=0.02)
    assert "not used" not in done.stderr


@pytest.mark.parametrize("model", ["LG+R3", "LG+FO+I+R2", "LG4M", "LG4X", "LG+C10", "LG+C10+F", "LG+ROWS+G"])
def test_every_scheme_meets_the_tolerance(family, profiles, tmp_path, model):
    model = model.replace("ROWS", str(profiles / "rows"))
    names = re.findall(r">(\S+)", family.alignment.read_text())
    results = []
    for options in ([], ["--exact"]):
        store = tmp_path / f"run{len(options)}.h5"
        harness.esr("cv", *family.args, "-m", model, "--scheme", ",".join(SCHEMES), "--sequences",
                    ",".join(names[:2]), "--columns", "1-5", "-o", store, *options)
        with h5py.File(store) as file:
            (group,) = file["models"].values()
            assert all(group[scheme]["done"][:2, :5].all() for scheme in SCHEMES)
            results.append(np.array([group[scheme]["probabilities"][:2, :5] for scheme in SCHEMES], float))
            residues = file["alignment/residues"][:2, :5]
    fast, exact = results
    is_true = residues[..., None] == np.frombuffer(LETTERS.encode(), np.uint8)
    assert is_true.any()
    assert np.abs(fast.sum(axis=-1) - 1).max() < 1e-5
    assert np.abs(fast - exact).max() < 0.002
    assert np.abs(np.log(fast[:, is_true] / exact[:, is_true])).max() < 0.01
