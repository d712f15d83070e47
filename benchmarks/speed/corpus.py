"""Real code for benchmarks to work on."""

import random
from collections.abc import Iterator
from pathlib import Path

from p3fusion.ranking.roles import SOURCE, role_of
from p3fusion.source import Rules, SourceFile, chunk_source, read_source, walk


def source_files(root: Path) -> Iterator[tuple[str, str]]:
    """The path and text of each source file in a tree, leaving out tests and docs."""
    rules = Rules()
    for file in sorted(walk(root, rules), key=lambda each: each.path):
        if isinstance(file, SourceFile) and role_of(file.path) == SOURCE:
            text = read_source(root, file.path, rules)
            if isinstance(text, str):
                yield file.path, text


def sample_chunks(root: Path, count: int) -> list[str]:
    """A repeatable sample of a tree's distinct chunks, as they are embedded."""
    chunks = {c.embedded_text for file in source_files(root) for c in chunk_source(*file)}
    return random.Random(0).sample(sorted(chunks), min(count, len(chunks)))
