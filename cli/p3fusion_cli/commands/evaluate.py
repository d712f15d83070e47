"""`p3fusion evaluate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from p3fusion.embedding.options import ModelOptions
from p3fusion_cli.evaluation_tables import print_evaluation
from p3fusion_cli.options import Place, index_options, json_option, model_options
from p3fusion_cli.output import counted, notice, print_json

if TYPE_CHECKING:
    from p3fusion.diagnostics.evaluation import Source


@click.command()
@click.argument("dataset", required=False, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--mine",
    type=click.Choice(["commits", "comments"]),
    help="Where to find questions. By default in commit messages, or else in doc comments.",
)
@click.option("--split", default="test", show_default=True, help="The BEIR folder's split.")
@click.option("--baseline", metavar="NAME|DIR", help="The single model that you use today.")
@model_options
@index_options
@json_option
def command(
    dataset: Path | None,
    mine: Source | None,
    split: str,
    baseline: str | None,
    models: ModelOptions,
    place: Place,
    as_json: bool,
) -> None:
    """Score the searches of an index, and the fusion against its members.

    DATASET is a BEIR folder, or a CSV or JSONL file with the fields question and path, and if you
    like symbol or lines. Without it, questions are mined from the indexed repository.

    If --db and --collection name a collection that another program filled, its own search is
    compared with hybrid_search over it, and with a pair if you name one. It is only read.

    \b
    Example:
      p3fusion evaluate questions.csv --db chroma_db --collection docs
      p3fusion evaluate --baseline sentence-transformers/all-MiniLM-L6-v2
    """
    from p3fusion.diagnostics.datasets import read_beir
    from p3fusion.diagnostics.evaluation import evaluate, evaluate_index
    from p3fusion.embedding.embedder import P3Embedder

    if dataset and mine:
        raise click.UsageError("give either DATASET or --mine.")
    embedder = P3Embedder.from_settings(place.settings(models))
    index = place.open(ModelOptions(threads=models.threads))
    if dataset and dataset.is_dir():
        beir = read_beir(dataset, split)
        notice(f"Embedding {counted(len(beir.documents), 'document')}.")
        evaluation = evaluate(embedder, beir, baseline=baseline)
    elif place.db and not index.exists():
        from p3fusion_chroma.borrowing import borrowed_collection
        from p3fusion_chroma.evaluation import evaluate_collection

        if mine == "comments":
            raise click.UsageError("a collection's searches cannot be scored with doc comments.")
        pair = embedder if models.names_models else None
        with borrowed_collection(place.db, place.collection) as theirs:
            evaluation = evaluate_collection(theirs, dataset, baseline=baseline, embedder=pair)
    else:
        evaluation = evaluate_index(index, dataset, mine=mine, embedder=embedder, baseline=baseline)
    if as_json:
        print_json(evaluation.to_dict())
    else:
        print_evaluation(evaluation)
