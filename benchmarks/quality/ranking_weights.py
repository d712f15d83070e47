"""Fits the ranking's weights, and scores the search by cross-validation.

    python -m benchmarks.quality.ranking_weights DATA CHECKOUTS WORK --reports TEXTS CLONES

DATA holds repo-search/, csn-challenge/ and issue-search/. Repositories, and the challenge's
questions, are dealt into folds, and each fold is searched with weights fitted on the others.
Vectors are kept in WORK.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from statistics import fmean
from unittest.mock import patch
from zlib import crc32

from benchmarks.quality import csn_challenge, repo_search, reports, trials
from benchmarks.quality.fitting import Case, Table, fit_doubt, fit_per_file, fit_signals
from benchmarks.quality.judged import ndcg
from benchmarks.quality.remembering import remembering
from benchmarks.quality.trials import Strangers, Trial
from p3fusion import P3Embedder
from p3fusion.ranking import Mode, Request, weights

FOLDS = 4
# A fold without Django must still have reports enough to fit on.
_DEALT = {"django__django": 0, "sympy": 1, "xarray": 1, "sphinx": 2, "astropy": 2}

Tables = tuple[Table, Table, Table]


def fold_of(repository: str) -> int:
    return _DEALT.get(repository, crc32(repository.encode()) % FOLDS)


def fitted(cases: list[Case]) -> Tables:
    signals = fit_signals(cases)
    return signals, fit_per_file(cases, signals), fit_doubt(cases, signals)


def figures(trial: Trial, mode: Mode, stranger: str | None) -> Iterator[tuple[str, float]]:
    question = trial.question
    hits = trial.tree.search(question.text, Request(mode=mode, per_file=trial.by_file))
    if trial.by_file or trial.set == "challenge":
        yield "NDCG@10", ndcg(hits, question.targets)
    else:
        yield from ((f"in {k}", question.rank(hits) <= k) for k in (1, 5, 10))
        yield "file first", question.rank(hits, by_file=True) <= 1
    if stranger and mode != "dense":
        if question.rank(hits) <= 5:
            yield "doubted though right", hits.doubtful
        yield "stranger doubted", trial.tree.search(stranger, Request(mode=mode)).doubtful


def score(every: Iterator[Trial], strangers: Strangers, tables: Callable[[str], Tables]) -> None:
    rows: defaultdict[tuple[str, str, str], defaultdict[str, list[float]]]
    rows = defaultdict(lambda: defaultdict(list))
    for trial in every:
        signals, per_file, doubt = tables(trial.repository)
        with (
            patch.dict(weights.FITTED, signals),
            patch.dict(weights.PER_FILE, per_file),
            patch.dict(weights.DOUBT, doubt),
        ):
            stranger = strangers.for_trial(trial)
            for mode in trial.tree.modes:
                for name, value in figures(trial, mode, stranger):
                    for group in trial.groups:
                        rows[trial.set, group, mode][name].append(value)
    for key, columns in sorted(rows.items()):
        means = (f"{name} {fmean(values):.3f} ({len(values)})" for name, values in columns.items())
        print(", ".join(key) + ":", "  ".join(means), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "checkouts", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--reports", nargs=2, type=Path, metavar=("TEXTS", "CLONES"), required=True)
    parser.add_argument("--csn", type=Path, metavar="FILES", help="the challenge's checkout")
    parser.add_argument("--embed", nargs="+", default=[], metavar="NAME", help="also by vectors")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the repositories to use")
    parser.add_argument("--whole", action="store_true", help="Python reports on the whole tree")
    parser.add_argument("--shipped", action="store_true", help="fit nothing; score the weights")
    options = parser.parse_args()

    embedder = P3Embedder("small")
    embedders = dict.fromkeys(options.embed, embedder).get
    all_tasks = repo_search.load(options.data / "repo-search", options.checkouts)
    all_histories = reports.load(options.data / "issue-search/labels.jsonl", *options.reports)
    tasks = [each for each in all_tasks if not options.only or each.name in options.only]
    histories = [each for each in all_histories if not options.only or each.name in options.only]
    labels = options.data / "csn-challenge/labels.jsonl"
    challenge = csn_challenge.load(labels, options.csn, options.work) if options.csn else []
    strangers = Strangers(tasks, all_histories)

    def every() -> Iterator[Trial]:
        return chain(
            trials.of_repositories(tasks, embedders),
            trials.of_challenge(challenge, embedder),
            trials.of_reports(histories, embedders, whole=options.whole),
        )

    with remembering(options.work):
        if options.shipped:
            score(every(), strangers, lambda _: ({}, {}, {}))
            return
        cases = [case for trial in every() for case in Case.of(trial, strangers.for_trial(trial))]
        for table in fitted(cases):
            print(*(f'    "{name}": {row},' for name, row in table.items()), "", sep="\n")
        folds = [fitted([c for c in cases if fold_of(c.repository) != n]) for n in range(FOLDS)]
        score(every(), strangers, lambda repository: folds[fold_of(repository)])


if __name__ == "__main__":
    main()
