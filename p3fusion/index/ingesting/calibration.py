"""Fitting a calibration to an index's own code."""

from __future__ import annotations

import logging
import sqlite3
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from p3fusion.embedding.embedder import P3Embedder
from p3fusion.fusion.vectors import Members
from p3fusion.index.ingesting.embedding_stage import EmbeddingStage
from p3fusion.index.progress import Observer
from p3fusion.index.storage.catalog import Catalog
from p3fusion.index.storage.store import VectorStore
from p3fusion.index.storage.sync import StoreSync
from p3fusion.training.doc_pairs import DocPair, mine_pairs

if TYPE_CHECKING:
    from p3fusion.training.calibrating import CalibrationOutcome

log = logging.getLogger(__name__)

# Many times the width of any member, which is what an alignment needs.
_MAX_DOCUMENTS = 20_000


def doc_pairs(catalog: Catalog, limit: int | None) -> list[DocPair]:
    """Up to `limit` distinct pairs. Ordering by hash makes them a fair, repeatable sample."""
    return list(islice((p for each in catalog.defining_texts() for p in mine_pairs(*each)), limit))


def member_vectors(catalog: Catalog, embedder: P3Embedder, limit: int | None) -> Members:
    """Both members' vectors of `catalog.sample(limit)`, computing those that it lacks."""
    ids = catalog.sample(limit)
    found = catalog.vectors.members(ids, embedder.settings)
    if missing := catalog.entries(set(ids) - found.keys()):
        texts = [entry.chunk.embedded_text for entry in missing.values()]
        found.update(zip(missing, np.stack(embedder.embed_members(texts), axis=1), strict=True))
        with suppress(sqlite3.OperationalError), catalog.transaction():  # it may be read-only
            members = {entry.content_hash: found[id_] for id_, entry in missing.items()}
            catalog.vectors.add_members(members, embedder.settings)
    first, second = np.stack([found[id_] for id_ in ids if id_ in found], axis=1)
    return first, second


def recalibrate(
    catalog: Catalog, store: VectorStore, embedder: P3Embedder, observer: Observer
) -> CalibrationOutcome:
    """Fit, and switch to the result if it is better. The caller holds the writer's lock."""
    from p3fusion.training import calibrating

    pairs = doc_pairs(catalog, calibrating.MAX_PAIRS)
    documents = None
    # With fewer, `calibrate` refuses, and nothing need be embedded to learn that.
    if len(pairs) >= calibrating.MIN_PAIRS:
        log.info("Fitting a calibration to %d documented functions.", len(pairs))
        lacking = catalog.vectors.lacking(embedder.settings, members=True)
        both = P3Embedder.from_settings(embedder.settings.with_calibration(None))
        with EmbeddingStage(catalog, None, both, observer) as stage:
            stage.embed(lacking)
        documents = member_vectors(catalog, embedder, _MAX_DOCUMENTS)
    outcome = calibrating.calibrate(embedder, documents=documents, pairs=pairs)
    if outcome.applied:
        StoreSync(catalog, store).refill(outcome.settings, observer)
    catalog.state.calibration_settled = True
    return outcome
