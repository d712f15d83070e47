"""P3Embedder as a Chroma embedding function."""

from typing import Any, Self, Unpack, cast

from chromadb.api.types import Documents, EmbeddingFunction, Embeddings, Space
from chromadb.utils.embedding_functions import register_embedding_function

from p3fusion import P3Embedder, P3Error, Settings
from p3fusion.embedding.options import Location, ModelKeywords


class P3EmbeddingFunction(EmbeddingFunction[Documents]):
    """Takes `P3Embedder`'s arguments. Open collections with `open_collection`."""

    def __init__(self, pair: Location | None = None, **options: Unpack[ModelKeywords]) -> None:
        self.embedder = P3Embedder(pair, **options)

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        function = cls()
        function.embedder = P3Embedder.from_settings(settings)
        return function

    def __call__(self, input: Documents) -> Embeddings:
        return cast(Embeddings, list(self.embedder.embed_documents(_listed(input))))

    def embed_query(self, input: Documents) -> Embeddings:
        return cast(Embeddings, list(self.embedder.embed_queries(_listed(input))))

    @staticmethod
    def name() -> str:
        return "p3fusion"

    def default_space(self) -> Space:
        return "cosine"

    def get_config(self) -> dict[str, Any]:
        return self.embedder.settings.to_dict()

    @staticmethod
    def build_from_config(config: dict[str, Any]) -> "P3EmbeddingFunction":
        return P3EmbeddingFunction.from_settings(Settings.from_dict(config))

    def validate_config_update(
        self, old_config: dict[str, Any], new_config: dict[str, Any]
    ) -> None:
        old, new = Settings.from_dict(old_config), Settings.from_dict(new_config)
        if old.fingerprint != new.fingerprint:
            raise P3Error(
                f'vectors from "{old.label}" cannot be searched with "{new.label}" or another '
                "calibration. Put the old function back, and fill a new collection instead."
            )


def _listed(texts: Documents | str) -> Documents:
    return [texts] if isinstance(texts, str) else texts


register_embedding_function(P3EmbeddingFunction)  # type: ignore[no-untyped-call]
