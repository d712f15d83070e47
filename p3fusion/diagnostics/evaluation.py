"""Scores each member, each rival fusion and the embedder itself, from one pass of each model."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from p3fusion.diagnostics.datasets import Dataset, from_pairs, read_questions
from p3fusion.embedding import calibrations
from p3fusion.embedding.checkpoints import pin
from p3fusion.embedding.embedder import P3Embedder
from p3fusion.embedding.encoders import load_encoder
from p3fusion.embedding.options import Location
from p3fusion.errors import P3Error
from p3fusion.fusion.formulas import RIVALS
from p3fusion.fusion.metrics import METRICS, Difference, paired_difference
from p3fusion.fusion.vectors import Members, Vectors, unit_rows
from p3fusion.index import CodeIndex
from p3fusion.training.doc_pairs import is_reserved

# Below this, one lucky query moves a score by more than the methods differ.
_MIN_PAIRS = 20
_MAX_PAIRS = 2000


@dataclass(frozen=True)
class Evaluation:
    scores: dict[str, Vectors]
    """For each method, every query's metrics."""
    models: dict[str, str]
    """The model behind each method that is a single model."""
    documents: int

    @property
    def better_member(self) -> str:
        return max(("first", "second"), key=lambda method: self.ndcg(method).mean())

    def ndcg(self, method: str) -> Vectors:
        return self.scores[method][:, 0]

    def means(self, method: str) -> dict[str, float]:
        return dict(zip(METRICS, self.scores[method].mean(axis=0).tolist(), strict=True))

    def gain(self, method: str) -> Difference:
        """NDCG@10 over the better member's."""
        return paired_difference(self.ndcg(method) - self.ndcg(self.better_member))

    def to_dict(self) -> dict[str, Any]:
        return {
            "queries": len(self.scores["default"]),
            "documents": self.documents,
            "models": self.models,
            "better_member": self.better_member,
            "methods": {
                method: {**self.means(method), "gain": asdict(self.gain(method))}
                for method in self.scores
            },
        }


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
    embedder.load()
    models = dict(zip(("first", "second"), embedder.settings.names, strict=True))
    alone = None if baseline is None else load_encoder(pin(baseline), embedder.settings.runtime)

    documents = documents or embedder.embed_members(dataset.documents)
    queries = embedder.embed_members(dataset.queries, "query")
    scores = {
        method: dataset.score(fuse(*map(unit_rows, queries)), fuse(*map(unit_rows, documents)))
        for method, fuse in RIVALS.items()
    }
    scores["default"] = dataset.score(embedder.fuse(*queries), embedder.fuse(*documents))
    if embedder.calibration:
        # What the calibration achieves without the cube.
        scores["calibrated-mean"] = dataset.score(
            np.add(*embedder.align(*queries)), np.add(*embedder.align(*documents))
        )
    if alone:
        models["baseline"] = str(baseline)
        scores["baseline"] = dataset.score(
            alone.encode(dataset.queries, "query"), alone.encode(dataset.documents, "document")
        )
    return Evaluation(scores, models, len(dataset.documents))


def evaluate_index(
    index: CodeIndex,
    questions: Path | None = None,
    *,
    embedder: P3Embedder | None = None,
    baseline: Location | None = None,
) -> Evaluation:
    """Compare the fusions on indexed code: with a file of questions, or else its doc comments.

    `embedder` is the index's own unless another is given.
    """
    embedder = embedder or index.embedder
    if questions is None:
        return evaluate(embedder, _mined(index, embedder), baseline=baseline)
    entries = index.chunks()
    texts = [entry.chunk.embedded_text for entry in entries]
    dataset = read_questions(questions, [entry.path for entry in entries], texts)
    stored = embedder.settings.same_models(index.embedder.settings)
    documents = index.member_vectors() if stored else None
    if [entry.uid for entry in index.chunks()] != [entry.uid for entry in entries]:
        raise P3Error("the index changed while it was read. Evaluate once its ingest has ended.")
    return evaluate(embedder, dataset, baseline=baseline, documents=documents)


def _mined(index: CodeIndex, embedder: P3Embedder) -> Dataset:
    pairs = asked = index.doc_pairs(_MAX_PAIRS)
    calibration = embedder.settings.calibration
    if calibration and not calibrations.is_shipped(calibration):
        asked = [pair for pair in pairs if is_reserved(pair)]
    if len(asked) < _MIN_PAIRS:
        raise P3Error(
            f"scoring needs at least {_MIN_PAIRS} functions with a doc comment, and this index has "
            f"{len(asked)} to spare. Give a file of questions, or a BEIR folder."
        )
    return from_pairs(asked, pairs)
