"""A searchable index of a source tree: a catalogue, and a vector store derived from it."""

from p3fusion.index.code_index import CodeIndex
from p3fusion.index.entry import Entry
from p3fusion.index.errors import EmptyFilter, NoIndex
from p3fusion.index.ingesting.ingest import IngestReport
from p3fusion.index.progress import Progress
from p3fusion.index.repositories import Repositories
from p3fusion.index.status import Status
from p3fusion.index.storage.catalog import Coverage
from p3fusion.ranking import Hit, Hits, Mode
from p3fusion.ranking.navigation.names import UnknownName
from p3fusion.ranking.navigation.outlines import Item, Items
from p3fusion.ranking.navigation.showing import Shown
from p3fusion.ranking.navigation.uses import Use, Uses

__all__ = [
    "CodeIndex",
    "Coverage",
    "EmptyFilter",
    "Entry",
    "Hit",
    "Hits",
    "IngestReport",
    "Item",
    "Items",
    "Mode",
    "NoIndex",
    "Progress",
    "Repositories",
    "Shown",
    "Status",
    "UnknownName",
    "Use",
    "Uses",
]
