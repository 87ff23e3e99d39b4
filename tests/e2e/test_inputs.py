"""Alignments and trees as people have them."""

import gzip
import json
import math
import pathlib
import re
import resource

import h5py
import pytest

import harness

PAML = pathlib.Path("/usr/share/doc/paml/examples")
FIXED = ["-m", "LG+G4{0.8}", "--fixed-branches"]


def fit(esr, *args):
    return json.loads(esr("fit", "--json", *args).stdout)


def read_fasta(path):
    records = (record.split("\n", 1) for record in path.read_text().split(">")[1:])
    return {name.strip(): "".join(residues.split()) for name, residues in records}


def alignment_forms(rows, newick):
    count, length = len(rows), len(next(iter(rows.values())))
    first = next(iter(rows.values()))

    def lines(pattern, change=lambda row: row):
        return "".join(pattern.format(name, change(row)) for name, row in rows.items())

    def blocks(label, later):
        return "\n".join(lines((later if start else label) + "{1}\n", lambda row: row[start:start + 12])
                         for start in range(0, length, 12))

    def matched(row):
        return row if row is first else "".join("." if a == b != "-" else a for a, b in zip(row, first))

    nexus = f"#NEXUS\nbegin data;\ndimensions ntax={count} nchar={length};\nformat datatype=protein gap=- "
    return {
        "a2m": lines(">{} a description\n{}\n\n", lambda row: row[:9].lower().replace("-", ".") + row[9:]),
        "tilde": lines(">{}\n{}\n", lambda row: " ".join(re.findall(".{1,10}", row.replace("-", "~")))),
        "strict": f" {count} {length}\n" + lines("{:10}{}\n"),
        "relaxed": f"{count} {length}\n" + lines("{} {}\n", lambda row: row[:11] + "\n" + row[11:]),
        "interleaved": f"{count} {length}\n" + blocks("{0:10}", ""),
        "clustal": "CLUSTAL O(1.2.4) multiple sequence alignment\n\n" + blocks("{0:16}", "{0:16}"),
        "mega": "#mega\n!Title all;\n!Format DataType=Protein;\n" + lines("#{}\n{}\n", matched),
        "msf": f"PileUp\n\n MSF: {length} Type: P Check: 0 ..\n\n" + lines(" Name: {} Len: {}\n", len)
        + "\n//\n\n" + blocks("{0:16}", "{0:16}").replace("-", "."),
        "stockholm": f"# STOCKHOLM 1.0\n#=GF NH {newick}\n" + blocks("{0} ", "{0} ") + "//\n",
        "nexus-blocks": nexus + "interleave;\nmatrix\n" + blocks("{0} ", "{0} ") + ";\nend;\n",
        "nexus": nexus + "matchchar=.;\nmatrix\n" + lines("'{}' {}\n", matched)
        + f";\nend;\nbegin trees;\ntree one = [&U] {newick}\nend;\n",
    }


def test_one_family_in_every_form_gives_one_likelihood(esr, tiny, tmp_path):
    rows, newick = read_fasta(tiny.alignment), tiny.tree.read_text().strip()
    expected = fit(esr, *tiny.args, *FIXED)["log_likelihood"]
    savers = [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
              lambda text: gzip.compress(text.replace("\n", "\r").encode())]
    for index, (form, text) in enumerate(alignment_forms(rows, newick).items()):
        path = tmp_path / form
        path.write_bytes(savers[index % 3](text))
        tree = [] if form in ("stockholm", "nexus") else ["-t", tiny.tree]
        assert fit(esr, "-s", path, *tree, *FIXED)["log_likelihood"] == expected, form

    def relabel(label):
        return re.sub(r"(?<=[(,])[^(,:]+", lambda name: label(name[0]), newick)

    numbers = {name: str(number) for number, name in enumerate(rows, 1)}
    table = ",\n".join(f"{number} '{name}'" for name, number in numbers.items())
    trees = {
        "decorated": ("[&R] " + relabel("'{}'[&a={{1,2}}]".format).replace("):", ")95/0.9:"), []),
        "single-children": (f"({relabel('({}:0)'.format).replace(':0)', ':1e-300)')[:-1]}:0):0.5;", None),
        "translated": (f"#NEXUS\nbegin trees; translate {table};\ntree t = {relabel(numbers.get)} end;", []),
        "several": (f"({','.join(rows)});\n{newick}\n", ["--tree-number", 2]),
    }
    for form, (text, options) in trees.items():
        (tmp_path / form).write_text(text)
        found = fit(esr, "-s", tiny.alignment, "-t", tmp_path / form, *FIXED, *(options or []))
        # Fixed lengths of zero are raised to 1e-6.
        assert found["log_likelihood"] == pytest.approx(expected, abs=1e-9 if options is not None else 1e-3)


