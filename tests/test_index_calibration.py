import shutil
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner
from indexing import FILES, command, model_flags, plain_chroma, record_embedding, write

from p3fusion import P3Embedder, P3Error
from p3fusion.embedding import artifacts
from p3fusion.embedding.encoders import loading
from p3fusion.embedding.preparing import prepare
from p3fusion.fusion import unit_rows
from p3fusion.fusion.calibration import member_alone
from p3fusion.training.calibrating import TooLittleData
from p3fusion_chroma import open_index
from p3fusion_cli.main import main

VERBS = ["parse", "sort", "merge", "send", "count", "check", "load", "print", "split", "store"]
NOUNS = [
    f"{age}_{noun}"
    for age in ("old", "new")
    for noun in ("user", "order", "table", "file", "token", "queue")
]
FUNCTION = '''def {0}_{1}(items):
    """{0} each {1} of the batch."""
    found = [{0}({1}) for {1} in items if {1} is not None]
    return sorted(found, key=rank_of_{1})
'''
DOCUMENTED = {f"{verb}/{noun}.py": FUNCTION.format(verb, noun) for verb in VERBS for noun in NOUNS}


@pytest.fixture
def tree(tmp_path, tiny_models):
    with open_index(write(tmp_path / "tree", FILES), models=tiny_models) as index:
        index.ingest()
    return index.root


def calibration_file(path, settings):
    path.write_bytes(member_alone(settings.members_fingerprint, 1, 32).to_bytes())
    return path


def test_first_ingest_of_a_large_tree_calibrates_once(tmp_path, tiny_models, monkeypatch):
    index = open_index(write(tmp_path, DOCUMENTED), models=tiny_models)
    assert index.ingest().calibration.startswith("Applied")
    assert index.status(check=True).calibration == index.embedder.settings.calibration is not None
    embedded = record_embedding(monkeypatch)
    assert (index.ingest().calibration, embedded) == (None, [])


def test_declined_calibration_is_fitted_only_on_request(tmp_path, tiny_models, monkeypatch):
    open_index(write(tmp_path, DOCUMENTED), models=tiny_models, calibration="none").ingest()
    index = open_index(tmp_path)
    assert index.ingest().calibration is None
    chunks = {entry.chunk.embedded_text for entry in index.chunks()}
    embedded = record_embedding(monkeypatch)
    outcome = index.calibrate()
    assert outcome.applied
    assert index.embedder.settings.fingerprint == outcome.settings.fingerprint
    assert not chunks & set(embedded)


def test_small_tree_cannot_be_calibrated(tree):
    with pytest.raises(TooLittleData):
        open_index(tree).calibrate()


def test_given_calibration_switches_the_collection_with_no_model_run(tree, tmp_path, monkeypatch):
    reader = open_index(tree)
    before = reader.search("retry", mode="dense")
    file = calibration_file(tmp_path / "own.npz", reader.embedder.settings)
    with pytest.raises(P3Error, match="has the calibration none"):
        open_index(tree, calibration=file).search("retry")
    embedded = record_embedding(monkeypatch)
    open_index(tree, calibration=file).ingest()
    after = reader.search("retry", mode="dense")
    assert embedded == []
    assert after[0].score != pytest.approx(before[0].score, abs=1e-4)
    with plain_chroma(tree) as collection:
        distance = collection.query(query_texts=["retry"])["distances"][0][0]
    assert after[0].score == pytest.approx(1 - distance, abs=1e-4)


@pytest.mark.parametrize("lost", [[], ["code.catalog.sqlite"], ["chroma/chroma.sqlite3"]])
def test_calibration_travels_with_either_store(tree, tmp_path, lost):
    file = calibration_file(tmp_path / "own.npz", open_index(tree).embedder.settings)
    with open_index(tree, calibration=file) as index:
        index.ingest()
    artifacts.cached_path(artifacts.resolve(file)).unlink()
    for name in lost:
        (tree / ".p3fusion" / name).unlink()
    shutil.move(file, tmp_path / "moved.npz")
    assert b"retry_request" in subprocess.check_output(command("query", "retry"), cwd=tree)


def test_calibration_for_other_models_changes_nothing(tree, tmp_path, other_tiny_models):
    other = open_index(tmp_path, models=other_tiny_models).chosen_settings()
    write(tree, {"new.py": "x = 1\n"})
    with pytest.raises(P3Error, match="fitted to other models"):
        open_index(tree, calibration=calibration_file(tmp_path / "own.npz", other)).ingest()
    status = open_index(tree).status()
    assert (status.calibration, status.stale) == (None, ["new.py"])


def test_other_layers_need_a_rebuild(tree, tiny_models):
    def ingest(*options):
        return CliRunner().invoke(main, ["ingest", str(tree), *options])

    assert ingest("--layers", "one").exit_code == 2
    assert "(layers [0, 1])" in ingest("--layers", "0,1/last", *model_flags(tiny_models)).stderr


def test_member_of_weight_zero_is_loaded_only_to_calibrate(tmp_path, tiny_models, monkeypatch):
    both = P3Embedder(models=tiny_models)
    file = calibration_file(tmp_path / "second.npz", both.settings)
    expected = unit_rows(both.embed_members(["a = 1"])[1])
    loaded, load = set(), loading._load_once
    loading._load_pair.cache_clear()
    monkeypatch.setattr(loading, "_load_once", lambda m, *how: loaded.add(m) or load(m, *how))

    tree = write(tmp_path / "tree", DOCUMENTED)
    with open_index(tree, models=tiny_models, calibration=file) as index:
        index.ingest()
        assert index.search("parse each old_user", mode="dense")
        np.testing.assert_allclose(index.embedder.embed_documents(["a = 1"]), expected, atol=1e-6)
        assert list(prepare(index.embedder.settings)) == list(loaded) == [both.settings.members[1]]
    with open_index(tree) as index:
        index.calibrate()
        texts = [entry.chunk.embedded_text for entry in index.chunks()]
        np.testing.assert_allclose(index.member_vectors(), both.embed_members(texts), atol=1e-5)
