"""How often a bug report finds the code that its fix changed, through a real index.

    python -m benchmarks.quality.issue_search LABELS TEXTS CLONES WORK [--only NAME ...]

TEXTS holds the JSONL files of SWE-bench Verified and Multi-SWE-bench, and CLONES each repository
under its name. One index follows each repository from commit to commit.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks.quality import reports
from benchmarks.quality.remembering import remembering
from p3fusion.index import Mode
from p3fusion_chroma import open_index


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("labels", "texts", "clones", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--whole", action="store_true", help="Python reports on the whole tree")
    parser.add_argument("--embed", action="store_true", help="also hybrid and dense mode")
    options = parser.parse_args()

    modes: list[Mode] = ["keyword", "hybrid", "dense"] if options.embed else ["keyword"]
    ranks = defaultdict(list)
    for history in reports.load(options.labels, options.texts, options.clones):
        if options.only and history.name not in options.only:
            continue
        in_python = history.language == "python"
        with (
            TemporaryDirectory() as tree,
            remembering(options.work),
            open_index(tree, pair="small") as index,
        ):
            for report in history.checkouts(Path(tree), whole=options.whole or not in_python):
                index.ingest(keyword_only=not options.embed)
                for mode in modes:
                    rank = report.question.rank(index.search(report.question.text, mode=mode))
                    ranks["Python" if in_python else "other languages", mode].append(rank)
    for (language, mode), each in ranks.items():
        found = (f"in {k} {fmean(rank <= k for rank in each):.3f}" for k in (1, 5, 10))
        print(f"{len(each)} reports, {language}, {mode}:", *found, sep="  ")


if __name__ == "__main__":
    main()
