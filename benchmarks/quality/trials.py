"""Each judged question beside its tree, held in memory, for fitting and scoring the ranking.

This is the index's own ranking without its storage, which would take hours over so many commits.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.quality.judged import Question, Task, commit_questions
from benchmarks.quality.repo_search import Repository
from benchmarks.quality.reports import History
from p3fusion import P3Embedder, ranking
from p3fusion.fusion.vectors import Vectors
from p3fusion.ranking import Hits, Mode, Request
from p3fusion.ranking.gathering import Candidates, gather
from p3fusion.ranking.meaning import VectorMeaning
from p3fusion.ranking.memory import MemoryLibrary
from p3fusion.ranking.search import search
from p3fusion.ranking.tokens import IndexedFile, index_file
from p3fusion.source import ParsedFile, Rules, SourceFile, parse_source, read_source, walk

# One web library can answer another's questions, so these are no strangers to each other.
_WEB = """aiohttp alamofire axum chi django__django express fastapi flask gin go-zero requests
sinatra trpc vapor"""


def indexed(path: str, text: str) -> tuple[ParsedFile, IndexedFile]:
    parsed = parse_source(path, text)
    return parsed, index_file(parsed.chunks, parsed.definitions)


class Tree:
    """A folder's files, and their vectors if there is an embedder."""

    def __init__(self, root: Path, embedder: P3Embedder | None) -> None:
        self.library = MemoryLibrary()
        self.embedder = embedder
        self._root = root
        self._files: set[SourceFile] = set()
        self._vectors: dict[int, Vectors] = {}
        self.update()

    def update(self) -> None:
        files = {each for each in walk(self._root, Rules()) if isinstance(each, SourceFile)}
        for file in self._files - files:
            self.library.remove(file.path)
        for path in sorted(file.path for file in files - self._files):
            if isinstance(text := read_source(self._root, path, Rules()), str):
                parsed, tokens = indexed(path, text)
                ids = self.library.put(path, path, parsed.chunks, parsed.definitions, tokens)
                if self.embedder:
                    texts = [chunk.embedded_text for chunk in parsed.chunks]
                    self._vectors.update(
                        zip(ids, self.embedder.embed_documents(texts), strict=True)
                    )
        self._files = files

    @property
    def modes(self) -> tuple[Mode, ...]:
        return ("keyword", "hybrid", "dense") if self.embedder else ("keyword",)

    def search(self, text: str, request: Request) -> Hits:
        question = ranking.Question.read(text)
        return search(question, self.library, self._meaning(question, request.mode), request)

    def gather(self, text: str, mode: Mode) -> Candidates:
        question = ranking.Question.read(text)
        return gather(question, self.library, self._meaning(question, mode), Request().limit)

    def _meaning(self, question: ranking.Question, mode: Mode) -> VectorMeaning | None:
        if self.embedder is None or mode == "keyword":
            return None
        ids = self.library.corpus.chunk_ids
        vectors = np.array([self._vectors[id_] for id_ in ids.tolist()])
        asked = self.embedder.embed_queries(question.views.values())
        return VectorMeaning(
            dict(zip(question.views, asked, strict=True)),
            lambda vector, limit: ids[np.argsort(-(vectors @ vector))[:limit]].tolist(),
            lambda wanted: {id_: self._vectors[id_] for id_ in wanted},
        )


@dataclass(frozen=True)
class Trial:
    """`tree` is the question's only until the next trial is taken."""

    set: str
    repository: str
    question: Question
    tree: Tree
    core: bool = False

    @property
    def by_file(self) -> bool:
        return self.set == "repo-search"

    @property
    def groups(self) -> list[str]:
        """The rows that it counts in."""
        return ["all", *["embedded"] * bool(self.tree.embedder), *["core"] * self.core]


class Strangers:
    """For each trial, a question of the same set that was written for an unrelated repository."""

    def __init__(self, tasks: Sequence[Repository], histories: Sequence[History]) -> None:
        self._asked = {
            "repo-search": [(task.name, q.text) for task in tasks for q in task.questions],
            "commits": [(task.name, q.text) for task in tasks for q in commit_questions(task.root)],
            "reports": [(h.name, r.question.text) for h in histories for r in h.reports[:20]],
        }

    def for_trial(self, trial: Trial) -> str | None:
        related = _WEB.split() if trial.repository in _WEB.split() else [trial.repository]
        asked = self._asked.get(trial.set.partition(",")[0], [])
        texts = [text for name, text in asked if name not in related]
        return Random(trial.question.text).choice(texts) if texts else None


Embedders = Callable[[str], P3Embedder | None]


def of_repositories(tasks: Iterable[Repository], embedders: Embedders) -> Iterator[Trial]:
    for task in tasks:
        tree = Tree(task.root, embedders(task.name))
        yield from (Trial("repo-search", task.name, q, tree, task.core) for q in task.questions)
        yield from (Trial("commits", task.name, q, tree) for q in commit_questions(task.root))


def of_challenge(tasks: Iterable[Task], embedder: P3Embedder | None) -> Iterator[Trial]:
    # Every language asks the same questions, so a question's text stands in for its repository.
    for task in tasks:
        tree = Tree(task.root, embedder)
        yield from (Trial("challenge", each.text, each, tree) for each in task.questions)


def of_reports(
    histories: Iterable[History], embedders: Embedders, *, whole: bool
) -> Iterator[Trial]:
    """Other languages' reports are always asked of the whole tree."""
    for history in histories:
        in_python = history.language == "python"
        name = "reports, Python" if in_python else "reports, other languages"
        with TemporaryDirectory() as folder:
            tree = Tree(Path(folder), embedders(history.name))
            for report in history.checkouts(Path(folder), whole=whole or not in_python):
                tree.update()
                yield Trial(name, history.name, report.question, tree)
