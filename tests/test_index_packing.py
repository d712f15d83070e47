"""A large index's packed postings, and what a process keeps of it, never change an answer."""

import random
import shutil
import sqlite3
from contextlib import closing

import pytest
from indexing import write

from p3fusion.index.storage import keywords, packing
from p3fusion.ranking import gathering
from p3fusion_chroma import open_index

WORDS = ["parse", "header", "token", "cache", "route", "retry", "socket", "buffer"]
QUERIES = [
    "parse the header",
    "cache_token",
    "tests for the socket buffer",
    "Retry fails\nThe socket buffer is empty in `Route.parse_header`,\nand the cache has no token.",
]
FILTERS = [{}, {"path": "src"}, {"language": "markdown"}]


@pytest.fixture(autouse=True)
def small_packs(monkeypatch):
    monkeypatch.setattr(packing, "_LEAST_CHUNKS", 0)
    monkeypatch.setattr(packing, "_LEAST_OCCURRENCES", 8)
    monkeypatch.setattr(packing, "_LEAST_CHANGED", 25)
    # As in a large index, removed text is not erased after every edit.
    monkeypatch.setattr("p3fusion.index.storage.sync.FEW_CHUNKS", 0)


def some_file(pick):
    folder, number = pick.choice(["src", "tests", "src/cache", "docs"]), pick.randrange(8)
    if folder == "docs":
        return {f"docs/{number}.md": f"# Notes\n\n{' '.join(pick.choices(WORDS, k=20))}\n"}
    methods = (
        "    def {}_{}(self):\n        return {}({}, {})\n".format(*pick.choices(WORDS, k=5))
        for _ in range(pick.randint(1, 4))
    )
    return {
        f"{folder}/{WORDS[number]}.py": f"class {pick.choice(WORDS).title()}:\n{''.join(methods)}"
    }


def grown(root, pick):
    for _ in range(40):
        write(root, some_file(pick))
    return root


def answers(index):
    found = (index.search(q, mode="keyword", **only) for q in QUERIES for only in FILTERS)
    return [[(hit.path, hit.line, round(hit.score, 9)) for hit in hits] for hits in found]


def unpacked_answers(root, db, monkeypatch):
    with monkeypatch.context() as patch, open_index(root, db=db) as plain:
        patch.setattr(packing, "refresh", lambda *_, **__: None)
        plain.ingest(keyword_only=True)
        return answers(plain)


def catalog_of(root):
    return closing(sqlite3.connect(root / ".p3fusion/code.catalog.sqlite", isolation_level=None))


@pytest.mark.parametrize("seed", range(2))
def test_answers_stay_those_of_an_unpacked_index_through_edits(tmp_path, monkeypatch, seed):
    pick = random.Random(seed)
    root, states = grown(tmp_path / "tree", pick), set()
    with open_index(root) as index:
        index.ingest(keyword_only=True)
        for _ in range(12):
            assert answers(index) == unpacked_answers(root, tmp_path / "plain", monkeypatch)
            with catalog_of(root) as db:
                states.add((packing.name_of(db), bool(packing.changes(db))))
            write(root, some_file(pick) | some_file(pick))
            pick.choice(sorted(root.glob("src/*.py"))).unlink()
            write(root, {f"src/new{pick.random()}.py": "def parse_header():\n    retry(socket)\n"})
            index.ingest(keyword_only=True, create=False)
    assert len({name for name, changed in states if name and changed}) > 1


def test_search_after_an_edit_reads_only_the_edited_file(tmp_path, monkeypatch):
    read, read_files = [], keywords.read_files

    def recording(db, paths=None):
        read.append(paths)
        return read_files(db, paths)

    with open_index(grown(tmp_path, random.Random(0))) as index:
        index.ingest(keyword_only=True)
        answers(index)
        write(tmp_path, {"late.py": "def parse_socket_route():\n    pass\n"})
        index.ingest(keyword_only=True)
        monkeypatch.setattr(keywords, "read_files", recording)
        assert index.search("parse socket route", mode="keyword")[0].path == "late.py"
    assert read == [{"late.py"}]


def test_index_that_is_put_back_from_a_copy_is_read_as_it_is(tmp_path):
    root = grown(tmp_path / "tree", random.Random(0))
    with open_index(root) as index:
        index.ingest(keyword_only=True)
        before = answers(index)
    shutil.copytree(root, tmp_path / "copy")
    with open_index(write(root, {"src/late.py": "def parse_header():\n    pass\n"})) as index:
        index.ingest(keyword_only=True)
        assert answers(index) != before
    shutil.rmtree(root)
    with open_index((tmp_path / "copy").rename(root)) as index:
        assert answers(index) == before


def test_pack_that_was_cut_off_is_not_used_and_is_made_again(tmp_path, monkeypatch):
    def once(db, rows):
        write_rows(db, rows)
        raise KeyboardInterrupt

    root, write_rows = grown(tmp_path / "tree", random.Random(0)), packing._write
    with open_index(root) as index:
        monkeypatch.setattr(packing, "_write", once)
        with pytest.raises(KeyboardInterrupt):
            index.ingest(keyword_only=True)
        monkeypatch.setattr(packing, "_write", write_rows)
        assert answers(index) == unpacked_answers(root, tmp_path / "plain", monkeypatch)
        index.ingest(keyword_only=True)
    with catalog_of(root) as db:
        assert packing.name_of(db)


def test_erasing_takes_a_removed_file_out_of_the_pack_and_its_log(tmp_path):
    root = write(grown(tmp_path, random.Random(0)), {"zebrafile.md": "quagga " * 50})
    with open_index(root) as index:
        index.ingest(keyword_only=True)
        with catalog_of(root) as db:
            assert packing.read_frequencies(db, packing.name_of(db), ["quagga"]) == {"quagga": 1}
        (root / "zebrafile.md").unlink()
        index.ingest(keyword_only=True)
    stored = b"".join(file.read_bytes() for file in root.glob(".p3fusion/*.sqlite*"))
    assert b"quagga" not in stored
    assert b"zebrafile" not in stored


@pytest.mark.parametrize("seed", range(3))
def test_files_that_are_passed_over_hold_no_candidate(tmp_path, monkeypatch, seed):
    def searched():
        return [index.search(query, 1, mode="keyword", explain=True) for query in QUERIES]

    def recording(matches, *rest):
        chosen.append(by_words(matches, *rest).tolist())
        return by_words(matches, *rest)

    chosen, by_words = [], gathering._by_words
    for name, value in {"_BY_WORDS": 4, "_BY_FILE": 2, "_READ": 2, "_by_words": recording}.items():
        monkeypatch.setattr(gathering, name, value)
    with open_index(grown(tmp_path, random.Random(seed))) as index:
        index.ingest(keyword_only=True)
        searched()
        monkeypatch.setattr(gathering, "_contenders", lambda _, best, found, n: found.nonzero()[0])
        searched()
    assert chosen[: len(QUERIES)] == chosen[len(QUERIES) :]
