"""Whether the files on disk are still those that the catalogue describes."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from p3fusion.index.entry import Entry, digest, entries_of
from p3fusion.index.query import Hit
from p3fusion.index.storage.catalog import Catalog, File
from p3fusion.source import Skipped, SourceFile, read_source

# An edit within one tick of the file system's clock leaves the timestamps as they were.
_FINE_TICK_NS = 50_000_000
_COARSE_TICK_NS = 2_000_000_000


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


def changed_entries(catalog: Catalog, root: Path, path: str) -> list[Entry] | None:
    """The entries that a file would have now, or None if they are those in the catalogue."""
    text = read_source(root, path, catalog.manifest.rules)
    if isinstance(text, str) and digest(text) == catalog.file(path).digest:
        return None
    entries = entries_of(path, text) if isinstance(text, str) else []
    return None if set(entries) == set(catalog.entries_at(path)) else entries


def refreshed(hits: Sequence[Hit], catalog: Catalog, root: Path) -> list[Hit]:
    """The hits as their files are now, marked stale where a file no longer holds them."""
    edited = [path for path in {hit.path for hit in hits} if _was_touched(catalog.file(path), root)]
    now = {path: changed_entries(catalog, root, path) for path in edited}
    current: dict[tuple[object, ...], Hit] = {}
    for hit in hits:
        entries = now.get(hit.path)
        new = hit if entries is None else _relocated(hit, entries)
        current.setdefault((new.path, new.cell, new.start_line, new.text), new)
    return list(current.values())


def _was_touched(file: File, root: Path) -> bool:
    try:
        status = (root / file.path).lstat()
    except OSError:
        return True
    return not is_unchanged(SourceFile.of(file.path, status), file)


def _relocated(hit: Hit, entries: Sequence[Entry]) -> Hit:
    same = [entry for entry in entries if entry.chunk.text == hit.text] or [
        entry for entry in entries if hit.symbol and entry.chunk.symbol == hit.symbol
    ]
    if not same:
        return replace(hit, stale=True)
    nearest = min(
        same, key=lambda e: (e.chunk.cell != hit.cell, abs(e.chunk.start_line - hit.start_line))
    )
    return nearest.hit(hit.score, hit.explanation)
