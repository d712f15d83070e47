"""What the MCP tools answer: text that a model reads, and pays for by the token."""

import re
from collections.abc import Sequence

from p3fusion.index import Hit, Hits, Status
from p3fusion.index.folder import Folder
from p3fusion_cli.output import NOTHING_FITS, counted, one_line, printable

MAX_ANSWER_SIZE = 10_000
MAX_HITS = 20
_MAX_NOTE_SIZE = 700
_MAX_HEADING_SIZE = 400
_MOST_LISTED = 10


def of_hits(hits: Hits, folder: Folder, notes: Sequence[str]) -> str:
    """Every hit's place, and its code for as long as there is room."""
    parts = [note(text) for text in notes]
    doubt = [f"Notice: {NOTHING_FITS}"] if hits.doubtful else []
    headings = [_heading(hit, folder) for hit in hits]
    room = MAX_ANSWER_SIZE - sum(len(part) + 2 for part in parts + headings + doubt)
    for hit, heading in zip(hits, headings, strict=True):
        code = _fenced(f"{hit.signature}\n...\n{hit.text}" if hit.signature else hit.text)
        room -= len(code)
        parts.append(heading + code if room >= 0 else heading)
    return "\n\n".join([*parts, *doubt] if hits else [*parts, "No results."])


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


def _heading(hit: Hit, folder: Folder) -> str:
    place = f"{hit.path.removeprefix(folder.prefix)}:{hit.start_line}-{hit.end_line}"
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
