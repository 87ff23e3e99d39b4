#!/usr/bin/env python3
"""Ancestors' gaps against INDELible's truth, beside FastML's and Fitch's.

Needs Debian's packages indelible and fastml.
"""

import argparse
import collections
import pathlib
import sys
import tempfile

import numpy as np

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))
import indels  # noqa: E402

CASES = {"plain": {}, "equal root branches": {"even_root": True}, "twice the deletions": {"deletion_bias": 2},
         "a fifth fragments": {"fragment_share": 0.2}}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--families", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--other", help="another build of esr to run beside this one")
    options = parser.parse_args()

    for case in options.cases:
        scores, events = collections.defaultdict(list), []
        for seed in range(options.first_seed, options.first_seed + options.families):
            with tempfile.TemporaryDirectory() as folder:
                family = indels.simulate(pathlib.Path(folder) / "family", seed, **CASES[case])
                found = {"other": indels.presence(family, program=options.other)} if options.other else {}
                found["esr"] = indels.presence(family, "--threshold", 0.1)
                events += indels.events(family, found["esr"])
                found.update(FastML=indels.fastml_presence(family), Fitch=indels.fitch_presence(family))
                for method, calls in found.items():
                    scores[method].append((indels.wrong_calls(family, calls),
                                           indels.root_excess(family, calls)))
        for method, rows in scores.items():
            wrong, excess = np.array(rows).T
            print(f"{case}, {method}: {wrong.mean():.1f} wrong calls a family; root too long by "
                  f"{excess.mean():+.1f} ± {1.96 * excess.std(ddof=1) / len(rows) ** 0.5:.1f}")
        stated, right = np.array(events).T
        for low, high in ((0.5, 0.7), (0.7, 0.9)):
            some = (stated >= low) & (stated < high)
            print(f"{case}: {some.sum()} events stated at {stated[some].mean():.3f} are right "
                  f"{right[some].mean():.3f} of the time", flush=True)


if __name__ == "__main__":
    main()
