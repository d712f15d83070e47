"""One ingest, from the checks before it to the tidying after it."""

import time
from contextlib import suppress
from dataclasses import dataclass

from p3fusion.embedding.embedder import P3Embedder
from p3fusion.embedding.settings import Settings
from p3fusion.index.ingesting.calibration import recalibrate
from p3fusion.index.ingesting.embedding_stage import EmbeddingStage
from p3fusion.index.ingesting.loading import ModelLoading
from p3fusion.index.ingesting.scanning import Scan
from p3fusion.index.ingesting.worktrees import Worktrees
from p3fusion.index.models import IndexModels
from p3fusion.index.progress import Observer, Progress
from p3fusion.index.storage import packing
from p3fusion.index.storage.catalog import Catalog, File
from p3fusion.index.storage.manifest import Manifest
from p3fusion.index.storage.store import VectorStore
from p3fusion.index.storage.sync import StoreSync
from p3fusion.index.tree import Tree
from p3fusion.source import Subtree

# Deleting frees no disk and frays the graph, so a collection is filled anew once it has lost as
# many records as it holds. A tiny one waits for this many.
_LEAST_CHURN = 200
# Raised when files are screened or cut differently, so that existing indexes read theirs again.
_CHUNKER_VERSION = 4


@dataclass(frozen=True)
class IngestReport:
    """What the index holds now, and what this ingest did.

    `changed` and `removed` count files, `skipped` counts them by reason, and `embedded` counts the
    texts that the models read. `calibration` tells the outcome if one was fitted. `code_pages` has
    the files whose encoding was guessed.
    """

    files: int
    chunks: int
    skipped: dict[str, int]
    changed: int
    removed: int
    embedded: int
    seconds: float
    calibration: str | None
    code_pages: dict[str, str]


