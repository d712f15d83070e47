"""What an agent reads to get from a bug report to a function that was fixed, and its callers.

    python -m benchmarks.quality.agent_reading LABELS TEXTS CLONES [--repositories NAME...]

Two fixed procedures get the report and the same tree, its Python outside tests. Neither is told
the answer. Each opens places in its own order, 20 at most, and is stopped once it has opened any
line of a fixed function. It then reads the rest of that, and lists the function's name.

p3fusion, through the official MCP client on a keyword-only index: `search` with the report; `show`
for each hit that came as one line; the same for 20 hits as locations only; then `uses`, for as
many pages as it takes to see every call.

grep: `grep -cw` for each of the report's ten best terms; files in the order of their BM25 for these
counts; in each, `grep -nw` for all terms, and the three windows of lines that have most of them;
then `grep -nw` for the name. It is not charged for finding out which function holds each call.
"""

import argparse
import ast
import asyncio
import math
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from statistics import fmean, median

from mcp import Client, StdioServerParameters

from benchmarks.quality import reports
from benchmarks.quality.judged import Question
from benchmarks.quality.uses import python_spans
from p3fusion_chroma import open_index

PLACES, TERMS, WINDOWS_PER_FILE = 20, 10, 3
WINDOWS = (40, 100)
_CODE_WORD = re.compile(
    r"(?<=[`.])[A-Za-z_]\w{2,}|\b\w*(?:[a-z]_[a-z]|[a-z][A-Z])\w*|\b\w{3,}(?=\()"
)
_HEADING = re.compile(r"^(\S+\.py):(\d+)-(\d+).*(\n```)?", re.MULTILINE)


@dataclass(frozen=True)
class Function:
    """`name` is what callers write, which for a constructor is its class."""

    path: str
    name: str
    lines: range


@dataclass
class Reading:
    """The answers that a procedure got, and the lines of code that it had in view."""

    fixed: list[Function]
    answers: list[str] = field(default_factory=list)
    seen: set[tuple[str, int]] = field(default_factory=set)
    done: bool = False

    @property
    def size(self) -> int:
        return sum(map(len, self.answers))

    def reached(self) -> Function | None:
        return next((f for f in self.fixed if len(self.unseen(f)) < len(f.lines)), None)

    def unseen(self, function: Function) -> list[int]:
        return [line for line in function.lines if (function.path, line) not in self.seen]


def fixed_functions(question: Question, sources: dict[str, bytes]) -> Iterator[Function]:
    for target in question.targets:
        first, last = target.lines or (0, 0)
        spans = list(python_spans(sources.get(target.path, b"")))
        for span in spans:
            around = [s for s in spans if s.first < span.first and span.last <= s.last]
            is_outer = span.is_function and not any(each.is_function for each in around)
            if is_outer and span.first <= last and first <= span.last:
                name = around[-1].name if around and span.name == "__init__" else span.name
                yield Function(target.path, name, range(span.line, span.last + 1))


def calls_of(name: str, root: Path) -> Iterator[tuple[str, int]]:
    for file in root.rglob("*.py"):
        source = file.read_bytes()
        for node in ast.walk(ast.parse(source if name.encode() in source else "")):
            callee = node.func if isinstance(node, ast.Call) else None
            if callee and name in (getattr(callee, "id", None), getattr(callee, "attr", None)):
                yield file.relative_to(root).as_posix(), callee.end_lineno or 0


async def with_p3fusion(report: str, root: Path, reading: Reading) -> None:
    async def call(tool: str, **arguments: object) -> str:
        result = await client.call_tool(tool, arguments)
        reading.answers.append(answer := result.content[0].text)
        for path, first, last, code in _HEADING.findall(answer):
            reading.seen |= {(path, n) for n in range(int(first), int(last) + 1) if code}
        return answer

    arguments = ["-m", "p3fusion_cli", "mcp", "--root", str(root)]
    launch = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    async with Client(launch) as client:
        for more in ({}, {"limit": PLACES, "locations_only": True}):
            hits = "" if reading.reached() else await call("search", query=report, **more)
            for path, first, last, _ in _HEADING.findall(hits):
                if not reading.reached() and (path, int(first)) not in reading.seen:
                    await call("show", target=f"{path}:{first}-{last}")
        if not (function := reading.reached()):
            return
        for page in range(1, PLACES):
            if reading.unseen(function):
                await call("show", target=f"{function.path}:{function.lines[0]}", page=page)
        calls, path = set(calls_of(function.name, root)), ""
        for page in range(1, PLACES):
            for line in (await call("uses", name=function.name, page=page)).split("\n"):
                path = line if re.fullmatch(r"\S+\.py", line) else path
                calls -= {(path, int(number)) for number in re.findall(r"^ +(\d+):", line)}
            if not calls:
                break
        reading.done = not calls and not reading.unseen(function)


