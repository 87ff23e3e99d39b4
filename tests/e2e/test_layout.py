"""Includes point one way, each folder has its namespace, and the heavy libraries stay where they belong."""

import re

import pytest

from harness import ROOT

# A folder may include itself and those before it.
LAYERS = ["models", "engine/core", "engine/tasks", "engine/numeric", "engine/likelihood", "engine/parsimony",
          "engine/simulate", "engine/fit", "engine/reconstruct", "engine/search", "engine/mcmc",
          "engine/cv", "engine/analysis", "engine/studies", "io/formats", "io/tables", "io/store",
          "io/report", "workflows", "python", "mpi", "cli"]
# But the executor over ranks knows only tasks, and the command line reaches a store only through a workflow.
ONLY_IN = {
    r"H5.*|hdf5.*": ("io/store/",),
    r"boost/mpi.*|mpi\.h": ("mpi/",),
    r"CLI/.*|iostream": ("cli/",),
    r"fstream|filesystem|cstdio": ("io/", "workflows/", "mpi/", "cli/"),
    r"io/store/foreign_lock\.hpp": ("io/", "python/"),
    r"io/(store/(?!foreign_lock)|report/).*": ("io/", "workflows/"),
    r"(io/(formats|tables)|workflows)/.*": ("io/", "workflows/", "python/", "cli/"),
    r"pybind11/.*|python/.*": ("python/",),
}
TOPS = sorted({folder.split("/")[0] for folder in LAYERS})


def layer(path):
    return next((rank for rank, folder in enumerate(LAYERS) if path.startswith(folder + "/")), None)


def namespace(path):
    """The folders' names, without engine, io and published."""
    return ["esr"] + [part for part in path.split("/")[:-1] if part not in ("engine", "io", "published")]


def faults(path, text):
    if layer(path) is None:
        yield f"{path} is in no known folder"
        return
    for quote, header in re.findall(r'^\s*#\s*include\s*(["<])([^">]+)', text, re.MULTILINE):
        if layer(header) is not None and layer(header) > layer(path):
            yield f"{path} includes {header}, from a later folder"
            continue
        if quote == '"' and (ROOT / path).parent.joinpath(header).exists():
            yield f"{path} includes {header} by a relative path"
        for pattern, folders in ONLY_IN.items():
            if re.fullmatch(pattern, header) and not path.startswith(folders):
                yield f"{path} includes {header}, which belongs in {' or '.join(folders)}"
    # Debian's fmt has it in another header too, but conda-forge's does not.
    if "fmt::join" in text and "<fmt/ranges.h>" not in text:
        yield f"{path} uses fmt::join without including fmt/ranges.h"
    for opened in re.findall(r"^namespace (esr.*) \{", text, re.MULTILINE):
        if opened.replace("inline ", "").split("::")[:len(namespace(path))] != namespace(path):
            yield f"{path} opens {opened}, which is not its folder's namespace"


def test_the_sources_keep_to_the_layout():
    sources = [path for top in TOPS for path in (ROOT / top).rglob("*.[ch]pp")]
    assert {layer(str(path.relative_to(ROOT))) for path in sources} >= set(range(len(LAYERS)))
    assert [fault for path in sources
            for fault in faults(str(path.relative_to(ROOT)), path.read_text())] == []


@pytest.mark.parametrize("path, text", [
    ("models/a.cpp", '#include "engine/core/tree.hpp"'),
    ("engine/core/a.cpp", '#include "engine/fit/fit.hpp"'),
    ("engine/core/a.cpp", '#include "../fit/fit.hpp"'),
    ("engine/fit/a.cpp", "#include <fstream>"),
    ("engine/fit/a.cpp", 'fmt::join(names, " ")'),
    ("engine/a.cpp", "#include <vector>"),
    ("io/store/a.cpp", '#include "workflows/context.hpp"'),
    ("io/store/a.cpp", "#include <boost/mpi/communicator.hpp>"),
    ("workflows/a.cpp", "#include <H5Cpp.h>"),
    ("workflows/a.cpp", "#include <iostream>"),
    ("workflows/a.cpp", '#include "mpi/launch.hpp"'),
    ("mpi/a.cpp", '#include "workflows/context.hpp"'),
    ("cli/a.cpp", '#include "io/store/reader.hpp"'),
    ("python/a.cpp", '#include "mpi/launch.hpp"'),
    ("cli/a.cpp", '#include "python/call.hpp"'),
    ("engine/fit/a.cpp", "namespace esr {"),
    ("engine/cv/refit/a.cpp", "namespace esr::inline cv {"),
])
def test_the_check_finds_each_kind_of_fault(path, text):
    assert len(list(faults(path, text + "\n"))) == 1
