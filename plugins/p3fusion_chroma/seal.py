"""A note of how embedded Chroma's files were left, to tell later who else has touched them."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from p3fusion.embedding.cache import write_whole
from p3fusion_chroma.files import Files


@dataclass(frozen=True)
class Seal:
    """Read and written only under the store's lock.

    `generation` is new after every write, and `visitor` names the client that opened Chroma last.
    `busy` is set while Chroma may be rewriting its graph, so it outlives a kill. `suspect` lasts
    from a change that another program made until the collection has been checked.
    """

    files: Files = field(default_factory=Files)
    generation: str = ""
    visitor: str = ""
    busy: bool = False
    suspect: bool = False

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            fields = json.loads(path.read_bytes())
            return cls(**{**fields, "files": Files(**fields["files"])})
        except (FileNotFoundError, ValueError):
            return cls()

    def write(self, path: Path) -> None:
        write_whole(path, json.dumps(asdict(self)).encode())
