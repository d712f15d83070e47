"""How often a commit's subject finds the lines that it wrote, through a real index.

    python -m benchmarks.quality.commit_search DATA CHECKOUTS INDEXES --only NAME ...

The arguments are those of `repo_search`, whose folders are searched.
"""

from collections import defaultdict
from statistics import fmean

from benchmarks.quality import repo_search
from benchmarks.quality.judged import commit_questions, interval
from benchmarks.quality.remembering import remembering
from p3fusion.index import Mode

MODES: tuple[Mode, ...] = ("hybrid", "keyword", "dense")


def main() -> None:
    options = repo_search.arguments(__doc__).parse_args()
    ranks = defaultdict(list)
    for repository in repo_search.load(options.data, options.checkouts, options.only):
        with remembering(options.indexes), repository.open(options.indexes, options.pair) as index:
            index.ingest(repository.root)
            for question in commit_questions(repository.root):
                for mode in MODES:
                    ranks[mode].append(question.rank(index.search(question.text, mode=mode)))
    print(f"{len(ranks['hybrid'])} commits; after each figure, hybrid's lead")
    for mode in MODES:
        for k in (1, 5):
            found, by_hybrid = ([float(n <= k) for n in ranks[each]] for each in (mode, "hybrid"))
            print(f"{mode:8} in {k}: {fmean(found):.3f}  {interval(by_hybrid, found)}")


if __name__ == "__main__":
    main()
