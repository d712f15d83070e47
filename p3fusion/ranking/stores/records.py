"""Another program's records as a library: texts with ids, and whatever metadata they have."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from p3fusion.ranking.corpus import Corpus, File
from p3fusion.ranking.library import Library
from p3fusion.ranking.memory import MemoryLibrary
from p3fusion.ranking.stores.fragments import definitions_of
from p3fusion.ranking.tokens import ROW
from p3fusion.source import Chunk

# Where our own parser, LlamaIndex's readers, LangChain's loaders and people keep a path.
_PATH_KEYS = ("path", "file_path", "filepath", "source", "file", "file_name", "filename")
_PATH_IN_ID = re.compile(r"[^\s:#]+\.[A-Za-z]\w{0,5}(?=$|[:#_-])")
_ABSOLUTE = re.compile(r"/|\w+:/")
# A file is padded up to its first line, and a passage numbers only so many terms.
_MAX_LINE = 100_000
_MAX_TEXT_SIZE = 1_000_000
# Keeps the positions of two records' definitions apart, within a file.
_DEFINITIONS_APART = 1_000


def path_of(id_: str, metadata: Mapping[str, Any]) -> str:
    """The file that a record was cut from, or "" if nothing tells."""
    named = (metadata.get(key) for key in _PATH_KEYS)
    in_id = found[0] if (found := _PATH_IN_ID.match(id_)) else ""
    return next((it for it in named if it and isinstance(it, str)), in_id).replace("\\", "/")


class RecordLibrary:
    """Each record is one chunk, and those with the same path are a file. Not thread-safe."""

    def __init__(self) -> None:
        self.chunk_ids: dict[str, int] = {}
        self.record_ids: dict[int, str] = {}
        self._memory = MemoryLibrary()
        # By repository, path and, for want of a path, the record's own id.
        self._places: dict[str, tuple[str, str, str]] = {}
        self._whole: Library | None = None

    def put(self, id_: str, text: str | None, metadata: Mapping[str, Any]) -> None:
        self.remove([id_])
        path, line = path_of(id_, metadata), metadata.get("start_line")
        line = line if isinstance(line, int) and 0 < line < _MAX_LINE else 1
        # A record without words is still found by its vector.
        text = (text or "")[:_MAX_TEXT_SIZE].rstrip().lstrip("\r\n") or "-"
        text = text if text.partition("\n")[0].strip() else text.lstrip()
        chunk = Chunk(line, line + text.count("\n"), "text", str(metadata.get("symbol", "")), text)
        (chunk_id,) = self._memory.put(id_, "", [chunk], definitions_of(chunk))
        self.chunk_ids[id_], self.record_ids[chunk_id] = chunk_id, id_
        self._places[id_] = str(metadata.get("repository", "")), path, "" if path else id_
        self._whole = None

    def remove(self, ids: Iterable[str]) -> None:
        for id_ in ids:
            if chunk_id := self.chunk_ids.pop(id_, None):
                del self.record_ids[chunk_id], self._places[id_]
                self._memory.remove(id_)
                self._whole = None

    def library(self, ids: Collection[str] | None = None) -> Library:
        """The records as they are now: all, or only those with these ids."""
        if ids is not None:
            return self._library_of(id_ for id_ in ids if id_ in self._places)
        self._whole = self._whole or self._library_of(self._places)
        return self._whole

    def _library_of(self, ids: Iterable[str]) -> Library:
        by_place: defaultdict[tuple[str, str, str], list[str]] = defaultdict(list)
        for id_ in ids:
            by_place[self._places[id_]].append(id_)
        # A tree that lies in somebody's `tests` or `examples` folder is neither.
        absolute = {path for _, path, _ in self._places.values() if _ABSOLUTE.match(path)}
        top = posixpath.commonprefix([*absolute]).rpartition("/")[0] + "/"
        files = [
            _joined(place[1].removeprefix(top), [self._memory.file(id_) for id_ in sorted(own)])
            for place, own in sorted(by_place.items())
        ]
        return self._memory.snapshot(Corpus(files))


def _joined(path: str, records: list[File]) -> File:
    if len(records) == 1:
        return records[0]._replace(path=path)
    rows = np.frombuffer(bytearray().join(each.packed_rows for each in records), ROW)
    rows["first_chunk"] = np.repeat(np.arange(len(records)), [len(each.rows) for each in records])
    rows["definition"] += (rows["definition"] >= 0) * rows["first_chunk"] * _DEFINITIONS_APART
    return File.of(path, np.concatenate([each.chunk_ids for each in records]), rows)
