"""Kill ingests, and check that the next one always ends equal to a clean one.

Random kills fall anywhere in a first ingest, an update, a rebuild, a repair or a migration. Aimed
kills wait until Chroma starts rewriting its graph file. Exits with 1 if any round ends wrong.
"""

import logging
import os
import random
import shutil
import sqlite3
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import closing, suppress
from logging.handlers import BufferingHandler
from pathlib import Path

from benchmarks.faults.ordeal import (
    PROCESSES,
    Snapshot,
    apart,
    arguments,
    ingest,
    settings_from,
    snapshot,
    write_file,
)
from p3fusion import Settings

# Enough for several writes to Chroma, each of which rewrites its graph.
FILES = 60
KINDS = ("first", "update", "rebuild", "repair", "migration")
_FORMAT_1_TABLES = ("meta", "files", "chunks", "vectors", "removed", "retired", "sqlite_sequence")
# Where hnswlib keeps the number of records in its header.
_RECORDS_IN_HEADER = 20


def prepare(root: Path, kind: str, version: int) -> None:
    """An update turns half of the files into `version`."""
    for number in range(FILES):
        write_file(root, f"file{number}", version * (number % 2))
    if kind in ("first", "repair"):
        lost = root / ".p3fusion" / ("chroma" if kind == "repair" else "")
        shutil.rmtree(lost, ignore_errors=True)
    if kind == "migration":
        to_format_1(root / ".p3fusion")


def to_format_1(folder: Path) -> None:
    """Leave what a migration starts from: no later table, no seal, and no chunker's version."""
    (folder / "code.seal").unlink()
    with closing(sqlite3.connect(folder / "code.catalog.sqlite", isolation_level=None)) as db:
        tables = "SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY rootpage"
        for (table,) in db.execute(tables).fetchall():
            if table not in _FORMAT_1_TABLES:
                db.execute(f"DROP TABLE IF EXISTS {table}")
        db.execute("UPDATE meta SET value = json_remove(value, '$.chunker') WHERE key = 'manifest'")
        db.execute("PRAGMA user_version = 1")


def finish(root: Path, settings: Settings) -> tuple[Snapshot, bool]:
    """The index after a whole ingest, and whether that had to replace a doubtful collection."""
    warnings = BufferingHandler(100)
    logging.getLogger("p3fusion").addHandler(warnings)
    ingest(root, settings)
    return snapshot(root), any("in doubt" in record.getMessage() for record in warnings.buffer)


def run(root: Path, settings: Settings, kind: str, wait: float | None) -> tuple[float, bool]:
    """Kill an ingest after `wait` seconds, or else in a flush. Gives its time and if it died."""
    process = PROCESSES.Process(target=ingest, args=(root, settings, kind == "rebuild"))
    process.start()
    started = time.monotonic()
    if wait is None:
        await_flush(root, process.is_alive)
    else:
        process.join(wait)
    process.kill()
    process.join()
    if process.exitcode > 0:
        sys.exit(f"an ingest ({kind}) failed by itself")
    return time.monotonic() - started, process.exitcode < 0


def await_flush(root: Path, alive: Callable[[], bool]) -> None:
    """A flush starts by writing the number of records into the graph's header."""
    since = time.time_ns()
    while alive():
        for header in root.glob(".p3fusion/chroma/*/header.bin"):
            with suppress(FileNotFoundError), header.open("rb", buffering=0) as file:
                for _ in range(1000):
                    file.seek(_RECORDS_IN_HEADER)
                    if any(file.read(8)) and os.fstat(file.fileno()).st_mtime_ns > since:
                        return


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--random", type=int, default=100, help="kills at random moments")
    parser.add_argument("--aimed", type=int, default=20, help="kills aimed at Chroma's flush")
    options = parser.parse_args()
    settings, pick = settings_from(options), random.Random(options.seed)
    tally: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    with tempfile.TemporaryDirectory() as scratch:
        clean = []
        for version in (0, 1):
            prepare(Path(scratch, str(version)), "first", version)
            clean.append(apart(finish, Path(scratch, str(version)), settings)[0])
        root, version = Path(scratch, "tree"), 0
        lasts: dict[str, float] = {}
        plan = [(KINDS[n % len(KINDS)], "random") for n in range(options.random)]
        plan += [(("repair", "update")[n % 2], "aimed") for n in range(options.aimed)]
        while plan:
            kind, moment = plan[0]
            version ^= kind == "update"
            prepare(root, kind, version)
            # A kind's first run is left alone, to learn how long it lasts.
            wait = pick.random() * lasts.get(kind, 1e6) if moment == "random" else None
            seconds, killed = run(root, settings, kind, wait)
            if not killed:
                lasts[kind] = seconds
                continue
            after, torn = apart(finish, root, settings)
            differences = after.differences(clean[version])
            tally[plan.pop(0)].update(kills=1, torn=torn, wrong=bool(differences))
            if differences:
                print(f"{kind}, killed after {seconds:.2f} s: {'; '.join(differences)}")
    print(f"{'ingest':<10}{'moment':<8}{'kills':>6}{'in doubt':>12}{'ended wrong':>13}")
    for (kind, moment), row in tally.items():
        print(f"{kind:<10}{moment:<8}{row['kills']:>6}{row['torn']:>12}{row['wrong']:>13}")
    sys.exit(any(row["wrong"] for row in tally.values()))


if __name__ == "__main__":
    main()
