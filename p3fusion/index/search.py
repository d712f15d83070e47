"""From a query to its hits."""

from collections import defaultdict
from collections.abc import Collection
from functools import partial

import numpy as np

from p3fusion.fusion import unit_rows
from p3fusion.fusion.vectors import Vectors
from p3fusion.index.dense import DenseSearch
from p3fusion.index.query import Hit, Query
from p3fusion.index.storage.catalog import Catalog
from p3fusion.index.storage.keywords import read_corpus, read_postings
from p3fusion.ranking import Explanation
from p3fusion.ranking.question import Question
from p3fusion.ranking.scores import Ranked, Scores
from p3fusion.ranking.signals import WordSignals

# How many of the nearest vectors count as evidence.
NEIGHBOURS = 100


class QueryVectors:
    """Runs each model once on the query. `vector` is the consensus, after any steering."""

    def __init__(self, query: Query, dense: DenseSearch) -> None:
        self._dense = dense
        first, second = dense.embedder.embed_members([query.text], role="query")
        self._members = np.concatenate([first, second])
        self.vector: Vectors = dense.embedder.fuse(first, second)[0]
        if query.steering:
            self.vector = query.steering.apply(self.vector, dense.embedder.settings)

    def along(self, direction: Vectors, ids: Collection[int]) -> dict[int, float]:
        """How far the vector of each embedded chunk reaches in `direction`."""
        return {id_: float(vector @ direction) for id_, vector in self._dense.fused(ids).items()}

    def similarities(self, ids: Collection[int]) -> dict[int, dict[str, float]]:
        """Each embedded chunk's cosine to the query: by the consensus, and by each model alone."""
        names = self._dense.embedder.settings.names
        found: defaultdict[int, dict[str, float]] = defaultdict(dict)
        for chunk_id, cosine in self.along(self.vector, ids).items():
            found[chunk_id]["consensus"] = cosine
        for chunk_id, members in self._dense.members(ids).items():
            cosines = np.vecdot(unit_rows(members), unit_rows(self._members))
            found[chunk_id].update(zip(names, cosines.tolist(), strict=True))
        return found


def search(query: Query, catalog: Catalog, dense: DenseSearch) -> list[Hit]:
    """Keyword mode touches neither the store nor the models."""
    vectors = None if query.mode == "keyword" else QueryVectors(query, dense)
    if vectors and query.mode == "dense":
        cosines = dense.nearest(vectors.vector, query.limit, query.scope)
        ranked = [Ranked(chunk_id, {"meaning": cosine}) for chunk_id, cosine in cosines.items()]
        return _present(ranked, query, catalog, vectors)

    question = Question.of(query.text)
    corpus = catalog.cached(read_corpus, query.scope)
    if corpus is None:
        return []
    words = WordSignals(question, corpus, partial(read_postings, catalog.db, corpus))
    scores = Scores(corpus, words.all())
    if vectors:
        cosines = dense.nearest(vectors.vector, max(NEIGHBOURS, query.limit), query.scope)
        scores.add_meaning(cosines, catalog.waiting())
        if query.steering:
            candidates = [each.chunk_id for each in scores.best(NEIGHBOURS)]
            scores.add_steering(vectors.along(query.steering.offset, [*candidates, *cosines]))
    return _present(scores.best(query.limit), query, catalog, vectors)


def _present(
    ranked: list[Ranked], query: Query, catalog: Catalog, vectors: QueryVectors | None
) -> list[Hit]:
    entries = catalog.entries(each.chunk_id for each in ranked)
    similarities = vectors.similarities(entries) if vectors and query.explain else {}
    return [
        entries[each.chunk_id].hit(
            each.score,
            Explanation(each.points, similarities.get(each.chunk_id, {}))
            if query.explain
            else None,
        )
        for each in ranked
        if each.chunk_id in entries
    ]
