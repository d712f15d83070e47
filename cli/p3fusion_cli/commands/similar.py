"""`p3fusion similar`."""

import click

from p3fusion.embedding.options import ModelOptions
from p3fusion_cli import hits
from p3fusion_cli.options import Place, index_options, json_option, model_options
from p3fusion_cli.search_options import Search, in_tree, search_options


@click.command()
@click.argument("location", metavar="FILE:LINE")
@click.option("--cell", type=click.IntRange(1), metavar="N", help="In a notebook, the line's cell.")
@search_options
@model_options
@index_options
@json_option
def command(
    location: str,
    cell: int | None,
    search: Search,
    models: ModelOptions,
    place: Place,
    as_json: bool,
) -> None:
    """Find the code most like the definition at a line of a file.

    \b
    Example:
      p3fusion similar src/retry.py:42 -k 5
    """
    from p3fusion.ranking.navigation.showing import Location

    if not (at := Location.read(location)):
        raise click.UsageError("name a file and a line in it, such as src/retry.py:42.")
    index = place.open(models).expect_one_search()
    root = index.root
    file, line = in_tree(at.path, root), at.first
    found = index.similar(file, line, cell=cell, **search.arguments(root))
    hits.show(found, index, search, as_json=as_json)
