"""The report, in headless Chromium."""

import json
import os
import re
import shutil
from xml.etree import ElementTree

import h5py
import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

import harness
from trees import LETTERS, read_fasta, read_newick, write_fasta

SCRIPT = "</script><script>window.ran=1</script><!--"
MARKUP = '<img/src=x/onerror=window.ran=1>&amp;"{style}é'


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def browser(downloads):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (
        "headless disable-gpu disable-quic no-first-run disable-background-networking "
        "disable-component-update disable-sync disable-dev-shm-usage window-size=1300,1000"
    ).split():
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    yield driver
    driver.quit()


@pytest.fixture(scope="module")
def store(esr, tmp_path_factory):
    """Its inputs are deleted, and two names and an ancestor's label are markup."""
    family = harness.make_family(tmp_path_factory.mktemp("report"), sequences=8, columns=90)
    rows = read_fasta(family.alignment)
    names = dict(zip(rows, [SCRIPT, MARKUP]))
    write_fasta(family.alignment, {names.get(name, name): row for name, row in rows.items()})
    tree = re.sub(
        r"[^(),:;]+(?=:)", lambda found: f"'{names.get(found[0], found[0])}'", family.tree.read_text()
    )
    family.tree.write_text(tree.replace("):", ")'<b>old</b>':", 1))
    path = family.alignment.with_name("<script>run.h5")
    esr("cv", *family.args, "-m", "Poisson", "-m", "LG", "-o", path)
    family.alignment.unlink()
    family.tree.unlink()
    return path


def open_report(esr, browser, store, *options):
    report = store.with_name("report.html")
    esr("report", store, "-o", report, *options)
    browser.get(report.as_uri())
    return report


@pytest.fixture
def page(esr, browser, store):
    open_report(esr, browser, store, "-m", "LG", "--sequences", SCRIPT, "--sequences", MARKUP)
    yield browser
    assert browser.get_log("browser") == []
    assert browser.execute_script("return [window.ran, performance.getEntriesByType('resource')]") == [
        None,
        [],
    ]


def texts(page, selector):
    return page.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
    )


def choose(page, name, text):
    select = Select(page.find_element(By.ID, name))
    select.select_by_index(texts(page, f"#{name} option").index(text))


def test_the_verdict_comes_first_and_every_figure_is_drawn(esr, page, store):
    verdict = json.loads(esr("summary", store, "--json").stdout)["verdict"]
    assert texts(page, "main > section:first-child :is(p, li)") == verdict["text"]
    assert texts(page, "#models td:first-child") == [row["model"] for row in verdict["rows"]]
    drawn = {}
    for scheme in ("site", "sequence"):
        choose(page, "scheme", scheme)
        titles = " ".join(texts(page, "#paper svg > text:first-of-type"))
        assert set(re.findall(r"\d[a-f]", titles)) == set(
            "4a 4d 4e 4f 5a 5b 5c 5d 6a 6b 6c 6d 7a 7b 7c 7d 8a 8d".split()
        )
        drawn[scheme] = page.find_element(By.TAG_NAME, "main").get_attribute("innerHTML")
        assert not re.search("NaN|undefined|null|Infinity", drawn[scheme])
    assert drawn["site"] != drawn["sequence"]
    assert texts(page, "main > section:last-child #command")[0].startswith("esr cv -s")


def test_the_pages_ancestors_are_those_of_asr(esr, browser, tmp_path):
    family = harness.make_family(tmp_path, sequences=8, columns=60)
    rows = read_fasta(family.alignment)
    first, second = next(node.tips for node in read_newick(family.tree.read_text()) if len(node.tips) == 2)
    rows = {name: "MUX" + row + "*" for name, row in rows.items()}
    rows.update({name: "K" + rows[name][1:40] + "-" * 24 for name in (first, second)})
    write_fasta(family.alignment, rows)
    esr("cv", *family.args, "-m", "LG", "--scheme", "sequence", "-o", tmp_path / "run.h5")
    options = ["--midpoint", "--mrca", f"Pair={first},{second}"]
    open_report(esr, browser, tmp_path / "run.h5", *options)
    esr("asr", tmp_path / "run.h5", *options, "--node", "Root", "-o", tmp_path / "anc")
    written = read_fasta(tmp_path / "anc.smp.fasta")
    assert written["Root"].startswith("MUX") and written["Pair"].startswith("MKUX")
    for name, sequence in written.items():
        choose(browser, "node", name)
        assert texts(browser, "#smp") == [sequence]
    assert "in doubt: 1. Its first methionine was added." in texts(browser, "#about")[0]
    assert "Taken as fragments" in texts(browser, "#tree")[0] and browser.get_log("browser") == []


