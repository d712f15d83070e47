"""Each released format keeps opening. A stored index is never made again; a new format adds one."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from indexing import contents, plain_chroma, record_embedding

from p3fusion.index.storage.manifest import FORMAT_VERSION
from p3fusion_chroma import open_index

# The start of each stored vector. The index was made with `small` in fp32.
PINNED = {
    "README.md": [0.0733, 0.0372, 0.0479, 0.0554],
    "src/config.py": [0.0544, 0.0492, 0.0592, 0.062],
    "src/retry.py": [0.0601, 0.0365, 0.0627, 0.0305],
    "web/app.js": [0.0573, 0.0424, 0.052, 0.051],
}


@pytest.fixture(params=range(1, FORMAT_VERSION))
def tree(request, tmp_path):
    shutil.unpack_archive(
        Path(__file__).parent / "formats" / f"index-{request.param}.zip", tmp_path
    )
    return tmp_path


@pytest.mark.parametrize("catalogue_lost", [False, True])
def test_stored_index_answers_and_needs_no_embedding(tree, catalogue_lost, monkeypatch):
    embedded = record_embedding(monkeypatch)
    if catalogue_lost:
        (tree / ".p3fusion" / "code.catalog.sqlite").unlink()
    with open_index(tree) as index:
        status = index.status(check=True)
        assert (status.problems, status.embedded, status.rules.exclude) == ([], 4, ("build/",))
        assert index.search("parse_config", mode="keyword")[0].path == "src/config.py"
        assert index.search("try once more", mode="dense")[0].path == "src/retry.py"
        assert index.ingest().chunks == 4
    assert embedded == []


def test_stored_chroma_config_still_gives_the_pinned_vectors(tree):
    with open_index(tree) as index:
        texts = {entry.path: entry.chunk.embedded_text for entry in index.chunks()}
    with plain_chroma(tree) as collection:
        stored = {fields["path"]: vector for _, fields, vector in contents(collection).values()}
        function = collection.configuration["embedding_function"]
    for path, start in PINNED.items():
        np.testing.assert_allclose(stored[path][:4], start, atol=1e-4)
        assert function([texts[path]])[0] @ stored[path] > 0.998


def test_index_of_an_earlier_release_is_screened_again(tree, monkeypatch):
    token = "ghp_" + "q7ZtKw2LmB9xRc4VhN8sJd3PfG6yTa5EuW0o"
    (tree / "deploy.py").write_text(f'TOKEN = "{token}"\n')
    with open_index(tree) as index:
        with monkeypatch.context() as earlier:
            earlier.setattr("p3fusion.source.reading.mask_secrets", lambda _, text: text)
            earlier.setattr("p3fusion.index.ingesting.ingest._CHUNKER_VERSION", 0)
            index.ingest()
        assert index.search("TOKEN")[0].path == "deploy.py"
        report = index.ingest()
        assert (report.chunks, report.embedded, report.skipped) == (5, 1, {})
        assert index.search("TOKEN")[0].text == 'TOKEN = "[REDACTED]"'