@dataclass(frozen=True)
class Ingest:
    """Brings the catalogue and the store up to date with a tree.

    The caller holds the writer's lock. The options are as `CodeIndex.ingest` describes them.
    """

    catalog: Catalog
    store: VectorStore
    models: IndexModels
    observer: Observer
    keyword_only: bool
    embed: bool
    create: bool
    rebuild: bool
    ray: str | None

    def run(self, tree: Tree, only: Subtree | None) -> IngestReport:
        started = time.monotonic()
        catalog, state, sync = self.catalog, self.catalog.state, StoreSync(self.catalog, self.store)
        stored = None if catalog.is_blank() else catalog.recovered_settings()
        worktrees = Worktrees(tree.root, self.store.directory)
        inherited = None if stored else worktrees.inherit(self.models.options, catalog)
        embedder = self._embedder(stored, inherited)
        settings = embedder.settings
        differs = stored is not None and stored.fingerprint != settings.fingerprint
        switching = catalog.stamp is not None and (differs or self.rebuild)
        # The collection in use keeps its settings until its successor is full.
        scan = self._begin(tree, only, stored if stored and switching else settings)
        if differs or self.models.options.calibration:
            state.calibration_settled = bool(self.models.options.calibration)

        # While switching, no vector goes to the collection in use.
        store = None if switching else self.store
        with EmbeddingStage(catalog, store, embedder, self._observe, self.ray) as stage:
            self._read(scan, stage if self.embed and not (stored or inherited) else None)
            lacking = self._lacking(settings, worktrees, switching) if self.embed else []
            if lacking and state.withdrawn and not state.erased_at:
                # What may be a secret does not wait for models that take hours, or fail.
                sync.flush(self._observe)
                sync.erase()
            embedded = stage.embed(lacking)
        worn = state.churn > max(_LEAST_CHURN, state.chunks)
        if switching or worn or (state.needs_refill and catalog.stamp):
            sync.refill(settings, self._observe)
        sync.flush(self._observe)
        if not catalog.awaits_vectors():
            catalog.wanted.clear()
        sync.erase()
        calibration = self._calibrate_once(embedder) if self.embed else None
        if scan.touched or scan.gone:
            with catalog.transaction():
                catalog.trim(keep_spare=not self.rebuild)
        return IngestReport(
            files=catalog.file_count(),
            chunks=state.chunks,
            skipped=catalog.skipped(),
            changed=scan.changed,
            removed=scan.removed,
            embedded=embedded,
            seconds=time.monotonic() - started,
            calibration=calibration,
            code_pages=catalog.code_pages(),
        )

    def _embedder(self, stored: Settings | None, inherited: Settings | None) -> P3Embedder:
        """The embedder to go on with, once it is clear that it can replace the index's own."""
        options = self.models.options
        afresh = self.rebuild and options.names_models
        earlier = inherited or (None if afresh else stored)
        embedder = P3Embedder.from_settings(Settings.chosen(options, earlier))
        if stored and not (self.rebuild or self.catalog.vectors.is_empty()):
            self.models.require_same_models(stored, embedder.settings)
        if options.calibration:
            _ = embedder.calibration  # refuses one that was fitted to other models
        if stored and self.embed and not self.ray and not stored.same_models(embedder.settings):
            ModelLoading(embedder).finish(self._observe)
        return embedder

    def _begin(self, tree: Tree, only: Subtree | None, settings: Settings) -> Scan:
        """Walk the tree, and record the new manifest only if there is something to index."""
        catalog, state, directory = self.catalog, self.catalog.state, self.store.directory
        root = directory.name_of(tree.root)
        manifest = Manifest(settings, tree.rules, root, directory.writer, _CHUNKER_VERSION)
        old = None if catalog.is_blank() else catalog.manifest
        renewed = old is not None and (self.rebuild or old.chunker != _CHUNKER_VERSION)
        reread = renewed or old is None or old.rules != tree.rules
        if reread or state.reading or (old and old.root != root):
            only = None
        known = catalog.files(only)
        if reread:
            known = {path: File(path, skipped=file.skipped) for path, file in known.items()}
        scan = Scan(tree, known, only)
        if scan.touched or scan.gone or reread:
            scan.require_something()
        with catalog.transaction():
            if state.manifest != manifest.dumps():
                catalog.adopt(manifest)
            for file in known.values() if reread else ():
                catalog.note_file(file)
            state.reading, state.keyword_only = bool(scan.touched), self.keyword_only
            if renewed:
                # What is masked today was stored then, and a server's log keeps it till a refill.
                state.withdrawn, state.erased_at, state.needs_refill = True, 0, True
        return scan

    def _read(self, scan: Scan, beside: EmbeddingStage | None) -> None:
        """Reading is far quicker than embedding, and the first answers wait for it alone."""

        def observe(progress: Progress) -> None:
            self._observe(progress)
            if beside:
                beside.beside_reading()

        scan.apply(self.catalog, observe)
        packing.refresh(self.catalog.db)
        # A watcher, which never creates, sees too many files come and go to erase each at once.
        if scan.removed and self.create:
            self.catalog.state.erased_at = 0

    def _lacking(self, settings: Settings, worktrees: Worktrees, switching: bool) -> list[int]:
        """The chunks that the models must read, once the other worktrees have given theirs."""
        lacking = self.catalog.vectors.lacking(settings, members=switching)
        if lacking and worktrees.copy_vectors(self.catalog, lacking, settings, self._observe):
            return self.catalog.vectors.lacking(settings, members=switching)
        return lacking

    def _calibrate_once(self, embedder: P3Embedder) -> str | None:
        if embedder.settings.calibration or self.catalog.state.calibration_settled:
            return None
        from p3fusion.training.calibrating import TooLittleData

        with suppress(TooLittleData):
            return recalibrate(self.catalog, self.store, embedder, self._observe).summary
        self.catalog.state.calibration_settled = True
        return None

    def _observe(self, progress: Progress) -> None:
        self.catalog.require_current()
        self.observer(progress)
