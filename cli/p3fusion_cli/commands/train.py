"""`p3fusion train`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from p3fusion.embedding.options import ModelOptions
from p3fusion.training.plan import Plan
from p3fusion_cli.options import Place, index_options, json_option, model_options
from p3fusion_cli.output import one_line, print_json
from p3fusion_cli.progress import progress_bar

if TYPE_CHECKING:
    from p3fusion.training.run import TrainingOutcome

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("repositories", metavar="[REPOSITORY]...", nargs=-1, type=_FOLDER)
@click.option(
    "--output",
    metavar="FILE",
    type=_FILE,
    default="trained.p3pair",
    show_default=True,
    help="Where to save the pair, for --pair or the plugins' pair=.",
)
@click.option("--alone", metavar="FILE", type=_FILE, help="Also save the better member on its own.")
@click.option(
    "--validate-on",
    metavar="DIR",
    type=_FOLDER,
    multiple=True,
    help="Score on this other repository. May be repeated.",
)
@click.option(
    "--limit",
    metavar="N",
    type=click.IntRange(1),
    default=Plan.limit,
    show_default=True,
    help="Mine at most N comments and N commits of each repository.",
)
@click.option(
    "--passes",
    metavar="N",
    type=click.IntRange(1),
    default=Plan.passes,
    show_default=True,
    help="Go through the examples N times.",
)
@model_options
@index_options
@json_option
def command(
    *,
    repositories: tuple[Path, ...],
    output: Path,
    alone: Path | None,
    validate_on: tuple[Path, ...],
    limit: int,
    passes: int,
    models: ModelOptions,
    place: Place,
    as_json: bool,
) -> None:
    """Train a pair on doc comments and commit messages.

    It starts from the pair that is named, or else the index's, and learns from each REPOSITORY,
    or else from this folder. No index is changed. After an interruption, the same command goes on
    where it stopped.

    \b
    Example:
      p3fusion train ../server ../client --pair small --output team.p3pair
    """
    from p3fusion import P3Embedder
    from p3fusion.index.progress import Progress
    from p3fusion.training.run import train

    with progress_bar() as bars:
        outcome = train(
            P3Embedder.from_settings(place.settings(models)),
            repositories or [Path()],
            output,
            alone=alone,
            validate_on=validate_on,
            plan=Plan(limit=limit, passes=passes),
            observer=lambda *now: bars(Progress(*now)),
        )
    if as_json:
        figures = {
            moment: {row: {"loss": each.loss, "ndcg@10": each.ndcg} for row, each in rows.items()}
            for moment, rows in (("before", outcome.before), ("after", outcome.after))
        }
        counts = {"examples": outcome.examples, "held_out": outcome.held_out}
        print_json({"output": str(output), "better": outcome.better} | counts | figures)
    else:
        for line in _report(outcome, output):
            click.echo(one_line(line))


def _report(outcome: TrainingOutcome, output: Path) -> list[str]:
    names = dict(zip(("first", "second"), outcome.settings.names, strict=True))
    names = names | {"pair": "their consensus"}
    if outcome.settings.members[0] == outcome.settings.members[1]:
        names = {"pair": names["first"]}
    width = max(map(len, names.values()))
    headings = ["loss", *(f"NDCG@10, {kind}" for kind in outcome.after["pair"].ndcg)]
    lines = [
        f"Trained on {outcome.examples:,} examples. On {outcome.held_out:,} others:",
        " " * width + "".join(f"{heading:>20}" for heading in headings),
    ]
    for row, name in names.items():
        old, new = (
            [each[row].loss, *each[row].ndcg.values()] for each in (outcome.before, outcome.after)
        )
        cells = (f"{a:.3f} -> {b:.3f}" for a, b in zip(old, new, strict=True))
        lines.append(name.ljust(width) + "".join(cell.rjust(20) for cell in cells))
    if outcome.better:
        use = f"p3fusion ingest --pair {shlex.quote(str(output))} --rebuild"
        return [*lines, f"The trained pair is better on these questions. To switch, run: {use}"]
    return [*lines, f"The pair in {output} is not clearly better, so keep the one that you have."]
