"""The workflows. Each takes any further option of its command as a keyword, under that's long name."""

import json
import os
import pathlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import pandas as pd

from . import _core, inputs
from .calls import Progress, run
from .inputs import AlignmentLike, Path, TreeLike
from .results import Ancestors, Fit, Search, Simulation, make_ancestors, make_simulation
from .stores import Store
from .studies import Matrix, Posterior
from .tables import from_tsv
from .trees import Tree

Names: TypeAlias = Path | Iterable[Path]
Clades: TypeAlias = Mapping[str, Iterable[str]] | str | Iterable[str]
Reporter: TypeAlias = bool | Callable[[Progress], object]

_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "alignment": inputs.as_alignment, "three_di": inputs.as_alignment, "profiles": inputs.as_alignment,
    "alignments": inputs.as_alignment_files, "tree": inputs.as_tree, "mrca": inputs.as_clades,
    "columns": inputs.as_columns, "changes": inputs.as_pairs,
}


def _keywords(options: dict[str, Any], **named: Any) -> dict[str, Any]:
    return {key: _CONVERSIONS[key](value) if key in _CONVERSIONS else value
            for key, value in (named | options).items()}


def _is_store(source: object) -> bool:
    return isinstance(source, (str, os.PathLike)) and _core.is_store(os.fsencode(source))


def fit(alignment: AlignmentLike | None, tree: TreeLike | None = None, model: Path | None = None, *,
        output: Path | None = None, threads: int | None = None, progress: Reporter = True,
        **options: Any) -> Fit:
    """Fits one model by maximum likelihood, as `esr fit` does.

    Args:
        alignment: A path, FASTA text, a dict of aligned sequences, or an object of Biopython or DendroPy.
        tree: A path, Newick text, or a tree of esr, Biopython or DendroPy. Without it, one is searched for.
        model: Such as "LG+G4", or "auto". The default is LG+FO+G12.
        output: The command's -o. Without it, no file is left.
        threads: The default is one for each core. No result depends on it.
        progress: False shows nothing but warnings. A function is called with each `Progress`.
        options: `time_limit` in seconds, and the command's other options, such as `fixed_branches=True`.

    Raises:
        InputError: For bad input, with the command's message.
        KeyboardInterrupt: On Ctrl-C, once the work is saved. The same call then goes on from there.
    """
    done = run(_core.fit, _keywords(options, alignment=alignment, tree=tree, model=model, output=output,
                                    threads=threads, progress=progress), "_scratch")
    return Fit(json.loads(done.value), done.notes)


def cross_validate(alignment: AlignmentLike | None, tree: TreeLike | None = None, model: Names | None = None,
                   *, output: Path | None = None, scheme: str | Iterable[str] | None = None,
                   sequences: str | Iterable[str] | None = None,
                   columns: str | int | Iterable[int] | None = None, threads: int | None = None,
                   progress: Reporter = True, **options: Any) -> Store:
    """Hides each residue, refits the models and predicts it, as `esr cv` does. See `fit` for the rest.

    Args:
        model: One or several. The default compares LG+FO+G12 with LG+C60+G4.
        output: The store, which is resumed or extended if it exists. Without it, the store lasts only as
            long as the result.
        scheme: Any of site, sequence, sequence-refit and column. The default is the first two.
        sequences: Only these.
        columns: Only these, from 1: numbers, or text such as "5,20-40".
    """
    done = run(_core.cross_validate,
               _keywords(options, alignment=alignment, tree=tree, model=model, output=output, scheme=scheme,
                         sequences=sequences, columns=columns, threads=threads, progress=progress), "output")
    return Store(done.output, done.notes, done.scratch)


def reconstruct(alignment: AlignmentLike | Store | None, tree: TreeLike | None = None,
                model: Names | None = None, *, outgroup: Names | None = None, midpoint: bool = False,
                mrca: Clades | None = None, trees: TreeLike | None = None, output: Path | None = None,
                threads: int | None = None, progress: Reporter = True, **options: Any) -> Ancestors:
    """Reconstructs the ancestors with their likely mistakes, as `esr asr` does. See `fit` for the rest.

    Args:
        alignment: Or the store of a cross-validation, whose fit is then taken.
        model: The first gives the ancestors, and any others show which sites change. The default is the
            better of LG+FO+G12 and LG+C60+G4, or a store's choice.
        outgroup: Root on the branch to these sequences.
        midpoint: Or halfway between the two most distant ones.
        mrca: The ancestors to give sequences for, such as {"Anc": ["tip1", "tip2"]}. The default is all.
        trees: Bootstrap or posterior trees, on which to see what changes: files, trees or a `Posterior`.
    """
    source = {"_store" if _is_store(alignment) else "alignment": alignment}
    done = run(_core.reconstruct,
               _keywords(options, **source, tree=tree, model=model, outgroup=outgroup, midpoint=midpoint,
                         mrca=mrca, trees=inputs.as_tree_files(trees), output=output, threads=threads,
                         progress=progress), "_scratch")
    return make_ancestors(done.value, done.notes)


