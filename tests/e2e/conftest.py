"""Fixtures shared by the end-to-end tests; the plain helpers are in harness.py."""

import pytest

import harness


@pytest.fixture(scope="session")
def esr():
    """Runs the program: esr("cv", "-s", path, ranks=2, status=0) gives the finished process."""
    return harness.esr


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and reference values that may lie beside the checkout."""
    folder = harness.ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("../shared is absent")
    return folder


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A seeded family of 6 sequences by 30 columns: .alignment, .tree, and .args for the command line."""
    return harness.make_family(tmp_path_factory.mktemp("tiny"), sequences=6, columns=30)
