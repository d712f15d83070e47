"""The embedder that an index's vectors call for."""

from p3fusion.embedding.embedder import P3Embedder
from p3fusion.embedding.options import ModelOptions
from p3fusion.embedding.settings import Settings
from p3fusion.errors import P3Error
from p3fusion.index.storage.catalog import Catalog


class IndexModels:
    """Joins what the caller asked for with what the index at `address` was built with."""

    def __init__(self, options: ModelOptions, address: str) -> None:
        self.options = options
        self._address = address
        self._embedders: dict[Settings, P3Embedder] = {}

    def embedder(self, catalog: Catalog) -> P3Embedder:
        """The embedder for the vectors that the index holds now."""
        if known := self._embedders.get(catalog.manifest.settings):
            return known
        stored = catalog.recovered_settings()
        wanted = Settings.chosen(self.options, stored)
        embedder = P3Embedder.from_settings(wanted)
        if not catalog.vectors.is_empty():
            self.require_same_models(stored, wanted)
            if stored.calibration != wanted.calibration:
                raise P3Error(
                    f"the index in {self._address} has the calibration "
                    f"{stored.calibration or 'none'}, not {wanted.calibration or 'none'}.\n"
                    "Leave out --calibration, or give it to `p3fusion ingest`."
                )
            self._embedders[stored] = embedder
        return embedder

    def require_same_models(self, stored: Settings, wanted: Settings) -> None:
        if not stored.same_models(wanted):
            raise P3Error(
                f'the index in {self._address} was built with the pair "{stored.label}", not '
                f'"{wanted.label}".\nLeave out --pair, --model and --layers, or give them to '
                "`p3fusion ingest --rebuild`."
            )
