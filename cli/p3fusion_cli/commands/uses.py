"""`p3fusion uses`."""

from functools import cache, partial

import click

from p3fusion_cli import navigation_text
from p3fusion_cli.hits import from_here, grep_line, results
from p3fusion_cli.options import Place, index_options, json_option
from p3fusion_cli.output import notice, print_json
from p3fusion_cli.search_options import filter_options, filters, format_option


@click.command()
@click.argument("name")
@click.option("-k", "--limit", metavar="N", type=click.IntRange(1), help="Only the first N lines.")
@filter_options
@format_option
@index_options
@json_option
def command(
    name: str,
    limit: int | None,
    paths: tuple[str, ...],
    languages: tuple[str, ...],
    excluded: tuple[str, ...],
    style: str,
    place: Place,
    as_json: bool,
) -> None:
    """List every line that uses NAME, under the function that holds it.

    Calls come first, and source before tests. It goes by name, not by type.

    \b
    Example:
      p3fusion uses retry_request --exclude tests/
    """
    index = place.open()
    root = index.root
    found = index.uses(name, **filters(paths, languages, excluded, root))
    named, shown = cache(partial(from_here, root=root)), found[:limit]
    if as_json:
        print_json(results(shown) | {"name": found.name, "total": len(found), "matched_by": "name"})
    elif style == "grep":
        lines = (grep_line(named(use.path), use.line, use.text, use.cell) for use in shown)
        click.echo("\n".join(lines))
        notice(navigation_text.summary(found))
    else:
        click.echo("\n".join(navigation_text.of_uses(shown, named)))
        click.echo(navigation_text.summary(found))
