"""Time `optimal`'s search alone: the histogram and every climb, without the networks.

Usage: python benchmarks/search.py [--rows 3e4 3.7e6]
"""

import argparse
from functools import partial
from typing import Any
from unittest.mock import patch

from printing import print_table
from timing import timed

import tomobin
from tomobin.binning import optimal

CASES = (("challenge", 12), ("challenge", 20), ("lsst-y10", 10), ("lsst-y10", 20))


def search_seconds(table: object, preset: str, bins: int) -> float:
    searched, seconds = optimal._searched, []

    def clocked(*arguments: Any, **options: Any) -> object:
        spent, rule = timed(partial(searched, *arguments, **options))
        seconds.append(spent)
        return rule

    with patch.object(optimal, "_searched", clocked):
        tomobin.run(table, methods="optimal", preset=preset, bins=bins)
    return sum(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=float, nargs="+", default=[3e4, 3.7e6])
    tables = [tomobin.mock(int(rows), seed=1) for rows in parser.parse_args().rows]
    print_table(
        ["Preset", "Bins", *(f"{len(table):,} rows" for table in tables)],
        [
            [f"`{name}`", str(bins), *(f"{search_seconds(t, name, bins):.1f}" for t in tables)]
            for name, bins in CASES
        ],
    )


if __name__ == "__main__":
    main()
