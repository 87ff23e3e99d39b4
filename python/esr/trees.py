"""A tree among the results."""

import dataclasses
import functools

import pandas as pd

from . import _core


@dataclasses.dataclass(frozen=True)
class Tree:
    """A tree, which any function takes as its `tree`. `str` gives its Newick text, at full precision."""

    newick: str

    @functools.cached_property
    def nodes(self) -> pd.DataFrame:
        """In postorder: `parent`, which is -1 at the root, `length`, `name`, `support` and `is_tip`."""
        nodes = pd.DataFrame(_core.tree_nodes(self.newick))
        return nodes.assign(is_tip=~nodes.index.isin(nodes.parent))

    def __str__(self) -> str:
        return self.newick

    def __repr__(self) -> str:
        return f"<esr.Tree of {self.nodes.is_tip.sum()} tips and length {self.nodes.length[:-1].sum():.4g}>"
