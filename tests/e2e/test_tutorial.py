"""The tutorial's commands run as they are written, and give what it says."""

import os
import re
import shutil

import harness
from trees import read_fasta


def without_numbers(text):
    return re.sub(r"\s+", " ", re.sub(r"-?\d+\.\d+", "#", text)).strip()


def test_the_tutorial(tmp_path):
    page = (harness.ROOT / "docs" / "tutorial.md").read_text()
    shutil.copytree(harness.ROOT / "examples", tmp_path / "examples")
    commands = "\n".join(re.findall(r"```sh\n(.*?)```", page, re.S))
    done = harness.run(["bash", "-e", "-c", commands], cwd=tmp_path,
                       env={**os.environ, "PATH": f"{harness.ESR.parent}:{os.environ['PATH']}"})
    shown = [line for block in re.findall(r"```text\n(.*?)```", page, re.S) for line in block.splitlines()]
    assert len(shown) > 10
    assert [line for line in shown if without_numbers(line) not in without_numbers(done.stdout)] == []

    order = read_fasta(tmp_path / "anc.smp.fasta")["AncB"]
    assert re.fullmatch("M[ACDEFGHIKLNPQRSTVWY][ACDEFGHIKLMNPQRSTVWY]+", order)
    assert order != read_fasta(tmp_path / "anc.altall.fasta")["AncB"]
    assert "AncB" in (tmp_path / "report.html").read_text()
