"""Where a model's files come from: a pinned hub revision, or a folder known by its contents."""

import hashlib
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from p3fusion.embedding.cache import cache_dir, digest, remember, version_of
from p3fusion.embedding.downloads import bar_class
from p3fusion.embedding.pairs import PAIRS, Member
from p3fusion.errors import P3Error, cause_of

_HUB_NAME = re.compile(r"(\w[\w.-]*(?:/[\w.-]+)?)(?:@(.+))?")
_COMMIT = re.compile(r"[0-9a-f]{40}")
# Settings and vocabularies. Neither Python files nor weights in other formats are fetched.
_SMALL_FILES = (".json", ".txt", ".model")
_OTHER_FORMATS = ("onnx/", "openvino/", "coreml/")
# Two downloads at once would draw their progress bars over each other.
_downloading = threading.Lock()


class ModelUnavailable(P3Error):
    def __init__(self, model: str, cause: str) -> None:
        super().__init__(model, cause)

    def __str__(self) -> str:
        model, cause = self.args
        in_small = any(member.model == model for member in PAIRS["small"].members)
        other_pair = "" if in_small else "use another pair (`--pair small`), "
        return (
            f'the model "{model}" cannot be loaded: {cause}.\n'
            f"Check the name and the network, {other_pair}or give local folders "
            "(`--model FOLDER --model FOLDER`)."
        )


def pin(model: str | os.PathLike[str]) -> Member:
    """Fix a folder, a hub name or NAME@REVISION to the weights that it means today."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        return Member(str(folder.resolve()), _folder_revision(folder.resolve()))
    match = _HUB_NAME.fullmatch(model) if isinstance(model, str) else None
    if match is None:
        raise ModelUnavailable(str(model), "there is no such folder")
    name, revision = match.groups()
    if revision and _COMMIT.fullmatch(revision):
        return Member(name, revision)
    known = [each for pair in PAIRS.values() for each in pair.members if each.model == name]
    if known and not revision:
        return Member(name, known[0].revision, mode_token=known[0].mode_token)
    return Member(name, _remembered([name, revision], lambda: _hub_revision(name, revision)))


def fetch(member: Member) -> Path:
    """The folder that holds the member's checkpoint, downloaded if need be."""
    if _COMMIT.fullmatch(member.revision):
        return _download(member)
    folder = Path(member.model)
    if not folder.is_dir():
        raise ModelUnavailable(member.model, "there is no such folder")
    if _folder_revision(folder) != member.revision:
        raise ModelUnavailable(member.model, "the folder's files have changed since it was chosen")
    return folder


def revisions_folder() -> Path:
    """Holds the revision that each name or folder was pinned to."""
    return cache_dir() / "revisions"


def _download(member: Member) -> Path:
    from huggingface_hub import snapshot_download

    def download(*suffixes: str) -> Path:
        folder = snapshot_download(
            member.model,
            revision=member.revision,
            allow_patterns=[f"*{suffix}" for suffix in suffixes],
            ignore_patterns=[f"{prefix}*" for prefix in _OTHER_FORMATS],
            tqdm_class=bar_class(),
        )
        return Path(folder)

    with _downloading, _progress_on_terminal_only(), _hub_errors(member.model):
        folder = download(*_SMALL_FILES, ".safetensors")
        return folder if any(folder.glob("*.safetensors")) else download("pytorch_model*.bin")


@contextmanager
def _progress_on_terminal_only() -> Iterator[None]:
    from huggingface_hub.utils.tqdm import (
        are_progress_bars_disabled,
        disable_progress_bars,
        enable_progress_bars,
    )

    if are_progress_bars_disabled() or (sys.stderr is not None and sys.stderr.isatty()):
        yield
        return
    disable_progress_bars()
    try:
        yield
    finally:
        enable_progress_bars()


def _hub_revision(name: str, revision: str | None) -> str:
    from huggingface_hub import hf_hub_download

    with _hub_errors(name):
        return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name


@contextmanager
def _hub_errors(model: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        from huggingface_hub import is_offline_mode

        if is_offline_mode():
            cause = f"it is not in {cache_dir()}, and HF_HUB_OFFLINE forbids a download"
        else:
            cause = f"the download failed ({cause_of(error.__cause__ or error)})"
        raise ModelUnavailable(model, cause) from error


def _folder_revision(folder: Path) -> str:
    if not (folder / "config.json").is_file():
        raise ModelUnavailable(str(folder), "the folder has no config.json")
    suffixes = (*_SMALL_FILES, ".safetensors", ".bin")
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))
    files = {
        name: folder / name
        for name in names
        if name.endswith(suffixes) and not name.startswith((".", *_OTHER_FORMATS))
    }

    def contents() -> str:
        hashes = {}
        for name, path in files.items():
            with path.open("rb") as file:
                hashes[name] = hashlib.file_digest(file, "sha256").hexdigest()
        return digest(hashes)

    return _remembered([version_of(path) for path in files.values()], contents)


def _remembered(key: object, resolve: Callable[[], str]) -> str:
    """Ask the hub, or hash the weights, only once."""
    note = revisions_folder() / digest(key)
    if note.is_file() and (noted := note.read_bytes()).isalnum():
        return noted.decode()
    revision = resolve()
    remember(note, revision.encode())
    return revision
