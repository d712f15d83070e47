"""Does steering bring a concept into the top ten, and keep them on topic?

    python -m benchmarks.quality.steering DATA CHECKOUTS INDEXES --only aiohttp axum
        [--concepts NAME ...] [--strengths A ...]

The folders are those of benchmarks.quality.repo_search, whose questions and labels this uses.

  has it     the share of the top ten that have the concept
  on topic   the share of the top ten that are in a file labelled relevant
  NDCG@10    as in benchmarks.quality.repo_search

Steering is compared with no steering, with adding the concept's name to the question, and with
ten chunks picked at random.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from random import Random
from statistics import fmean

from benchmarks.quality.judged import Question, ndcg
from benchmarks.quality.remembering import remembering
from benchmarks.quality.repo_search import arguments, load
from p3fusion.diagnostics.steering import DEFAULT_STRENGTH, steer_by
from p3fusion.fusion.metrics import DEPTH
from p3fusion.index import CodeIndex, Hit, Mode

Search = Callable[[str], Sequence[Hit]]

# How to recognise each concept: async in Python, Rust and JavaScript, the others in Python.
PATTERNS = {
    # At the start of a line, so that examples in doc comments do not count.
    "async": r"(?m)^\s*(?:[\w()]+ )*async (?:def|fn|function)\b",
    "documented": r'"""',
    "error-handling": r"(?m)^\s*(?:except|raise)\b",
    "logged": r"logger\.\w+\(",
    "loop": r"(?m)^\s*(?:async )?for .* in .*:$",
    "setter": r"def (?:set_|__set)|\.setter\b",
    "thread-safe": r"with [\w.]*lock\b",
}


def searches(index: CodeIndex, concept: str, strengths: Sequence[float]) -> dict[str, Search]:
    found = {"at random": at_random(index)}
    modes: tuple[Mode, ...] = ("hybrid", "dense")
    for mode in modes:
        plain = partial(index.search, limit=DEPTH, mode=mode)
        found[f"{mode}, plain"] = plain
        found[f"{mode}, with the word"] = with_word(plain, concept)
        for strength in strengths:
            toward = steer_by(index.embedder, toward=[concept], strength=strength)
            away = steer_by(index.embedder, away=[concept], strength=strength)
            found[f"{mode}, toward {strength:g}"] = partial(plain, steering=toward)
            found[f"{mode}, away {strength:g}"] = partial(plain, steering=away)
    return found


def with_word(search: Search, word: str) -> Search:
    return lambda text: search(f"{text} {word}")


def at_random(index: CodeIndex) -> Search:
    placed = ((entry.path, entry.chunk) for entry in index.chunks())
    hits = [
        Hit(path, c.start_line, c.end_line, c.language, c.symbol, 0, c.text) for path, c in placed
    ]
    return lambda text: Random(text).sample(hits, DEPTH)


def measure(search: Search, question: Question, concept: str) -> tuple[float, ...]:
    hits, files = search(question.text), {target.path for target in question.targets}
    return (
        fmean(bool(re.search(PATTERNS[concept], hit.text)) for hit in hits),
        fmean(hit.path in files for hit in hits),
        ndcg(hits, question.targets),
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--concepts", nargs="+", choices=PATTERNS, default=["async"])
    parser.add_argument("--strengths", nargs="+", type=float, default=[DEFAULT_STRENGTH])
    options = parser.parse_args()
    for repository in load(options.data, options.checkouts, options.only):
        with remembering(options.indexes), repository.open(options.indexes, options.pair) as index:
            index.ingest(repository.root)
            for concept in options.concepts:
                title = f"{repository.name}, {concept}"
                print(f"{title:28}", *(f"{name:>9}" for name in ("has it", "on topic", "NDCG@10")))
                for name, search in searches(index, concept, options.strengths).items():
                    rows = [measure(search, each, concept) for each in repository.questions]
                    means = (fmean(column) for column in zip(*rows, strict=True))
                    print(f"  {name:26}", *(f"{mean:9.3f}" for mean in means))


if __name__ == "__main__":
    main()
