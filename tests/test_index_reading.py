"""Many files are read in worker processes, while the models are got ready."""

import threading

import psutil
import pytest
from indexing import FILES, assert_equals_fresh, holders, many, record_embedding, until, write
from test_source_isolation import LUA, lua_grammar  # noqa: F401

from p3fusion import P3Embedder
from p3fusion.source.isolation import end_workers
from p3fusion_chroma import open_index

ODD = {
    "é/ü.py": 'password = "zebra7quokka"\n',
    "latin.txt": "déjà vu, à côté de l'été\n".encode("cp1252"),
    "data.bin": b"\0\1",
    "empty.py": "",
    ".env": "A=1\n",
}


def use_workers(monkeypatch, cores):
    end_workers()
    monkeypatch.setattr("joblib.cpu_count", lambda: cores)
    monkeypatch.setattr("p3fusion.index.ingesting.reading._BYTES_PER_READER", 1_000)
    monkeypatch.setattr("p3fusion.index.ingesting.reading._BYTES_PER_JOB", 2_000)


def test_each_core_gets_a_worker_and_the_index_is_the_same(tmp_path, monkeypatch):
    tree = write(tmp_path / "tree", FILES | ODD | many(600))
    alone, together = (open_index(tree, db=tmp_path / name) for name in ("alone", "together"))
    alone.ingest(keyword_only=True, include=["*", ".env"])
    use_workers(monkeypatch, 3)
    others, workers = set(psutil.Process().children()), set()

    def count(_):
        workers.update(set(psutil.Process().children()) - others)

    together.ingest(keyword_only=True, include=["*", ".env"], observer=count)
    assert len(workers) == 3
    assert not any(worker.is_running() for worker in workers)
    assert together.chunks() == alone.chunks()
    assert together.search("retry item 3") == alone.search("retry item 3")
    ours, theirs = together.status(), alone.status()
    assert (ours.skipped, ours.code_pages, ours.stale) == (theirs.skipped, theirs.code_pages, [])
    assert holders(tmp_path / "together", "zebra7quokka") == []


def test_crash_in_a_worker_costs_one_file_its_symbols(
    lua_grammar,  # noqa: F811
    tmp_path,
    monkeypatch,
    caplog,
):
    lua_grammar("__import__('os').abort()")
    use_workers(monkeypatch, 2)
    index = open_index(
        write(tmp_path, {"m.lua": LUA} | {f"{n}.py": "def f(): pass" for n in "abz"})
    )
    index.ingest(keyword_only=True)
    symbols = {entry.path: entry.chunk.symbol for entry in index.chunks()}
    assert symbols == {"a.py": "f", "b.py": "f", "m.lua": "", "z.py": "f"}
    assert caplog.text.count("crashed on") == 1


def test_models_are_prepared_while_files_are_read_and_searched(tmp_path, tiny_models, monkeypatch):
    monkeypatch.setattr("p3fusion.index.ingesting.scanning._COMMIT_CHUNKS", 1)
    loading, may_end, load = threading.Event(), threading.Event(), P3Embedder.load

    def slow(self):
        loading.set()
        assert may_end.wait(30)
        load(self)

    def observe(progress):
        seen.append((progress.stage, progress.done))
        if seen[-1] == ("reading", 2):
            assert loading.wait(30)
        if seen.count(("preparing", 0)) == len(FILES) + 2:
            assert index.search("retry")[0].path == "src/retry.py"
            may_end.set()

    monkeypatch.setattr(P3Embedder, "load", slow)
    with open_index(write(tmp_path, FILES), models=tiny_models) as index:
        seen = []
        assert index.ingest(observer=observe).embedded == 4
    assert seen.index(("preparing", 1)) < seen.index(("embedding", 0))


@pytest.mark.parametrize(("on_gpu", "cores"), [(True, 2), (True, 8), (False, 8)])
def test_only_a_gpu_embeds_while_files_are_read(tmp_path, tiny_models, monkeypatch, on_gpu, cores):
    monkeypatch.setattr("joblib.cpu_count", lambda: cores)
    monkeypatch.setattr("p3fusion.index.ingesting.scanning._COMMIT_CHUNKS", 1)
    monkeypatch.setattr("p3fusion.index.ingesting.embedding_stage.runs_on_gpu", lambda _: on_gpu)
    embedded, early = record_embedding(monkeypatch), []

    def observe(progress):
        if progress.stage == "reading" and progress.done == 2:
            until(lambda: "p3fusion-load" not in {each.name for each in threading.enumerate()})
        if progress.stage == "reading" and progress.done == progress.total:
            early.extend(until(lambda: embedded, 30) if on_gpu else embedded)
            storing = any(each.name.startswith("p3fusion-store") for each in threading.enumerate())
            assert storing == (on_gpu and cores == 8)

    tree = write(tmp_path / "tree", many(100) | many(40, folder="copies"))
    with open_index(tree, models=tiny_models) as index:
        assert index.ingest(observer=observe).embedded == len(embedded) == len({*embedded}) == 100
        assert bool(early) == on_gpu
        assert_equals_fresh(index, tmp_path / "fresh")
