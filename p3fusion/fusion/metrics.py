"""Retrieval metrics, as trec_eval defines them, and the interval of a paired difference."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from p3fusion.fusion.vectors import Vectors

DEPTH = 10
METRICS = ("ndcg@10", "mrr", "recall@10")
_RESAMPLES = 2000


@dataclass(frozen=True)
class Difference:
    """A mean difference between two methods on the same queries, with its 95% interval."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:+.3f} ({self.low:+.3f} to {self.high:+.3f})"


def score_ranking(scores: Vectors, gains: Mapping[int, float]) -> tuple[float, float, float]:
    """One query's METRICS, from every document's score and the gains of the relevant ones."""
    # Ties keep the documents' order, so that a method which scores all alike gains nothing by it.
    ranks = (int((scores > scores[i]).sum() + (scores[:i] == scores[i]).sum()) for i in gains)
    return score_ranks(dict(zip(ranks, gains.values(), strict=True)), list(gains.values()))


def score_ranks(found: Mapping[int, float], gains: Sequence[float]) -> tuple[float, float, float]:
    """One query's METRICS, from the gain at each rank (from 0) and all that there was to gain."""
    top = [found.get(rank, 0) for rank in range(DEPTH)]
    ndcg = discounted(top) / discounted(sorted(gains, reverse=True))
    return ndcg, 1 / (min(found) + 1) if found else 0, sum(map(bool, top)) / len(gains)


def discounted(gains: ArrayLike) -> float:
    """The discounted sum of the gains at the first DEPTH ranks."""
    top = np.asarray(gains)[:DEPTH]
    return float((top / np.log2(np.arange(len(top)) + 2)).sum())


def paired_difference(*gaps: Vectors) -> Difference:
    """Bootstrap per-query gaps. Several sets are resampled apart, and count equally."""
    random = np.random.default_rng(0)
    means = [
        np.mean([random.choice(each, len(each)).mean() for each in gaps]) for _ in range(_RESAMPLES)
    ]
    low, high = np.percentile(means, [2.5, 97.5])
    return Difference(float(np.mean([each.mean() for each in gaps])), float(low), float(high))
