"""Showing search results."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from p3fusion_cli.output import NOTHING_FITS, console, notice, one_line, print_json, printable

if TYPE_CHECKING:
    from p3fusion.index import CodeIndex, Coverage, Hit, Hits, Item, Mode, Repositories, Shown, Use
    from p3fusion_cli.search_options import Search

_STALE = "stale: the file has changed since it was ingested"
_NONE_IN_FILTER = "No results within the filters. `p3fusion status` tells what is indexed."


def show(hits: Hits, index: CodeIndex | Repositories, search: Search, *, as_json: bool) -> None:
    """Print the results as text, grep or json, and say if the search could not cover everything."""
    coverage = index.coverage()
    if as_json:
        counts = {"embedded": coverage.embedded, "chunks": coverage.chunks}
        print_json(results(hits) | {"doubtful": hits.doubtful} | counts)
    else:
        by_name = getattr(index, "indexes", {None: index})
        print_hits(hits, {name: each.root for name, each in by_name.items()}, search.style)
    if not hits:
        filtered = search.paths or search.languages or search.excluded
        notice(_NONE_IN_FILTER if filtered else "No results.")
    elif hits.doubtful:
        notice(NOTHING_FITS)
    _say_how_complete(coverage, search.mode)


def results(hits: Sequence[Hit | Item | Shown | Use]) -> dict[str, Any]:
    """`cell`, `signature` and the like appear only where they apply."""
    rows = [asdict(hit) for hit in hits]
    return {"results": [{k: v for k, v in row.items() if v is not None} for row in rows]}


def print_hits(hits: Sequence[Hit], roots: Mapping[str | None, Path | None], style: str) -> None:
    """Paths open from the working directory, if the tree is on this machine."""
    for position, hit in enumerate(hits):
        root = roots[hit.repository]
        path = f"{hit.repository}/{hit.path}" if hit.repository and not root else hit.path
        path = from_here(path, root)
        if style == "grep":
            click.echo(_grep_line(hit, path))
            continue
        if position:
            click.echo()
        _print_text(hit, path)


def _say_how_complete(coverage: Coverage, mode: Mode) -> None:
    if not coverage.all_read:
        notice("An ingest has not finished reading the files, so some are not searched yet.")
    if mode != "keyword" and coverage.embedded < coverage.chunks:
        rest = "are not searched" if mode == "dense" else "are found by keyword only"
        notice(
            f"{coverage.embedded:,} of {coverage.chunks:,} chunks are embedded "
            f"({100 * coverage.embedded // coverage.chunks}%); until `p3fusion ingest` finishes, "
            f"the rest {rest}."
        )


def from_here(path: str, root: Path | None) -> str:
    # Windows has no relative path from one drive to another.
    if root and root.drive == Path.cwd().drive:
        return one_line(os.path.relpath(root / path))
    return one_line(str(root / path) if root else path)


def grep_line(path: str, number: int, text: str, cell: int | None) -> str:
    place = f"1:[cell {cell}, line {number}] " if cell else f"{number}:"
    return f"{path}:{place}{printable(text)}"


def _grep_line(hit: Hit, path: str) -> str:
    text = hit.text.split("\n")[hit.line - hit.start_line]
    if hit.stale:
        return grep_line(path, 1, f"[stale] {text}", None)
    return grep_line(path, hit.line, text, hit.cell)


def _print_text(hit: Hit, path: str) -> None:
    lines = f"{hit.start_line}-{hit.end_line}"
    if hit.stale:
        place = f"{path} ({_STALE})"
    else:
        place = f"{path} (cell {hit.cell}, lines {lines})" if hit.cell else f"{path}:{lines}"
    symbol = one_line(hit.symbol) + " (part)" * hit.partial
    symbol = f"[{one_line(hit.repository)}] {symbol}" if hit.repository else symbol
    code, notes = printable(hit.text), _explained(hit)
    if hit.signature:
        notes += [printable(hit.signature), "..."]
    if not sys.stdout.isatty():
        click.echo("\n".join([f"{place}  {symbol}".rstrip(), *notes, code]))
        return
    from rich.syntax import Syntax
    from rich.text import Text

    terminal = console()
    terminal.print(Text.assemble((place, "bold cyan"), "  ", (symbol, "bold")), soft_wrap=True)
    for note in notes:
        terminal.print(note, style="dim")
    terminal.print(
        Syntax(
            code,
            hit.language,
            theme="ansi_dark",
            word_wrap=True,
            line_numbers=not hit.stale,
            start_line=hit.start_line,
            highlight_lines={hit.line},
        )
    )


def _explained(hit: Hit) -> list[str]:
    if hit.explanation is None:
        return []
    signals = ", ".join(f"{name} {points:+.2f}" for name, points in hit.explanation.signals.items())
    notes = [f"  score {hit.score:.2f}: {signals}"]
    if cosines := hit.explanation.similarities:
        notes.append("  similarity: " + ", ".join(f"{k} {v:.3f}" for k, v in cosines.items()))
    return [one_line(note) for note in notes]
