"""The report's answers, tables, plots and Methods, in headless Chromium."""

import json
import re
import shutil
from xml.etree import ElementTree

import h5py
import numpy as np
import pandas as pd
import pytest

import harness
from browsers import LAPTOP, MARKUP, PHONE, SCRIPT, TEXTS, firefox
from trees import LETTERS, read_fasta, read_newick, write_fasta


@pytest.fixture(scope="module")
def store(esr, tmp_path_factory):
    """Its inputs are deleted, and two names and an ancestor's label are markup."""
    family = harness.make_family(tmp_path_factory.mktemp("report"), sequences=8, columns=90)
    rows = read_fasta(family.alignment)
    names = dict(zip(rows, [SCRIPT, MARKUP]))
    write_fasta(family.alignment, {names.get(name, name): row for name, row in rows.items()})
    tree = re.sub(r"[^(),:;]+(?=:)", lambda found: f"'{names.get(found[0], found[0])}'",
                  family.tree.read_text())
    family.tree.write_text(tree.replace("):", ")'=<b>old':", 1))
    path = family.alignment.with_name("<script>run.h5")
    esr("cv", *family.args, "-m", "Poisson", "-m", "LG", "--midpoint", "-o", path)
    family.alignment.unlink()
    family.tree.unlink()
    return path


@pytest.fixture
def shown(page, store):
    page.report(store, "-m", "LG", "--sequences", SCRIPT, "--sequences", MARKUP)
    return page


def summary_of(store):
    return json.loads(harness.esr("summary", store, "--json").stdout)


def saved_text(path):
    return " ".join(ElementTree.parse(path).getroot().itertext())


def test_the_verdict_comes_first_and_every_figure_is_drawn(shown, store):
    verdict = summary_of(store)["verdict"]
    assert shown.texts("#verdict :is(p, li)") == verdict["text"]
    assert [row[0] for row in shown.rows("#models")] == [row["model"] for row in verdict["rows"]]
    drawn = {}
    for scheme in ("site", "sequence"):
        shown.choose("scheme", scheme)
        titles = " ".join(shown.texts("#paper svg > text:first-of-type"))
        assert set(re.findall(r"\d[a-f]", titles)) == set(
            "4a 4d 4e 4f 5a 5b 5c 5d 6a 6b 6c 6d 7a 7b 7c 7d 8a 8d".split())
        drawn[scheme] = shown.text("#paper")
        shown.assert_clean()
    assert drawn["site"] != drawn["sequence"]


def test_the_first_screen_says_which_model_and_how_wrong_each_named_ancestor_is(esr, page, store, tmp_path):
    esr("asr", store, "-o", tmp_path / "all")
    tree = read_newick((tmp_path / "all.treefile").read_text())
    pair = next(node.tips for node in tree if len(node.tips) == 2 and all("seq" in tip for tip in node.tips))
    options = ["--mrca", "Anc=" + ",".join(pair)]
    page.report(store, *options)
    esr("asr", store, *options, "--node", "Root", "-o", tmp_path / "anc")
    written = pd.read_csv(tmp_path / "anc.sequences.tsv", sep="\t").query("method == 'smp'").set_index("node")
    for name, item in zip(("Root", "Anc"), page.texts("#named li")):
        row = written.loc[name]
        assert item.startswith(name) and f"its {row.length} residues" in item
        assert f"(90% interval {row.likely_low} to {row.likely_high})" in item
        assert f"About {round(row.likely_mistakes)} of" in item
    with h5py.File(store) as file:
        rows = [bytes(row).decode() for row in file["alignment/residues"]]
        best = file["models/LG/site/probabilities"][()].argmax(2)
    made = sorted(sum(a not in ("-", LETTERS[b]) for a, b in zip(*pair)) for pair in zip(rows, best))
    assert f"protein has {made[4]} mistakes" in page.text("#per-protein")
    assert f"The most is {made[-1]}," in page.text("#per-protein")
    bottom = "return document.querySelector(arguments[0]).getBoundingClientRect().bottom"
    assert page.run(bottom, "#first-screen") < LAPTOP[1] and not page.texts("#twins")

    page.resize(*PHONE)
    try:
        harness.wait_for(lambda: page.run("return document.querySelector('#tree-pane svg').clientWidth")
                         < 390)
        assert page.run("return document.documentElement.scrollWidth") <= PHONE[0]
    finally:
        page.resize(*LAPTOP)


