"""Has CMake build the extension module. CMAKE_ARGS in the environment may give it further options."""

import os
import pathlib
import re
import shlex
import subprocess
import sys

import setuptools
from setuptools.command.build_ext import build_ext

ROOT = pathlib.Path(__file__).resolve().parent


class CMakeBuild(build_ext):  # type: ignore[misc]
    def build_extension(self, extension: setuptools.Extension) -> None:
        # One job a core, but no more than fit in memory: a compiler may take 1.5 GB.
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        jobs = max(1, min(len(os.sched_getaffinity(0)), memory // 1_500_000_000))
        prefix = pathlib.Path(self.get_ext_fullpath(extension.name)).resolve().parents[1]
        folder = self.build_temp
        for words in (
            ["-S", str(ROOT), "-B", folder, "-DESR_MODULE=ON", "-DESR_PROGRAM=OFF", "-DESR_TESTS=OFF",
             f"-DESR_PYTHON={sys.executable}", *shlex.split(os.environ.get("CMAKE_ARGS", ""))],
            ["--build", folder, "--parallel", os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", str(jobs))],
            ["--install", folder, "--component", "module", "--prefix", str(prefix), "--strip"],
        ):
            subprocess.run(["cmake", *words], check=True)


setuptools.setup(
    version=re.findall(r"project\(esr VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0],
    ext_modules=[setuptools.Extension("esr._core", [])],
    cmdclass={"build_ext": CMakeBuild},
    # build/ is CMake's own.
    options={"build": {"build_base": "build-python"}},
)
