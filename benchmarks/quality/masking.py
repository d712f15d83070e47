"""What masking does to real repositories.

    python -m benchmarks.quality.masking values CHECKOUT... [--sample 100]
    python -m benchmarks.quality.masking search DATA CHECKOUTS

`values` counts the masked values and the files that are left out as secrets, and prints a seeded
sample of the distinct values, unmasked and in their lines, to be labelled. `search` gives keyword
mode's NDCG@10 on repo-search, with masking and without.
"""

import argparse
import random
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

from benchmarks.quality import repo_search
from p3fusion.source import Rules, Skipped, read_source, walk
from p3fusion.source.secrets.masking import secret_places


def unmasked() -> AbstractContextManager[object]:
    return patch("p3fusion.source.reading.mask_secrets", lambda _path, text: text)


def values_in(path: str, text: str) -> Iterator[tuple[str, str]]:
    """Each value, and how to show it. The lines of one key count as one value."""
    end = -1
    for start, stop in secret_places(path, text):
        if end < 0 or any(map(str.isalnum, text[end:start].replace("\\n", ""))):
            lead = text[max(text.rfind("\n", 0, start) + 1, start - 60) : start].lstrip()
            yield text[start:stop], f"{path}: {lead}«{text[start:stop][:50]}»"
        end = stop


def count_values(options: argparse.Namespace) -> None:
    shown: dict[str, str] = {}
    total, size, seconds = 0, 0, 0.0
    for root in options.checkouts:
        files, count, hidden = 0, 0, []
        for file in walk(root, Rules()):
            with unmasked():
                text = file if isinstance(file, Skipped) else read_source(root, file.path, Rules())
            if isinstance(text, Skipped):
                hidden += [Path(text.path).suffix or Path(text.path).name] * (
                    text.reason == "secret"
                )
                continue
            start = time.process_time()
            values = list(values_in(file.path, text))
            seconds += time.process_time() - start
            shown |= {value: f"{root.name}/{line}" for value, line in values if value not in shown}
            files, count, size = files + 1, count + len(values), size + len(text)
        total += count
        print(f"{root.name:20}{files:6} files{count:6} values  left out: {dict(Counter(hidden))}")
    print(f"{total} values, {len(shown)} distinct; {seconds:.1f} s of CPU for {size / 1e6:.0f} MB")
    sample = random.Random(0).sample(list(shown.values()), min(options.sample, len(shown)))
    for number, line in enumerate(sorted(sample), 1):
        print(number, line)


def compare_search(options: argparse.Namespace) -> None:
    rows = []
    print(f"{'':20}{'masked':>8}{'unmasked':>10}")
    for repository in repo_search.load(options.data, options.checkouts):
        rows.append([_score(repository, masking) for masking in (nullcontext(), unmasked())])
        print(f"{repository.name:20}{rows[-1][0]:8.4f}{rows[-1][1]:10.4f}", flush=True)
    masked, plain = (fmean(column) for column in zip(*rows, strict=True))
    print(f"{f'mean of {len(rows)}':20}{masked:8.4f}{plain:10.4f}")


def _score(repository: repo_search.Repository, masking: AbstractContextManager[object]) -> float:
    with (
        masking,
        tempfile.TemporaryDirectory() as folder,
        repository.open(Path(folder), "small") as index,
    ):
        index.ingest(repository.root, keyword_only=True)
        return repository.score(partial(index.search, mode="keyword"))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    values, search = commands.add_parser("values"), commands.add_parser("search")
    values.add_argument("checkouts", nargs="+", type=Path)
    values.add_argument("--sample", type=int, default=100)
    values.set_defaults(run=count_values)
    search.add_argument("data", type=Path)
    search.add_argument("checkouts", type=Path)
    search.set_defaults(run=compare_search)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
