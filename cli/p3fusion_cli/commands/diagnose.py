"""`p3fusion diagnose`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from p3fusion.embedding.options import ModelOptions
from p3fusion_cli.options import Place, index_options, json_option, model_options
from p3fusion_cli.output import notice, print_json

if TYPE_CHECKING:
    from p3fusion.diagnostics.diagnosis import Diagnosis


@click.command()
@click.option(
    "--concepts",
    "concept_files",
    multiple=True,
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Add concepts from a JSONL or CSV file with the fields before, after and concept.",
)
@click.option(
    "--report",
    metavar="FILE.html",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Also write a self-contained page with plots.",
)
@model_options
@index_options
@json_option
def command(
    concept_files: tuple[Path, ...],
    report: Path | None,
    models: ModelOptions,
    place: Place,
    as_json: bool,
) -> None:
    """Test whether vector arithmetic and steering can be trusted with a pair.

    Uses the index's pair and code if there is an index, and works without one.

    \b
    Example:
      p3fusion diagnose --pair small --report diagnosis.html
    """
    from p3fusion.diagnostics.concept_files import load_concepts
    from p3fusion.diagnostics.diagnosis import diagnose, diagnose_index
    from p3fusion.embedding.embedder import P3Embedder
    from p3fusion_cli.diagnosis_tables import print_diagnosis

    if report:
        _check_destination(report)
    concepts = load_concepts(concept_files).values()
    index = place.open(models)
    if place.db or index.exists():
        diagnosis = diagnose_index(index, concepts)
    else:
        diagnosis = diagnose(P3Embedder.from_settings(index.chosen_settings()), concepts)

    if as_json:
        print_json(diagnosis.to_dict())
    else:
        print_diagnosis(diagnosis)
    if report:
        _write_report(diagnosis, report)


def _check_destination(report: Path) -> None:
    # The suffix keeps a slip such as `--report pairs.csv` from overwriting the user's data.
    if report.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter(f"{report} must end in .html.", param_hint="--report")
    if not report.parent.is_dir():
        raise click.BadParameter(f"there is no folder {report.parent}.", param_hint="--report")


def _write_report(diagnosis: Diagnosis, report: Path) -> None:
    from p3fusion.diagnostics.report import render_report

    report.write_bytes(render_report(diagnosis).encode(errors="replace"))
    notice(f"The report is in {report}")
