"""Fixtures shared by the end-to-end tests; the plain helpers are in harness.py."""

import contextlib
import math
import os
import shutil
import signal
import types

import pytest

import harness


def pytest_terminal_summary(terminalreporter):
    """Names each skipped test, for scripts/test: pytest's own list has only the place of the skip."""
    for report in terminalreporter.stats.get("skipped", []):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        terminalreporter.write_line(f"SKIPPED {report.nodeid}: {reason}")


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


@pytest.fixture(scope="session")
def long_study(tmp_path_factory):
    """A study of a few seconds, for tests that interrupt it: .family, .options, .args, and its .store."""
    options = ["-m", "LG+FO+G4", "--scheme", "site", "--exact"]
    # It must outlast several of the store's writes, however fast the machine is.
    columns, seconds = 40, 0
    while seconds < 4:
        columns = round(columns * (1.1 * math.sqrt(4 / seconds) if seconds else 1))
        folder = tmp_path_factory.mktemp("long")
        family = harness.make_family(folder, sequences=12, columns=columns)
        before = os.times().children_user
        harness.esr("cv", *family.args, *options, "-o", folder / "whole.h5")
        seconds = os.times().children_user - before
    return types.SimpleNamespace(family=family, options=options, args=[*family.args, *options],
                                 store=folder / "whole.h5")


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    # Selenium is slow to import, and most files of tests have no use for it.
    from browsers import Chromium
    browser = Chromium(tmp_path_factory.mktemp("downloads"))
    yield browser
    browser.driver.quit()


@pytest.fixture
def page(chromium):
    """A browser, whose last page must be free of errors."""
    yield chromium
    chromium.assert_clean()


@pytest.fixture
def network_namespace():
    """Makes hosts that have a loopback device and no other, and returns each one's name."""
    made = []

    def make(name):
        host = f"esr{os.getpid()}{name}"
        if not shutil.which("ip") or harness.run(["ip", "netns", "add", host], status=None).returncode != 0:
            pytest.skip("making a network namespace needs root and iproute2")
        made.append(host)
        harness.run(["ip", "-n", host, "link", "set", "lo", "up"])
        return host

    yield make
    for host in made:
        for process in harness.run(["ip", "netns", "pids", host]).stdout.split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(process), signal.SIGKILL)
        harness.run(["ip", "netns", "delete", host])
