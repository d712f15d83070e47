"""Spares the quality benchmarks from embedding a text twice. Never for timings."""

import hashlib
import sqlite3
import threading
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from unittest.mock import patch

import numpy as np

from p3fusion import P3Embedder
from p3fusion.embedding.pairs import Role
from p3fusion.fusion.vectors import Members


def remembering(folder: Path) -> AbstractContextManager[object]:
    """Within this, embedders run their models only on texts that are new to a file in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    db = sqlite3.connect(folder / "vectors.sqlite", timeout=60, check_same_thread=False)
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, data BLOB)")
    turn = threading.Lock()
    run_models = P3Embedder.embed_members

    def recall(key: bytes) -> bytes | None:
        with turn:
            row = db.execute("SELECT data FROM vectors WHERE key = ?", [key]).fetchone()
        return row[0] if row else None

    def embed(embedder: P3Embedder, texts: Iterable[str], role: Role = "document") -> Members:
        listed, space = list(texts), embedder.settings.members_fingerprint
        if not listed:
            return run_models(embedder, listed, role)
        keys = {text: hashlib.sha1(ascii((space, role, text)).encode()).digest() for text in listed}
        known = {text: recall(key) for text, key in keys.items()}
        if new := [text for text, data in known.items() if data is None]:
            both = np.stack(run_models(embedder, new, role), axis=1)
            known |= {text: vectors.tobytes() for text, vectors in zip(new, both, strict=True)}
            with turn, db:
                rows = [(keys[text], known[text]) for text in new]
                db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
        stacked = np.stack([np.frombuffer(known[text], np.float32) for text in listed])
        first, second = np.split(stacked, 2, axis=1)
        return first, second

    return patch.object(P3Embedder, "embed_members", embed)