@pytest.mark.parametrize("length", [lambda t: f":{t * 3e8}", lambda t: f":{t * 1e-7}", lambda t: "",
                                    lambda t: ":0", lambda t: f":{-t}"],
                         ids=["years", "tiny", "missing", "zero", "negative"])
def test_any_starting_lengths_reach_the_same_optimum(esr, tiny, tmp_path, length):
    tree = tmp_path / "tree"
    tree.write_text(re.sub(r":([^,);]+)", lambda match: length(float(match[1])), tiny.tree.read_text()))
    expected = fit(esr, *tiny.args, "-m", "LG+G")["log_likelihood"]
    found = fit(esr, "-s", tiny.alignment, "-t", tree, "-m", "LG+G")["log_likelihood"]
    assert found == pytest.approx(expected, abs=0.002)


PUBLIC = [
    *[(f"esr-paper/{name}.fasta", f"{name}.treefile", count, [])
      for name, count in [("kinase", 76), ("ldh", 124), ("terpene", 415)]],
    ("families/kari/bkari1_rr99_sub0.aln", "bkari1_rr99_sub0r.nwk", 1176, []),
    ("families/eukaryote-concat/moc.ali", "moc.tree", 36, None),
    ("families/sh2/pf00017_withtree.stk", None, 58, []),
    ("families/hsp70/euk-hsp70.best.nex", "euk-hsp70-bayes.nxs.con", 8, []),
    ("families/hsp70/euk-hsp70.best.nex", "euk-hsp70-bayes.nxs.run1.t", 8, ["--tree-number", 500]),
    ("families/hsp70/euk-hsp70.best.nex", "euk-hsp70-bayes.nxs.trprobs", 8, None),
    ("families/sarbecovirus-rbd/RBD_aa_aligned.fasta", "RAxML_besttree_RBD_codon_rooted.txt", 52, []),
    ("families/sarbecovirus-rbd/RBD_aa_aligned.fasta", "RAxML_bipartitionsBranchLabels.RBD_codon_tree.txt",
     52, []),
    ("families/tdp1/both.fasta", "mrbayes_def.nexus", 124, []),
    ("families/tdp1/both_red.fasta", "mrbayes_def.nexus", 124, []),
    *[(f"3di/{family}/{kind}.fasta", f"{kind}.treefile", count, [])
      for family, count in [("dah7ps", 46), ("ferritin-pdb-trimmed", 53)] for kind in ("aa", "3di")],
    ("known-ancestors/fp_leaves_protein.derived.fasta", "RandallBenchmarkTree.newick", 19, []),
]


@pytest.mark.parametrize("alignment, tree, sequences, options", PUBLIC)
def test_public_families_run_as_they_are(esr, shared, alignment, tree, sequences, options):
    path = shared / "data" / alignment
    # None marks a tree that lacks some lengths, which therefore have to be fitted.
    model = ["-m", "Poisson", "--tree-number", 1] if options is None else FIXED + options
    found = fit(esr, "-s", path, *(["-t", path.parent / tree] if tree else []), *model)
    assert found["sequences"] == sequences
    assert found["converged"] and -math.inf < found["log_likelihood"] < 0


