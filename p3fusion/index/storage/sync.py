"""Keeping the vector store and the catalogue equal, from either side."""

import logging
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from p3fusion.embedding.embedder import P3Embedder
from p3fusion.embedding.settings import Settings
from p3fusion.index.entry import Entry, entries_of
from p3fusion.index.errors import StoreDamaged, StoreUnavailable
from p3fusion.index.progress import Observer, Progress, unobserved
from p3fusion.index.storage.catalog import Catalog, File
from p3fusion.index.storage.manifest import Stamp
from p3fusion.index.storage.sharing import Sharing
from p3fusion.index.storage.sqlite import LIST, listed
from p3fusion.index.storage.store import Record, VectorStore
from p3fusion.source import definitions_from_chunks

log = logging.getLogger(__name__)

# One write: large enough to be efficient, and about a second's wait for a reader.
BATCH_SIZE = 500
# Up to here, filling a collection, erasing, or comparing every vector takes only moments.
FEW_CHUNKS = 2_000
# Erasing writes both databases anew, which a large index cannot afford after every edit.
_LEAST_PAUSE_SECONDS = 600
_PAUSE_SECONDS_PER_CHUNK = 0.01
# Rounding apart, a stored vector equals the catalogue's.
_SAME_VECTOR = 0.9999


class StoreSync:
    """Copies between the two. For all but `disagreements`, the caller holds the writer's lock.

    The catalogue marks a chunk as stored after the store has it, and any write may be repeated.
    So a kill loses nothing, and a collection that is in doubt is simply filled again.
    """

    def __init__(self, catalog: Catalog, store: VectorStore) -> None:
        self._catalog = catalog
        self._store = store
        self._sharing = Sharing(store)

    def flush(self, observer: Observer = unobserved) -> None:
        """Write what the store lacks. If that is nothing, an intact one is not even opened."""
        catalog, store, ours = self._catalog, self._store, self._catalog.stamp
        if ours is None:
            if self._has_backlog():
                # With no old collection to answer meanwhile, the first batch should be found now.
                self._fill(catalog.manifest.settings, self._next_batch(), unobserved)
                self._report(observer)
                self.flush(observer)
            return
        try:
            condition = store.condition()
            due = condition != "intact" or ours.manifest != catalog.manifest or self._has_backlog()
            if due and (condition == "doubtful" or not self._in_same_space(store.stamp())):
                raise StoreDamaged(f"The collection in {store.directory.address} is in doubt.")
            if due and (condition == "changed" or store.stamp() != ours):
                held = store.uids()
                with catalog.transaction():
                    catalog.mark_stored(held)
            while due:
                self._write_batch()
                self._report(observer)
                due = self._has_backlog()
        except StoreDamaged as damage:
            log.warning("%s Filling it again from the catalogue.", damage)
            self.refill(catalog.manifest.settings, observer)

    def refill(self, settings: Settings, observer: Observer = unobserved) -> None:
        """Fill a new collection for `settings`, while readers use the old one, and change over."""
        self._fill(settings, self._catalog.vectors.embedded(settings), observer)

    def _fill(self, settings: Settings, ids: Sequence[int], observer: Observer) -> None:
        catalog, held = self._catalog, set[str]()
        stamp = Stamp(replace(catalog.manifest, settings=settings))

        def batches() -> Iterator[list[Record]]:
            for records in self._batches(ids, settings):
                yield records
                held.update(record.entry.uid for record in records)
                observer(Progress("storing", len(held), len(ids)))
            self._sharing.require_not_taken_over(catalog)

        self._store.refill(batches(), stamp)
        with catalog.transaction():
            if not self._in_same_space(stamp):
                catalog.vectors.keep_only(settings)
            catalog.adopt(stamp.manifest)
            catalog.mark_stored(held)
            catalog.state.stamp = stamp.dumps()
            catalog.state.churn, catalog.state.needs_refill = 0, False

    def restore(self) -> None:
        """Make the catalogue say what the collection holds, fetching only what it lacks.

        If another machine is writing meanwhile, its next stamp differs, and the rest comes then.
        """
        catalog, stamp, held = self._catalog, self._store.stamp(), self._store.uids()
        settings, before = stamp.manifest.settings, catalog.stamp
        if before is None:
            log.info("Restoring the catalogue from %s.", self._store.directory.address)
        with catalog.transaction():
            known = dict(catalog.db.execute("SELECT uid, path FROM chunks"))
            same_space = before is not None and self._in_same_space(stamp)
            kept = held & self._stored() if same_space else set()
            arrived: defaultdict[str, list[Entry]] = defaultdict(list)
            for record in self._store.records(sorted(held - kept)):
                arrived[record.entry.path].append(record.entry)
                catalog.vectors.add_fused({record.entry.content_hash: record.vector}, settings)
            if self._store.stamp().manifest.settings != settings:
                raise StoreUnavailable("The collection has just been given other vectors.")
            for path in arrived.keys() | {known[uid] for uid in known.keys() - kept}:
                old = entries_of(path, catalog.chunks_at(path).values())
                entries = [each for each in old if each.uid in kept] + arrived.pop(path, [])
                entries.sort(key=Entry.position)
                if entries:
                    definitions = definitions_from_chunks(each.chunk for each in entries)
                    catalog.replace_contents(path, entries, definitions)
                    catalog.note_file(File(path))
                else:
                    catalog.remove_file(path)
            catalog.mark_stored(held)
            if not same_space:
                catalog.vectors.keep_only(settings)
            catalog.trim()
            catalog.adopt(stamp.manifest)
            state = catalog.state
            state.stamp, state.reading, state.calibration_settled = stamp.dumps(), False, True
        # A search is waiting, so a large catalogue is written anew only if text was hidden.
        then, now = (before or stamp).manifest, stamp.manifest
        if state.chunks <= FEW_CHUNKS or (then.rules, then.chunker) != (now.rules, now.chunker):
            state.erased_at = 0
        if not state.erased_at:
            self.erase()

    def erase(self) -> None:
        """Take removed text out of both databases' free pages, if that is due."""
        state = self._catalog.state
        pause = max(_LEAST_PAUSE_SECONDS, _PAUSE_SECONDS_PER_CHUNK * state.chunks)
        rested = abs(time.time() - state.erased_at) > pause
        if state.withdrawn and (rested or state.chunks <= FEW_CHUNKS):
            if state.stamp and not self._sharing.follows(self._catalog):
                self._store.erase()
            state.withdrawn, state.erased_at = not self._catalog.compact(), time.time()
            if state.withdrawn:
                state.erased_at = 0  # A reader was in the way.
        elif not state.erased_at:
            state.erased_at = time.time()

    def disagreements(self) -> list[str]:
        """What a full comparison finds wrong, in words. The next ingest then repairs it."""
        try:
            problems = self._compare() if self._catalog.stamp else []
        except StoreDamaged as damage:
            problems = [str(damage)]
        if problems:
            with suppress(sqlite3.OperationalError):  # it may be read-only
                self._catalog.state.needs_refill = True
        return problems

    def _compare(self) -> list[str]:
        catalog = self._catalog
        if not self._in_same_space(self._store.stamp()):
            return ["the collection was embedded with other settings"]
        # Read on both sides of the store, so that an ingest at work cannot look like damage.
        stored, known = self._stored(), self._known()
        held = self._store.uids()
        altered = 0
        for batch in self._batches(list(catalog.ids(held).values()), catalog.manifest.settings):
            ours = {record.entry.uid: record.vector for record in batch}
            theirs = self._store.records(list(ours))
            same = {r.entry.uid for r in theirs if r.vector @ ours[r.entry.uid] > _SAME_VECTOR}
            altered += len(catalog.ids(ours.keys() - same))
        counts = {
            "are missing from": len((stored & self._stored()) - held),
            "are unknown to the catalogue but in": len(held - known - self._known()),
            "are altered in": altered,
        }
        return [f"{n:,} chunks {what} the collection" for what, n in counts.items() if n]

    def _has_backlog(self) -> bool:
        catalog = self._catalog
        return bool(catalog.removed(1) or catalog.vectors.ready(catalog.manifest.settings, 1))

    def _report(self, observer: Observer) -> None:
        coverage = self._catalog.coverage()
        observer(Progress("storing", coverage.embedded, coverage.chunks))

    def _next_batch(self) -> list[int]:
        """Chunks to store: those that searches want, and then the most urgent."""
        catalog, settings = self._catalog, self._catalog.manifest.settings
        wanted = catalog.wanted.read()
        query = f"SELECT id FROM chunks WHERE id IN {LIST} AND NOT stored"
        waiting = [id_ for (id_,) in catalog.db.execute(query, [listed(wanted)])]
        ready = catalog.vectors.members(waiting, settings)
        ids = [id_ for id_ in wanted if id_ in ready] + catalog.vectors.ready(settings, BATCH_SIZE)
        return list(dict.fromkeys(ids))[:BATCH_SIZE]

    def _write_batch(self) -> None:
        """Write a part of the backlog, deletions first, and a new stamp."""
        catalog, manifest = self._catalog, self._catalog.manifest
        gone = catalog.removed(BATCH_SIZE)
        ids = [] if len(gone) == BATCH_SIZE else self._next_batch()
        stamp = Stamp(manifest)
        self._sharing.require_not_taken_over(catalog)
        self._store.write(next(self._batches(ids, manifest.settings), []), gone, stamp)
        with catalog.transaction():
            catalog.db.execute(f"DELETE FROM removed WHERE uid IN {LIST}", [listed(gone)])
            catalog.db.execute(f"UPDATE chunks SET stored = 1 WHERE id IN {LIST}", [listed(ids)])
            catalog.state.churn += len(gone)
            catalog.state.stamp = stamp.dumps()

    def _batches(self, ids: Sequence[int], settings: Settings) -> Iterator[list[Record]]:
        for start in range(0, len(ids), BATCH_SIZE):
            entries = self._catalog.entries(ids[start : start + BATCH_SIZE])
            vectors = self._catalog.vectors.fused(entries, P3Embedder.from_settings(settings))
            yield [Record(entry, vectors[id_]) for id_, entry in entries.items() if id_ in vectors]

    def _stored(self) -> set[str]:
        return {uid for (uid,) in self._catalog.db.execute("SELECT uid FROM chunks WHERE stored")}

    def _known(self) -> set[str]:
        query = "SELECT uid FROM chunks UNION ALL SELECT uid FROM removed"
        return {uid for (uid,) in self._catalog.db.execute(query)}

    def _in_same_space(self, stamp: Stamp) -> bool:
        return stamp.manifest.settings.fingerprint == self._catalog.manifest.settings.fingerprint
