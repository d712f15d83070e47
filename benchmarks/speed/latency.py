"""How long each command takes as a whole process, and each warm call, on an indexed tree.

python -m benchmarks.speed.latency TREE

TREE must have been ingested. One file is added to it for a while, and its index is calibrated.
Figures are medians, each beside its baseline.
"""

import argparse
import asyncio
import compileall
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from statistics import median

from mcp import Client, StdioServerParameters

import p3fusion
import p3fusion_chroma
import p3fusion_cli
from llama_index.embeddings.p3fusion import P3Embedding
from llama_index.retrievers.p3fusion import P3Retriever
from p3fusion.index import CodeIndex, Hit
from p3fusion_chroma import P3EmbeddingFunction, open_index

SUBJECTS = ("request", "header", "file", "token", "configuration", "connection")
ACTIONS = ("where is a {} parsed", "validate the {} before use", "how do we report a bad {}")
QUERIES = [action.format(subject) for action in ACTIONS for subject in SUBJECTS]
P3FUSION = str(Path(sys.executable).with_name("p3fusion"))
REPEATS = 5


def seconds(calls: Iterable[Callable[[], object]]) -> float:
    taken = []
    for call in calls:
        start = time.perf_counter()
        call()
        taken.append(time.perf_counter() - start)
    return median(taken)


def compile_packages() -> None:
    """As installing does. Where Python may not keep bytecode, each process would compile them."""
    for package in (p3fusion, p3fusion_chroma, p3fusion_cli):
        compileall.compile_dir(package.__path__[0], quiet=1)


def time_processes(tree: Path, example: Hit) -> None:
    def run(*command: str) -> None:
        subprocess.run(command, cwd=tree, capture_output=True, check=True)

    def show(name: str, call: Callable[[], None], times: int = REPEATS) -> None:
        taken = seconds([call] * times)
        print(f"{name:<30}{taken:>7.2f} s{taken / baseline:>7.2f} of the import")

    def edit_and_ingest() -> None:
        added.write_text(f"def started():\n    return {time.time()}\n")
        run(P3FUSION, "ingest")

    importing = partial(run, sys.executable, "-P", "-c", "import sentence_transformers")
    baseline = seconds([importing] * REPEATS)
    print(f"{'import sentence_transformers':<30}{baseline:>7.2f} s")
    added = tree / f"latency_{os.getpid()}.py"
    try:
        show("ingest, after an edit", edit_and_ingest)
    finally:
        added.unlink()
        run(P3FUSION, "ingest")
    query = ["query", QUERIES[0]]
    quick = {
        "--help": ["--help"],
        "query": query,
        "query --mode keyword": [*query, "--mode", "keyword"],
        "query --path": [*query, "--path", example.path.partition("/")[0]],
        "query --lang": [*query, "--lang", example.language],
        "query --toward": [*query, "--toward", "async"],
        "ingest, nothing to do": ["ingest"],
        "similar": ["similar", f"{example.path}:{example.start_line}"],
        "outline": ["outline", example.path],
        "show": ["show", f"{example.path}:{example.line}"],
        "uses": ["uses", "error"],
        "status": ["status"],
        "prepare": ["prepare"],
    }
    for name, arguments in quick.items():
        show(name, partial(run, P3FUSION, *arguments))
    for name in ("status --check", "diagnose", "evaluate", "calibrate"):
        try:
            show(name, partial(run, P3FUSION, *name.split()), times=1)
        except subprocess.CalledProcessError as error:
            # A small tree may have too little to evaluate or calibrate on.
            print(f"{name:<30}{error.stderr.decode().strip()}")


def time_calls(index: CodeIndex, example: Hit) -> None:
    def show(name: str, taken: float) -> None:
        print(f"{name:<30}{1000 * taken:>7.1f} ms{taken / baseline:>6.2f} of the passes")

    def warm(call: Callable[[str], object]) -> float:
        call("warm up")
        return seconds(partial(call, query) for query in QUERIES * 3)

    embedder = index.embedder
    function = P3EmbeddingFunction.from_settings(embedder.settings)
    baseline = warm(lambda text: embedder.embed_members([text], "query"))
    show("two forward passes", baseline)
    calls: dict[str, Callable[[str], object]] = {
        "embed_queries": lambda text: embedder.embed_queries([text]),
        "P3EmbeddingFunction": lambda text: function.embed_query([text]),
        "P3Embedding": P3Embedding.from_settings(embedder.settings).get_query_embedding,
        "index.search": index.search,
        "index.search, one file": partial(index.search, path=example.path),
        "index.search, a top folder": partial(index.search, path=example.path.partition("/")[0]),
        "index.search, a language": partial(index.search, language=example.language),
        "P3Retriever": P3Retriever(index).retrieve,
    }
    for name, call in calls.items():
        show(name, warm(call))
    show("MCP search", asyncio.run(mcp_seconds(index)))


async def mcp_seconds(index: CodeIndex) -> float:
    arguments = ["mcp", "--root", str(index.root)]
    taken = []
    async with Client(
        StdioServerParameters(command=P3FUSION, args=arguments, env=dict(os.environ))
    ) as client:
        for query in QUERIES * 3:
            start = time.perf_counter()
            result = await client.call_tool("search", {"query": query})
            taken.append(time.perf_counter() - start)
            if result.is_error:
                sys.exit(str(result.content))
    return median(taken)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    tree = parser.parse_args().tree
    compile_packages()
    with open_index(tree) as index:
        example = index.search(QUERIES[0], mode="keyword")[0]
        print(f"{index.coverage().chunks:,} chunks, {index.embedder.settings.label}")
        time_calls(index, example)
    # Last, since `calibrate` may change the index.
    time_processes(tree, example)


if __name__ == "__main__":
    main()
