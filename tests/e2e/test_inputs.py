"""Alignments and trees as people have them."""

import gzip
import json
import math
import re
import resource

import h5py
import pytest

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
