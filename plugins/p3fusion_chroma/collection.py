"""Opening a collection with the settings that filled it."""

from typing import Any, Unpack

from chromadb import Collection
from chromadb.api import ClientAPI
from chromadb.errors import NotFoundError

from p3fusion import P3Error, Settings
from p3fusion.embedding.options import Location, ModelKeywords, ModelOptions
from p3fusion_chroma.companion import fetch_artifacts, publish_artifacts
from p3fusion_chroma.embedding import P3EmbeddingFunction

_GRAPH: Any = {
    "space": "cosine",
    # Questions lie far from all code, where a graph search errs most. Chroma's defaults
    # (16, 100, 100) miss two or three in a hundred of the true top ten.
    "max_neighbors": 48,
    "ef_construction": 200,
    "ef_search": 600,
    # Every process that opens the collection first links the records written since the last
    # flush. The default of 1,000 can add over a second to each query.
    "sync_threshold": 50,
}


def open_collection(
    client: ClientAPI, name: str, pair: Location | None = None, **options: Unpack[ModelKeywords]
) -> Collection:
    """Get or create a collection that embeds with p3fusion. Takes `P3Embedder`'s arguments.

    An existing collection keeps its stored settings. Naming other ones is an error, where Chroma
    alone would mix two vector spaces without a word.
    """
    asked = ModelOptions(pair=pair, **options).pinned()
    try:
        collection = client.get_collection(name, embedding_function=None)
    except NotFoundError:
        new = Settings.chosen(asked)
        publish_artifacts(client, name, new)
        collection = create_collection(client, name, new)

    stored = stored_settings(collection)
    if stored is None:
        raise P3Error(
            f'the collection "{name}" was not made with p3fusion, so its vectors cannot be '
            "searched with it. Choose another name, and add the documents to that collection."
        )
    wanted = Settings.chosen(asked, stored)
    if not stored.same_models(wanted):
        raise _conflict(name, f'the pair "{stored.label}"', f'"{wanted.label}"')
    if wanted.calibration != stored.calibration:
        raise _conflict(name, f"the calibration {stored.calibration}", str(wanted.calibration))
    fetch_artifacts(client, name, stored)
    return client.get_collection(name, _function(wanted))


def create_collection(
    client: ClientAPI, name: str, settings: Settings, metadata: dict[str, str] | None = None
) -> Collection:
    """If another process has just made the collection, that one is returned as it is."""
    return client.get_or_create_collection(
        name,
        configuration={"hnsw": _GRAPH.copy()},
        metadata=metadata,
        embedding_function=_function(settings),
    )


def stored_settings(collection: Collection) -> Settings | None:
    """The settings in a collection's configuration, or None if it is not ours."""
    function = collection.configuration_json.get("embedding_function") or {}
    if function.get("name") != P3EmbeddingFunction.name():
        return None
    return Settings.from_dict(function["config"])


def _function(settings: Settings) -> Any:
    # Chroma's own annotations accept only functions that can embed images too.
    return P3EmbeddingFunction.from_settings(settings)


def _conflict(name: str, stored: str, asked: str) -> P3Error:
    return P3Error(
        f'the collection "{name}" was built with {stored}, not {asked}.\n'
        "Leave the argument out to use the stored settings, or fill a new collection."
    )
