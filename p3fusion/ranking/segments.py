"""The occurrences of tokens, held in memory."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from p3fusion.ranking.arrays import Integers, spans
from p3fusion.ranking.postings import OFFSET_BITS


@dataclass(frozen=True)
class Segment:
    """Occurrences, each beside its token's number. Only what `of` gives can be searched."""

    numbers: NDArray[Any]
    occurrences: Integers

    @classmethod
    def read(
        cls, passage_ids: Integers, texts: Iterable[str], number: Callable[[str], int], dtype: type
    ) -> Self:
        """`texts` holds each passage's tokens."""
        tokens = [text.split() for text in texts]
        lengths = np.array([len(each) for each in tokens], np.int64)
        numbers: NDArray[Any] = np.fromiter(map(number, chain.from_iterable(tokens)), dtype)
        return cls(numbers, spans(passage_ids << OFFSET_BITS, lengths))

    @classmethod
    def of(cls, parts: Sequence[Self]) -> Self:
        numbers = np.concatenate([part.numbers for part in parts])
        order = np.argsort(numbers, kind="stable")
        return cls(numbers[order], np.concatenate([part.occurrences for part in parts])[order])

    def find(self, number: int) -> Integers:
        numbers, wanted = self.numbers, self.numbers.dtype.type(number)
        return self.occurrences[
            numbers.searchsorted(wanted) : numbers.searchsorted(wanted, "right")
        ]
