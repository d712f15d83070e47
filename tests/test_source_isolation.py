"""A grammar that crashes costs one file its symbols."""

import multiprocessing
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from click.testing import CliRunner

from p3fusion.source import chunk_source
from p3fusion.source.isolation import end_workers, isolated
from p3fusion.training.doc_pairs import mine_pairs
from p3fusion_cli.main import main

LUA = "function total()\nend\n"


@pytest.fixture
def lua_grammar(tmp_path_factory, monkeypatch):
    """Puts a module in the place of Lua's grammar, for workers that start from now on."""

    def install(statement):
        folder = tmp_path_factory.mktemp("grammar")
        (folder / "tree_sitter_lua.py").write_text(f"import ctypes\ndef language(): {statement}")
        monkeypatch.syspath_prepend(folder)
        end_workers()

    yield install
    end_workers()


def defined(name):
    return chunk_source("a.py", f"def {name}(): pass")[0].defines


def test_segmentation_fault_costs_one_file_its_symbols(lua_grammar, caplog):
    lua_grammar("ctypes.string_at(0)" if os.name == "posix" else "__import__('os').abort()")
    (chunk,) = chunk_source("a.lua", LUA)
    assert (chunk.text, chunk.language, chunk.defines) == (LUA.strip(), "lua", ())
    assert "crashed on 'a.lua'" in caplog.text
    assert mine_pairs("lua", LUA) == []
    assert defined("after") == ("after",)


def test_ingest_goes_on_past_a_crash(lua_grammar, tmp_path, monkeypatch):
    lua_grammar("__import__('os').abort()")
    (tmp_path / "a.lua").write_text(LUA)
    (tmp_path / "b.py").write_text("def total(): pass\n")
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(main, ["ingest", "--keyword-only"]).exit_code == 0
    found = CliRunner().invoke(main, ["query", "total", "--mode", "keyword", "--format", "grep"])
    assert {line.partition(":")[0] for line in found.stdout.splitlines()} == {"a.lua", "b.py"}


def test_broken_installation_is_an_error_and_no_silent_loss(lua_grammar):
    lua_grammar("raise ImportError('no such library')")
    with pytest.raises(ImportError, match="no such library"):
        chunk_source("a.lua", LUA)


def test_worker_that_was_killed_while_idle_costs_nothing():
    worker = psutil.Process(isolated(os.getpid))
    assert worker.pid != os.getpid()
    worker.send_signal(signal.SIGTERM)
    assert defined("after") == ("after",)


def test_threads_and_forks_get_their_own_answers():
    names = [f"f{n}" for n in range(200)]
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(defined, names)) == [(name,) for name in names]
    if sys.platform == "linux":
        with multiprocessing.get_context("fork").Pool(1) as forked:
            assert forked.apply(isolated, (os.getppid,)) == forked.apply(os.getpid)


@pytest.mark.parametrize("executable", ["", "/no/such/python", "/bin/false"])
def test_text_is_parsed_in_the_program_where_no_worker_starts(monkeypatch, executable):
    end_workers()
    monkeypatch.setattr(sys, "executable", executable)
    assert defined("here") == ("here",)
