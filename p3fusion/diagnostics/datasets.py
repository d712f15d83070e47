"""Queries with their relevant documents: a BEIR folder, or mined doc comments."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from p3fusion.diagnostics.records import MalformedFile, read_records
from p3fusion.errors import P3Error
from p3fusion.fusion.metrics import score_ranking
from p3fusion.fusion.vectors import Vectors, unit_rows
from p3fusion.training.doc_pairs import DocPair

# Queries scored at a time, which bounds the matrix of similarities.
_BLOCK = 256


@dataclass(frozen=True)
class Dataset:
    documents: list[str]
    queries: list[str]
    gains: list[dict[int, float]]
    """For each query, the positive gain of each relevant document."""
    copies: dict[int, int] = field(default_factory=dict)
    """Queries that are themselves in the corpus, and where. Finding itself counts for nothing."""

    def score(self, queries: Vectors, documents: Vectors) -> Vectors:
        """Each query's metrics under cosine search: (queries, metrics)."""
        queries, documents = unit_rows(queries), unit_rows(documents)
        rows = []
        for start in range(0, len(queries), _BLOCK):
            for i, scores in enumerate(queries[start : start + _BLOCK] @ documents.T, start):
                if i in self.copies:
                    scores[self.copies[i]] = -np.inf
                rows.append(score_ranking(scores, self.gains[i]))
        return np.array(rows)


def read_beir(folder: Path, split: str = "test") -> Dataset:
    """corpus.jsonl, queries.jsonl and qrels/SPLIT.tsv. Only judged queries are scored."""
    qrels = folder / "qrels" / f"{split}.tsv"
    if not qrels.is_file():
        splits = ", ".join(sorted(path.stem for path in qrels.parent.glob("*.tsv"))) or "none"
        raise P3Error(f"{qrels} does not exist. The splits in this BEIR folder are: {splits}.")
    judgments = read_records(qrels, ("query-id", "corpus-id", "score"))
    corpus, queries = _texts(folder / "corpus.jsonl"), _texts(folder / "queries.jsonl")
    places = {name: place for place, name in enumerate(corpus)}
    gains: dict[str, dict[int, float]] = defaultdict(dict)
    for record in judgments:
        query, document, score = (record.values[key] for key in ("query-id", "corpus-id", "score"))
        if query not in queries:
            raise MalformedFile(qrels, record.line, f'"{query}" is not in queries.jsonl')
        if document not in corpus:
            raise MalformedFile(qrels, record.line, f'"{document}" is not in corpus.jsonl')
        if not score.removeprefix("-").replace(".", "", 1).isdecimal():
            raise MalformedFile(qrels, record.line, f'the score "{score}" is not a number')
        if float(score) > 0:
            gains[query][places[document]] = float(score)
    if not gains:
        raise P3Error(f"{qrels} marks no document as relevant, so there is nothing to score.")
    copies = {
        i: places[name]
        for i, name in enumerate(gains)
        if corpus.get(name) == queries[name] and places[name] not in gains[name]
    }
    asked = [queries[name] for name in gains]
    return Dataset(list(corpus.values()), asked, list(gains.values()), copies=copies)


def from_pairs(asked: Sequence[DocPair], distractors: Sequence[DocPair] = ()) -> Dataset:
    """Each doc comment must find its function among those of all the pairs."""
    codes = dict.fromkeys(pair.code for pair in (*asked, *distractors))
    places = {code: place for place, code in enumerate(codes)}
    gains: dict[str, dict[int, float]] = defaultdict(dict)
    for pair in asked:
        gains[pair.query][places[pair.code]] = 1
    return Dataset(list(codes), list(gains), list(gains.values()))


def _texts(file: Path) -> dict[str, str]:
    texts = {}
    for record in read_records(file, ("_id",), optional=("title", "text")):
        name, title, text = (record.values[key] for key in ("_id", "title", "text"))
        if name in texts:
            raise MalformedFile(file, record.line, f'the _id "{name}" is used twice')
        texts[name] = f"{title}\n{text}" if title else text
    if not any(texts.values()):
        raise P3Error(f'{file} has no record with a "text".')
    return texts
