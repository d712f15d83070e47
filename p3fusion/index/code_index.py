"""The index of one source tree."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from p3fusion.arguments import several
from p3fusion.embedding.embedder import P3Embedder
from p3fusion.embedding.options import ModelOptions
from p3fusion.embedding.settings import Settings
from p3fusion.errors import P3Error
from p3fusion.fusion.vectors import Members
from p3fusion.index.dense import DenseIndex, DenseSearch
from p3fusion.index.entry import Entry
from p3fusion.index.errors import EmptyFilter, NoIndex
from p3fusion.index.ingesting import calibration
from p3fusion.index.ingesting.ingest import Ingest, IngestReport
from p3fusion.index.ingesting.ownership import explain_subfolder, refuse_anchored, tree_to_ingest
from p3fusion.index.models import IndexModels
from p3fusion.index.navigation import CurrentFiles
from p3fusion.index.progress import Observer, unobserved
from p3fusion.index.scope import Paths, Scope
from p3fusion.index.search import CatalogLibrary, Steering
from p3fusion.index.similar import example_at, similar
from p3fusion.index.status import Status, stale_files, status_of
from p3fusion.index.storage.catalog import Catalog, Coverage
from p3fusion.index.storage.connections import CatalogConnections
from p3fusion.index.storage.sharing import Sharing
from p3fusion.index.storage.store import VectorStore
from p3fusion.index.tree import Tree, find_tree
from p3fusion.index.wanting import want
from p3fusion.ranking import Hits, Mode, Question, Request
from p3fusion.ranking.navigation.names import read_name
from p3fusion.ranking.navigation.outlines import FOLDER_BUDGET, Items, outline
from p3fusion.ranking.navigation.showing import Location, Shown, show_at, show_named
from p3fusion.ranking.navigation.uses import Uses, find_uses, unqualified
from p3fusion.ranking.search import search
from p3fusion.ranking.stores.parts import Query
from p3fusion.source import Definition, Skipped, SourceFile, Subtree
from p3fusion.source.walking import Entering
from p3fusion.training.doc_pairs import DocPair

if TYPE_CHECKING:
    from p3fusion.training.calibrating import CalibrationOutcome

log = logging.getLogger(__name__)

T = TypeVar("T")
Ranking = Callable[[CatalogLibrary, Request], Hits]


class CodeIndex:
    """Hybrid search over one tree. Any number of threads and processes may share an index.

    Making one touches nothing. `folder` is what a first ingest reads if it is given no path, and
    where the tree is looked for if it has moved.
    """

    def __init__(self, store: VectorStore, options: ModelOptions, folder: Path | None) -> None:
        self._store = store
        self._folder = folder
        self._sharing = Sharing(store)
        self._connections = CatalogConnections(store)
        self._read = self._connections.read
        self._models = IndexModels(options, store.directory.address)
        self._dense = DenseIndex(store, self._connections)

    def ingest(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        include: Sequence[str] | None = None,
        exclude: Sequence[str] | None = None,
        max_file_size: int | None = None,
        keyword_only: bool | None = False,
        embed: bool = True,
        create: bool = True,
        rebuild: bool = False,
        take_over: bool = False,
        ray: str | None = None,
        only: Iterable[str] | None = None,
        observer: Observer = unobserved,
    ) -> IngestReport:
        """Bring the index up to date with the tree at `path`, by default its own.

        A rule that is not given stays as it was, and `exclude` adds to the earlier patterns; an
        empty list or pattern clears them. `keyword_only` is remembered, and None keeps it;
        `embed=False` only leaves the embedding to a later run. Without `create`, the index must
        exist. `rebuild` reads every file again and fills a new collection, with another pair if
        one was named. `take_over` accepts another tree or machine. `ray` is a cluster's address.
        `only` names the files and folders that may have changed, from the tree's root, and spares
        the walk of the rest.
        """
        if path is not None and not Path(path).is_dir():
            problem = "is not a folder" if Path(path).exists() else "does not exist"
            raise P3Error(f"{path} {problem}. Name the folder to ingest.")
        if keyword_only:
            self._sharing.refuse_keyword_only()
        part = _subtree(only)

        def run(catalog: Catalog) -> IngestReport:
            own = None if catalog.is_blank() else self._tree(catalog)
            if (named := path or (own.root if own else self._folder)) is None:
                raise P3Error("name the folder to ingest.")
            folder = Path(named).resolve()
            tree = tree_to_ingest(folder, catalog, self._store, take_over=take_over)
            if folder != tree.root:
                refuse_anchored([*several(include), *several(exclude)], folder, tree.root)
            bare = bool(own and catalog.is_keyword_only()) if keyword_only is None else keyword_only
            options = bare, embed and not bare, create, rebuild, ray
            report = Ingest(catalog, self._store, self._models, observer, *options).run(
                replace(tree, rules=tree.rules.updated(include, exclude, max_file_size)), part
            )
            if folder != tree.root:
                explain_subfolder(folder, tree.root, catalog)
            return report

        return self._connections.write(run, create=create)

    def search(
        self,
        text: str,
        limit: int = 10,
        *,
        mode: Mode = "hybrid",
        path: Paths = None,
        language: str | Iterable[str] | None = None,
        exclude: Paths = None,
        per_file: bool = False,
        explain: bool = False,
        steering: Steering | None = None,
        embed_as: str | Iterable[str] | None = None,
    ) -> Hits:
        """The definitions that best answer `text`: a name, a question or a pasted report.

        `path` and `exclude` take files, folders and globs within the tree. `per_file` gives only
        the best hit of each file. The models read `embed_as`, such as a guessed answer, in place of
        `text`, whose words still count.
        """
        query = Query(
            Question.read(text), Request(limit, mode, per_file, explain), several(embed_as)
        )

        def find(library: CatalogLibrary, possible: Request) -> Hits:
            if steering and possible.mode == "keyword":
                cause = "keyword mode uses none" if mode == "keyword" else "nothing is embedded yet"
                raise P3Error(f"steering moves the query's vector, and {cause}.")
            meaning = None if possible.mode == "keyword" else library.meaning(query, steering)
            return search(
                query.question, library, meaning, possible, partial(want, library.catalog)
            )

        return self.answer(find, Scope.of(path, language, exclude), query.request)

    def expect_one_search(self) -> Self:
        """For a program that searches and ends: a small index then does without its store."""
        self._dense.expect_one_search()
        return self

    def answer(self, rank: Ranking, scope: Scope, request: Request) -> Hits:
        """The hits that `rank` finds in `scope`, as their files are now."""
        return self._read(partial(self._answer, rank, scope, request))

    def similar(
        self,
        file: str | os.PathLike[str],
        line: int,
        limit: int = 10,
        *,
        cell: int | None = None,
        mode: Mode = "hybrid",
        path: Paths = None,
        language: str | Iterable[str] | None = None,
        exclude: Paths = None,
        per_file: bool = False,
    ) -> Hits:
        """The code most like the definition at a line of `file`, a path within the tree."""
        scope, request = Scope.of(path, language, exclude), Request(limit, mode, per_file)

        def find(catalog: Catalog) -> Hits:
            example = example_at(catalog, self._tree(catalog), os.fspath(file), line, cell)
            return self._answer(partial(similar, example), scope, request, catalog)

        return self._read(find)

    def outline(self, path: str | os.PathLike[str] = ".", *, budget: int = FOLDER_BUDGET) -> Items:
        """A file's definitions, or a folder's files and main definitions in `budget` characters."""
        return self._navigate(Scope(), lambda files: outline(files, os.fspath(path), budget))

    def show(
        self, target: str, *, path: Paths = None, cell: int | None = None, page: int | None = None
    ) -> list[Shown]:
        """The definition that has a name, or lies at `FILE:LINE`; or else the candidates."""

        def find(files: CurrentFiles) -> list[Shown]:
            if place := Location.read(target):
                return show_at(files, place, cell, page)
            return show_named(files, read_name(target), page)

        return self._navigate(Scope.of(path, None), find)

    def uses(
        self,
        name: str,
        *,
        path: Paths = None,
        language: str | Iterable[str] | None = None,
        exclude: Paths = None,
    ) -> Uses:
        """Every line that has `name` as a whole word, calls first. It goes by name, not by type."""
        scope, name = Scope.of(path, language, exclude), read_name(name)
        if not name.isidentifier():
            # Its definition may lie outside the filters.
            name = self._navigate(Scope(), partial(unqualified, name=name))
        return self._navigate(scope, lambda files: find_uses(files, name))

    def status(self, *, check: bool = False) -> Status:
        """With `check`, every record in the store is compared with the catalogue."""
        return self._read(lambda it: status_of(it, self._store, self._tree(it), check=check))

    def calibrate(self, observer: Observer = unobserved) -> CalibrationOutcome:
        """Fit a calibration to this code, and switch to it if it is better."""

        def run(catalog: Catalog) -> CalibrationOutcome:
            if self._sharing.follows(catalog):
                raise P3Error("only the machine that writes to a server calibrates its index.")
            embedder = self._models.embedder(catalog)
            return calibration.recalibrate(catalog, self._store, embedder, observer)

        return self._connections.write(run)

    def exists(self) -> bool:
        with suppress(NoIndex):
            return self._read(lambda _: True)
        return False

    def coverage(self) -> Coverage:
        """How far a running or interrupted ingest has come."""
        return self._read(Catalog.coverage)

    def is_stale(self, only: Iterable[str] | None = None) -> bool:
        """Whether an ingest would change any chunk. False if another machine has the tree."""
        part = _subtree(only)
        return self._read(lambda catalog: any(stale_files(catalog, self._tree(catalog), part)))

    def is_keyword_only(self) -> bool:
        """Whether the user's last ingest asked for keywords alone."""
        return self._read(Catalog.is_keyword_only)

    def listing(
        self, only: Iterable[str] | None = None, entering: Entering | None = None
    ) -> frozenset[SourceFile | Skipped]:
        """What an ingest would walk now. Any edit makes it differ."""
        tree = self._read(self._tree)
        return frozenset(tree.walk(_subtree(only), entering) if tree else ())

    @property
    def tree(self) -> Tree | None:
        """Its root and rules; None if another machine has it."""
        return self._read(self._tree)

    @property
    def root(self) -> Path | None:
        """The tree that paths are relative to; None if another machine has it."""
        tree = self._read(self._tree)
        return tree.root if tree else None

    @property
    def collection(self) -> str:
        return self._store.directory.name

    @property
    def embedder(self) -> P3Embedder:
        """The embedder whose vectors the index holds."""
        return self._read(self._models.embedder)

    def chosen_settings(self) -> Settings:
        """The settings that were asked for, even if they are not the index's or there is none."""
        stored = self._read(Catalog.recovered_settings) if self.exists() else None
        return Settings.chosen(self._models.options, stored)

    def chunks(self, limit: int | None = None) -> list[Entry]:
        """Every chunk in the tree's order, or `limit` of them spread evenly."""

        def read(catalog: Catalog) -> list[Entry]:
            entries = catalog.entries(ids := catalog.sample(limit))
            return [entries[id_] for id_ in ids if id_ in entries]

        return self._read(read)

    def definitions(self, path: str) -> list[Definition]:
        """Those of a file, as it was ingested."""
        return self._read(lambda catalog: catalog.definitions_at(path))

    def member_vectors(self, limit: int | None = None) -> Members:
        """Each member's vectors for `chunks(limit)`. Models run only for those not stored."""
        embedder = self._models.embedder
        return self._read(lambda it: calibration.member_vectors(it, embedder(it), limit))

    def doc_pairs(self, limit: int | None = None) -> list[DocPair]:
        """A repeatable sample of (doc comment, function without it) pairs."""
        return self._read(lambda catalog: calibration.doc_pairs(catalog, limit))

    def close(self) -> None:
        """Release its files. It opens them again if it is used again."""
        self._dense.wait_until_open()
        self._dense = DenseIndex(self._store, self._connections)
        self._connections.close()
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _tree(self, catalog: Catalog) -> Tree | None:
        if self._sharing.follows(catalog):
            return None
        return find_tree(catalog, self._store.directory, self._folder)

    def _navigate(self, scope: Scope, find: Callable[[CurrentFiles], T]) -> T:
        def read(catalog: Catalog) -> T:
            files = CurrentFiles(catalog, self._tree(catalog), scope)
            if scope != Scope() and not files.paths():
                _require_files(scope, catalog)
            return find(files)

        return self._read(read)

    def _answer(self, rank: Ranking, scope: Scope, request: Request, catalog: Catalog) -> Hits:
        """What surrounds a ranking: the right embedder before, the files' present state after."""
        dense = DenseSearch(catalog, self._models.embedder(catalog), self._dense)
        _require_files(scope, catalog)
        if request.mode != "keyword" and not catalog.coverage().embedded:
            if request.mode == "dense":
                raise P3Error("nothing is embedded yet. Run `p3fusion ingest`, or let it go on.")
            request = replace(request, mode="keyword")
        if request.mode != "keyword" and dense.uses_store(scope):
            self._dense.start_opening()
        hits = rank(CatalogLibrary(catalog, scope, dense), request)
        if self._models.embedder(catalog).settings != dense.embedder.settings:
            # The index changed its pair or calibration in the middle of this search.
            return self._answer(rank, scope, request, catalog)
        if (tree := self._tree(catalog)) and not tree.root.is_dir():
            log.warning("The tree %s is missing, so hits are as it was ingested.", tree.root)
        elif tree:
            hits[:] = tree.refreshed(hits, catalog)
        return hits


def _subtree(paths: Iterable[str] | None) -> Subtree | None:
    return None if paths is None else Subtree(several(paths))


def _require_files(scope: Scope, catalog: Catalog) -> None:
    if scope == Scope() or catalog.ids_by_file(scope) or catalog.state.reading:
        return
    if scope.languages and not catalog.languages().keys() & scope.languages:
        wanted, held = " or ".join(scope.languages), ", ".join(catalog.languages())
        raise EmptyFilter(f"the filter selects no file: none is in {wanted}.\nThere is {held}.")
    if scope.excluded and catalog.ids_by_file(replace(scope, excluded=())):
        raise EmptyFilter(f"the filter selects no file: all lie in {', '.join(scope.excluded)}.")
    anywhere = replace(scope, paths=tuple(f"**/{path.rpartition('/')[2]}" for path in scope.paths))
    nearby = ", ".join(list(catalog.ids_by_file(anywhere))[:3])
    within = " or ".join(scope.paths) + "".join(f" ({name})" for name in scope.languages[:1])
    raise EmptyFilter(
        f"the filter selects no file: none that is indexed matches {within}.\n"
        f"Paths start at the tree's root{f', as in {nearby}' if nearby else ''}."
    )
