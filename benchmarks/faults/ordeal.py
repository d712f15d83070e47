"""What the kill test and the soak test share: made-up trees, cheap processes, and the verdict."""

import argparse
import logging
import multiprocessing
import random
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import chromadb
import numpy as np

from p3fusion import Settings
from p3fusion.fusion.vectors import Vectors
from p3fusion.index import Entry
from p3fusion_chroma import open_index

SECTIONS = 20
# Faithful engines round differently in different batches.
_SAME_VECTOR = 0.9999

T = TypeVar("T")

# The parent never opens Chroma or runs a model, since their threads would not survive a fork.
if "forkserver" in multiprocessing.get_all_start_methods():
    PROCESSES: Any = multiprocessing.get_context("forkserver")
    PROCESSES.set_forkserver_preload(["chromadb", "onnxruntime", "p3fusion_chroma.location"])
else:
    PROCESSES = multiprocessing.get_context("spawn")


@dataclass(frozen=True)
class Snapshot:
    """Both stores' contents, and what is wrong with the index on its own."""

    entries: list[Entry]
    vectors: dict[str, Vectors]
    faults: list[str]

    def differences(self, clean: "Snapshot") -> list[str]:
        found = list(self.faults)
        if self.entries != clean.entries:
            found.append("the catalogue's chunks differ")
        if self.vectors.keys() != clean.vectors.keys():
            found.append("Chroma's ids differ")
        elif any(v @ clean.vectors[uid] < _SAME_VECTOR for uid, v in self.vectors.items()):
            found.append("Chroma's vectors differ")
        return found


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--pair", default="small")
    parser.add_argument("--model", action="append", help="twice, instead of --pair")
    parser.add_argument("--seed", type=int, default=0)
    return parser


def settings_from(options: argparse.Namespace) -> Settings:
    return Settings.of(None if options.model else options.pair, models=options.model)


def write_file(root: Path, name: str, version: int) -> None:
    """A file of `SECTIONS` short chunks that no other name or version shares."""
    pick = random.Random(f"{name} {version}")
    words = ["".join(pick.choices("abcdefghijklmnop", k=5)) for _ in range(6 * SECTIONS)]
    sections = [f"# {words[n]}\n\n{' '.join(words[n::SECTIONS])}\n" for n in range(SECTIONS)]
    root.mkdir(parents=True, exist_ok=True)
    (root / f"{name}.md").write_text("\n".join(sections))


def ingest(root: Path, settings: Settings, rebuild: bool = False) -> None:
    logging.getLogger("p3fusion").addHandler(logging.NullHandler())
    with open_index(root, settings=settings) as index:
        index.ingest(rebuild=rebuild)


def snapshot(root: Path) -> Snapshot:
    """Reads Chroma as another program would, and asks it for every chunk by its own vector."""
    client: Any = chromadb.PersistentClient(root / ".p3fusion" / "chroma")
    with client:
        collection = client.get_collection("code")
        stored: Any = collection.get(include=["embeddings"])
        vectors = np.asarray(stored["embeddings"], np.float32)
        nearest = collection.query(vectors, n_results=3, include=[])["ids"]
    lost = sum(uid not in near for uid, near in zip(stored["ids"], nearest, strict=True))
    with open_index(root) as index:
        faults = index.status(check=True).problems + [f"{lost} cannot be found"] * bool(lost)
        return Snapshot(index.chunks(), dict(zip(stored["ids"], vectors, strict=True)), faults)


def apart(function: Callable[..., T], *values: object) -> T:
    """Run `function` in a process of its own."""
    with ProcessPoolExecutor(1, PROCESSES) as pool:
        return pool.submit(function, *values).result()
