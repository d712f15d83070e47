"""`p3fusion prepare`."""

from pathlib import Path

import click

from p3fusion.embedding.options import ModelOptions
from p3fusion_cli.options import Place, index_options, json_option, model_options
from p3fusion_cli.output import one_line, print_json


@click.command()
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
@model_options
@index_options
@json_option
def command(folder: Path | None, models: ModelOptions, place: Place, as_json: bool) -> None:
    """Download and convert a pair, so that it runs offline.

    The pair is the one named, or else the index's. With FOLDER, all that it needs is copied there:
    name that folder in P3FUSION_CACHE on any machine. It may be read-only.

    \b
    Example:
      p3fusion prepare models --pair small
    """
    from p3fusion.embedding.cache import CACHE_VARIABLE, cache_dir
    from p3fusion.embedding.preparing import prepare

    settings = place.settings(models)
    copies = prepare(settings, folder)
    ready = (folder or cache_dir()).absolute()
    if as_json:
        places = zip(("first", "second"), settings.members, strict=True)
        fidelities = {place: copies[each].fidelities for place, each in places if each in copies}
        print_json({"folder": str(ready), "pair": settings.label, "fidelities": fidelities})
        return
    names = dict(zip(settings.members, settings.names, strict=True))
    for member, copy in copies.items():
        score = copy.fidelities.get("int8")
        engine = (
            f"int8, at a fidelity of {score:.4f}" if score else "fp32, since int8 was unfaithful"
        )
        click.echo(one_line(f"{names[member]}: {engine}"))
    click.echo(one_line(f"Ready in {ready}" + (f". Set {CACHE_VARIABLE} to it." if folder else "")))
