"""The fusion in a form that has gradients, and the loss that training lowers."""

from dataclasses import replace
from functools import reduce

import torch
from torch.nn.functional import cross_entropy, normalize

from p3fusion.fusion.calibration import Calibration

# The cube root has no finite slope at zero.
_SMOOTHING = 1e-12


def smooth_consensus(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    cubes = a**3 + b**3
    return cubes * (cubes * cubes + _SMOOTHING) ** (-1 / 3)


def across_layers(layers: torch.Tensor) -> torch.Tensor:
    """One member's (n, layers, d) vectors as (n, d) unit vectors."""
    return normalize(reduce(smooth_consensus, normalize(layers, dim=-1).unbind(1)))


class LearningFusion(torch.nn.Module):
    """A calibration whose centres, maps and weights learn, and the consensus after it."""

    offset: torch.Tensor
    scales: torch.Tensor

    def __init__(self, start: Calibration) -> None:
        super().__init__()
        self._start = start
        self.centres = torch.nn.Parameter(torch.tensor(start.centres).float())
        self.maps = torch.nn.Parameter(torch.tensor(start.maps).float())
        self.weights = torch.nn.Parameter(torch.tensor(start.weights).float())
        self.register_buffer("offset", torch.tensor(start.offset).float())

    def forward(self, first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
        aligned = (torch.stack([first, second]) - self.centres[:, None]) @ self.maps + self.offset
        return normalize(smooth_consensus(*(self.weights[:, None, None] * aligned)))

    def calibration(self) -> Calibration:
        learnt = self.centres, self.maps, self.weights
        centres, maps, weights = (each.numpy(force=True) for each in learnt)
        return replace(self._start, centres=centres, maps=maps, weights=weights)


def contrast(
    queries: torch.Tensor, code: torch.Tensor, answers: torch.Tensor, sharpness: float
) -> torch.Tensor:
    """InfoNCE: how poorly each query picks out the row of `code` that `answers` names.

    Cosines are counted in their own standard deviations, so one sharpness suits every model and
    calibration, however close together it puts them.
    """
    cosines = queries @ code.T
    spread = (cosines.var(dim=1, correction=0).mean() + _SMOOTHING).sqrt()
    return cross_entropy(cosines * sharpness / spread, answers)
