"""`p3fusion evaluate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from p3fusion.embedding.options import ModelOptions
from p3fusion_cli.options import Place, index_options, json_option, model_options
from p3fusion_cli.output import counted, notice, one_line, print_json

if TYPE_CHECKING:
    from p3fusion.diagnostics.evaluation import Evaluation


@click.command()
@click.argument("dataset", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--split", default="test", show_default=True, help="The BEIR folder's split.")
@click.option("--baseline", metavar="NAME|DIR", help="Also score this single model.")
@model_options
@index_options
@json_option
def command(
    dataset: Path | None,
    split: str,
    baseline: str | None,
    models: ModelOptions,
    place: Place,
    as_json: bool,
) -> None:
    """Measure whether the fusion beats its members.

    DATASET is a BEIR folder, or a CSV or JSONL file with the fields question and path. Without it,
    the doc comments of the indexed code must find their own functions.

    \b
    Example:
      p3fusion evaluate --baseline sentence-transformers/all-MiniLM-L6-v2
    """
    from p3fusion.diagnostics.datasets import read_beir
    from p3fusion.diagnostics.evaluation import evaluate, evaluate_index
    from p3fusion.embedding.embedder import P3Embedder

    embedder = P3Embedder.from_settings(place.settings(models))
    if dataset and dataset.is_dir():
        beir = read_beir(dataset, split)
        notice(f"Embedding {counted(len(beir.documents), 'document')}.")
        evaluation = evaluate(embedder, beir, baseline=baseline)
    else:
        index = place.open(ModelOptions(threads=models.threads))
        evaluation = evaluate_index(index, dataset, embedder=embedder, baseline=baseline)
    if as_json:
        print_json(evaluation.to_dict())
    else:
        _print_table(evaluation)


def _print_table(evaluation: Evaluation) -> None:
    better = evaluation.better_member
    click.echo(f"{'':<16}NDCG@10    MRR  Recall@10  NDCG@10 over {better} (95% interval)")
    for method in evaluation.scores:
        ndcg, mrr, recall = evaluation.means(method).values()
        gain = "" if method == better else evaluation.gain(method)
        click.echo(f"{method:<16}{ndcg:>7.3f}{mrr:>7.3f}{recall:>11.3f}  {gain}".rstrip())
    click.echo()
    for method, model in evaluation.models.items():
        click.echo(one_line(f"{method}: {model}"))
    gain = evaluation.gain("default")
    verdict = "beats" if gain.low > 0 else "loses to" if gain.high < 0 else "cannot be told from"
    click.echo(
        f"On {len(evaluation.ndcg('default')):,} queries over "
        f"{counted(evaluation.documents, 'document')}, the default {verdict} its better member."
    )
