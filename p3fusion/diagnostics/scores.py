"""The scores of several methods on the same questions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from p3fusion.diagnostics.questions import Answer, Place, Question
from p3fusion.fusion.metrics import METRICS, Difference, paired_difference, score_ranks
from p3fusion.fusion.vectors import Vectors

RESULTS = 50
"""How many results of a search are read. Only the MRR looks past the tenth."""

Search = Callable[[str, bool], Sequence[Place]]
"""The best results for a question. If the flag is set, there should be one for each file."""


@dataclass(frozen=True)
class Evaluation:
    """Each method's scores, and how it compares with the one that is there to be beaten."""

    scores: dict[str, Vectors]
    """For each method, every query's metrics."""
    models: dict[str, str]
    """The model behind each method that is a single model."""
    documents: int
    unit: str = "document"
    """What had to be found: a document, a file or a function."""
    by_function: "Evaluation | None" = None
    """Beside scores by file, those of the questions that say where in the file."""

    @property
    def better_member(self) -> str | None:
        members = (method for method in ("first", "second") if method in self.scores)
        return max(members, key=lambda method: self.ndcg(method).mean(), default=None)

    @property
    def reference(self) -> str:
        """A user's own collection if one was scored, or else the better member."""
        return "collection" if "collection" in self.scores else str(self.better_member)

    @property
    def queries(self) -> int:
        return len(self.scores[self.reference])

    def ndcg(self, method: str) -> Vectors:
        return self.scores[method][:, 0]

    def means(self, method: str) -> dict[str, float]:
        return dict(zip(METRICS, self.scores[method].mean(axis=0).tolist(), strict=True))

    def gain(self, method: str, over: str | None = None) -> Difference:
        """NDCG@10 over another method's, by default the reference's."""
        return paired_difference(self.ndcg(method) - self.ndcg(over or self.reference))

    def to_dict(self) -> dict[str, Any]:
        return {
            "queries": self.queries,
            "documents": self.documents,
            "unit": self.unit,
            "models": self.models,
            "better_member": self.better_member,
            "reference": self.reference,
            "methods": {
                method: {**self.means(method), "gain": asdict(self.gain(method))}
                for method in self.scores
            },
            "by_function": self.by_function and self.by_function.to_dict(),
        }


def score_searches(
    questions: Sequence[Question],
    searches: Iterable[tuple[str, Search]],
    models: Mapping[str, str],
    documents: int,
) -> Evaluation:
    """Score named searches by file and, as far as the questions allow, by function."""
    by_file: dict[str, Vectors] = {}
    by_function: dict[str, Vectors] = {}
    for name, search in searches:
        files, functions = [], []
        for question in questions:
            files.append(_score_files(search(question.text, True), question.answers))
            if exact := [answer for answer in question.answers if answer[0].lines]:
                functions.append(_score_functions(search(question.text, False), exact))
        by_file[name] = np.array(files)
        if functions:
            by_function[name] = np.array(functions)
    evaluation = Evaluation(by_file, dict(models), documents, "file")
    finer = replace(evaluation, scores=by_function, unit="function") if by_function else None
    return replace(evaluation, by_function=finer)


def _score_files(results: Sequence[Place], answers: Sequence[Answer]) -> tuple[float, ...]:
    wanted = {answer[0].path for answer in answers}
    found = enumerate(list(dict.fromkeys(result.path for result in results))[:RESULTS])
    return score_ranks({rank: 1 for rank, path in found if path in wanted}, [1] * len(wanted))


def _score_functions(results: Sequence[Place], answers: Sequence[Answer]) -> tuple[float, ...]:
    """An answer counts once. Two that one result holds take its rank and the next."""
    ranks: list[int] = []
    missing = list(answers)
    for rank, result in enumerate(results[:RESULTS]):
        for answer in [each for each in missing if any(map(result.overlaps, each))]:
            missing.remove(answer)
            ranks.append(max(rank, ranks[-1] + 1) if ranks else rank)
    return score_ranks(dict.fromkeys(ranks, 1), [1] * len(answers))
