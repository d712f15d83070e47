import json
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from p3fusion import P3Embedder, P3Error, Settings, consensus
from p3fusion.embedding.encoders import encoder, load_pair
from p3fusion.embedding.encoders.recipe import Windower
from p3fusion.fusion import unit_rows

TEXTS = ["def add(a, b):\n    return a + b", "x", "class Cache:\n    pass\n" * 20]


def test_an_uncalibrated_pair_gets_the_literal_formula(tiny_embedder):
    first, second = tiny_embedder.embed_members(TEXTS)
    fused = tiny_embedder.embed_documents(TEXTS)
    assert (fused.shape, fused.dtype) == ((3, 32), np.float32)
    expected = unit_rows(consensus(unit_rows(first), unit_rows(second)))
    np.testing.assert_allclose(fused, expected, atol=1e-6)


@given(st.lists(st.text(st.characters(), max_size=80), min_size=1, max_size=4))
def test_any_text_gets_a_unit_vector_that_ignores_its_batch(tiny_embedder, texts):
    together = tiny_embedder.embed_documents([*texts, TEXTS[2]])[:-1]
    alone = np.vstack([tiny_embedder.embed_documents([text]) for text in texts])
    np.testing.assert_allclose(np.linalg.norm(together, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(together, alone, atol=1e-6)


def test_small_keeps_its_released_vectors(small_embedder):
    assert small_embedder.settings.fingerprint == "5d86db9516bf7cf1"
    start = small_embedder.embed_queries(["parse a date"])[0, :4]
    np.testing.assert_allclose(start, [0.0342, 0.0375, 0.0566, 0.0738], atol=3e-3)


def test_empty_input(small_embedder):
    assert small_embedder.embed_documents([]).shape == (0, 384)
    vectors = small_embedder.embed_documents(["", " \n", "\ud800"])
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)


@given(st.integers(0, 3000))
def test_windows_cover_every_token_once(tiny_embedder, words):
    windower = load_pair(tiny_embedder.settings, "document")[1].windower
    windows = windower(" ".join(["def", "return"] * words), "document")
    assert all(len(window) <= 512 and window[:3] == windows[0][:3] for window in windows)
    assert sum(len(window) - 4 for window in windows) == 2 * words


def test_the_end_of_a_long_text_counts(small_embedder):
    filler = "total += weights[index] * values[index]\n" * 120
    endings = ["def send_email(recipient): smtp.send(recipient)", "def resize_image(photo): pass"]
    documents = small_embedder.embed_documents([filler + ending for ending in endings])
    queries = small_embedder.embed_queries(["send an email", "resize an image"])
    assert (queries @ documents.T).argmax(axis=1).tolist() == [0, 1]


def test_threads_share_an_embedder(tiny_embedder):
    batches = [[f"value_{i} = {j}" * (j + 1) for j in range(i % 5 + 1)] for i in range(40)]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(tiny_embedder.embed_documents, batches))
    for batch, vectors in zip(batches, found, strict=True):
        np.testing.assert_array_equal(vectors, tiny_embedder.embed_documents(batch))


