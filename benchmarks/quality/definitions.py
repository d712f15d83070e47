"""How far our functions and classes agree with Python's `ast` and with Universal Ctags.

    python -m benchmarks.quality.definitions CHECKOUT... [--misses]

`found` is the share of the reference's definitions that we have under the same name on the same
line. `confirmed` is the share of ours that the reference has.
"""

import argparse
import ast
import json
import subprocess
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from p3fusion.source import Rules, SourceFile, parse_source, read_source, walk
from p3fusion.source.languages import language_of

# A definition: its path, its name, and its name's line.
Place = tuple[str, str, int]

# The kinds of tag that are a function or a class, by our name for the language and Ctags's.
KINDS = {
    ("c", "C"): "function struct union enum typedef",
    ("cpp", "C++"): "function class struct union enum typedef",
    ("csharp", "C#"): "method class struct interface enum",
    ("go", "Go"): "func struct interface type talias",
    ("java", "Java"): "method class interface enum annotation",
    ("php", "PHP"): "function class interface trait",
    ("ruby", "Ruby"): "method singletonMethod class module",
    ("rust", "Rust"): "function method struct enum interface macro module",
}
_NODES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def by_ast(texts: dict[str, str]) -> Iterator[Place]:
    """Takes out of `texts` the files that this Python cannot parse."""
    for path, text in list(texts.items()):
        try:
            with warnings.catch_warnings(action="ignore"):
                nodes = ast.walk(ast.parse(text))
        except SyntaxError:
            del texts[path]
            continue
        yield from ((path, node.name, node.lineno) for node in nodes if isinstance(node, _NODES))


def tags(root: Path, paths: list[str], language: str, kinds: str) -> Iterator[dict[str, Any]]:
    options = ["--output-format=json", "--fields=+neK", "--extras=-{anonymous}", "--sort=no"]
    command = ["ctags", f"--language-force={language}", *options, "-f", "-", "-L", "-"]
    listed = subprocess.run(
        command, cwd=root, input="\n".join(paths).encode(), capture_output=True, check=True
    )
    for tag in map(json.loads, listed.stdout.decode(errors="replace").split("\n")[:-1]):
        # Rust's `mod name;` only says that a file exists.
        is_import = tag.get("kind") == "module" and str(tag["pattern"]).endswith(";$/")
        if tag.get("kind") in kinds.split() and not is_import:
            yield tag


def by_ctags(root: Path, paths: list[str], language: str, kinds: str) -> Iterator[Place]:
    for tag in tags(root, paths, language, kinds):
        yield tag["path"], tag["name"].replace(" ", ""), tag["line"]


def ours(texts: dict[str, str]) -> Iterator[Place]:
    for path, text in texts.items():
        for each in parse_source(path, text).definitions:
            if each.kind in ("function", "type"):
                yield path, each.name.replace(" ", ""), each.name_line


def compare(root: Path) -> Iterator[tuple[str, set[Place], set[Place]]]:
    """Each language of a checkout, with the reference's definitions and with ours."""
    texts: dict[str, dict[str, str]] = defaultdict(dict)
    for file in walk(root, Rules(exclude=("*.ipynb",))):
        text = isinstance(file, SourceFile) and read_source(root, file.path, Rules())
        if isinstance(text, str):
            texts[language_of(file.path, text)][file.path] = text
    if "python" in texts:
        yield "python", set(by_ast(texts["python"])), set(ours(texts["python"]))
    for (language, name), kinds in KINDS.items():
        if files := texts.get(language):
            yield language, set(by_ctags(root, list(files), name, kinds)), set(ours(files))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", nargs="+", type=Path)
    parser.add_argument("--misses", action="store_true", help="list each disagreement")
    options = parser.parse_args()
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for root in options.checkouts:
        for language, theirs, own in compare(root):
            totals[language].update(theirs=len(theirs), own=len(own), both=len(theirs & own))
            for side, places in (("missed", theirs - own), ("extra", own - theirs)):
                for path, name, line in sorted(places) if options.misses else ():
                    print(f"{side} {language} {root / path}:{line} {name}")
    print(f"{'language':10}{'reference':>10}{'found':>9}{'confirmed':>11}")
    for language, total in sorted(totals.items()):
        found, confirmed = (total["both"] / max(total[side], 1) for side in ("theirs", "own"))
        print(f"{language:10}{total['theirs']:10}{found:9.2%}{confirmed:11.2%}")


if __name__ == "__main__":
    main()
