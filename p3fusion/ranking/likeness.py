"""The code most like an example: by cosine, or by shared words. Each is 1 for an exact copy."""

from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np

from p3fusion.ranking.arrays import Values, greatest
from p3fusion.ranking.exact import Evidence
from p3fusion.ranking.hits import Hits
from p3fusion.ranking.library import Library
from p3fusion.ranking.postings import IN_PASSAGE, rarity
from p3fusion.ranking.presenting import Presenter
from p3fusion.ranking.scoring import distinct, rank_by_cosine
from p3fusion.ranking.search import Request
from p3fusion.ranking.terms import terms

# Bounds the work for a whole class; few functions have this many distinct terms.
_MAX_TERMS = 200


def alike(
    code: str,
    library: Library,
    cosines: Mapping[int, float],
    waiting: Collection[int],
    own: Collection[int],
    request: Request,
) -> Hits:
    """`cosines` holds the nearest chunks, `waiting` those with no vector, `own` the example's.

    Adding words to the cosine finds fewer translations, so hybrid mode uses them only to place the
    passages that have no vector yet.
    """
    corpus = library.corpus
    words = _shared_words(code, library)
    scores = np.where(words > 0, words, -np.inf)
    if request.mode != "keyword":
        by_words, scores = (
            greatest(scores, len(cosines) + request.limit),
            np.full(len(corpus), -np.inf),
        )
        near = corpus.passages_of(np.fromiter(cosines, np.int64))
        scores[near] = corpus.best_of_chunks(near, cosines)
        if request.mode == "hybrid":
            # Each takes the cosine that belongs to its place in the order by words.
            by_place = np.append(
                sorted(cosines.values(), reverse=True), words[by_words][len(cosines) :]
            )
            late = np.isin(by_words, corpus.passages_of(np.fromiter(waiting, np.int64)))
            scores[by_words[late]] = by_place[: len(by_words)][late]
    scores[corpus.passages_of(np.fromiter(own, np.int64))] = -np.inf
    found = np.flatnonzero(scores > -np.inf)
    ranked = rank_by_cosine(corpus, found, scores[found], words[found])
    presenter = Presenter(library, {}, Evidence(), cosines)
    return Hits(
        presenter.present(distinct(ranked, corpus, per_file=request.per_file), request.limit)
    )


def _shared_words(code: str, library: Library) -> Values:
    """Each passage's BM25, as a share of what the example itself would score."""
    corpus, counts = library.corpus, Counter(terms(code))
    shared, whole = np.zeros(len(corpus)), 0.0
    asked = list(counts)[: _MAX_TERMS if len(corpus) else 0]
    postings = library.postings(asked)
    for term in asked:
        found, count = postings[term], counts[term]
        weight = rarity(len(found.passages), len(corpus))
        own = IN_PASSAGE(np.array(count), np.array(counts.total() / corpus.mean_length))
        theirs = IN_PASSAGE(found.counts, corpus.relative_lengths[found.passages])
        shared[found.passages] += weight * np.minimum(theirs, own)
        whole += weight * float(own)
    return shared / (whole or 1)