def test_names_stay_text(shown, store):
    assert shown.driver.title.startswith(store.name) and store.name in shown.text("#command")
    assert shown.texts("#example option") == [SCRIPT, MARKUP]
    for name in (SCRIPT, MARKUP, "=<b>old"):
        shown.open(name)
        assert shown.text("#about").startswith(name)
    assert len(shown.texts("script")) == 2 and not shown.texts("img, #ancestors b, #overview b")
    saved = pd.read_csv(shown.save("#sequence-table .save-tsv"), sep="\t")
    assert {SCRIPT, MARKUP} < set(saved.Sequence)


def test_a_logo_marks_a_sequences_mistakes(shown, store):
    with h5py.File(store) as file:
        row = bytes(file["alignment/residues"][0]).decode()
        best = file["models/LG/site/probabilities"][0].argmax(1)
    shown.open(SCRIPT)
    wrong = [column for column, letter in enumerate(row) if letter not in ("-", LETTERS[best[column]])]
    assert len(shown.texts("#logo .marked")) == len(wrong) > 0
    assert [cells[:3] for cells in shown.rows("#sites")] == [
        [str(len(row[:column + 1].replace("-", ""))), str(column + 1), row[column]] for column in wrong]


def test_the_sequences_sort_with_the_worst_first_and_a_suspect_stretch_is_marked(esr, page, tmp_path):
    (tmp_path / "in.nwk").write_text("((=A:0.05,B:0.05):0.1,(C:0.05,D:0.3):0.1,(E:0.05,F:0.05):0.1);")
    esr("simulate", "-t", tmp_path / "in.nwk", "-m", "LG", "--length", 400, "-o", tmp_path / "f")
    rows = read_fasta(tmp_path / "f.fasta")
    rows["C"] = rows["C"][:100] + rows["C"][101:131] + "A" + rows["C"][131:]
    write_fasta(tmp_path / "f.fasta", rows)
    esr("cv", "-s", tmp_path / "f.fasta", "-t", tmp_path / "in.nwk", "-m", "LG", "-o", tmp_path / "run.h5")
    page.report(tmp_path / "run.h5")
    table = page.rows("#sequence-table")
    first, last = map(int, table[0][7].split(" to "))
    assert [cells[0] for cells in table[:2]] == ["C", "D"] and 95 < first < last < 136
    shares = [float(cells[1].rstrip("%")) for cells in table[1:]]
    assert shares == sorted(shares, reverse=True)

    for falling in (True, False):
        page.click("#sequence-table th button", "Mistakes")
        made = [int(cells[2]) for cells in page.rows("#sequence-table")]
        assert made == sorted(made, reverse=falling) and len(set(made)) > 3
    saved = pd.read_csv(page.save("#sequence-table .save-tsv"), sep="\t")
    assert list(saved.Mistakes) == made and "'=A" in set(saved.Sequence)
    page.click("#sequence-table .link", "C")
    assert len(page.texts("#logo .suspect")) == last - first + 1
    assert f"Columns {first} to {last}" in page.text("#panel")
    page.open("D")
    assert not page.texts("#logo .suspect")


def test_saved_plots_say_what_they_show_and_have_names_of_their_own(esr, page, tiny, tmp_path):
    models = [f"LG+FO+I{{0.1000000000}}+G4{{0.5000000000000000000000000{last}}}" for last in (1, 2)]
    esr("cv", *tiny.args, "-m", models[0], "-m", models[1], "--midpoint", "-o", tmp_path / "run.h5")
    labels = [model["label"] for model in summary_of(tmp_path / "run.h5")["models"]]
    page.report(tmp_path / "run.h5", "-m", labels[0])
    names = [page.save(".save-svg", index).name for index in range(len(page.texts(".save-svg")))]
    for index in (0, 4):
        drawn = saved_text(page.save("#paper .save-svg", index)).replace(" ", "")
        assert all(label in drawn for label in labels) and "schemesite" in drawn
    page.choose("scheme", "sequence")
    names.append(page.save("#paper .save-svg").name)
    page.open("Node1")
    for part, key in (("#logo", "acidic"), ("#tree", "Likely mistakes")):
        saved = page.save(f"{part} .save-svg")
        drawn = saved_text(saved)
        assert "Node1" in saved.name and "Node1" in drawn and key in drawn
        assert labels[0] in drawn.replace(" ", "")
        names.append(saved.name)
    assert len(set(names)) == len(names) > 20


