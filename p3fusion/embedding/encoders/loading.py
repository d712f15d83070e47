"""Chooses each member's engine, and loads it once per process."""

import logging
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache

from p3fusion.embedding.checkpoints import ModelUnavailable, fetch
from p3fusion.embedding.encoders.converted import TOKENIZER, converted, converted_folder, graph_name
from p3fusion.embedding.encoders.encoder import Encoder
from p3fusion.embedding.encoders.recipe import Windower
from p3fusion.embedding.options import Runtime
from p3fusion.embedding.pairs import Member, Role
from p3fusion.embedding.settings import Settings
from p3fusion.errors import P3Error

# Pairs that stay loaded. Chroma rebuilds its embedding function for every call.
_KEPT_PAIRS = 8

_loading = threading.Lock()
# transformers patches its own classes while it loads. Two loads at once can leave them patched,
# and every later model in the process with untied, random weights.
_loading_on_torch = threading.Lock()
_log = logging.getLogger("p3fusion")


def load_pair(settings: Settings, role: Role) -> tuple[Encoder, Encoder]:
    with _loading:
        return _load_pair(settings.members, settings.runtime, _torch_device(settings.runtime, role))


def load_encoder(member: Member, runtime: Runtime) -> Encoder:
    """One model on its own."""
    return _load(member, runtime, _torch_device(runtime, "document"))


@lru_cache(maxsize=_KEPT_PAIRS)
def _load_pair(
    members: tuple[Member, Member], runtime: Runtime, device: str | None
) -> tuple[Encoder, Encoder]:
    with ThreadPoolExecutor(2) as loaders:
        first, second = loaders.map(lambda member: _load(member, runtime, device), members)
    if first.width != second.width:
        raise P3Error(
            f'"{members[0].model}" gives vectors of width {first.width} and "{members[1].model}" '
            f"of width {second.width}. Choose two models of the same width."
        )
    return first, second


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


def _load(member: Member, runtime: Runtime, device: str | None) -> Encoder:
    if device:
        try:
            return _on_torch(member, runtime, device)
        except ModelUnavailable:
            # Offline, a prepared folder holds the converted copy but not the checkpoint.
            if runtime.needs_torch or not converted_folder(member).exists():
                raise
    from tokenizers import Tokenizer

    from p3fusion.embedding.encoders.onnx_engine import OnnxEngine

    copy = converted(member)
    precision = runtime.precision
    if precision == "auto":
        precision = "int8" if "int8" in copy.fidelities else "fp32"
    if precision not in copy.fidelities:
        problem = copy.problem or "8 bits change its vectors too much"
        if runtime.needs_onnx:
            raise P3Error(
                f'"{member.model}" cannot run in {precision} on ONNX Runtime: {problem}. '
                "Leave the engine and the precision on auto."
            )
        _log.warning("%s runs on torch, which is slower: %s.", member.model, problem)
        return _on_torch(member, runtime, "cpu")
    windower = Windower(copy.recipe, Tokenizer.from_file(str(copy.folder / TOKENIZER)))
    return Encoder(windower, OnnxEngine(copy.folder / graph_name(precision), runtime.threads))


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
