"""`uses` against `grep -w`, and its enclosing functions against `ast` and Universal Ctags.

    python -m benchmarks.quality.uses WORK python=CHECKOUT go=CHECKOUT... [--names 200] [--misses]

Half of the names are drawn from the reference's definitions, and half from all the words in that
language's files. `missed` counts grep's lines, in any indexed file, that `uses` lacks, and `extra`
the reverse. `inside` counts the lines that the reference puts directly in a function. We put the
share `same` in the function that starts on the same line, and `named` also under the same name:
Ctags calls `TEST(title) {...}` by its macro, and we by its title. Of that language's other lines,
we give `above` to a function as its doc comment or attributes, and `wrong` in any other way.
"""

import argparse
import ast
import random
import re
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.quality.definitions import KINDS, tags
from p3fusion.index import CodeIndex, UnknownName, Use
from p3fusion_chroma import open_index

_FUNCTIONS = ("function", "func", "method", "singletonMethod")
_COLUMNS = ("names", "lines", "missed", "extra", "inside", "same", "named", "above", "wrong")
_FAULTS = ("missed", "extra", "disagreed", "renamed", "wrong")


class Span(NamedTuple):
    """A definition by the reference. `line` has its name."""

    first: int
    last: int
    line: int
    name: str
    is_function: bool


def python_spans(source: bytes) -> Iterator[Span]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            first = min(each.lineno for each in (node, *node.decorator_list))
            is_function = not isinstance(node, ast.ClassDef)
            yield Span(first, node.end_lineno or first, node.lineno, node.name, is_function)


def reference(root: Path, paths: list[str], language: str) -> dict[str, list[Span]]:
    if language == "python":
        return {path: list(python_spans((root / path).read_bytes())) for path in paths}
    spans = defaultdict(list)
    name, kinds = next((key[1], kinds) for key, kinds in KINDS.items() if key[0] == language)
    for tag in tags(root, paths, name, kinds):
        if "end" in tag:
            lines = tag["line"], tag["end"], tag["line"]
            spans[tag["path"]].append(Span(*lines, tag["name"], tag["kind"] in _FUNCTIONS))
    return spans


def grep(root: Path, paths: list[str], name: str) -> set[tuple[str, int]]:
    command = ["grep", "-nwFaHZ", "-e", name, "--", *paths]
    found = subprocess.run(command, cwd=root, env={"LC_ALL": "C.UTF-8"}, capture_output=True).stdout
    return {(path.decode(), int(line)) for path, line in re.findall(rb"(?m)^(.+?)\0(\d+):", found)}


def measure(index: CodeIndex, root: Path, language: str, count: int) -> Iterator[tuple[str, str]]:
    """A column to count in, and what was counted."""
    languages = {entry.path: entry.chunk.language for entry in index.chunks()}
    own = [path for path, each in languages.items() if each == language]
    spans, chance = reference(root, own, language), random.Random(0)
    defined = {span.name for each in spans.values() for span in each if span.name.isidentifier()}
    texts = ((root / path).read_text(errors="replace") for path in own)
    words = {word for text in texts for word in re.findall(r"\b[^\W\d]\w*", text)}
    names = chance.sample(sorted(defined), count // 2)
    names += chance.sample(sorted(words - set(names)), count - len(names))
    definitions = cache(index.definitions)

    def judge(use: Use) -> Iterator[str]:
        around = [span for span in spans[use.path] if span.first <= use.line <= span.last]
        theirs = max(around, key=lambda span: (span.first, -span.last), default=None)
        place = use.symbol, use.start_line
        ours = next((d for d in definitions(use.path) if (d.symbol, d.start_line) == place), None)
        if theirs and theirs.is_function:
            yield "inside"
            if ours and ours.name_line == theirs.line:
                yield "same"
                is_named = ours.name.replace(" ", "") == theirs.name.replace(" ", "")
                yield "named" if is_named else f"renamed {theirs.name}"
            else:
                yield "disagreed"
        elif ours and ours.kind == "function":
            yield "above" if use.line < ours.name_line else "wrong"

    for name in names:
        try:
            uses = list(index.uses(name))
        except UnknownName:
            uses = []
        expected, found = grep(root, list(languages), name), {(u.path, u.line) for u in uses}
        counted = {"lines": expected, "missed": expected - found, "extra": found - expected}
        yield "names", name
        yield from ((key, f"{name} {p}:{n}") for key, each in counted.items() for p, n in each)
        for use in uses:
            if languages[use.path] == language:
                yield from ((key, f"{use.path}:{use.line} {use.symbol}") for key in judge(use))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("checkouts", nargs="+", metavar="LANGUAGE=CHECKOUT")
    parser.add_argument("--names", type=int, default=200)
    parser.add_argument("--misses", action="store_true", help="list each disagreement")
    options = parser.parse_args()
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for at, given in enumerate(options.checkouts):
        language, _, folder = given.partition("=")
        root, count = Path(folder).resolve(), len(range(at, options.names, len(options.checkouts)))
        with open_index(root, db=options.work / root.name) as index:
            index.ingest(keyword_only=True)
            for column, what in measure(index, root, language, count):
                totals[f"{language} {root.name}"][column] += 1
                if options.misses and column.startswith(_FAULTS):
                    print(column, root.name, what)
    print(f"{'':20}" + "".join(f"{column:>8}" for column in _COLUMNS))
    for label, total in [*totals.items(), ("all", sum(totals.values(), Counter()))]:
        shares = {key: f"{total[key] / max(total['inside'], 1):.1%}" for key in ("same", "named")}
        cells = dict(total) | shares
        print(f"{label:20}" + "".join(f"{cells.get(column, 0):>8}" for column in _COLUMNS))


if __name__ == "__main__":
    main()
