"""How many cores the reading of a tree can use.

    python -m benchmarks.speed.reading_cores TREE

It times a first ingest for keywords alone. What the program does itself cannot be spread, so the
whole CPU time over that part bounds the gain from any number of cores. It needs two or more.
"""

import argparse
import os
import tempfile
from pathlib import Path

from p3fusion.source.isolation import end_workers
from p3fusion_chroma import open_index


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    tree = parser.parse_args().tree
    with tempfile.TemporaryDirectory() as db, open_index(tree, db=db) as index:
        before = os.times()
        report = index.ingest(keyword_only=True)
        end_workers()  # Only then is their time counted.
        user, system, *children, wall = (b - a for a, b in zip(before, os.times(), strict=True))
    own, whole = user + system, user + system + sum(children)
    print(f"{report.chunks:,} chunks in {wall:.1f} s, with {whole:.1f} s of CPU")
    print(f"{own / whole:.0%} of it in the program itself: enough for {whole / own:.1f} cores")


if __name__ == "__main__":
    main()
