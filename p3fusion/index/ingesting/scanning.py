"""Bringing the catalogue's files, chunks and keywords up to date with a tree."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from p3fusion.errors import P3Error
from p3fusion.index.entry import Entry, digest, entries_of
from p3fusion.index.freshness import is_unchanged, signature
from p3fusion.index.progress import Observer, Progress
from p3fusion.index.storage.catalog import Catalog, File
from p3fusion.ranking.roles import SOURCE, role_of
from p3fusion.source import Rules, Skipped, SourceFile, read_source, walk

# Keywords become searchable this often, and other writers of the catalogue get their turn.
_COMMIT_SECONDS = 0.2
# More seconds than lie between any two timestamps.
_SOURCE_LEAD = 2**40


@dataclass(frozen=True)
class _Reading:
    file: File
    entries: Sequence[Entry] | None = ()  # None: as they were
    priority: int = 0


class Scan:
    """The difference between a tree and the files that are `known`."""

    def __init__(
        self, root: Path, rules: Rules, known: dict[str, File], store: Path | None
    ) -> None:
        """`store` is the vector store's folder, which may lie in the tree and is no part of it."""
        self._root = root
        self._rules = rules
        self._known = known
        inside = (
            (f"{store.relative_to(root).as_posix()}/",) if store and root in store.parents else ()
        )
        self._found = [found for found in walk(root, rules) if not found.path.startswith(inside)]
        self.gone = known.keys() - {found.path for found in self._found}
        self.changed = self.removed = 0
        self.touched = [f for f in self._found if not is_unchanged(f, known.get(f.path))]

    def require_something(self) -> None:
        """An empty tree is far more often a wrong path or an unmounted disk than the truth."""
        for found in self._found:
            if isinstance(found, SourceFile):
                text = read_source(self._root, found.path, self._rules)
                if isinstance(text, str) and entries_of(found.path, text):
                    return
        raise P3Error(
            f"there is nothing to index in {self._root}: every file is empty, ignored, excluded "
            "or skipped.\nCheck the path, its .gitignore, and --include and --exclude."
        )

    def apply(self, catalog: Catalog, observer: Observer) -> None:
        """Record the difference, most urgent first, counting the files `changed` and `removed`.

        Text is `withdrawn` if its file is now ignored, excluded or a secret.
        """
        with catalog.transaction():
            if any(
                catalog.entries_at(path) for path in self.gone if os.path.lexists(self._root / path)
            ):
                catalog.set(withdrawn=True)
            self.removed = sum(map(catalog.remove_file, self.gone))
            catalog.set(reading=bool(self.touched))
        queue = sorted(self.touched, key=_priority)
        while queue:
            batch = []
            deadline = time.monotonic() + _COMMIT_SECONDS
            while queue and time.monotonic() < deadline:
                batch.append(self._read(queue.pop()))
            with catalog.transaction():
                for reading in batch:
                    file, entries = reading.file, reading.entries
                    catalog.note_file(file)
                    if file.skipped == "secret" and catalog.entries_at(file.path):
                        catalog.set(withdrawn=True)
                    if entries is not None:
                        self.changed += catalog.replace_chunks(file.path, entries, reading.priority)
                catalog.set(reading=bool(queue))
            observer(Progress("reading", len(self.touched) - len(queue), len(self.touched)))

    def _read(self, found: SourceFile | Skipped) -> _Reading:
        path = found.path
        if isinstance(found, Skipped):
            return _Reading(File(path, skipped=found.reason))
        seen = signature(found)
        text = read_source(self._root, path, self._rules)
        if isinstance(text, Skipped):
            # A read can fail for a moment, with no change to the file to show that it is over.
            return _Reading(
                File(path, "" if text.reason == "unreadable" else seen, "", text.reason)
            )
        file = File(path, seen, digest(text))
        if path in self._known and self._known[path].digest == file.digest:
            return _Reading(file, None)
        return _Reading(file, entries_of(path, text), _priority(found))


def _priority(found: SourceFile | Skipped) -> int:
    """Source before tests, documents and data; within each, the latest change first."""
    if isinstance(found, Skipped):
        return 0
    return found.mtime_ns // 1_000_000_000 + _SOURCE_LEAD * (role_of(found.path) == SOURCE)
