"""The bug reports of issue-search, and each one's tree as it was before the fix."""

import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.quality.judged import Question, Target

_TESTS = re.compile(r"(?:^|/)tests/|^test(?:ing)?/|(?:^|/)test_[^/]*$")
_REGULAR = ("100644", "100755")


@dataclass(frozen=True)
class Report:
    commit: str
    question: Question


@dataclass(frozen=True)
class History:
    """A repository's reports, in the order of their commits."""

    name: str
    language: str
    clone: Path
    reports: tuple[Report, ...]

    def trees(self, *, whole: bool) -> Iterator[tuple[Report, dict[str, str]]]:
        """Each report, with the blob of each path: Python outside tests, unless `whole`."""
        for report in self.reports:
            listing = self._git("ls-tree", "-rz", report.commit).decode(errors="replace")
            rows = (re.split(r"\s", row, maxsplit=3) for row in listing.split("\0")[:-1])
            blobs = {
                path: blob
                for mode, _, blob, path in rows
                # Without a repository, an ignore file would hide what git tracks.
                if mode in _REGULAR and not path.endswith(".gitignore")
                if whole or (path.endswith(".py") and not _TESTS.search(path))
            }
            yield report, blobs

    def checkouts(self, folder: Path, *, whole: bool) -> Iterator[Report]:
        """Each report, while the new `folder` holds its tree."""
        held: dict[str, str] = {}
        for report, blobs in self.trees(whole=whole):
            for path in held.keys() - blobs.keys():
                (folder / path).unlink()
            changed = [path for path, blob in blobs.items() if held.get(path) != blob]
            for path, data in zip(changed, self.read([blobs[p] for p in changed]), strict=True):
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(data)
            held = blobs
            yield report

    def read(self, blobs: list[str]) -> Iterator[bytes]:
        """Each blob's bytes; none for one that the clone lacks."""
        output = self._git("cat-file", "--batch", given="".join(f"{blob}\n" for blob in blobs))
        at = 0
        for _ in blobs:
            end = output.index(b"\n", at)
            size = output[at:end].split()[-1]
            at = end + 1 if size == b"missing" else end + int(size) + 2
            yield output[end + 1 : at - 1]

    def _git(self, *arguments: str, given: str = "") -> bytes:
        command = ["git", "-C", str(self.clone), *arguments]
        return subprocess.run(command, input=given.encode(), capture_output=True, check=True).stdout


def load(labels: Path, texts: Path, clones: Path) -> list[History]:
    """The repositories that `clones` holds. `texts` holds the two sets' JSONL files."""
    written = dict(read_texts(texts))
    reports: defaultdict[tuple[str, str], list[Report]] = defaultdict(list)
    for row in map(json.loads, labels.read_bytes().splitlines()):
        name = row["repo"].rpartition("/")[2]
        if (clones / name).exists():
            targets = (Target(t["path"], (t["start_line"], t["end_line"])) for t in row["targets"])
            needs_all = row["set"] == "swe-bench-verified"
            question = Question(written[row["id"].lower()], tuple(targets), needs_all)
            reports[name, row["language"]].append(Report(row["base_commit"], question))
    return [History(*key, clones / key[0], tuple(each)) for key, each in sorted(reports.items())]


def read_texts(folder: Path) -> Iterator[tuple[str, str]]:
    for file in folder.glob("*.jsonl"):
        for row in map(json.loads, file.read_bytes().splitlines()):
            if "problem_statement" in row:
                yield row["instance_id"].lower(), row["problem_statement"]
            else:
                # The pull request's own text would give the fix away.
                issues = (
                    f"{each['title']}\n{each['body'] or ''}" for each in row["resolved_issues"]
                )
                yield f"{row['org']}__{row['repo']}-{row['number']}".lower(), "\n\n".join(issues)
