"""The CPU engine: one unpadded window at a time on each core, over one copy of the weights."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

from p3fusion.embedding.encoders.recipe import Window
from p3fusion.fusion.vectors import Vectors

INPUT = "ids"
PROBE = "probe.onnx"
PROBE_WIDTH = 64


class OnnxEngine:
    def __init__(self, graph: Path, threads: int | None = None) -> None:
        self._session = open_session(graph)
        self._threads = threads

    def __call__(self, windows: Sequence[Window]) -> Vectors:
        if len(windows) == 1:
            # A query does not queue behind an ingest in the same process.
            return self._run(windows[0])
        return np.concatenate(list(_workers(self._threads).map(self._run, windows)))

    def _run(self, window: Window) -> Vectors:
        pooled: Vectors = self._session.run(None, {INPUT: np.array([window], dtype=np.int64)})[0]
        return pooled


def open_session(graph: Path) -> onnxruntime.InferenceSession:
    # For a program that had started ONNX Runtime before it imported p3fusion.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    # A plan is kept for every input shape, and nearly every window has a new one.
    options.enable_mem_pattern = False
    if _saturates(graph.with_name(PROBE), options):
        # Unsigned weights are exact there, but would run at half the speed where VNNI is present.
        options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(
        graph,
        options,
        providers=["CPUExecutionProvider"],
        # The fused kernel is ten times slower than the two that it replaces.
        disabled_optimizers=["SkipLayerNormFusion"],
    )


def _saturates(probe: Path, options: onnxruntime.SessionOptions) -> bool:
    """Whether this processor clips its sums, with the largest weights that a copy can hold.

    x86 without VNNI does with those of version 0.2 and earlier, whose probes are 127 throughout.
    """
    session = onnxruntime.InferenceSession(probe, options, providers=["CPUExecutionProvider"])
    ones = np.ones((PROBE_WIDTH, PROBE_WIDTH), dtype=np.uint8)
    least, most = (session.run(None, {INPUT: ones * each})[0] for each in (1, 255))
    return bool((most != 255 * least).any())


@cache
def _workers(threads: int | None) -> ThreadPoolExecutor:
    """One pool for all models and callers, so that the cores are never oversubscribed."""
    from joblib import cpu_count

    return ThreadPoolExecutor(threads or cpu_count(), thread_name_prefix="p3fusion")


if hasattr(os, "register_at_fork"):
    # A pool's threads do not survive a fork.
    os.register_at_fork(after_in_child=_workers.cache_clear)
