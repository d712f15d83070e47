"""An evaluation for people: a table for each unit that was scored, then a verdict."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from p3fusion_cli.output import counted, one_line

if TYPE_CHECKING:
    from p3fusion.diagnostics.scores import Evaluation

# A method, and the one that a user would run instead.
_CONTESTS = (
    ("default", "baseline"),
    ("hybrid", "baseline"),
    ("hybrid", "dense"),
    ("hybrid", "keyword"),
    ("hybrid_search", "collection"),
    ("default", "collection"),
)


def print_evaluation(evaluation: Evaluation) -> None:
    for table in filter(None, (evaluation, evaluation.by_function)):
        _print_table(table)
    for method, model in evaluation.models.items():
        click.echo(one_line(f"{method}: {model}"))
    for sentence in _verdict(evaluation.by_function or evaluation):
        click.echo(sentence)


def _print_table(evaluation: Evaluation) -> None:
    reference, title = evaluation.reference, f"by {evaluation.unit}"
    click.echo(f"{title:<16}NDCG@10    MRR  Recall@10  NDCG@10 over {reference} (95% interval)")
    for method in evaluation.scores:
        ndcg, mrr, recall = evaluation.means(method).values()
        gain = "" if method == reference else evaluation.gain(method)
        click.echo(f"{method:<16}{ndcg:>7.3f}{mrr:>7.3f}{recall:>11.3f}  {gain}".rstrip())
    click.echo()


def _verdict(evaluation: Evaluation) -> Iterator[str]:
    def outcome(method: str, rival: str) -> str:
        gain = evaluation.gain(method, rival)
        return "beats" if gain.low > 0 else "loses to" if gain.high < 0 else "cannot be told from"

    scored, member = evaluation.scores, evaluation.better_member
    documents = counted(evaluation.documents, "document")
    yield f"On {evaluation.queries:,} queries over {documents}, by {evaluation.unit}:"
    if member:
        yield f"  the default {outcome('default', member)} its better member"
    for method, rival in _CONTESTS:
        if method in scored and rival in scored:
            yield f"  {method} {outcome(method, rival)} {rival}: {evaluation.gain(method, rival)}"
    if not scored.keys() & {"keyword", "collection"}:
        yield "These rows are vectors alone. Commit messages or a file of questions score searches."
    if not scored.keys() & {"baseline", "collection"}:
        yield "To compare with the model that you use today, add --baseline MODEL."
