"""Opening another program's collection from its folder or its server, only to read it."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from chromadb import Collection, PersistentClient
from chromadb.api import ClientAPI
from chromadb.errors import ChromaError, NotFoundError

from p3fusion.errors import P3Error, cause_of
from p3fusion_chroma.location import is_url
from p3fusion_chroma.server import Server, describe_failure, server_token
from p3fusion_chroma.session import SERVER_ERRORS, ServerClient
from p3fusion_chroma.store import client_settings

_DATABASE = "chroma.sqlite3"


@contextmanager
def borrowed_collection(db: str, name: str) -> Iterator[Collection]:
    with _on_server(Server.at(db)) if is_url(db) else _in_copy(Path(db).expanduser()) as client:
        try:
            collection = client.get_collection(name)
        except NotFoundError:
            names = ", ".join(sorted(each.name for each in client.list_collections())) or "none"
            raise P3Error(
                f'there is no collection "{name}" in {db}. Name one with --collection: {names}.'
            ) from None
        yield collection


@contextmanager
def _on_server(server: Server) -> Iterator[ClientAPI]:
    try:
        with closing(ServerClient(server, server_token(), quick=False)) as client:
            yield client
    except SERVER_ERRORS as error:
        raise P3Error(describe_failure(server, error)) from None


@contextmanager
def _in_copy(folder: Path) -> Iterator[ClientAPI]:
    """Chroma writes to a folder as it opens it, and can damage one that its owner has open."""
    if not (folder / _DATABASE).is_file():
        raise P3Error(f"{folder} holds neither an index nor a Chroma database.")
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        # Each graph is a folder named by a UUID. Whatever else is here is not Chroma's.
        for file in (*folder.glob(f"{_DATABASE}*"), *folder.glob("*-*-*-*-*/*")):
            target = scratch / file.relative_to(folder)
            target.parent.mkdir(exist_ok=True)
            shutil.copyfile(file, target)
        try:
            with closing(PersistentClient(scratch, client_settings())) as client:  # type: ignore[type-var]
                yield client
        except ChromaError as error:
            raise P3Error(f"Chroma cannot read {folder}: {cause_of(error)}.") from error
