"""Indexed trees of a chosen size, which are kept for the next run.

A tree is a random share of the files under a source folder, so a small one is like a large one.
Stored vectors stand in for the models: random blends of the real ones of a sample of the code.
"""

import random
import shutil
from collections.abc import Iterable
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.faults.ordeal import apart, ingest
from p3fusion import P3Embedder, Settings
from p3fusion.fusion.vectors import Members, Vectors
from p3fusion.source import Chunk, Rules, SourceFile, chunk_source, read_source, walk

SAMPLED_FILES = 600
SAMPLED_CHUNKS = 300


def built(source: Path, work: Path, size: int, settings: Settings) -> Path:
    """The root of an indexed tree of about `size` chunks."""
    root, done = work / str(size), work / f"{size}.built"
    if not done.exists():
        files = [found for found in walk(source, Rules()) if isinstance(found, SourceFile)]
        random.Random(0).shuffle(files)
        sample = [chunk for file in files[:SAMPLED_FILES] for chunk in _chunks(source, file.path)]
        ends = np.cumsum([file.size for file in files])
        chunk_size = ends[:SAMPLED_FILES][-1] / len(sample)
        if size * chunk_size > ends[-1]:
            raise SystemExit(f"{source} has only about {ends[-1] / chunk_size:,.0f} chunks.")
        for file in files[: np.searchsorted(ends, size * chunk_size)]:
            (root / file.path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source / file.path, root / file.path)
        texts = [chunk.embedded_text for chunk in sample[:: len(sample) // SAMPLED_CHUNKS or 1]]
        apart(_first_ingest, root, settings, apart(_real_vectors, settings, texts))
        done.touch()
    return root


def _chunks(source: Path, path: str) -> list[Chunk]:
    text = read_source(source, path, Rules())
    return chunk_source(path, text) if isinstance(text, str) else []


def _real_vectors(settings: Settings, texts: list[str]) -> Vectors:
    return np.stack(P3Embedder.from_settings(settings).embed_members(texts))


def _first_ingest(root: Path, settings: Settings, real: Vectors) -> None:
    chance = np.random.default_rng(0)

    def stored(_: P3Embedder, texts: Iterable[str], role: str = "") -> Members:
        picks = chance.integers(real.shape[1], size=(3, len(list(texts))))
        shares = chance.dirichlet([1, 1, 1], picks.shape[1]).T.astype(np.float32)
        first, second = (real[:, picks] * shares[:, :, None]).sum(axis=1)
        return first, second

    with patch.object(P3Embedder, "embed_members", stored):
        ingest(root, settings)
