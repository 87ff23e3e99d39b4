"""Plots with Matplotlib. Each draws on the axes given, or on new ones, and returns them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from .errors import InputError
from .stores import Comparison, Store
from .trees import Tree

# Matplotlib takes longer to import than all the rest, so each function imports what it uses.
if TYPE_CHECKING:
    from matplotlib.axes import Axes

# By chemistry, in Okabe and Ito's colours, which readers who are colour-blind can tell apart.
_COLOURS = {letter: colour for letters, colour in (
    ("AVLIM", "#000000"), ("FWY", "#CC79A7"), ("STNQ", "#009E73"), ("KRH", "#0072B2"), ("DE", "#D55E00"),
    ("GPC", "#E69F00")) for letter in letters}
_LEAST_DRAWN = 0.005


def _new_axes(width: float, height: float) -> "Axes":
    import matplotlib.pyplot as plt
    return plt.subplots(figsize=(width, height), layout="constrained")[1]


def plot_calibration(scores: Store | Comparison, scheme: str | None = None,
                     ax: "Axes | None" = None) -> "Axes":
    """For each model, how often its most probable residues are right, against their probability.

    The default scheme is the verdict's. A curve under the diagonal is overconfident.
    """
    table, verdict = scores.reliability, scores.verdict
    scheme = scheme or (verdict.scheme.iloc[0] if len(verdict) else "any scheme")
    table = table[table.scheme == scheme]
    if table.empty or not table.residues.any():
        raise InputError(f"nothing has been predicted under {scheme}")
    ax = ax or _new_axes(4.5, 4.5)
    ax.plot([0, 1], [0, 1], color="0.7", linewidth=1)
    curves = {model: ax.plot(bins.probability, bins.fraction_correct, marker="o", markersize=4)[0]
              for model, bins in table[table.residues > 0].groupby("model", sort=False)}
    # A legend would hide a label that starts with an underscore, and read dollar signs as a formula.
    legend = ax.legend(curves.values(), ["model"] * len(curves), frameon=False, loc="upper left")
    for text, model in zip(legend.get_texts(), curves):
        text.set(text=model, parse_math=False)
    ax.set(xlim=(0, 1.02), ylim=(0, 1.02), aspect="equal", title=f"Calibration under {scheme}",
           xlabel="Probability of the most probable residue", ylabel="Fraction correct")
    return ax


def plot_logo(probabilities: xr.DataArray, presence: xr.DataArray | None = None,
              ax: "Axes | None" = None) -> "Axes":
    """Stacks of letters as tall as their probabilities, for one sequence or one ancestor.

    Args:
        probabilities: By column and state, such as `ancestors.probabilities.sel(node="Anc")[:40]`.
        presence: An ancestor's, or all ancestors'. Each stack is then as tall as the chance of a residue.
    """
    from matplotlib.collections import PathCollection
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import TextPath
    from matplotlib.transforms import Bbox, BboxTransform

    if set(probabilities.dims) != {"column", "state"}:
        raise InputError("a logo takes the axes column and state: choose one sequence or node with .sel")
    if presence is not None:
        own = {axis: probabilities[axis] for axis in presence.dims}
        probabilities = probabilities * presence.sel(own)
    heights = probabilities.transpose("column", "state").fillna(0).values
    columns, letters = probabilities["column"].values, probabilities["state"].values
    font = FontProperties(family="DejaVu Sans Mono", weight="bold")
    glyphs = {letter: TextPath((0, 0), letter, prop=font) for letter in letters}
    extents = {letter: glyph.get_extents() for letter, glyph in glyphs.items()}
    paths, colours = [], []
    for place, stack in enumerate(heights):
        bottom = 0.0
        for state in np.argsort(stack):
            if stack[state] >= _LEAST_DRAWN:
                letter, box = letters[state], Bbox.from_bounds(place - 0.45, bottom, 0.9, stack[state])
                paths.append(glyphs[letter].transformed(BboxTransform(extents[letter], box)))
                colours.append(_COLOURS[letter])
            bottom += stack[state]
    ax = ax or _new_axes(min(1 + 0.22 * len(columns), 40), 2.2)
    ax.add_collection(PathCollection(paths, facecolors=colours, linewidths=0))
    ticks = range(0, len(columns), 5 * (1 + len(columns) // 200) if len(columns) > 20 else 1)
    ax.set_xticks(ticks, [str(columns[place]) for place in ticks])
    ax.set(xlim=(-0.5, len(columns) - 0.5), ylim=(0, 1), xlabel="Column", ylabel="Probability")
    return ax


def plot_tree(tree: Tree | Any, mark: Iterable[str] = (), supports: bool = False,
              ax: "Axes | None" = None) -> "Axes":
    """The tree to scale, with its tips' names.

    Args:
        tree: A `Tree`, or a result that has one.
        mark: The names of ancestors to show.
        supports: Whether to write each branch's support on it.
    """
    from matplotlib.collections import LineCollection

    nodes = (tree if isinstance(tree, Tree) else tree.tree).nodes
    marked = [mark] if isinstance(mark, str) else list(mark)
    if unknown := set(marked) - set(nodes.name):
        raise InputError(f"the tree has no node {min(unknown)!r}")
    parents, lengths, is_tip = nodes.parent.to_numpy(), nodes.length.fillna(0).to_numpy(), nodes.is_tip
    x, y = np.zeros(len(nodes)), np.cumsum(is_tip.to_numpy()).astype(float)
    top, bottom = np.full(len(nodes), np.inf), np.full(len(nodes), -np.inf)
    for node, parent in enumerate(parents):
        if not is_tip[node]:
            y[node] = (top[node] + bottom[node]) / 2
        if parent >= 0:
            top[parent], bottom[parent] = min(top[parent], y[node]), max(bottom[parent], y[node])
    for node in reversed(range(len(nodes) - 1)):
        x[node] = x[parents[node]] + lengths[node]

    tips = int(is_tip.sum())
    # Past this height the names shrink, so that the picture stays one that can be saved.
    height = min(1 + 0.17 * tips, 100)
    ax = ax or _new_axes(7, height)
    style = {"fontsize": min(8, 60 * height / tips), "parse_math": False, "textcoords": "offset points"}
    ax.add_collection(LineCollection(
        [[(x[parent], y[parent]), (x[parent], y[node]), (x[node], y[node])]
         for node, parent in enumerate(parents[:-1])], colors="0.2", linewidths=0.8))
    for node, (name, support) in enumerate(zip(nodes.name, nodes.support)):
        place = (x[node], y[node])
        if name in marked:
            ax.plot(*place, "o", color="#D55E00", markersize=5, clip_on=False)
        if is_tip[node] or name in marked:
            ax.annotate(name, place, (4, 0), va="center", color="#D55E00" if name in marked else "k", **style)
        if supports and support:
            ax.annotate(support, place, (-2, 1), ha="right", va="bottom", color="0.4", **style)
    reach = x.max() or 1
    ax.set(xlim=(-0.02 * reach, 1.02 * reach), ylim=(tips + 1, 0), yticks=[], xlabel="Substitutions per site")
    ax.spines[["left", "right", "top"]].set_visible(False)
    return ax
