"""What `fit`, `search`, `reconstruct` and `simulate` return."""

import dataclasses
import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from . import _core
from .errors import InputError
from .tables import Json, Shown, from_rows, from_tsv, section_tables, section_text
from .trees import Tree

_FIGURES = ("model", "sequences", "columns", "log_likelihood", "free_parameters", "aic", "bic", "converged")


def labels(**axes: Any) -> dict[str, Any]:
    """Coordinates for xarray. Names are objects, so that they keep their text; columns count from 1."""
    return {name: np.arange(1, values + 1) if name == "column" else np.array(list(values), dtype=object)
            for name, values in axes.items()}


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Fit(Shown):
    """A model's maximum-likelihood fit. `json` has all that `esr fit --json` prints."""

    json: Json
    notes: list[str] = dataclasses.field(default_factory=list)

    @property
    def model(self) -> str:
        return str(self.json["model"])

    @property
    def log_likelihood(self) -> float:
        return float(self.json["log_likelihood"])

    @property
    def free_parameters(self) -> int:
        return int(self.json["free_parameters"])

    @property
    def aic(self) -> float:
        return float(self.json["aic"])

    @property
    def bic(self) -> float:
        return float(self.json["bic"])

    @property
    def converged(self) -> bool:
        return bool(self.json["converged"])

    @property
    def tree(self) -> Tree:
        """With the fitted lengths."""
        return Tree(self.json["tree"])

    @property
    def fixed_model(self) -> str:
        """A model string that holds the fitted values."""
        return str(self._whole("fixed_model"))

    @property
    def parameters(self) -> dict[str, float | str | NDArray[np.float64] | Any]:
        """As in the JSON, with NumPy arrays for the lists of numbers."""
        return {key: np.array(value) if isinstance(value, list) and key != "classes" else value
                for key, value in self._whole("parameters").items()}

    @property
    def alpha(self) -> float | None:
        """The shape of the gamma rates, if the model has them."""
        alpha = self._whole("parameters")["alpha"]
        return None if alpha is None else float(alpha)

    @property
    def frequencies(self) -> pd.Series:
        """By letter. Those of a mixture are in `parameters["classes"]`."""
        parameters = self._whole("parameters")
        if "classes" in parameters:
            raise InputError(f'{self.model} has frequencies for each class: see parameters["classes"]')
        return pd.Series(parameters["frequencies"], list(_core.STATES), name="frequency")

    @property
    def parts(self) -> pd.DataFrame:
        """A row for each part. Empty where one model serves all columns."""
        return from_rows(self.json.get("parts", []))

    @property
    def table(self) -> pd.DataFrame:
        """The main figures, as one row."""
        return from_rows([{key: self.json[key] for key in _FIGURES}])

    def _whole(self, key: str) -> Any:
        if key not in self.json:
            raise InputError("each part has its own model: see the fit's parts")
        return self.json[key]

    def _blocks(self) -> Iterable[str | pd.DataFrame]:
        yield self.table
        if "parts" in self.json:
            yield self.parts.drop(columns=["parameters", "fixed_model", "tree"], errors="ignore")


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Search(Fit):
    """The fit of the best tree, whose inner labels are supports. `tables["supports"]` gives their kinds."""

    bootstrap_trees: list[Tree] = dataclasses.field(default_factory=list)
    consensus: Tree | None = None

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """`supports`, and where they apply, `screen` and `bootstrap`."""
        return section_tables(self.json)

    def _blocks(self) -> Iterable[str | pd.DataFrame]:
        yield from super()._blocks()
        yield from section_text(self.json)
        yield from self.tables.values()


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Ancestors(Shown):
    """The ancestors of a family. `ancestors["NAME"]` is one's most probable sequence, ready to order.

    Attributes:
        fit: The model that they are under.
        tree: Rooted, with every node named.
        text: The sentences that `esr asr` prints.
        table: A row for each chosen node, or else for the root and the named clades.
        sequences: A row for each node and method, with the `sequence` and its `likely_mistakes`.
        probabilities: By node, column and state, given that the node has a residue there.
        presence: By node and column, the probability that it has.
        tables: The other TSV files of `esr asr`, such as `doubtful`, `indels` and `changes`.
    """

    fit: Fit
    tree: Tree
    text: list[str]
    table: pd.DataFrame
    sequences: pd.DataFrame
    probabilities: xr.DataArray
    presence: xr.DataArray
    tables: dict[str, pd.DataFrame]
    notes: list[str]

    @property
    def root(self) -> str:
        """The name of the tree's top node."""
        return str(self.tree.nodes.name.iloc[-1])

    def __getitem__(self, node: str) -> str:
        rows = self.sequences[(self.sequences.node == node) & (self.sequences.method == "smp")]
        if rows.empty:
            raise KeyError(f"{node!r} is not among the nodes whose sequences were asked for")
        return str(rows.sequence.iloc[0])

    def _blocks(self) -> Iterable[str | pd.DataFrame]:
        yield self.table
        yield from self.text


def make_ancestors(found: "_core.Reconstructed", notes: list[str]) -> Ancestors:
    sections = json.loads(found["sections"])
    tables = section_tables(sections)
    axes = labels(node=found["nodes"], column=found["presence"].shape[1])
    return Ancestors(
        Fit(json.loads(found["fit"])), Tree(found["tree"]), section_text(sections), tables["nodes"],
        tables["sequences"],
        xr.DataArray(found["probabilities"], axes | labels(state=_core.STATES), ("node", "column", "state"),
                     "probabilities"),
        xr.DataArray(found["presence"], axes, ("node", "column"), "presence"),
        {name: from_tsv(text) for name, text in found["tables"].items()}, notes)


@dataclasses.dataclass(frozen=True)
class Family:
    """One simulated family: the aligned sequences of its tips and of its true ancestors, by name."""

    alignment: dict[str, str]
    ancestors: dict[str, str]


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Simulation(Shown):
    """Families that evolved down `tree`. `alignment` and `ancestors` are those of the first."""

    tree: Tree
    replicates: list[Family]
    notes: list[str]

    @property
    def alignment(self) -> dict[str, str]:
        return self.replicates[0].alignment

    @property
    def ancestors(self) -> dict[str, str]:
        return self.replicates[0].ancestors

    def _blocks(self) -> Iterable[str | pd.DataFrame]:
        yield pd.DataFrame([{"replicates": len(self.replicates), "sequences": len(self.alignment),
                             "ancestors": len(self.ancestors),
                             "columns": len(next(iter(self.alignment.values())))}])


def make_simulation(found: "_core.Simulated", notes: list[str]) -> Simulation:
    def by_name(history: list[str], nodes: list[int]) -> dict[str, str]:
        return {found["names"][node]: history[node] for node in nodes}

    families = [Family(by_name(history, found["tips"]), by_name(history, found["ancestors"]))
                for history in found["histories"]]
    return Simulation(Tree(found["tree"]), families, notes)
