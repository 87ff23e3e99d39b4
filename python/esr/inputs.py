"""Alignments and trees from memory, as the text of files. So one reader checks every input."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from . import _core
from .errors import InputError
from .trees import Tree

Path: TypeAlias = str | os.PathLike[str]
# Biopython's and DendroPy's objects are known by their attributes, so neither need be installed.
AlignmentLike: TypeAlias = Path | Mapping[str, Any] | Iterable[Any]
TreeLike: TypeAlias = Path | Tree | Any
_Getter: TypeAlias = Callable[[Any], Any]


@dataclasses.dataclass(frozen=True)
class Text:
    """What a file is to hold."""

    content: str


@dataclasses.dataclass(frozen=True)
class Folder:
    """What a folder is to hold, by file name."""

    files: dict[str, Text]


def _is_path(value: object) -> bool:
    return isinstance(value, (str, os.PathLike))


def _named_rows(alignment: Any) -> Iterable[tuple[object, object]]:
    if hasattr(alignment, "taxon_namespace"):
        return [(taxon.label, row.symbols_as_string()) for taxon, row in alignment.items()]
    if hasattr(alignment, "coordinates"):
        # A Bio.Align.Alignment keeps its sequences without their gaps.
        return [(record.id, alignment[row]) for row, record in enumerate(alignment.sequences)]
    if hasattr(alignment, "items"):
        return list(alignment.items())
    records = list(alignment) if isinstance(alignment, Iterable) else [alignment]
    if all(hasattr(one, "seq") for one in records):
        return [(record.id, record) for record in records]
    raise TypeError("an alignment is a path, FASTA text, a dict of sequences, or an object of Biopython or "
                    f"DendroPy, and not {type(alignment).__name__}")


def _fasta_record(key: object, row: Any) -> str:
    name, letters = str(key), getattr(row, "seq", row)
    if not isinstance(letters, str) and not hasattr(letters, "ungap") and not hasattr(letters, "defined"):
        raise TypeError(f"the sequence {name!r} is {type(letters).__name__}, and not text")
    letters = "".join(str(letters).split())
    # In FASTA each of these would mean something else.
    if name != name.strip() or any(end in name for end in "\r\n"):
        raise InputError(f"the name {name!r} has a line end in it, or blanks around it")
    if letters.startswith((">", ";", "#")):
        raise InputError(f"the sequence {name!r} starts with {letters[0]!r}, which is not a residue")
    return f">{name}\n{letters}\n"


def as_alignment(alignment: Any) -> Any:
    """A path, None or a `Text`."""
    if isinstance(alignment, str) and "\n" in alignment.strip():
        return Text(alignment)
    if alignment is None or _is_path(alignment):
        return alignment
    return Text("".join(_fasta_record(name, row) for name, row in _named_rows(alignment)))


def _newick(root: Any, children: _Getter, label: _Getter, length: _Getter) -> str:
    """The libraries' own writers round the lengths, or respell the names."""
    parts: list[str] = []
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if isinstance(node, str):
            parts.append(node)
            continue
        name, above = label(node), length(node)
        waiting.append(("" if name is None else _core.newick_label(str(name)))
                       + ("" if above is None else f":{float(above)!r}"))
        for place, child in enumerate(reversed(below := children(node))):
            waiting += ["," if place else ")", child]
        if below:
            waiting.append("(")
    return "".join(parts) + ";\n"


def _clade_label(clade: Any) -> object:
    if clade.name is None or not clade.clades:
        return clade.confidence if clade.clades else clade.name
    return clade.name if clade.confidence is None else f"{clade.name}/{clade.confidence}"


def as_tree(tree: Any) -> Any:
    """A path, None or a `Text`."""
    if isinstance(tree, str) and tree.lstrip().startswith(("(", "[", "#")) and not os.path.exists(tree):
        return Text(tree)
    if tree is None or _is_path(tree):
        return tree
    if isinstance(tree, Tree):
        return Text(tree.newick + "\n")
    if hasattr(tree, "seed_node"):
        return Text(_newick(tree.seed_node, lambda node: node.child_nodes(),
                            lambda node: node.label if node.taxon is None else node.taxon.label,
                            lambda node: node.edge.length))
    if hasattr(tree, "root"):
        return Text(_newick(tree.root, lambda clade: clade.clades, _clade_label,
                            lambda clade: clade.branch_length))
    raise TypeError("a tree is a path, Newick text, or a tree of esr, Biopython or DendroPy, and not "
                    f"{type(tree).__name__}")


def _is_one_tree(value: object) -> bool:
    return _is_path(value) or isinstance(value, Tree) or hasattr(value, "seed_node") or hasattr(value, "root")


def as_tree_files(trees: Any) -> list[Any] | None:
    """Files of trees. All that are in memory go into one."""
    if trees is None:
        return None
    items = [as_tree(one) for one in ([trees] if _is_one_tree(trees) else trees)]
    texts = [one.content for one in items if isinstance(one, Text)]
    return [one for one in items if not isinstance(one, Text)] + ([Text("\n".join(texts))] if texts else [])


def as_alignment_files(alignments: Any) -> list[Any] | None:
    if alignments is None:
        return None
    is_list = isinstance(alignments, (list, tuple)) and not any(hasattr(one, "seq") for one in alignments)
    return [as_alignment(one) for one in (alignments if is_list else [alignments])]


def as_folder(items: Any, convert: Callable[[Any], Any], ending: str) -> Any:
    """For a dict of alignments or of trees, a `Folder`. Anything else is a path, or one tree."""
    if not isinstance(items, Mapping):
        return as_tree(items) if convert is as_tree else items
    files = {}
    for key, item in items.items():
        name, text = str(key), convert(item)
        if not name or name.startswith(".") or "/" in name:
            raise InputError(f"{name!r} cannot name a family: it must do as the name of a file")
        if not isinstance(text, Text):
            raise TypeError(f"the family {name!r} is given by a path: give the folder in place of the dict")
        files[name + ending] = text
    return Folder(files)


def as_clades(mrca: Any) -> Any:
    """NAME=TIP,TIP for each item of a dict."""
    if not isinstance(mrca, Mapping):
        return mrca
    return [f"{name}={tips if isinstance(tips, str) else ','.join(tips)}" for name, tips in mrca.items()]


def as_columns(columns: Any) -> Any:
    if columns is None or isinstance(columns, str):
        return columns
    return [str(one) for one in (columns if isinstance(columns, Iterable) else [columns])]


def as_pairs(changes: Any) -> Any:
    """FROM,TO for each pair."""
    if changes is None or isinstance(changes, str):
        return changes
    return [one if isinstance(one, str) else ",".join(one) for one in changes]