def test_dna_is_refused(esr, shared):
    folder = shared / "data/families/primate-dna"
    assert "DNA" in esr("fit", "-s", folder / "brown.nuc", "-t", folder / "brown.trees", status=2).stderr


@pytest.mark.parametrize("name, size", [("abglobin", (5, 285)), ("MouseLemurs/MouseLemurs", (35, 604))])
def test_pamls_own_examples_are_read_as_codeml_reads_them(esr, tmp_path, name, size):
    alignment, trees = PAML / f"{name}.aa", PAML / f"{name}.trees"
    if not alignment.exists():
        pytest.skip("this system does not install documentation, where PAML's examples are")
    found = fit(esr, "-s", alignment, "-t", trees, "-m", "Poisson")
    assert (found["sequences"], found["columns"]) == size
    (tmp_path / "fitted").write_text(f"{size[0]} 1\n" + re.sub(r"\)[^:;]+", ")", found["tree"]))
    expected = codeml(tmp_path, alignment, "fitted", fix_blength=2)
    assert found["log_likelihood"] == pytest.approx(expected, abs=0.01)


def codeml(folder, alignment, trees, **settings):
    """Its log-likelihood under Poisson."""
    settings.update(seqfile=alignment, treefile=trees, outfile="out", seqtype=2, model=0, fix_alpha=1,
                    alpha=0, cleandata=0)
    (folder / "codeml.ctl").write_text("".join(f"{key} = {value}\n" for key, value in settings.items()))
    harness.run(["codeml"], cwd=folder)
    return float(re.search(r"lnL\(.*\): +(\S+)", (folder / "out").read_text())[1])


def test_codemls_rst_gives_its_tree_lengths_and_node_numbers(esr, tmp_path):
    alignment = "/usr/lib/paml/data/stewart.aa"
    expected = codeml(tmp_path, alignment, "/usr/lib/paml/data/stewart.trees", RateAncestor=1)
    given = ["-s", alignment, "-t", tmp_path / "rst", "-m", "Poisson", "--fixed-branches"]
    assert fit(esr, *given)["log_likelihood"] == pytest.approx(expected, abs=1e-3)
    esr("asr", *given, "-o", tmp_path / "ours")
    ours = {header.split()[0]: row for header, row in read_fasta(tmp_path / "ours.smp.aligned.fasta").items()}
    marginal = (tmp_path / "rst").read_text().split("Joint reconstruction")[0]
    theirs = dict(re.findall(r"^node #(\d+) +([A-Z ]+)$", marginal, re.M))
    assert sorted(ours) == sorted(theirs) and len(ours) == 4
    for node, row in ours.items():
        assert all(a in (b, "-") for a, b in zip(row, theirs[node].replace(" ", ""), strict=True))


@pytest.mark.parametrize("text, option, settled", [
    (">a\nMKVLEFPW\n>b\nM..I....\n", ["--dots", "first"], ">a\nMKVLEFPW\n>b\nMKVIEFPW\n"),
    (">a\nGAGAGT\n>b\nGAGTGA\n", ["--alphabet", "protein"],
     "#mega\n!Format DataType=Protein;\n#a GAGAGT\n#b GAGTGA\n"),
    (f">a\n{'MKVLE' * 6}\n>b\n{'MRVLD' * 6}\n>2D\n{'CHHEE' * 6}\n", ["--annotation-rows", "drop"],
     f">a\n{'MKVLE' * 6}\n>b\n{'MRVLD' * 6}\n"),
    ("#NEXUS\nbegin data; eliminate 9; matrix\na MKVL\nb MRVL\n; end;", ["--keep-excluded"],
     ">a\nMKVL\n>b\nMRVL\n")], ids=["dots", "dna", "annotation", "excluded"])
