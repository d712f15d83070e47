"""Read and chunk oversized and deeply nested files, each in a process with capped memory and time.

    python -m benchmarks.faults.hard_inputs [WORD ...]

With words, only the cases whose name holds one of them. Exits with 1 if a case crashes, passes a
cap, loses text or makes an oversized chunk. The caps need a system with POSIX resource limits.
The time is that of the process and its parsing worker together; the memory is the larger one's.
"""

import argparse
import json
import logging
import multiprocessing
import random
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from logging.handlers import BufferingHandler
from pathlib import Path

from p3fusion.source import MAX_CHUNK_SIZE, Rules, Skipped, chunk_source, read_source
from p3fusion.source.isolation import end_workers

MEMORY_CAP = 1_000_000_000
CPU_SECONDS_CAP = 20
SUFFIXES = "c cpp cs ex go hs java js kt lua php py rb rs scala sh swift ts tsx zig".split()  # noqa: SIM905
SUFFIXES += ["dart", "json", "mm", "proto", "r", "sql", "tf", "toml", "vue", "yml"]
LIMIT = Rules().max_file_size


def nested(depth: int) -> str:
    return "x = " + "(\n" * depth + "1" + ")" * depth + ";\n"


def filled(unit: str, size: int = LIMIT) -> str:
    return unit * (size // len(unit))


def noise(size: int) -> str:
    tokens = [*"(){}[]<>\"'`;:,.=|&\\/*#$@ \n", "if ", "do ", "x", "<<"]
    return "".join(random.Random(0).choices(tokens, k=size))


def functions(count: int) -> str:
    return "".join(f"def f{n}(a, b):\n    return a + b * {n}\n\n" for n in range(count))


def notebook(output_size: int) -> str:
    cell = {"cell_type": "code", "source": "plot()", "outputs": [{"data": "A" * output_size}]}
    return json.dumps({"cells": [cell]})


CASES: dict[str, Callable[[], str]] = {
    **{f"nested-2000.{suffix}": partial(nested, 2000) for suffix in SUFFIXES},
    **{f"nested-200000.{suffix}": partial(nested, 200_000) for suffix in SUFFIXES},
    **{f"line-500KB.{suffix}": partial(filled, "a + ", 500_000) for suffix in SUFFIXES},
    **{f"unclosed-500KB.{suffix}": partial(filled, "f({[\n", 500_000) for suffix in SUFFIXES},
    **{f"unclosed-5MB.{suffix}": partial(filled, "f({[\n", LIMIT - 10) for suffix in SUFFIXES},
    **{f"noise-500KB.{suffix}": partial(noise, 500_000) for suffix in SUFFIXES},
    "indented-2000.py": lambda: "".join(f"{' ' * n}if a == 'b':\n" for n in range(2000)),
    "comments-1MB.py": partial(filled, "# a\n", 1_000_000),
    "functions-5MB.py": partial(functions, 110_000),
    "functions-on-one-line.c": lambda: "".join(f"int f{n}(){{}}" for n in range(40_000)),
    "list-5MB.py": lambda: "x = [" + filled("1,", LIMIT - 10) + "]",
    "word-5MB.txt": partial(filled, "a"),
    "short-lines-5MB.txt": partial(filled, "a\n"),
    "blank-lines-5MB.py": partial(filled, "\n"),
    "headings-5MB.md": partial(filled, "# Title\n\nA line of text.\n\n"),
    "key-headers-5MB.txt": partial(filled, "-----BEGIN PRIVATE KEY-----\n"),
    "passwords-5MB.yml": partial(filled, "password: hunter2\n"),
    "names-without-values-5MB.ini": partial(filled, "key="),
    "indented-500.yml": lambda: "".join(f"{' ' * n}a:\n" for n in range(500)),
    "scripts-unclosed-1MB.vue": partial(filled, '<script a="', 1_000_000),
    "structs-unclosed-1MB.h": partial(filled, "\nstruct a {) ", 1_000_000),
    "output-4MB.ipynb": partial(notebook, 4_000_000),
    "nested-200000.ipynb": partial(filled, "[", 200_000),
    "over-the-limit.py": partial(filled, "x = 1\n", LIMIT + 6),
}


def run_capped(root: Path, name: str) -> str:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS_CAP, CPU_SECONDS_CAP))
    crashes = BufferingHandler(capacity=100)
    logging.getLogger("p3fusion").addHandler(crashes)
    start = time.process_time()
    text = read_source(root, name, Rules())
    chunks = [] if isinstance(text, Skipped) else chunk_source(name, text)
    end_workers()
    worker = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = time.process_time() - start + worker.ru_utime + worker.ru_stime
    peak = max(worker.ru_maxrss, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    if any(len(chunk.text) > MAX_CHUNK_SIZE for chunk in chunks):
        raise ValueError("an oversized chunk")
    if isinstance(text, str) and not name.endswith(".ipynb"):
        covered = "".join(chunk.text for chunk in chunks)
        if "".join(covered.split()) != "".join(text.split()):
            raise ValueError("the chunks differ from the text")
    outcome = f"skipped: {text.reason}" if isinstance(text, Skipped) else f"{len(chunks)} chunks"
    if crashes.buffer:
        outcome += ", by lines after the worker crashed"
    return f"{seconds:6.2f} s {megabytes:5.0f} MB  {outcome}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    words = parser.parse_args().words
    names = [name for name in CASES if not words or any(word in name for word in words)]
    failures = 0
    for name in names:
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
        ):
            opening = "<?php\n" if name.endswith(".php") else ""
            Path(folder, name).write_bytes((opening + CASES[name]()).encode())
            try:
                result = pool.submit(run_capped, Path(folder), name).result()
            except (BrokenProcessPool, MemoryError, ValueError) as error:
                failures += 1
                result = f"FAILED: {type(error).__name__}: {error}"
        print(f"{name:26}{result}", flush=True)
    caps = f"{MEMORY_CAP / 1e9:g} GB and {CPU_SECONDS_CAP} s of CPU"
    print(f"{len(names) - failures} of {len(names)} cases passed within {caps} each")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
