"""A search needs no write access, and does not wait for long."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import PurePosixPath, PureWindowsPath

import pytest
from filelock import FileLock
from indexing import FILES, command, many, model_flags, paths, query_as_if_large, read_only, write

from p3fusion import P3Error
from p3fusion.index import NoIndex
from p3fusion.index.storage.sqlite import uri
from p3fusion_chroma import open_index

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes and limits")


@pytest.fixture
def tree(tmp_path, tiny_models):
    root = write(tmp_path / "tree", FILES | many(40))
    with open_index(root, models=tiny_models) as index:
        index.ingest()
    return root


def assert_answers_as_usual(printed, tree):
    with open_index(tree) as index:
        usual = index.search("retry item")
    found = json.loads(printed)["results"]
    assert [(hit["path"], hit["text"]) for hit in found] == [(h.path, h.text) for h in usual]
    assert [hit["score"] for hit in found] == pytest.approx([h.score for h in usual], abs=1e-2)


@posix_only
def test_read_only_index_gives_the_hybrid_answer_and_an_ingest_names_the_way_out(tree):
    with read_only(tree) as run:
        printed = run(query_as_if_large("retry item", "--json")).stdout
        assert "44 embedded" in run(command("status")).stdout
        assert "--db" in run(command("ingest")).stderr
    assert_answers_as_usual(printed, tree)


@posix_only
def test_full_disk_gives_the_hybrid_answer(tree):
    import resource

    printed = subprocess.check_output(
        query_as_if_large("retry item", "--json"),
        cwd=tree,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
    )
    assert_answers_as_usual(printed, tree)


@pytest.mark.parametrize("held", ["store.lock", "store.gate"])
def test_store_that_another_process_holds_is_not_waited_for(tree, held, caplog):
    with open_index(tree) as index:
        usual = index.search("retry item", mode="dense")
        with FileLock(tree / ".p3fusion" / held), FileLock(tree / ".p3fusion/code.writer.lock"):
            started = time.monotonic()
            found = index.search("retry item", mode="dense")
            assert time.monotonic() - started < 20
    assert [hit.text for hit in found] == [hit.text for hit in usual]
    assert "Waiting" not in caplog.text


def test_large_collection_is_left_to_an_ingest_and_the_search_says_so(tree, monkeypatch, caplog):
    monkeypatch.setattr("p3fusion.index.dense.FEW_CHUNKS", 10)
    shutil.rmtree(tree / ".p3fusion/chroma")
    with open_index(tree) as index:
        assert [len(index.search("retry", 50, mode="dense")) for _ in range(2)] == [44, 44]
        assert caplog.text.count("Comparing every vector") == 1
        assert not (tree / ".p3fusion/chroma").exists()
        write(tree, {"new.py": "x = 1\n"})
        assert index.ingest().embedded == 1
        assert len(index.search("retry", 50, mode="dense")) == 45


def test_old_sqlite_is_named_and_a_search_still_answers(tree, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 31, 1))
    with open_index(write(tree, {"new.py": "x = 1\n"})) as index:
        assert len(index.search("retry", mode="dense")) == 10
        with pytest.raises(P3Error, match=r"needs SQLite 3\.35"):
            index.ingest()


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (PureWindowsPath(r"\\host\share\a b.db"), "file:////host/share/a%20b.db?mode=ro"),
        (PureWindowsPath(r"C:\a#.db"), "file:///C:/a%23.db?mode=ro"),
        (PurePosixPath("/a?%/\udce9.db"), "file:///a%3F%25/%E9.db?mode=ro"),
    ],
)
def test_sqlite_is_given_a_uri_without_a_host(path, expected):
    assert uri(path, "mode=ro") == expected


@posix_only
def test_file_that_the_locale_cannot_name_is_still_found(tmp_path):
    open_index(write(tmp_path, {"café.py": FILES["src/retry.py"]})).ingest(keyword_only=True)
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    printed = subprocess.check_output(command("query", "retry", "--json"), cwd=tmp_path, env=env)
    assert [(h["path"], h["stale"]) for h in json.loads(printed)["results"]] == [("café.py", False)]


@posix_only
def test_folder_that_the_locale_cannot_name_is_ingested(tmp_path, tiny_models):
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    root = write(tmp_path / "café", FILES)
    subprocess.run(command("ingest", *model_flags(tiny_models)), cwd=root, env=env, check=True)
    assert open_index(root).status(check=True).problems == []
    assert list(tmp_path.iterdir()) == [root]


def test_tree_at_another_place_is_recognised_or_said_to_be_missing(tmp_path, caplog):
    db = tmp_path / "volume"
    open_index(write(tmp_path / "before", FILES), db=db).ingest(keyword_only=True)
    moved = (tmp_path / "before").rename(tmp_path / "after")
    for start in (moved, moved / "src"):
        index = open_index(start, db=db)
        assert (index.root, index.search("retry")[0].stale, index.is_stale()) == (moved, 0, 0)
    assert "missing" not in caplog.text
    assert not open_index(db).search("retry")[0].stale
    assert "before is missing" in caplog.text


@pytest.mark.parametrize("keyword_only", [False, True])
def test_index_under_another_collection_name_is_pointed_to(tmp_path, tiny_models, keyword_only):
    tree, db = write(tmp_path / "tree", FILES), tmp_path / "db"
    with open_index(tree, db=db, collection="backend", models=tiny_models) as index:
        index.ingest(keyword_only=keyword_only)
        assert paths(index.search("retry_request", 1)) == ["src/retry.py"]
    with pytest.raises(NoIndex, match=r"but in backend\.\nName it with --collection"):
        open_index(tree, db=db).status()


def test_looking_for_an_index_among_other_collections_leaves_no_file(tmp_path):
    import chromadb

    with chromadb.PersistentClient(tmp_path) as client:
        client.create_collection("code", embedding_function=None)
    before = set(tmp_path.rglob("*"))
    assert not open_index(db=tmp_path).exists()
    assert set(tmp_path.rglob("*")) == before
