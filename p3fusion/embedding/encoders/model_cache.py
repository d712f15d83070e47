"""The cache of converted models: each made once, whole or not at all, and again if damaged."""

import logging
import os
import pickle
import shutil
import sys
import uuid
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

from p3fusion.embedding.cache import CACHE_VARIABLE, cache_dir, digest
from p3fusion.embedding.checkpoints import ModelUnavailable, fetch
from p3fusion.embedding.encoders.checksums import flush_to_disk
from p3fusion.embedding.encoders.converted import Converted, damaged_part
from p3fusion.embedding.pairs import Member
from p3fusion.errors import P3Error

# Raised when older copies can no longer be used, so that they are made again.
_CONVERTER_VERSION = 1
_CONVERTER_ENVIRONMENT = {
    # Large pages that are kept once freed: page faults otherwise take a fifth of the time.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.trim_threshold=268435456"
    ":glibc.malloc.mmap_threshold=33554432",
    # Two converters run at once, so neither may spin on the other's core.
    "OMP_WAIT_POLICY": "passive",
    "OPENBLAS_NUM_THREADS": "1",
}

_log = logging.getLogger("p3fusion")


def converted(member: Member, precision: str | None = None) -> Converted:
    """The member's converted copy, made now if the cache has no whole one.

    Naming the precision that will run makes the check quick: see `damaged_part`.
    """
    folder = converted_folder(member)
    if damaged := damaged_part(folder, precision):
        try:
            _convert(member, folder, precision)
        except OSError as error:
            raise P3Error(
                f'the model "{member.model}" is not ready: {damaged} is missing or damaged, and '
                f"cannot be written ({error.strerror}).\nRun `p3fusion prepare` for this pair, or "
                f"set {CACHE_VARIABLE} to a folder that can be written."
            ) from error
        except ModelUnavailable as error:
            if not folder.exists():
                raise
            cause = f"{damaged} is missing or damaged, and {error.args[-1]}"
            raise ModelUnavailable(member.model, cause) from error
    return Converted.read(folder)


def converted_folder(member: Member) -> Path:
    return cache_dir() / "models" / digest([member.fingerprint, _CONVERTER_VERSION])


def _convert(member: Member, folder: Path, precision: str | None) -> None:
    from filelock import FileLock

    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        damaged = damaged_part(folder, precision)
        if damaged is None:
            return
        if folder.exists():
            _log.warning("%s is missing or damaged.", damaged)
        for abandoned in folder.parent.glob(f"{folder.name}.draft-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        # A name of its own, since the converter of a killed process may still be writing.
        draft = folder.with_suffix(f".draft-{uuid.uuid4().hex}")
        draft.mkdir()
        try:
            _run_converter(member, draft)
            Converted.read(draft).record_checksums()
            flush_to_disk(draft)
            shutil.rmtree(folder, ignore_errors=True)
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _run_converter(member: Member, folder: Path) -> None:
    # -P keeps the working directory, which is the user's code, off the import path.
    command = [sys.executable, "-P", "-m", "p3fusion.embedding.encoders.converter_process"]
    environment = _CONVERTER_ENVIRONMENT | os.environ
    # It starts first, so that it imports torch during the download.
    with Popen(command, stdin=PIPE, stdout=DEVNULL, stderr=PIPE, env=environment) as converter:
        try:
            job = pickle.dumps((member, fetch(member), folder))
            _log.info("Converting %s for this and all later runs.", member.model)
            _, errors = converter.communicate(job)
        finally:
            converter.kill()
    if converter.returncode < 0:
        raise ModelUnavailable(member.model, f"its conversion got signal {-converter.returncode}")
    if converter.returncode:
        last_line = errors.decode(errors="replace").strip().rpartition("\n")[2]
        raise ModelUnavailable(member.model, last_line)
