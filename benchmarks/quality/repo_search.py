"""NDCG@10 on the repo-search benchmark, beside the published scores.

    python -m benchmarks.quality.repo_search DATA CHECKOUTS INDEXES [--keyword-only]

DATA holds repos.json and annotations/. CHECKOUTS holds each repository, at its revision, in a
folder of its name; those that are missing are left out. Indexes are kept in INDEXES and reused.
"""

import argparse
import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.quality.judged import Question, Target, Task
from benchmarks.quality.remembering import remembering
from p3fusion.index import Mode


@dataclass(frozen=True)
class Repository(Task):
    language: str
    core: bool
    published: dict[str, float]


def load(data: Path, checkouts: Path, only: list[str] | None = None) -> list[Repository]:
    return [
        _repository(entry, data, checkouts / entry["name"])
        for entry in json.loads((data / "repos.json").read_bytes())
        if (entry["name"] in only if only else (checkouts / entry["name"]).is_dir())
    ]


def _repository(entry: dict[str, Any], data: Path, checkout: Path) -> Repository:
    folder = entry.get("benchmark_root") or ""
    questions = tuple(
        Question(
            each["query"],
            tuple(_target(label, folder) for label in each["relevant"] + each.get("secondary", [])),
        )
        for each in json.loads((data / "annotations" / f"{entry['name']}.json").read_bytes())
    )
    about = entry["language"], entry["core"], entry["published_ndcg10"]
    return Repository(entry["name"], checkout / folder, questions, *about)


def _target(label: str | dict[str, Any], folder: str) -> Target:
    # Paths start at the checkout, except in a few repositories where they start at the root.
    if isinstance(label, str):
        return Target(label.removeprefix(f"{folder}/"))
    lines = (label["start_line"], label["end_line"]) if "start_line" in label else None
    return Target(label["path"].removeprefix(f"{folder}/"), lines)


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("data", "checkouts", "indexes"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--pair", default="small")
    return parser


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--keyword-only", action="store_true", help="embed nothing")
    options = parser.parse_args()
    modes: list[Mode] = ["keyword"] if options.keyword_only else ["hybrid", "keyword", "dense"]
    peers = ["semble", "coderankembed_hybrid"]
    _print_row("", "", [*modes, *peers])
    rows = []
    for repository in load(options.data, options.checkouts, options.only):
        with remembering(options.indexes), repository.open(options.indexes, options.pair) as index:
            index.ingest(repository.root, keyword_only=options.keyword_only)
            ours = [
                repository.score(partial(index.search, mode=mode, per_file=True)) for mode in modes
            ]
        rows.append([*ours, *(repository.published[peer] for peer in peers)])
        _print_row(repository.name, repository.language, [f"{score:.3f}" for score in rows[-1]])
    means = [f"{fmean(column):.3f}" for column in zip(*rows, strict=True)]
    _print_row(f"mean of {len(rows)}", "", means)


def _print_row(name: str, language: str, cells: list[str]) -> None:
    print(f"{name:20}{language:12}" + "".join(f"{cell:9}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
