"""Scoring a collection that the user filled: its own vector search, beside `hybrid_search`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

from chromadb import Collection

from p3fusion import P3Embedder, P3Error, Runtime
from p3fusion.diagnostics.excerpts import Excerpt, ask_about
from p3fusion.diagnostics.questions import Place
from p3fusion.diagnostics.scores import RESULTS, Evaluation, Search, score_searches
from p3fusion.diagnostics.spaces import Spaces
from p3fusion.embedding.checkpoints import pin
from p3fusion.embedding.encoders import load_encoder
from p3fusion.embedding.options import Location
from p3fusion.errors import cause_of
from p3fusion.ranking.stores.records import path_of
from p3fusion_chroma.hybrid import hybrid_search
from p3fusion_chroma.reading import Reader

# Enough for ten files, where one file's chunks can fill the first results.
_DEPTH = 4 * RESULTS
_PROBES = 8

_Query = Callable[[str, int], Mapping[str, Any]]


def evaluate_collection(
    collection: Collection,
    questions: Location | None = None,
    *,
    root: Location = ".",
    baseline: Location | None = None,
    embedder: P3Embedder | None = None,
) -> Evaluation:
    """Compare a collection's own search with `hybrid_search` over it. It is only read.

    Args:
        questions: a file of them. Without one, they are mined from the commits of `root`.
        root: the tree that the records were cut from.
        baseline: the model that made its vectors, if the collection does not record it.
        embedder: also score this pair and its members, which embed every record.
    """
    if not isinstance(collection, Collection):
        raise P3Error(f"a Chroma collection is needed, not {type(collection).__name__}.")
    excerpts = _read(collection)
    file = None if questions is None else Path(questions)
    asked, places = ask_about(excerpts, Path(root).resolve(), file)
    models, embed = {}, None
    if baseline is not None:
        models["collection"] = str(baseline)
        embed = partial(load_encoder(pin(baseline), Runtime()).encode, role="query")

    def own(text: str, limit: int) -> Mapping[str, Any]:
        query: Any = {"query_embeddings": embed([text])} if embed else {"query_texts": [text]}
        return collection.query(**query, n_results=limit, include=[])

    hybrid = partial(hybrid_search, collection, embedding_function=embed)
    _require_its_own_model(collection.name, excerpts, own, hybrid)
    searches: Iterable[tuple[str, Search]] = [
        ("collection", _placed(own, places)),
        ("hybrid_search", _placed(hybrid, places)),
    ]
    if embedder:
        spaces, texts = Spaces(embedder), [each.text for each in excerpts.values()]
        models |= spaces.models
        searches = chain(searches, spaces.searches(asked, texts, list(places.values())))
    return score_searches(asked, searches, models, len(excerpts))


def _read(collection: Collection) -> dict[str, Excerpt]:
    """A record that names no file is known by its id."""
    reader, excerpts = Reader(collection), {}
    for id_, text, metadata in reader.records(reader.ids()):
        fields = metadata or {}
        lines: Any = fields.get("start_line"), fields.get("end_line")
        known = lines if all(isinstance(each, int) for each in lines) else None
        excerpts[id_] = Excerpt(path_of(id_, fields) or id_, text or "", known)
    if not any(each.text.strip() for each in excerpts.values()):
        raise P3Error(f"{reader.name} holds no documents to search.")
    return excerpts


def _require_its_own_model(
    name: str, excerpts: Mapping[str, Excerpt], own: _Query, hybrid: _Query
) -> None:
    """With another model's query vectors, its search would lose for no fault of its own."""
    texts = [each.text for each in excerpts.values() if each.text.strip()]
    probes, nearest = texts[:: 1 + len(texts) // _PROBES], min(10, 1 + len(texts) // 10)

    def finds_itself(text: str) -> bool:
        return any(excerpts[id_].text == text for id_ in own(text, nearest)["ids"][0])

    try:
        # It refuses where Chroma would download its default model, and answer with that.
        hybrid("any question", 1)
        if 2 * sum(map(finds_itself, probes)) >= len(probes):
            return
        cause = "its own documents do not find themselves"
    except P3Error as error:
        cause = cause_of(error)
    raise P3Error(
        f'cannot score the collection "{name}": {cause}.\n'
        "Name the model that made its vectors with --baseline, unless the collection records it."
    )


def _placed(query: _Query, places: Mapping[str, Place]) -> Search:
    query_once = lru_cache(maxsize=1)(query)

    def search(text: str, per_file: bool) -> Sequence[Place]:
        ids = query_once(text, _DEPTH)["ids"][0]
        if not all(id_ in places for id_ in ids):
            raise P3Error("the collection changed while it was read. Evaluate once it is at rest.")
        return [places[id_] for id_ in ids]

    return search
