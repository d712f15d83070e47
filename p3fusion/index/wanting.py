"""Telling an ingest what a search would have liked to have vectors for."""

from itertools import islice

import numpy as np

from p3fusion.index.search import CatalogLibrary
from p3fusion.index.storage.catalog import Catalog
from p3fusion.ranking import Question
from p3fusion.ranking.gathering import Candidates, gather
from p3fusion.ranking.scoring import rank

# Vectors seldom lift a candidate from further down into the first hits.
_MOST_WANTED = 200


def wanted_chunks(candidates: Candidates) -> list[int]:
    """The chunks of the best candidates, best first."""
    best = islice(rank(candidates, per_file=False), _MOST_WANTED)
    ids, _ = candidates.matches.corpus.chunks_of(np.array([r.passage for r in best], np.int64))
    return list(dict.fromkeys(ids.tolist()))[:_MOST_WANTED]


def want(catalog: Catalog, candidates: Candidates) -> None:
    if catalog.awaits_vectors() and len(candidates.passages):
        catalog.wanted.add(wanted_chunks(candidates))


def want_answers_to(question: Question, library: CatalogLibrary) -> None:
    """For a search whose own candidates come from several indexes."""
    if library.catalog.awaits_vectors():
        want(library.catalog, gather(question, library, None, 1))
