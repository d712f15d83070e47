"""The cache of converted models: each made once, whole or not at all, and usable on any CPU."""

import json
import logging
import pickle
import shutil
import subprocess
import sys
import uuid
from dataclasses import dataclass
from pathlib import Path

from p3fusion.embedding.cache import CACHE_VARIABLE, cache_dir, digest
from p3fusion.embedding.checkpoints import ModelUnavailable, fetch
from p3fusion.embedding.encoders.recipe import Recipe
from p3fusion.embedding.pairs import Member
from p3fusion.errors import P3Error

MANIFEST = "manifest.json"
TOKENIZER = "tokenizer.json"
# Raised when conversion changes, so that older copies are made again.
_CONVERTER = 1

_log = logging.getLogger("p3fusion")


def graph_name(precision: str) -> str:
    return f"{precision}.onnx"


def weights_name(precision: str) -> str:
    return f"{precision}.weights"


@dataclass(frozen=True)
class Converted:
    folder: Path
    recipe: Recipe
    fidelities: dict[str, float]
    """The precisions that passed their check, with their scores."""
    problem: str | None
    """Why none did, if none did."""


def converted(member: Member) -> Converted:
    """The member's converted copy, made now if the cache has no whole one."""
    folder = converted_folder(member)
    if missing := _missing_file(folder):
        try:
            _convert(member, folder)
        except OSError as error:
            raise P3Error(
                f'the model "{member.model}" is not ready: {missing} is missing or damaged, and '
                f"cannot be written ({error.strerror}).\nRun `p3fusion prepare` for this pair, or "
                f"set {CACHE_VARIABLE} to a folder that can be written."
            ) from error
        except ModelUnavailable as error:
            if not folder.exists():
                raise
            cause = f"{missing} is missing or damaged, and {error.args[-1]}"
            raise ModelUnavailable(member.model, cause) from error
    manifest = json.loads((folder / MANIFEST).read_bytes())
    recipe = Recipe(**manifest["recipe"])
    return Converted(folder, recipe, manifest["fidelities"], manifest["problem"])


def converted_folder(member: Member) -> Path:
    return cache_dir() / "models" / digest([member.fingerprint, _CONVERTER])


def _missing_file(folder: Path) -> Path | None:
    try:
        sizes: dict[str, int] = json.loads((folder / MANIFEST).read_bytes())["sizes"]
    except (OSError, ValueError):
        return folder / MANIFEST
    for name, size in sizes.items():
        if not (folder / name).is_file() or (folder / name).stat().st_size != size:
            return folder / name
    return None


def _convert(member: Member, folder: Path) -> None:
    from filelock import FileLock

    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if _missing_file(folder) is None:
            return
        checkpoint = fetch(member)
        _log.info("Converting %s for this and all later runs.", member.model)
        for abandoned in folder.parent.glob(f"{folder.name}.draft-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        # A name of its own, since the converter of a killed process may still be writing.
        draft = folder.with_suffix(f".draft-{uuid.uuid4().hex}")
        draft.mkdir()
        try:
            _run_converter(member, checkpoint, draft)
            shutil.rmtree(folder, ignore_errors=True)
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _run_converter(member: Member, checkpoint: Path, folder: Path) -> None:
    # -P keeps the working directory, which is the user's code, off the import path.
    command = [sys.executable, "-P", "-m", "p3fusion.embedding.encoders.convert"]
    job = pickle.dumps((member, checkpoint, folder))
    result = subprocess.run(command, input=job, capture_output=True, check=False)
    if result.returncode < 0:
        raise ModelUnavailable(member.model, f"its conversion got signal {-result.returncode}")
    if result.returncode:
        last_line = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ModelUnavailable(member.model, last_line)
