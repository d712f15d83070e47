"""How often a commit's subject finds the lines that it wrote, against the share that is embedded.

    python -m benchmarks.quality.partly_embedded DATA CHECKOUTS INDEXES --only NAME ... --plot FILE

The arguments are those of `repo_search`. Each question is asked when an ingest has come so far in
its usual order, and again once it has embedded `--more` of the chunks that this search wanted.
"""

from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.quality import repo_search
from benchmarks.quality.judged import Question, commit_questions, interval
from benchmarks.quality.remembering import remembering
from p3fusion import ranking
from p3fusion.index.scope import Scope
from p3fusion.index.search import CatalogLibrary
from p3fusion.index.wanting import wanted_chunks
from p3fusion.ranking import Hits, Request
from p3fusion.ranking.gathering import Candidates
from p3fusion.ranking.meaning import VectorMeaning
from p3fusion.ranking.search import search
from p3fusion_chroma import open_index

SHARES = (0.0, 0.1, 0.25, 0.5, 0.75, 1.0)
DEPTH = 5
USUAL, WANTED = "in the usual order", "what the search wanted first"

# By order and step: the share that was embedded, and whether the answer was found.
Results = defaultdict[tuple[str, float], list[tuple[float, float]]]


class Replay:
    """An ingest that can be put at any point. Chunks with one text share their place in it."""

    def __init__(self, library: CatalogLibrary) -> None:
        catalog, self._embedder = library.catalog, library.dense.embedder
        entries = catalog.entries(catalog.sample())
        order = [
            entries[id_] for id_ in catalog.vectors.lacking(self._embedder.settings, members=True)
        ]
        places = {entry.content_hash: at for at, entry in enumerate(order)}
        self.size = len(order)
        self._library = library
        self._places = {id_: places[entry.content_hash] for id_, entry in entries.items()}
        self._ids, self._place_of = np.array([*self._places]), np.array([*self._places.values()])
        self._vectors = self._embedder.embed_documents(each.chunk.embedded_text for each in order)

    def ask(self, question: Question, embedded: set[int]) -> tuple[float, list[int]]:
        """Whether it is answered with these places embedded, and the others that it wants."""
        read, seen, meaning = ranking.Question.read(question.text), list[Candidates](), None
        if embedded:
            known = np.isin(self._place_of, [*embedded])
            ids, vectors = self._ids[known], self._vectors[self._place_of[known]]
            asked = self._embedder.embed_queries(read.views.values())
            meaning = VectorMeaning(
                dict(zip(read.views, asked, strict=True)),
                lambda vector, limit: ids[np.argsort(-(vectors @ vector))[:limit]].tolist(),
                lambda wanted: {
                    id_: self._vectors[at]
                    for id_ in wanted
                    if (at := self._places[id_]) in embedded
                },
            )
        request = Request(DEPTH, "hybrid" if meaning else "keyword")
        hits = search(read, self._library, meaning, request, seen.append)
        places = dict.fromkeys(self._places[id_] for id_ in wanted_chunks(seen[0]))
        return float(question.rank(hits) <= DEPTH), [at for at in places if at not in embedded]


def replay(root: Path, more: int, results: Results, library: CatalogLibrary, _: Request) -> Hits:
    ingest = Replay(library)
    for question in commit_questions(root):
        for share in SHARES:
            embedded = set(range(round(share * ingest.size)))
            found, wanted = ingest.ask(question, embedded)
            results[USUAL, share].append((share, found))
            if wanted:
                embedded.update(wanted[:more])
                found, _wanted = ingest.ask(question, embedded)
            results[WANTED, share].append((len(embedded) / ingest.size, found))
    return Hits()


def plot(results: Results, file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.2), layout="constrained")
    axes = figure.subplots()
    start = 100 * np.mean(results[USUAL, 0], axis=0)
    for order, colour in ((WANTED, "tab:red"), (USUAL, "tab:gray")):
        points = [start, *(100 * np.mean(results[order, share], axis=0) for share in SHARES)]
        axes.plot(*np.transpose(points), "o-", color=colour, label=order)
    axes.axhline(start[1], color="black", linewidth=0.8, linestyle=":", label="keywords alone")
    axes.set(xlabel="Chunks embedded, %", ylabel=f"Answer in the first {DEPTH}, %")
    axes.legend(frameon=False)
    figure.savefig(file, dpi=100)


def main() -> None:
    parser = repo_search.arguments(__doc__)
    parser.add_argument("--more", type=int, default=32)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    results: Results = defaultdict(list)
    for repository in repo_search.load(options.data, options.checkouts, options.only):
        with (
            TemporaryDirectory() as db,
            remembering(options.indexes),
            open_index(repository.root, db=db, pair=options.pair) as index,
        ):
            index.ingest(keyword_only=True)
            run = partial(replay, repository.root, options.more, results)
            index.answer(run, Scope(), Request(mode="keyword"))
    keyword = [found for _, found in results[USUAL, 0]]
    print(f"{len(keyword)} commits; after each figure, its lead over keywords alone")
    for order in (USUAL, WANTED):
        print(order)
        for share in SHARES:
            shares, found = zip(*results[order, share], strict=True)
            print(f"{fmean(shares):6.0%}  {fmean(found):.3f}  {interval(found, keyword)}")
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
