"""The catalogue's answers to navigation."""

import sqlite3
from collections.abc import Iterable

from p3fusion.index.scope import Scope
from p3fusion.index.storage.derived import COLUMNS
from p3fusion.index.storage.sqlite import LIST, listed
from p3fusion.ranking.corpus import File
from p3fusion.source import MAX_CHUNK_SIZE, Definition


def ids_by_file(db: sqlite3.Connection, scope: Scope) -> dict[str, list[int]]:
    """The keyword index has a row for each file, which spares reading one for each chunk."""
    files = {}
    query = "SELECT path, languages, chunk_ids FROM keyword_files ORDER BY path"
    for path, languages, ids in db.execute(query).fetchall():
        held = [each for each in languages.split("\0") if scope.holds(path, each)]
        if len(held) > languages.count("\0"):
            files[path] = File(path, ids, b"").chunk_ids.tolist()
        elif held:
            some = f"SELECT id FROM chunks WHERE path = ? AND language IN {LIST}"
            files[path] = [id_ for (id_,) in db.execute(some, [path, listed(held)])]
    return files


def paths_holding(db: sqlite3.Connection, word: str) -> set[str]:
    """From the text, since the keyword index drops some words. A full piece may end in mid-word."""
    cut = f"start_line = end_line AND length(CAST(text AS BLOB)) >= {MAX_CHUNK_SIZE}"
    query = f"SELECT path FROM chunks WHERE instr(text, ?) OR {cut}"
    return {path for (path,) in db.execute(query, [word])}


def definitions_named(db: sqlite3.Connection, names: Iterable[str]) -> list[tuple[str, Definition]]:
    query = f"SELECT path, {', '.join(COLUMNS)} FROM definitions WHERE name IN {LIST}"
    return [(path, Definition(*row)) for path, *row in db.execute(query, [listed(names)])]


def defined_names(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT DISTINCT name FROM definitions")}
