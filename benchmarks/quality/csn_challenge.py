"""Whether the right lines come first: NDCG@10 by line span on the CodeSearchNet challenge.

    python -m benchmarks.quality.csn_challenge LABELS FILES INDEXES [--max-kb N]

FILES is a checkout of sourcegraph-testing/codesearchnet. Each language's files are ingested whole,
as one tree. A span of relevance r gains 2^r - 1, and a result that nobody judged gains nothing.
"""

import argparse
import json
import shutil
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import fmean

from benchmarks.quality.judged import Question, Target, Task, interval
from benchmarks.quality.remembering import remembering
from p3fusion.index import Mode

MODES: tuple[Mode, ...] = ("hybrid", "keyword", "dense")
# Embedding every judged file takes hours on a laptop, mostly for a few huge ones.
MAX_KB = 100


def load(labels: Path, files: Path, indexes: Path, max_kb: int = MAX_KB) -> list[Task]:
    """A task for each language, with the questions whose judged files come to at most `max_kb`."""
    judged: defaultdict[str, defaultdict[str, list[Target]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for label in map(json.loads, labels.read_bytes().splitlines()):
        lines = label["start_line"], label["end_line"]
        target = Target(label["file"], lines, 2 ** label["relevance"] - 1)
        judged[label["language"]][label["query"]].append(target)

    tasks = []
    for language, by_query in sorted(judged.items()):
        name = f"csn-{language}-{max_kb}"
        tree = indexes / f"{name}-tree"
        questions = []
        for query, targets in sorted(by_query.items()):
            paths = {target.path for target in targets}
            if sum((files / path).stat().st_size for path in paths) <= max_kb * 1000:
                questions.append(Question(query, tuple(each for each in targets if each.gain)))
                for path in paths:
                    (tree / path).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(files / path, tree / path)
        tasks.append(Task(name, tree, tuple(each for each in questions if each.targets)))
    return tasks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("labels", "files", "indexes"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--max-kb", type=int, default=MAX_KB)
    parser.add_argument("--pair", default="small")
    options = parser.parse_args()

    scores: dict[Mode, list[float]] = {mode: [] for mode in MODES}
    for task in load(options.labels, options.files, options.indexes, options.max_kb):
        with remembering(options.indexes), task.open(options.indexes, options.pair) as index:
            index.ingest(task.root)
            for mode in MODES:
                scores[mode] += task.scores(partial(index.search, mode=mode))
        count = len(task.questions)
        means = "  ".join(f"{mode} {fmean(scores[mode][-count:]):.3f}" for mode in MODES)
        print(f"{task.name}: {count} questions  {means}", flush=True)
    print(f"all {len(scores['hybrid'])} questions: hybrid {fmean(scores['hybrid']):.3f}")
    for mode in MODES[1:]:
        lead = interval(scores["hybrid"], scores[mode])
        print(f"  {mode} {fmean(scores[mode]):.3f}; hybrid leads by {lead}")


if __name__ == "__main__":
    main()
