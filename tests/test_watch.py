import json
import logging
import queue
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import pytest
import watchfiles
from indexing import FILES, command, git, many, paths, until, write

from p3fusion import P3Embedder
from p3fusion.index import NoIndex
from p3fusion.watching import changes
from p3fusion.watching.watch import watch
from p3fusion_chroma import open_index

NEW = "def throttle_uploads():\n    pass\n"


@pytest.fixture
def index(tmp_path, tiny_models):
    with open_index(write(tmp_path, FILES), models=tiny_models) as index:
        yield index


@contextmanager
def watching(index):
    """Gives the function that waits for the next report."""
    reports, stop = queue.Queue(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        updates = watch(index, stop=stop)
        running = pool.submit(lambda: [reports.put(report) for report in updates])
        try:
            yield partial(reports.get, timeout=120)
        finally:
            stop.set()
        running.result()


def test_saved_renamed_and_deleted_files_are_followed(index, tmp_path):
    with watching(index) as update:
        assert update().changed == len(FILES)
        write(tmp_path, {"new/deep/a.py": NEW})
        assert update().embedded == 1
        assert index.search("throttle_uploads")[0].path == "new/deep/a.py"
        (tmp_path / "new").rename(tmp_path / "moved")
        assert update().embedded == 0
        assert index.search("throttle_uploads")[0].path == "moved/deep/a.py"
        write(tmp_path, {".gitignore": "moved/\n"})
        assert update().removed == 1
        assert index.search("throttle_uploads", mode="keyword") == []


def test_system_events_alone_notice_an_edit(index, tmp_path, monkeypatch):
    monkeypatch.setattr(changes, "_LEAST_UNPROMPTED_SECONDS", 3600)
    index.ingest(keyword_only=True)
    seen, looked = index.listing(), threading.Event()

    def look():
        listing = index.listing()
        looked.set()
        return listing

    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        changed = pool.submit(changes.next_listing, look, seen, tmp_path, stop)
        try:
            looked.wait()
            write(tmp_path, {"src/a.py": NEW})
            assert paths(changed.result(60) - seen) == ["src/a.py"]
        finally:
            stop.set()


def test_edits_are_noticed_when_the_system_has_no_watches_left(index, tmp_path, monkeypatch):
    def exhausted(*_, **__):
        raise OSError("OS file watch limit reached")

    monkeypatch.setattr(watchfiles, "watch", exhausted)
    with watching(index) as update:
        update()
        for name in ("a.py", "b.py"):
            write(tmp_path, {name: NEW})
            assert update().changed == 1


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_branch_switch_is_one_update(index, tmp_path):
    git(tmp_path, "init", "-qb", "first")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-qm", "first")
    git(tmp_path, "switch", "-qc", "second")
    write(tmp_path, {f"part{n % 5}/file{n}.py": f"value_{n} = {n}\n" for n in range(60)})
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-qm", "second")
    with watching(index) as update:
        update()
        git(tmp_path, "switch", "-q", "first")
        assert update().removed == 60
        git(tmp_path, "switch", "-q", "second")
        back = update()
        assert (back.changed, back.embedded) == (60, 0)


def test_edit_is_searchable_while_a_long_first_ingest_still_embeds(index, tmp_path, monkeypatch):
    write(tmp_path, many(2000))
    embed, found = P3Embedder.embed_members, threading.Event()

    def slowly(self, texts, role="document"):
        found.wait(0.1 * len(texts))
        return embed(self, texts, role)

    monkeypatch.setattr(P3Embedder, "embed_members", slowly)
    with watching(index) as update:
        until(lambda: index.exists() and index.coverage().all_read)
        write(tmp_path, {"late.py": NEW})
        until(lambda: index.search("throttle_uploads", mode="keyword"))
        coverage = index.coverage()
        found.set()
        assert coverage.embedded < 2000
        assert update().chunks == index.coverage().embedded


def test_failed_update_is_logged_and_the_next_change_is_ingested(index, tmp_path, caplog):
    with watching(index) as update, caplog.at_level(logging.WARNING):
        update()
        write(tmp_path, {".gitignore": "*\n"})
        until(lambda: "nothing to index" in caplog.text)
        write(tmp_path, {"a.py": NEW, ".gitignore": ""})
        assert update().embedded == 1


def test_deleted_index_is_not_remade_without_its_rules(index, tmp_path):
    updates = watch(index, partial(index.ingest, keyword_only=True))
    next(updates)
    index.close()
    shutil.rmtree(tmp_path / ".p3fusion")
    with pytest.raises(NoIndex, match="deleted"):
        next(updates)
    assert not (tmp_path / ".p3fusion").exists()


def test_command_prints_each_update_as_it_happens(tmp_path):
    arguments = command("ingest", write(tmp_path, FILES), "--watch", "--keyword-only", "--json")
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as process:
        try:
            assert json.loads(process.stdout.readline())["files"] == len(FILES)
            write(tmp_path, {"a.py": NEW})
            assert json.loads(process.stdout.readline())["changed"] == 1
        finally:
            process.kill()
