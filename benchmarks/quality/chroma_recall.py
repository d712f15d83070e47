"""Chroma's recall@10 against exact search, on real vectors, with filters and after churn.

    python -m benchmarks.quality.chroma_recall DATA CHECKOUTS INDEXES [--only NAME ...]

The repositories of repo-search become one tree, and their questions are the queries. Vectors come
from the indexes that benchmarks.quality.repo_search left, so no chunk is embedded again.
"""

import random
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.quality import repo_search
from benchmarks.quality.remembering import remembering
from p3fusion.fusion.metrics import DEPTH
from p3fusion.fusion.vectors import Vectors
from p3fusion.index import CodeIndex
from p3fusion.index.dense import DenseSearch
from p3fusion.index.scope import Scope
from p3fusion_chroma import open_index

CHURN_ROUNDS = 5
CHURN_SHARE = 0.3
# Copies of a chunk tie, and either is right.
TOLERANCE = 1e-5


def report(stage: str, index: CodeIndex, queries: Sequence[str]) -> None:
    entries = index.chunks()
    # The largest, since a small folder is searched exactly and would tell nothing of Chroma.
    folder = Counter(each.path.partition("/")[0] for each in entries).most_common(1)[0][0]
    vectors = index.embedder.fuse(*index.member_vectors())
    asked = index.embedder.embed_queries(queries)
    cosines = asked @ vectors.T
    language = next(each.chunk.language for each in entries if each.path.startswith(f"{folder}/"))
    scopes = {
        "no filter": Scope(),
        f"--lang {language}": Scope.of(None, language),
        f"--path {folder}": Scope.of(folder, None),
    }
    for name, scope in scopes.items():
        allowed = [scope.holds(each.path, each.chunk.language) for each in entries]
        tenths = np.sort(cosines[:, allowed], axis=1)[:, -DEPTH]
        recall = fmean(
            sum(cosine >= tenth - TOLERANCE for cosine in nearest(index, vector, scope)) / DEPTH
            for vector, tenth in zip(asked, tenths, strict=True)
        )
        print(f"{stage:14}{name:20}{sum(allowed):7,} chunks  recall {recall:.4f}", flush=True)


def nearest(index: CodeIndex, vector: Vectors, scope: Scope) -> list[float]:
    """The store's own answer. A search would hide a miss behind the candidates of its words."""
    return index._read(
        lambda catalog: list(
            DenseSearch(catalog, index.embedder, index._dense)
            .nearest(vector, DEPTH, scope)
            .values()
        )
    )


def churn(index: CodeIndex, tree: Path, rounds: int) -> None:
    """Each round deletes a share of the files, then brings them back under other names."""
    chance = random.Random(0)
    for number in range(rounds):
        paths = sorted({entry.path for entry in index.chunks()})
        chosen = [tree / path for path in chance.sample(paths, int(len(paths) * CHURN_SHARE))]
        contents = {path: path.read_bytes() for path in chosen}
        for path in chosen:
            path.unlink()
        index.ingest()
        for path, content in contents.items():
            path.with_name(f"{number}{path.name}").write_bytes(content)
        index.ingest()


def main() -> None:
    options = repo_search.arguments(__doc__).parse_args()
    repositories = repo_search.load(options.data, options.checkouts, options.only)
    queries = [question.text for each in repositories for question in each.questions]
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch)
        for repository in repositories:
            with repository.open(options.indexes, options.pair) as index:
                for path in {entry.path for entry in index.chunks()}:
                    copy = tree / repository.name / path
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(repository.root / path, copy)
        print(f"{len(queries)} queries")
        with remembering(options.indexes), open_index(tree, pair=options.pair) as index:
            index.ingest()
            report("fresh", index, queries)
            churn(index, tree, CHURN_ROUNDS)
            report("after churn", index, queries)


if __name__ == "__main__":
    main()
