"""Several indexes in one search."""

import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, replace
from itertools import pairwise
from pathlib import PurePath
from typing import TypeVar

from p3fusion.arguments import several
from p3fusion.errors import P3Error
from p3fusion.index.code_index import CodeIndex
from p3fusion.index.errors import EmptyFilter
from p3fusion.index.scope import Paths, Scope
from p3fusion.index.search import CatalogLibrary, Steering
from p3fusion.index.storage.catalog import Coverage
from p3fusion.index.wanting import want_answers_to
from p3fusion.ranking import Hit, Hits, Mode, Question, Request
from p3fusion.ranking.stores.parts import Part, Query, Space
from p3fusion.ranking.stores.together import Found, RecordStore, search_together

T = TypeVar("T")


class Repositories:
    """Indexes that are ranked as one index of their parent folder would be.

    Each is named for its folder, unless a mapping names it. All need the same pair and calibration.
    """

    def __init__(self, indexes: Iterable[CodeIndex] | Mapping[str, CodeIndex]) -> None:
        listed = list(indexes.values() if isinstance(indexes, Mapping) else indexes)
        if not listed or not all(isinstance(each, CodeIndex) for each in listed):
            raise P3Error("name one or more repositories, each as the result of `open_index`.")
        if isinstance(indexes, Mapping):
            names = [*indexes]
        else:
            names = names_of([each.root or PurePath(each.collection) for each in listed])
        if any(other.startswith(f"{name}/") or not name for name in names for other in names):
            raise P3Error("a repository's name cannot be empty, or a folder of another's.")
        self.indexes = dict(zip(names, listed, strict=True))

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
        """As `CodeIndex.search`. A hit's `path` lies within its `repository`.

        `path` and `exclude` hold in each repository, and may begin with the name of one.
        """
        request = Request(limit, mode, per_file, explain)
        query = Query(Question.read(text), request, several(embed_as))
        return self.search_with([], query, Scope.of(path, language, exclude), steering).hits

    def search_with(
        self,
        stores: Sequence[RecordStore[T]],
        query: Query,
        scope: Scope,
        steering: Steering | None = None,
    ) -> Found[T]:
        """One ranking of these indexes and of other programs' stores."""
        libraries = self._libraries(scope, query.request)
        embedded = {name: library for name, (library, dense) in libraries.items() if dense}
        _require_one_space(embedded)
        if steering and not embedded:
            raise P3Error("steering moves the query's vector, and this search uses none.")
        try:
            parts = [
                _part(name, library, query if dense else None, steering)
                for name, (library, dense) in libraries.items()
            ]
            found = search_together(query, parts, stores)
            for library, _ in libraries.values():
                want_answers_to(query.question, library)
        except sqlite3.DatabaseError as error:
            raise P3Error(
                f"cannot read one of the indexes: {error}.\nSearch each alone, which repairs it."
            ) from error
        used = {name: library.dense.embedder.settings for name, library in embedded.items()}
        if any(self.indexes[name].embedder.settings != used[name] for name in used):
            # One changed its pair or calibration in the middle of this search.
            return self.search_with(stores, query, scope, steering)
        current = [hit for name in libraries for hit in self._refreshed(name, found.hits)]
        found.hits[:] = sorted(current, key=lambda hit: -hit.score)
        return found

    def coverage(self) -> Coverage:
        each = (astuple(index.coverage()) for index in self.indexes.values())
        embedded, chunks, all_read = zip(*each, strict=True)
        return Coverage(sum(embedded), sum(chunks), all(all_read))

    def _libraries(self, scope: Scope, request: Request) -> dict[str, tuple[CatalogLibrary, bool]]:
        """Those with a file in scope, and whether their vectors take part."""
        found: dict[str, tuple[CatalogLibrary, bool]] = {}
        for name, index in self.indexes.items():

            def keep(library: CatalogLibrary, possible: Request, name: str = name) -> Hits:
                found[name] = library, possible.mode != "keyword"
                return Hits()

            with suppress(EmptyFilter):
                index.answer(keep, _within(name, self.indexes, scope), request)
        if not found:
            raise EmptyFilter(f"the filter selects no file in {' or '.join(self.indexes)}.")
        return found

    def _refreshed(self, name: str, hits: Hits) -> list[Hit]:
        own = [hit for hit in hits if hit.repository == name]
        as_now = self.indexes[name].answer(lambda *_: Hits(own), Scope(), Request(mode="keyword"))
        return [replace(hit, repository=name) for hit in as_now]


def names_of(folders: Sequence[PurePath]) -> list[str]:
    """The shortest ends of their paths that tell them apart."""
    for depth in range(1, max(len(folder.parts) for folder in folders) + 1):
        names = ["/".join(folder.parts[-depth:]) for folder in folders]
        if len(set(names)) == len(names):
            return names
    twice = next(folder for folder in folders if folders.count(folder) > 1)
    raise P3Error(f"{twice} is given twice. Name each repository once, and ingest each by itself.")


def _within(name: str, names: Iterable[str], scope: Scope) -> Scope:
    """The scope in one repository. What begins with another's name is not meant for it."""
    others = tuple(f"{other}/" for other in names if other != name)

    def own(globs: Sequence[str], whole: str) -> tuple[str, ...]:
        inner = (glob.removeprefix(f"{name}/") for glob in globs if glob.startswith(f"{name}/"))
        kept = (glob for glob in globs if not f"{glob}/".startswith(others))
        return *kept, *inner, *(["*"] if name in globs or whole in globs else [])

    if not (paths := own(scope.paths, name)) and scope.paths:
        raise EmptyFilter
    return Scope(paths, scope.languages, own(scope.excluded, f"**/{name}"))


def _part(name: str, library: CatalogLibrary, query: Query | None, tilt: Steering | None) -> Part:
    if query is None:
        return Part(name, library, folder=name)
    meaning = library.meaning(query, tilt)
    return Part(name, library, meaning, Space(meaning.views["meaning"]), folder=name)


def _require_one_space(libraries: Mapping[str, CatalogLibrary]) -> None:
    settings = [(name, library.dense.embedder.settings) for name, library in libraries.items()]
    for (name, ours), (other, theirs) in pairwise(settings):
        if ours.fingerprint != theirs.fingerprint:
            cause = f'the pairs "{ours.label}" and "{theirs.label}"'
            cause = "different calibrations" if ours.same_models(theirs) else cause
            raise P3Error(
                f"the scores of {name} and {other} cannot be merged: they were built with {cause}."
                "\nIngest both with one --pair and --calibration, or search in keyword mode."
            )