def test_the_option_that_a_refusal_names_settles_it(esr, tmp_path, text, option, settled):
    for name, content in [("open", text), ("settled", settled), ("tree", "(a:0.1,b:0.2);")]:
        (tmp_path / name).write_text(content)
    rest = ["-t", tmp_path / "tree", *FIXED]
    assert " ".join(option) in esr("fit", "-s", tmp_path / "open", *rest, status=2).stderr
    assert (fit(esr, "-s", tmp_path / "open", *rest, *option)["log_likelihood"]
            == fit(esr, "-s", tmp_path / "settled", *rest)["log_likelihood"])


@pytest.mark.parametrize("folds", [
    "Folds for run 3\n\nsequence\tcolumn\n{0}\t2\n{1}\t7\n",
    "Run 3\n{0}\t2\n{1}\t7\n",
    "My folds;;\n;;\n;Sequence;Column\n;{0};2\n;;\n;{1};7\n",
    ",{0},2\n,{1},7\n",
    "\tname\tsite\n\t{0}\t2\n\t{1}\t7\n",
    "{0} and its cousin\n{0}\t2\n{1}\t7\n",
    ",name,site\n0,{0},2\n1,{1},7\n",
    '"sequence" "column"\n"1" "{0}" 2\n"2" "{1}" 7\n'])
def test_a_folds_file_may_have_a_title_and_an_empty_first_column(esr, tiny, tmp_path, folds):
    (tmp_path / "folds").write_text(folds.format(*read_fasta(tiny.alignment)))
    esr("cv", *tiny.args, "-m", "Poisson", "--scheme", "sequence", "--folds", tmp_path / "folds", "-o",
        tmp_path / "run.h5")
    with h5py.File(tmp_path / "run.h5") as file:
        rows, columns = file["models/Poisson/sequence/done"][:].nonzero()
    assert list(zip(rows, columns)) == [(0, 1), (1, 6)]


def test_a_mistyped_first_fold_is_not_taken_for_a_title(esr, tiny, tmp_path):
    (tmp_path / "folds").write_text("nobody\t2\n{}\t7\n".format(*read_fasta(tiny.alignment)))
    done = esr("cv", *tiny.args, "--folds", tmp_path / "folds", "-o", tmp_path / "run.h5", status=2)
    assert "line 1: no sequence is named 'nobody'" in done.stderr


def test_the_store_keeps_every_row_under_the_users_name(esr, tmp_path):
    rows = {"Homo sapiens": "MK-VLEF", "Éléphant (1)": "MK-VLEF", "gaps": "-------", "sp|P1 text": "MR-ILDF"}
    (tmp_path / "a").write_text("".join(f">{name}\n{row}\n" for name, row in rows.items()))
    (tmp_path / "t").write_text("(sp_P1,gaps,(Homo_sapiens,__l__phant__1_));")
    store = tmp_path / "run.h5"
    done = esr("cv", "-s", tmp_path / "a", "-t", tmp_path / "t", "-m", "LG", "--scheme", "sequence",
               "-o", store)
    assert "spelt differently" in done.stderr
    with h5py.File(store) as file:
        assert list(file["alignment/names"].asstr()) == ["Homo sapiens", "Éléphant (1)", "gaps", "sp|P1"]
        assert [bytes(row).decode() for row in file["alignment/residues"]] == list(rows.values())
    assert json.loads(esr("summary", store, "--json").stdout)["sequences_with_twin"] == 2


@pytest.mark.parametrize("ranks", [None, 3])
def test_a_refusal_leaves_no_store(esr, tiny, tmp_path, ranks):
    done = esr("cv", "-s", tiny.tree, "-t", tiny.alignment, "-o", tmp_path / "run.h5", ranks=ranks, status=2)
    assert done.stderr.count("swapped") == 1
    assert list(tmp_path.iterdir()) == []


def test_a_gzip_bomb_is_refused_in_little_memory(esr, tiny, tmp_path):
    bomb = tmp_path / "bomb"
    bomb.write_bytes(gzip.compress(b">a\n") + gzip.compress(b"L" * 2**20) * 8192)
    done = esr("fit", "-s", bomb, "-t", tiny.tree, "-T", 1, status=2,
               preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (128 << 20, 128 << 20)))
    assert "limit of 400 times" in done.stderr
