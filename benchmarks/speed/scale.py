"""How ingest, a cold query and a one-file update grow with the size of the index.

    python -m benchmarks.speed.scale SOURCE [--sizes 10000 100000] [--pair small]

Trees are copies of the code under SOURCE, each with other trailing spaces so that its chunks are
new. In the first ingest, stored vectors stand in for the models: random blends of the real ones of
a sample of the code. Queries and updates are whole `p3fusion` processes with real models.
"""

import json
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks.faults.ordeal import apart, arguments, ingest, settings_from
from p3fusion import P3Embedder, Settings
from p3fusion.fusion.vectors import Members, Vectors
from p3fusion.source import Chunk, Rules, SourceFile, chunk_source, read_source, walk

SAMPLE = 300
REPEATS = 5
QUERY = "where is the configuration file parsed"


def read_tree(source: Path) -> dict[str, list[Chunk]]:
    paths = [found.path for found in walk(source, Rules()) if isinstance(found, SourceFile)]
    texts = {path: read_source(source, path, Rules()) for path in paths}
    return {path: chunk_source(path, text) for path, text in texts.items() if isinstance(text, str)}


def grow(root: Path, files: dict[str, list[Chunk]], size: int) -> Path:
    """Write about `size` chunks, and give one of the files."""
    for copy in count():
        for path, chunks in files.items():
            file = root / f"copy{copy}" / path
            file.parent.mkdir(parents=True, exist_ok=True)
            marked = (chunk.text.replace("\n", f"{' ' * copy}\n", 1) for chunk in chunks)
            file.write_text("\n\n".join(marked), encoding="utf-8")
            size -= len(chunks)
            if size <= 0:
                return file
    raise AssertionError


def sample_vectors(settings: Settings, texts: list[str]) -> Vectors:
    return np.stack(P3Embedder.from_settings(settings).embed_members(texts))


def first_ingest(root: Path, settings: Settings, real: Vectors) -> tuple[float, int]:
    """Seconds, and peak bytes of memory, with no model loaded."""
    chance, peak, done = np.random.default_rng(0), 0, threading.Event()

    def stored(_: P3Embedder, texts: Iterable[str], role: str = "") -> Members:
        picks = chance.integers(real.shape[1], size=(3, len(list(texts))))
        shares = chance.dirichlet([1, 1, 1], picks.shape[1]).T.astype(np.float32)
        first, second = (real[:, picks] * shares[:, :, None]).sum(axis=1)
        return first, second

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.05):
            peak = max(peak, psutil.Process().memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    with patch.object(P3Embedder, "embed_members", stored):
        ingest(root, settings)
    done.set()
    return time.perf_counter() - started, peak


def p3fusion(root: Path, *words: str) -> tuple[float, dict[str, int]]:
    started = time.perf_counter()
    output = subprocess.check_output(
        [sys.executable, "-m", "p3fusion_cli", *words, "--json"], cwd=root
    )
    return time.perf_counter() - started, json.loads(output)


def update(root: Path, file: Path) -> float:
    """Seconds for an ingest after one edit, less those of walking the tree."""
    file.write_text(f"{time.time()}\n{file.read_text('utf-8')}", encoding="utf-8")
    started = time.perf_counter()
    list(walk(root, Rules()))
    walking = time.perf_counter() - started
    return p3fusion(root, "ingest")[0] - walking


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    options = parser.parse_args()
    settings, files = settings_from(options), read_tree(options.source)
    texts = [chunk.embedded_text for chunks in files.values() for chunk in chunks]
    real = apart(sample_vectors, settings, texts[:: max(1, len(texts) // SAMPLE)])
    rows = []
    print(f"{'chunks':>8}{'ms a chunk':>12}{'peak MB':>10}{'cold query s':>14}{'update s':>10}")
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch)
            file = grow(root, files, size)
            seconds, peak = apart(first_ingest, root, settings, real)
            chunks = p3fusion(root, "ingest", "--calibration", settings.calibration or "none")[1][
                "chunks"
            ]
            query = min(p3fusion(root, "query", QUERY)[0] for _ in range(REPEATS))
            edit = min(update(root, file) for _ in range(REPEATS))
        rows.append(np.array([1000 * seconds / chunks, peak / 1e6, query, edit]))
        print("{:8,}{:12.2f}{:10.0f}{:14.2f}{:10.2f}".format(chunks, *rows[-1]), flush=True)
    print("{:>8}{:11.2f}x{:9.2f}x{:13.2f}x{:9.2f}x".format("growth", *rows[-1] / rows[0]))


if __name__ == "__main__":
    main()
