"""Entries and stamps as Chroma's metadata, within the default quotas of hosted Chroma."""

import json
from collections.abc import Iterator, Mapping
from itertools import count, takewhile
from typing import Any

from p3fusion.index.entry import Entry
from p3fusion.index.storage.manifest import FORMAT_VERSION, Stamp, require_known_format
from p3fusion.source import Chunk

LABEL = "p3fusion_index"
_MANIFEST = "p3fusion_manifest"
# The most bytes in a value of a collection's metadata, and of a record's.
_LABEL_BYTES = 256
_FIELD_BYTES = 4_096


def stamped(metadata: Mapping[str, Any], stamp: Stamp, records: int) -> dict[str, Any]:
    """With a label that any release can read the format from, and the manifest beside it."""
    label = f"{stamp.generation} {json.dumps({'format': FORMAT_VERSION, 'records': records})}"
    kept = {key: value for key, value in metadata.items() if not key.startswith(_MANIFEST)}
    return kept | {LABEL: label} | _split(_MANIFEST, stamp.manifest.dumps(), _LABEL_BYTES)


def stamp_of(metadata: Mapping[str, Any]) -> Stamp:
    generation, _, label = metadata[LABEL].partition(" ")
    require_known_format(json.loads(label)["format"])
    # In format 1 the label is the whole manifest.
    return Stamp.loads(f"{generation} {_joined(metadata, _MANIFEST) or label}")


def records_when_stamped(metadata: Mapping[str, Any]) -> int:
    return int(json.loads(metadata[LABEL].partition(" ")[2]).get("records", 0))


def fields_of(entry: Entry) -> dict[str, Any]:
    chunk = entry.chunk
    fields: dict[str, Any] = {"start_line": chunk.start_line, "end_line": chunk.end_line}
    fields |= {"cell": chunk.cell} if chunk.cell else {}
    texts = {"path": entry.path, "language": chunk.language, "symbol": chunk.symbol}
    texts |= {"defines": "\n".join(chunk.defines)} if chunk.defines else {}
    for key, text in texts.items():
        fields |= _split(key, text, _FIELD_BYTES)
    return fields


def entry_of(text: str, fields: Mapping[str, Any]) -> Entry:
    """A record that another program put there gives an entry with another id than its own."""
    path, language, symbol = (_joined(fields, key) for key in ("path", "language", "symbol"))
    defines = tuple(_joined(fields, "defines").split("\n")) if "defines" in fields else ()
    lines = fields.get("start_line", 0), fields.get("end_line", 0)
    return Entry(path, Chunk(*lines, language, symbol, text, defines, fields.get("cell")))


def _split(key: str, text: str, size: int) -> dict[str, str]:
    """A text of over `size` bytes goes on under `key_2`, `key_3` and so forth."""
    step = size if text.isascii() or len(text.encode()) <= size else size // 4
    pieces = [text[at : at + step] for at in range(0, len(text), step)] or [""]
    return dict(zip(_keys(key), pieces, strict=False))


def _joined(fields: Mapping[str, Any], key: str) -> str:
    return "".join(str(fields[each]) for each in takewhile(fields.__contains__, _keys(key)))


def _keys(key: str) -> Iterator[str]:
    return (f"{key}_{n}" if n > 1 else key for n in count(1))
