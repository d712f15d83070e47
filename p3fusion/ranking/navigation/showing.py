"""A whole definition, by its name or by a line in it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

from p3fusion.errors import P3Error
from p3fusion.ranking.hits import Hit
from p3fusion.ranking.navigation.files import Document, Files, chunks_from
from p3fusion.ranking.navigation.names import UnknownName, definitions_of, nearest_symbols
from p3fusion.source import Definition

# In characters: about 200 lines, which an agent can take in one answer.
PAGE_SIZE = 9_000

# Also FILE:LINE-LINE, as results are printed, and FILE:LINE:COLUMN, as compilers write it.
_LOCATION = re.compile(r"(.+?):([0-9]{1,9})(?:-([0-9]{1,9})|:[0-9]+)?:?", re.DOTALL)


@dataclass(frozen=True)
class Location:
    path: str
    first: int
    last: int

    @classmethod
    def read(cls, text: str) -> Self | None:
        match = _LOCATION.fullmatch(text)
        return cls(match[1], int(match[2]), int(match[3] or match[2])) if match else None

    def __str__(self) -> str:
        return f"{self.path}:{self.first}-{self.last}"


@dataclass(frozen=True)
class Shown:
    """A definition from its doc comment on, or one of its `pages`. `text` is exactly its lines.

    One of several candidates has no `text`; `path:line`, the line of its name, then selects it.
    Lines outside any definition have no `symbol`, and the kind "lines".
    """

    path: str
    start_line: int
    end_line: int
    line: int
    symbol: str
    kind: str
    language: str
    signature: str
    text: str | None = None
    cell: int | None = None
    page: int = 1
    pages: int = 1

    def as_hit(self) -> Hit:
        place = self.path, self.start_line, self.end_line, self.language, self.symbol
        signature = self.signature if self.line < self.start_line else None
        hit = Hit(*place, 0.0, self.text or "", self.cell, line=self.line, signature=signature)
        return replace(hit, partial=self.pages > 1)


def show_named(files: Files, name: str, page: int | None) -> list[Shown]:
    """The one definition, or the overloads of one function if they fit a page, or candidates."""
    if not (found := definitions_of(files, name)):
        if (path := files.path_of(name)) in files.paths(path):
            raise P3Error(f"{name} is a file. Name a line too, as in {name}:1, or use `outline`.")
        raise UnknownName(f"nothing named {name} is defined.", nearest_symbols(files, name))
    whole = []
    for path, group in groupby(found, lambda each: each[0]):
        documents = Document.all_in(files, path)
        whole += [_whole(documents[d.cell], d) for _, d in group if d.cell in documents]
    if len(whole) == 1:
        return [_page(whole[0], page, whole[0].start_line)]
    is_one = len({(each.path, each.symbol) for each in whole}) == 1
    if is_one and sum(len(each.text or "") for each in whole) <= PAGE_SIZE:
        return [_page(each, page, each.start_line) for each in whole]
    return [replace(each, text=None) for each in whole]


def show_at(files: Files, place: Location, cell: int | None, page: int | None) -> list[Shown]:
    """The innermost definition that holds the lines, by default at the page with the first."""
    path, first, last = files.path_of(place.path), place.first, max(place.first, place.last)
    if path not in files.paths(path):
        raise P3Error(files.why_absent(path))
    parsed = files.read(path)
    chunks = chunks_from(path, parsed.chunks, cell, first)
    document = Document.of(path, parsed, cell)
    last = min(last, document.text.numbers[-1])
    around = [d for d in document.definitions if d.start_line <= first and last <= d.end_line]
    if around:
        named = [each for each in around if each.name_line == first == last]
        return [_page(_whole(document, named[0] if named else around[-1]), page, first)]
    if first == last:
        first, last = chunks[0].start_line, chunks[0].end_line
    first = max(first, document.text.first)
    lines = Definition("", "", "lines", first, first, max(first, last))
    return [_page(replace(_whole(document, lines), signature=""), page, first)]


def _whole(document: Document, definition: Definition) -> Shown:
    text = document.text
    first, last = definition.start_line, min(definition.end_line, text.numbers[-1])
    place = text.path, first, last, definition.name_line
    what = definition.symbol, definition.kind, text.language, document.signature(definition)
    return Shown(*place, *what, text.between(first, last), text.cell)


def _page(whole: Shown, number: int | None, line: int) -> Shown:
    pages = list(_pages(whole))
    if number is None:
        number = next((n for n, page in enumerate(pages, 1) if page.end_line >= line), 1)
    require_page(number, len(pages))
    return replace(pages[number - 1], page=number, pages=len(pages))


def require_page(number: int, pages: int) -> None:
    if not 1 <= number <= pages:
        raise P3Error(f"there is no page {number}: the first is 1, and the last is {pages}.")


def _pages(whole: Shown) -> Iterator[Shown]:
    """Whole lines, unless one is longer than a page."""
    text, start, line = whole.text or "", 0, whole.start_line
    while start <= len(text):
        stop = len(text)
        if stop - start > PAGE_SIZE:
            stop = text.rfind("\n", start + 1, start + PAGE_SIZE + 1)
        part = text[start : stop if stop >= 0 else start + PAGE_SIZE]
        last = line + part.count("\n")
        yield replace(whole, start_line=line, end_line=last, text=part)
        start, line = start + len(part) + (stop >= 0), last + (stop >= 0)
