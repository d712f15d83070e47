"""Noticing that a file in the cache no longer holds what was written."""

import json
import os
import zlib
from collections.abc import Iterable
from pathlib import Path

from p3fusion.embedding.cache import cache_dir, digest, remember, version_of

CHECKSUMS = "checksums.json"
_BLOCK = 1 << 20


def record_checksums(folder: Path, names: Iterable[str]) -> dict[str, int]:
    """Keep the checksums of a folder's files beside them, where that can be written."""
    checksums = {name: _checksum(folder / name) for name in names}
    remember(folder / CHECKSUMS, json.dumps(checksums).encode())
    return checksums


def recorded_checksums(folder: Path) -> dict[str, int] | None:
    try:
        return dict(json.loads((folder / CHECKSUMS).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def is_intact(file: Path, checksum: int | None, *, read_again: bool = False) -> bool:
    """A file that has passed is not read again until it is written to, unless that is asked for."""
    try:
        passed = cache_dir() / "checked" / digest([version_of(file), checksum])
        if not read_again and passed.exists():
            return True
        if _checksum(file) != checksum:
            return False
    except OSError:
        return False
    remember(passed, b"")
    return True


def flush_to_disk(folder: Path) -> None:
    """Without this, a power cut can leave files of the right size that hold zeros."""
    for path in folder.iterdir():
        with path.open("r+b") as file:
            os.fsync(file.fileno())


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            checksum = zlib.crc32(block, checksum)
    return checksum
