"""Scores an index's searches, each member and each rival fusion, from one pass of each model."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Literal, get_args

from p3fusion.diagnostics.datasets import Dataset, from_pairs
from p3fusion.diagnostics.questions import (
    MIN_MINED,
    Files,
    Place,
    Question,
    commit_questions,
    read_questions,
)
from p3fusion.diagnostics.scores import RESULTS, Evaluation, Search, score_searches
from p3fusion.diagnostics.spaces import Spaces
from p3fusion.embedding import artifacts
from p3fusion.embedding.embedder import P3Embedder
from p3fusion.embedding.options import Location
from p3fusion.errors import P3Error
from p3fusion.fusion.vectors import Members
from p3fusion.index import CodeIndex, Mode
from p3fusion.training.doc_pairs import is_reserved

__all__ = ["Evaluation", "evaluate", "evaluate_index"]

Source = Literal["commits", "comments"]

_MAX_DOC_PAIRS = 2000

_log = logging.getLogger("p3fusion")


def evaluate(
    embedder: P3Embedder,
    dataset: Dataset,
    *,
    baseline: Location | None = None,
    documents: Members | None = None,
) -> Evaluation:
    """Compare the fusions on a dataset.

    Args:
        baseline: a single model to score beside them, by hub name or folder.
        documents: the documents' member vectors, if they are at hand.
    """
    spaces = Spaces(embedder, baseline)
    vectors = spaces.vectors(dataset.queries, dataset.documents, documents)
    scores = {method: dataset.score(*each) for method, each in vectors}
    return Evaluation(scores, spaces.models, len(dataset.documents))


def evaluate_index(
    index: CodeIndex,
    questions: Location | None = None,
    *,
    mine: Source | None = None,
    embedder: P3Embedder | None = None,
    baseline: Location | None = None,
) -> Evaluation:
    """Score the index's searches and the fusions, on a file of questions or on mined ones.

    Args:
        mine: where to find questions. By default in commits, or in comments if those give none.
            Doc comments are in the indexed text, so only the fusions can be scored with them.
        embedder: for the fusions, in place of the index's own.
    """
    if mine not in (None, *get_args(Source)) or (mine and questions):
        raise P3Error('give either a file of questions, or "commits" or "comments" to mine.')
    embedder = embedder or index.embedder
    in_use = (*embedder.settings.members, *index.embedder.settings.members)
    trained = any(each.adapter and not artifacts.is_shipped(each.adapter) for each in in_use)
    asked = None if mine == "comments" else _questions(index, questions, mine is None, trained)
    if asked is None:
        dataset = _doc_comments(index, embedder)
        return replace(evaluate(embedder, dataset, baseline=baseline), unit="function")

    spaces, entries = Spaces(embedder, baseline), index.chunks()
    stored = embedder.settings.same_models(index.embedder.settings)
    members = index.member_vectors() if stored else None
    chunks = [(entry.path, entry.chunk) for entry in entries]
    places = [Place(path, (each.start_line, each.end_line), each.cell) for path, each in chunks]
    texts = [each.embedded_text for _, each in chunks]
    if index.chunks() != entries:
        raise P3Error("the index changed while it was read. Evaluate once its ingest has ended.")
    searches = chain(spaces.searches(asked, texts, places, members), _searches(index))
    return score_searches(asked, searches, spaces.models, len(texts))


def _questions(
    index: CodeIndex, file: Location | None, optional: bool, trained: bool
) -> list[Question] | None:
    files = Files({entry.path for entry in index.chunks()}, cache(index.definitions))
    if file is not None:
        return read_questions(Path(file), files)
    try:
        if index.root is None:
            raise P3Error("another machine has the tree and its history. Give a file of questions.")
        if index.is_stale():
            raise P3Error("the tree has changed since it was indexed. Run `p3fusion ingest` first.")
        return commit_questions(index.root, files, reserved_only=trained)
    except P3Error as error:
        if not optional:
            raise
        _log.warning("Doc comments are used, since commit messages cannot be: %s", error)
        return None


def _searches(index: CodeIndex) -> Iterator[tuple[str, Search]]:
    def search(mode: Mode, text: str, per_file: bool) -> Sequence[Place]:
        hits = index.search(text, RESULTS, mode=mode, per_file=per_file)
        return [Place(hit.path, (hit.start_line, hit.end_line), hit.cell) for hit in hits]

    yield "keyword", partial(search, "keyword")
    coverage = index.coverage()
    if coverage.embedded < coverage.chunks:
        _log.warning("Dense and hybrid search are not scored: not every chunk is embedded.")
        return
    yield "dense", partial(search, "dense")
    yield "hybrid", partial(search, "hybrid")


def _doc_comments(index: CodeIndex, embedder: P3Embedder) -> Dataset:
    pairs = asked = index.doc_pairs(_MAX_DOC_PAIRS)
    calibration = embedder.settings.calibration
    if calibration and not artifacts.is_shipped(calibration):
        asked = [pair for pair in pairs if is_reserved(pair.query)]
    if len(asked) < MIN_MINED:
        raise P3Error(
            f"scoring needs at least {MIN_MINED} functions with a doc comment, and this index has "
            f"{len(asked)} to spare. Give a file of questions, or a BEIR folder."
        )
    return from_pairs(asked, pairs)
