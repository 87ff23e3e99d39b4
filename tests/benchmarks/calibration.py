#!/usr/bin/env python3
"""How often the verdict calls a model over- or underconfident, in families simulated under it.

Exits with 1 if the true model is blamed in more than 1 family of 10, or if a model whose branches are held at
a third of their length is missed in more than 1 of 10.
"""

import argparse
import pathlib
import statistics
import sys
import tempfile

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))
from simulated import judge  # noqa: E402


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sequences", type=int, nargs="+", default=[20, 124, 400])
    parser.add_argument("--cases", nargs="+", choices=["true", "third", "searched"],
                        default=["true", "third"])
    parser.add_argument("--columns", type=int, default=100)
    parser.add_argument("--families", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--scheme", default="site")
    options = parser.parse_args()

    print("| Case | Sequences | Families | Overconfident | Underconfident | Mean z | sd of z | Replicates |")
    print("|---" * 8 + "|")
    failed = False
    for case in options.cases:
        for sequences in options.sequences:
            with tempfile.TemporaryDirectory() as folder:
                rows = [judge(pathlib.Path(folder), sequences, options.columns, seed, case, options.scheme)
                        for seed in range(options.first_seed, options.first_seed + options.families)]
            over, under = (sum(row["judgement"] == word for row in rows)
                           for word in ("overconfident", "underconfident"))
            z = [(row["mistakes"] - row["mistakes_if_true"]) / max(row["sd"], 0.5) for row in rows]
            print(f"| {case} | {sequences} | {len(rows)} | {over} | {under} | {statistics.mean(z):.2f} | "
                  f"{statistics.pstdev(z):.2f} | {statistics.mean(row['replicates'] for row in rows):.1f} |",
                  flush=True)
            failed |= 10 * (len(rows) - over if case == "third" else over + under) > len(rows)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
