"""From a query to its hits."""

from functools import partial

from p3fusion.embedding.embedder import P3Embedder
from p3fusion.index.query import Hit, Query
from p3fusion.index.searching.keyword_reader import corpus_of, read_postings
from p3fusion.index.searching.probe import Probe
from p3fusion.index.storage.catalog import Catalog
from p3fusion.index.storage.store import Nearest
from p3fusion.ranking import Explanation
from p3fusion.ranking.corpus import Corpus
from p3fusion.ranking.question import Question
from p3fusion.ranking.scores import Ranked, Scores
from p3fusion.ranking.signals import WordSignals

# How many of the nearest vectors count as evidence.
NEIGHBOURS = 100


def search(query: Query, catalog: Catalog, store: Nearest, embedder: P3Embedder) -> list[Hit]:
    """Keyword mode touches neither the store nor the embedder."""
    probe = None if query.mode == "keyword" else Probe(query, catalog, embedder)
    if probe and query.mode == "dense":
        cosines = store.nearest(probe.vector, query.limit, query.scope)
        ranked = [Ranked(chunk_id, {"meaning": cosine}) for chunk_id, cosine in cosines.items()]
        return _hits(ranked, query, catalog, probe)

    corpus = corpus_of(catalog, query.scope)
    if corpus is None:
        return []
    words = WordSignals(Question.of(query.text), corpus, partial(read_postings, catalog.db, corpus))
    scores = Scores(corpus, words.all())
    if probe:
        cosines = store.nearest(probe.vector, max(NEIGHBOURS, query.limit), query.scope)
        scores.add_meaning(cosines, _waiting(catalog, corpus))
        if query.steering:
            candidates = [each.chunk_id for each in scores.best(NEIGHBOURS)]
            scores.add_steering(probe.along(query.steering.offset, [*candidates, *cosines]))
    return _hits(scores.best(query.limit), query, catalog, probe)


def _hits(ranked: list[Ranked], query: Query, catalog: Catalog, probe: Probe | None) -> list[Hit]:
    entries = catalog.entries(each.chunk_id for each in ranked)
    similarities = probe.similarities(entries) if probe and query.explain else {}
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


def _waiting(catalog: Catalog, corpus: Corpus) -> frozenset[int]:
    coverage = catalog.coverage()
    return catalog.waiting(corpus.ids.tolist() if coverage.embedded < coverage.chunks else [])
