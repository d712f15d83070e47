"""Reading a user's collection through their own client, within hosted Chroma's quotas."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import httpx
import tenacity

from p3fusion.errors import P3Error, cause_of
from p3fusion.ranking.arrays import Vectors
from p3fusion_chroma.session import FIRST_PAUSE_SECONDS, PASSING

Where = dict[str, Any] | None
PAGE = 300
_EMBEDDED_PAGE = 5_000
_TRIES = 5


class Record(NamedTuple):
    id: str
    text: str | None
    metadata: dict[str, Any] | None


class Reader:
    """`folder` is that of an embedded, persistent client. Any failure is a P3Error."""

    def __init__(self, collection: Any) -> None:
        self.collection, self.name = collection, f'the collection "{collection.name}"'
        self.id, self.url = str(collection.id), getattr(collection._client, "_api_url", None)
        settings = collection._client.get_settings()
        self.folder = (
            settings.persist_directory if settings.is_persistent and not self.url else None
        )
        self._page = PAGE if self.url else _EMBEDDED_PAGE

    def get(self, **options: Any) -> list[Record]:
        got = self._ask(self.collection.get, **options)
        return list(map(Record, got["ids"], got["documents"], got["metadatas"]))

    def count(self) -> int:
        return int(self._ask(self.collection.count))

    def records(self, ids: Sequence[str], where: Where = None) -> Iterator[Record]:
        for at in range(0, len(ids), self._page):
            yield from self.get(ids=ids[at : at + self._page], where=where)

    def ids(self, where: Where = None) -> list[str]:
        """In the order in which they were added."""
        found: list[str] = []
        while True:
            page = {"limit": self._page if self.url else 5 * self._page, "offset": len(found)}
            got = self._ask(self.collection.get, where=where, include=[], **page)["ids"]
            found += got
            if len(got) < page["limit"]:
                return found

    def nearest(self, vector: Vectors, limit: int, where: Where, include: list[str]) -> Any:
        options = {"n_results": min(limit, self._page), "where": where, "include": include}
        got = self._ask(self.collection.query, query_embeddings=[vector], **options)
        return {column: got[column][0] for column in ("ids", *include)}

    def _ask(self, request: Callable[..., Any], **options: Any) -> Any:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: _status(error) in PASSING),
            wait=tenacity.wait_exponential(FIRST_PAUSE_SECONDS),
            stop=tenacity.stop_after_attempt(_TRIES),
            reraise=True,
        )
        try:
            return retrying(request, **options) if self.url else request(**options)
        except Exception as error:  # Chroma raises a bare one for a proxy's answer.
            status = f"HTTP {code}: " if self.url and (code := _status(error)) else ""
            raise P3Error(f"cannot read {self.name}: {status}{cause_of(error)[:300]}.") from error


def _status(error: BaseException) -> int | None:
    if isinstance(cause := error.__context__, httpx.HTTPStatusError):
        return cause.response.status_code
    return code() if callable(code := getattr(error, "code", None)) else None
