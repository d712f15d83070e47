"""Chroma on a server."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import parse_qsl, urlencode, urlsplit

from p3fusion.errors import P3Error, cause_of
from p3fusion.fusion.vectors import Vectors
from p3fusion.index.errors import StoreUnavailable
from p3fusion.index.storage.directory import IndexDirectory
from p3fusion_chroma.store import FORMER, Access, ChromaStore, load_chroma

TOKEN_VARIABLE = "P3FUSION_TOKEN"
_DEFAULTS = {"tenant": "default_tenant", "database": "default_database"}
_PORTS = {"http": 80, "https": 443}
# Hosted Chroma's default quota for the values in a filter.
_MOST_PREDICATES = 8
# After a failure, searches leave the server alone for this long.
_PAUSE_SECONDS = 10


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


class ServerStore(ChromaStore):
    """A collection on a server. No error of the server's is taken for damage: it may pass."""

    # Hosted Chroma's default quota, and a margin below the megabyte that proxies allow.
    page, request_bytes = 300, 900_000

    def __init__(self, directory: IndexDirectory, server: Server) -> None:
        super().__init__(directory)
        self._server = server
        self._clients: dict[bool, Any] = {}
        self._failure = "", 0.0

    def nearest(
        self, vector: Vectors, limit: int, paths: Sequence[str], fingerprint: str
    ) -> dict[str, float]:
        if len(paths) > _MOST_PREDICATES:
            raise StoreUnavailable("A server does not filter by so many files.")
        return super().nearest(vector, limit, paths, fingerprint)

    def close(self) -> None:
        while self._clients:
            self._clients.popitem()[1].close()

    def _live(self, client: Any) -> Any:
        """A reader holds no lock, so it may come between the two renames that end a refill."""
        return self._find(client) or self._find(client, FORMER) or super()._live(client)

    @contextmanager
    def _client(self, access: Access) -> Iterator[Any]:
        quick, token = access == "search", server_token()
        if quick and time.monotonic() < self._failure[1]:
            raise StoreUnavailable(self._failure[0])
        load_chroma()
        from p3fusion_chroma.session import SERVER_ERRORS, ServerClient

        try:
            if quick not in self._clients:
                self._clients[quick] = ServerClient(self._server, token, quick)
            yield self._clients[quick]
        except SERVER_ERRORS as error:
            message = (
                f"{describe_failure(self._server, error)} An ingest continues where it stopped; "
                "with --rebuild it replaces a damaged collection."
            )
            self._failure = message, time.monotonic() + _PAUSE_SECONDS
            raise StoreUnavailable(message) from None


def describe_failure(server: Server, error: Exception) -> str:
    token = server_token()
    cause = cause_of(error).replace(token, "***") if token else cause_of(error)
    return (
        f"cannot use the Chroma server at {server}: {cause[:300]}.\n"
        f"Check that it is running, and {TOKEN_VARIABLE} if it needs one."
    )


def server_token() -> str:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise P3Error(f"{TOKEN_VARIABLE} holds characters that a token cannot have.")
    return token
