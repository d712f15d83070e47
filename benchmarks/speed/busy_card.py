"""How much of a first ingest a fast card would be at work, found without one.

    python -m benchmarks.speed.busy_card TREE [--rate 5000] [--pair small] [--read-first]

A stand-in takes one batch at a time, sleeps as long as `--rate` chunks a second would take, and
returns made-up vectors. Reading, the catalogue and Chroma are real. It says nothing of any GPU.
"""

import argparse
import tempfile
import threading
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

from p3fusion import P3Embedder
from p3fusion.fusion.vectors import Members
from p3fusion.index import Progress
from p3fusion_chroma import open_index

# Real vectors vary in few directions, and Chroma's graph is far slower on noise.
DIRECTIONS = 16
POOL = 4_096


class Card:
    def __init__(self, rate: float, width: int) -> None:
        self.spans: list[tuple[float, float]] = []
        self._rate = rate
        self._turn = threading.Lock()
        self._chance = np.random.default_rng(0)
        directions = self._chance.normal(size=(2, DIRECTIONS, width))
        self._pool = (self._chance.normal(size=(POOL, DIRECTIONS)) @ directions).astype("f")

    def embed(self, texts: list[str], role: str = "document") -> Members:
        # A card works through its queue whether or not this thread is woken on time.
        with self._turn:
            start = max(time.perf_counter(), self.spans[-1][1] if self.spans else 0)
            end = start + len(texts) / self._rate
            self.spans += [(start, end)] if texts else []
            one, other = self._chance.integers(POOL, size=(2, len(texts)))
        first, second = self._pool[:, one] + self._pool[:, other]
        time.sleep(max(end - time.perf_counter(), 0))
        return first, second


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--rate", type=float, default=5_000)
    parser.add_argument("--pair", default="small")
    parser.add_argument("--width", type=int, default=384, help="of the pair's vectors")
    parser.add_argument("--read-first", action="store_true", help="before the clock starts")
    options = parser.parse_args()

    card, ended = Card(options.rate, options.width), dict[str, float]()

    def observe(progress: Progress) -> None:
        ended[progress.stage] = time.perf_counter()

    with (
        tempfile.TemporaryDirectory() as db,
        patch.object(P3Embedder, "embed_members", card.embed),
        patch("p3fusion.embedding.encoders.loading._has_cuda", lambda: True),
        open_index(options.tree, db=db, pair=options.pair) as index,
    ):
        if options.read_first:
            index.ingest(keyword_only=True)
        start = ended["reading"] = time.perf_counter()
        report = index.ingest(observer=observe)
    busy, first, last = sum(b - a for a, b in card.spans), card.spans[0][0], card.spans[-1][1]
    print(f"{report.embedded:,} chunks, {busy:.1f} s of the card's time")
    print(f"read after {ended['reading'] - start:.1f} s, embedded after {last - start:.1f} s")
    print(f"stored after {report.seconds:.1f} s")
    print(f"busy from its first batch to its last: {busy / (last - first):.0%}")
    print(f"busy from the start to its last batch: {busy / (last - start):.0%}")
    print(f"busy over the whole ingest: {busy / report.seconds:.0%}")


if __name__ == "__main__":
    main()
