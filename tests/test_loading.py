"""Choosing and loading engines. The GPU here is the CPU, made to fail as CUDA does."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from p3fusion import P3Embedder, P3Error
from p3fusion.embedding.encoders import loading, torch_engine
from p3fusion.embedding.encoders.reference import PooledLayers
from p3fusion.fusion.vectors import fidelity
from p3fusion_chroma import open_index

TEXTS = [f"def scale_{n}(value):\n    return value {'* 2 ' * n}" for n in range(8)]
FULL = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 96.00 MiB.\nSee the docs")
NO_KERNELS = RuntimeError("CUDA error: no kernel image is available for execution on the device")


class Gpu:
    def __init__(self):
        self.on_load = self.on_run = None
        self.batches = 0


pytestmark = pytest.mark.usefixtures("forget_models")


@pytest.fixture
def gpu(monkeypatch):
    gpu, forward = Gpu(), PooledLayers.forward

    def to(model, device, _):
        model.on_gpu = device == "cuda"
        if model.on_gpu and gpu.on_load:
            raise gpu.on_load
        return model

    def run(model, *inputs):
        if model.on_gpu and gpu.on_run:
            raise gpu.on_run
        gpu.batches += model.on_gpu
        return forward(model, *inputs)

    on_cpu = SimpleNamespace(
        inference_mode=torch.inference_mode,
        cat=torch.cat,
        as_tensor=lambda rows, device: torch.as_tensor(rows),
    )
    monkeypatch.setattr(loading, "_has_cuda", lambda: True)
    monkeypatch.setattr(PooledLayers, "to", to)
    monkeypatch.setattr(PooledLayers, "forward", run)
    monkeypatch.setattr(torch_engine, "torch", on_cpu)
    return gpu


@pytest.mark.parametrize("engine", ["auto", "torch"])
@pytest.mark.parametrize(("moment", "error"), [("on_load", FULL), ("on_run", NO_KERNELS)])
def test_a_gpu_that_cannot_start_leaves_the_work_to_the_cpu(
    tiny_models, gpu, caplog, engine, moment, error
):
    setattr(gpu, moment, error)
    found = P3Embedder(models=tiny_models, engine=engine).embed_documents(TEXTS)
    on_cpu = P3Embedder(models=tiny_models, engine=engine, device="cpu")
    np.testing.assert_allclose(found, on_cpu.embed_documents(TEXTS), atol=1e-6)
    assert f"goes on with the CPU, since the GPU failed: {str(error)[:18]}" in caplog.text


def test_a_gpu_that_fills_in_mid_run_is_given_up_once(tiny_models, gpu, caplog):
    embedder = P3Embedder(models=tiny_models)
    before = embedder.embed_documents(TEXTS)
    assert gpu.batches == 2
    assert "goes on with the CPU" not in caplog.text
    gpu.on_run = FULL
    assert fidelity(embedder.embed_documents(TEXTS), before) > 0.99
    gpu.on_run = None
    embedder.embed_documents(TEXTS)
    assert gpu.batches == 2
    assert caplog.text.count("goes on with the CPU") == len(tiny_models)


def test_an_ingest_ends_well_on_a_full_gpu(tiny_models, gpu, tmp_path):
    gpu.on_run = FULL
    for number, text in enumerate(TEXTS):
        (tmp_path / f"{number}.py").write_text(text)
    with open_index(tmp_path, models=tiny_models) as index:
        assert index.ingest().embedded == len(TEXTS)


def test_a_gpu_that_was_asked_for_by_name_fails_clearly(tiny_models, gpu):
    gpu.on_run = FULL
    with pytest.raises(P3Error, match='device "cuda" cannot be used: CUDA out of memory'):
        P3Embedder(models=tiny_models, device="cuda").embed_documents(TEXTS)


def test_a_slow_load_holds_up_no_other_model_and_happens_once(tiny_models, monkeypatch):
    started, finish, loads, on_onnx = threading.Event(), threading.Event(), [], loading._on_onnx

    def load(member, runtime):
        if member == slow.settings.members[0]:
            loads.append(member)
            started.set()
            assert finish.wait(60)
        return on_onnx(member, runtime)

    monkeypatch.setattr(loading, "_on_onnx", load)
    slow, other = P3Embedder(models=tiny_models), P3Embedder(models=[tiny_models[1]] * 2)
    with ThreadPoolExecutor(3) as pool:
        waiting = [pool.submit(slow.embed_queries, TEXTS) for _ in range(2)]
        try:
            assert started.wait(30)
            assert len(pool.submit(other.embed_queries, TEXTS).result(30)) == len(TEXTS)
        finally:
            finish.set()
        assert [len(each.result()) for each in waiting] == [len(TEXTS)] * 2
    assert len(loads) == 1
