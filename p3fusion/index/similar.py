"""From a file and a line to the code most like the definition that is there."""

import os
from collections import Counter
from dataclasses import dataclass

import numpy as np

from p3fusion.errors import P3Error
from p3fusion.fusion.vectors import Vectors
from p3fusion.index.dense import DenseSearch
from p3fusion.index.entry import Entry
from p3fusion.index.folder import Folder
from p3fusion.index.query import MAX_QUERY_LENGTH, Hit, Query
from p3fusion.index.scope import Scope
from p3fusion.index.storage.catalog import Catalog
from p3fusion.index.storage.keywords import read_corpus, read_postings
from p3fusion.index.tree import Tree
from p3fusion.ranking.postings import rarity
from p3fusion.ranking.signals import IN_CHUNK
from p3fusion.ranking.terms import terms
from p3fusion.source import Chunk, ParsedFile, Skipped, parse_source

# Bounds the work for a whole class; few functions have this many distinct terms.
_MAX_TERMS = 200


@dataclass(frozen=True)
class Example:
    """Code to find the like of. `own` holds the indexed chunks that are this code itself, by id."""

    chunk: Chunk
    own: dict[int, Entry]

    @property
    def text(self) -> str:
        return self.chunk.embedded_text[:MAX_QUERY_LENGTH]


def example_at(
    catalog: Catalog, tree: Tree | None, path: str, line: int, cell: int | None
) -> Example:
    """The innermost function or type at a line of the file as it is now, or else its chunk."""
    # Undecodable bytes on a command line arrive as surrogates, which SQLite does not accept.
    path = path.encode(errors="replace").decode()
    if tree:
        path = Folder(tree.root).to_index(path)
    indexed = catalog.chunks_at(path)
    text = _read(catalog, tree, path) if tree else ""
    parsed = parse_source(path, text) if tree else ParsedFile(list(indexed.values()), [])
    chunks = parsed.chunks
    if not chunks:
        raise P3Error(f"{path} has no indexed code.")
    if cell is None and chunks[0].cell:
        raise P3Error(f"{path} is a notebook. Name the cell too; lines count within it.")
    here = [chunk for chunk in chunks if chunk.cell == cell]
    if not here:
        raise P3Error(f"{path} has no cell {cell} with text in it.")
    last = max(chunk.end_line for chunk in here)
    if not 1 <= line <= last:
        raise P3Error(f"there is no code at line {line} of {path}: it has lines 1 to {last}.")
    chunk = min((each for each in here if each.end_line >= line), key=lambda c: c.start_line)
    # A chunk may be only a part of a long definition, or hold several short ones.
    line = max(line, chunk.start_line)
    for each in parsed.definitions if cell is None else ():
        if each.kind in ("function", "type") and each.start_line <= line <= each.end_line:
            code = "\n".join(text.split("\n")[each.start_line - 1 : each.end_line])
            chunk = Chunk(each.start_line, each.end_line, chunk.language, each.symbol, code)
    inside = {c for c in here if c.start_line <= chunk.end_line and chunk.start_line <= c.end_line}
    # After an edit the index has the code at other lines, or in an earlier form.
    outside = {each.text for each in chunks if each not in inside}
    own = [id_ for id_, each in indexed.items() if each in inside or each.text not in outside]
    return Example(chunk, catalog.entries(own))


def _read(catalog: Catalog, tree: Tree, path: str) -> str:
    if not os.path.isfile(tree.root / path):  # noqa: PTH113 - pathlib raises for a long name
        raise P3Error(f"there is no file {path} in {tree.root}.")
    text = tree.read(path)
    if reason := text.reason if isinstance(text, Skipped) else catalog.file(path).skipped:
        raise P3Error(f"{path} is left out of the index ({reason}).")
    return str(text)


def similar(query: Query, catalog: Catalog, dense: DenseSearch, example: Example) -> list[Hit]:
    """By cosine, or in keyword mode by shared words. Each is 1 for an exact copy.

    Adding words to the cosine finds fewer translations, so hybrid mode uses them only to place the
    chunks that have no vector yet.
    """
    limit = query.limit + len(example.own)
    if query.mode == "keyword":
        scores = _by_words(example, catalog, query.scope, limit)
    else:
        scores = dense.nearest(_vector(example, dense), limit, query.scope)
        coverage = catalog.coverage()
        if query.mode == "hybrid" and coverage.embedded < coverage.chunks:
            by_words = _by_words(example, catalog, query.scope, limit)
            waiting = catalog.waiting()
            # Each takes the cosine that belongs to its place in the order by words.
            cosines = [*scores.values(), *list(by_words.values())[len(scores) :]]
            scores |= {id_: cosines[at] for at, id_ in enumerate(by_words) if id_ in waiting}
    entries = catalog.entries(scores.keys() - example.own.keys())
    best = sorted(entries, key=lambda id_: (-scores[id_], entries[id_].position()))
    return [entries[id_].hit(scores[id_]) for id_ in best[: query.limit]]


def _vector(example: Example, dense: DenseSearch) -> Vectors:
    """Most definitions are a chunk, whose stored vector spares loading the models."""
    same = [id_ for id_, each in example.own.items() if each.chunk.embedded_text == example.text]
    stored = list(dense.fused(same).values())
    vector: Vectors = (stored or dense.embedder.embed_documents([example.text]))[0]
    return vector


def _by_words(example: Example, catalog: Catalog, scope: Scope, limit: int) -> dict[int, float]:
    """The best chunks by BM25, each with its share of what the example itself would score."""
    corpus = catalog.cached(read_corpus, scope)
    if corpus is None:
        return {}
    counts = Counter(terms(example.chunk.text))
    mean = corpus.lengths.mean()
    shared, whole = np.zeros(len(corpus.ids)), 0.0
    for term, count in list(counts.items())[:_MAX_TERMS]:
        found = read_postings(catalog.db, corpus, term)
        weight = rarity(len(found.chunks), len(corpus.ids))
        own = IN_CHUNK(np.array(count), counts.total() / mean)
        theirs = IN_CHUNK(found.counts, corpus.lengths[found.chunks] / mean)
        shared[found.chunks] += weight * np.minimum(theirs, own)
        whole += weight * float(own)
    best = np.argsort(-shared, kind="stable")[:limit]
    return {int(corpus.ids[at]): float(shared[at] / whole) for at in best if shared[at] > 0}
