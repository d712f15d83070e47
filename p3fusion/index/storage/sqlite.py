"""What every use of SQLite here needs."""

import json
import os
import sqlite3
from collections.abc import Iterable
from pathlib import PurePath
from urllib.parse import quote

# A list as one parameter, since SQLite limits their number.
LIST = "(SELECT value FROM json_each(?))"


def listed(values: Iterable[int] | Iterable[str]) -> str:
    """The parameter for `LIST`."""
    return json.dumps(list(values))


def uri(path: PurePath, query: str) -> str:
    """Not `as_uri`, which makes a UNC path's host an authority that SQLite refuses."""
    text = quote(os.fsencode(path.as_posix()), safe="/:")
    return f"file://{'' if text.startswith('/') else '/'}{text}?{query}"


def is_damage(error: BaseException) -> bool:
    """Whether the file is at fault, and not the disk or another process."""
    code = getattr(error, "sqlite_errorcode", None)
    # There is no code when a check fails, or a text column holds bytes that are no text.
    if code is None:
        return isinstance(error, sqlite3.OperationalError)
    return code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