def search(alignment: AlignmentLike | None, model: Path | None = None, *, fast_bootstrap: int | None = None,
           seed: int | None = None, output: Path | None = None, threads: int | None = None,
           progress: Reporter = True, **options: Any) -> Search:
    """Searches for the maximum-likelihood tree, as `esr tree` does. See `fit` for the rest.

    Args:
        fast_bootstrap: Its replicates, usually 1000. `bootstrap` asks for the standard one.
    """
    done = run(_core.search,
               _keywords(options, alignment=alignment, model=model, fast_bootstrap=fast_bootstrap, seed=seed,
                         output=output, threads=threads, progress=progress), "output")
    found = done.value
    return Search(json.loads(found["json"]), done.notes, [Tree(one) for one in found["bootstrap_trees"]],
                  None if found["consensus"] is None else Tree(found["consensus"]))


def simulate(tree: TreeLike | Store | None, model: Path | None = None, *, length: int | None = None,
             replicates: int | None = None, seed: int | None = None, output: Path | None = None,
             threads: int | None = None, progress: Reporter = True, **options: Any) -> Simulation:
    """Evolves sequences down a tree, as `esr simulate` does without --refit. See `fit` for the rest.

    Args:
        tree: With a length on every branch. Or the store of a cross-validation, for its tree, fit and gaps.
        model: With its values, such as "LG+G4{0.5}" or a fit's `fixed_model`.
        length: Columns. The default is the store's, or 300.
        replicates: How many families. Each depends only on `seed` and on its number.
    """
    source = {"_store" if _is_store(tree) else "tree": tree}
    done = run(_core.simulate,
               _keywords(options, **source, model=model, length=length, replicates=replicates, seed=seed,
                         output=output, threads=threads, progress=progress))
    return make_simulation(done.value, done.notes)


def mcmc(alignment: AlignmentLike | None, model: Path | None = None, *, generations: int | None = None,
         seed: int | None = None, output: Path | None = None, threads: int | None = None,
         progress: Reporter = True, **options: Any) -> Posterior:
    """Samples trees and parameters from their posterior, as `esr mcmc` does. See `fit` for the rest.

    Args:
        generations: Run for so many. The default is to go on until the runs agree.
    """
    done = run(_core.mcmc, _keywords(options, alignment=alignment, model=model, generations=generations,
                                     seed=seed, output=output, threads=threads, progress=progress), "output")
    store = Store(done.output + ".h5", done.notes, done.scratch)
    return Posterior(store, store.json, done.notes)


def estimate_matrix(families: Path | Mapping[str, AlignmentLike],
                    trees: TreeLike | Mapping[str, TreeLike] | None = None, *,
                    test: Path | Mapping[str, AlignmentLike] | None = None,
                    test_trees: TreeLike | Mapping[str, TreeLike] | None = None, output: Path | None = None,
                    threads: int | None = None, progress: Reporter = True, **options: Any) -> Matrix:
    """Estimates a substitution matrix from many families, as `esr matrix` does. See `fit` for the rest.

    Args:
        families: A folder of alignments, or a dict of them by name.
        trees: A folder, a file or a dict of their trees, or one for all. Without it they are searched for.
        test: Other families, on which the new matrix and the standard ones are scored.
    """
    done = run(_core.estimate_matrix,
               _keywords(options, families=inputs.as_folder(families, inputs.as_alignment, ".fasta"),
                         trees=inputs.as_folder(trees, inputs.as_tree, ".treefile"),
                         test=inputs.as_folder(test, inputs.as_alignment, ".fasta"),
                         test_trees=inputs.as_folder(test_trees, inputs.as_tree, ".treefile"), output=output,
                         threads=threads, progress=progress), "output")
    store = Store(done.output + ".h5", done.notes, done.scratch)
    found, letters = done.value, list(_core.STATES)
    return Matrix(store, store.json, done.notes, pathlib.Path(done.output + ".paml"),
                  pd.DataFrame(found["exchangeabilities"], letters, letters),
                  pd.Series(found["frequencies"], letters, name="frequency"), from_tsv(found["families"]))
