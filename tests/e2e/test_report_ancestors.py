"""The report's tree and its ancestors, in headless Chromium. What it shows must be what esr asr writes."""

import itertools
import json
import math
import random
import types

import h5py
import pandas as pd
import pytest
from selenium.webdriver.common.keys import Keys

import harness
from browsers import page_data
from trees import read_fasta, read_newick, write_fasta

DOTS = """return [...document.querySelectorAll('#tree [data-node]')].map(dot => {
    const box = dot.getBBox(); return [box.x + box.width / 2, box.y + box.height / 2, box.height / 2]; })"""
OPEN_IN_SIGHT = """const [ring, pane] = ['#tree .open', '#tree-pane'].map(
    part => document.querySelector(part).getBoundingClientRect());
    return pane.top <= ring.top && ring.bottom <= pane.bottom"""


@pytest.fixture(scope="module")
def family(esr, tmp_path_factory):
    """Twelve sequences with indels, rare letters and a clade of two fragments, fitted under two models."""
    folder = tmp_path_factory.mktemp("family")
    made = harness.make_family(folder, sequences=12, columns=80)
    rows = read_fasta(made.alignment)
    clades = [sorted(node.tips) for node in read_newick(made.tree.read_text())]
    pair = next(tips for tips in clades if len(tips) == 2)
    draw = random.Random(1)
    for tips in [tips for tips in clades if 1 < len(tips) < 8] * 2:
        at, length = draw.randrange(5, 70), draw.randrange(1, 5)
        for name in draw.sample(tips, draw.choice([len(tips), len(tips) // 2])):
            rows[name] = rows[name][:at] + "-" * length + rows[name][at + length:]
    rows = {name: "MUX" + row + "*" for name, row in rows.items()}
    rows.update({name: "K" + rows[name][1:50] + "-" * 34 for name in pair})
    write_fasta(made.alignment, rows)
    esr("cv", *made.args, "-m", "LG+G4", "-m", "Poisson", "--scheme", "sequence", "-o", folder / "run.h5")
    return types.SimpleNamespace(store=folder / "run.h5", alignment=made.alignment, rows=rows, pair=pair,
                                 root=["--midpoint", "--mrca", "Pair=" + ",".join(pair)])


def run_shown(command, folder):
    harness.run(["sh", "-c", command.replace("esr", str(harness.ESR), 1)], cwd=folder)
    return folder / command.split()[-1]


def read_table(path):
    return pd.read_csv(path, sep="\t", keep_default_na=False, dtype=str)


def records(path):
    return {text.split()[0]: f">{text}" for text in path.read_text().split(">")[1:]}


def assert_dots_apart(page):
    dots = page.run(DOTS)
    assert all(math.dist(a[:2], b[:2]) >= a[2] + b[2] for a, b in itertools.combinations(dots, 2))
    return len(dots)


def assert_sites_equal(page, prefix, name):
    for method in ("smp", "altall"):
        assert page.text(f"#{method}") == read_fasta(prefix.with_suffix(f".{method}.fasta"))[name]
    sites = read_table(prefix.with_suffix(".doubtful.tsv")).query("node == @name")
    assert [[*cells[:2], cells[4]] for cells in page.rows("#sites")] == sites[
        ["position", "column", "best"]].values.tolist()
    indels = read_table(prefix.with_suffix(".indels.tsv")).query("node == @name")
    assert [[*cells[:3], *cells[4:]] for cells in page.rows("#indels")] == indels[
        ["position", "first_column", "last_column", "smp", "residues"]].values.tolist()
    return len(sites), len(indels)


def test_every_ancestor_has_the_sequences_sites_and_changes_of_asr(esr, page, family, tmp_path):
    esr("asr", family.store, "--midpoint", "--branch-changes", "-o", tmp_path / "all")
    tree = read_newick((tmp_path / "all.treefile").read_text())
    unnamed = next(node.name for node in tree if sorted(node.tips) == family.pair)
    page.report(family.store, "--midpoint")
    page.choose("numbering", "its own sequence")
    counts = []
    for name in read_fasta(tmp_path / "all.smp.fasta"):
        page.open(name)
        counts.append(assert_sites_equal(page, tmp_path / "all", name))
    assert min(map(sum, zip(*counts))) > 2

    changes = read_table(tmp_path / "all.changes.tsv")
    assert set(changes.kind) == {"substitution", "insertion", "deletion"}
    page.choose("numbering", next(iter(family.rows)))
    for name in [node.name for node in tree if node.name != "Root"]:
        page.open(name)
        assert [cells[0] for cells in page.rows("#changes")] == list(changes[changes.to == name].change)

    page.open(unnamed)
    assert page.text("#smp").startswith("MKUX") and "Its first methionine was added." in page.text("#panel")
    assert "decide before you order" in page.text("#panel")
    assert "Taken as fragments" in page.text("#tree-notes")


def test_the_command_shown_gives_the_sequence_shown(page, family):
    shown = []
    for model in ("Poisson", "LG+G4"):
        page.report(family.store, "-m", model, *family.root)
        for name in ("Root", "Pair"):
            page.open(name)
            prefix = run_shown(page.copy("#asr-command + .copy"), family.store.parent)
            for method in ("smp", "altall"):
                saved = page.save(f"#{method}-heading .save-fasta")
                assert saved.read_text() == records(prefix.with_suffix(f".{method}.fasta"))[name]
                assert page.copy(f"#{method}-heading .copy") == read_fasta(saved)[name] and name in saved.name
            shown.append(page.text("#smp"))
    assert shown[0] != shown[2]


def test_changes_come_from_any_node_and_tables_save(page, family):
    page.report(family.store, *family.root)
    page.open("Pair")
    page.choose("numbering", next(iter(family.rows)))
    for other in ("Root", list(family.rows)[-1]):
        page.choose("from", other)
        written = read_table(
            run_shown(page.text("#changes-command"), family.store.parent).with_suffix(".changes.tsv"))
        saved = read_table(page.save("#changes .save-tsv"))
        assert len(saved) > 3
        assert saved[["Change", "Column"]].values.tolist() == written[["change", "column"]].values.tolist()
        assert page.text("#change-count").startswith(f"From {other} to Pair: ")
    page.open("Root")
    assert list(read_table(page.save("#sites .save-tsv")).Column) == [
        cells[1] for cells in page.rows("#sites")]


def test_robustness_is_listed_and_makes_sites_doubtful_only_on_request(esr, page, family, tmp_path):
    esr("tree", "-s", family.alignment, "-m", "LG", "-B", 100, "-o", tmp_path / "boot")
    trees = ["--trees", tmp_path / "boot.boottrees", "--max-trees", 10]
    for options, asked in ((["-m", "Poisson"], []), (["-m", "Poisson", *trees],) * 2):
        given = [family.store, "-m", "LG+G4", "--midpoint"]
        printed = esr("asr", *given, *options, "-o", tmp_path / "tested").stdout
        esr("asr", *given, *asked, "-o", tmp_path / "same")
        page.report(*given, *asked)
        assert_sites_equal(page, tmp_path / "same", "Root")
        sensitive = read_table(tmp_path / "tested.sensitive.tsv").query("node == 'Root' and doubtful == '1'")
        assert sorted((cells[1], cells[3]) for cells in page.rows("#sensitive")) == sorted(
            zip(sensitive.column, sensitive.alternative)) != []
        assert page.text("#for-paper").removesuffix(" Copy") in printed
    assert "Its clade is in" in page.text("#panel") and "--trees boot.boottrees" in page.text("#asr-command")


def test_an_ancestor_shows_its_support(esr, page, tiny, tmp_path):
    esr("cv", "-s", tiny.alignment, "-m", "LG", "-o", tmp_path / "run.h5")
    page.report(tmp_path / "run.h5")
    with h5py.File(tmp_path / "run.h5") as file:
        group = file["models/LG/ancestors"]
        name, node = group["names"].asstr()[0], group["node"][0]
        expected, support = group["nodes/expected_lnp"][node], file["studies/abayes/LG/rows"][0, node]
    page.open(name)
    shown = page.text("#panel").replace("\u2212", "-")
    assert f"expected LnP is {expected:.1f}." in shown and f"{support:.3f} (aBayes support)" in shown


def test_the_tree_opens_marks_collapses_and_zooms(page, family):
    labels = page_data(page.report(family.store, *family.root))["tree"]["label"]
    assert page.texts("#tree .clade-name") in (["Root", "Pair"], ["Pair", "Root"])
    dot = f"#tree [data-node='{labels.index('Pair')}']"
    page.point_at(dot)
    assert page.text("#tooltip").startswith("Pair\nAncestor of 2 sequences")
    page.click(dot)
    assert page.text("#node-name") == "Pair" and sorted(page.texts("#tree .descendant")) == family.pair
    assert sorted(page.text("#descendants pre").split()) == family.pair

    page.click("#fold")
    assert assert_dots_apart(page) == 21 and "Pair: 2 sequences" in page.text("#tree-pane")
    page.click("#tree [data-clade]")
    assert assert_dots_apart(page) == 23
    page.click("#zoom-in")
    assert assert_dots_apart(page) == 3
    page.click("#zoom-out")
    assert 3 < assert_dots_apart(page) < 23
    page.click("#reset")

    def tip_places():
        return {round(x) for x, _, radius in page.run(DOTS) if radius < 4}

    assert len(tip_places()) > 6
    page.choose("view", "cladogram")
    assert len(tip_places()) == 1 and assert_dots_apart(page) == 23
    colours = set()
    for colouring in page.texts("#colour option"):
        page.choose("colour", colouring)
        colours.add(page.run(
            "return document.querySelector('#tree-pane').innerHTML.match(/rgb\\(.*?\\)/g).join()"))
        page.assert_clean()
    assert len(colours) == 5


def test_the_common_ancestor_of_some_tips_is_that_of_mrca(esr, page, family, tmp_path):
    labels = page_data(page.report(family.store, "--midpoint"))["tree"]["label"]
    for tips in (family.pair, ["seq03", "seq07", "seq04"]):
        esr("asr", family.store, "--midpoint", "--mrca", ",".join(tips), "-o", tmp_path / "anc")
        ((name, sequence),) = read_fasta(tmp_path / "anc.smp.fasta").items()
        page.open("seq12")
        for tip in tips:
            page.click(f"#tree [data-pick='{labels.index(tip)}']")
        assert (page.text("#node-name"), page.text("#smp")) == (name, sequence)
        page.open("seq12")
        page.find(", ".join(tips).upper() + Keys.ENTER)
        assert page.text("#node-name") == name and not page.texts("#picks p")
    page.find("seq03, seq04, sec05")
    assert "No name has “sec05”" in page.text("#matches") and not page.texts("#common-ancestor")


def test_a_reload_an_option_and_a_link_keep_the_place(page, family):
    page.report(family.store, "--midpoint")
    page.open("Node3")
    page.choose("view", "cladogram")
    page.choose("from", "Node5")
    page.click("#sites th button", "p(best)")
    page.element("#numbering")
    place = "return [scrollY, document.querySelector('#sites-pane').scrollTop]"
    page.run("document.querySelector('#sites-pane').scrollTop = 40")
    before = page.run(place)
    page.choose("numbering", "alignment columns")
    assert page.run(place) == before and before[0] > 0
    assert all(cells[0] == cells[1] for cells in page.rows("#sites"))

    shown = page.text("main")
    page.driver.refresh()
    assert page.text("main") == shown and page.text("#node-name") == "Node3"
    harness.wait_for(lambda: page.run(place)[0] == before[0], timeout=10)
    page.click("nav a", "Methods")
    page.open("Root")
    page.driver.back()
    harness.wait_for(lambda: page.text("#node-name") == "Node3", timeout=10)

    link = page.copy("#panel h3 .copy")
    page.visit(link)
    assert link.endswith("report.html#node=Node3") and page.text("#node-name") == "Node3"
    assert 0 <= page.run("return document.querySelector('#panel').getBoundingClientRect().top") < 100
    page.visit(link + "99")
    assert "no node “Node399”" in page.text("#panel") and not page.texts("#smp")


def test_five_thousand_tips_stay_legible(esr, page, tmp_path):
    family = harness.make_family(tmp_path, sequences=5000, columns=10)
    esr("cv", *family.args, "-m", "Poisson", "--fixed-branches", "--scheme", "sequence", "--midpoint",
        "-o", tmp_path / "run.h5")
    report = page.report(tmp_path / "run.h5")
    assert assert_dots_apart(page) == 63
    page.click("#more")
    assert assert_dots_apart(page) == 127

    pair = [sorted(node.tips) for node in read_newick(family.tree.read_text()) if len(node.tips) == 2][700]
    page.find(",".join(pair) + Keys.ENTER)
    name = page.text("#node-name")
    for _ in ("found", "linked"):
        assert sorted(page.texts("#tree .descendant")) == pair and page.run(OPEN_IN_SIGHT)
        assert assert_dots_apart(page) < 300
        page.visit(f"{report.as_uri()}#node={name}")
    assert len(page.rows("#sequence-table")) == 300
    assert len(read_table(page.save("#sequence-table .save-tsv"))) == json.loads(
        esr("summary", tmp_path / "run.h5", "--json", "--totals").stdout)["sequences"]


def test_the_ancestor_of_two_close_rbd_sequences_can_be_clicked(esr, page, shared, tmp_path):
    folder = shared / "data" / "families" / "sarbecovirus-rbd"
    esr("cv", "-s", folder / "RBD_aa_aligned.fasta", "-t", folder / "RAxML_besttree_RBD_codon_rooted.txt",
        "-m", "LG", "--scheme", "sequence", "-o", tmp_path / "run.h5")
    tree = page_data(page.report(tmp_path / "run.h5"))["tree"]
    assert assert_dots_apart(page) == len(tree["label"]) and "identical twin" in page.text("#twins")
    assert "Not to scale" in page.text("#tree")
    page.choose("view", "branch lengths")
    assert assert_dots_apart(page) == len(tree["label"])
    closest = sorted((node for node, row in enumerate(tree["sequence"][:-1]) if row < 0),
                     key=tree["length"].__getitem__)
    for node in closest[:6]:
        page.click(f"#tree [data-node='{node}']")
        assert page.text("#node-name") == tree["label"][node]


def test_a_thousand_real_sequences_stay_under_20_mb(esr, page, shared, tmp_path):
    folder = shared / "data" / "families" / "kari"
    esr("cv", "-s", folder / "bkari1_rr99_sub0.aln", "-t", folder / "bkari1_rr99_sub0r.nwk", "-m", "LG",
        "--fixed-branches", "--scheme", "sequence", "-o", tmp_path / "run.h5")
    report = page.report(tmp_path / "run.h5")
    logos = page_data(report)["logos"]
    assert report.stat().st_size < 20e6 and all(logos) and len(logos) > 2300
    assert assert_dots_apart(page) == 63
