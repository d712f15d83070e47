"""p3fusion's ranking over a collection that the user filled."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
from chromadb import Collection
from chromadb.api.types import DefaultEmbeddingFunction

from p3fusion.errors import P3Error, cause_of
from p3fusion.ranking import Question, Request
from p3fusion.ranking.arrays import Vectors
from p3fusion.ranking.stores.parts import Embed, ListedMeaning, Part, Query, Space
from p3fusion.ranking.stores.together import search_together
from p3fusion_chroma.mirror import mirror_of
from p3fusion_chroma.reading import Reader, Record, Where


def hybrid_search(
    collection: Collection,
    text: str,
    n_results: int = 10,
    where: Where = None,
    *,
    embedding_function: Embed | None = None,
) -> dict[str, Any]:
    """What `collection.query` gives for one text, best first, with `scores` for `distances`.

    The first call reads the collection's words into memory, and later ones follow its changes.

    Args:
        collection: any Chroma collection with documents. It is only read.
        text: a name, a question or a pasted report.
        n_results: how many records to return.
        where: a Chroma filter, which applies before the best are chosen.
        embedding_function: texts to vectors, if the collection does not know what embedded it.
    """
    if not isinstance(text, str):
        raise P3Error(f"hybrid_search takes one text, not a {type(text).__name__}.")
    store = CollectionStore(collection, where, embedding_function)
    found = search_together(Query(Question.read(text), Request(n_results)), [], [store]).records
    return {
        "ids": [[record.id for record, _ in found]],
        "documents": [[record.text for record, _ in found]],
        "metadatas": [[record.metadata for record, _ in found]],
        "scores": [[score for _, score in found]],
        **dict.fromkeys(("embeddings", "uris", "data")),
        "included": ["metadatas", "documents", "scores"],
    }


class CollectionStore:
    """The records of a collection that pass `where`, as a `RecordStore`.

    `embed` replaces the collection's own function. `otherwise` serves only a collection that
    LlamaIndex filled and that has none.
    """

    def __init__(
        self,
        collection: Collection,
        where: Where = None,
        embed: Embed | None = None,
        otherwise: Embed | None = None,
    ) -> None:
        if not isinstance(collection, Collection):
            raise P3Error(
                f"a {type(collection).__name__} is not a Chroma collection. "
                "Pass what `get_collection` of a synchronous client returns."
            )
        self._reader = reader = Reader(collection)
        self._mirror = mirror_of(reader.id, reader.url or reader.folder)
        self._where, self._embed, self._otherwise = where or None, embed, otherwise
        configured = collection.configuration_json
        self._measure = (configured.get("hnsw") or configured.get("spann") or {}).get("space", "l2")

    def part(self, query: Query) -> Part:
        reader, mirror = self._reader, self._mirror
        with mirror.lock:
            mirror.catch_up(reader, query.question)
            if query.request.mode == "keyword" or not mirror.records.chunk_ids:
                return Part(reader.name, mirror.library(reader, self._where))
        views = query.views(self._embedded, id(self._embed or reader.collection))
        near = {view: self._nearest(vector, query.depth) for view, vector in views.items()}
        with mirror.lock:
            library = mirror.library(reader, self._where, near["meaning"])
            known = mirror.records.chunk_ids
            listed = {
                view: {known[id_]: own[id_] for id_ in own if id_ in known}
                for view, own in near.items()
            }
        space = Space(views["meaning"], self._measure)
        return Part(reader.name, library, ListedMeaning(listed), space)

    def fetch(self, chunk_ids: Sequence[int]) -> tuple[dict[int, Record], bool]:
        mirror = self._mirror
        with mirror.lock:
            ids = mirror.records.record_ids
            asked = {ids[id_]: id_ for id_ in chunk_ids if id_ in ids}
            records = {id_: mirror.known[id_] for id_ in asked}
            if mirror.blind:
                records = {each.id: each for each in self._reader.records([*asked], self._where)}
            same = not mirror.learn(records.values()) and len(records) == len(chunk_ids)
            mirror.reread(self._reader, [*asked.keys() - records.keys()])
        return {asked[id_]: deepcopy(record) for id_, record in records.items()}, same

    def reread(self) -> None:
        with self._mirror.lock:
            self._mirror.reread(self._reader)

    def _nearest(self, vector: Vectors, limit: int) -> dict[str, float]:
        """Similarities by id. For unit vectors they are cosines, whatever the space."""
        include = ["distances", "documents"] if self._mirror.blind else ["distances"]
        got = self._reader.nearest(vector, limit, self._where, include)
        with self._mirror.lock:
            texts = zip(got["ids"], got.get("documents", ()), strict=False)
            known = self._mirror.known
            changed = [id_ for id_, text in texts if id_ not in known or known[id_].text != text]
            self._mirror.reread(self._reader, changed)
        distances = np.array(got["distances"]) / (2 if self._measure == "l2" else 1)
        return dict(zip(got["ids"], (1 - distances).tolist(), strict=True))

    def _embedded(self, texts: list[str]) -> Any:
        collection, embed = self._reader.collection, self._embed
        if embed is None and self._mirror.from_llamaindex and _has_no_function(collection):
            embed = self._otherwise
            if embed is None:
                raise P3Error(
                    f"LlamaIndex filled {self._reader.name}, which does not know with what model."
                    "\nGive P3Retriever the VectorStoreIndex or `embed_model=`, or give "
                    "hybrid_search `embedding_function=`."
                )
        try:
            own = partial(collection._embed, is_query=True)
            return (getattr(embed, "embed_query", embed) or own)(texts)
        except ValueError as error:
            cause = cause_of(error)
            raise P3Error(f"cannot embed the question for {self._reader.name}: {cause}.") from error


def _has_no_function(collection: Collection) -> bool:
    """Chroma then answers with its default model, whatever made the vectors."""
    stored = collection.configuration_json.get("embedding_function") or {}
    given = collection._embedding_function
    is_default = given is None or isinstance(given, DefaultEmbeddingFunction)
    return is_default and stored.get("name", "default") == "default"
