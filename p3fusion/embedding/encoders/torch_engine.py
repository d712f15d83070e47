"""The reference and GPU engine."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch

from p3fusion.embedding.encoders.encoder import DeviceFailed
from p3fusion.embedding.encoders.recipe import Window
from p3fusion.embedding.encoders.reference import Reference
from p3fusion.errors import P3Error, cause_of
from p3fusion.fusion.vectors import Vectors

_DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
# Padded tokens in a batch. A CPU gains nothing from large ones, and pays for their padding.
_CPU_BUDGET = 1024
_GPU_BUDGET = 16_384


class TorchEngine:
    def __init__(self, reference: Reference, device: str = "cpu", precision: str = "auto") -> None:
        on_cpu = device == "cpu"
        if precision == "auto":
            precision = "fp32" if on_cpu else "fp16"
        self._device = device
        with self._device_errors():
            self._model = reference.model.to(device, _DTYPES[precision])
        self._padding = reference.padding
        self._budget = _CPU_BUDGET if on_cpu else _GPU_BUDGET
        # torch already spreads one batch over the whole device.
        self._turn = threading.Lock()

    def __call__(self, windows: Sequence[Window]) -> Vectors:
        pooled: Vectors = np.concatenate([self._run(batch) for batch in self._batches(windows)])
        if not np.isfinite(pooled).all():
            raise P3Error('the model overflowed at this precision. Use precision "fp32".')
        return pooled

    def _batches(self, longest_first: Sequence[Window]) -> Iterator[Sequence[Window]]:
        start = 0
        while start < len(longest_first):
            size = max(1, self._budget // len(longest_first[start]))
            yield longest_first[start : start + size]
            start += size

    def _run(self, batch: Sequence[Window]) -> Vectors:
        longest = len(batch[0])
        ids = [window + [self._padding] * (longest - len(window)) for window in batch]
        mask = [[1] * len(window) + [0] * (longest - len(window)) for window in batch]
        with self._turn, self._device_errors(), torch.inference_mode():
            pooled = self._model(*(torch.tensor(rows, device=self._device) for rows in (ids, mask)))
            vectors: Vectors = pooled.float().cpu().numpy()
        return vectors

    @contextmanager
    def _device_errors(self) -> Iterator[None]:
        try:
            yield
        # Every CUDA fault is a RuntimeError, and a build without CUDA asserts.
        except (AssertionError, RuntimeError) as error:
            if self._device == "cpu":
                raise
            raise DeviceFailed(self._device, cause_of(error)) from error
