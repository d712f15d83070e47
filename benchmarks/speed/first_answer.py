"""The time from starting a first ingest to the first answer, against one whole query process.

    python -m benchmarks.speed.first_answer CHECKOUTS [--lines 100000 1000000] [--pair small]

Source files from below CHECKOUTS are copied into a tree of each size. `p3fusion ingest` starts on
it, and `p3fusion query` is run over and over: until it returns anything, until it returns a
function in the file that is read last, and until that function has a vector. The baseline is a
hybrid query on a small, fully embedded index, with the machine idle.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from p3fusion.source import Rules, SourceFile, read_source, walk
from p3fusion.source.grammars import GRAMMARS
from p3fusion.source.languages import language_of

COMMAND = (sys.executable, "-m", "p3fusion_cli")
QUESTION = "polish the brass telescope value"
ANSWER = "zzz/last.py"
BASELINE_LINES = 2_000
PATIENCE_SECONDS = 300


def build_tree(checkouts: Path, tree: Path, lines: int) -> None:
    files = {ANSWER: "def polish_brass_telescope():\n    pass\n"}
    for file in walk(checkouts, Rules()):
        if isinstance(file, SourceFile) and language_of(file.path, "") in GRAMMARS:
            text = read_source(checkouts, file.path, Rules())
            if isinstance(text, str):
                files[file.path] = text
                lines -= text.count("\n")
        if lines <= 0:
            break
    else:
        sys.exit(f"{checkouts} is {lines:,} lines short.")
    for path, text in files.items():
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        (tree / path).write_text(text, encoding="utf-8")


def answers(tree: Path) -> dict[str, bool]:
    """The hits' paths, and whether a vector took part."""
    query = [*COMMAND, "query", QUESTION, "--json", "--explain"]
    run = subprocess.run(query, cwd=tree, capture_output=True)
    hits = [] if run.returncode else json.loads(run.stdout)["results"]
    return {hit["path"]: bool(hit["explanation"]["similarities"]) for hit in hits}


def query_seconds(tree: Path) -> float:
    start = time.perf_counter()
    if ANSWER not in answers(tree):
        sys.exit("the baseline query did not find its answer.")
    return time.perf_counter() - start


def first_answer_seconds(tree: Path, pair: str) -> tuple[float, float, float]:
    start = time.perf_counter()
    first = complete = None
    arguments = [*COMMAND, "ingest", str(tree), "--pair", pair]
    with subprocess.Popen(
        arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as ingest:
        try:
            while True:
                found = answers(tree)
                now = time.perf_counter() - start
                first = first or (now if found else None)
                complete = complete or (now if ANSWER in found else None)
                if first and complete and found.get(ANSWER):
                    return first, complete, now
                if ingest.poll() or now > PATIENCE_SECONDS:
                    sys.exit(f"no answer; the ingest's exit status is {ingest.returncode}.")
        finally:
            ingest.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", type=Path)
    parser.add_argument("--lines", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--pair", default="small")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        small = Path(scratch, "baseline")
        build_tree(options.checkouts, small, BASELINE_LINES)
        ingest = [*COMMAND, "ingest", str(small), "--pair", options.pair]
        subprocess.run(ingest, check=True, capture_output=True)
        baseline = median(query_seconds(small) for _ in range(5))
        print(f"a whole query process: {baseline:.2f} s")
        for lines in options.lines:
            times = []
            for run in range(options.runs):
                tree = Path(scratch, f"{lines}-{run}")
                build_tree(options.checkouts, tree, lines)
                times.append(first_answer_seconds(tree, options.pair))
            names = "first", "complete", "hybrid"
            for name, taken in zip(names, zip(*times, strict=True), strict=True):
                seconds = median(taken)
                ratio = f"{seconds / baseline:.1f} query processes"
                print(f"{lines:,} lines, {name} answer: {seconds:.2f} s, {ratio}")


if __name__ == "__main__":
    main()
