"""From a file and a line to the code most like the definition that is there."""

import os
from dataclasses import dataclass

from p3fusion.errors import P3Error
from p3fusion.fusion.vectors import Vectors
from p3fusion.index.dense import DenseSearch
from p3fusion.index.entry import Entry
from p3fusion.index.folder import Folder
from p3fusion.index.search import CatalogLibrary
from p3fusion.index.storage.catalog import Catalog
from p3fusion.index.tree import Tree
from p3fusion.ranking import Hits, Request
from p3fusion.ranking.likeness import alike
from p3fusion.ranking.navigation.files import chunks_from
from p3fusion.source import Chunk, ParsedFile, Skipped, parse_source

# Room for a long function. The models would blur more into one vector.
_MAX_EXAMPLE_SIZE = 20_000
# Several of the nearest chunks may be parts of one function, or of one file.
_CHUNKS_PER_HIT = 4


@dataclass(frozen=True)
class Example:
    """Code to find the like of. `own` holds the indexed chunks that are this code itself, by id."""

    chunk: Chunk
    own: dict[int, Entry]

    @property
    def text(self) -> str:
        return self.chunk.embedded_text[:_MAX_EXAMPLE_SIZE]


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
    chunk = chunks_from(path, chunks, cell, line)[0]
    # A chunk may be only a part of a long definition, or hold several short ones.
    line = max(line, chunk.start_line)
    for each in parsed.definitions if cell is None else ():
        if each.kind in ("function", "test", "type") and each.start_line <= line <= each.end_line:
            code = "\n".join(text.split("\n")[each.start_line - 1 : each.end_line])
            chunk = Chunk(each.start_line, each.end_line, chunk.language, each.symbol, code)
    here = (each for each in chunks if each.cell == cell)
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


def similar(example: Example, library: CatalogLibrary, request: Request) -> Hits:
    cosines = {}
    if request.mode != "keyword":
        limit = _CHUNKS_PER_HIT * request.limit + len(example.own)
        cosines = library.dense.nearest(_vector(example, library.dense), limit, library.scope)
    waiting = library.catalog.waiting() if request.mode == "hybrid" else ()
    return alike(example.chunk.text, library, cosines, waiting, example.own, request)


def _vector(example: Example, dense: DenseSearch) -> Vectors:
    """Most definitions are a chunk, whose stored vector spares loading the models."""
    same = [id_ for id_, each in example.own.items() if each.chunk.embedded_text == example.text]
    stored = list(dense.fused(same).values())
    vector: Vectors = (stored or dense.embedder.embed_documents([example.text]))[0]
    return vector
