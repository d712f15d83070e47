"""Chroma on a server."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self
from urllib.parse import parse_qsl, urlencode, urlsplit

from p3fusion.errors import P3Error, cause_of
from p3fusion.index.errors import StoreDamaged
from p3fusion.index.storage.locks import store_lock

if TYPE_CHECKING:
    from chromadb.api import ClientAPI

    from p3fusion_chroma.records import Records

TOKEN_VARIABLE = "P3FUSION_TOKEN"
_DEFAULTS = {"tenant": "default_tenant", "database": "default_database"}
_PORTS = {"http": 80, "https": 443}
_CONNECT_SECONDS = 10
_REQUEST_SECONDS = 60
_SIGNS_OF_DAMAGE = ("hnsw", "segment", "backfill")


@dataclass(frozen=True)
class Server:
    """`http[s]://host[:port][/prefix][?tenant=NAME&database=NAME]`."""

    base: str
    tenant: str
    database: str

    @classmethod
    def at(cls, url: str) -> Self:
        # The URL is never quoted back: a secret may have been put in it by mistake.
        refusal = P3Error(
            "a server is named http[s]://host[:port][?tenant=NAME&database=NAME].\n"
            f"A token goes in the environment variable {TOKEN_VARIABLE}."
        )
        try:
            parts = urlsplit(url)
            port = parts.port or _PORTS[parts.scheme]
        except (KeyError, ValueError):
            raise refusal from None
        options = dict(parse_qsl(parts.query))
        if not parts.hostname or "@" in parts.netloc or options.keys() - _DEFAULTS.keys():
            raise refusal
        host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
        return cls(f"{parts.scheme}://{host}:{port}{parts.path.rstrip('/')}", **_DEFAULTS | options)

    def __str__(self) -> str:
        chosen = {key: getattr(self, key) for key in _DEFAULTS}
        query = urlencode({key: value for key, value in chosen.items() if value != _DEFAULTS[key]})
        return f"{self.base}?{query}" if query else self.base


class ServerStore:
    """The collection `name` on a server. The lock only orders this machine's own processes."""

    folder = None

    def __init__(self, server: Server, name: str, home: Path) -> None:
        self.address = str(server)
        self._server = server
        self._name = name
        self._lock = store_lock(home)
        self._client: ClientAPI | None = None

    def exists(self) -> bool:
        return True

    def untouched(self) -> bool:
        return False

    def suspect(self) -> bool:
        return False

    @contextmanager
    def open(self, *, write: bool = False) -> Iterator[Records]:
        from p3fusion_chroma.records import SERVER_PAGE, Records

        with self._lock.held(), self._translated():
            self._client = self._client or self._connect()
            yield Records(self._client, self._name, SERVER_PAGE)

    def discard(self) -> None:
        with self.open() as records:
            records.drop()

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            client.close()  # type: ignore[attr-defined]

    def _connect(self) -> ClientAPI:
        import chromadb
        import httpx

        from p3fusion_chroma.records import client_settings

        token, server = _token(), self._server
        headers = {"Authorization": f"Bearer {token}", "X-Chroma-Token": token} if token else {}
        # Chroma's client waits for ever, and already makes requests while it is being built.
        heartbeat = f"{server.base}/api/v2/heartbeat"
        httpx.get(heartbeat, headers=headers, timeout=_CONNECT_SECONDS).raise_for_status()
        try:
            client = chromadb.HttpClient(
                server.base,
                headers=headers,
                settings=client_settings(),
                tenant=server.tenant,
                database=server.database,
            )
        except ValueError as error:
            raise httpx.HTTPError(str(error)) from error
        client._server._session.timeout = _REQUEST_SECONDS  # type: ignore[attr-defined]
        return client

    @contextmanager
    def _translated(self) -> Iterator[None]:
        import httpx
        from chromadb.errors import ChromaError, InternalError

        try:
            yield
        except Exception as error:
            # Chroma's client raises a bare Exception for a reply that it does not know.
            if (
                not isinstance(error, httpx.HTTPError | ChromaError)
                and type(error) is not Exception
            ):
                raise
            cause = cause_of(error)
            cause = (cause.replace(_token(), "***") if _token() else cause)[:300]
            if isinstance(error, InternalError) and any(
                s in cause.lower() for s in _SIGNS_OF_DAMAGE
            ):
                raise StoreDamaged(f"The collection on {self.address} failed: {cause}.") from None
            raise P3Error(
                f"cannot use the Chroma server at {self.address}: {cause}.\n"
                f"Check that it is running, and {TOKEN_VARIABLE} if it needs one. "
                "An ingest continues where it stopped."
            ) from None


def _token() -> str:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise P3Error(f"{TOKEN_VARIABLE} holds characters that a token cannot have.")
    return token
