"""`p3fusion calibrate`."""

from pathlib import Path

import click

from p3fusion.embedding.options import ModelOptions
from p3fusion_cli.options import Place, index_options, json_option, model_options
from p3fusion_cli.output import print_json, printable
from p3fusion_cli.progress import progress_bar


@click.command()
@click.option(
    "--output",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also save the calibration in force, for --calibration or the plugins' calibration=.",
)
@model_options
@index_options
@json_option
def command(output: Path | None, models: ModelOptions, place: Place, as_json: bool) -> None:
    """Fit the fusion to the indexed code, and switch to it if it is better.

    No chunk is embedded again, and no labels are needed: doc comments serve as questions.

    \b
    Example:
      p3fusion calibrate --output team.npz
    """
    with progress_bar() as observer:
        outcome = place.open(models).calibrate(observer)
    if as_json:
        print_json(
            {
                "applied": outcome.applied,
                "calibration": outcome.settings.calibration,
                "weights": outcome.weights,
                "pairs": outcome.pairs,
                "ndcg@10": outcome.ndcg,
            }
        )
    else:
        click.echo(printable(outcome.summary))
    if output:
        outcome.save(output)
