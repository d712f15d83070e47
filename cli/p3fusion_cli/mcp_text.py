"""What the MCP tools answer: text that a model reads, and pays for by the token."""

import re
from collections.abc import Sequence
from itertools import pairwise

from p3fusion.index import Hit, Hits, Items, Shown, Status, Use, Uses
from p3fusion.index.folder import Folder
from p3fusion.ranking.navigation.showing import require_page
from p3fusion_cli import navigation_text
from p3fusion_cli.output import NOTHING_FITS, counted, one_line, printable

MAX_ANSWER_SIZE = 10_000
MAX_HITS = 20
# The best hit comes in full whatever its size, and the next ones while all fit in this much.
_FULL_HITS, _FULL_SIZE = 3, 4_000
# The first page of uses has the calls, and is mostly all that is read.
_USES_PAGE_SIZE, _LIST_PAGE_SIZE = 3_000, 8_000
_MAX_NOTE_SIZE = 700
_MAX_HEADING_SIZE = 400
_MOST_LISTED = 10


def of_hits(hits: Hits, folder: Folder, notes: Sequence[str], *, locations: bool = False) -> str:
    """The best hits with their code, and the rest with their best line; or only `locations`."""
    parts = [note(text) for text in notes]
    # No `Note:`, which says that asking again later gives more.
    doubt = [f"Notice: {NOTHING_FITS}"] if hits and hits.doubtful else []
    lines = [_heading(hit, folder) if locations else _brief(hit, folder) for hit in hits]
    room = MAX_ANSWER_SIZE - sum(len(part) + 2 for part in parts + lines + doubt)
    spent = 0
    for hit in hits[: 0 if locations else _FULL_HITS]:
        full = _in_full(hit, folder)
        if spent + len(full) > (min(room, _FULL_SIZE) if spent else room):
            break
        spent += len(full)
        parts.append(full)
        del lines[0]
    return "\n\n".join(filter(None, [*parts, "\n".join(lines) if hits else "No results.", *doubt]))


def of_shown(found: Sequence[Shown], folder: Folder, page: int | None) -> str:
    if any(each.text is None for each in found):
        lines = list(navigation_text.of_candidates(found, folder.shown))
        heading = f"{len(found):,} definitions have this name. Show one by its FILE:LINE."
        return _answer(heading, _page_of(lines, page or 1))
    first = found[0]
    code = [_in_full(each.as_hit(), folder) for each in found]
    more = f"Page {first.page} of {first.pages}. `outline` lists what a long class holds."
    return _answer("\n\n".join(code), more * (first.pages > 1))


def of_outline(items: Items, folder: Folder, page: int) -> str:
    if navigation_text.is_of_folder(items):
        lines = list(navigation_text.of_folder(items, folder.shown))
    else:
        lines = list(navigation_text.of_file(items)) or [navigation_text.NO_DEFINITIONS]
    omitted = f"Not listed: {counted(items.omitted, 'file')}." * bool(items.omitted)
    return _answer(_page_of(lines, page), omitted)


def of_uses(uses: Uses, folder: Folder, page: int) -> str:
    """A page ends by telling what is still to come, so that an agent can stop there."""

    def lines(some: Sequence[Use]) -> str:
        return "\n".join(navigation_text.of_uses(some, folder.shown))

    # A use costs the lines that it adds to the one before it.
    sizes = [
        len(lines(uses[:1])),
        *(len(lines(two)) - len(lines(two[:1])) for two in pairwise(uses)),
    ]
    shown, pages = _cut(sizes, _USES_PAGE_SIZE, page)
    more = f"Page {page} of {pages}."
    if rest := uses[shown.stop :]:
        more += f" Still to come: {navigation_text.tally(rest)}."
    return _answer(navigation_text.summary(uses), lines(uses[shown]), more * (pages > 1))


def of_status(status: Status, folder: Folder, notes: Sequence[str]) -> str:
    languages = list(status.languages)[:_MOST_LISTED]
    stale = folder.from_index(status.stale)
    skipped = folder.from_index(f"{each.path} ({each.reason})" for each in status.skipped)
    lines = [
        f"Root: {folder.path}",
        f"Models: {status.pair}",
        f"Index: {counted(status.files, 'file')}, {counted(status.chunks, 'chunk')}, "
        f"{status.embedded:,} embedded",
        f"Languages: {', '.join(languages)}",
        f"Changed since indexed: {_listed(stale)}",
        f"Skipped: {_listed(skipped)}",
    ]
    if guessed := folder.from_index(f"{path} ({page})" for path, page in status.code_pages.items()):
        lines.append(f"Not UTF-8, and read in a guessed code page: {_listed(guessed)}")
    return "\n".join([*(clipped(line) for line in lines), *map(note, [*status.problems, *notes])])


def note(text: str) -> str:
    return clipped(f"Note: {text}")


def clipped(text: str, size: int = _MAX_NOTE_SIZE) -> str:
    line = one_line(text.replace(".\n", ". "))
    return line if len(line) <= size else f"{line[: size - 3]}..."


def _answer(*parts: str) -> str:
    return "\n".join(filter(None, parts))


def _page_of(lines: Sequence[str], page: int) -> str:
    shown, pages = _cut([len(line) + 1 for line in lines], _LIST_PAGE_SIZE, page)
    return "\n".join([*lines[shown], *[f"Page {page} of {pages}."] * (pages > 1)])


def _cut(sizes: Sequence[int], page_size: int, page: int) -> tuple[slice, int]:
    """Which of the entries of these sizes are on a page, and how many pages there are."""
    starts, filled = [0], 0
    for at, size in enumerate(sizes):
        if filled and filled + size > page_size:
            starts.append(at)
            filled = 0
        filled += size
    require_page(page, len(starts))
    return slice(starts[page - 1], [*starts, len(sizes)][page]), len(starts)


def _in_full(hit: Hit, folder: Folder) -> str:
    code = f"{hit.signature}\n...\n{hit.text}" if hit.signature else hit.text
    return _heading(hit, folder) + _fenced(code)


def _brief(hit: Hit, folder: Folder) -> str:
    line = hit.text.split("\n")[max(0, hit.line - hit.start_line)]
    brief = f"{_heading(hit, folder)} | {navigation_text.around(line)}"
    return clipped(brief, _MAX_HEADING_SIZE)


def _heading(hit: Hit, folder: Folder) -> str:
    place = f"{folder.shown(hit.path)}:{hit.start_line}-{hit.end_line}"
    cell = f" (cell {hit.cell})" if hit.cell else ""
    stale = " (stale: the file has changed)" if hit.stale else ""
    return clipped(
        f"{place}{cell}{stale} {hit.symbol}".rstrip() + " (part)" * hit.partial, _MAX_HEADING_SIZE
    )


def _fenced(code: str) -> str:
    """In a fence longer than any in the code, so that a file's text cannot pass for a result."""
    fence = "`" + max(["``", *re.findall("`+", code)], key=len)
    return f"\n{fence}\n{printable(code)}\n{fence}"


def _listed(paths: Sequence[str]) -> str:
    more = f", and {len(paths) - _MOST_LISTED:,} more" if len(paths) > _MOST_LISTED else ""
    return (", ".join(paths[:_MOST_LISTED]) or "none") + more
