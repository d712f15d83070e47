"""The files and lines that a question names."""

import re
from collections.abc import Iterator

import numpy as np

from p3fusion.ranking.arrays import Values
from p3fusion.ranking.exact.evidence import Evidence
from p3fusion.ranking.frames import Frame
from p3fusion.ranking.matches import Matches
from p3fusion.ranking.tokens import defining

_WRITTEN = re.compile(r"[\w./\\~@+\[\]-]+")
_DOTTED = re.compile(r"[./\\]\w")
# `build` asks for the function before the script.
_BARE_NAME = 0.5
_MAX_FRAMES = 100
_MAX_PATHS = 200


def find_frames(matches: Matches, evidence: Evidence) -> None:
    """Notes the passage of each frame that lies in the corpus, the innermost as the strongest."""
    question = matches.question
    located = [at for each in question.frames[:_MAX_FRAMES] if (at := [*_locate(matches, each)])]
    for depth, places in enumerate(located):
        for passage, line in places:
            if question.is_trace:
                evidence.add("trace", passage, len(located) - depth, line)
            else:
                evidence.add("frame", passage, (depth + 1) ** -0.3, line)


def find_named_files(matches: Matches, evidence: Evidence) -> dict[str, Values]:
    """Each file's value for being named, as a file or as a module.

    Where its path is all of the question, that is noted for its first passage.
    """
    corpus, text = matches.corpus, matches.question.text
    alone = text.strip("\"'`")
    files, shared = corpus.paths.ending_in(alone)
    # A path may hold spaces, but then all of it must be there. `build` is not the file `BUILD`.
    if matches.question.kind == "name" or shared > alone.count("/"):
        as_written = [file for file in files if corpus.files[file].path.endswith(alone)]
        for file in as_written or (files if "." in alone else ()):
            evidence.add("file", int(corpus.file_starts[file]), 1.0 if "." in alone else _BARE_NAME)
    as_file, as_module = np.zeros((2, len(corpus.files)))
    found = dict.fromkeys(each.rstrip(".") for each in _WRITTEN.findall(text))
    for written in [each for each in found if _DOTTED.search(each)][:_MAX_PATHS]:
        if files := corpus.paths.ending_in(written)[0]:
            as_file[files] = np.maximum(as_file[files], len(files) ** -0.5)
        elif files := corpus.paths.modules_in(written):
            as_module[files] = np.maximum(as_module[files], len(files) ** -0.5)
    return {"named file": as_file, "named module": as_module}


def _locate(matches: Matches, frame: Frame) -> Iterator[tuple[int, int]]:
    """The frame's passage in each file that it can mean, and its line, or else its first."""
    corpus = matches.corpus
    files, shared = corpus.paths.ending_in(frame.path)
    in_folder = bool(re.search(r"\w[/\\]", frame.path))
    for file in files:
        passages = corpus.passages_in(file)
        rows, line = corpus.rows[passages], frame.line or 1
        away = np.maximum(rows["start_line"] - line, line - rows["end_line"]).clip(min=0)
        # The trace may come from another version, so its function's name counts before its line.
        named = np.isin(passages, matches.holding(defining(frame.name)) if frame.name else [])
        named |= np.isin(rows["definition"], rows["definition"][named & (rows["definition"] >= 0)])
        # Where only the file's name agrees, as in another library's `json/utils.py`, it takes
        # more: the same function, and no folders to speak against it.
        folders = corpus.files[file].path.count("/")
        if (
            shared == 1
            and in_folder
            and (folders > 1 or (not named.any() and (folders or frame.name)))
        ):
            continue
        if not (named.any() or frame.line):
            continue
        at = int(np.where(named | ~named.any(), away, np.inf).argmin())
        yield int(passages[at]), int(rows[at]["start_line"]) if away[at] else line
