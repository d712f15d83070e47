"""What a search asks of each store, and what each brings to it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from p3fusion.errors import P3Error
from p3fusion.ranking.arrays import Vectors
from p3fusion.ranking.gathering import nearest_for
from p3fusion.ranking.library import Library, Meaning
from p3fusion.ranking.question import Question
from p3fusion.ranking.search import Request

Embed = Callable[[list[str]], Any]
# Two runs of one model, or of one service, agree at least this well.
_SAME_COSINE = 0.999


@dataclass(frozen=True)
class Query:
    """`wordings` are embedded in place of the question, and `vector` spares even that."""

    question: Question
    request: Request
    wordings: Sequence[str] = ()
    vector: Sequence[float] | None = None
    _embedded: dict[object, dict[str, Vectors]] = field(default_factory=dict)

    @property
    def depth(self) -> int:
        """How many of the nearest chunks a search looks at."""
        return nearest_for(self.request.limit)

    def views(self, embed: Embed, model: object) -> dict[str, Vectors]:
        """The vector of each of the question's views. Stores with one `model` share them."""
        if model not in self._embedded:
            texts = {view: [text] for view, text in self.question.views.items()}
            others = [Question.read(it).views["meaning"] for it in self.wordings if it.strip()]
            texts["meaning"] = others or texts["meaning"]
            given = {} if self.vector is None else {"meaning": np.asarray(self.vector, np.float32)}
            self._embedded[model] = {
                view: given[view] if view in given else np.mean(embed(own), 0, np.float32)
                for view, own in texts.items()
            }
        return self._embedded[model]


@dataclass(frozen=True)
class Space:
    """What a store makes of the question, and how it measures from there."""

    vector: Vectors
    measure: str = "cosine"

    def difference(self, other: "Space") -> str | None:
        """Why their similarities do not compare, if they do not."""
        ours, theirs = self.vector, other.vector
        if len(ours) != len(theirs):
            return f"their vectors have {len(ours)} and {len(theirs)} dimensions"
        lengths = np.linalg.norm([ours, theirs], axis=1)
        if ours @ theirs < _SAME_COSINE * lengths.prod():
            return "they were embedded by different models"
        measures = {self.measure, other.measure}
        # Between unit vectors these three are one.
        alike = measures <= {"cosine", "l2", "ip"} and np.allclose(lengths, 1, atol=0.01)
        return None if alike or len(measures) == 1 else f"they measure by {sorted(measures)}"


@dataclass(frozen=True)
class Part:
    """One store's share of a search. An index of ours has a `folder`; others hold records."""

    name: str
    library: Library
    meaning: Meaning | None = None
    space: Space | None = None
    folder: str | None = None


@dataclass(frozen=True)
class ListedMeaning:
    """The `Meaning` of a store that tells only its nearest chunks, for each view.

    All others count as lying at the end of that list, where meaning gives next to nothing anyway.
    """

    similarity: Mapping[str, Mapping[int, float]]

    def nearest(self, limit: int) -> set[int]:
        return {chunk_id for listed in self.similarity.values() for chunk_id in listed}

    def cosines(self, ids: Collection[int]) -> dict[str, dict[int, float]]:
        ends = {view: min(own.values(), default=0.0) for view, own in self.similarity.items()}
        return {
            view: {id_: own.get(id_, ends[view] - 1e-6) for id_ in ids}
            for view, own in self.similarity.items()
        }

    def similarities(self, chunk_id: int) -> dict[str, float]:
        return {}


def require_comparable(parts: Sequence[Part]) -> None:
    spaces = [(part.name, part.space) for part in parts if part.space]
    for name, space in spaces[1:]:
        if difference := spaces[0][1].difference(space):
            raise P3Error(
                f"the scores of {spaces[0][0]} and {name} cannot be merged: {difference}.\n"
                "Embed both alike, or search in keyword mode."
            )
