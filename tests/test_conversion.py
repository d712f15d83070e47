"""Written graphs against sentence-transformers, and 8-bit weights against a clipping processor."""

from dataclasses import replace

import numpy as np
import onnx_ir as ir
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Transformer
from transformers import AutoConfig, AutoModel, AutoTokenizer

from p3fusion.embedding.checkpoints import pin
from p3fusion.embedding.encoders import convert, graphs, model_cache, onnx_engine, rounding
from p3fusion.embedding.encoders.converted import Converted
from p3fusion.embedding.encoders.graph_builder import constant
from p3fusion.embedding.encoders.reference import load_reference
from p3fusion.embedding.encoders.torch_engine import TorchEngine
from p3fusion.fusion.vectors import fidelity

LENGTHS = [512, 511, 300, 193, 150, 121, 113, 112, 111, 64, 26, 18, 17, 10, 9, 3, 2]
MODERN = {"local_attention": 16, "cls_token_id": 0, "sep_token_id": 2}
BIASED = MODERN | {"attention_bias": True, "mlp_bias": True, "norm_bias": True}


@pytest.fixture
def made(tiny_models, tmp_path):
    """Converts a six-layer model with random weights. Gives its reference and its copy."""

    def make(kind, pooling, layers=None, head=(), **settings):
        tokenizer = AutoTokenizer.from_pretrained(tiny_models[0])
        shape = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
        tokens = {"vocab_size": len(tokenizer), "pad_token_id": 1, "bos_token_id": 0}
        settings |= {"num_hidden_layers": 6, "max_position_embeddings": 514, "eos_token_id": 2}
        torch.manual_seed(0)
        model = AutoModel.from_config(AutoConfig.for_model(kind, **shape, **tokens, **settings))
        for weights in model.parameters():
            weights.data += 0.1 * torch.randn_like(weights)
        plain, folder, copy = (tmp_path / name for name in ("plain", "model", "copy"))
        model.save_pretrained(plain)
        tokenizer.save_pretrained(plain)
        modules = [Transformer(str(plain)), Pooling(32, pooling), *head]
        SentenceTransformer(modules=modules, device="cpu").save(
            str(folder), create_model_card=False
        )
        member = replace(pin(folder), layers=layers)
        copy.mkdir()
        convert.convert(member, folder, copy)
        return load_reference(member, folder), Converted.read(copy)

    return make


@pytest.fixture
def no_exporter(monkeypatch):
    def refuse(*_):
        raise graphs.Unusable("it was left to the exporter")

    monkeypatch.setattr(convert, "exported_graph", refuse)


def assert_matches(reference, copy):
    windows = [np.random.default_rng(n).integers(5, 1000, n).tolist() for n in LENGTHS]
    expected = TorchEngine(reference)(windows)
    np.testing.assert_allclose(copy.encoder("fp32").engine(windows), expected, atol=1e-4)
    assert fidelity(copy.encoder("int8").engine(windows)[:, -1], expected[:, -1]) > 0.98


@pytest.mark.usefixtures("no_exporter")
@pytest.mark.parametrize(
    ("kind", "pooling", "layers", "settings"),
    [
        ("bert", "cls", None, {}),
        ("roberta", "mean", (0, 2, 3), {}),
        ("modernbert", "cls", None, MODERN),
        ("modernbert", "mean", None, BIASED),
        ("modernbert", "cls", (1, 3), BIASED),
        ("modernbert", "mean", (0,), MODERN),
    ],
)
def test_a_known_family_is_written_rightly_for_every_length(made, kind, pooling, layers, settings):
    reference, copy = made(kind, pooling, layers, **settings)
    assert copy.problem is None
    assert_matches(reference, copy)


@pytest.mark.usefixtures("no_exporter")
@pytest.mark.parametrize(
    "departure", [{"is_decoder": True}, {"hidden_act": "gelu_new"}, {"head": [Dense(32, 32)]}]
)
def test_a_model_that_departs_from_its_family_is_left_to_the_exporter(made, departure):
    assert made("bert", "mean", **departure)[1].problem == "it was left to the exporter"


@pytest.mark.usefixtures("no_exporter")
def test_a_graph_that_is_wrong_only_for_long_windows_is_refused(made, monkeypatch):
    monkeypatch.setattr(graphs.ModernBert, "_reach", 512)
    assert made("modernbert", "mean", **MODERN | {"local_attention": 600})[1].fidelities == {}


def test_any_other_model_is_exported(made, monkeypatch):
    def in_its_own_process(member, _, copy):
        model_cache._run_converter(member, copy)

    monkeypatch.setattr(convert, "convert", in_its_own_process)
    assert_matches(*made("mpnet", "mean", layers=(1,), head=[Dense(32, 16)]))


def clipped_product(rows, weights, pairs):
    """As x86 multiplies without VNNI, if `pairs` lists the inputs in their own order."""
    products = rows.astype(int)[:, pairs, None] * weights[pairs]
    return np.clip(products[:, ::2] + products[:, 1::2], -32768, 32767).sum(axis=1)


@given(arrays(np.float32, (3, 8), elements=st.floats(-64, 64, width=32)))
def test_rounded_weights_never_clip(weights):
    rounded = np.rint(weights / rounding.steps(weights)[:, None]).astype(int).T
    corners = 255 * np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(int)
    assert abs(rounded).max() <= 127
    np.testing.assert_array_equal(clipped_product(corners, rounded, range(8)), corners @ rounded)


def test_no_product_of_a_converted_model_can_clip(made):
    graph = ir.load(made("bert", "mean")[1].folder / "int8.onnx").graph
    stored = [constant(each) for each in graph.initializers.values()]
    matrices = [each for each in stored if each.dtype == np.int8 and each.ndim == 2]
    assert len(matrices) == 6 * 6
    assert max(abs(each[::2].astype(int) + each[1::2]).max() for each in matrices) <= 128


@pytest.mark.parametrize(
    ("version", "shift", "clips"), [("present", 0, False), ("present", 1, True), ("0.2", 0, True)]
)
def test_the_probe_finds_a_processor_that_would_clip(monkeypatch, tmp_path, version, shift, clips):
    [weights] = map(constant, rounding.saturation_probe().graph.initializers.values())
    weights = np.full_like(weights, 127) if version == "0.2" else weights

    class Processor:
        def __init__(self, *_, **__):
            self.pairs = np.roll(np.arange(len(weights)), shift)

        def run(self, _, inputs):
            return [clipped_product(inputs[onnx_engine.INPUT], weights, self.pairs)]

    monkeypatch.setattr(onnx_engine.onnxruntime, "InferenceSession", Processor)
    assert onnx_engine._saturates(tmp_path, None) is clips