def test_models_that_have_finished_different_cells_are_compared_over_the_same_ones(esr, page, tmp_path):
    family = harness.make_family(tmp_path, sequences=8, columns=120)
    store = tmp_path / "run.h5"
    for model, columns in (("Poisson", "1-120"), ("LG+G4", "1-60"), ("WAG+G4", "21-80")):
        esr("cv", *family.args, "-m", model, "--scheme", "site", "--columns", columns, "-o", store)
    page.report(store)
    assert "it has done 66% of the site scheme (1920 of 2880 cells)" in page.text("#verdict .answer")
    assert page.texts("#verdict p")[1].startswith("So far") and "Use " not in page.text("#verdict")

    truth = np.array([[LETTERS.find(letter) for letter in row[20:60]]
                      for row in read_fasta(family.alignment).values()])
    shared = (truth >= 0).sum()
    plotted = saved_text(page.save("#paper .save-svg", page.texts("#paper svg > text:first-of-type").index(
        "5b. LnP of the true sequences")))
    assert f"only the {shared} residues" in " ".join(plotted.split())
    with h5py.File(store) as file:
        for model, standing, residues, lnp, *_ in page.rows("#models"):
            given = np.take_along_axis(
                file[f"models/{model}/site/probabilities"][:, 20:60], truth[..., None], 2)
            total = np.log(given[truth >= 0]).sum()
            assert (int(residues), float(lnp.replace("−", "-"))) == (shared, pytest.approx(total, abs=0.051))
            assert standing.endswith("so far") and f"−{-total:.0f}" in plotted
    assert f"ranked, provisionally, by the log-probability of the {shared} true" in page.text("#methods p")


def test_a_model_that_is_not_ranked_keeps_its_fit_in_the_table(esr, page, tiny, tmp_path):
    store = tmp_path / "run.h5"
    esr("cv", *tiny.args, "-m", "Poisson", "-o", store)
    esr("cv", *tiny.args, "-m", "LG", "--columns", "1", "-o", store)
    page.report(store)
    assert page.text("#verdict .answer").startswith("The run is unfinished")
    ranked, other = page.rows("#models")
    assert (ranked[1], other[1]) == ("not compared", "not ranked") and ranked[-1] != other[-1] == "0.0"
    assert "predicted by Poisson." in page.text("#calibration")


def test_methods_says_only_what_was_done(esr, page, tiny, store, tmp_path):
    def methods(*options, store=tmp_path / "run.h5"):
        if options:
            esr("cv", *tiny.args, *options, "-o", store, "--redo")
        written = page.report(store).read_text()
        assert str(tmp_path) not in written and str(tiny.tree.parent) not in written
        return page.text("#methods p")

    whole = methods(store=store)
    assert "Poisson and LG were fitted" in whole and "2 models were ranked by" in whole
    assert re.search(r"site scheme [^.]*Poisson and LG predicted all \d+ residues", whole)
    assert "Samples" in whole

    alone = methods("-m", "LG", "--scheme", "sequence")
    assert "LG was fitted" in alone and "sequence scheme" in alone and "was not rooted" in alone
    assert not re.search("ranked|site scheme|repeated", alone)
    assert re.fullmatch(r"esr cv -s family.fasta -t family.treefile -m LG --scheme sequence -o run.h5 --redo"
                        r"  # esr [\d.]+\n", page.text("#command"))

    assert re.search(r"LG predicted \d+ residues in 2 of the 6 sequences",
                     methods("-m", "LG", "--sequences", "seq01,seq02"))

    methods("-m", "LG", "-m", "WAG")
    with h5py.File(tmp_path / "run.h5", "r+") as file:
        file["models/WAG/fit/complete"][()] = 0
        for model in ("LG", "WAG"):
            for scheme in ("site", "sequence"):
                file[f"models/{model}/{scheme}/done"][...] = 0
    begun = methods()
    assert begun.startswith("The run is unfinished") and "LG was fitted" in begun
    assert "WAG was not fitted" in begun
    assert not re.search("ranked|predicted|tested|Samples", begun)
    page.open("seq01")
    assert "None of its residues has been predicted" in page.text("#about")


