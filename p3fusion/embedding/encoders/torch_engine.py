"""The reference and GPU engine."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from p3fusion.embedding.encoders.encoder import DeviceFailed
from p3fusion.embedding.encoders.recipe import Window
from p3fusion.embedding.encoders.reference import Reference
from p3fusion.errors import P3Error, cause_of
from p3fusion.fusion.vectors import Vectors

_DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
# Tokens in a batch, with its padding. A CPU gains nothing from large batches.
_CPU_TOKENS = 1024
_GPU_TOKENS = 32_768
# The share of those that may be padding: about what it costs to start one more batch.
_PADDING_SHARE = 1 / 32
# All but cuDNN's, which builds a plan for each new shape, and nearly every batch has one.
_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
# torch spreads one batch over the whole device, and the choice of kernels is the whole process's.
_turn = threading.Lock()


class TorchEngine:
    def __init__(self, reference: Reference, device: str = "cpu", precision: str = "auto") -> None:
        on_cpu = device == "cpu"
        if precision == "auto":
            precision = "fp32" if on_cpu else "fp16"
        self._device = device
        with self._device_errors():
            self._model = reference.model.to(device, _DTYPES[precision])
        self._padding = reference.padding
        self._tokens = _CPU_TOKENS if on_cpu else _GPU_TOKENS

    def __call__(self, windows: Sequence[Window]) -> Vectors:
        """Copies to the device once and back once, so that no batch waits for a copy."""
        lengths = [len(window) for window in windows]
        filled = np.arange(lengths[0]) < np.array(lengths)[:, None]
        padded = np.full(filled.shape, self._padding, np.int32)
        padded[filled] = np.fromiter(chain.from_iterable(windows), np.int32, sum(lengths))
        with self._device_errors(), torch.inference_mode():
            ids, mask = (torch.as_tensor(each, device=self._device) for each in (padded, filled))
            places = ((rows, slice(lengths[rows.start])) for rows in batches(lengths, self._tokens))
            found = [self._run(ids[place], mask[place]) for place in places]
            pooled: Vectors = torch.cat(found).float().cpu().numpy()
        if not np.isfinite(pooled).all():
            raise P3Error('the model overflowed at this precision. Use precision "fp32".')
        return pooled

    def _run(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        with _turn, sdpa_kernel(_KERNELS):
            pooled: torch.Tensor = self._model(ids.long(), mask.long())
        return pooled

    @contextmanager
    def _device_errors(self) -> Iterator[None]:
        try:
            yield
        # Every CUDA fault is a RuntimeError, and a build without CUDA asserts.
        except (AssertionError, RuntimeError) as error:
            if self._device == "cpu":
                raise
            raise DeviceFailed(self._device, cause_of(error)) from error


def batches(longest_first: Sequence[int], tokens: int) -> Iterator[slice]:
    """Runs of windows that fit in `tokens` once padded, and need next to no padding."""
    start = padding = 0
    for end, length in enumerate(longest_first[1:], 1):
        width = longest_first[start]
        padding += width - length
        if (end + 1 - start) * width > tokens or padding > _PADDING_SHARE * tokens:
            yield slice(start, end)
            start, padding = end, 0
    yield slice(start, len(longest_first))
