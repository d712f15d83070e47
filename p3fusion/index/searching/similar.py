"""From an example to the code most like it."""

from collections import Counter

import numpy as np

from p3fusion.embedding.embedder import P3Embedder
from p3fusion.fusion.vectors import Vectors
from p3fusion.index.query import Hit, Query
from p3fusion.index.scope import Scope
from p3fusion.index.searching.example import Example
from p3fusion.index.searching.keyword_reader import corpus_of, read_postings
from p3fusion.index.storage.catalog import Catalog
from p3fusion.index.storage.store import Nearest
from p3fusion.ranking.postings import rarity
from p3fusion.ranking.signals import IN_CHUNK
from p3fusion.ranking.terms import terms

# Bounds the work for a whole class; few functions have this many distinct terms.
_MAX_TERMS = 200


def similar(
    query: Query, catalog: Catalog, store: Nearest, embedder: P3Embedder, example: Example
) -> list[Hit]:
    """By cosine, or in keyword mode by shared words. Each is 1 for an exact copy.

    Adding words to the cosine finds fewer translations, so hybrid mode uses them only to place the
    chunks that have no vector yet.
    """
    limit = query.limit + len(example.own)
    if query.mode == "keyword":
        scores = _by_words(example, catalog, query.scope, limit)
    else:
        scores = store.nearest(_vector(example, catalog, embedder), limit, query.scope)
        coverage = catalog.coverage()
        if query.mode == "hybrid" and coverage.embedded < coverage.chunks:
            by_words = _by_words(example, catalog, query.scope, limit)
            waiting = catalog.waiting(by_words)
            # Each takes the cosine that belongs to its place in the order by words.
            cosines = [*scores.values(), *list(by_words.values())[len(scores) :]]
            scores |= {id_: cosines[at] for at, id_ in enumerate(by_words) if id_ in waiting}
    entries = catalog.entries(scores.keys() - example.own.keys())
    best = sorted(entries, key=lambda id_: (-scores[id_], entries[id_].position()))
    return [entries[id_].hit(scores[id_]) for id_ in best[: query.limit]]


def _vector(example: Example, catalog: Catalog, embedder: P3Embedder) -> Vectors:
    """Most definitions are a chunk, whose stored vector spares loading the models."""
    same = [id_ for id_, each in example.own.items() if each.chunk.embedded_text == example.text]
    stored = list(catalog.vectors.fused(same, embedder).values())
    vector: Vectors = (stored or embedder.embed_documents([example.text]))[0]
    return vector


def _by_words(example: Example, catalog: Catalog, scope: Scope, limit: int) -> dict[int, float]:
    """The best chunks by BM25, each with its share of what the example itself would score."""
    corpus = corpus_of(catalog, scope)
    if corpus is None:
        return {}
    counts = Counter(terms(example.chunk.text))
    mean = corpus.lengths.mean()
    shared, whole = np.zeros(len(corpus.ids)), 0.0
    for term, count in list(counts.items())[:_MAX_TERMS]:
        found = read_postings(catalog.db, corpus, term)
        weight = rarity(len(found.chunks), len(corpus.ids))
        own = IN_CHUNK(np.array(count), counts.total() / mean)
        theirs = IN_CHUNK(found.counts, corpus.lengths[found.chunks] / mean)
        shared[found.chunks] += weight * np.minimum(theirs, own)
        whole += weight * float(own)
    best = np.argsort(-shared, kind="stable")[:limit]
    return {int(corpus.ids[at]): float(shared[at] / whole) for at in best if shared[at] > 0}
