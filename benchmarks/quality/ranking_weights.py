"""Fits the ranking's weights, and scores them and their ablations by cross-validation.

    python -m benchmarks.quality.ranking_weights DATA CHECKOUTS INDEXES --csn LABELS FILES

It reads the indexes that `repo_search` and `csn_challenge` left. Repositories and
challenge queries are dealt into folds, and each fold is searched with weights fitted on the others.
A repository that was ingested with --keyword-only takes part in keyword mode alone.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from unittest.mock import patch
from zlib import crc32

from benchmarks.quality import csn_challenge, repo_search
from benchmarks.quality.fitting import example, fit
from benchmarks.quality.judged import Question, Search, Task, interval, ndcg
from benchmarks.quality.one_member import searches_by_member
from benchmarks.quality.remembering import Memory
from benchmarks.quality.repo_search import Repository
from p3fusion.index import CodeIndex, Mode
from p3fusion.ranking.weights import FITTED, WEIGHTS

FOLDS = 4


@dataclass(frozen=True)
class Trial:
    """A task and its open index."""

    task: Task
    index: CodeIndex
    embedded: bool

    def fold(self, question: Question) -> int:
        # The challenge asks the same questions in every language, so they are dealt by their text.
        key = self.task.name if isinstance(self.task, Repository) else question.text
        return crc32(key.encode()) % FOLDS

    def modes(self) -> list[Mode]:
        """Those to fit on. The challenge counts once, as its flattened paths are like no tree's."""
        if not isinstance(self.task, Repository):
            return ["hybrid"]
        return ["hybrid", "keyword"] if self.embedded else ["keyword"]

    def scores(self, search: Search, folds: list[dict[str, float]], off: str = "") -> list[float]:
        """A score for a repository; for the challenge, one for each question."""
        scores = []
        for question in self.task.questions:
            with patch.dict(WEIGHTS, folds[self.fold(question)] | {off: 0.0}):
                scores.append(ndcg(search(question.text), question.targets))
        return [fmean(scores)] if isinstance(self.task, Repository) else scores


def fit_folds(trials: list[Trial]) -> list[dict[str, float]]:
    examples = [
        (trial.fold(question), found)
        for trial in trials
        for mode in trial.modes()
        for question in trial.task.questions
        if (found := example(trial.index, question, mode))
    ]
    print("fitted on everything:", fit([each for _, each in examples]), flush=True)
    return [fit([each for at, each in examples if at != fold]) for fold in range(FOLDS)]


def variants(trial: Trial, mode: Mode, *, ablate: bool) -> Iterator[tuple[str, Search, str]]:
    """The name of each row, its search, and the signal that it switches off."""
    search = partial(trial.index.search, mode=mode)
    yield mode, search, ""
    if mode == "hybrid":
        yield "keyword", partial(search, mode="keyword"), ""
        yield "dense", partial(search, mode="dense"), ""
    if ablate and mode == "hybrid":
        for name, by_member in searches_by_member(trial.index):
            yield name, by_member, ""
    if ablate:
        for signal in ("definition", *FITTED, "variety"):
            if mode == "hybrid" or signal != "meaning":
                yield f"without {signal}", search, signal


def report(
    title: str, trials: list[Trial], mode: Mode, folds: list[dict[str, float]], *, ablate: bool
) -> None:
    rows: defaultdict[str, list[float]] = defaultdict(list)
    for trial in trials:
        for name, search, off in variants(trial, mode, ablate=ablate):
            rows[name] += trial.scores(search, folds, off)
        if isinstance(trial.task, Repository):
            print(f"{trial.task.name} {rows[mode][-1]:.3f}", end="  ")
            for peer, score in trial.task.published.items():
                rows[f"{peer}, published"].append(score)
    print(f"\n{len(rows[mode])} {title}: NDCG@10, and the difference from the first row")
    for name, scores in rows.items():
        print(f"{name:52}{fmean(scores):.3f}  {interval(scores, rows[mode])}", flush=True)


def main() -> None:
    parser = repo_search.arguments(__doc__)
    parser.add_argument("--csn", nargs=2, type=Path, metavar=("LABELS", "FILES"), required=True)
    parser.add_argument("--ablate", action="store_true")
    options = parser.parse_args()

    def opened(task: Task) -> Trial:
        index = task.open(options.indexes, options.pair)
        coverage = index.coverage()
        return Trial(task, index, coverage.embedded == coverage.chunks)

    labels, files = options.csn
    challenge = list(map(opened, csn_challenge.load(labels, files, options.indexes)))
    repositories = list(
        map(opened, repo_search.load(options.data, options.checkouts, options.only))
    )
    embedded = [trial for trial in repositories if trial.embedded]
    core = [each for each in embedded if isinstance(each.task, Repository) and each.task.core]
    with Memory().in_use():
        show = partial(report, folds=fit_folds(repositories + challenge), ablate=options.ablate)
        show("core repositories", core, "hybrid", ablate=False)
        show("embedded repositories", embedded, "hybrid")
        show("challenge questions", challenge, "hybrid")
        show("repositories", repositories, "keyword")


if __name__ == "__main__":
    main()