def test_names_stay_text(page, store):
    assert page.title.startswith(store.name) and store.name in texts(page, "#command")[0]
    assert texts(page, "#example option") == [SCRIPT, MARKUP]
    for name in (SCRIPT, MARKUP, "<b>old</b>"):
        choose(page, "node", name)
        assert texts(page, "#about")[0].startswith(name)
    assert len(page.find_elements(By.TAG_NAME, "script")) == 2
    assert not page.find_elements(By.CSS_SELECTOR, "img, #logo b, #tree b")


def test_logos_mark_mistakes_and_doubts(page, store):
    with h5py.File(store) as file:
        row = bytes(file["alignment/residues"][0]).decode()
        best = file["models/LG/site/probabilities"][0].argmax(1)
        root, presence = (file[f"models/LG/ancestors/{name}"][-1] for name in ("probabilities", "presence"))
    doubtful = ((root.max(1) < 0.8) & (presence >= 0.5)) | (abs(presence - 0.5) < 0.3)
    assert texts(page, "#smp") == ["".join(LETTERS[state] for state in root.argmax(1)[presence >= 0.5])]
    assert texts(page, "#sites td:nth-child(2)") == [str(column + 1) for column in doubtful.nonzero()[0]]

    choose(page, "node", SCRIPT)
    choose(page, "numbering", "its own residues")
    wrong = [column for column, letter in enumerate(row) if letter not in ("-", LETTERS[best[column]])]
    assert len(page.find_elements(By.CSS_SELECTOR, "#logo .marked")) == len(wrong) > 0
    assert texts(page, "#sites td:first-child") == [
        str(len(row[: column + 1].replace("-", ""))) for column in wrong
    ]
    assert [text[0] for text in texts(page, "#sites td:last-child")] == [row[column] for column in wrong]


def test_an_ancestor_shows_its_support_beside_its_expected_lnp(esr, browser, tiny, tmp_path):
    esr("cv", "-s", tiny.alignment, "-m", "LG", "-o", tmp_path / "run.h5")
    open_report(esr, browser, tmp_path / "run.h5")
    with h5py.File(tmp_path / "run.h5") as file:
        group = file["models/LG/ancestors"]
        name, node = group["names"].asstr()[0], group["node"][0]
        expected, support = group["nodes/expected_lnp"][node], file["studies/abayes/LG/rows"][0, node]
    choose(browser, "node", name)
    shown = texts(browser, "#about")[0].replace("\u2212", "-")
    assert f"expected LnP is {expected:.1f}, and its branch has support {support:.3f}." in shown


def test_a_click_on_the_tree_opens_that_node(page):
    label = next(
        text
        for text in page.find_elements(By.CSS_SELECTOR, "#tree text")
        if text.text.startswith("</script>")
    )
    mark = label.find_element(By.XPATH, "preceding-sibling::*[1]")
    page.execute_script("arguments[0].scrollIntoView({block: 'center'})", mark)
    ActionChains(page, duration=0).move_to_element(mark).perform()
    assert texts(page, "#tooltip")[0].startswith(SCRIPT)
    ActionChains(page, duration=0).click().perform()
    assert texts(page, "#about")[0].startswith(SCRIPT)


def test_the_tree_can_be_coloured_in_other_ways(page):
    seen = set()
    for box in ("per-residue", "only-ancestors", "names"):
        seen.add(page.find_element(By.CSS_SELECTOR, "#tree svg").get_attribute("innerHTML"))
        page.find_element(By.ID, box).click()
    assert len(seen) == 3 and "NaN" not in "".join(seen) and SCRIPT not in texts(page, "#tree text")


def test_a_plot_saves_as_svg(page, downloads):
    page.find_element(By.CSS_SELECTOR, "#tree .save").click()
    (saved,) = harness.wait_for(lambda: [path for path in downloads.glob("*.svg") if path.stat().st_size])
    picture = ElementTree.parse(saved).getroot()
    assert picture.tag == "{http://www.w3.org/2000/svg}svg" and SCRIPT in picture.itertext()


