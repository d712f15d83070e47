"""Code goes only where the user sent it, and only the code that they chose."""

import os
import shutil
import subprocess
import sys

import chromadb
import pytest
from indexing import FILES, command, git, holders, many, model_flags, write

from p3fusion import P3Error
from p3fusion.index import NoIndex
from p3fusion_chroma import open_index

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


def test_chromas_own_variables_send_nothing_to_a_server(server, tmp_path, tiny_models, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("CHROMA_API_IMPL", "chromadb.api.fastapi.FastAPI")
        patch.setenv("chroma_server_host", "127.0.0.1")
        patch.setenv("CHROMA_SERVER_HTTP_PORT", str(server.port))
        with open_index(write(tmp_path, FILES), models=tiny_models) as index:
            index.ingest()
    assert chromadb.HttpClient("127.0.0.1", server.port).list_collections() == []
    assert "chroma.sqlite3" in holders(tmp_path / ".p3fusion", "retry_request")


def test_variable_that_chroma_cannot_parse_does_not_stop_an_ingest(tmp_path, tiny_models):
    env = os.environ | {"CHROMA_SERVER_HTTP_PORT": "tcp://127.0.0.1:1"}
    ingest = command("ingest", write(tmp_path, FILES), *model_flags(tiny_models))
    subprocess.run(ingest, env=env, check=True)


@pytest.mark.parametrize("count", [4, 64])
def test_graph_files_hold_nothing_of_the_process_memory(tmp_path, tiny_models, count):
    with open_index(write(tmp_path, many(count)), models=tiny_models) as index:
        index.ingest()
    with open_index(tmp_path) as index:
        assert len(index.search("item", count, mode="dense")) == count
        assert index.status(check=True).problems == []
    (graph,) = tmp_path.glob(".p3fusion/chroma/*/data_level0.bin")
    data = graph.read_bytes()
    # It starts with room for a hundred records, and takes them in fifty or more at a time.
    used = len(data) // 100 * (count if count >= 50 else 0)
    assert (any(data[:used]), any(data[used:])) == (count >= 50, False)


def cloned_with_its_index(origin, to):
    git(origin, "init", "-q")
    git(origin, "add", "-f", ".")
    git(origin, "commit", "-qm", "all")
    git(origin, "clone", "-q", ".", to)
    return to


@needs_git
@pytest.mark.parametrize("catalogue_too", [True, False])
def test_includes_that_came_with_a_clone_are_not_obeyed(tmp_path, tiny_models, catalogue_too):
    origin = write(tmp_path / "origin", FILES | {".gitignore": ".env\nlocal.py\n"})
    with open_index(origin, models=tiny_models) as index:
        index.ingest(include=["*", ".env", "local.py"], exclude=["web/"])
    if not catalogue_too:
        (origin / ".p3fusion/code.catalog.sqlite").unlink()
    clone = cloned_with_its_index(origin, tmp_path / "clone")
    write(clone, {".env": "MASCOT=quokka\n", "local.py": "quokka = 1\n"})
    with open_index(clone) as index:
        index.ingest()
        rules = index.status().rules
    assert (rules.include, rules.exclude) == ((), ("web/",))
    assert holders(clone / ".p3fusion", "quokka") == []


@needs_git
def test_root_that_came_with_a_clone_cannot_lie_above_it(tmp_path):
    origin = write(tmp_path / "origin", FILES)
    with open_index(tmp_path, db=origin / ".p3fusion") as index:
        index.ingest(keyword_only=True)
    clone = cloned_with_its_index(origin, tmp_path / "clone")
    write(tmp_path, {"diary.md": "# quokka\n"})
    with open_index(clone) as index:
        assert index.root == clone
        assert index.ingest(clone, keyword_only=True).files == len(FILES)
    assert holders(clone / ".p3fusion", "quokka") == []


@needs_git
def test_own_includes_are_kept_in_a_repository(tmp_path):
    git(write(tmp_path, FILES), "init", "-q")
    open_index(tmp_path).ingest(keyword_only=True, include=["src/"])
    git(tmp_path, "add", ".")
    assert open_index(tmp_path).ingest(keyword_only=True).files == 2


@pytest.mark.parametrize("text", ["", "!*\n", None])
def test_index_ignores_itself_again(tmp_path, text):
    index = open_index(write(tmp_path, FILES))
    index.ingest(keyword_only=True)
    write(tmp_path, {".p3fusion/.gitignore": text})
    index.ingest(keyword_only=True)
    assert (tmp_path / ".p3fusion/.gitignore").read_text() == "*\n"


@pytest.mark.skipif(sys.platform == "win32", reason="open files cannot be deleted")
@pytest.mark.parametrize("stage", ["reading", "embedding", "storing"])
def test_ingest_whose_index_is_deleted_fails_and_leaves_nothing(tmp_path, tiny_models, stage):
    def delete(progress):
        if progress.stage == stage:
            shutil.rmtree(tmp_path / ".p3fusion", ignore_errors=True)

    index = open_index(write(tmp_path, FILES), models=tiny_models)
    index.ingest(keyword_only=True, exclude=["web/"])
    write(tmp_path, many(40))
    with pytest.raises(P3Error, match="the index was deleted"):
        index.ingest(observer=delete)
    with pytest.raises(NoIndex):
        index.ingest(create=False)
    assert not (tmp_path / ".p3fusion").exists()
