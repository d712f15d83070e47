"""`p3fusion outline`."""

from functools import partial

import click

from p3fusion_cli import navigation_text
from p3fusion_cli.hits import from_here, results
from p3fusion_cli.options import Place, index_options, json_option
from p3fusion_cli.output import counted, notice, print_json
from p3fusion_cli.search_options import in_tree


@click.command()
@click.argument("path", metavar="[FILE|FOLDER]", default=".")
@click.option(
    "--budget", metavar="N", type=click.IntRange(1), help="A folder's size in characters: 4000."
)
@index_options
@json_option
def command(path: str, budget: int | None, place: Place, as_json: bool) -> None:
    """List a file's definitions, or a folder's files with their main ones.

    \b
    Example:
      p3fusion outline src/retry.py
    """
    index = place.open()
    root = index.root
    items = index.outline(in_tree(path, root), **({"budget": budget} if budget else {}))
    if as_json:
        print_json(results(items) | {"omitted": items.omitted})
    elif navigation_text.is_of_folder(items):
        click.echo("\n".join(navigation_text.of_folder(items, partial(from_here, root=root))))
    elif items:
        click.echo("\n".join(navigation_text.of_file(items)))
    if items.omitted:
        notice(f"Not listed: {counted(items.omitted, 'file')}. Raise --budget.")
    elif not items:
        notice(navigation_text.NO_DEFINITIONS)
