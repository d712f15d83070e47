"""The files that navigation reads: from the catalogue, or from the tree where that is newer."""

import logging
import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from p3fusion.index.folder import Folder
from p3fusion.index.ingesting.scanning import Scan
from p3fusion.index.scope import Scope
from p3fusion.index.storage import lookups
from p3fusion.index.storage.catalog import Catalog
from p3fusion.index.tree import Tree
from p3fusion.source import Definition, ParsedFile, Skipped, parse_source
from p3fusion.source.notebooks import is_notebook

log = logging.getLogger(__name__)


class CurrentFiles:
    """Lives for one answer. An edited file is read and parsed only if that answer needs it."""

    def __init__(self, catalog: Catalog, tree: Tree | None, scope: Scope) -> None:
        self._catalog, self._scope = catalog, scope
        self._folder = Folder(tree.root if tree else Path.cwd().resolve())
        self._stored = set(catalog.ids_by_file(scope))
        self._touched: set[str] = set()
        self._texts: dict[str, str | Skipped] = {}
        self._parsed: dict[str, ParsedFile] = {}
        if tree and not tree.root.is_dir():
            log.warning("The tree %s is missing, so this is as it was ingested.", tree.root)
        self._tree = tree if tree and tree.root.is_dir() else None
        if self._tree:
            scan, by_path = Scan(self._tree, catalog.files()), replace(scope, languages=())
            self._stored -= scan.gone | {found.path for found in scan.touched}
            self._touched = {found.path for found in scan.touched if by_path.holds(found.path, "")}
            self._texts = {each.path: each for each in scan.touched if isinstance(each, Skipped)}

    def path_of(self, path: str) -> str:
        return self._folder.to_index(path.encode(errors="replace").decode())

    def paths(self, within: str = ".") -> list[str]:
        every = self._stored | self._touched
        inside = (path for path in every if within == "." or f"{path}/".startswith(f"{within}/"))
        return sorted(path for path in inside if path in self._stored or self._has(path, ""))

    def read(self, path: str) -> ParsedFile:
        if path in self._touched:
            return self._parse(path)
        while True:
            revision, chunks = self._catalog.state.revision, self._catalog.chunks_at(path)
            parsed = ParsedFile(list(chunks.values()), self._catalog.definitions_at(path))
            # A writer may have come between the two reads.
            if revision == self._catalog.state.revision:
                return parsed

    def holding(self, word: str) -> set[str]:
        stored = lookups.paths_holding(self._catalog.db, word) & self._stored
        return stored | {path for path in self._touched if self._has(path, word)}

    def defining(self, names: Collection[str]) -> Iterator[tuple[str, Definition]]:
        stored = lookups.definitions_named(self._catalog.db, names)
        yield from ((path, each) for path, each in stored if path in self._stored)
        for path in self._touched:
            if any(self._has(path, name.partition(" ")[0]) for name in names):
                yield from ((path, d) for d in self._parse(path).definitions if d.name in names)

    def names(self) -> set[str]:
        edited = {each.name for path in self._touched for each in self._parse(path).definitions}
        return edited | lookups.defined_names(self._catalog.db)

    def why_absent(self, path: str) -> str:
        now = self._text(path) if path in self._touched else None
        if reason := now.reason if isinstance(now, Skipped) else self._catalog.file(path).skipped:
            return f"{path} is left out of the index ({reason})."
        if self._tree and os.path.lexists(self._tree.root / path):
            return f"{path} is not an indexed file: it is a folder, empty, ignored or excluded."
        folder, _, name = path.rpartition("/")
        alike = [each for each in self.paths(folder or ".") if each.endswith(f"/{name}")]
        hint = f"\nPaths start at the tree's root, as in {', '.join(alike[:3])}." * bool(alike)
        return f"there is no file {path} in the index.{hint}"

    def _text(self, path: str) -> str | Skipped:
        if self._tree and path not in self._texts:
            self._texts[path] = self._tree.read(path)
        return self._texts[path]

    def _has(self, path: str, word: str) -> bool:
        text = self._text(path)
        # A notebook's text is JSON, which escapes some characters.
        return isinstance(text, str) and bool(text.strip()) and (word in text or is_notebook(path))

    def _parse(self, path: str) -> ParsedFile:
        if path not in self._parsed:
            text = self._text(path)
            parsed = parse_source(path, text if isinstance(text, str) else "")
            held = any(self._scope.holds(path, chunk.language) for chunk in parsed.chunks)
            self._parsed[path] = parsed if held else ParsedFile([], [])
        return self._parsed[path]
