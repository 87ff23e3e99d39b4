"""Reads a store, also while a job writes to it."""

import dataclasses
import functools
import json
import os
import pathlib
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import pandas as pd
import xarray as xr

from . import _core
from .calls import Scratch
from .cells import as_cells, lazy_cells
from .errors import InputError
from .inputs import Path
from .results import Fit
from .tables import Json, Shown, from_rows, scheme_table, section_tables, section_text

_VERDICT_SHOWN = ["model", "scheme", "residues", "true_lnp", "difference", "standard_error", "standing"]


class _Scores(Shown):
    """The statistics of some models' predictions. docs/commands.md and docs/analyses.md define them."""

    def _read(self, by_sequence: bool = False) -> Json:
        raise NotImplementedError

    @property
    def summary(self) -> pd.DataFrame:
        """The totals: a row for each model and scheme."""
        return scheme_table(self._read(), "total")

    @property
    def by_sequence(self) -> pd.DataFrame:
        """The same for each sequence."""
        return scheme_table(self._read(by_sequence=True), "by_sequence")

    @property
    def reliability(self) -> pd.DataFrame:
        """The calibration curves: how often the predictions in each bin of probability came true."""
        return scheme_table(self._read(), "reliability")

    @property
    def suspects(self) -> pd.DataFrame:
        """The stretches that are predicted far worse than expected."""
        return scheme_table(self._read(), "suspects")

    @property
    def verdict(self) -> pd.DataFrame:
        """The models, the best first, with each one's difference from it and that's paired standard error."""
        return from_rows(self._read()["verdict"]["rows"])

    def _blocks(self) -> Iterable[str | pd.DataFrame]:
        verdict = self._read()["verdict"]
        if verdict["rows"]:
            yield from_rows(verdict["rows"])[_VERDICT_SHOWN]
        yield from verdict["text"]


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Comparison(_Scores):
    """A store's models and other predictors, on the residues that all of them have predicted."""

    json: Json

    @property
    def text(self) -> list[str]:
        """The verdict, in sentences."""
        return section_text(self.json)

    def _read(self, by_sequence: bool = False) -> Json:
        return self.json


