"""Bringing the catalogue's files, chunks and definitions up to date with a tree."""

import os
import time
from contextlib import closing
from itertools import chain

from p3fusion.errors import P3Error
from p3fusion.index.ingesting.reading import Reading, read_all
from p3fusion.index.progress import Observer, Progress
from p3fusion.index.storage.catalog import Catalog, File
from p3fusion.index.tree import Tree, is_unchanged
from p3fusion.ranking.roles import SOURCE, role_of
from p3fusion.source import Skipped, SourceFile, Subtree, parse_source

# Keywords become searchable this often, and other writers of the catalogue get their turn.
_COMMIT_SECONDS = 0.2
_COMMIT_CHUNKS = 2_000
# More seconds than lie between any two timestamps.
_SOURCE_LEAD = 2**40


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
        tasks = [(f, self._known.get(f.path, File(f.path)).digest) for f in reversed(queue)]
        with closing(read_all(self._tree, tasks)) as readings:
            while queue:
                batch, chunks, deadline = [], 0, time.monotonic() + _COMMIT_SECONDS
                while queue and chunks < _COMMIT_CHUNKS and time.monotonic() < deadline:
                    batch.append((reading := next(readings), _priority(queue.pop())))
                    chunks += len(reading.entries or ())
                with catalog.transaction():
                    self.changed += sum(_record(catalog, *each) for each in batch)
                    catalog.state.reading = bool(queue)
                observer(Progress("reading", len(self.touched) - len(queue), len(self.touched)))


def _record(catalog: Catalog, reading: Reading, priority: int) -> bool:
    catalog.note_file(file := reading.file)
    if file.skipped == "secret":
        catalog.state.erased_at = 0
    return reading.entries is not None and catalog.replace_contents(
        file.path, reading.entries, reading.definitions, priority, reading.keywords
    )


def _priority(found: SourceFile | Skipped) -> int:
    """Source before tests, documents and data; within each, the latest change first."""
    if isinstance(found, Skipped):
        return 0
    return found.mtime_ns // 1_000_000_000 + _SOURCE_LEAD * (role_of(found.path) == SOURCE)
