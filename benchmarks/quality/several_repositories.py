"""NDCG@10 of repositories searched together, against one index of their parent folder.

    python -m benchmarks.quality.several_repositories DATA CHECKOUTS INDEXES --only NAME NAME NAME

The arguments are those of `benchmarks.quality.repo_search`. Each question is asked of all the
repositories. For comparison, "apart" searches each alone and sorts the hits by their scores.
"""

import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks.quality.judged import Question, Task, commit_questions, interval
from benchmarks.quality.remembering import remembering
from benchmarks.quality.repo_search import arguments, load
from p3fusion.fusion.metrics import DEPTH
from p3fusion.index import Hit, Repositories
from p3fusion_chroma import open_index


def from_parent(name: str, questions: Iterable[Question]) -> list[Question]:
    return [
        replace(each, targets=tuple(replace(t, path=f"{name}/{t.path}") for t in each.targets))
        for each in questions
    ]


def placed(hit: Hit, name: str | None) -> Hit:
    return replace(hit, path=f"{name}/{hit.path}")


def main() -> None:
    options = arguments(__doc__).parse_args()
    tasks = load(options.data, options.checkouts, options.only)
    with TemporaryDirectory() as scratch, remembering(options.indexes), ExitStack() as stack:
        parent = Path(scratch, "parent")
        roots = [shutil.copytree(task.root, parent / task.name) for task in tasks]
        whole, *members = indexes = [
            stack.enter_context(open_index(root, db=Path(scratch, f"{at}"), pair=options.pair))
            for at, root in enumerate([parent, *roots])
        ]
        for index in indexes:
            index.ingest()
        repositories = Repositories(members)

        def together(text: str) -> list[Hit]:
            return [placed(hit, hit.repository) for hit in repositories.search(text)]

        def apart(text: str) -> list[Hit]:
            each = repositories.indexes.items()
            hits = (placed(hit, name) for name, index in each for hit in index.search(text))
            return sorted(hits, key=lambda hit: -hit.score)[:DEPTH]

        for level in ("files", "functions"):
            own = {
                t.name: t.questions if level == "files" else commit_questions(t.root) for t in tasks
            }
            asked = Task(level, parent, tuple(q for n in own for q in from_parent(n, own[n])))
            one, merged, alone = map(asked.scores, (whole.search, together, apart))
            print(
                f"{level}, {len(one)} questions: parent {fmean(one):.3f}, "
                f"together {fmean(merged):.3f}, {interval(merged, one)}; apart {fmean(alone):.3f}"
            )


if __name__ == "__main__":
    main()
