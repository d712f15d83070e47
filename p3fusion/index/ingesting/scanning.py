"""Bringing the catalogue's files, chunks and definitions up to date with a tree."""

import os
import time
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import chain

from p3fusion.errors import P3Error
from p3fusion.index.entry import digest, entries_of
from p3fusion.index.progress import Observer, Progress
from p3fusion.index.storage.catalog import Catalog, File
from p3fusion.index.tree import Tree, is_unchanged, signature
from p3fusion.ranking.roles import SOURCE, role_of
from p3fusion.source import ParsedFile, Skipped, SourceFile, Subtree, parse_source, read_file

# Keywords become searchable this often, and other writers of the catalogue get their turn.
_COMMIT_SECONDS = 0.2
# More seconds than lie between any two timestamps.
_SOURCE_LEAD = 2**40
# Each reader parses in a process of its own, which pays only over many files. More than a few
# would wait for the catalogue.
_FILES_PER_READER = 100
_MAX_READERS = 4
_READ_AHEAD = 16
_NOTHING = ParsedFile([], [])

# A file, and what it holds unless that is as it was.
_Reading = tuple[File, ParsedFile | None]


class Scan:
    """The difference between a tree and the files that are `known`, perhaps `only` in a part."""

    def __init__(self, tree: Tree, known: dict[str, File], only: Subtree | None = None) -> None:
        self._tree = tree
        self._known = known
        self._found = list(tree.walk(only))
        self.gone = known.keys() - {found.path for found in self._found}
        self.touched = [f for f in self._found if not is_unchanged(f, known.get(f.path))]
        self.changed = self.removed = 0

    def require_something(self) -> None:
        """An empty tree is far more often a wrong path or an unmounted disk than the truth."""
        for found in chain(self._found, self._tree.walk()):
            text = self._tree.read(found.path) if isinstance(found, SourceFile) else None
            if isinstance(text, str) and parse_source(found.path, text).chunks:
                return
        raise P3Error(
            f"there is nothing to index in {self._tree.root}: every file is empty, ignored, "
            "excluded or skipped.\nCheck the path, its .gitignore, and --include and --exclude."
        )

    def apply(self, catalog: Catalog, observer: Observer) -> None:
        """Record the difference, most urgent first, counting the files `changed` and `removed`.

        Erasing does not wait where text may have been hidden: ignored, excluded or made a secret.
        """
        with catalog.transaction():
            if any(os.path.lexists(self._tree.root / path) for path in self.gone):
                catalog.state.erased_at = 0
            self.removed = sum(map(catalog.remove_file, self.gone))
            catalog.state.reading = bool(self.touched)
        queue = sorted(self.touched, key=_priority)
        with closing(self._read_ahead(queue[::-1])) as readings:
            while queue:
                batch, deadline = [], time.monotonic() + _COMMIT_SECONDS
                while queue and time.monotonic() < deadline:
                    batch.append((*next(readings), _priority(queue.pop())))
                with catalog.transaction():
                    self.changed += sum(_record(catalog, *reading) for reading in batch)
                    catalog.state.reading = bool(queue)
                observer(Progress("reading", len(self.touched) - len(queue), len(self.touched)))

    def _read_ahead(self, files: list[SourceFile | Skipped]) -> Generator[_Reading, None, None]:
        readers = min(1 + len(files) // _FILES_PER_READER, os.cpu_count() or 1, _MAX_READERS)
        pool = ThreadPoolExecutor(readers, "p3fusion-read")
        ahead: deque[Future[_Reading]] = deque()
        try:
            for found in files:
                ahead.append(pool.submit(self._read, found))
                if len(ahead) > _READ_AHEAD:
                    yield ahead.popleft().result()
            yield from (future.result() for future in ahead)
        finally:
            pool.shutdown(cancel_futures=True)

    def _read(self, found: SourceFile | Skipped) -> _Reading:
        path = found.path
        if isinstance(found, Skipped):
            return File(path, skipped=found.reason), _NOTHING
        seen, read = signature(found), read_file(self._tree.root, path, self._tree.rules)
        if isinstance(read, Skipped):
            # A read can fail for a moment, with no change to the file to show that it is over.
            seen = "" if read.reason == "unreadable" else seen
            return File(path, seen, skipped=read.reason), _NOTHING
        file = File(path, seen, digest(read.text), code_page=read.code_page)
        same = path in self._known and self._known[path].digest == file.digest
        return file, None if same else parse_source(path, read.text)


def _record(catalog: Catalog, file: File, parsed: ParsedFile | None, priority: int) -> bool:
    catalog.note_file(file)
    if file.skipped == "secret":
        catalog.state.erased_at = 0
    return parsed is not None and catalog.replace_contents(
        file.path, entries_of(file.path, parsed.chunks), parsed.definitions, priority
    )


def _priority(found: SourceFile | Skipped) -> int:
    """Source before tests, documents and data; within each, the latest change first."""
    if isinstance(found, Skipped):
        return 0
    return found.mtime_ns // 1_000_000_000 + _SOURCE_LEAD * (role_of(found.path) == SOURCE)
