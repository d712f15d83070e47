"""What a search asks and what it answers."""

from dataclasses import dataclass, field
from typing import Literal, Protocol, get_args

from p3fusion.embedding.settings import Settings
from p3fusion.errors import P3Error
from p3fusion.fusion.vectors import Vectors
from p3fusion.index.scope import Scope
from p3fusion.ranking import Explanation

Mode = Literal["hybrid", "dense", "keyword"]

# Room for a pasted stack trace or a long function.
MAX_QUERY_LENGTH = 20_000
MAX_RESULTS = 1_000


class Steering(Protocol):
    """A tilt of a search, as `p3fusion.diagnostics.steer_by` gives."""

    @property
    def offset(self) -> Vectors:
        """A chunk's vector times this is added to its score."""

    def apply(self, query: Vectors, settings: Settings) -> Vectors:
        """The query's unit vector, moved."""


@dataclass(frozen=True)
class Query:
    """A question, and where and how to look."""

    text: str
    limit: int = 10
    mode: Mode = "hybrid"
    scope: Scope = field(default_factory=Scope)
    explain: bool = False
    steering: Steering | None = None

    def __post_init__(self) -> None:
        if not self.text.strip():
            raise P3Error("the query is empty. Describe the code to find, or name a symbol.")
        if len(self.text) > MAX_QUERY_LENGTH:
            raise P3Error(
                f"the query has {len(self.text):,} characters; the limit is {MAX_QUERY_LENGTH:,}."
            )
        if not 1 <= self.limit <= MAX_RESULTS:
            raise P3Error(f"ask for 1 to {MAX_RESULTS:,} results, not {self.limit:,}.")
        if self.mode not in get_args(Mode):
            raise P3Error(f'there is no mode "{self.mode}". Use {", ".join(get_args(Mode))}.')
        if self.steering and self.mode == "keyword":
            raise P3Error("steering moves the query's vector, and keyword mode uses none.")
        # Undecodable bytes on a command line arrive as surrogates, which no tokenizer accepts.
        object.__setattr__(self, "text", self.text.encode(errors="replace").decode())


@dataclass(frozen=True)
class Hit:
    """One result. Lines count from 1 and include both ends; `path` is relative to the tree.

    A `stale` hit is text that its file no longer holds, so its lines are those of the last ingest.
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
