"""The single values that a catalogue keeps beside its tables."""

import sqlite3
from typing import Generic, TypeVar

T = TypeVar("T")


class _Value(Generic[T]):
    """A row of `meta`, named as its attribute is, and read or written at each use."""

    def __init__(self, default: T) -> None:
        self._default = default

    def __set_name__(self, _: type, name: str) -> None:
        self._key = name

    def __get__(self, state: "State", _: type) -> T:
        row = state.db.execute("SELECT value FROM meta WHERE key = ?", [self._key]).fetchone()
        value: T = row[0] if row and row[0] is not None else self._default
        return value

    def __set__(self, state: "State", value: T) -> None:
        state.db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", [self._key, value])


class State:
    manifest = _Value("")
    stamp = _Value("")  # the collection's, when the two last agreed
    calibration = _Value(b"")  # its file, unless the package ships it
    first_adapter = _Value(b"")  # likewise
    second_adapter = _Value(b"")
    calibration_settled = _Value(False)  # one was fitted, given or declined
    keyword_only = _Value[bool | None](None)  # the user's last choice; format 1 has none
    revision = _Value("")  # new whenever chunks or definitions have changed
    chunks = _Value(0)
    peak = _Value(0)  # the most chunks that there have been
    churn = _Value(0)  # records deleted from the collection since it was last filled
    reading = _Value(False)  # an ingest has files left to read
    needs_refill = _Value(False)
    withdrawn = _Value(False)  # removed text may still lie in free pages
    erased_at = _Value(0.0)  # 0 if the next erasure must not wait

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
