"""What people who come from IQ-TREE type, and what a run that they stop has to show."""

import shutil
import signal

import h5py
import pytest

import harness

FAMILY = ["-s", "family.fasta", "-t", "family.treefile"]


@pytest.fixture(autouse=True)
def here(tiny, tmp_path, monkeypatch):
    for path in (tiny.alignment, tiny.tree):
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("theirs", [["-pre", "b", "-st", "AA"], ["--prefix=b", "--seqtype", "aa"]])
def test_iqtrees_spellings_mean_ours(esr, here, theirs):
    ours = esr("asr", *FAMILY, "-mLG", "--samples", 2, "--seed", 7, "-T1", "-oa")
    (here / "b.state").write_text("in the way")
    done = esr("asr", "-s", "family.fasta", "-te", "family.treefile", "-m", "LG", "--samples", 2, "-seed", 7,
               "-nt", "AUTO", "-redo", *theirs)
    assert done.stdout == ours.stdout
    assert (here / "b.samples.fasta").read_text() == (here / "a.samples.fasta").read_text()


def test_modelfinder_is_auto_and_a_prefix_names_the_store(esr, here):
    cv = ["cv", *FAMILY, "--scheme", "sequence"]
    ours = esr(*cv, "-m", "auto", "-o", "run.h5")
    for model, prefix in (("MFP", "run"), ("TEST", "run.h5")):
        done = esr(*cv, "-m", model, "-pre", prefix)
        assert "already holds" in done.stderr and done.stdout == ours.stdout


@pytest.mark.parametrize("words, advice", [
    ("fit -bb 1000", "esr tree -B"), ("asr -B 1000", "esr tree -B"), ("tree -alrt 1000", "aBayes"),
    ("tree -B 1000 -bnni", "leave it out"), ("tree -B 1000 -wbtl", "always write"),
    ("tree -B 1000 -bb 1000", "same option"),
    ("fit -b 100", "esr tree -b"), ("fit -asr", "esr asr"), ("fit -blfix", "--fixed-branches"),
    ("fit -mset LG,WAG", "one -m for each"), ("fit --merge", "does not merge parts"),
    ("fit -safe", "leave it out"),
    ("fit -mdef x.nex", "--mdef"), ("fit -st DNA", "only amino acids"), ("tree -t PARS", "leave it out"),
    ("tree -ntmax 4", "-T N"), ("models -seed 1", "does not take"), ("asr --prefix x -o seq01", "--outgroup"),
    ("fit -optalg EM", "no settings"), ("fit -maxtime 5", "--time-limit"), ("tree -bsam GENE", "no equiv"),
    ("fit -nt 1 -T 1", "same option"), ("fit --aln x", "same option"), ("models -m MF", "takes no -m"),
    ("fit -o seq01,sqe02", "--outgroup"),
    ("-m MFP", "esr tree"), ("-te family.treefile -asr", "esr asr"),
    *((f"{command} -o {names}", "--outgroup") for command in ("fit", "tree", "asr", "cv")
      for names in ("seq01", "seq01,seq02"))])
def test_other_flags_get_our_equivalent(esr, here, words, advice):
    assert advice in esr(*words.split(), "-s", "family.fasta", status=2).stderr
    assert len(list(here.iterdir())) == 2


def test_a_value_is_never_taken_for_a_flag_and_a_path_never_for_a_tip(esr, here):
    esr("fit", *FAMILY, "-m", "LG", "-o", "./seq01")
    esr("fit", *FAMILY, "-m", "LG", "-pre", "seq01")
    (here / "family.fasta").rename(here / "-nt")
    esr("fit", "-s", "-nt", "-t", "seq01.treefile", "-m", "LG")


@pytest.mark.parametrize("threads", [1, 2])
def test_a_stopped_run_has_the_cheap_results(here, threads):
    costly = "LG+C60+G4"
    family = harness.make_family(here, sequences=12, columns=60)
    job = harness.start(harness.command("cv", *family.args, "-m", costly, "-m", "Poisson", "--scheme",
                                        "site,sequence", "--exact", "-T", threads, "-o", "run.h5"))

    def done(model, scheme):
        with h5py.File("run.h5", "r") as file:
            return file[f"models/{model}/{scheme}/done"][:]

    try:
        harness.wait_for(lambda: (here / "run.h5").exists() and done(costly, "site").any())
    finally:
        job.send_signal(signal.SIGTERM)
        job.communicate()
    assert job.returncode == 75 and not done(costly, "site").all()
    assert done("Poisson", "site").all() and done("Poisson", "sequence").all()
    assert done(costly, "sequence").all()
