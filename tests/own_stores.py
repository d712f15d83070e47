"""Records that p3fusion did not cut, and an embedding that is none of its own."""

import uuid
import zlib

import numpy as np
from chromadb import EmbeddingFunction

RECORDS = {
    "retry": ("src/net/retry.py", "def retry_request(url):\n    return send(url, attempts=3)"),
    "caller": (
        "src/net/client.py",
        "def fetch(url):\n    retry_request(url)\n    retry_request(0)",
    ),
    "test": ("tests/test_retry.py", "def test_retry_request():\n    assert retry_request('a')"),
    "config": ("src/config.js", "function parseConfig(text) {\n  return JSON.parse(text);\n}"),
}
SYNONYMS = {"settings": "JSON.parse(text);"}


def filler(count):
    return {
        f"n{n}": (f"src/many/m{n % 40}.py", f"def step_{n}(item):\n    return item + {n}")
        for n in range(count)
    }


def hashed(text, width=64, seed=0):
    """The sum of a random vector for each word."""
    words = [SYNONYMS.get(word, word) for word in text.split()]
    draws = (np.random.default_rng(zlib.crc32(word.encode(), seed)) for word in words)
    vector = np.sum([each.normal(size=width) for each in draws], axis=0)
    return (vector / np.linalg.norm(vector)).astype(np.float32)


class Hashing(EmbeddingFunction):
    def __init__(self, width=64, seed=0):
        self.config = {"width": width, "seed": seed}

    def __call__(self, input):
        return [hashed(text, **self.config) for text in input]

    @staticmethod
    def name():
        return "hashing"

    def get_config(self):
        return self.config

    @staticmethod
    def build_from_config(config):
        return Hashing(**config)


def add(collection, records):
    for at in range(0, len(records), 200):
        page = dict(list(records.items())[at : at + 200])
        collection.add(
            list(page),
            documents=[text for _, text in page.values()],
            metadatas=[{"file_path": path, "top": path.split("/")[0]} for path, _ in page.values()],
        )
    return collection


def new_collection(client, records, space="l2", **embedding):
    options = {"configuration": {"hnsw": {"space": space}}}
    name, function = f"c{uuid.uuid4().hex}", Hashing(**embedding)
    return add(client.create_collection(name, embedding_function=function, **options), records)