def test_a_3di_run_is_no_protein(esr, page, tiny, tmp_path):
    random = np.random.default_rng(1)
    matrix = tmp_path / "shapes.paml"
    lines = [random.uniform(0.2, 2, count) for count in range(1, 20)] + [[0.05] * 20]
    matrix.write_text("".join(" ".join(f"{value:.4f}" for value in line) + "\n" for line in lines))
    esr("cv", *tiny.args, "--alphabet", "3di", "-m", matrix, "--midpoint", "-o", tmp_path / "run.h5")
    assert str(tmp_path) not in page.report(tmp_path / "run.h5").read_text()
    assert "3Di" in page.text("h1") and "3Di states" in page.text("#methods p")
    assert "no sequence to order" in page.text("#panel") and not page.texts("#smp, #altall, .save-fasta")
    assert not re.search("protein|Grantham", page.text("main"))
    assert page.run("return [...new Set([...document.querySelectorAll('#logo text[transform]')]"
                    ".map(letter => letter.getAttribute('fill')))]") == ["#1d2329"]


def test_an_unrooted_tree_asks_for_a_root(esr, page, tiny, tmp_path):
    esr("cv", *tiny.args, "-m", "LG", "-o", tmp_path / "run.h5")
    page.report(tmp_path / "run.h5")
    assert page.text("#overview .answer") == "Choose a root first."
    assert not page.texts("#smp, #about, #named, #tree .open") and "likely" not in page.text("#overview")
    page.find("seq01, seq02")
    assert not page.element("#common-ancestor").is_enabled()
    page.open("Node1")
    assert "Choose a root before you order" in page.text("#panel") and not page.texts("#descendants")

    pair = next(node.tips for node in read_newick(tiny.tree.read_text()) if len(node.tips) == 2)
    command = page.text("#root-command").replace("NAME,NAME", ",".join(pair))
    harness.run(["sh", "-c", command.replace("esr", str(harness.ESR), 1)], cwd=tmp_path)
    page.visit((tmp_path / "report.html").as_uri())
    assert page.text("#node-name") == "Root" and "likely to be wrong" in page.text("#named")


def test_twins_get_their_warning(esr, page, tmp_path):
    (tmp_path / "in.nwk").write_text("(a,b,c);")
    alignment = write_fasta(tmp_path / "in.fasta", dict.fromkeys("abc", "MKWLE"))
    esr("cv", "-s", alignment, "-t", tmp_path / "in.nwk", "-m", "LG", "--sequences", "b",
        "-o", tmp_path / "run.h5")
    page.report(tmp_path / "run.h5")
    page.open("a")
    assert "3 of the 3 sequences have an identical twin" in page.text("#first-screen #twins")


def test_the_store_is_never_overwritten(esr, store):
    assert "would be overwritten" in esr("report", store, "-o", store, status=2).stderr
    assert "Poisson, LG" in esr("report", store, "-o", store.with_name("x.html"), "-m", "WAG",
                                status=2).stderr


@pytest.mark.skipif(not shutil.which("firefox-esr"), reason="firefox-esr is absent")
def test_firefox_finds_an_ancestor_and_keeps_its_place(esr, store, tmp_path):
    esr("report", store, "-o", tmp_path / "page.html")
    esr("asr", store, "--mrca", "seq03,seq05", "-o", tmp_path / "anc")
    ((name, sequence),) = read_fasta(tmp_path / "anc.smp.fasta").items()
    with firefox(tmp_path / "profile") as command:
        def texts(selector):
            return command("ExecuteScript", script=TEXTS, args=[selector])

        def element(selector):
            return next(iter(command("FindElement", using="css selector", value=selector).values()))

        command("Navigate", url=(tmp_path / "page.html").as_uri())
        assert len(texts("#paper svg")) > 17 and len(texts("#tree [data-node]")) == 15
        command("ElementSendKeys", id=element("#find"), text="seq03, seq05")
        command("ElementClick", id=element("#common-ancestor"))
        command("ElementClick", id=element("#view [value=cladogram]"))
        command("Refresh")
        assert (texts("#node-name"), texts("#smp")) == ([name], [sequence])
        assert "Not to scale" in texts("#tree")[0]
        command("ElementClick", id=element("#smp-heading .copy"))
        harness.wait_for(lambda: texts("#smp-heading .copy") == ["Copied"], timeout=10)
