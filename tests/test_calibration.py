import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from p3fusion import P3Embedder, P3Error, calibrate
from p3fusion.embedding import artifacts
from p3fusion.fusion import unit_rows
from p3fusion.fusion.calibration import Calibration, fit
from p3fusion.training.doc_pairs import DocPair
from p3fusion_cli.main import main

WORDS = ["frame", "module", "source", "width", "indent", "signature", "generator", "line"]
FUNCTIONS = [
    f'def {a}_{b}({c}):\n    """Return the {a} of a {b} for this {c}."""\n'
    f"    {b} = {c}.{b}\n    return {b}.{a}\n"
    for a, b, c in itertools.permutations(WORDS, 3)
][::2]


class Synthetic(P3Embedder):
    """Members that see one hidden meaning through their own rotation, offset and noise."""

    def __init__(self, noises, width=24):
        super().__init__("codebert")
        random = np.random.default_rng(0)
        meanings = random.normal(size=(600, width))
        views = np.linalg.qr(random.normal(size=(2, width, width)))[0]
        self.seen = {
            role: [
                (meanings + noise * random.normal(size=meanings.shape)) @ view + 1
                for noise, view in zip(noises, views, strict=True)
            ]
            for role in ("document", "query")
        }

    def embed_members(self, texts, role="document"):
        return tuple(member[[int(text) for text in texts]] for member in self.seen[role])

    def calibrated(self):
        names = [str(i) for i in range(600)]
        return calibrate(self, names, pairs=[DocPair(name, name) for name in names])


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_fitting_undoes_any_rotation(seed):
    random = np.random.default_rng(seed)
    rotation = np.linalg.qr(random.normal(size=(12, 12)))[0]
    sets = [(rows, rows @ rotation) for rows in random.normal(0.5, 1, size=(4, 200, 12))]
    first, second = fit("pair", *sets[:3]).align(sets[3])
    np.testing.assert_allclose(first, second, atol=1e-3)


def test_two_useful_members_beat_either_alone():
    outcome = Synthetic((1.0, 1.0)).calibrated()
    assert outcome.applied
    assert min(outcome.weights) > 0
    assert outcome.ndcg["fitted"] > max(outcome.ndcg["first"], outcome.ndcg["second"]) + 0.1


@pytest.mark.parametrize("useful", [0, 1])
def test_a_useless_member_does_no_harm(useful):
    outcome = Synthetic(np.roll([0.7, 50], useful)).calibrated()
    assert outcome.weights[useful] == 1 > outcome.weights[1 - useful]
    assert outcome.ndcg["fitted"] >= outcome.ndcg[("first", "second")[useful]]


def test_a_calibration_that_is_no_better_is_not_applied():
    embedder = Synthetic((1.0, 1.0))
    embedder.settings = embedder.calibrated().settings
    outcome = embedder.calibrated()
    assert (outcome.applied, outcome.settings) == (False, embedder.settings)
    assert outcome.summary.startswith("Nothing was changed")


def test_plain_texts_give_a_file_that_an_embedder_takes(tiny_embedder, tiny_models, tmp_path):
    outcome = calibrate(tiny_embedder, FUNCTIONS)
    outcome.save(tmp_path / "mine.npz")
    assert "maps" in np.load(tmp_path / "mine.npz", allow_pickle=False)
    embedder = P3Embedder(models=tiny_models, calibration=tmp_path / "mine.npz")
    assert embedder.settings == outcome.settings
    assert embedder.settings.fingerprint != tiny_embedder.settings.fingerprint
    assert not np.allclose(*(e.embed_queries(["width"]) for e in (embedder, tiny_embedder)))

    with pytest.raises(P3Error, match="fitted to other models"):
        P3Embedder(models=tiny_models[::-1], calibration=tmp_path / "mine.npz").load()


def test_too_little_code_is_refused(tiny_embedder):
    with pytest.raises(P3Error, match=r"at least 100 .* has 5\."):
        calibrate(tiny_embedder, FUNCTIONS[:5])


def test_a_damaged_or_absent_calibration_is_named(tiny_models, tmp_path):
    (tmp_path / "notes.npz").write_text("not a calibration")
    with pytest.raises(P3Error, match="damaged or is not one"):
        P3Embedder(models=tiny_models, calibration=tmp_path / "notes.npz").load()
    with pytest.raises(P3Error, match="0123456789abcdef is not on this machine"):
        P3Embedder(models=tiny_models, calibration="0123456789abcdef").load()


def test_a_calibration_with_wrong_numbers_is_refused(small_embedder):
    good = small_embedder.calibration
    for bad in (replace(good, weights=np.array([1, np.nan])), replace(good, maps=good.maps[:, :5])):
        with pytest.raises(P3Error, match="damaged"):
            Calibration.from_bytes(bad.to_bytes())


def test_small_ships_a_calibration_under_which_both_members_agree(small_embedder):
    assert artifacts.is_shipped(small_embedder.settings.calibration)
    members = small_embedder.embed_members(FUNCTIONS[::30])
    raw, aligned = (
        (unit_rows(a - a.mean(axis=0)) * unit_rows(b - b.mean(axis=0))).sum(axis=1).mean()
        for a, b in (members, small_embedder.align(*members))
    )
    assert abs(raw) < 0.2 < 0.4 < aligned


def test_a_first_ingest_calibrates_and_evaluate_spares_its_pairs(
    tiny_models, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "code.py").write_text("\n\n".join(FUNCTIONS))

    def run(*arguments):
        result = CliRunner().invoke(main, [*arguments, "--json"], catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    assert (
        "Applied"
        in run("ingest", "--model", tiny_models[0], "--model", tiny_models[1])["calibration"]
    )
    again = run("calibrate", "--output", "kept.npz")
    assert again["calibration"] == artifacts.resolve("kept.npz") == run("status")["calibration"]
    scored = run("evaluate")
    assert scored["queries"] + again["pairs"] == scored["documents"] == len(FUNCTIONS)
    assert scored["methods"]["default"]["mrr"] > scored["methods"]["literal"]["mrr"]
