"""Chooses each member's engine, and loads it once per process."""

import logging
import shutil
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache

from p3fusion.embedding.checkpoints import ModelUnavailable, fetch
from p3fusion.embedding.encoders.encoder import DeviceFailed, Encoder, Engine
from p3fusion.embedding.encoders.model_cache import converted, converted_folder
from p3fusion.embedding.encoders.recipe import Window
from p3fusion.embedding.options import Runtime
from p3fusion.embedding.pairs import Member, Role
from p3fusion.embedding.settings import Settings
from p3fusion.errors import P3Error
from p3fusion.fusion.vectors import Vectors

# Pairs that stay loaded. Chroma rebuilds its embedding function for every call.
_KEPT_PAIRS = 8

# One for each model and engine, so that a download or a conversion holds up no other.
_loading: dict[tuple[Member, Runtime, str | None], threading.Lock] = {}
# transformers patches its own classes while it loads. Two loads at once can leave them patched,
# and every later model in the process with untied, random weights.
_loading_on_torch = threading.Lock()
_log = logging.getLogger("p3fusion")


def load_pair(settings: Settings, role: Role) -> tuple[Encoder, Encoder]:
    return _load_pair(settings.members, settings.runtime, _torch_device(settings.runtime, role))


def load_encoder(member: Member, runtime: Runtime, role: Role = "document") -> Encoder:
    """One model on its own."""
    return _load_once(member, runtime, _torch_device(runtime, role))


@lru_cache(maxsize=_KEPT_PAIRS)
def _load_pair(
    members: tuple[Member, Member], runtime: Runtime, device: str | None
) -> tuple[Encoder, Encoder]:
    with ThreadPoolExecutor(2) as loaders:
        first, second = loaders.map(lambda member: _load_once(member, runtime, device), members)
    if first.width != second.width:
        raise P3Error(
            f'"{members[0].model}" gives vectors of width {first.width} and "{members[1].model}" '
            f"of width {second.width}. Choose two models of the same width."
        )
    return first, second


def runs_on_gpu(settings: Settings) -> bool:
    """Whether documents are sent to one."""
    return _torch_device(settings.runtime, "document") not in (None, "cpu")


def _torch_device(runtime: Runtime, role: Role) -> str | None:
    """Where torch should run, or None for the CPU engine."""
    if runtime.device != "auto":
        return runtime.device if runtime.needs_torch else None
    if runtime.needs_torch:
        return "cuda" if _has_cuda() else "cpu"
    # A query is answered on the CPU long before torch has been imported.
    return "cuda" if role == "document" and not runtime.needs_onnx and _has_cuda() else None


@cache
def _has_cuda() -> bool:
    if shutil.which("nvidia-smi") is None:
        return False
    import torch

    return torch.cuda.is_available()


def _load_once(member: Member, runtime: Runtime, device: str | None) -> Encoder:
    with _loading.setdefault((member, runtime, device), threading.Lock()):
        return _load(member, runtime, device)


@lru_cache(maxsize=2 * _KEPT_PAIRS)
def _load(member: Member, runtime: Runtime, device: str | None) -> Encoder:
    if device is None:
        return _on_onnx(member, runtime)
    if runtime.device != "auto" or device == "cpu":
        return _on_torch(member, runtime, device)
    try:
        on_gpu = _on_torch(member, runtime, device)
    except DeviceFailed as failure:
        _report(member, failure)
    except ModelUnavailable:
        # Offline, a prepared folder holds the converted copy but not the checkpoint.
        if runtime.needs_torch or not converted_folder(member).exists():
            raise
    else:
        return Encoder(on_gpu.windower, _GpuThenCpu(member, runtime, on_gpu.engine))
    return _on_cpu(member, runtime)


class _GpuThenCpu:
    """The engine for a GPU that nobody asked for by name: once it fails, the CPU takes over."""

    def __init__(self, member: Member, runtime: Runtime, gpu: Engine) -> None:
        self._member = member
        self._runtime = runtime
        self._gpu: Engine | None = gpu

    def __call__(self, windows: Sequence[Window]) -> Vectors:
        try:
            if gpu := self._gpu:
                return gpu(windows)
        except DeviceFailed as failure:
            # Batches that were under way fail too.
            if self._gpu:
                self._gpu = None
                _report(self._member, failure)
        return _on_cpu(self._member, self._runtime).engine(windows)


def _report(member: Member, failure: DeviceFailed) -> None:
    _log.warning("%s goes on with the CPU, since the GPU failed: %s.", member.model, failure.cause)


def _on_cpu(member: Member, runtime: Runtime) -> Encoder:
    return _load_once(member, runtime, "cpu" if runtime.needs_torch else None)


def _on_onnx(member: Member, runtime: Runtime) -> Encoder:
    copy = converted(member, runtime.precision)
    precision = copy.precision_for(runtime.precision)
    if precision in copy.fidelities:
        return copy.encoder(precision, runtime.threads)
    problem = copy.problem or "8 bits change its vectors too much"
    if runtime.needs_onnx:
        raise P3Error(
            f'"{member.model}" cannot run in {precision} on ONNX Runtime: {problem}. '
            "Leave the engine and the precision on auto."
        )
    _log.warning("%s runs on torch, which is slower: %s.", member.model, problem)
    return _on_torch(member, runtime, "cpu")


def _on_torch(member: Member, runtime: Runtime, device: str) -> Encoder:
    checkpoint = fetch(member)
    with _loading_on_torch:
        import torch

        from p3fusion.embedding.encoders.reference import load_reference
        from p3fusion.embedding.encoders.torch_engine import TorchEngine

        if runtime.threads:
            torch.set_num_threads(runtime.threads)
        reference = load_reference(member, checkpoint)
        return Encoder(reference.windower, TorchEngine(reference, device, runtime.precision))
