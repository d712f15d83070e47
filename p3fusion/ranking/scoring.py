"""Adds the candidates' signals up, and puts them in order."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from p3fusion.ranking.arrays import Integers, Mask, Values
from p3fusion.ranking.corpus import Corpus
from p3fusion.ranking.gathering import Candidates
from p3fusion.ranking.tokens import Kind
from p3fusion.ranking.weights import weights_for


@dataclass(frozen=True)
class Ranked:
    """A passage, by its position in the corpus, and the points that each signal gave it."""

    passage: int
    points: dict[str, float]

    @property
    def score(self) -> float:
        return sum(self.points.values())


def rank(candidates: Candidates, *, per_file: bool) -> Iterator[Ranked]:
    """The candidates, best first."""
    kind, cosines = candidates.matches.question.kind, candidates.cosines
    points = _points(candidates.signals, weights_for(kind, "keyword", per_file=per_file))
    if cosines is not None and not (waiting := np.isnan(cosines)).all():
        by_words = _total(points)
        points = _points(candidates.signals, weights_for(kind, "hybrid", per_file=per_file))
        if waiting.any():
            points["not embedded yet"] = _place_keeping(by_words, _total(points), waiting)
    for at in np.argsort(-_total(points), kind="stable"):
        own = {name: float(values[at]) for name, values in points.items() if values[at]}
        yield Ranked(int(candidates.passages[at]), own)


def rank_by_cosine(
    corpus: Corpus, passages: Integers, cosines: Values, words: Values
) -> Iterator[Ranked]:
    """Passages that share a chunk share its cosine, and then go by their words.

    Of those, loose lines such as imports are a result only if they come first.
    """
    loose, previous = corpus.rows["kind"][passages] == Kind.LOOSE, None
    for at in np.lexsort((loose, -words, -cosines)):
        place = cosines[at], corpus.file_of[passages[at]]
        if not np.isnan(cosines[at]) and not (loose[at] and place == previous):
            yield Ranked(int(passages[at]), {"meaning": float(cosines[at])})
        previous = place


def distinct(ranked: Iterable[Ranked], corpus: Corpus, *, per_file: bool) -> Iterator[Ranked]:
    """The best passage of each function, or of each file."""
    seen: set[Hashable] = set()
    for each in ranked:
        row, file = corpus.rows[each.passage], int(corpus.file_of[each.passage])
        in_function = (file, int(row["definition"])) if row["kind"] == Kind.FUNCTION else None
        key = file if per_file else in_function or each.passage
        if key not in seen:
            seen.add(key)
            yield each


def _points(signals: Mapping[str, Values], weights: Mapping[str, float]) -> dict[str, Values]:
    return {name: weight * signals[name] for name, weight in weights.items() if name in signals}


def _total(points: Mapping[str, Values]) -> Values:
    total: Values = np.sum(list(points.values()), axis=0)
    return total


def _place_keeping(by_words: Values, totals: Values, waiting: Mask) -> Values:
    """The points that leave each waiting passage at its place in the order by words.

    Vectors then only reorder the embedded passages among themselves.
    """
    before, after = np.sort(by_words[~waiting]), np.sort(totals[~waiting])
    kept: Values = by_words + np.interp(by_words, before, after - before)
    return (kept - totals) * waiting
