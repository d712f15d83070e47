"""`small` beside a trained pair and each of its members: by vectors alone, and in hybrid search.

    python -m benchmarks.quality.trained_pairs DATA CHECKOUTS INDEXES --pair FILE --challenge FILES

DATA holds the public sets and the folder repo-search. FILES is as in `fusion_quality`, and the
rest as in `repo_search`.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.quality import repo_search
from benchmarks.quality.fusion_quality import datasets, kept_members
from benchmarks.quality.judged import commit_questions
from benchmarks.quality.remembering import remembering
from p3fusion import P3Embedder, Settings
from p3fusion.embedding import artifacts
from p3fusion.fusion.calibration import member_alone
from p3fusion.fusion.metrics import paired_difference
from p3fusion_chroma import open_index

# For each row and column, every question's score.
Table = defaultdict[str, dict[str, list[float]]]
BASELINE = "small"


def rows(pair: str) -> Iterator[tuple[str, Settings]]:
    yield BASELINE, Settings.of(BASELINE)
    trained = P3Embedder(pair)
    settings, calibration = trained.settings, trained.calibration
    assert calibration
    # The consensus comes first, so that both members' vectors are there for the others.
    yield "consensus", settings
    for member, name in enumerate(settings.names):
        alone = member_alone(settings.members_fingerprint, member, len(calibration.offset))
        yield name, settings.with_calibration(artifacts.add(alone.to_bytes()))


def public_sets(data: Path, challenge: Path, kept: Path, pair: str) -> Table:
    table: Table = defaultdict(dict)
    for column, dataset in datasets(data, challenge):
        for row, settings in rows(pair):
            embedder = P3Embedder.from_settings(settings)
            code = embedder.fuse(*kept_members(embedder, dataset.documents, kept))
            with remembering(kept):
                asked = embedder.fuse(*embedder.embed_members(dataset.queries, "query"))
            table[row][column] = dataset.score(asked, code)[:, 0].tolist()
    return table


def searches(repositories: list[repo_search.Repository], indexes: Path, pair: str) -> Table:
    table: Table = defaultdict(lambda: defaultdict(list))
    for repository in repositories:
        for row, settings in rows(pair):
            db = indexes / f"{repository.name}-{settings.members_fingerprint}"
            with (
                remembering(indexes),
                # An index keeps its own calibration, unless another is named.
                open_index(
                    repository.root, db=db, settings=settings, calibration=settings.calibration
                ) as index,
            ):
                index.ingest(repository.root)
                assert index.embedder.settings.fingerprint == settings.fingerprint
                for question in commit_questions(repository.root):
                    dense, hybrid = (
                        question.rank(index.search(question.text, 10, mode=mode))
                        for mode in ("dense", "hybrid")
                    )
                    table[row]["commits, dense in ten"].append(dense <= 10)
                    table[row]["commits, hybrid first"].append(hybrid <= 1)
                    table[row]["commits, hybrid in five"].append(hybrid <= 5)
                by_file = partial(index.search, per_file=True)
                table[row]["repo-search, hybrid"] += repository.scores(by_file)
    return table


def report(table: Table, *, with_mean: bool) -> None:
    """Each lead over the baseline has the 95% interval of a paired bootstrap."""
    for row, columns in table.items():
        print(row)
        gaps = {
            column: np.subtract(scores, table[BASELINE][column], dtype=float)
            for column, scores in columns.items()
        }
        for column, scores in columns.items():
            print(f"  {column:26}{np.mean(scores):.4f}  {paired_difference(gaps[column])}")
        if with_mean:
            mean = np.mean([np.mean(scores) for scores in columns.values()])
            print(f"  {'mean':26}{mean:.4f}  {paired_difference(*gaps.values())}", flush=True)


def main() -> None:
    parser = repo_search.arguments(__doc__)
    parser.add_argument("--challenge", type=Path, help="also score the six public sets")
    options = parser.parse_args()
    if options.pair == BASELINE:
        parser.error("name the trained pair's file with --pair.")
    if options.challenge:
        scores = public_sets(options.data, options.challenge, options.indexes, options.pair)
        report(scores, with_mean=True)
    repositories = repo_search.load(options.data / "repo-search", options.checkouts, options.only)
    report(searches(repositories, options.indexes, options.pair), with_mean=False)


if __name__ == "__main__":
    main()
