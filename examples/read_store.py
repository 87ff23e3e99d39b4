#!/usr/bin/env python3
"""Loads a store into pandas, finished or not, and prints a few figures: read_store.py RUN.h5"""

import sys

import h5py
import numpy as np
import pandas as pd

SCHEMES = ("site", "sequence", "sequence-refit", "column")


def read_cells(path: str) -> pd.DataFrame:
    """One row for each cell that is done. An open handle goes stale, so each call opens the file anew."""
    tables = []
    with h5py.File(path, "r") as store:
        names = store["alignment/names"].asstr()[:]
        states = store["alignment/states"].asstr()[:]
        residues = store["alignment/residues"][:].view("S1").astype(str)
        for label, model in store["models"].items():
            for scheme in (name for name in SCHEMES if name in model):
                # `done` comes first: a running job marks a cell only after it has written it.
                rows, columns = np.nonzero(model[scheme]["done"][:])
                probabilities = model[scheme]["probabilities"][:][rows, columns]
                keys = pd.DataFrame({"model": label, "scheme": scheme, "sequence": names[rows],
                                     "column": columns + 1, "residue": residues[rows, columns]})
                is_true = residues[rows, columns][:, None] == states
                scored = is_true.any(axis=1)
                keys["true_probability"] = np.where(scored, (probabilities * is_true).sum(axis=1), np.nan)
                tables.append(pd.concat([keys, pd.DataFrame(probabilities, columns=states)], axis=1))
    return pd.concat(tables, ignore_index=True)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    cells = read_cells(sys.argv[1])
    # A float32 probability can be 0; esr floors it in the same way.
    cells["true_lnp"] = np.log(cells["true_probability"].astype(float).clip(lower=np.finfo("f4").tiny))
    totals = cells.groupby(["model", "scheme"], sort=False)["true_lnp"].agg(residues="count", true_lnp="sum")
    totals.to_csv(sys.stdout, sep="\t")


if __name__ == "__main__":
    main()
