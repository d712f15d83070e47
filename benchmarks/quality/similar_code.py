"""NDCG@10 of `similar` on HumanEval-X: from a Python function to its five translations.

    python -m benchmarks.quality.similar_code DATA WORK [--pair NAME]

DATA is the BEIR folder. Its programs are written out as a tree in WORK, and indexed there.
Translations share their function's name, so each is also asked for with that name removed.
"""

import argparse
import json
import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean

from benchmarks.quality.judged import Target, interval, ndcg
from p3fusion.diagnostics.records import read_records
from p3fusion.fusion.metrics import DEPTH
from p3fusion.index import CodeIndex, Mode
from p3fusion.ranking.terms import terms
from p3fusion_chroma import open_index

_SUFFIXES = {"cpp": "cpp", "go": "go", "java": "java", "js": "js", "rust": "rs", "python": "py"}
_FUNCTION = re.compile(r"^def (\w+)", re.MULTILINE)
# A program is several chunks, and counts once.
_CHUNKS = 5 * DEPTH


@dataclass(frozen=True)
class Program:
    path: str
    start_line: int = 1
    end_line: int = 1


def write_out(file: Path, folder: Path) -> dict[str, Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = {}
    for row in map(json.loads, file.read_bytes().splitlines()):
        path = paths[row["_id"]] = folder / f"{row['_id']}.{_SUFFIXES[row['_id'].split('-')[0]]}"
        path.write_bytes(row["text"].encode())
    return paths


def without_name(path: Path, folder: Path) -> Path:
    text = path.read_text("utf-8")
    folder.mkdir(exist_ok=True)
    name = _FUNCTION.findall(text)[-1]
    (folder / path.name).write_bytes(re.sub(rf"\b{name}(?=\()", "f", text).encode())
    return folder / path.name


def bm25(corpus: list[Path]) -> Callable[[Path], list[str]]:
    """SQLite's own BM25 over whole programs, with identifiers split and stemmed as ours are."""
    db = sqlite3.connect(":memory:")
    db.execute("CREATE VIRTUAL TABLE programs USING fts5(name UNINDEXED, words)")
    rows = [(path.name, " ".join(terms(path.read_text("utf-8")))) for path in corpus]
    db.executemany("INSERT INTO programs VALUES (?, ?)", rows)

    def find(query: Path) -> list[str]:
        words = " OR ".join(f'"{term}"' for term in sorted(set(terms(query.read_text("utf-8")))))
        found = db.execute("SELECT name FROM programs(?) ORDER BY rank LIMIT ?", [words, DEPTH])
        return [name for (name,) in found]

    return find


def similar(index: CodeIndex, mode: Mode, query: Path) -> list[str]:
    """Asks about the last function, which is the solution; helpers come before it."""
    text = query.read_text("utf-8")
    line = text.count("\n", 0, list(_FUNCTION.finditer(text))[-1].start()) + 1
    hits = index.similar(f"{query.parent.name}/{query.name}", line, _CHUNKS, mode=mode)
    return list(dict.fromkeys(Path(hit.path).name for hit in hits))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--pair", default="small")
    options = parser.parse_args()
    corpus = write_out(options.data / "corpus.jsonl", options.work / "corpus")
    named = write_out(options.data / "queries.jsonl", options.work / "named")
    unnamed = {key: without_name(path, options.work / "unnamed") for key, path in named.items()}
    targets: dict[str, list[Target]] = defaultdict(list)
    for record in read_records(options.data / "qrels" / "test.tsv", ("query-id", "corpus-id")):
        targets[record.values["query-id"]].append(Target(corpus[record.values["corpus-id"]].name))

    with open_index(options.work, pair=options.pair) as index:
        index.ingest(options.work, include=["corpus/**"])
        modes: list[Mode] = ["keyword", "hybrid"]
        methods = {"BM25": bm25(list(corpus.values()))}
        methods |= {f"similar, {mode}": partial(similar, index, mode) for mode in modes}
        for title, queries in (("as written", named), ("name removed", unnamed)):
            print(f"{len(targets)} queries, {title}")
            scores: dict[str, list[float]] = {}
            for name, find in methods.items():
                scores[name] = [
                    ndcg([Program(found) for found in find(queries[key])], wanted)
                    for key, wanted in targets.items()
                ]
                gain = interval(scores[name], scores["BM25"])
                print(f"  {name:18}{fmean(scores[name]):.3f}  {gain}", flush=True)


if __name__ == "__main__":
    main()
