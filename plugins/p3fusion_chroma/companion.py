"""The second collection that carries a collection's calibration and adapters to other machines."""

import base64
from contextlib import suppress

import numpy as np
from chromadb import Collection
from chromadb.api import ClientAPI
from chromadb.errors import NotFoundError

from p3fusion import P3Error, Settings
from p3fusion.embedding import artifacts

# Each is megabytes long, and servers limit the size of a record and of a call.
_PIECE = 4_000
_PIECES_PER_CALL = 200
# The field that holds the hash of a piece's file, whichever kind it is.
_OWNER = "calibration"


def publish_artifacts(client: ClientAPI, name: str, settings: Settings) -> None:
    """Copy them into the collection's companion, for other machines to fetch."""
    for artifact in settings.pair.artifacts:
        if data := artifacts.unshipped(artifact):
            companion = client.get_or_create_collection(_companion(name), embedding_function=None)
            _publish(companion, artifact, base64.b64encode(data).decode())


def fetch_artifacts(client: ClientAPI, name: str, settings: Settings) -> None:
    """Bring those that this machine lacks from the collection's companion."""
    for artifact in settings.pair.artifacts:
        try:
            artifacts.read(artifact)
        except P3Error:
            if artifacts.add(_fetch(client, name, artifact)) != artifact:
                is_calibration = artifact == settings.calibration
                kind, argument = ("calibration",) * 2 if is_calibration else ("adapter", "pair")
                raise P3Error(
                    f'the collection "{name}" needs the {kind} {artifact}, which is neither on '
                    f'this machine nor whole in "{_companion(name)}". '
                    f"Pass its file as `{argument}=`."
                ) from None


def _publish(companion: Collection, artifact: str, text: str) -> None:
    pieces = [text[start : start + _PIECE] for start in range(0, len(text), _PIECE)]
    for start in range(0, len(pieces), _PIECES_PER_CALL):
        batch = pieces[start : start + _PIECES_PER_CALL]
        companion.upsert(
            ids=[f"{artifact}-{start + i}" for i in range(len(batch))],
            embeddings=np.zeros((len(batch), 1), dtype=np.float32),
            metadatas=[{_OWNER: artifact, "piece": piece} for piece in batch],
        )


def _fetch(client: ClientAPI, name: str, artifact: str) -> bytes:
    pieces: dict[int, str] = {}
    with suppress(NotFoundError):
        companion = client.get_collection(_companion(name), embedding_function=None)
        while page := _page(companion, artifact, len(pieces)):
            pieces |= page
    return base64.b64decode("".join(piece for _, piece in sorted(pieces.items())))


def _page(companion: Collection, artifact: str, offset: int) -> dict[int, str]:
    found = companion.get(where={_OWNER: artifact}, limit=_PIECES_PER_CALL, offset=offset)
    rows = zip(found["ids"], found["metadatas"] or [], strict=True)
    return {int(key.rpartition("-")[2]): str(metadata["piece"]) for key, metadata in rows}


def _companion(name: str) -> str:
    return f"{name}.p3fusion-calibrations"
