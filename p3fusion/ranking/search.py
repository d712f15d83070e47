"""A search, over any store."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, get_args

from p3fusion.errors import P3Error
from p3fusion.ranking.doubt import is_doubtful
from p3fusion.ranking.gathering import Candidates, gather
from p3fusion.ranking.hits import Hits
from p3fusion.ranking.library import Library, Meaning
from p3fusion.ranking.presenting import Presenter
from p3fusion.ranking.question import Question
from p3fusion.ranking.scoring import Ranked, distinct, rank, rank_by_cosine

Mode = Literal["hybrid", "dense", "keyword"]

MAX_RESULTS = 1_000


@dataclass(frozen=True)
class Request:
    """How many hits are wanted, and of what kind. `per_file` keeps each file's best."""

    limit: int = 10
    mode: Mode = "hybrid"
    per_file: bool = False
    explain: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.limit <= MAX_RESULTS:
            raise P3Error(f"ask for 1 to {MAX_RESULTS:,} results, not {self.limit:,}.")
        if self.mode not in get_args(Mode):
            raise P3Error(f'there is no mode "{self.mode}". Use {", ".join(get_args(Mode))}.')


def search(
    question: Question,
    library: Library,
    meaning: Meaning | None,
    request: Request,
    on_candidates: Callable[[Candidates], None] = lambda _: None,
) -> Hits:
    """The hits for a question that `Question.read` gave. Keyword mode has no `meaning`."""
    candidates = gather(question, library, meaning, request.limit)
    on_candidates(candidates)
    ranked = in_order(candidates, request)
    return present(ranked, candidates, meaning, request)


def in_order(candidates: Candidates, request: Request) -> Iterator[Ranked]:
    """The passages to present, best first."""
    corpus, cosines = candidates.matches.corpus, candidates.cosines
    if request.mode == "dense" and cosines is not None:
        ranked = rank_by_cosine(corpus, candidates.passages, cosines, candidates.signals["words"])
    else:
        ranked = rank(candidates, per_file=request.per_file)
    return distinct(ranked, corpus, per_file=request.per_file)


def present(
    ranked: Iterable[Ranked], candidates: Candidates, meaning: Meaning | None, request: Request
) -> Hits:
    """The first of the ranked candidates as hits, and whether to believe them."""
    matches = candidates.matches
    presenter = Presenter(
        matches.library, matches.weights, candidates.evidence, candidates.chunk_cosines
    )
    hits = presenter.present(ranked, request.limit, meaning, explain=request.explain)
    return Hits(hits, doubtful=is_doubtful(candidates))
