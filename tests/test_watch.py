import ctypes
import errno
import json
import logging
import os
import queue
import random
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import pytest
from indexing import FILES, command, git, many, paths, until, write

from p3fusion import P3Embedder
from p3fusion.index import NoIndex
from p3fusion.watching import changes
from p3fusion.watching.events import LateEvents
from p3fusion.watching.watch import watch
from p3fusion_chroma import open_index

NEW = "def throttle_uploads():\n    pass\n"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")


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


@pytest.mark.parametrize("events", [changes.events_in, LateEvents])
def test_system_events_alone_notice_an_edit(index, tmp_path, monkeypatch, events):
    monkeypatch.setattr(changes, "_LEAST_UNPROMPTED_SECONDS", 3600)
    monkeypatch.setattr(changes, "events_in", events)
    index.ingest(keyword_only=True)
    with watching(index) as update:
        update()
        time.sleep(1)  # for the watches to be set, and the update that follows that to end
        write(tmp_path, {"src/a.py": NEW})
        assert update().changed == 1


def found(index):
    return paths(index.search("throttle_uploads", mode="keyword"))


@on_linux
def test_edits_are_noticed_when_the_system_has_no_watches_left(index, tmp_path, monkeypatch):
    def exhausted(*_):
        ctypes.set_errno(errno.ENOSPC)
        return -1

    monkeypatch.setattr("p3fusion.watching.inotify._libc.inotify_add_watch", exhausted)
    with watching(index) as update:
        update()
        for name in ("a.py", "b.py"):
            write(tmp_path, {name: NEW})
            assert update().changed == 1


@pytest.fixture
def followed(index):
    index.ingest(keyword_only=True)
    with closing(changes.Changes(index)) as followed:
        catch_up(index, followed)
        yield followed


def catch_up(index, followed):
    with followed.ingesting() as only:
        index.ingest(keyword_only=True, only=only)
    return only


@on_linux
def test_an_edit_is_known_at_once_and_no_other_folder_is_listed(
    index, followed, tmp_path, monkeypatch
):
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(path) or scandir(path))
    assert (followed.is_stale(), listed) == (False, [])
    write(tmp_path, {"src/retry.py": NEW})
    assert followed.is_stale()
    assert catch_up(index, followed) == ["src/retry.py"]
    assert (followed.is_stale(), found(index)) == (False, ["src/retry.py"])
    assert {Path(path).name for path in listed} & {"src", "web"} == {"src"}


@pytest.mark.parametrize("seed", range(3))
def test_no_sequence_of_changes_goes_unnoticed(index, followed, tmp_path, seed):
    pick = random.Random(seed)

    def somewhere():
        return tmp_path.joinpath(*pick.choices("ab", k=pick.randint(1, 3)))

    steps = [
        lambda: somewhere().mkdir(parents=True),
        lambda: somewhere().mkdir(parents=True),
        lambda: (somewhere() / "code.py").write_text(f"value = {pick.random()}\n"),
        lambda: write(somewhere(), {"code.py": f"value = {pick.random()}\n"}),
        lambda: (somewhere().parent / ".gitignore").write_text(pick.choice(["a/", "b/", ""])),
        lambda: somewhere().rename(somewhere()),
        lambda: shutil.rmtree(somewhere()),
    ]
    for _ in range(30):
        for step in pick.choices(steps, k=3):
            with suppress(OSError):
                step()
        assert followed.is_stale() == index.is_stale()
        catch_up(index, followed)
        assert not index.is_stale()


@on_linux
def test_edit_is_noticed_after_the_system_has_dropped_events(followed, tmp_path):
    room = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if room > 100_000:
        pytest.skip("the queue is too long to fill")
    for _ in range(room // 2 + 1):
        for name in ("src/retry.py", "web/app.js"):
            (tmp_path / name).chmod(0o644)
    write(tmp_path, {"late.py": NEW})
    assert followed.is_stale()


def test_folder_that_another_process_stops_excluding_is_followed(index, followed, tmp_path):
    write(tmp_path, {"private/a.py": "x = 1\n"})
    for patterns in (["private/"], []):
        index.ingest(exclude=patterns, keyword_only=True)
        assert not followed.is_stale()
    write(tmp_path, {"private/a.py": NEW})
    assert followed.is_stale()


@on_linux
def test_tree_that_another_machine_may_write_is_walked_each_time(index, tmp_path, monkeypatch):
    monkeypatch.setattr("p3fusion.watching.inotify._LOCAL", frozenset())
    monkeypatch.setattr("p3fusion.watching.inotify.Inotify.read", lambda _: set())
    index.ingest(keyword_only=True)
    with closing(changes.Changes(index)) as followed:
        catch_up(index, followed)
        write(tmp_path, {"src/retry.py": NEW})
        assert followed.is_stale()
        catch_up(index, followed)
    assert found(index) == ["src/retry.py"]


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
