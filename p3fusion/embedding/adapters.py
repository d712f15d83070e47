"""What training changed in a member: a low-rank addition to each of its linear layers."""

import io
import zipfile
from dataclasses import dataclass
from typing import Self

import numpy as np

from p3fusion.errors import P3Error
from p3fusion.fusion.vectors import Vectors


@dataclass(frozen=True)
class Adapter:
    """By a layer's name, the factors (up, down) whose product is added to its weights."""

    factors: dict[str, tuple[Vectors, Vectors]]

    def then(self, later: "Adapter") -> "Adapter":
        """Both additions as one, for a member that was trained twice."""
        return Adapter(
            {
                name: (
                    np.hstack([up, later.factors[name][0]]),
                    np.vstack([down, later.factors[name][1]]),
                )
                for name, (up, down) in self.factors.items()
            }
        )

    def to_bytes(self) -> bytes:
        arrays = {
            f"{name}.{side}": factor.astype(np.float16)
            for name, factors in self.factors.items()
            for side, factor in zip(("up", "down"), factors, strict=True)
        }
        file = io.BytesIO()
        np.savez(file, allow_pickle=False, **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as file:
                arrays = {name: file[name].astype(np.float32) for name in file.files}
            layers = dict.fromkeys(name.rpartition(".")[0] for name in arrays)
            return cls({name: (arrays[f"{name}.up"], arrays[f"{name}.down"]) for name in layers})
        except (zipfile.BadZipFile, KeyError, ValueError) as error:
            raise P3Error(f"the adapter is damaged or is not one ({error}).") from error