def test_a_model_that_is_not_ranked_keeps_its_fit_in_the_table(esr, browser, tiny, tmp_path):
    store = tmp_path / "run.h5"
    esr("cv", *tiny.args, "-m", "Poisson", "-o", store)
    esr("cv", *tiny.args, "-m", "LG", "--columns", "1", "-o", store)
    open_report(esr, browser, store)
    assert texts(browser, "#verdict .answer")[0].startswith("The run is unfinished")
    ranked, other = texts(browser, "#models tbody tr")
    assert "not compared" in ranked and "not ranked" in other
    assert other.endswith("0.0") and not ranked.endswith("0.0")
    assert "predicted by: Poisson." in texts(browser, "#calibration")[0] and browser.get_log("browser") == []


def test_a_partial_store_and_a_gapless_twin_family_have_reports(esr, browser, tmp_path):
    (tmp_path / "in.nwk").write_text("(a,b,c);")
    alignment = write_fasta(tmp_path / "in.fasta", dict.fromkeys("abc", "MKWLE"))
    esr(
        "cv",
        "-s",
        alignment,
        "-t",
        tmp_path / "in.nwk",
        "-m",
        "LG",
        "--sequences",
        "b",
        "-o",
        tmp_path / "run.h5",
    )
    open_report(esr, browser, tmp_path / "run.h5")
    choose(browser, "node", "a")
    assert "provisional" in texts(browser, "#verdict")[0] and browser.get_log("browser") == []
    assert not re.search(
        "NaN|undefined|Infinity", browser.find_element(By.TAG_NAME, "main").get_attribute("innerHTML")
    )


def test_a_thousand_sequences_stay_under_20_mb(esr, browser, shared, tmp_path):
    folder = shared / "data" / "families" / "kari"
    esr(
        "cv",
        "-s",
        folder / "bkari1_rr99_sub0.aln",
        "-t",
        folder / "bkari1_rr99_sub0r.nwk",
        "-m",
        "LG",
        "--fixed-branches",
        "--scheme",
        "sequence",
        "-o",
        tmp_path / "run.h5",
    )
    assert open_report(esr, browser, tmp_path / "run.h5").stat().st_size < 20e6
    assert (
        browser.execute_script("return DATA.logos.filter(Boolean).length")
        == len(texts(browser, "#node option"))
        > 2300
    )
    assert browser.get_log("browser") == []


def test_the_store_is_never_overwritten(esr, store):
    assert "would be overwritten" in esr("report", store, "-o", store, status=2).stderr
    assert (
        "Poisson, LG" in esr("report", store, "-o", store.with_name("x.html"), "-m", "WAG", status=2).stderr
    )


def test_each_study_against_a_known_truth_has_its_page(esr, browser, tmp_path):
    tree = tmp_path / "tree"
    tree.write_text(f"(((A:0.2,B:0.3)AB:0.2,C:0.4)ABC:0.1,(D:0.1,'{SCRIPT}':0.3)DE:0.2)'{MARKUP}';")
    esr("simulate", "-t", tree, "-m", "LG", "--length", 40, "-o", tmp_path / "f")
    leaves, ancestors = tmp_path / "f.fasta", tmp_path / "f.ancestors.fasta"
    folding = harness.make_folding(tmp_path)
    studies = [
        (8, MARKUP, ["simulate", "-t", tree, "-m", "LG", "--refit", "Poisson", "--replicates", 2]),
        (3, MARKUP, ["known", "-s", leaves, "-t", tree, "-m", "LG", "--ancestors", ancestors]),
        (2, SCRIPT, ["accuracy", "-t", tree, "-m", "JC2", "--select", 5]),
        (3, "sampling", ["stability", *folding.args, *folding.quick, "--replicates", 2]),
        (1, SCRIPT, ["stability", *folding.args, "--score", leaves]),
    ]
    for index, (plots, cell, args) in enumerate(studies):
        printed = esr(*args, "-o", tmp_path / f"{index}.h5").stdout
        open_report(esr, browser, tmp_path / f"{index}.h5")
        assert browser.get_log("browser") == []
        assert len(texts(browser, "#plots svg")) == plots
        assert cell in texts(browser, "td") and all(line in printed for line in texts(browser, "#findings p"))
        drawn = browser.find_element(By.ID, "findings").get_attribute("innerHTML")
        assert not re.search("NaN|undefined|null|Infinity", drawn)
        assert len(browser.find_elements(By.TAG_NAME, "script")) == 2
