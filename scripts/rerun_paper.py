#!/usr/bin/env python3
"""Reruns Sennett and Theobald's analyses of their three families, and prints docs/validation.md's tables.

DATA holds kinase, ldh and terpene, each as NAME.fasta and NAME.treefile. OUT gets a store and a report for
each. Repeating the command resumes it.
"""

import argparse
import json
import pathlib
import statistics
import subprocess
from collections.abc import Iterable, Sequence
from typing import Any

Json = dict[str, Any]

FAMILIES = {"ldh": "L/MDH", "kinase": "Kinase", "terpene": "Terpene"}
MAIN_MODEL = "LG+FO+G12"
EXAMPLES = ["LDH_CRPA2", "LDH_THOR", "MDH_DETH"]


def analyse(options: argparse.Namespace, family: str) -> Json:
    def esr(*words: object) -> str:
        return subprocess.run(
            [options.esr, *map(str, words)], check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    store = options.out / f"{family}.h5"
    cv = [
        "cv",
        "-s",
        options.data / f"{family}.fasta",
        "-t",
        options.data / f"{family}.treefile",
        "-o",
        store,
        "-T",
        options.threads,
    ]
    esr(*cv, "--paper-models", "--scheme", "site,sequence" if family in options.site else "sequence")
    shown = ["-m", MAIN_MODEL]
    if family == "ldh":
        esr(*cv, "-m", MAIN_MODEL, "--scheme", "site")
        shown += ["--sequences", ",".join(EXAMPLES)]
    esr("report", store, "-o", store.with_suffix(".html"), *shown)
    summary: Json = json.loads(esr("summary", store, "--json"))
    return summary


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in [headings, ["---"] * len(headings), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print()


def shown(value: float | None, decimals: int) -> str:
    return "" if value is None else f"{value:,.{decimals}f}"


def print_models(summary: Json) -> None:
    columns = {
        "correct": ("Correct", 0),
        "average_probability": ("Avg. prob.", 4),
        "smp_lnp": ("SMP LnP", 0),
        "true_lnp": ("True LnP", 0),
        "fraction_correct_slope": ("Slope", 3),
        "true_lnp_slope": ("LnP slope", 3),
        "grantham_per_mistake": ("Grantham", 1),
        "expected_grantham_per_mistake": ("Exp. Grantham", 1),
    }
    models = summary["models"]
    least = {name: min(model["fit"][name] for model in models) for name in ("aic", "bic")}
    print_table(
        ["Model", "ΔAIC", "ΔBIC", *(heading for heading, _ in columns.values())],
        (
            [
                model["label"],
                *(shown(model["fit"][name] - value, 1) for name, value in least.items()),
                *(
                    shown(model["schemes"]["sequence"]["total"][name], decimals)
                    for name, (_, decimals) in columns.items()
                ),
            ]
            for model in models
        ),
    )


def print_ldh(summary: Json) -> None:
    (schemes,) = (model["schemes"] for model in summary["models"] if model["label"] == MAIN_MODEL)
    by_name = {row["sequence"]: row for row in schemes["sequence"]["by_sequence"]}
    columns = {
        "average_probability": 3,
        "mistakes": 0,
        "sample_mistakes": 1,
        "sample_mistakes_sd": 2,
        "samples_beating_smp": 3,
    }
    print_table(
        ["sequence", *columns],
        (
            [name, *(shown(by_name[name][column], decimals) for column, decimals in columns.items())]
            for name in EXAMPLES
        ),
    )

    site, sequence = (
        [row["true_lnp"] for row in schemes[scheme]["by_sequence"]] for scheme in ("site", "sequence")
    )
    differences = [one - other for one, other in zip(site, sequence)]
    line = statistics.linear_regression(site, sequence)
    print(
        f"Site-wise minus sequence-wise LnP: {statistics.mean(differences):.2f} a sequence "
        f"(se {statistics.stdev(differences) / len(differences) ** 0.5:.2f}), negative for "
        f"{sum(difference < 0 for difference in differences)} of {len(differences)}. "
        f"Sequence-wise on site-wise: slope {line.slope:.3f}, intercept {line.intercept:.3f}.\n"
    )

    columns = {
        "sequences": 0,
        "mean_tip_length": 3,
        "fraction_correct": 3,
        "average_probability": 3,
        "slope": 3,
        "slope_se": 3,
    }
    print_table(
        list(columns),
        (
            [shown(row[column], decimals) for column, decimals in columns.items()]
            for row in summary["pruning"]["rows"]
            if row["model"] == MAIN_MODEL
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=pathlib.Path, metavar="DATA")
    parser.add_argument("out", type=pathlib.Path, metavar="OUT")
    parser.add_argument("--esr", default=pathlib.Path(__file__).resolve().parents[1] / "build" / "esr")
    parser.add_argument(
        "--site",
        action="append",
        default=[],
        choices=FAMILIES,
        help="also run the site scheme for all six models on this family",
    )
    parser.add_argument("-T", "--threads", default="AUTO")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for family, title in FAMILIES.items():
        summary = analyse(options, family)
        print(f"### {title}\n")
        print_models(summary)
        if family == "ldh":
            print_ldh(summary)
        print("\n".join(summary["verdict"]["text"]), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
