"""Comparing a question's vectors with a store's."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from p3fusion.ranking.arrays import Vectors


@dataclass(frozen=True)
class VectorMeaning:
    """A `Meaning` for any store that finds the nearest chunks and gives a chunk's unit vector.

    `views` holds the unit vector of each of the question's views, and any "steering" direction.
    """

    views: Mapping[str, Vectors]
    find: Callable[[Vectors, int], Iterable[int]]
    stored: Callable[[Collection[int]], Mapping[int, Vectors]]
    similarities: Callable[[int], dict[str, float]] = lambda _: {}

    def nearest(self, limit: int) -> set[int]:
        asked = (vector for view, vector in self.views.items() if view != "steering")
        return {chunk_id for vector in asked for chunk_id in self.find(vector, limit)}

    def cosines(self, ids: Collection[int]) -> dict[str, dict[int, float]]:
        stored = self.stored(ids)
        vectors = np.array(list(stored.values()))
        return {
            view: dict(zip(stored, (vectors @ vector).tolist(), strict=True)) if stored else {}
            for view, vector in self.views.items()
        }
