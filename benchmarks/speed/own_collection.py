"""What `hybrid_search` costs on a large Chroma collection, against `collection.query`.

    python -m benchmarks.speed.own_collection TREE STORE [--records N] [--model NAME]

The records are runs of lines from the Python files in TREE, with synthetic vectors. They are kept
in the Chroma folder STORE and reused. The questions are first lines of TREE's docstrings. Times are
of this process's CPU, with an embedding that costs nothing and with a real model, and last with the
requests that a server needs. A worker that reads Chroma's journal is not counted.
"""

import argparse
import random
import re
import time
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import numpy as np

import p3fusion_chroma
from p3fusion.fusion import unit_rows
from p3fusion.fusion.vectors import Vectors
from p3fusion_chroma.store import client_settings, load_chroma

LINES = 20
QUESTIONS = 100
# As wide as MiniLM's, and like real vectors they fill only a few of their dimensions.
BASIS = np.random.default_rng(0).normal(size=(32, 384)).astype(np.float32)
SUMMARY = re.compile(r'"""\s*([A-Z][a-z]+(?: [a-z]+){4,11})\.')

Embed = Callable[[list[str]], Any]


def synthetic(texts: list[str]) -> Vectors:
    draws = (np.random.default_rng(zlib.crc32(text.encode())) for text in texts)
    return unit_rows(np.array([each.normal(size=len(BASIS)) for each in draws], np.float32) @ BASIS)


def records(tree: Path) -> Iterator[tuple[str, str]]:
    files = sorted(tree.rglob("*.py"))
    for file in random.Random(0).sample(files, len(files)):
        lines = file.read_text(errors="replace").splitlines()
        for at in range(0, len(lines), LINES):
            yield str(file), "\n".join(lines[at : at + LINES])


def filled(tree: Path, store: Path, size: int) -> Any:
    client = load_chroma().PersistentClient(store, client_settings())
    collection = client.get_or_create_collection("code", embedding_function=None)
    missing = islice(enumerate(records(tree)), collection.count(), size)
    while batch := dict(islice(missing, 5_000)):
        texts = [text for _, text in batch.values()]
        paths = [{"file_path": path} for path, _ in batch.values()]
        collection.add(list(map(str, batch)), synthetic(texts), paths, texts)
    return collection


def seconds(action: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    action(*arguments)
    return time.process_time() - start


def compare(collection: Any, embed: Embed, name: str, questions: list[str]) -> None:
    ours = partial(p3fusion_chroma.hybrid_search, collection, embedding_function=embed)
    pairs = [
        (seconds(lambda it: collection.query(embed([it])), text), seconds(ours, text))
        for text in questions
    ]
    plain, hybrid = (1000 * median(column) for column in zip(*pairs, strict=True))
    print(
        f"{name}: query {plain:.1f} ms, hybrid_search {hybrid:.1f} ms, {hybrid / plain:.1f} times"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("store", type=Path)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    options = parser.parse_args()
    collection = filled(options.tree, options.store, options.records)
    texts = [text for _, text in islice(records(options.tree), options.records)]
    asked = sorted({found for text in texts for found in SUMMARY.findall(text)})
    first, *questions = random.Random(0).sample(asked, 3 * QUESTIONS + 1)
    search = partial(p3fusion_chroma.hybrid_search, collection, embedding_function=synthetic)
    print(f"{collection.count():,} records; first call {seconds(search, first):.1f} s", flush=True)
    compare(collection, synthetic, "free embedding", questions[:QUESTIONS])

    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(options.model).encode
    compare(collection, model, "model", questions[QUESTIONS : 2 * QUESTIONS])

    places = random.Random(0).sample(range(len(texts)), 10)
    for name, ending in (("update", "\n# freshly edited"), ("undoing it", "")):
        edited = [texts[at] + ending for at in places]
        collection.update(list(map(str, places)), synthetic(edited), documents=edited)
        print(f"first call after {name} (ten records): {seconds(search, first):.2f} s")

    with patch("p3fusion_chroma.mirror.changes_since", return_value=None):
        search(first)
        compare(collection, model, "model, without the journal", questions[2 * QUESTIONS :])


if __name__ == "__main__":
    main()
