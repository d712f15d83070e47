"""The same chunks through the library, both plugins and the command line, in one run.

python -m benchmarks.speed.interfaces TREE [--pair NAME]

LlamaIndex also cuts the files, with P3NodeParser. The command is timed as a whole process: start,
walk, parse, keywords and Chroma included.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import chromadb
from llama_index.core import Document, VectorStoreIndex

from benchmarks.speed.corpus import source_files
from benchmarks.speed.pairs import NAMES, cli_flags, timed_pair
from llama_index.embeddings.p3fusion import P3Embedding
from llama_index.node_parser.p3fusion import P3NodeParser
from p3fusion import P3Embedder
from p3fusion.source import chunk_source
from p3fusion_chroma.collection import create_collection


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--pair", choices=NAMES, default="small")
    options = parser.parse_args()
    settings, scratch = timed_pair(options.pair), Path(tempfile.mkdtemp())
    chunks, documents = set(), []
    for path, text in source_files(options.tree):
        documents.append(Document(text=text, metadata={"file_path": path}))
        (scratch / "tree" / path).parent.mkdir(parents=True, exist_ok=True)
        (scratch / "tree" / path).write_text(text, encoding="utf-8")
        chunks |= {chunk.embedded_text for chunk in chunk_source(path, text)}
    texts = sorted(chunks)

    embedder = P3Embedder.from_settings(settings)
    embedder.embed_documents(texts[:4])
    client = chromadb.PersistentClient(scratch / "db")
    collection = create_collection(client, "code", settings)

    def add_in_pages() -> None:
        size = client.get_max_batch_size()
        for start in range(0, len(texts), size):
            page = texts[start : start + size]
            collection.add([str(start + n) for n in range(len(page))], documents=page)

    embedding = P3Embedding.from_settings(settings)
    command = [str(Path(sys.executable).with_name("p3fusion")), "ingest", *cli_flags(settings)]
    # Fitting a calibration embeds more than the chunks.
    command += [] if settings.calibration else ["--calibration", "none"]
    ways: dict[str, Callable[[], object]] = {
        "embed_documents": lambda: embedder.embed_documents(texts),
        "VectorStoreIndex": lambda: VectorStoreIndex.from_documents(
            documents, transformations=[P3NodeParser()], embed_model=embedding
        ),
        "collection.add": add_in_pages,
        "p3fusion ingest": lambda: subprocess.check_output(command, cwd=scratch / "tree"),
    }
    seconds: dict[str, float] = {}
    for name, run in ways.items():
        start = time.perf_counter()
        run()
        seconds[name] = time.perf_counter() - start
        share = seconds["embed_documents"] / seconds[name]
        print(f"{name:<18}{len(texts):>6,} chunks{seconds[name]:>7.1f} s{share:>7.0%}")
    shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