def test_a_cached_pair_needs_neither_torch_nor_the_hub(small_embedder):
    script = """
import sys
from p3fusion import P3Embedder
embedder = P3Embedder("small")
assert not {"onnxruntime", "tokenizers"} & set(sys.modules)
print(embedder.embed_queries(["parse a date"])[0, 0])
assert not {"torch", "transformers", "huggingface_hub", "llama_index"} & set(sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", script])
    assert float(printed) == pytest.approx(small_embedder.embed_queries(["parse a date"])[0, 0])


def test_the_fingerprint_follows_meaning_and_not_the_machine(tiny_models, tmp_path):
    usual = Settings.of(models=tiny_models)
    moved = [shutil.copytree(folder, tmp_path / str(i)) for i, folder in enumerate(tiny_models)]
    elsewhere = Settings.of(models=moved, precision="fp32", device="cpu", threads=1)
    assert elsewhere.fingerprint == usual.fingerprint

    (moved[0] / "tokenizer_config.json").write_text('{"model_max_length": 64}')
    others = [
        Settings.of(models=moved),
        Settings.of(models=tiny_models[::-1]),
        Settings.of(models=tiny_models, layers=1),
        usual.with_calibration("0123456789abcdef"),
    ]
    assert len({each.fingerprint for each in [usual, *others]}) == 5


def test_stored_settings_are_resolved_and_portable():
    settings = Settings.of("small", layers=([2, 4], None), device="cuda:1")
    stored = json.dumps(settings.to_dict())
    assert "cuda" not in stored
    assert '"small"' not in stored
    assert Settings.from_dict(json.loads(stored)).members == settings.members
    assert pickle.loads(pickle.dumps(settings)) == settings
    with pytest.raises(P3Error, match=r"format 3.*Upgrade"):
        Settings.from_dict({"format": 3})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"pair": "tiny"}, 'unknown pair "tiny".*codebert, small'),
        ({"pair": "small", "models": ("a", "b")}, "not both"),
        ({"models": ("a",)}, "exactly two"),
        ({"precision": "int4"}, 'unknown precision "int4"'),
        ({"device": "gpu"}, 'unknown device "gpu"'),
        ({"precision": "int8", "device": "cuda"}, "do not go together"),
        ({"threads": 0}, "at least 1"),
        ({"layers": (1, 2, 3)}, "one entry for each"),
        ({"layers": -1}, "count from 0"),
        ({"calibration": "absent.npz"}, "absent.npz does not exist"),
    ],
)
def test_bad_arguments_are_refused_at_once(arguments, message):
    with pytest.raises(P3Error, match=message):
        P3Embedder(**arguments)


def test_texts_must_be_a_list_of_strings(tiny_embedder):
    with pytest.raises(P3Error, match="not one string"):
        tiny_embedder.embed_documents("def f(): pass")
    with pytest.raises(P3Error, match=r"texts\[1\] is NoneType"):
        tiny_embedder.embed_documents(["a", None])


@pytest.mark.parametrize("text", ["x" * 1_000_001, "\N{SNOWMAN}" * 333_334], ids=["ascii", "wide"])
def test_a_text_past_the_limit_is_refused_before_any_model_loads(text):
    with pytest.raises(P3Error, match=r"texts\[1\] has .* limit for one text is 1,000,000 bytes"):
        P3Embedder(models=("./absent", "./absent")).embed_documents(["short", text])


@given(st.lists(st.integers(0, 30), max_size=20))
def test_texts_are_tokenised_a_bounded_amount_at_a_time(tiny_embedder, lengths):
    texts, slices, of_each = ["a b c " * length for length in lengths], [], Windower.of_each
    expected = tiny_embedder.embed_documents(texts)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(encoder, "_SLICE_TEXTS", 4)
        patch.setattr(encoder, "_SLICE_CHARACTERS", 200)
        patch.setattr(Windower, "of_each", lambda *a: slices.append(a[1]) or of_each(*a))
        np.testing.assert_array_equal(tiny_embedder.embed_documents(texts), expected)
    assert all(len(each) <= 4 and len("".join(each[:-1])) < 200 for each in slices)


def test_members_of_different_widths_are_refused(tiny_models, small_embedder):
    member = small_embedder.settings.members[0]
    mixed = Settings((Settings.of(models=tiny_models).members[0], member))
    with pytest.raises(P3Error, match=r"width 32 .* width 384"):
        P3Embedder.from_settings(mixed).load()


def test_a_missing_folder_is_named(tiny_models, tmp_path):
    with pytest.raises(P3Error, match=r"absent.*no such folder"):
        P3Embedder(models=(tiny_models[0], tmp_path / "absent")).load()
