"""The extension module, from python/*.cpp. Paths are bytes, since they need not be UTF-8."""

from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

VERSION: str
STATES: str

Keywords = dict[str, object]

class Call:
    def __init__(self, threads: int, command: bytes) -> None: ...
    def stop(self) -> None: ...
    def stop_after(self, seconds: float) -> None: ...
    def take_notes(self) -> list[str]: ...
    def progress(self) -> tuple[str, str, int, int, str, float | None] | None: ...

class Searched(TypedDict):
    json: str
    bootstrap_trees: list[str]
    consensus: str | None

class Reconstructed(TypedDict):
    fit: str
    sections: str
    tables: dict[str, str]
    tree: str
    nodes: list[str]
    probabilities: NDArray[np.float32]
    presence: NDArray[np.float32]

class Simulated(TypedDict):
    tree: str
    names: list[str]
    tips: list[int]
    ancestors: list[int]
    histories: list[list[str]]

class Estimated(TypedDict):
    exchangeabilities: NDArray[np.float64]
    frequencies: list[float]
    families: str

class Outline(TypedDict):
    study: str
    history: str
    fingerprint: str
    names: list[str]
    rows: list[str]
    models: dict[str, list[str]]

class Samples(TypedDict):
    names: list[str]
    rows: list[list[list[float]]]
    trees: list[str]

def fit(call: Call, keywords: Keywords) -> str: ...
def cross_validate(call: Call, keywords: Keywords) -> None: ...
def search(call: Call, keywords: Keywords) -> Searched: ...
def reconstruct(call: Call, keywords: Keywords) -> Reconstructed: ...
def simulate(call: Call, keywords: Keywords) -> Simulated: ...
def mcmc(call: Call, keywords: Keywords) -> None: ...
def estimate_matrix(call: Call, keywords: Keywords) -> Estimated: ...
def tree_nodes(newick: str) -> dict[str, list[Any]]: ...
def newick_label(label: str) -> str: ...
def is_store(path: bytes) -> bool: ...
def outline(store: bytes) -> Outline: ...
def summary(store: bytes, by_sequence: bool) -> str: ...
def choose(store: bytes, model: str, scheme: str | None) -> tuple[str, str]: ...
def cells(
    store: bytes, fingerprint: str, label: str, scheme: str, first: int, count: int
) -> dict[str, NDArray[Any]]: ...
def compare(store: bytes, scheme: str | None, predictors: list[tuple[str, NDArray[np.float32]]]) -> str: ...
def samples(store: bytes) -> Samples: ...
