"""Putting two members in one coordinate system, so that their agreement means something.

Fitting needs no relevance label. `training.calibrating` decides whether a fit is kept.
"""

import io
import zipfile
from dataclasses import dataclass
from typing import Self

import numpy as np

from p3fusion.errors import P3Error
from p3fusion.fusion.vectors import Members, Vectors, unit_rows

# Added to each eigenvalue, in units of their mean. Stronger whitening costs accuracy.
_SHRINKAGE = 3
# The shared offset's length, where a centred vector's is 1. Around zero the cube distorts both
# members, and normalising a centred vector changes its model's ranking; both cost accuracy.
# A longer offset gains little more, and crowds all cosines towards 1.
_OFFSET = 3


@dataclass(frozen=True)
class Calibration:
    """For each member a centre, a linear map and a weight; and an offset that both share."""

    members_fingerprint: str
    centres: Vectors
    maps: Vectors
    weights: Vectors
    offset: Vectors

    def align(self, members: Members) -> Members:
        first, second = (
            weight * ((unit_rows(vectors) - centre) @ matrix + self.offset)
            for vectors, centre, matrix, weight in zip(
                members, self.centres, self.maps, self.weights, strict=True
            )
        )
        return first, second

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez(
            file,
            members_fingerprint=self.members_fingerprint,
            centres=self.centres.astype(np.float32),
            maps=self.maps.astype(np.float16),
            weights=self.weights.astype(np.float32),
            offset=self.offset.astype(np.float32),
        )
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        names = ("centres", "maps", "weights", "offset")
        try:
            with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as file:
                arrays = [file[name].astype(np.float32) for name in names]
                fingerprint = str(file["members_fingerprint"])
            width = arrays[-1].size
            shapes = [(2, width), (2, width, width), (2,), (width,)]
            if [a.shape for a in arrays] != shapes or not all(np.isfinite(a).all() for a in arrays):
                raise ValueError("its arrays do not fit together")
            return cls(fingerprint, *arrays)
        except (zipfile.BadZipFile, KeyError, ValueError) as error:
            raise P3Error(
                f"the calibration file is damaged or is not one ({error}). "
                "`p3fusion calibrate --output FILE` writes one."
            ) from error


def fit(fingerprint: str, documents: Members, comments: Members, functions: Members) -> Calibration:
    """Centre, whiten and align two members, at equal weights.

    Row i of `comments` is the doc comment, embedded as a query, of row i of `functions`.
    """
    centres, maps, clouds = [], [], []
    for vectors in zip(documents, comments, functions, strict=True):
        chunks, asked, answers = map(unit_rows, vectors)
        code = np.vstack([chunks, answers])
        # Directions along which a comment strays from its own function say little about a match.
        whitener = _whitener(asked - answers)
        cloud = np.vstack([code - code.mean(axis=0), asked - asked.mean(axis=0)]) @ whitener
        spread = np.sqrt((cloud**2).sum(axis=1).mean()) or 1
        centres.append(code.mean(axis=0))
        maps.append(whitener / spread)
        clouds.append(cloud)
    maps[1] = maps[1] @ procrustes(clouds[1], clouds[0])
    width = len(centres[0])
    offset = np.full(width, _OFFSET / np.sqrt(width))
    return Calibration(fingerprint, np.stack(centres), np.stack(maps), np.ones(2), offset)


def member_alone(fingerprint: str, member: int, width: int) -> Calibration:
    """The calibration under which the consensus is exactly one member."""
    unchanged = np.stack([np.eye(width)] * 2)
    weights = np.eye(2)[member]
    return Calibration(fingerprint, np.zeros((2, width)), unchanged, weights, np.zeros(width))


def procrustes(source: Vectors, target: Vectors) -> Vectors:
    """The orthogonal matrix that brings `source @ matrix` closest to `target`."""
    left, _, right = np.linalg.svd(source.T @ target)
    rotation: Vectors = left @ right
    return rotation


def _whitener(rows: Vectors) -> Vectors:
    values, directions = np.linalg.eigh(np.cov(rows, rowvar=False))
    relative = values / (values.mean() or 1)
    whitener: Vectors = (directions * (1 + relative / _SHRINKAGE) ** -0.5) @ directions.T
    return whitener.astype(np.float32)
