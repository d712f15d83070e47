"""The host's work around a forward pass: reading, tokenising and batching."""

import re
import threading

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from p3fusion.embedding.encoders import Encoder, encoder, load_pair
from p3fusion.embedding.encoders.recipe import prepare
from p3fusion.embedding.encoders.torch_engine import batches

JOINTS = r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=[^\W_])_(?=[^\W_])"


@given(st.lists(st.text("aAB1_é É\n.", max_size=12), min_size=20, max_size=20))
def test_identifiers_are_split_at_their_joints(texts):
    for text in texts:
        assert prepare(text, "split") == " ".join(re.sub(JOINTS, " ", text).split())


@given(st.lists(st.integers(2, 2048), min_size=1), st.sampled_from([1024, 32_768]))
def test_batches_hold_every_window_once_with_little_padding(lengths, tokens):
    lengths.sort(reverse=True)
    found = [lengths[rows] for rows in batches(lengths, tokens)]
    assert [length for batch in found for length in batch] == lengths
    for batch in found:
        padded = len(batch) * batch[0]
        assert padded <= tokens or len(batch) == 1
        assert padded - sum(batch) <= tokens / 32


def test_windows_of_one_length_fill_their_batches():
    assert list(batches([100] * 25, 1000)) == [slice(0, 10), slice(10, 20), slice(20, 25)]


def test_the_next_texts_are_tokenised_during_a_forward_pass(tiny_embedder, monkeypatch):
    texts = [f"value_{n} = {n}" for n in range(4)]
    member = load_pair(tiny_embedder.settings, "query")[0]
    expected, of_each = member.encode(texts, "document"), member.windower.of_each
    running, tokenised = threading.Event(), threading.Event()

    def tokenise(some, role):
        if some == texts[2:]:
            assert running.wait(30)
            tokenised.set()
        return of_each(some, role)

    def engine(windows):
        running.set()
        assert tokenised.wait(30)
        return member.engine(windows)

    monkeypatch.setattr(encoder, "_SLICE_TEXTS", 2)
    monkeypatch.setattr(member.windower, "of_each", tokenise)
    found = Encoder(member.windower, engine).encode(texts, "document")
    np.testing.assert_array_equal(found, expected)
