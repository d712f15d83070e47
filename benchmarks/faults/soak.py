"""Two writers and four readers on one index. Exits with 1 on any crash, miss or lost chunk.

Each writer keeps rewriting its own files, ingests, and must then find what it wrote. Each reader
asks for chunks that never change; two keep the index open, two open it for every query.
"""

import random
import shutil
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.faults.ordeal import (
    PROCESSES,
    apart,
    arguments,
    ingest,
    settings_from,
    snapshot,
    write_file,
)
from p3fusion import Settings
from p3fusion.index import CodeIndex
from p3fusion.source import chunk_source
from p3fusion_chroma import open_index

STEADY_FILES = 50
FILES_PER_WRITER = 8


def misses(index: CodeIndex, root: Path, name: str, pick: random.Random) -> int:
    """Look for one of a file's chunks by meaning and by keyword."""
    chunk = pick.choice(chunk_source(f"{name}.md", (root / f"{name}.md").read_text()))
    text = chunk.embedded_text
    results = [index.search(text, mode="dense"), index.search(text, mode="hybrid")]
    return sum(all(hit.text != chunk.text for hit in hits) for hits in results)


def writer(root: Path, seed: int, seconds: float) -> tuple[list[float], int]:
    pick, times, missed = random.Random(seed), [], 0
    deadline = time.monotonic() + seconds
    with open_index(root) as index:
        while (started := time.monotonic()) < deadline:
            names = [f"writer{seed}-{n}" for n in pick.sample(range(FILES_PER_WRITER), 3)]
            (root / f"{names.pop()}.md").unlink(missing_ok=True)
            for name in names:
                write_file(root, name, pick.getrandbits(32))
            index.ingest()
            times.append(time.monotonic() - started)
            missed += misses(index, root, names[0], pick)
    return times, missed


def reader(root: Path, seed: int, seconds: float) -> tuple[list[float], int]:
    pick, times, missed = random.Random(seed), [], 0
    deadline = time.monotonic() + seconds
    with open_index(root) as index:
        while (started := time.monotonic()) < deadline:
            missed += misses(index, root, f"steady{pick.randrange(STEADY_FILES)}", pick)
            times.append(time.monotonic() - started)
            if seed % 2:
                index.close()
            time.sleep(pick.random() / 2)
    return times, missed


def soak(root: Path, settings: Settings, seed: int, seconds: float) -> list[str]:
    for number in range(STEADY_FILES):
        write_file(root, f"steady{number}", 0)
    apart(ingest, root, settings)
    roles = [writer] * 2 + [reader] * 4
    with ProcessPoolExecutor(len(roles), PROCESSES) as pool:
        jobs = [pool.submit(role, root, seed + n, seconds) for n, role in enumerate(roles)]
        results = [job.result() for job in jobs]
    for label, group in (("ingests", results[:2]), ("query pairs", results[2:])):
        times = [each for own, _ in group for each in own]
        print(
            f"{len(times)} {label}: median {statistics.median(times):.2f} s, longest "
            f"{max(times):.2f} s, {sum(missed for _, missed in group)} misses"
        )
    clean = root.with_name("clean")
    shutil.copytree(root, clean, ignore=shutil.ignore_patterns(".p3fusion"))
    apart(ingest, clean, settings)
    after = apart(snapshot, root)
    faults = after.differences(apart(snapshot, clean))
    print(f"{len(after.entries)} chunks at the end: {'; '.join(faults) or 'as in a clean index'}")
    return faults + ["misses"] * any(missed for _, missed in results)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--seconds", type=float, default=300)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        faults = soak(Path(scratch, "tree"), settings_from(options), options.seed, options.seconds)
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
