"""`p3fusion status`."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from p3fusion_cli.options import Place, index_options, json_option
from p3fusion_cli.output import counted, one_line, print_json

if TYPE_CHECKING:
    from p3fusion.index import Status

_MOST_LISTED = 20


@click.command()
@click.option(
    "--check", is_flag=True, help="Compare Chroma with the catalogue; fail if they differ."
)
@index_options
@json_option
def command(check: bool, place: Place, as_json: bool) -> None:
    """Show what the index holds, and which files are stale or skipped.

    \b
    Example:
      p3fusion status --check
    """
    status = place.open().status(check=check)
    if as_json:
        print_json(asdict(status))
    else:
        for label, values in _rows(status, check).items():
            for position, value in enumerate(values):
                click.echo(f"{'' if position else label:<13}{one_line(value)}")
    if check and status.problems:
        raise click.ClickException("the check found problems. `p3fusion ingest` repairs an index.")


def _rows(status: Status, checked: bool) -> dict[str, list[str]]:
    by_reason: dict[str, list[str]] = {}
    for skipped in status.skipped:
        by_reason.setdefault(skipped.reason, []).append(skipped.path)
    guessed = [f"{path}, read as {code_page}" for path, code_page in status.code_pages.items()]
    return {
        "Tree": [status.root or "on the machine that writes the collection"],
        "Index": [f'{status.db}, collection "{status.collection}"'],
        "Pair": [status.pair],
        "Calibration": [status.calibration or "none"],
        "Include": list(status.rules.include),
        "Exclude": list(status.rules.exclude),
        "Files": [f"{status.files:,}"],
        "Chunks": [f"{status.chunks:,}, of which {status.embedded:,} embedded"],
        "Languages": [", ".join(f"{name} {count:,}" for name, count in status.languages.items())],
        "On disk": [f"{status.size_bytes / 1e6:,.1f} MB"],
        "Stale": _listed(counted(len(status.stale), "file"), status.stale),
        "Skipped": [
            line
            for reason, paths in sorted(by_reason.items())
            for line in _listed(f"{len(paths):,} {reason}", paths)
        ],
        "Not UTF-8": _listed(counted(len(guessed), "file"), guessed) if guessed else [],
        "Problems": status.problems or (["none: the two stores agree"] if checked else []),
    }


def _listed(heading: str, paths: list[str]) -> list[str]:
    more = len(paths) - _MOST_LISTED
    shown = paths[:_MOST_LISTED] + ([f"and {more:,} more; --json lists all"] if more > 0 else [])
    return [heading, *(f"  {path}" for path in shown)]