class Store(_Scores):
    """The store of any command. It holds no file open: each table is read anew, and is as of that moment.

    Attributes:
        path: The file.
        notes: What the call that returned this had to say.
    """

    def __init__(self, path: Path, notes: Iterable[str] = (), scratch: Scratch | None = None) -> None:
        self.path = pathlib.Path(path).absolute()
        self.notes = list(notes)
        self._scratch = scratch  # Keeps a private store on the disk.
        self._outline()

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def study(self) -> str | None:
        """The subcommand of a study, such as `mcmc`. None for a store of `cv` or `tree`."""
        return self._outline()["study"] or None

    @property
    def history(self) -> list[str]:
        """A line for each command or call that has worked on it."""
        return self._outline()["history"].splitlines()

    @property
    def alignment(self) -> dict[str, str]:
        """By name. Empty for a study that keeps none."""
        return _alignment(self._outline())

    @property
    def models(self) -> dict[str, list[str]]:
        """The label of each model, with its schemes."""
        return self._outline()["models"]

    @property
    def json(self) -> Json:
        """All that `esr summary --json` prints."""
        return self._summarise(by_sequence=True)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The further analyses of a cross-validation, or a study's findings, by their names in the JSON."""
        return section_tables(self._summarise())

    @property
    def text(self) -> list[str]:
        """The verdict, or a study's findings, in sentences."""
        found = self._summarise()
        return section_text(found) if "study" in found else list(found["verdict"]["text"])

    @property
    def fits(self) -> dict[str, Fit]:
        """By label, those that have ended."""
        return {model["label"]: Fit(model["fit"]) for model in self._read()["models"] if model["fit"]}

    def cells(self, model: str | None = None, scheme: str | None = None) -> xr.Dataset:
        """The `probabilities` of one model under one scheme, with `done` and each fold's diagnostics.

        The defaults are the verdict's first model, and the first of its schemes in the order site, sequence,
        sequence-refit, column. Only the sequences that are used are read. Unfinished cells are NaN. The
        coordinate `residue` has the true letters.
        """
        outline = self._outline()
        label, chosen = _core.choose(os.fsencode(self.path), model or "", scheme)
        return lazy_cells(functools.partial(self._rows, outline["fingerprint"], label, chosen),
                          _alignment(outline), label, chosen)

    def predictions(self, model: str | None = None, scheme: str | None = None) -> xr.DataArray:
        """The `probabilities` of `cells`, by sequence, column and state."""
        cells = self.cells(model, scheme)
        predictions = cells["probabilities"]
        predictions.attrs = cells.attrs
        return predictions

    def ancestors(self, model: str | None = None, **options: Any) -> pd.DataFrame:
        """Each ancestor's most probable sequence, with its likely mistakes.

        This calls `esr.reconstruct`, which takes the same options and gives more.
        """
        from .workflows import reconstruct  # That module imports this one.
        sequences = reconstruct(self, model=model, **options).sequences
        return sequences[sequences.method == "smp"].drop(columns=["method", "name"]).reset_index(drop=True)

    def compare(self, predictors: Mapping[str, Any], *, states: str | None = None,
                scheme: str | None = None) -> Comparison:
        """Scores and ranks your own predictors beside the store's models, with the same statistics.

        Args:
            predictors: By name, a distribution for each cell. An xarray array with the axes of `predictions`
                is matched by its labels, and may leave out sequences and columns. Any other array has the
                shape [sequences, columns, 20]. A cell without a prediction is all NaN.
            states: For those other arrays, the order of their 20 letters.
            scheme: That of the store's models. The default is the verdict's.
        """
        if not isinstance(predictors, Mapping) or not predictors:
            raise TypeError('predictors takes a dict of arrays by name, such as {"mine": probabilities}')
        self._require_cells()
        alignment = self.alignment
        cells = [(str(name), as_cells(name, given, states, alignment)) for name, given in predictors.items()]
        return Comparison(json.loads(_core.compare(os.fsencode(self.path), scheme, cells)))

    def _outline(self) -> "_core.Outline":
        return _core.outline(os.fsencode(self.path))

    def _rows(self, fingerprint: str, label: str, scheme: str, first: int, count: int) -> Any:
        return _core.cells(os.fsencode(self.path), fingerprint, label, scheme, first, count)

    def _summarise(self, by_sequence: bool = False) -> Json:
        found: Json = json.loads(_core.summary(os.fsencode(self.path), by_sequence))
        return found

    def _require_cells(self) -> None:
        if study := self.study:
            raise InputError(f"{self.path}: it is from esr {study}, and has no predictions: see its tables")

    def _read(self, by_sequence: bool = False) -> Json:
        self._require_cells()
        return self._summarise(by_sequence)

    def _blocks(self) -> Iterable[str | pd.DataFrame]:
        try:
            if not self.study:
                return list(super()._blocks())
            found = self._summarise()
            return [*section_text(found), f"Tables: {', '.join(section_tables(found))}."]
        except InputError as unfinished:
            return [str(unfinished)]


def _alignment(outline: "_core.Outline") -> dict[str, str]:
    return dict(zip(outline["names"], outline["rows"]))


def open(path: Path) -> Store:
    """Opens the store of any command for reading, also while its job runs."""
    return path if isinstance(path, Store) else Store(path)


def join(stores: Iterable[Path] | Mapping[str, Path],
         table: Literal["summary", "by_sequence", "verdict", "reliability", "suspects"] = "summary",
         ) -> pd.DataFrame:
    """One table of many families' stores, with a first column `family`.

    That has the keys of a dict. For a list it has the files' names without their ending or, where those are
    not distinct, their paths.
    """
    if not isinstance(getattr(_Scores, table, None), property):
        raise InputError(f"there is no table {table!r}: take summary, by_sequence, verdict, reliability or "
                         "suspects")
    if isinstance(stores, (str, os.PathLike)):
        raise TypeError("stores takes a list or a dict of them, such as sorted(folder.glob('*.h5'))")
    if isinstance(stores, Mapping):
        named = list(stores.items())
    else:
        paths = list(stores)
        stems = [pathlib.Path(path).stem for path in paths]
        are_distinct = len(set(stems)) == len(stems)
        named = [(stem if are_distinct else os.fspath(path), path) for stem, path in zip(stems, paths)]
    if not named:
        raise InputError("there is no store to join")
    tables = [getattr(open(path), table).assign(family=family) for family, path in named]
    # An empty table has no types to agree with the others'.
    joined = pd.concat([one for one in tables if len(one)] or tables, ignore_index=True)
    return joined[["family", *joined.columns.drop("family")]]
