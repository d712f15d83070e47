"""A repository's doc comments and commit messages, each with the code that it should find."""

import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Literal

from p3fusion.errors import P3Error
from p3fusion.ranking.roles import SOURCE, role_of
from p3fusion.source import Chunk, Rules, SourceFile, chunk_source, mask_secrets, read_source, walk
from p3fusion.source.languages import language_of
from p3fusion.training.commit_pairs import CommitPair, mine_commits
from p3fusion.training.doc_pairs import mine_pairs

Kind = Literal["comments", "commits"]
KINDS: tuple[Kind, ...] = ("comments", "commits")

# So that one generated or exhaustively documented file does not stand for its repository.
_COMMENTS_PER_FILE = 25
# Training reads only the start of a text, and a commit's lines must be within it.
_LEAD_CHARACTERS = 300


@dataclass(frozen=True)
class Example:
    """A question and its code. `path` is within `repository`."""

    kind: Kind
    repository: str
    path: str
    query: str
    code: str


def distinct_code(examples: Sequence[Example]) -> tuple[list[str], list[int]]:
    """Each text once, and each example's row among them. Many commits can share their code."""
    rows: dict[str, int] = {}
    answers = [rows.setdefault(each.code, len(rows)) for each in examples]
    return list(rows), answers


def mine_examples(root: Path, limit: int) -> list[Example]:
    """Up to `limit` of each kind, from the files that an ingest reads, with secrets masked."""
    files = (each.path for each in walk(root, Rules()) if isinstance(each, SourceFile))
    paths = sorted(path for path in files if role_of(path) == SOURCE)
    random.Random(0).shuffle(paths)
    return [*islice(_comments(root, paths), limit), *_commits(root, paths, limit)]


def _comments(root: Path, paths: list[str]) -> Iterator[Example]:
    seen = set()
    for path in paths:
        text = _text(root, path)
        pairs = mine_pairs(language_of(path, text), text)
        for pair in pairs[:: 1 + len(pairs) // _COMMENTS_PER_FILE]:
            if pair.query not in seen:
                seen.add(pair.query)
                yield Example("comments", str(root), path, pair.query, pair.code)


def _commits(root: Path, paths: list[str], limit: int) -> Iterator[Example]:
    chunks = cache(lambda path: chunk_source(path, _text(root, path)))
    # A folder with no history still has its doc comments.
    with suppress(P3Error):
        for pair in mine_commits(root, paths, limit):
            for chunk in chunks(pair.path):
                if chunk.cell is None and chunk.start_line <= pair.start_line <= chunk.end_line:
                    query = mask_secrets("", pair.query)
                    yield Example("commits", str(root), pair.path, query, _excerpt(chunk, pair))
                    break


def _excerpt(chunk: Chunk, pair: CommitPair) -> str:
    """The chunk as it is embedded, less any lines far above those that the commit wrote."""
    lines = chunk.text.split("\n")
    first = written = pair.start_line - chunk.start_line
    while (
        first and sum(len(line.strip()) for line in lines[first - 1 : written]) < _LEAD_CHARACTERS
    ):
        first -= 1
    return "\n".join([chunk.symbol, *lines[first:]]).strip("\n")


def _text(root: Path, path: str) -> str:
    text = read_source(root, path, Rules())
    return text if isinstance(text, str) else ""
