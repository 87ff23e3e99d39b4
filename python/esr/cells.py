"""A store's predictions as xarray arrays that are read only when used, and other predictors' as ours."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.core import indexing

from . import _core
from .errors import InputError
from .results import labels

# Gives the arrays of so many sequences from the first on.
ReadRows = Callable[[int, int], dict[str, NDArray[Any]]]

_AXES = ("sequence", "column", "state")
# A read takes about 100 bytes for each cell, whichever array is wanted.
_CELLS_AT_ONCE = 1 << 18


@dataclasses.dataclass
class _LazyArray(xr.backends.BackendArray):
    """One array of the cells. Those that are not done, or fail their checksum, are NaN."""

    read: ReadRows
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, key: Any) -> Any:
        # In xarray 2023.01 the adapter takes the wrong rows for some slices that go backwards.
        if not isinstance(key, indexing.VectorizedIndexer):
            return self._part(key.tuple)
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._part)

    def _part(self, key: tuple[Any, ...]) -> Any:
        """Each axis has a number, a slice or an array of its own."""
        places = [np.arange(size)[one] for size, one in zip(self.shape, key)]
        rows, *others = (np.array(one, np.int64, ndmin=1) for one in places)
        result = np.empty([np.size(one) for one in places], self.dtype)
        blocks = rows // max(1, _CELLS_AT_ONCE // self.shape[1])
        for block in np.unique(blocks):
            wanted = rows[blocks == block]
            first = int(wanted.min())
            arrays = self.read(first, int(wanted.max()) + 1 - first)
            values = arrays[self.name].astype(self.dtype)
            if self.name != "done":
                values[arrays["done"] == 0] = np.nan
            result[blocks == block] = values[np.ix_(wanted - first, *others)]
        return result.reshape([len(one) for one in places if np.ndim(one)])


class _Backend(xr.backends.BackendEntrypoint):
    """Lets xarray keep an array in memory once it has been read whole."""

    def open_dataset(self, filename_or_obj: Any, drop_variables: Any = None, **kwargs: Any) -> Any:
        return filename_or_obj


def lazy_cells(read: ReadRows, alignment: dict[str, str], model: str, scheme: str) -> xr.Dataset:
    residues = np.array([list(row) for row in alignment.values()], dtype="U1")
    kinds = {"probabilities": "f4", "done": "?", "steps": "f4", "error_estimate": "f4", "converged": "f4",
             "uninformed_tip": "f4"} | ({"column_log_likelihood": "f8"} if scheme == "column" else {})
    variables = {}
    for name, kind in kinds.items():
        shape = residues.shape + ((len(_core.STATES),) if name == "probabilities" else ())
        array = _LazyArray(read, name, shape, np.dtype(kind))
        variables[name] = (_AXES[:len(shape)], indexing.LazilyIndexedArray(array))  # type: ignore
    axes = labels(sequence=alignment, column=residues.shape[1], state=_core.STATES)
    axes["residue"] = (_AXES[:2], residues)
    dataset = xr.Dataset(variables, axes, {"model": model, "scheme": scheme})
    cells: xr.Dataset = xr.open_dataset(dataset, engine=_Backend)
    return cells


def as_cells(name: str, given: Any, states: str | None, alignment: dict[str, str]) -> NDArray[np.float32]:
    """A predictor's distributions in the order of the store's cells, with NaN where it has none."""
    axes = labels(sequence=alignment, column=len(next(iter(alignment.values()))), state=_core.STATES)
    shape = tuple(len(axis) for axis in axes.values())
    if not isinstance(given, xr.DataArray):
        values = np.asarray(given, dtype=np.float32)
        if values.shape != shape:
            raise InputError(f"{name}: its shape is {values.shape}, and the store's cells have {shape}")
        # Programs differ in their order of the letters, and a wrong guess would only look like a poor model.
        if states is None:
            raise InputError(f"{name}: give the order of its last axis, such as states={_core.STATES!r}")
        if sorted(states) != sorted(_core.STATES):
            raise InputError(f"states must be the 20 letters {_core.STATES}, in any order")
        given = xr.DataArray(values, axes | labels(state=states), _AXES)
    if set(given.dims) != set(_AXES) or not all(axis in given.indexes for axis in _AXES):
        raise InputError(f"{name}: it needs the axes {', '.join(_AXES)}, each with its labels")
    for axis, known in axes.items():
        index = given.indexes[axis]
        if len(strange := index[index.duplicated() | ~index.isin(known)]):
            hint = "; columns count from 1" if axis == "column" else ""
            raise InputError(f"{name}: the {axis} {strange[0]!r} is repeated, or is not the store's{hint}")
    if given.sizes["state"] != shape[2]:
        raise InputError(f"{name}: it needs all 20 states, {_core.STATES}")
    return np.asarray(given.transpose(*_AXES).reindex(axes), dtype=np.float32)
