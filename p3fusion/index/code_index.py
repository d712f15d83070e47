"""The index of one source tree."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from p3fusion.arguments import several
from p3fusion.embedding.embedder import P3Embedder
from p3fusion.embedding.options import ModelOptions
from p3fusion.embedding.settings import Settings
from p3fusion.errors import P3Error
from p3fusion.fusion.vectors import Members
from p3fusion.index.entry import Entry
from p3fusion.index.errors import NoIndex
from p3fusion.index.ingesting import calibration
from p3fusion.index.ingesting.ingest import Ingest, IngestReport, Options
from p3fusion.index.ingesting.ownership import explain_subfolder, refuse_anchored, tree_to_ingest
from p3fusion.index.ingesting.scanning import Scan
from p3fusion.index.progress import Observer, unobserved
from p3fusion.index.query import Hit, Mode, Query
from p3fusion.index.scope import Scope
from p3fusion.index.searching.answering import Answerer
from p3fusion.index.searching.example import example_at
from p3fusion.index.searching.search import search
from p3fusion.index.searching.similar import similar
from p3fusion.index.status import Status, stale_files, status_of
from p3fusion.index.storage.catalog import Catalog, Coverage
from p3fusion.index.storage.home import Home
from p3fusion.index.storage.keeper import Keeper
from p3fusion.index.storage.store import VectorStore
from p3fusion.source import Rules, Skipped, SourceFile
from p3fusion.training.doc_pairs import DocPair

if TYPE_CHECKING:
    from p3fusion.diagnostics.steering import Steering
    from p3fusion.training.calibrating import CalibrationOutcome


class CodeIndex:
    """Hybrid search over one tree. Any number of threads and processes may share an index.

    Making one touches nothing. `tree` is what a first ingest reads if it is given no path.
    """

    def __init__(
        self, home: Home, store: VectorStore, choice: ModelOptions, tree: Path | None
    ) -> None:
        self._home = home
        self._store = store
        self._keeper = Keeper(home, store)
        self._choice = choice
        self._default_tree = tree
        self._answerer = Answerer(self._keeper, store, choice)

    def ingest(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        include: Sequence[str] | None = None,
        exclude: Sequence[str] | None = None,
        max_file_size: int | None = None,
        keyword_only: bool = False,
        rebuild: bool = False,
        take_over: bool = False,
        ray: str | None = None,
        observer: Observer = unobserved,
    ) -> IngestReport:
        """Bring the index up to date with the tree at `path`, by default its own.

        A rule that is not given stays as it was, and `exclude` adds to the earlier patterns; an
        empty list or pattern clears them. `rebuild` reads every file again and fills a new
        collection, with another pair if one was named. `take_over` accepts another tree or
        machine. `ray` is the address of a cluster to embed on.
        """
        if path is not None and not Path(path).is_dir():
            problem = "is not a folder" if Path(path).exists() else "does not exist"
            raise P3Error(f"{path} {problem}. Name the folder to ingest.")
        if keyword_only and self.on_server:
            raise P3Error("a server holds only embedded chunks. Leave out --keyword-only or --db.")

        def run(catalog: Catalog) -> IngestReport:
            blank = catalog.is_blank()
            folder = path or (None if blank else self._keeper.tree(catalog)) or self._default_tree
            if folder is None:
                raise P3Error("name the folder to ingest.")
            home, store, folder = self._home, self._store, Path(folder).resolve()
            root = tree_to_ingest(folder, home, catalog, store, take_over=take_over)
            old = Rules() if blank else catalog.manifest.rules
            if folder != root:
                refuse_anchored([*several(include), *several(exclude)], folder, root)
            rules = old.updated(include, exclude, max_file_size)
            options = Options(keyword_only, rebuild, ray)
            report = Ingest(home, catalog, store, self._choice, options, observer).run(root, rules)
            explain_subfolder(folder, root, catalog)
            return report

        return self._keeper.write(run)

    def search(
        self,
        text: str,
        limit: int = 10,
        *,
        mode: Mode = "hybrid",
        path: str | Iterable[str] | None = None,
        language: str | Iterable[str] | None = None,
        explain: bool = False,
        steering: Steering | None = None,
    ) -> list[Hit]:
        """The best chunks for `text`. `path` takes files, folders and globs within the tree."""
        query = Query(text, limit, mode, Scope.of(path, language), explain, steering)
        return self._keeper.read(lambda catalog: self._answerer.answer(query, catalog, search))

    def similar(
        self,
        file: str,
        line: int,
        limit: int = 10,
        *,
        cell: int | None = None,
        mode: Mode = "hybrid",
        path: str | Iterable[str] | None = None,
        language: str | Iterable[str] | None = None,
    ) -> list[Hit]:
        """The code most like the definition at a line of `file`, a path within the tree."""

        def find(catalog: Catalog) -> list[Hit]:
            example = example_at(catalog, self._keeper.tree(catalog), file, line, cell)
            query = Query(example.text, limit, mode, Scope.of(path, language))
            return self._answerer.answer(query, catalog, partial(similar, example=example))

        return self._keeper.read(find)

    def status(self, *, check: bool = False) -> Status:
        """With `check`, every record in the store is compared with the catalogue."""
        return self._keeper.read(
            lambda catalog: status_of(
                self._home, catalog, self._store, self._keeper.tree(catalog), check=check
            )
        )

    def calibrate(self, observer: Observer = unobserved) -> CalibrationOutcome:
        """Fit a calibration to this code, and switch to it if it is better."""

        def run(catalog: Catalog) -> CalibrationOutcome:
            if self._keeper.follows(catalog):
                raise P3Error(f"only the machine that writes to {self._store.address} calibrates.")
            embedder = self._answerer.embedder(catalog)
            return calibration.recalibrate(catalog, self._store, embedder, observer)

        self.coverage()  # raises `NoIndex`, where writing would start one
        return self._keeper.write(run)

    def exists(self) -> bool:
        try:
            return self._keeper.read(lambda _: True)
        except NoIndex:
            return False

    def coverage(self) -> Coverage:
        """How far a running or interrupted ingest has come."""
        return self._keeper.read(Catalog.coverage)

    def is_stale(self) -> bool:
        """Whether an ingest would change any chunk. False if another machine has the tree."""

        def look(catalog: Catalog) -> bool:
            return any(stale_files(catalog, self._store, self._keeper.tree(catalog)))

        return self._keeper.read(look)

    def listing(self) -> frozenset[SourceFile | Skipped]:
        """What an ingest would walk now. Any edit makes it differ."""

        def walk(catalog: Catalog) -> frozenset[SourceFile | Skipped]:
            tree, rules = self._keeper.tree(catalog), catalog.manifest.rules
            return frozenset(Scan(tree, rules, {}, self._store.folder).touched if tree else ())

        return self._keeper.read(walk)

    @property
    def on_server(self) -> bool:
        return self._store.folder is None

    @property
    def root(self) -> Path | None:
        """The tree that paths are relative to; None if another machine has it."""
        return self._keeper.read(self._keeper.tree)

    @property
    def embedder(self) -> P3Embedder:
        """The embedder whose vectors the index holds."""
        return self._keeper.read(self._answerer.embedder)

    def chosen_settings(self) -> Settings:
        """The settings that were asked for, even if they are not the index's or there is none."""
        with suppress(NoIndex):
            return Settings.chosen(self._choice, self._keeper.read(Catalog.recovered_settings))
        return Settings.chosen(self._choice)

    def chunks(self, limit: int | None = None) -> list[Entry]:
        """Every chunk in the tree's order, or `limit` of them spread evenly."""

        def read(catalog: Catalog) -> list[Entry]:
            ids = catalog.sample(limit)
            entries = catalog.entries(ids)
            return [entries[id_] for id_ in ids if id_ in entries]

        return self._keeper.read(read)

    def member_vectors(self, limit: int | None = None) -> Members:
        """Each member's vectors for `chunks(limit)`. Models run only for those not stored."""
        return self._keeper.read(
            lambda catalog: calibration.member_vectors(
                catalog, self._answerer.embedder(catalog), limit
            )
        )

    def doc_pairs(self, limit: int | None = None) -> list[DocPair]:
        """A repeatable sample of (doc comment, function without it) pairs."""
        return self._keeper.read(lambda catalog: calibration.doc_pairs(catalog, limit))

    def close(self) -> None:
        """Release its files. It opens them again if it is used again."""
        self._keeper.close()
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
