"""Calibrations and adapters, each named by its hash: shipped here, or kept in the cache."""

import hashlib
import os
import re
from pathlib import Path

from p3fusion.embedding.cache import cache_dir, remember
from p3fusion.errors import P3Error

NONE = "none"
"""Asks for the literal formula."""

_SHIPPED = Path(__file__).parent
_HASH = re.compile(r"[0-9a-f]{16}")
# Serves this process where the cache is read-only.
_added: dict[str, bytes] = {}


def add(data: bytes) -> str:
    """Keep a file's contents, and give the hash that finds them again."""
    name = _hash(data)
    _added[name] = data
    if _stored(name) is None:
        remember(cached_path(name), data)
    return name


def read(name: str) -> bytes:
    data = _added.get(name) or _stored(name)
    if data is None:
        raise P3Error(
            f"the calibration or adapter {name} is not on this machine. Open the collection with "
            "`open_collection`, which fetches it, or pass its file as `calibration=` or `pair=`."
        )
    return data


def resolve(calibration: str | os.PathLike[str]) -> str | None:
    """The hash of a calibration that the user names by its file or by its hash."""
    if calibration == NONE:
        return None
    if isinstance(calibration, str) and _HASH.fullmatch(calibration):
        return calibration
    path = Path(calibration).expanduser()
    try:
        return add(path.read_bytes())
    except FileNotFoundError:
        raise P3Error(f"the calibration file {path} does not exist.") from None
    except OSError as error:
        raise P3Error(f"the calibration file {path} cannot be read: {error.strerror}.") from error


def unshipped(name: str | None) -> bytes:
    """The contents that must travel with an index: none, if every installation has them."""
    return read(name) if name and not is_shipped(name) else b""


def is_shipped(name: str) -> bool:
    return (_SHIPPED / f"{name}.npz").is_file()


def cached_path(name: str) -> Path:
    return cache_dir() / "calibrations" / f"{name}.npz"


def _stored(name: str) -> bytes | None:
    path = _SHIPPED / f"{name}.npz" if is_shipped(name) else cached_path(name)
    data = path.read_bytes() if path.is_file() else b""
    return data if _hash(data) == name else None


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
