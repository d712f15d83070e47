"""One ingest, from the checks before it to the tidying after it."""

import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from p3fusion.embedding.embedder import P3Embedder
from p3fusion.embedding.options import ModelOptions
from p3fusion.embedding.settings import Settings
from p3fusion.index.choice import require_same_models
from p3fusion.index.ingesting.calibration import recalibrate
from p3fusion.index.ingesting.pipeline import embed_and_store
from p3fusion.index.ingesting.scanning import Scan
from p3fusion.index.progress import Observer
from p3fusion.index.scope import Scope
from p3fusion.index.storage.catalog import Catalog, File
from p3fusion.index.storage.home import Home
from p3fusion.index.storage.manifest import Manifest
from p3fusion.index.storage.replica import Replica
from p3fusion.index.storage.store import VectorStore
from p3fusion.source import Rules

# Deleting frees no disk and frays the graph, so a collection is filled anew once it has lost as
# many records as it holds. A tiny one waits for this many.
_LEAST_CHURN = 200
# Raised when files are screened or cut differently, so that existing indexes read theirs again.
_READER = 2


@dataclass(frozen=True)
class IngestReport:
    """What the index holds now, and what this ingest did.

    `changed` and `removed` count files, `skipped` counts them by reason, and `embedded` counts the
    texts that the models read. `calibration` tells the outcome if one was fitted.
    """

    files: int
    chunks: int
    skipped: dict[str, int]
    changed: int
    removed: int
    embedded: int
    seconds: float
    calibration: str | None


@dataclass(frozen=True)
class Options:
    """As `CodeIndex.ingest` describes them."""

    keyword_only: bool
    rebuild: bool
    ray: str | None


@dataclass(frozen=True)
class Ingest:
    """The caller holds the writer's lock."""

    home: Home
    catalog: Catalog
    store: VectorStore
    choice: ModelOptions
    options: Options
    observer: Observer

    def run(self, root: Path, rules: Rules) -> IngestReport:
        started = time.monotonic()
        catalog, replica = self.catalog, Replica(self.catalog, self.store)
        stored = None if catalog.is_blank() else catalog.recovered_settings()
        embedder = self._embedder(stored)
        settings = embedder.settings
        differs = stored is not None and stored.fingerprint != settings.fingerprint
        had_collection = catalog.stamp is not None
        switching = had_collection and (differs or self.options.rebuild)
        # The collection in use keeps its settings until its successor is full.
        recorded = stored if stored and switching else settings
        scan = self._begin(
            root, Manifest(recorded, rules, self.home.name_of(root), self.home.writer)
        )
        if differs or self.choice.calibration:
            catalog.set(calibration_settled=bool(self.choice.calibration))

        # Reading is far quicker than embedding, and the first answers wait for it alone.
        scan.apply(catalog, self.observer)
        embedded = 0
        if not self.options.keyword_only:
            embedded = embed_and_store(
                catalog,
                self.store,
                embedder,
                self.observer,
                ray=self.options.ray,
                switching=switching,
            )
        # Both databases keep deleted text in their free pages until they are written anew.
        erasing = self.options.rebuild or catalog.get("withdrawn")
        worn = catalog.get("churn") > max(_LEAST_CHURN, catalog.coverage().chunks)
        if switching or worn or (erasing and had_collection and self.store.folder):
            replica.switch(settings, self.observer)
        if erasing:
            catalog.compact()
        if not replica.is_settled():
            replica.flush(self.observer)
        calibration = self._calibrate_once(embedder)
        if scan.touched or scan.gone:
            with catalog.transaction():
                catalog.trim()
        return IngestReport(
            files=len(catalog.paths(Scope())),
            chunks=catalog.coverage().chunks,
            skipped=dict(Counter(skipped.reason for skipped in catalog.skipped())),
            changed=scan.changed,
            removed=scan.removed,
            embedded=embedded,
            seconds=time.monotonic() - started,
            calibration=calibration,
        )

    def _embedder(self, stored: Settings | None) -> P3Embedder:
        """The embedder to go on with, once it is clear that it can replace the index's own."""
        afresh = self.options.rebuild and self.choice.names_models
        embedder = P3Embedder.from_settings(
            Settings.chosen(self.choice, None if afresh else stored)
        )
        if stored and not (self.options.rebuild or self.catalog.vectors.is_empty()):
            require_same_models(stored, embedder.settings, self.store.address)
        if self.choice.calibration:
            _ = embedder.calibration  # refuses one that was fitted to other models
        local = not (self.options.keyword_only or self.options.ray)
        if stored and local and not stored.same_models(embedder.settings):
            embedder.load()
        return embedder

    def _begin(self, root: Path, manifest: Manifest) -> Scan:
        """Walk the tree, and record `manifest` only if there is something to index."""
        catalog = self.catalog
        old = None if catalog.is_blank() else catalog.manifest
        known = catalog.files()
        same_reading = old and old.rules == manifest.rules and catalog.get("reader") == _READER
        reread = self.options.rebuild or not same_reading
        if reread:
            known = {path: File(path, skipped=file.skipped) for path, file in known.items()}
        scan = Scan(root, manifest.rules, known, self.store.folder)
        if scan.touched or scan.gone or reread:
            scan.require_something()
        if reread or (old and old.dumps() != manifest.dumps()):
            with catalog.transaction():
                catalog.adopt(manifest)
                catalog.set(reading=bool(scan.touched), reader=_READER)
                for file in known.values() if reread else ():
                    catalog.note_file(file)
        return scan

    def _calibrate_once(self, embedder: P3Embedder) -> str | None:
        settled = embedder.settings.calibration or self.catalog.get("calibration_settled")
        if settled or self.options.keyword_only:
            return None
        from p3fusion.training.calibrating import TooLittleData

        with suppress(TooLittleData):
            return recalibrate(self.catalog, self.store, embedder, self.observer).summary
        self.catalog.set(calibration_settled=True)
        return None
