"""`p3fusion query`."""

import gc
import sys
from pathlib import Path

import click

from p3fusion.embedding.options import ModelOptions
from p3fusion_cli import hits
from p3fusion_cli.options import Place, index_options, json_option, model_options
from p3fusion_cli.search_options import Search, search_options


@click.command()
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@search_options
@click.option(
    "--root",
    "roots",
    multiple=True,
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="An ingested folder to search. Repeat it to rank several as one.",
)
@click.option("--explain", is_flag=True, help="Show why each result is where it is.")
@click.option("--toward", multiple=True, metavar="CONCEPT", help="Prefer code with this quality.")
@click.option("--away", multiple=True, metavar="CONCEPT", help="Prefer code without it.")
@click.option("--strength", type=float, metavar="A", help="How far to steer.")
@click.option(
    "--concepts",
    multiple=True,
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Your own concepts, as JSONL or CSV.",
)
@model_options
@index_options
@json_option
def command(
    words: tuple[str, ...],
    search: Search,
    roots: tuple[Path, ...],
    explain: bool,
    toward: tuple[str, ...],
    away: tuple[str, ...],
    strength: float | None,
    concepts: tuple[Path, ...],
    models: ModelOptions,
    place: Place,
    as_json: bool,
) -> None:
    """Find the code that TEXT describes or names. A TEXT of - is read from stdin.

    \b
    Example:
      p3fusion query "parse a config file" -k 5 --path src --lang python
      p3fusion query "refresh a token" --root ../api --root ../web
    """
    if (toward or away) and search.mode == "keyword":
        raise click.UsageError("--toward and --away steer by meaning, so not with --mode keyword.")
    if (strength is not None or concepts) and not (toward or away):
        raise click.UsageError("--strength and --concepts need --toward or --away.")
    if gc.isenabled():
        # One search leaves little to collect, and its imports would set off many collections.
        gc.disable()
        click.get_current_context().call_on_close(gc.enable)
    index, *others = (place.open(models, root).expect_one_search() for root in roots or [Path()])
    steering = None
    if toward or away:
        from p3fusion.diagnostics.steering import steer_by

        steering = steer_by(index.embedder, toward, away, strength, concepts)
    from p3fusion.index import Repositories
    from p3fusion.source import decode

    text = decode(sys.stdin.buffer.read()) if words == ("-",) else " ".join(words)
    searched = Repositories([index, *others]) if others else index
    arguments = search.arguments(None if others else index.root)
    found = searched.search(text, explain=explain, steering=steering, **arguments)
    hits.show(found, searched, search, as_json=as_json)
