"""The second collection that carries a collection's calibration to other machines."""

import base64
from contextlib import suppress

import numpy as np
from chromadb import Collection
from chromadb.api import ClientAPI
from chromadb.errors import NotFoundError

from p3fusion import P3Error
from p3fusion.embedding import calibrations

# A calibration is megabytes long, and servers limit the size of a record and of a call.
_PIECE = 4_000
_PIECES_PER_CALL = 200


def publish_calibration(client: ClientAPI, name: str, calibration: str | None) -> None:
    """Copy a calibration into the collection's companion, for other machines to fetch."""
    if calibration is None or calibrations.is_shipped(calibration):
        return
    text = base64.b64encode(calibrations.read(calibration)).decode()
    pieces = [text[start : start + _PIECE] for start in range(0, len(text), _PIECE)]
    companion = client.get_or_create_collection(_companion(name), embedding_function=None)
    for start in range(0, len(pieces), _PIECES_PER_CALL):
        batch = pieces[start : start + _PIECES_PER_CALL]
        companion.upsert(
            ids=[f"{calibration}-{start + i}" for i in range(len(batch))],
            embeddings=np.zeros((len(batch), 1), dtype=np.float32),
            metadatas=[{"calibration": calibration, "piece": piece} for piece in batch],
        )


def fetch_calibration(client: ClientAPI, name: str, calibration: str) -> None:
    """Bring a calibration to this machine from the collection's companion, unless it is here."""
    with suppress(P3Error):
        calibrations.read(calibration)
        return
    pieces: dict[int, str] = {}
    with suppress(NotFoundError):
        companion = client.get_collection(_companion(name), embedding_function=None)
        while page := _page(companion, calibration, len(pieces)):
            pieces |= page
    data = base64.b64decode("".join(piece for _, piece in sorted(pieces.items())))
    if not data or calibrations.add(data) != calibration:
        raise P3Error(
            f'the collection "{name}" needs the calibration {calibration}, which is neither on '
            f'this machine nor whole in "{_companion(name)}". Pass its file as `calibration=`.'
        )


def _page(companion: Collection, calibration: str, offset: int) -> dict[int, str]:
    found = companion.get(where={"calibration": calibration}, limit=_PIECES_PER_CALL, offset=offset)
    rows = zip(found["ids"], found["metadatas"] or [], strict=True)
    return {int(key.rpartition("-")[2]): str(metadata["piece"]) for key, metadata in rows}


def _companion(name: str) -> str:
    return f"{name}.p3fusion-calibrations"
