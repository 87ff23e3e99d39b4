"""Extant and ancestral sequence reconstruction.

    import esr
    run = esr.cross_validate("family.fasta", tree="family.treefile", output="run.h5")
    ancestors = esr.reconstruct(run, midpoint=True)

The functions do what the commands of `esr` do, and give the same bits. docs/python.md is the manual.
"""

from ._core import STATES
from ._core import VERSION as __version__
from .calls import Progress
from .errors import InputError, Stopped
from .plots import plot_calibration, plot_logo, plot_tree
from .results import Ancestors, Family, Fit, Search, Simulation
from .stores import Comparison, Store, join, open
from .studies import Matrix, Posterior
from .trees import Tree
from .workflows import cross_validate, estimate_matrix, fit, mcmc, reconstruct, search, simulate

__all__ = [
    "STATES", "Ancestors", "Comparison", "Family", "Fit", "InputError", "Matrix", "Posterior", "Progress",
    "Search", "Simulation", "Stopped", "Store", "Tree", "__version__", "cross_validate", "estimate_matrix",
    "fit", "join", "mcmc", "open", "plot_calibration", "plot_logo", "plot_tree", "reconstruct", "search",
    "simulate",
]
