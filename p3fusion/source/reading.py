"""Reading one file as text."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path

from p3fusion.source.lines import unify_newlines
from p3fusion.source.notebooks import is_notebook, read_cells
from p3fusion.source.rules import Rules, Skipped
from p3fusion.source.screening import is_binary, reason_by_content
from p3fusion.source.secrets import has_secret_name, mask_secrets

# Their bytes are valid UTF-8 too, which must never be read as anything else.
_ESCAPE_ENCODINGS = ("iso2022_jp_2", "iso2022_jp_2004", "iso2022_jp_ext")


@dataclass(frozen=True, slots=True)
class SourceText:
    """A file's text, with `\\n` ending its lines.

    `code_page` is set if the bytes are not Unicode. It is a guess, and it is also what one invalid
    byte makes of a UTF-8 file, so the user must be told of it.
    """

    text: str
    code_page: str | None = None


def decode(data: bytes) -> str:
    """The text in these bytes, whatever their encoding, with `\\n` ending its lines."""
    return _decode(data).text


def _decode(data: bytes) -> SourceText:
    import chardet

    guess = chardet.detect(
        data,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=_ESCAPE_ENCODINGS,
        max_bytes=len(data) + 1,
        prefer_superset=True,
    )
    encoding = guess["encoding"] or "utf-8"
    text = unify_newlines(data.decode(encoding, errors="replace"))
    return SourceText(text, None if text.isascii() or "utf" in encoding.lower() else encoding)


def read_source(root: Path, path: str, rules: Rules) -> str | Skipped:
    """The text of `read_file`."""
    read = read_file(root, path, rules)
    return read if isinstance(read, Skipped) else read.text


def read_file(root: Path, path: str, rules: Rules) -> SourceText | Skipped:
    """A file that `walk` gave, with its secrets masked, or why it is left out after all."""
    file = Path(root, path)
    try:
        # The file, or a folder above it, may have been replaced since the walk.
        if not Path(os.path.realpath(file.parent)).is_relative_to(os.path.realpath(root)):
            return Skipped(path, "link")
        status = file.lstat()
        if reason := reason_by_status(status.st_mode, status.st_size, rules):
            return Skipped(path, reason)
        read = _decode(file.read_bytes())
    except OSError:
        return Skipped(path, "unreadable")
    text = indexed = read.text
    if is_binary(text):
        return Skipped(path, "binary")
    if is_notebook(path):
        if (cells := read_cells(text)) is None:
            return Skipped(path, "invalid notebook")
        indexed = "\n".join(cell.text for cell in cells)
    if (reason := reason_by_content(path, indexed)) and not rules.asks_for(path, reason):
        return Skipped(path, reason)
    if has_secret_name(path):
        return read if rules.asks_for(path, "secret") else Skipped(path, "secret")
    return SourceText(mask_secrets(path, text), read.code_page)


def reason_by_status(mode: int, size: int, rules: Rules) -> str | None:
    """Why a file of this type and size is not opened, if it is not."""
    if stat.S_ISLNK(mode):
        return "link"
    if not stat.S_ISREG(mode):
        return "special file"
    return "too large" if size > rules.max_file_size else None
