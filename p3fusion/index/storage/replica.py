"""Keeping the vector store equal to the catalogue."""

from __future__ import annotations

import logging
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from p3fusion.embedding.embedder import P3Embedder
from p3fusion.embedding.settings import Settings
from p3fusion.errors import P3Error
from p3fusion.index.errors import StoreDamaged
from p3fusion.index.progress import Observer, Progress, unobserved
from p3fusion.index.storage.catalog import Catalog
from p3fusion.index.storage.manifest import Manifest, Stamp
from p3fusion.index.storage.schema import LIST, listed
from p3fusion.index.storage.store import Collection, Record, VectorStore

log = logging.getLogger(__name__)

# One write: large enough to be efficient, and about a second's wait for a reader.
BATCH_SIZE = 500
# Rounding apart, a stored vector equals the catalogue's.
_SAME_VECTOR = 0.9999

T = TypeVar("T")


class Replica:
    """The vector store as a copy of the catalogue.

    The catalogue marks which chunks are stored, and remembers the stamp and size that it left the
    collection with. Where those still hold, only the backlog is written. Where they do not, the
    marks are taken again from the collection, which is emptied if it cannot be trusted. So a flush,
    a resumed ingest and a repair are the same work.
    """

    def __init__(self, catalog: Catalog, store: VectorStore) -> None:
        self._catalog = catalog
        self._store = store

    def in_step(self, collection: Collection) -> bool:
        stamp = collection.stamp()
        return (
            stamp is not None
            and stamp == self._catalog.stamp
            and stamp.manifest == self._catalog.manifest
            and not self._distrusted()
            and collection.count() == self._catalog.get("held")
        )

    def is_settled(self) -> bool:
        """Whether a flush would change nothing, as far as is known without opening the store."""
        stamp = self._catalog.stamp
        if self._removed() or self._catalog.vectors.ready(self._catalog.manifest.settings, 1):
            return False
        return stamp is None or (
            stamp.manifest == self._catalog.manifest
            and not self._catalog.get("audit")
            and self._store.untouched()
        )

    def flush(self, observer: Observer = unobserved) -> None:
        """Write the backlog, repairing the collection first if need be."""
        while self._write(self._push):
            coverage = self._catalog.coverage()
            observer(Progress("storing", coverage.embedded, coverage.chunks))

    def read(self, action: Callable[[Collection], T]) -> T:
        """The result of `action` on a sound collection."""
        with suppress(StoreDamaged), self._store.open() as collection:
            if self.in_step(collection) and not self._catalog.get("refilling"):
                return action(collection)
        # Some damage shows only in `action`, so it is tried before the collection is filled, too.
        self._write(action)
        self.flush()
        return self._write(action)

    def switch(self, settings: Settings, observer: Observer = unobserved) -> None:
        """Fill a new collection for `settings`, while readers use the old one, and change over.

        The caller holds the writer's lock.
        """
        manifest = replace(self._catalog.manifest, settings=settings)
        ids = self._catalog.sample()
        self._write(lambda live: live.successor().create(_new_stamp(manifest)))
        for start in range(0, len(ids), BATCH_SIZE):
            records = self._records(ids[start : start + BATCH_SIZE], settings)
            with self._store.open(write=True) as live:
                live.successor().add(records)
            observer(Progress("storing", min(start + BATCH_SIZE, len(ids)), len(ids)))
        with self._store.open(write=True) as live:
            self._require_ours(live.stamp())
            with self._catalog.transaction():
                self._catalog.adopt(manifest)
                self._catalog.set(churn=0)
                self._catalog.vectors.keep_only(settings)
            live.promote_successor()
            self._mark(live, live.uids())

    def disagreements(self, collection: Collection) -> list[str]:
        """What a full comparison finds wrong, in words."""
        stamp = collection.stamp()
        if stamp is None:
            return [] if self._catalog.stamp is None else ["the collection is missing"]
        if not self._same_space(stamp):
            return ["the collection was embedded with other settings"]
        held = collection.uids()
        # One statement, so that a scan at work cannot move a chunk from one table to the other.
        known = dict(
            self._catalog.db.execute(
                "SELECT uid, 0 FROM removed UNION ALL"
                " SELECT uid, stored AND uid NOT IN removed FROM chunks"
            )
        )
        counts = {
            "are missing from": sum(stored and uid not in held for uid, stored in known.items()),
            "are unknown to the catalogue but in": len(held - known.keys()),
            "are altered in": self._count_altered(collection, held),
        }
        return [f"{n:,} chunks {what} the collection" for what, n in counts.items() if n]

    def _write(self, action: Callable[[Collection], T]) -> T:
        try:
            return self._reconciled(action)
        except StoreDamaged as damage:
            log.warning("%s Filling it again from the catalogue.", damage)
            self._store.discard()
            return self._reconciled(action)

    def _reconciled(self, action: Callable[[Collection], T]) -> T:
        with self._store.open(write=True) as collection:
            if not self.in_step(collection):
                self._survey(collection)
            return action(collection)

    def _survey(self, collection: Collection) -> None:
        stamp = collection.stamp()
        self._require_ours(stamp)
        if self._catalog.coverage().embedded:
            # Other readers then join in, and do not answer from the part that has been written.
            self._catalog.set(refilling=True)
            if stamp is None:
                log.warning("The collection is missing. Filling it again from the catalogue.")
        if stamp is None or not self._same_space(stamp):
            collection.create(_new_stamp(self._catalog.manifest))
            self._catalog.set(churn=0)
        held = collection.uids()
        if self._distrusted() and self._count_altered(collection, held):
            raise StoreDamaged(f"The collection in {self._store.address} has altered records.")
        self._mark(collection, held)

    def _mark(self, collection: Collection, held: set[str]) -> None:
        """Take the marks from what the collection holds."""
        db = self._catalog.db
        with self._catalog.transaction():
            marks = dict(db.execute("SELECT uid, stored FROM chunks"))
            wrong = [[uid] for uid, stored in marks.items() if stored != (uid in held)]
            db.executemany("UPDATE chunks SET stored = NOT stored WHERE uid = ?", wrong)
            db.execute("DELETE FROM removed")
            db.executemany("INSERT INTO removed VALUES (?)", [[uid] for uid in held - marks.keys()])
            self._catalog.set(audit=False)
            self._restamp(collection)

    def _push(self, collection: Collection) -> bool:
        """Write one batch of the backlog, deletions first. False if there was none."""
        db, settings = self._catalog.db, self._catalog.manifest.settings
        added: list[Record] = []
        if gone := self._removed():
            collection.remove(gone)
        elif added := self._records(self._catalog.vectors.ready(settings, BATCH_SIZE), settings):
            collection.add(added)
        else:
            self._catalog.set(refilling=False)
            return False
        uids = listed(gone or (record.entry.uid for record in added))
        with self._catalog.transaction():
            db.execute(f"DELETE FROM removed WHERE uid IN {LIST}", [listed(gone)])
            db.execute(f"UPDATE chunks SET stored = ? WHERE uid IN {LIST}", [not gone, uids])
            self._catalog.set(churn=self._catalog.get("churn") + len(gone))
            self._restamp(collection)
        return True

    def _restamp(self, collection: Collection) -> None:
        stamp = _new_stamp(self._catalog.manifest)
        collection.restamp(stamp)
        self._catalog.set(stamp=stamp.dumps(), held=collection.count())

    def _removed(self) -> list[str]:
        rows = self._catalog.db.execute("SELECT uid FROM removed LIMIT ?", [BATCH_SIZE])
        return [uid for (uid,) in rows]

    def _records(self, ids: Sequence[int], settings: Settings) -> list[Record]:
        entries = self._catalog.entries(ids)
        vectors = self._catalog.vectors.fused(entries, P3Embedder.from_settings(settings))
        return [Record(entries[id_], vectors[id_]) for id_ in ids if id_ in vectors]

    def _count_altered(self, collection: Collection, held: set[str]) -> int:
        rows = self._catalog.db.execute("SELECT id, uid FROM chunks").fetchall()
        ids = [id_ for id_, uid in rows if uid in held]
        altered = 0
        for start in range(0, len(ids), BATCH_SIZE):
            batch = self._records(ids[start : start + BATCH_SIZE], self._catalog.manifest.settings)
            ours = {record.entry.uid: record.vector for record in batch}
            theirs = collection.records(list(ours))
            sound = [each for each in theirs if each.vector @ ours[each.entry.uid] > _SAME_VECTOR]
            altered += len(ours) - len(sound)
        return altered

    def _distrusted(self) -> bool:
        return self._store.suspect() or bool(self._catalog.get("audit"))

    def _same_space(self, stamp: Stamp) -> bool:
        return stamp.manifest.settings.fingerprint == self._catalog.manifest.settings.fingerprint

    def _require_ours(self, stamp: Stamp | None) -> None:
        if self._store.folder or stamp is None or stamp == self._catalog.stamp:
            return
        if stamp.manifest.writer != self._catalog.manifest.writer:
            raise P3Error(
                f"another machine has taken over the collection on {self._store.address}.\n"
                "To take it back, run `p3fusion ingest --take-over`."
            )


def _new_stamp(manifest: Manifest) -> Stamp:
    return Stamp(manifest, uuid.uuid4().hex)
