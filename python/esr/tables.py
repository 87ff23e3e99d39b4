"""The command's JSON and TSV as pandas tables, and those as text or HTML."""

import html
import io
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

Json = dict[str, Any]

# Of the fields of the TSV files, those that are text even where they look like numbers.
_TEXT_FIELDS = frozenset(
    "node position reference_position reference_residue doubt best second residues smp sequence end from to "
    "change kind from_residues to_residues alternative under file rates fitted_rates".split())
_MOST_ROWS_SHOWN = 20


def from_rows(rows: Iterable[Mapping[str, object]]) -> pd.DataFrame:
    """JSON has null for an undefined number."""
    return pd.DataFrame([{key: float("nan") if value is None else value for key, value in row.items()}
                         for row in rows])


def from_tsv(text: str) -> pd.DataFrame:
    table = pd.read_csv(io.StringIO(text), sep="\t", dtype=str, keep_default_na=False)
    for name, field in table.items():
        # The apostrophe only keeps a spreadsheet from running the text as a formula.
        table[name] = (field.str.removeprefix("'") if name in _TEXT_FIELDS
                       else pd.to_numeric(field.mask(field == "NA")))
    return table


def _sections(json: Json) -> Json:
    return {name: value for name, value in json.items() if isinstance(value, dict) and "rows" in value}


def section_tables(json: Json) -> dict[str, pd.DataFrame]:
    return {name: from_rows(section["rows"]) for name, section in _sections(json).items() if section["rows"]}


def section_text(json: Json) -> list[str]:
    return [sentence for section in _sections(json).values() for sentence in section["text"]]


def scheme_table(json: Json, part: str) -> pd.DataFrame:
    """One part of every model's and scheme's statistics, such as `total` or `reliability`."""
    rows = []
    for model in json["models"]:
        for name, scheme in model.get("schemes", {}).items():
            head = {"model": model["label"], "scheme": name}
            if part == "total":
                flags = {key: scheme[key] for key in ("partial", "residue_set") if key in scheme}
                rows.append(head | flags | scheme[part])
            else:
                own = scheme[part]
                rows += [head | row for row in (own["rows"] if isinstance(own, dict) else own)]
    return from_rows(rows) if rows else pd.DataFrame(columns=["model", "scheme"])


class Shown:
    """A result that shows as sentences and tables."""

    def _blocks(self) -> Iterable[str | pd.DataFrame]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(
            textwrap.fill(_printable(block), 110) if isinstance(block, str)
            else _printable(block.to_string(index=False, max_rows=_MOST_ROWS_SHOWN))
            for block in self._blocks())

    def _repr_html_(self) -> str:
        inside = "".join(
            f"<p>{html.escape(block)}</p>" if isinstance(block, str)
            else block.to_html(index=False, max_rows=_MOST_ROWS_SHOWN) for block in self._blocks())
        # A name with dollar signs is no formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{inside}</div>'


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text)
