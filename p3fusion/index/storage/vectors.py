"""The catalogue's vectors, kept by content so that no text is embedded twice."""

import sqlite3
from collections.abc import Iterable, Mapping

import numpy as np

from p3fusion.embedding.embedder import P3Embedder
from p3fusion.embedding.settings import Settings
from p3fusion.fusion.vectors import Vectors
from p3fusion.index.storage.sqlite import LIST, listed

# A content's hash, a space, and its vector there as it is stored.
Exported = tuple[str, str, bytes]

# So few stay in the processor's cache, and need no fresh memory from the system at each step.
_FUSED_AT_ONCE = 64


class VectorCache:
    """Member vectors, under the fingerprint of the members.

    A chunk that was restored from the vector store has only its fused vector, under the full
    fingerprint, until its members are needed.
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add_members(self, members: Mapping[str, Vectors], settings: Settings) -> None:
        """Keep a (2, d) array for each content, or its fused vector if one member did not run."""
        whole = {content: both for content, both in members.items() if both.any(axis=1).all()}
        self._add(whole, _members_space(settings))
        if halves := [content for content in members if content not in whole]:
            first, second = np.stack([members[content] for content in halves], axis=1)
            fused = P3Embedder.from_settings(settings).fuse(first, second)
            self.add_fused(dict(zip(halves, fused, strict=True)), settings)

    def add_fused(self, fused: Mapping[str, Vectors], settings: Settings) -> None:
        self._add(fused, _fused_space(settings))

    def members(self, ids: Iterable[int], settings: Settings) -> dict[int, Vectors]:
        """A (2, d) array for each chunk that has one."""
        found = self._read(ids, _members_space(settings))
        return {id_: data.reshape(2, -1) for id_, data in found.items()}

    def fused(self, ids: Iterable[int], embedder: P3Embedder) -> dict[int, Vectors]:
        """The unit vector of each chunk that has been embedded. No model runs."""
        wanted = set(ids)
        members = self.members(wanted, embedder.settings)
        others = wanted - members.keys()
        found = self._read(others, _fused_space(embedder.settings)) if others else {}
        embedded = list(members)
        for start in range(0, len(embedded), _FUSED_AT_ONCE):
            some = embedded[start : start + _FUSED_AT_ONCE]
            both = np.array([members[id_] for id_ in some])
            found.update(zip(some, embedder.fuse(both[:, 0], both[:, 1]), strict=True))
        return found

    def exported(self, contents: Iterable[str], settings: Settings) -> list[Exported]:
        """What another catalogue with these settings could use for these contents."""
        query = f"SELECT * FROM vectors WHERE content IN {LIST} AND space IN (?, ?)"
        spaces = _members_space(settings), _fused_space(settings)
        return self._db.execute(query, [listed(contents), *spaces]).fetchall()

    def add_exported(self, rows: Iterable[Exported]) -> None:
        self._db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", rows)

    def is_empty(self) -> bool:
        return self._db.execute("SELECT 1 FROM vectors").fetchone() is None

    def ready(self, settings: Settings, limit: int) -> list[int]:
        """Chunks that have a vector and are not in the store yet."""
        rows = self._db.execute(
            f"SELECT id FROM chunks WHERE stored = 0 AND {_HAS_VECTOR}"
            " ORDER BY priority DESC LIMIT ?",
            [_members_space(settings), _fused_space(settings), limit],
        )
        return [id_ for (id_,) in rows]

    def embedded(self, settings: Settings) -> list[int]:
        """All chunks that have a vector."""
        spaces = [_members_space(settings), _fused_space(settings)]
        rows = self._db.execute(f"SELECT id FROM chunks WHERE {_HAS_VECTOR}", spaces)
        return [id_ for (id_,) in rows]

    def lacking(self, settings: Settings, *, members: bool) -> list[int]:
        """One chunk for each content that has no vector, most urgent first.

        With `members`, a fused vector does not suffice.
        """
        space = _members_space(settings)
        waiting = "WHERE 1" if members else "INDEXED BY chunks_waiting WHERE stored = 0"
        rows = self._db.execute(
            f"SELECT min(id) FROM chunks {waiting} AND NOT {_HAS_VECTOR}"
            " GROUP BY content ORDER BY max(priority) DESC, min(id)",
            [space, space if members else _fused_space(settings)],
        )
        return [id_ for (id_,) in rows]

    def keep_only(self, settings: Settings) -> None:
        """Forget the vectors of every other pair or calibration."""
        spaces = [_members_space(settings), _fused_space(settings)]
        self._db.execute("DELETE FROM vectors WHERE space NOT IN (?, ?)", spaces)

    def prune(self, spare: int) -> None:
        """Of the contents that have left the tree, keep the vectors of the latest `spare`."""
        self._db.execute(
            "DELETE FROM retired"
            " WHERE EXISTS (SELECT 1 FROM chunks WHERE content = retired.content)"
        )
        oldest = "(SELECT content FROM retired ORDER BY rowid DESC LIMIT -1 OFFSET ?)"
        self._db.execute(f"DELETE FROM vectors WHERE content IN {oldest}", [spare])
        self._db.execute(f"DELETE FROM retired WHERE content IN {oldest}", [spare])

    def _add(self, vectors: Mapping[str, Vectors], space: str) -> None:
        self.add_exported(
            [(content, space, data.astype("<f4").tobytes()) for content, data in vectors.items()]
        )

    def _read(self, ids: Iterable[int], space: str) -> dict[int, Vectors]:
        rows = self._db.execute(
            "SELECT chunks.id, data FROM chunks CROSS JOIN vectors USING (content)"
            f" WHERE chunks.id IN {LIST} AND space = ?",
            [listed(ids), space],
        )
        return {id_: np.frombuffer(data, "<f4") for id_, data in rows}


_HAS_VECTOR = "EXISTS (SELECT 1 FROM vectors WHERE content = chunks.content AND space IN (?, ?))"


def _members_space(settings: Settings) -> str:
    return f"members:{settings.members_fingerprint}"


def _fused_space(settings: Settings) -> str:
    return f"fused:{settings.fingerprint}"
