"""`p3fusion show`."""

from dataclasses import replace
from functools import partial

import click

from p3fusion_cli import navigation_text
from p3fusion_cli.hits import from_here, print_hits, results
from p3fusion_cli.options import Place, index_options, json_option
from p3fusion_cli.output import notice, print_json
from p3fusion_cli.search_options import in_tree


@click.command()
@click.argument("target", metavar="SYMBOL|FILE:LINE")
@click.option("--path", "paths", multiple=True, metavar="P", help="A file, folder or glob.")
@click.option("--cell", type=click.IntRange(1), metavar="N", help="In a notebook, the line's cell.")
@click.option("--page", type=click.IntRange(1), metavar="N", help="Of a very long definition.")
@index_options
@json_option
def command(
    target: str,
    paths: tuple[str, ...],
    cell: int | None,
    page: int | None,
    place: Place,
    as_json: bool,
) -> None:
    """Print a whole definition, with its doc comment.

    A name that several definitions have lists them.

    \b
    Example:
      p3fusion show retry_request
    """
    from p3fusion.ranking.navigation.showing import Location

    index = place.open()
    root = index.root
    if location := Location.read(target):
        target = str(replace(location, path=in_tree(location.path, root)))
    found = index.show(target, path=[in_tree(path, root) for path in paths], cell=cell, page=page)
    is_ambiguous = any(each.text is None for each in found)
    if as_json:
        print_json(results(found) | {"ambiguous": is_ambiguous})
    elif is_ambiguous:
        click.echo("\n".join(navigation_text.of_candidates(found, partial(from_here, root=root))))
    else:
        print_hits([each.as_hit() for each in found], {None: root}, "text")
    if is_ambiguous:
        notice(f"{len(found):,} definitions have this name. Choose one by its FILE:LINE.")
    elif found[0].pages > 1:
        notice(f"This is page {found[0].page} of {found[0].pages}. Choose another with --page.")
