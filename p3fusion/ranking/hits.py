"""What a search answers."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Explanation:
    """`signals` holds the points that each signal gave; they add up to the hit's score.

    `similarities` holds the cosine to the query of the consensus and of each model alone. It is
    empty in keyword mode and for code that is not embedded yet.
    """

    signals: dict[str, float]
    similarities: dict[str, float]


@dataclass(frozen=True)
class Hit:
    """A definition, or a section of other text. `text` is exactly its lines, counted from 1.

    `line` matches best. A `partial` hit's definition goes on beyond it; if that starts above the
    hit, `signature` is its heading. A `stale` hit is text that its file no longer holds, so its
    lines are those of the last ingest. `repository` is set where several are searched.
    """

    path: str
    start_line: int
    end_line: int
    language: str
    symbol: str
    score: float
    text: str
    cell: int | None = None
    stale: bool = False
    explanation: Explanation | None = None
    line: int = 0
    partial: bool = False
    signature: str | None = None
    repository: str | None = None


class Hits(list[Hit]):
    """Hits, best first. They are `doubtful` if none of them is likely to be right."""

    def __init__(self, hits: Iterable[Hit] = (), *, doubtful: bool = False) -> None:
        super().__init__(hits)
        self.doubtful = doubtful
