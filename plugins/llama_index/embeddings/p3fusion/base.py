"""P3Embedder behind LlamaIndex's embedding interface."""

import asyncio
from pathlib import Path
from typing import Any, Self

from llama_index.core.base.embeddings.base import BaseEmbedding, Embedding
from llama_index.core.embeddings.loading import RECOGNIZED_EMBEDDINGS
from pydantic import ConfigDict, Field

from p3fusion import P3Embedder, Runtime, Settings
from p3fusion.embedding import artifacts
from p3fusion.embedding.options import Location, ModelKeywords, ModelOptions
from p3fusion.embedding.pair_files import read_pair

# Large enough that no core waits at the end of a batch, small enough for a progress bar to move.
_BATCH_SIZE = 256


class P3Embedding(BaseEmbedding):
    """Takes `P3Embedder`'s arguments, and LlamaIndex's own."""

    model_config = ConfigDict(extra="forbid")

    settings: dict[str, Any] = Field(description="All that decides a vector, resolved.")
    calibration: str | None = Field(description="The calibration as it was given.")
    pair_file: str | None = Field(default=None, description="The pair's file, if it has one.")
    precision: str = Runtime.precision
    device: str = Runtime.device
    threads: int | None = Runtime.threads
    engine: str = Runtime.engine
    embed_batch_size: int = Field(default=_BATCH_SIZE, gt=0, le=2048)

    def __init__(
        self, pair: Location | None = None, *, settings: dict[str, Any] | None = None, **fields: Any
    ) -> None:
        ours = {name: fields.pop(name) for name in ModelKeywords.__annotations__ if name in fields}
        options = ModelOptions(pair=pair, **ours)
        calibration, pair_file = options.calibration, options.pair_file or fields.get("pair_file")
        # Unpickling and `from_dict` pass the resolved settings, which an upgrade must not change.
        if settings is None:
            settings = Settings.chosen(options).to_dict()
        else:
            for file, read in ((calibration, artifacts.resolve), (pair_file, read_pair)):
                if file and Path(file).is_file():
                    read(file)
        fields["pair_file"] = pair_file and str(pair_file)
        fields |= {"settings": settings, "calibration": calibration and str(calibration)}
        fields |= vars(options.runtime)
        super().__init__(**fields)
        self.model_name = fields.get("model_name") or self.embedder.settings.label

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """An embedding for the vectors of an existing index or collection."""
        return cls(settings=settings.to_dict(), **vars(settings.runtime))

    @classmethod
    def class_name(cls) -> str:
        return "P3Embedding"

    @property
    def embedder(self) -> P3Embedder:
        runtime = Runtime(self.precision, self.device, self.threads, self.engine)
        return P3Embedder.from_settings(Settings.from_dict(self.settings).with_runtime(runtime))

    # `embeddings_cache` is keyed by the text alone, so a query would get a document's vector.
    def get_query_embedding(self, query: str) -> Embedding:
        return super(P3Embedding, self._uncached()).get_query_embedding(query)

    async def aget_query_embedding(self, query: str) -> Embedding:
        return await super(P3Embedding, self._uncached()).aget_query_embedding(query)

    def _uncached(self) -> Self:
        return self.model_copy(update={"embeddings_cache": None})

    def _get_query_embedding(self, query: str) -> Embedding:
        vector: Embedding = self.embedder.embed_queries([query])[0].tolist()
        return vector

    def _get_text_embedding(self, text: str) -> Embedding:
        return self._get_text_embeddings([text])[0]

    def _get_text_embeddings(self, texts: list[str]) -> list[Embedding]:
        vectors: list[Embedding] = self.embedder.embed_documents(texts).tolist()
        return vectors

    async def _aget_query_embedding(self, query: str) -> Embedding:
        return await asyncio.to_thread(self._get_query_embedding, query)

    async def _aget_text_embedding(self, text: str) -> Embedding:
        return await asyncio.to_thread(self._get_text_embedding, text)

    async def _aget_text_embeddings(self, texts: list[str]) -> list[Embedding]:
        return await asyncio.to_thread(self._get_text_embeddings, texts)


RECOGNIZED_EMBEDDINGS[P3Embedding.class_name()] = P3Embedding
