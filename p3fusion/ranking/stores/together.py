"""One ranking over the parts of a search."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Generic, Protocol, TypeVar

from p3fusion.ranking.gathering import Candidates, gather
from p3fusion.ranking.hits import Hit, Hits
from p3fusion.ranking.search import in_order, present
from p3fusion.ranking.stores.merged import Merged
from p3fusion.ranking.stores.parts import Part, Query, require_comparable

T_co = TypeVar("T_co", covariant=True)
# Each round brings up to date the records that the last one returned.
_ROUNDS = 4


class RecordStore(Protocol[T_co]):
    """Another program's store, which may have changed since it was last read."""

    def part(self, query: Query) -> Part: ...

    def fetch(self, chunk_ids: Sequence[int]) -> tuple[Mapping[int, T_co], bool]:
        """The records as the store has them now, and whether that is how they were ranked."""

    def reread(self) -> None:
        """Compare every record with the store's."""


@dataclass(frozen=True)
class Found(Generic[T_co]):
    """The best hits of our indexes, and the best records with their scores. Scores compare."""

    hits: Hits
    records: list[tuple[T_co, float]]


def search_together(
    query: Query, indexes: Sequence[Part], stores: Sequence[RecordStore[T_co]]
) -> Found[T_co]:
    for round_ in range(_ROUNDS + 1):
        parts = [*(store.part(query) for store in stores), *indexes]
        require_comparable(parts)
        library, meaning = parts[0].library, parts[0].meaning
        if indexes or parts[1:]:
            library = merged = Merged(parts)
            meaning = merged if any(part.meaning for part in parts) else None
        candidates = gather(query.question, library, meaning, query.request.limit)
        in_stores = sum(len(part.library.corpus) for part in parts[: len(stores)])
        best = dict(islice(_record_scores(candidates, query, in_stores), query.request.limit))
        fetched = [
            store.fetch([id_ // len(parts) for id_ in best if id_ % len(parts) == at])
            for at, store in enumerate(stores)
        ]
        behind = [store for store, (_, same) in zip(stores, fetched, strict=True) if not same]
        if not behind:
            break
        for store in behind if round_ == _ROUNDS - 1 else ():
            store.reread()
    records = [
        (record, score)
        for id_, score in best.items()
        if (record := fetched[id_ % len(parts)][0].get(id_ // len(parts))) is not None
    ]
    return Found(_hits(candidates, query, indexes) if indexes else Hits(), records)


def _record_scores(candidates: Candidates, query: Query, stop: int) -> Iterator[tuple[int, float]]:
    """By chunk id, best first: a record is as good as its best passage. They lie before `stop`."""
    corpus, seen = candidates.matches.corpus, set[int]()
    for each in in_order(candidates, query.request) if stop else ():
        file, row = corpus.files[corpus.file_of[each.passage]], corpus.rows[each.passage]
        if each.passage < stop and (id_ := int(file.chunk_ids[row["first_chunk"]])) not in seen:
            seen.add(id_)
            yield id_, each.score


def _hits(candidates: Candidates, query: Query, indexes: Sequence[Part]) -> Hits:
    library, request = candidates.matches.library, query.request
    assert isinstance(library, Merged)
    start = len(library.corpus) - sum(len(part.library.corpus) for part in indexes)
    ranked = (each for each in in_order(candidates, request) if each.passage >= start)

    def named(hit: Hit) -> Hit:
        folder = next(it.folder for it in indexes if hit.path.startswith(f"{it.folder}/"))
        return replace(hit, path=hit.path.removeprefix(f"{folder}/"), repository=folder)

    hits = present(ranked, candidates, library, request)
    return Hits(map(named, hits), doubtful=hits.doubtful)
