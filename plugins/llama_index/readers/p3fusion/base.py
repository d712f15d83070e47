"""P3Reader: a folder in, one document per file out."""

import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from llama_index.core.readers.base import BaseReader
from llama_index.core.schema import Document

from p3fusion.source import Rules, Skipped, read_file, walk

_logger = logging.getLogger(__name__)

_NOT_IN_PROMPT = ["file_name"]
# Without its place, a file keeps its vectors when it is renamed.
_NOT_EMBEDDED = [*_NOT_IN_PROMPT, "path", "repository"]


class P3Reader(BaseReader):
    """Loads the files that `p3fusion ingest` would index, with their secrets masked.

    `include`, `exclude` and `max_file_size` (in bytes) are ingest's options. A document's id is
    `name/path`, where `name` is by default the folder's. After a load, `skipped` holds the files
    that were left out, each with its reason.
    """

    def __init__(
        self,
        root: str | os.PathLike[str] = ".",
        *,
        include: Sequence[str] | None = None,
        exclude: Sequence[str] | None = None,
        max_file_size: int | None = None,
        name: str | None = None,
    ) -> None:
        self.root = Path(os.path.realpath(Path(root).expanduser()))
        self.name = name or self.root.name
        self.skipped: list[Skipped] = []
        self._rules = Rules().updated(include, exclude, max_file_size)

    def lazy_load_data(self) -> Iterator[Document]:
        self.skipped = []
        for found in walk(self.root, self._rules):
            path = found.path
            read = found if isinstance(found, Skipped) else read_file(self.root, path, self._rules)
            if isinstance(read, Skipped):
                self.skipped.append(read)
            elif read.text.strip():
                if read.code_page:
                    _logger.warning(
                        "%r is not valid UTF-8, and was read as %s.", path, read.code_page
                    )
                yield self._document(path, read.text)

    def _document(self, path: str, text: str) -> Document:
        return Document(
            id_=f"{self.name}/{path}",
            text=text,
            metadata={"path": path, "file_name": path.rpartition("/")[2], "repository": self.name},
            excluded_embed_metadata_keys=_NOT_EMBEDDED,
            excluded_llm_metadata_keys=_NOT_IN_PROMPT,
        )
