"""The failures that an index tells apart."""

from collections.abc import Iterable

from p3fusion.errors import P3Error


class NoIndex(P3Error):
    """Nothing has been ingested at this place."""


class IndexDeleted(NoIndex):
    """Its pair and its rules went with it, and the defaults could index what was excluded."""

    def __init__(self, message: str = "the index was deleted. Run `p3fusion ingest`.") -> None:
        super().__init__(message)


class EmptyFilter(P3Error):
    """A search's paths and languages select no indexed file."""


class StoreUnavailable(P3Error):
    """The vector store cannot answer now. That says nothing about what it holds."""


class StoreDamaged(StoreUnavailable):
    """The vector store must be filled again."""


class StoreMissing(StoreDamaged):
    """There is no such collection. `others` names the indexes that the same place holds."""

    def __init__(self, message: str, others: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.others = set(others)
