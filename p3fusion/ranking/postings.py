"""Where a token occurs, and what BM25 makes of that."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from p3fusion.ranking.arrays import Integers, Values
from p3fusion.ranking.corpus import Corpus

# An occurrence is one number: its passage's id, above its offset in the passage.
OFFSET_BITS = 22


@dataclass(frozen=True)
class Postings:
    """The positions of the passages that hold a token, how often each does, and at what offsets."""

    passages: Integers
    counts: Integers
    offsets: Integers

    @classmethod
    def of(cls, occurrences: Integers, corpus: Corpus) -> Self:
        """Those of the ascending occurrences that lie in the corpus."""
        ids = occurrences >> OFFSET_BITS
        starts = np.flatnonzero(np.diff(ids, prepend=-1))
        counts = np.diff(starts, append=len(ids))
        passages, known = corpus.by_id.find(ids[starts])
        offsets = occurrences[np.repeat(known, counts)] & ((1 << OFFSET_BITS) - 1)
        return cls(passages, counts[known], offsets)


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