def terms_of(report: str) -> list[str]:
    """What looks like code, the title's and the most repeated first; then the title's words."""
    title = report.partition("\n")[0]
    code = Counter(_CODE_WORD.findall(report) + 3 * _CODE_WORD.findall(title))
    best = [word for word, _ in code.most_common(TERMS - 3)]
    return list(dict.fromkeys(best + sorted(re.findall(r"\w{4,}", title), key=len)[::-1]))[:TERMS]


def with_grep(report: str, root: Path, reading: Reading, window: int) -> None:
    files = sorted(file.relative_to(root).as_posix() for file in root.rglob("*.py"))

    def grep(*arguments: str) -> list[str]:
        output = subprocess.run(["grep", "-wF", *arguments], cwd=root, capture_output=True).stdout
        rows = output.decode(errors="replace").split("\n")[:-1]
        rows = [row for row in rows if not row.endswith(".py:0")]
        reading.answers.append("\n".join(rows))
        return rows

    def read(path: str, numbers: list[int]) -> None:
        lines = (root / path).read_text(errors="replace").split("\n")
        new = [n for n in numbers if 1 <= n <= len(lines) and (path, n) not in reading.seen]
        reading.answers.append("\n".join(lines[n - 1] for n in new))
        reading.seen |= {(path, n) for n in new}

    weights, scores = {}, Counter[str]()
    for term in terms_of(report):
        rows = grep("-c", "-e", term, *files)
        weights[term] = math.log(1 + len(files) / (1 + len(rows)))
        for path, _, count in (row.rpartition(":") for row in rows):
            scores[path] += weights[term] * int(count) / (int(count) + 1.2)

    def places() -> Iterator[tuple[str, range]]:
        for path, _ in scores.most_common():
            rows = (row.partition(":") for row in grep("-n", *(f"-e{t}" for t in weights), path))
            held = {int(n): weights.keys() & re.findall(r"\w+", text) for n, _, text in rows}
            for _ in range(WINDOWS_PER_FILE):
                # Most of a function lies below the line that names it.
                windows = [range(n - window // 4, n + window - window // 4) for n in held]
                worth = {w: set().union(*(held.get(n, ()) for n in w)) for w in windows}
                if worth:
                    best = max(worth, key=lambda w: math.fsum(map(weights.get, worth[w])))
                    held = {n: terms for n, terms in held.items() if n not in best}
                    yield path, best

    for path, lines in islice(places(), PLACES):
        read(path, list(lines))
        if function := reading.reached():
            if rest := reading.unseen(function):
                read(function.path, rest)
            grep("-n", "-e", function.name, *files)
            reading.done = True
            return


def chosen(history: reports.History) -> Iterator[tuple[reports.Report, list[Function]]]:
    """The reports whose fix changes a function."""
    for report, blobs in history.trees(whole=False):
        paths = sorted({target.path for target in report.question.targets} & blobs.keys())
        sources = dict(zip(paths, history.read([blobs[path] for path in paths]), strict=True))
        if fixed := list(fixed_functions(report.question, sources)):
            yield report, fixed


def measure(
    history: reports.History, fixed: dict[reports.Report, list[Function]], work: Path
) -> Iterator[dict[str, Reading]]:
    drawn = replace(history, reports=tuple(each for each in history.reports if each in fixed))
    for report in drawn.checkouts(root := work / history.name, whole=False):
        with open_index(root) as index:
            index.ingest(keyword_only=True)
        readings = {"p3fusion": Reading(fixed[report])}
        asyncio.run(with_p3fusion(report.question.text, root, readings["p3fusion"]))
        for window in WINDOWS:
            reading = readings[f"grep, {window} lines"] = Reading(fixed[report])
            with_grep(report.question.text, root, reading, window)
        cells = (f"{r.size:7,} in {len(r.answers):2}{' *'[not r.done]}" for r in readings.values())
        print(f"{history.name:9}{report.commit[:8]}", *cells, flush=True)
        yield readings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("labels", "texts", "clones"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--repositories", nargs="+", default=["pylint", "pytest", "requests"])
    parser.add_argument("--reports", type=int, default=20)
    options = parser.parse_args()
    histories = reports.load(options.labels, options.texts, options.clones)
    histories = [each for each in histories if each.name in options.repositories]
    eligible = [each for history in histories for each in chosen(history)]
    fixed = dict(random.Random(0).sample(eligible, options.reports))
    print(f"{len(fixed)} of {len(eligible)} reports. Characters in calls; * if it gave up.")
    with tempfile.TemporaryDirectory() as work:
        rows = [row for each in histories for row in measure(each, fixed, Path(work).resolve())]
    for name in rows[0]:
        own = [row[name] for row in rows]
        both = [row for row in rows if row[name].done and row["p3fusion"].done]
        ours, theirs = (sum(row[key].size for row in both) for key in ("p3fusion", name))
        print(
            f"{name}: {sum(each.done for each in own)} done; characters: mean "
            f"{fmean(each.size for each in own):,.0f}, median "
            f"{median(each.size for each in own):,.0f}; "
            f"{fmean(len(each.answers) for each in own):.1f} calls; "
            f"p3fusion reads {ours / theirs:.2f} of that on the {len(both)} that both finish"
        )


if __name__ == "__main__":
    main()
