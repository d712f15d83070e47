"""A pair in one file: its members, with the adapters and the calibration that they need."""

import io
import json
import os
import zipfile
from pathlib import Path

from p3fusion.embedding import artifacts
from p3fusion.embedding.cache import write_whole
from p3fusion.embedding.pairs import Pair
from p3fusion.errors import P3Error, cause_of

SUFFIX = ".p3pair"
_DESCRIPTION = "pair.json"
# Forty times what two base-size members need.
_MAX_BYTES = 500_000_000


def is_pair_file(pair: str | os.PathLike[str]) -> bool:
    return isinstance(pair, os.PathLike) or pair.endswith(SUFFIX) or Path(pair).is_file()


def write_pair(pair: Pair, path: str | os.PathLike[str]) -> None:
    entries = {f"{name}.npz": artifacts.read(name) for name in pair.artifacts}
    entries[_DESCRIPTION] = json.dumps(pair.to_dict(), indent=1).encode()
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in entries.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    write_whole(Path(path).expanduser(), file.getvalue())


def read_pair(path: str | os.PathLike[str]) -> Pair:
    """The pair in a file. Its adapters and calibration can then be found by their hashes."""
    try:
        with zipfile.ZipFile(Path(path).expanduser()) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _MAX_BYTES:
                raise ValueError(f"it unpacks to more than {_MAX_BYTES:,} bytes")
            pair = Pair.from_dict(json.loads(archive.read(_DESCRIPTION)))
            for name in pair.artifacts:
                if artifacts.add(archive.read(f"{name}.npz")) != name:
                    raise ValueError(f"{name}.npz does not match its hash")
            return pair
    except P3Error:
        raise
    except OSError as error:
        raise P3Error(f"the pair file {path} cannot be read: {error.strerror}.") from error
    # zipfile and its decompressors have no common exception.
    except Exception as error:
        raise P3Error(
            f"{path} is damaged or is not a pair file ({cause_of(error)}). "
            "`p3fusion train` writes one."
        ) from error
