"""Both engines against computations that share no code with them."""

import inspect
import json
import shutil
import statistics
from dataclasses import replace

import numpy as np
import onnx_ir as ir
import pytest
import torch
from independent import pooled_by_transformers
from sentence_transformers import SentenceTransformer

from p3fusion import P3Embedder, P3Error, Runtime, Settings, consensus
from p3fusion.embedding.checkpoints import fetch
from p3fusion.embedding.encoders import convert
from p3fusion.embedding.encoders.model_cache import converted
from p3fusion.fusion import unit_rows
from p3fusion.fusion.vectors import fidelity

TEXTS = ["def  add(a, b):\n\treturn a + b  # </s> <pad>", "", "while x:\n    x = step(x)\n" * 30]
FUNCTIONS = [
    inspect.getsource(function)[:1000]
    for _, function in inspect.getmembers(statistics, inspect.isfunction)
    if function.__module__ == "statistics"
][:24]


def running(embedder, **runtime):
    return P3Embedder.from_settings(embedder.settings.with_runtime(Runtime(**runtime)))


@pytest.mark.parametrize("engine", ["onnx", "torch"])
def test_plain_encoders_match_transformers(tiny_models, engine):
    found = P3Embedder(models=tiny_models, precision="fp32", engine=engine).embed_members(TEXTS)
    for vectors, folder, mode in zip(found, tiny_models, (False, True), strict=True):
        np.testing.assert_allclose(vectors, pooled_by_transformers(folder, TEXTS, mode), atol=1e-4)


@pytest.mark.parametrize("engine", ["onnx", "torch"])
def test_chosen_layers_match_transformers(tiny_models, engine):
    embedder = P3Embedder(models=tiny_models, layers=(0, [1, 2]), precision="fp32", engine=engine)
    first, second = embedder.embed_members(TEXTS)
    layers = [unit_rows(pooled_by_transformers(tiny_models[1], TEXTS, True, n)) for n in (1, 2)]
    np.testing.assert_allclose(
        first, pooled_by_transformers(tiny_models[0], TEXTS, False, 0), atol=1e-4
    )
    np.testing.assert_allclose(second**3, consensus(*layers) ** 3, atol=1e-5)


def test_a_member_keeps_no_layer_past_its_deepest(tiny_models):
    shallow, whole = (Settings.of(models=tiny_models, layers=n).members[0] for n in (0, None))
    for member, layers in ((whole, 2), (shallow, 0)):
        graph = ir.load(converted(member).folder / "fp32.onnx").graph
        assert [node.op_type for node in graph].count("Attention") == layers
    with pytest.raises(P3Error, match="has 2 layers, so there is no layer 3"):
        P3Embedder(models=tiny_models, layers=3, engine="torch").load()


def test_a_sentence_transformer_keeps_its_own_pooling(small_embedder):
    # Longer than granite's sliding window, which a careless export gets wrong.
    texts = [*TEXTS[2:], *FUNCTIONS[:3]]
    member = small_embedder.settings.members[0]
    model = SentenceTransformer(
        member.model, revision=member.revision, model_kwargs={"dtype": torch.float32}
    )
    found, _ = running(small_embedder, precision="fp32").embed_members(texts)
    np.testing.assert_allclose(found, model.encode([text.strip() for text in texts]), atol=2e-3)


def test_int8_is_the_default_and_is_faithful(small_embedder):
    exact = running(small_embedder, precision="fp32").embed_documents(FUNCTIONS)
    fast = small_embedder.embed_documents(FUNCTIONS)
    assert 0.99 <= fidelity(fast, exact) < 0.99999


def test_half_precision_is_close(tiny_embedder):
    exact = running(tiny_embedder, precision="fp32").embed_documents(FUNCTIONS)
    half = running(tiny_embedder, precision="bf16").embed_documents(FUNCTIONS)
    assert 0.99 < fidelity(half, exact) < 1


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_cuda_is_faithful(small_embedder):
    exact = running(small_embedder, precision="fp32", device="cpu").embed_documents(FUNCTIONS)
    assert fidelity(running(small_embedder, device="cuda").embed_documents(FUNCTIONS), exact) > 0.99


def test_an_absent_device_is_named(tiny_models):
    with pytest.raises(P3Error, match='device "cuda:99" cannot be used'):
        P3Embedder(models=tiny_models, device="cuda:99").load()


@pytest.mark.parametrize(
    ("limit", "value", "passed"), [("_INT8_FIDELITY", 2, ["fp32"]), ("_FP32_TOLERANCE", 0, [])]
)
def test_a_graph_that_fails_its_check_is_not_used(
    tiny_models, tmp_path, monkeypatch, limit, value, passed
):
    monkeypatch.setenv("P3FUSION_CACHE", str(tmp_path))
    monkeypatch.setattr(convert, limit, value)
    monkeypatch.setattr(
        "p3fusion.embedding.encoders.model_cache._run_converter",
        lambda member, folder: convert.convert(member, fetch(member), folder),
    )
    member = replace(Settings.of(models=tiny_models).members[0], window=500 + value)
    assert list(converted(member).fidelities) == passed

    embedder = P3Embedder.from_settings(Settings((member, member)))
    expected = pooled_by_transformers(tiny_models[0], TEXTS, False)
    np.testing.assert_allclose(embedder.embed_members(TEXTS)[0], expected, atol=1e-4)
    with pytest.raises(P3Error, match="cannot run in int8"):
        running(embedder, precision="int8").load()


@pytest.mark.parametrize("declared_in", ["modules.json", "config.json"])
def test_a_models_own_code_never_runs(tiny_models, tmp_path, declared_in):
    folder = shutil.copytree(tiny_models[0], tmp_path / "model")
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    declarations = {
        "modules.json": [{"idx": 0, "name": "0", "path": "", "type": "custom.Model"}],
        "config.json": {
            "model_type": "custom",
            "auto_map": {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"},
        },
    }
    (folder / declared_in).write_text(json.dumps(declarations[declared_in]))
    with pytest.raises(P3Error, match="code"):
        P3Embedder(models=(folder, folder), engine="torch").load()
    assert not (tmp_path / "ran").exists()


def test_a_failed_conversion_names_its_cause_and_leaves_nothing(tiny_models, tmp_path, monkeypatch):
    monkeypatch.setenv("P3FUSION_CACHE", str(tmp_path / "cache"))
    folder = shutil.copytree(tiny_models[0], tmp_path / "model")
    (folder / "pytorch_model.bin").unlink()
    with pytest.raises(P3Error, match=r"cannot be loaded: .*pytorch_model\.bin"):
        P3Embedder(models=(folder, tmp_path / "model")).load()
    assert not [path for path in (tmp_path / "cache" / "models").iterdir() if path.is_dir()]


def test_a_checkpoint_with_missing_weights_is_refused(tiny_models, tmp_path):
    import torch

    folder = shutil.copytree(tiny_models[1], tmp_path / "model")
    weights = torch.load(folder / "pytorch_model.bin")
    kept = {name: each for name, each in weights.items() if ".1.output.dense" not in name}
    torch.save(kept, folder / "pytorch_model.bin")
    with pytest.raises(P3Error, match=r"lacks 2 weights, such as encoder\.layer\.1"):
        P3Embedder(models=(folder, folder), engine="torch").load()
