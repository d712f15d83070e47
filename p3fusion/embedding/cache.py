"""The folder that holds converted models, and whatever else can be made again."""

import hashlib
import json
import os
import uuid
from contextlib import suppress
from pathlib import Path

import platformdirs

CACHE_VARIABLE = "P3FUSION_CACHE"


def cache_dir() -> Path:
    """The folder named by P3FUSION_CACHE, or else the user's cache folder."""
    named = os.environ.get(CACHE_VARIABLE)
    return (
        Path(named).expanduser().absolute() if named else platformdirs.user_cache_path("p3fusion")
    )


def digest(value: object) -> str:
    """A short, stable name for a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def version_of(path: Path) -> tuple[str, int, int, int]:
    """Differs after any write to the file, even one that keeps its size and resets its time."""
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def write_whole(path: Path, data: bytes) -> None:
    """Whole or not at all. A link at `path` is replaced, and its target is left alone."""
    draft = path.with_name(f"{path.name}.{uuid.uuid4().hex}")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remember(path: Path, data: bytes) -> None:
    """Write a cache file. A read-only cache only means working it out again."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, data)
