"""`p3fusion ingest`."""

from __future__ import annotations

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from p3fusion.embedding.options import ModelOptions
from p3fusion_cli.options import (
    Place,
    index_options,
    json_option,
    model_options,
    setting,
)
from p3fusion_cli.output import counted, one_line, print_json, printable
from p3fusion_cli.progress import progress_bar

if TYPE_CHECKING:
    from p3fusion.index import IngestReport

_MOST_NAMED = 20


@click.command()
@click.argument("path", type=click.Path(path_type=Path), default=".")
@click.option("--include", multiple=True, metavar="GLOB", help="Index only these. '' clears it.")
@click.option("--exclude", multiple=True, metavar="GLOB", help="Leave these out too. '' clears.")
@setting("--max-file-size", metavar="BYTES", type=click.IntRange(1), help="Skip any larger file.")
@click.option("--watch", is_flag=True, help="Keep running, and ingest each change.")
@click.option("--keyword-only", is_flag=True, help="Embed nothing, and download nothing.")
@click.option("--rebuild", is_flag=True, help="Start afresh, with another pair if one is named.")
@click.option("--take-over", is_flag=True, help="Replace another tree's or machine's collection.")
@setting("--ray", metavar="ADDRESS", help="Embed on this Ray cluster.")
@model_options
@index_options
@json_option
def command(
    path: Path,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    max_file_size: int | None,
    watch: bool,
    keyword_only: bool,
    rebuild: bool,
    take_over: bool,
    ray: str | None,
    models: ModelOptions,
    place: Place,
    as_json: bool,
) -> None:
    """Index a folder, or bring its index up to date.

    Only what has changed is embedded. The index remembers its pair, --include, --exclude and
    --max-file-size. `mcp` also keeps to --keyword-only, until an ingest without it. The index can
    be searched while this runs, which can be interrupted at any moment.

    \b
    Example:
      p3fusion ingest . --pair small --exclude "vendor/"
    """
    from p3fusion.watching.watch import watch as watching

    index = place.open(models, path)
    ingest = partial(
        index.ingest,
        path,
        include=include or None,
        exclude=exclude or None,
        max_file_size=max_file_size,
        keyword_only=keyword_only,
        rebuild=rebuild,
        take_over=take_over,
        ray=ray,
    )
    with progress_bar() as observer:
        for report in watching(index, ingest, observer) if watch else [ingest(observer=observer)]:
            observer.clear()
            if as_json:
                print_json(asdict(report), indent=None)
            else:
                click.echo(printable(summary(report)))


def summary(report: IngestReport) -> str:
    lines = [
        f"{counted(report.files, 'file')}, {counted(report.chunks, 'chunk')}: "
        f"{counted(report.changed, 'file')} changed, {report.removed:,} removed, "
        f"{counted(report.embedded, 'chunk')} embedded, in {report.seconds:.1f} s."
    ]
    if report.skipped:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in report.skipped.items())
        lines.append(f"Skipped: {reasons}. `p3fusion status` lists them.")
    lines += [
        f"{one_line(path)} is not valid UTF-8, and was read as {code_page}."
        for path, code_page in list(report.code_pages.items())[:_MOST_NAMED]
    ]
    if (more := len(report.code_pages) - _MOST_NAMED) > 0:
        lines.append(f"The code pages of {more:,} more were guessed. `p3fusion status` lists them.")
    if report.calibration:
        lines.append(report.calibration)
    return "\n".join(lines)
