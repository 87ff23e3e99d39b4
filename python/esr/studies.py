"""What `mcmc` and `estimate_matrix` return."""

import dataclasses
import functools
import os
import pathlib
from collections.abc import Iterable

import pandas as pd

from . import _core
from .stores import Store
from .tables import Json, Shown, section_tables, section_text
from .trees import Tree


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class _Study(Shown):
    store: Store
    json: Json
    notes: list[str]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """By their names in the command's JSON."""
        return section_tables(self.json)

    @property
    def text(self) -> list[str]:
        """The sentences that the command prints."""
        return section_text(self.json)


class Posterior(_Study):
    """Samples of trees and parameters. It may be given as `posterior` to `cross_validate`, and as `trees` to
    `reconstruct`. Its `tables` include `parameters`, `splits` and `convergence`."""

    def __fspath__(self) -> str:
        return os.fspath(self.store)

    @property
    def converged(self) -> bool:
        """Whether the runs met the stopping rule."""
        return bool(self.json["converged"])

    @property
    def consensus(self) -> Tree:
        """Its inner labels are the splits' probabilities."""
        return Tree(self.json["tree"])

    @functools.cached_property
    def _samples(self) -> "_core.Samples":
        return _core.samples(os.fsencode(self.store.path))

    @property
    def samples(self) -> pd.DataFrame:
        """After the burn-in: the `run`, from 1, and the values under MrBayes's names."""
        rows = [[run, *row] for run, own in enumerate(self._samples["rows"], 1) for row in own]
        return pd.DataFrame(rows, columns=["run", *self._samples["names"]])

    @property
    def trees(self) -> list[Tree]:
        """One for each row of `samples`."""
        return [Tree(newick) for newick in self._samples["trees"]]

    def _blocks(self) -> Iterable[str | pd.DataFrame]:
        yield from self.text
        yield self.tables["parameters"]


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Matrix(_Study):
    """An estimated substitution matrix. As a model it is `f"{matrix.path}+G4"`.

    Attributes:
        path: Its PAML file. Without an `output`, that lasts as long as this object.
        exchangeabilities: Symmetric, by letter, for one substitution per unit length.
        frequencies: By letter.
        families: A row for each, with its rates and its log-likelihood.
    """

    path: pathlib.Path
    exchangeabilities: pd.DataFrame
    frequencies: pd.Series
    families: pd.DataFrame

    def _blocks(self) -> Iterable[str | pd.DataFrame]:
        yield from self.text
        yield from (table for name, table in self.tables.items() if name in ("rounds", "test"))
