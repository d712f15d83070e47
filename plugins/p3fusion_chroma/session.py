"""A Chroma client whose requests end in time, are tried again, and fail with their HTTP status."""

import json
from typing import Any

import httpx
import tenacity
from chromadb.api import ServerAPI
from chromadb.api.client import Client
from chromadb.config import System
from chromadb.errors import ChromaError

from p3fusion_chroma.server import Server
from p3fusion_chroma.store import client_settings

# A proxy's own page, where Chroma's answer should be, is no JSON.
SERVER_ERRORS = (httpx.HTTPError, ChromaError, json.JSONDecodeError)
PASSING = {429, 502, 503, 504}
FIRST_PAUSE_SECONDS = 0.25


class _Session(httpx.Client):
    def __init__(self, headers: dict[str, str], quick: bool) -> None:
        # A search has the catalogue to fall back on; an ingest has nothing better to do than wait.
        seconds, tries = (3, 3) if quick else (60, 8)
        super().__init__(headers=headers, timeout=httpx.Timeout(seconds, connect=min(seconds, 10)))
        self._retrying = tenacity.Retrying(
            retry=tenacity.retry_if_result(lambda reply: reply.status_code in PASSING),
            wait=tenacity.wait_exponential(FIRST_PAUSE_SECONDS),
            stop=tenacity.stop_after_attempt(tries),
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )

    def request(self, *arguments: Any, **options: Any) -> httpx.Response:
        reply = self._retrying.copy()(super().request, *arguments, **options)
        if reply.is_success or (reply.status_code == 404 and "NotFoundError" in reply.text):
            return reply
        said = " ".join(reply.text.split())
        raise httpx.HTTPError(f"HTTP {reply.status_code} {reply.reason_phrase}: {said}")


class ServerClient(Client):
    """Chroma's own constructor makes requests, with no limit on their time, before it returns."""

    def __init__(self, server: Server, token: str, quick: bool) -> None:
        self.tenant, self.database = server.tenant, server.database
        settings = client_settings(
            chroma_api_impl="chromadb.api.fastapi.FastAPI",
            chroma_server_host=server.base,
            chroma_server_http_port=httpx.URL(server.base).port or 0,
        )
        api: Any = System(settings).instance(ServerAPI)  # type: ignore[type-abstract]
        secret = {"Authorization": f"Bearer {token}", "X-Chroma-Token": token} if token else {}
        api._session.close()
        api._session = self._session = _Session(dict(api._session.headers) | secret, quick)
        self._server = api
        # Else a wrong name for it would look like a missing collection.
        api.get_database(self.database, self.tenant)

    def close(self) -> None:
        self._session.close()
