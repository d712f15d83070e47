"""Each released format keeps opening. A stored index is never made again; a new format adds one."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from filelock import FileLock
from indexing import (
    Chroma,
    contents,
    holders,
    plain_chroma,
    query_as_if_large,
    read_only,
    record_embedding,
)

from p3fusion.index.storage.manifest import FORMAT_VERSION
from p3fusion.source import Definition
from p3fusion_chroma import open_index

PASSWORD = "zq8vkwmt3rbx"
DIE_AT = """
import os, sqlite3, sys
from p3fusion_chroma import open_index

def connect(*arguments, connect=sqlite3.connect, **options):
    db = connect(*arguments, **options)
    db.execute("PRAGMA cache_size = 1")  # so that half a transaction reaches the disk
    db.set_trace_callback(lambda statement: sys.argv[1] in statement and os._exit(9))
    return db

sqlite3.connect = connect
open_index().exists()
"""
# The start of each stored vector. The index was made with `small` in fp32.
PINNED = {
    "README.md": [0.0733, 0.0372, 0.0479, 0.0554],
    "src/config.py": [0.0544, 0.0492, 0.0592, 0.062],
    "src/retry.py": [0.0601, 0.0365, 0.0627, 0.0305],
    "web/app.js": [0.0573, 0.0424, 0.052, 0.051],
}


def unpacked(name, folder):
    shutil.unpack_archive(Path(__file__).parent / "formats" / f"{name}.zip", folder)
    return folder


def format_on_disk(tree):
    with closing(sqlite3.connect(tree / ".p3fusion/code.catalog.sqlite")) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def tree(request, tmp_path):
    return unpacked(f"index-{request.param}", tmp_path)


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


def test_stored_index_gives_its_definitions_without_its_tree(tree):
    shutil.rmtree(tree / "src")
    assert open_index(tree).definitions("src/retry.py") == [
        Definition("retry_request", "retry_request", "function", 1, 1, 3)
    ]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_stored_index_answers_where_it_cannot_be_written_to(tree):
    with read_only(tree) as run:
        assert run(query_as_if_large("try once more")).stdout.startswith("src/retry.py")


def test_format_1_answers_while_an_earlier_release_is_writing_it(tmp_path):
    with FileLock(unpacked("index-1", tmp_path) / ".p3fusion/code.writer.lock"):
        index = open_index(tmp_path)
        assert index.search("parse_config", mode="keyword")[0].path == "src/config.py"
        assert format_on_disk(tmp_path) == 1
    assert (index.ingest().embedded, format_on_disk(tmp_path)) == (0, FORMAT_VERSION)
    assert index.search("parse_config", mode="keyword")[0].path == "src/config.py"


@pytest.mark.parametrize("statement", ["DROP TABLE", "CREATE INDEX", "user_version =", "COMMIT"])
def test_migration_that_is_killed_is_finished_by_the_next_run(tmp_path, statement):
    unpacked("index-1", tmp_path)
    killed = subprocess.run([sys.executable, "-c", DIE_AT, statement], cwd=tmp_path)
    assert (killed.returncode, format_on_disk(tmp_path)) == (9, 1)
    with open_index(tmp_path) as index:
        assert index.search("parse_config", mode="keyword")[0].path == "src/config.py"
        assert (index.coverage().embedded, format_on_disk(tmp_path)) == (4, FORMAT_VERSION)


@pytest.mark.parametrize("place", ["tree", "db", "server"])
def test_secret_that_format_1_holds_is_gone_after_an_ingest(tmp_path, place, monkeypatch):
    tree = unpacked("index-1-unmasked", tmp_path / "tree")
    db = tree / ".p3fusion"
    assert {"code.catalog.sqlite", "chroma.sqlite3"} <= set(holders(db, PASSWORD))
    if place != "tree":
        (db / "chroma").rename(tmp_path / "db")
        db.rename(tmp_path / "db/p3fusion-index")
        db = tmp_path / "db"
    embedded = record_embedding(monkeypatch)
    with ExitStack() as stack:
        if place == "server":
            server = Chroma(db)
            server.start()
            stack.callback(server.kill)
            with patch.dict(os.environ, P3FUSION_CACHE=str(db := tmp_path / "cache")):
                index = open_index(server.url)
        else:
            index = open_index(db)
        index.ingest(tree, take_over=True)
        assert len(embedded) == 1
        assert "[REDACTED]" in index.search("connect", 1)[0].text
        assert index.status(check=True).problems == []
        assert holders(db, PASSWORD) == []
