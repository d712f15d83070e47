import shutil
import subprocess

import pytest
from click.testing import CliRunner
from indexing import FILES, command, model_flags, plain_chroma, record_embedding, write

from p3fusion import P3Error
from p3fusion.embedding import calibrations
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
    calibrations.cached_path(calibrations.resolve(file)).unlink()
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
