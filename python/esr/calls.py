"""Runs a workflow on a thread of its own, while the user's thread shows its progress and waits for Ctrl-C."""

import concurrent.futures
import contextlib
import dataclasses
import hashlib
import operator
import os
import pathlib
import shlex
import shutil
import sys
import tempfile
import time
import traceback
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

from . import _core
from .errors import InputError, Stopped
from .inputs import Folder, Text

Value = TypeVar("Value")

MOST_THREADS = 4096
# In seconds: how often the work is looked at, how soon it is shown, and how often a log gets a line.
_POLL, _FIRST_SHOWN, _LOG_INTERVAL = 0.05, 0.5, 30


@dataclasses.dataclass(frozen=True)
class Progress:
    """How far the work in hand is. `done` and `total` count the `unit`, or are 0 if nothing is counted."""

    what: str
    figures: str
    done: int
    total: int
    unit: str
    seconds_left: float | None

    def __str__(self) -> str:
        return f"{self.what}: {self.figures}"


class Scratch:
    """A private folder, which is removed once no result refers to it."""

    def __init__(self) -> None:
        self.path = pathlib.Path(tempfile.mkdtemp(prefix="esr-"))
        weakref.finalize(self, _remove_folder, self.path, os.getpid())


def _remove_folder(path: pathlib.Path, owner: int) -> None:
    # A forked process has a copy of the object, but not of the folder.
    if os.getpid() == owner:
        shutil.rmtree(path, ignore_errors=True)


# The folders of calls that were stopped, by their arguments. The same call takes its own back.
_unfinished: dict[str, Scratch] = {}


@dataclasses.dataclass(frozen=True)
class Outcome(Generic[Value]):
    value: Value
    notes: list[str]
    output: str  # The one that the workflow had, as an absolute path.
    scratch: Scratch


class _Display:
    """On standard error: one line that is redrawn in a terminal or a notebook, and a rare one in a log."""

    def __init__(self) -> None:
        self._redraws = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._due = time.monotonic() + (_FIRST_SHOWN if self._redraws else _LOG_INTERVAL)
        self._line = ""

    def show(self, progress: Progress) -> None:
        if time.monotonic() < self._due:
            return
        if self._redraws:
            self._draw(str(progress)[:shutil.get_terminal_size((120, 0)).columns - 1])
        else:
            print(progress, file=sys.stderr, flush=True)
        self._due = time.monotonic() + (5 * _POLL if self._redraws else _LOG_INTERVAL)

    def wipe(self) -> None:
        if self._line:
            self._draw("")

    def _draw(self, line: str) -> None:
        # Notebooks know the carriage return, but no code that erases a line.
        print(f"\r{line:{len(self._line)}}", end="" if line else "\r", file=sys.stderr, flush=True)
        self._line = line


def _values(keywords: dict[str, Any]) -> Iterator[tuple[str, object]]:
    for name, value in keywords.items():
        for one in value if isinstance(value, list) else [value]:
            if one is not None and one is not False:
                yield name, os.fspath(one) if isinstance(one, os.PathLike) else one


def _identity(name: str, keywords: dict[str, Any]) -> str:
    """Equal for calls with the same arguments, while the files that they name stay as they are."""
    digest = hashlib.sha256(os.fsencode(name + os.getcwd()))
    for key, value in sorted(_values(keywords), key=lambda item: item[0]):
        is_input = key != "output" and isinstance(value, str) and os.path.exists(value)
        digest.update(ascii((key, value, is_input and os.stat(str(value)).st_mtime_ns)).encode())
    return digest.hexdigest()


def _command(name: str, keywords: dict[str, Any]) -> bytes:
    """For the history of a store, whose words also keep the input files from being overwritten."""
    words = [f"{key.lstrip('_')}={'(in memory)' if isinstance(value, (Text, Folder)) else value}"
             for key, value in _values(keywords)]
    return os.fsencode(f"Python: esr.{name} {shlex.join(words)}")


def _materialised(value: Any, path: pathlib.Path) -> Any:
    """With whatever is in memory written to that path."""
    if isinstance(value, list):
        return [_materialised(one, path.with_name(f"{path.name} {k + 1}")) for k, one in enumerate(value)]
    if isinstance(value, Folder):
        path.mkdir(exist_ok=True)
        for name, text in value.files.items():
            _materialised(text, path / name)
    elif isinstance(value, Text):
        path.write_text(value.content, encoding="utf-8", errors="surrogateescape")
    else:
        return value
    return path


def _wait(call: _core.Call, work: concurrent.futures.Future[Value], report: Callable[[], None]) -> Value:
    try:
        while not concurrent.futures.wait([work], _POLL).done:
            report()
    except BaseException:
        call.stop()
        # The store is locked until the work has saved its state, so even a second Ctrl-C must wait.
        while not work.done():
            with contextlib.suppress(KeyboardInterrupt):
                time.sleep(_POLL / 5)
        raise
    return work.result()


def run(workflow: Callable[[_core.Call, dict[str, object]], Value], keywords: dict[str, Any],
        scratch_keyword: str | None = None) -> Outcome[Value]:
    """Without an `output`, the workflow gets a private path to resume from, as `scratch_keyword`."""
    keywords = {key: list(value) if isinstance(value, (tuple, Iterator)) else value
                for key, value in keywords.items()}
    threads, time_limit = keywords.pop("threads") or 0, keywords.pop("time_limit", None)
    progress = keywords.pop("progress")
    if not 0 <= operator.index(threads) <= MOST_THREADS:
        raise InputError(f"threads must be from 1 to {MOST_THREADS}, or None for one on each core")
    if time_limit is not None and not time_limit > 0:
        raise InputError("time_limit must be a number of seconds above 0")
    call = _core.Call(threads, _command(workflow.__name__, keywords))
    if time_limit is not None:
        call.stop_after(time_limit)
    identity = _identity(workflow.__name__, keywords)
    scratch = _unfinished.pop(identity, None) or Scratch()
    private = f"{scratch.path}{os.sep}"
    keywords = {key: _materialised(value, scratch.path / key) for key, value in keywords.items()}
    if scratch_keyword is not None and keywords.get("output") is None:
        keywords[scratch_keyword] = private + workflow.__name__
    notes: list[str] = []
    display = _Display()

    def show_notes() -> None:
        for note in call.take_notes():
            if note.startswith(f"wrote {private}"):
                continue
            notes.append(note.replace(private, ""))
            display.wipe()
            if note.startswith("warning: "):
                warnings.warn(notes[-1].removeprefix("warning: "), stacklevel=_user_level())
            elif progress is True:
                print(f"esr: {notes[-1]}", file=sys.stderr, flush=True)

    def report() -> None:
        show_notes()
        if progress and (now := call.progress()):
            (progress if callable(progress) else display.show)(Progress(*now))

    output = os.path.abspath(keywords.get("output") or "")
    try:
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            value = _wait(call, pool.submit(workflow, call, keywords), report)
    except InputError as error:
        raise InputError(str(error).replace(private, "")) from None
    except (KeyboardInterrupt, Stopped):
        _unfinished[identity] = scratch
        raise
    finally:
        display.wipe()
        show_notes()
    return Outcome(value, notes, output, scratch)


def _user_level() -> int:
    """The `stacklevel` of the nearest caller outside this package."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))
    packages = [frame.f_globals.get("__package__") for frame in frames]
    return next((level for level, package in enumerate(packages, 1) if package != __package__), 1)
