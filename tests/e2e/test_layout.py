"""Includes point one way, and the heavy libraries stay where they belong."""

import re

import pytest

from harness import ROOT

# A folder may include itself and those before it.
LAYERS = ["models", "engine/core", "engine/numeric", "engine/likelihood", "engine/parsimony",
          "engine/simulate", "engine/fit", "engine/reconstruct", "engine/search", "engine/studies",
          "io/formats", "io/store", "io/report", "io/cli", "mpi"]
ONLY_IN = {
    r"H5.*|hdf5.*": ("io/store/",),
    r"boost/mpi.*|mpi\.h": ("mpi/",),
    r"fstream|iostream|filesystem|cstdio": ("io/", "mpi/"),
}


def layer(path):
    return next((rank for rank, folder in enumerate(LAYERS) if path.startswith(folder + "/")), None)


def faults(path, text):
    if layer(path) is None:
        yield f"{path} is in no known folder"
        return
    for quote, header in re.findall(r'^\s*#\s*include\s*(["<])([^">]+)', text, re.MULTILINE):
        if layer(header) is not None and layer(header) > layer(path):
            yield f"{path} includes {header}, from a later folder"
        if quote == '"' and (ROOT / path).parent.joinpath(header).exists():
            yield f"{path} includes {header} by a relative path"
        for pattern, folders in ONLY_IN.items():
            if re.fullmatch(pattern, header) and not path.startswith(folders):
                yield f"{path} includes {header}, which belongs in {' or '.join(folders)}"


def test_includes_point_one_way():
    sources = [path for top in ("models", "engine", "io", "mpi") for path in (ROOT / top).rglob("*.[ch]pp")]
    assert sources
    assert [fault for path in sources
            for fault in faults(str(path.relative_to(ROOT)), path.read_text())] == []


@pytest.mark.parametrize("path, header", [
    ("models/a.cpp", '"engine/core/tree.hpp"'),
    ("engine/core/a.cpp", '"engine/fit/fit.hpp"'),
    ("engine/core/a.cpp", '"../fit/fit.hpp"'),
    ("engine/fit/a.cpp", "<fstream>"),
    ("engine/a.cpp", "<vector>"),
    ("io/cli/a.cpp", "<H5Cpp.h>"),
    ("io/store/a.cpp", "<boost/mpi/communicator.hpp>"),
])
def test_the_check_finds_each_kind_of_fault(path, header):
    assert len(list(faults(path, f"#include {header}\n"))) == 1
