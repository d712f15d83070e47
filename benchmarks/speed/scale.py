"""How a search grows with the size of the index, and what a pasted report costs.

    python -m benchmarks.speed.scale SOURCE TEXTS WORK [--sizes 30000 300000] [--pair small]

The trees are cut from the code under SOURCE, and are kept in WORK with their indexes. TEXTS holds
bug reports, as for `issue_search`. No question is asked twice of one process, and the sizes take
turns, so that a change in the machine's load falls on all. An edit adds a line to the top of a
source file, which moves all of its chunks.
"""

import asyncio
import os
import random
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from functools import cache
from pathlib import Path
from statistics import fmean, median
from unittest.mock import patch

import psutil
from mcp import Client, StdioServerParameters

from benchmarks.faults.ordeal import arguments, settings_from
from benchmarks.quality.reports import read_texts
from benchmarks.speed.corpus import source_files
from benchmarks.speed.large_trees import built
from benchmarks.speed.latency import P3FUSION, compile_packages
from p3fusion.index import CodeIndex
from p3fusion.ranking import Question
from p3fusion_chroma import open_index

SEARCHES, REPORTS, EDITS, PROCESSES = 60, 30, 15, 3

# By what was measured and then by tree: the seconds on the clock and on the processor.
timings: dict[str, dict[Path, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))


@contextmanager
def timed(name: str, root: Path, process: psutil.Process | None = None) -> Iterator[None]:
    """Counts the processor's time in this process, or in another and its finished children."""

    def used() -> float:
        return sum(process.cpu_times()[:4]) if process else time.process_time()

    started, before = time.perf_counter(), used()
    yield
    timings[name][root].append((time.perf_counter() - started, used() - before))


def time_searches(roots: list[Path], questions: list[str], reports: list[str]) -> None:
    indexes = {root: open_index(root) for root in roots}
    for index in indexes.values():
        index.ingest()
        index.search("warm up")
    for question in questions:
        for root, index in indexes.items():
            with timed("a warm search", root):
                index.search(question)
    for report in reports:
        for root, index in indexes.items():
            with embedded_beforehand(index, report), timed("a report, less its passes", root):
                index.search(report)
    for index in indexes.values():
        index.close()


@contextmanager
def embedded_beforehand(index: CodeIndex, text: str) -> Iterator[None]:
    embed = index.embedder.embed_members
    remembered = cache(lambda view: embed([view], "query"))
    for view in Question.read(text).views.values():
        remembered(view)
    with patch.object(type(index.embedder), "embed_members", lambda _, v, role: remembered(*v)):
        yield


async def time_servers(roots: list[Path], questions: list[str], edited: list[str]) -> None:
    async def ask(root: Path, query: str) -> str:
        result = await clients[root].call_tool("search", {"query": query})
        assert not result.is_error, result.content
        return str(getattr(result.content[0], "text", ""))

    clients, servers = {}, {}
    async with AsyncExitStack() as stack:
        for root in roots:
            words = ["mcp", "--root", str(root)]
            launch = StdioServerParameters(command=P3FUSION, args=words, env=dict(os.environ))
            clients[root] = await stack.enter_async_context(Client(launch))
            servers[root] = next(
                p for p in psutil.Process().children() if p.cmdline()[-3:] == words
            )
            while (await ask(root, "warm up")).startswith("Note:"):
                await asyncio.sleep(1)
        for question in questions:
            for root in roots:
                with timed("an MCP search", root, servers[root]):
                    await ask(root, question)
        for path, question in zip(edited, questions, strict=False):
            for root in roots:
                word, before = f"edit{time.time_ns()}", (root / path).read_bytes()
                (root / path).write_bytes(f"# {word}\n".encode() + before)
                with timed("an MCP search after an edit", root, servers[root]):
                    answer = await ask(root, f"{question} again")
                assert not answer.startswith("Note:"), answer.partition("\n")[0]
                assert path in await ask(root, word), "the edit was missed"


def time_processes(roots: list[Path], question: str) -> None:
    for root in roots * PROCESSES:
        for flags in ([], ["--mode", "keyword"]):
            with timed(" ".join(["a process: query", *flags]), root, psutil.Process()):
                command = [P3FUSION, "query", question, *flags]
                subprocess.run(command, cwd=root, check=True, capture_output=True)


def show(roots: list[Path]) -> None:
    """The clock's median, and the processor's mean, since its time is told only in ticks."""
    for title, at, middle in (("ms on the clock", 0, median), ("ms on the processor", 1, fmean)):
        print(
            f"\n{title:<36}", *(f"{open_index(r).coverage().chunks:9,}" for r in roots), " growth"
        )
        rows = {
            name: [1000 * middle([each[at] for each in taken[root]]) for root in roots]
            for name, taken in timings.items()
        }
        pairs = zip(rows["a report, less its passes"], rows["a warm search"], strict=True)
        rows["a report, in warm searches"] = [report / search for report, search in pairs]
        for name, row in rows.items():
            print(f"{name:<36}", *(f"{each:9.1f}" for each in row), f"{row[-1] / row[0]:6.2f}x")


def main() -> None:
    parser = arguments(__doc__)
    for name in ("source", "texts", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[30_000, 300_000])
    options = parser.parse_args()
    compile_packages()
    work, settings = options.work.resolve(), settings_from(options)
    roots = [built(options.source, work, size, settings) for size in sorted(options.sizes)]
    texts = sorted({text for _, text in read_texts(options.texts)})
    pick = random.Random(options.seed)
    reports = [each for each in map(Question.read, texts) if each.kind == "report"]
    reports = pick.sample(reports, SEARCHES + REPORTS)
    # The title of a report is a short question, as people write them.
    questions = [each.title for each in reports[:SEARCHES]]
    # Each tree holds the smaller ones' files.
    files = [path for path, _ in source_files(roots[0]) if path.endswith(".py")]
    edited = pick.sample(files, EDITS)
    time_searches(roots, questions, [each.text for each in reports[SEARCHES:]])
    asyncio.run(time_servers(roots, questions, edited))
    time_processes(roots, questions[0])
    show(roots)


if __name__ == "__main__":
    main()
