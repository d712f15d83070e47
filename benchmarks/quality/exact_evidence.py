"""How often a file's name, its path, an error message or a trace puts its own place first.

    python -m benchmarks.quality.exact_evidence INDEXES CHECKOUT ... [--each N] [--misses]

Names, paths and messages are drawn from each checkout, and a message's placeholders are filled in.
A trace runs through three of its functions, in the format of their language, under a
library's frame.
"""

import argparse
import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from random import Random
from statistics import fmean

from benchmarks.quality.judged import Question, Target
from p3fusion.index import CodeIndex
from p3fusion.ranking.roles import SOURCE, role_of
from p3fusion_chroma import open_index

VALUES = ("42", "config.yaml", "/var/lib/data", "user_id", "Widget", "timeout", "0x7f3a")
# A shorter message, such as "not found", does not tell its place.
MIN_WORDS = 3
_THROWN = re.compile(
    r"(?:errors\.New\(|Errorf\(|panic!?\(|\.expect\("
    r"|throw (?:new )?[\w\\]+\((?:sprintf\()?|raise [\w:]+, )"
    r"""(["'`])((?:(?!\1)[^\\\n])+)\1\s*(?:[,)]|$)""",
    re.MULTILINE,
)
_SLOT = re.compile(r"%[sdvqwxT]|%[#+]v|[$#]?\{[^{}]*\}|\$\w+")
# The heading, a frame, and a frame of another library.
_TRACES = {
    "go": (
        "panic: {error}\n\ngoroutine 1 [running]:",
        "main.{name}(0xc000)\n\t/app/{path}:{line} +0x1d",
        "/usr/lib/go/src/net/http/server.go",
    ),
    "java": (
        "java.lang.IllegalStateException: {error}",
        "\tat {package}.{stem}.{name}({file}:{line})",
        "java/util/ArrayList.java",
    ),
    "javascript": (
        "TypeError: {error}",
        "    at {symbol} (/app/node_modules/lib/{path}:{line}:13)",
        "other/lib/loader.js",
    ),
    "php": (
        "PHP Fatal error: Uncaught Error: {error}\nStack trace:",
        "#0 /app/{path}({line}): Other->call()",
        "vendor/other/Kernel.php",
    ),
    "python": (
        "Traceback (most recent call last):",
        '  File "/srv/app/{path}", line {line}, in {name}\n    {code}',
        "lib/json/decoder.py",
    ),
    "ruby": (
        "{error} (RuntimeError)",
        "\tfrom /app/{path}:{line}:in `{name}'",
        "gems/other/lib/runner.rb",
    ),
    "rust": (
        "{error}\nstack backtrace:",
        "   3: app::{name}\n             at ./{path}:{line}:9",
        "library/core/src/panicking.rs",
    ),
}
_TRACES["typescript"] = _TRACES["javascript"]


def files(paths: list[str]) -> Iterator[tuple[str, Question]]:
    namesakes = defaultdict(list)
    for path in paths:
        namesakes[PurePosixPath(path).name].append(Target(path))
        yield "path", Question(path, (Target(path),))
    yield from (("file name", Question(name, tuple(each))) for name, each in namesakes.items())


def messages(root: Path, paths: list[str], chance: Random) -> Iterator[tuple[str, Question]]:
    """Any place that raises the same message is right."""
    places = defaultdict(list)
    for path in paths:
        text = (root / path).read_text(errors="replace")
        for template, line in _raised(text) if path.endswith(".py") else _thrown(text):
            places[_SLOT.sub("{}", template)].append(Target(path, (line, line)))
    for template, targets in places.items():
        if len(re.findall(r"[a-zA-Z]\w+", template)) >= MIN_WORDS:
            filled = _SLOT.sub(lambda _: chance.choice(VALUES), template)
            yield "message", Question(chance.choice(["", "Error: "]) + filled, tuple(targets))


def traces(index: CodeIndex, paths: list[str], chance: Random) -> Iterator[tuple[str, Question]]:
    languages = {entry.path: entry.chunk.language for entry in index.chunks()}
    frames = defaultdict(list)
    for path in (path for path in paths if languages[path] in _TRACES):
        for each in index.definitions(path):
            if each.kind == "function" and each.end_line > each.name_line:
                line = chance.randint(each.name_line + 1, each.end_line)
                frames[languages[path]].append((path, line, each.name, each.symbol))
    for language, own in frames.items():
        heading, form, library = _TRACES[language]
        for innermost in own:
            stack = [(library, 88, "run", "Other.run"), innermost, *chance.choices(own, k=2)]
            lines = [form.format(**_fields(*frame)) for frame in stack]
            lines = [*lines[::-1], "KeyError: 'id'"] if language == "python" else lines
            text = "\n".join([heading.format(error="the value is not valid"), *lines])
            yield "trace", Question(text, (Target(innermost[0], (innermost[1], innermost[1])),))


def _fields(path: str, line: int, name: str, symbol: str) -> dict[str, object]:
    file = PurePosixPath(path)
    package = ".".join(file.parent.parts).rpartition("main.java.")[2]
    about = {"file": file.name, "stem": file.stem, "package": package, "code": "return call(value)"}
    return {"path": path, "line": line, "name": name, "symbol": symbol, **about}


def _raised(text: str) -> Iterator[tuple[str, int]]:
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call) and node.exc.args:
            message = node.exc.args[0]
            if isinstance(message, ast.BinOp) and isinstance(message.op, ast.Mod):
                message = message.left
            elif isinstance(message, ast.Call) and getattr(message.func, "attr", "") == "format":
                message = message.func.value
            if isinstance(message, ast.Constant | ast.JoinedStr):
                pieces = getattr(message, "values", [message])
                yield (
                    "".join(str(p.value) if isinstance(p, ast.Constant) else "{}" for p in pieces),
                    node.lineno,
                )


def _thrown(text: str) -> Iterator[tuple[str, int]]:
    return ((match[2], text.count("\n", 0, match.start()) + 1) for match in _THROWN.finditer(text))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("indexes", type=Path)
    parser.add_argument("checkouts", type=Path, nargs="+")
    parser.add_argument("--each", type=int, default=40, help="of each kind, from each checkout")
    parser.add_argument("--misses", action="store_true", help="print them")
    options = parser.parse_args()

    firsts, chance = defaultdict(list), Random(0)
    for root in options.checkouts:
        with open_index(root, db=options.indexes / f"{root.name}-whole") as index:
            index.ingest(root, keyword_only=True)
            paths = sorted({entry.path for entry in index.chunks()})
            source = [path for path in paths if role_of(path) == SOURCE]
            drawn = defaultdict(list)
            for kind, question in (
                *files(paths),
                *messages(root, source, chance),
                *traces(index, source, chance),
            ):
                drawn[kind].append(question)
            for kind, questions in drawn.items():
                for question in chance.sample(questions, min(options.each, len(questions))):
                    hits = index.search(question.text, 1, mode="keyword", explain=True)
                    firsts[kind].append(question.rank(hits) == 1)
                    if options.misses and not firsts[kind][-1]:
                        got = [(hit.path, hit.line, [*hit.explanation.signals][:1]) for hit in hits]
                        print(f"{root.name}: {question.text!r} {question.targets[0]} {got}")
    for kind, each in firsts.items():
        print(f"{kind:10} first in {fmean(each):.1%} of {len(each)}")


if __name__ == "__main__":
    main()
