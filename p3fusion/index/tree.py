"""The tree that an index describes: where it is, and whether its files are still as they were."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from p3fusion.index.entry import digest
from p3fusion.index.scope import Scope
from p3fusion.index.storage.catalog import Catalog, File
from p3fusion.index.storage.directory import IN_TREE, IndexDirectory
from p3fusion.index.storage.manifest import Manifest
from p3fusion.ranking import Hit
from p3fusion.ranking.excerpts import relocated
from p3fusion.source import (
    ParsedFile,
    Rules,
    Skipped,
    SourceFile,
    Subtree,
    parse_source,
    read_source,
    walk,
)
from p3fusion.source.ignoring import is_tracked, repository_of
from p3fusion.source.walking import Entering

# An edit within one tick of the file system's clock leaves the timestamps as they were.
_FINE_TICK_NS = 50_000_000
_COARSE_TICK_NS = 2_000_000_000
_FILES_TO_RECOGNISE = 200


@dataclass(frozen=True)
class Tree:
    """`store_folder` may lie in the tree, and is no part of it."""

    root: Path
    rules: Rules
    store_folder: Path | None

    def walk(
        self, only: Subtree | None = None, entering: Entering | None = None
    ) -> Iterator[SourceFile | Skipped]:
        root, store = self.root, self.store_folder
        inside = f"{store.relative_to(root).as_posix()}/" if store and root in store.parents else ()
        found = walk(root, self.rules, only, entering)
        return (each for each in found if not each.path.startswith(inside))

    def read(self, path: str) -> str | Skipped:
        return read_source(self.root, path, self.rules)

    def changed(self, catalog: Catalog, path: str) -> ParsedFile | None:
        """The file as it is now, or None if its chunks are those in the catalogue."""
        text = self.read(path)
        if isinstance(text, str) and digest(text) == catalog.file(path).digest:
            return None
        now = parse_source(path, text) if isinstance(text, str) else ParsedFile([], [])
        return None if set(now.chunks) == set(catalog.chunks_at(path).values()) else now

    def was_touched(self, file: File) -> bool:
        try:
            status = (self.root / file.path).lstat()
        except UnicodeEncodeError:
            return False  # This locale cannot name the file, so there is no telling.
        except OSError:
            return True
        return not is_unchanged(SourceFile.of(file.path, status), file)

    def refreshed(self, hits: Sequence[Hit], catalog: Catalog) -> list[Hit]:
        """The hits as their files are now, marked stale where a file no longer holds them."""
        edited = [path for path in {h.path for h in hits} if self.was_touched(catalog.file(path))]
        now = {path: self.changed(catalog, path) for path in edited}
        current: dict[tuple[object, ...], Hit] = {}
        for hit in hits:
            new = relocated(hit, parsed) if (parsed := now.get(hit.path)) else hit
            current.setdefault((new.path, new.cell, new.start_line, new.text), new)
        return list(current.values())


def find_tree(catalog: Catalog, directory: IndexDirectory, start: Path | None) -> Tree:
    """The manifest's tree. If that is gone, the folder at or above `start` that has its files."""
    manifest = catalog.manifest
    root, rules = directory.tree_named(manifest.root), manifest.rules
    if top := _repository_that_tracks(directory.catalog, manifest):
        # It came with a clone, and must not reach the files that are private to this machine.
        top = directory.folder.parent if directory.folder.name == IN_TREE else top
        root = root if root.resolve().is_relative_to(top) else top
        rules = replace(rules, include=())
    if start and not root.is_dir():
        root = next((each for each in (start, *start.parents) if is_moved(catalog, each)), root)
    return Tree(root, rules, directory.store_folder)


def is_moved(catalog: Catalog, folder: Path) -> bool:
    """Whether most of the catalogue's files are in `folder`."""
    paths = list(catalog.ids_by_file(Scope()))
    paths = paths[:: 1 + len(paths) // _FILES_TO_RECOGNISE]
    return 2 * sum(os.path.lexists(folder / path) for path in paths) > len(paths)


def signature(file: SourceFile) -> str:
    """What any later edit will change; empty if the file is too new for that to be certain."""
    changed = file.ctime_ns
    tick = _FINE_TICK_NS if changed % 1_000_000_000 else _COARSE_TICK_NS
    if abs(time.time_ns() - changed) < tick:
        return ""
    return f"{file.size}:{file.mtime_ns}:{file.ctime_ns}:{file.inode}"


def is_unchanged(found: SourceFile | Skipped, known: File | None) -> bool:
    """Whether the file is certainly as it was, without reading it."""
    if known is None:
        return False
    if isinstance(found, Skipped):
        return known == File(found.path, skipped=found.reason)
    return bool(known.signature) and known.signature == signature(found)


@lru_cache(maxsize=8)
def _repository_that_tracks(catalog: Path, manifest: Manifest) -> Path | None:
    """git is asked only where it matters. A catalogue can be restored from any file beside it."""
    top = repository_of(catalog.parent)
    if top is None or (manifest.root == os.pardir and not manifest.rules.include):
        return None
    chroma = catalog.parent.parent / "chroma.sqlite3"
    return top if is_tracked(top, catalog.parent, chroma) else None
