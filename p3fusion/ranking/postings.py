"""Where a token occurs, and what BM25 makes of that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from p3fusion.ranking.arrays import NONE, Integers, Values
from p3fusion.ranking.corpus import Corpus

# An occurrence is one number: its passage's id, above its offset in the passage.
OFFSET_BITS = 22


@dataclass(frozen=True, slots=True)
class Postings:
    """The positions of the passages that hold a token, and how often each does.

    A passage's `offsets` run from its entry in `starts`. Others may lie between them.
    """

    passages: Integers
    counts: Integers
    starts: Integers
    offsets: NDArray[np.integer[Any]]

    @classmethod
    def of(cls, occurrences: Sequence[Integers], corpus: Corpus) -> list[Self]:
        """For each token, those of its occurrences that lie in the corpus.

        The occurrences in one passage must follow each other.
        """
        joined = np.concatenate([NONE, *occurrences])
        bounds = np.cumsum([0, *map(len, occurrences)])
        ids, offsets = joined >> OFFSET_BITS, joined & ((1 << OFFSET_BITS) - 1)
        is_edge = np.ones(len(ids) + 1, bool)
        is_edge[1:-1] = ids[1:] != ids[:-1]
        is_edge[bounds] = True
        edges = np.flatnonzero(is_edge)
        passages, known = corpus.by_id.find(ids[edges[:-1]])
        starts, counts = edges[:-1][known], np.diff(edges)[known]
        return [
            cls(passages[a:b], counts[a:b], starts[a:b] - first, offsets[first:stop])
            for (a, b), (first, stop) in zip(
                pairwise(starts.searchsorted(bounds).tolist()), pairwise(bounds), strict=True
            )
        ]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(held := [each for each in parts if len(each.passages)]) < 2:
            return (held or parts)[0]
        earlier = accumulate((len(each.offsets) for each in held), initial=0)
        return cls(
            np.concatenate([each.passages for each in held]),
            np.concatenate([each.counts for each in held]),
            np.concatenate([each.starts + n for each, n in zip(held, earlier, strict=False)]),
            np.concatenate([each.offsets for each in held]),
        )

    def shifted(self, start: int) -> Self:
        """In a larger corpus, where the passages begin at `start`."""
        return replace(self, passages=self.passages + start)

    def moved(self, positions: Integers) -> Self:
        """In another corpus, given each passage's position there, or else -1."""
        passages = positions[self.passages]
        if (known := passages >= 0).all():
            return replace(self, passages=passages)
        return type(self)(passages[known], self.counts[known], self.starts[known], self.offsets)


def rarity(holders: int, total: int) -> float:
    """BM25's inverse document frequency; 0 for what nothing holds, so that typos weigh nothing."""
    return float(np.log1p(max(total - holders + 0.5, 0.5) / (holders + 0.5))) if holders else 0.0


@dataclass(frozen=True)
class Saturation:
    """BM25's diminishing return on repeats, and how far a text's length is held against it."""

    k1: float
    b: float

    def __call__(self, counts: Values | Integers, relative_lengths: Values) -> Values:
        return counts / (counts + self.k1 * (1 - self.b + self.b * relative_lengths))


# The textbook values for a passage. In a file, repeats keep telling what it is about for longer.
IN_PASSAGE = Saturation(k1=1.2, b=0.75)
IN_FILE = Saturation(k1=8.0, b=0.75)
IN_FILE_NAMES = Saturation(k1=2.0, b=0.5)
