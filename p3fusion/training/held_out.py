"""How well a pair finds the code for questions that it was not trained on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from p3fusion.fusion.metrics import score_ranking
from p3fusion.fusion.vectors import Members, Vectors
from p3fusion.training.examples import KINDS, Example, distinct_code
from p3fusion.training.objective import contrast

ROWS = ("first", "second", "pair")


@dataclass(frozen=True)
class Figures:
    """The loss, and the mean NDCG@10 for each kind of question. `each` has every question's."""

    loss: float
    ndcg: dict[str, float]
    each: Vectors


def score_held_out(
    examples: Sequence[Example],
    vectors: tuple[Members, Members],
    fuse: Callable[[Vectors, Vectors], Vectors],
    sharpness: float,
) -> dict[str, Figures]:
    """Figures for each of `ROWS`. A question must find its code among that of all `examples`."""
    answers = distinct_code(examples)[1]
    kinds = np.array([each.kind for each in examples])

    def figures(queries: Vectors, code: Vectors) -> Figures:
        rows = zip(queries @ code.T, answers, strict=True)
        each = np.array([score_ranking(cosines, {answer: 1})[0] for cosines, answer in rows])
        loss = contrast(torch.tensor(queries), torch.tensor(code), torch.tensor(answers), sharpness)
        by_kind = {str(kind): float(each[kinds == kind].mean()) for kind in KINDS if kind in kinds}
        return Figures(loss.item(), by_kind, each)

    queries, code = ((*members, fuse(*members)) for members in vectors)
    return dict(zip(ROWS, map(figures, queries, code), strict=True))
