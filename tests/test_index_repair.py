import random
import shutil
import sqlite3
import sys
from concurrent.futures import CancelledError
from contextlib import closing

import chromadb
import pytest
from indexing import (
    FILES,
    assert_equals_fresh,
    assert_same_records,
    contents,
    many,
    plain_chroma,
    record_embedding,
    write,
)

from p3fusion import P3Embedder, P3Error
from p3fusion_chroma import open_index


def scramble(file, keep=0):
    data = file.read_bytes()
    file.write_bytes(data[:keep] + random.Random(0).randbytes(len(data) - keep))


def truncate(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def graph(home, name):
    (file,) = home.glob(f"chroma/*/{name}")
    return file


def drop_records(home):
    with plain_chroma(home.parent) as collection:
        collection.delete(collection.get(limit=300)["ids"])


def drop_collection(home):
    with chromadb.PersistentClient(home / "chroma") as client:
        client.delete_collection("code")


DAMAGE = {
    "chroma deleted": lambda home: shutil.rmtree(home / "chroma"),
    "chroma's database scrambled": lambda home: scramble(home / "chroma/chroma.sqlite3"),
    "chroma's database cut short": lambda home: truncate(home / "chroma/chroma.sqlite3"),
    "chroma's pages scrambled": lambda home: scramble(home / "chroma/chroma.sqlite3", 400_000),
    "graph deleted": lambda home: shutil.rmtree(graph(home, "header.bin").parent),
    "graph scrambled": lambda home: scramble(graph(home, "data_level0.bin")),
    "graph's header scrambled": lambda home: scramble(graph(home, "header.bin")),
    "graph's ids cut short": lambda home: truncate(graph(home, "index_metadata.pickle")),
    "records deleted": drop_records,
    "collection dropped": drop_collection,
    "catalogue deleted": lambda home: (home / "code.catalog.sqlite").unlink(),
    "catalogue emptied": lambda home: (home / "code.catalog.sqlite").write_bytes(b""),
    "catalogue scrambled": lambda home: scramble(home / "code.catalog.sqlite"),
    "catalogue's pages scrambled": lambda home: scramble(home / "code.catalog.sqlite", 40_000),
    "all but chroma scrambled": lambda home: [scramble(f) for f in home.iterdir() if f.is_file()],
    "all but chroma deleted": lambda home: [f.unlink() for f in home.iterdir() if f.is_file()],
}


def answers(index):
    """Filtered, so that the answer does not depend on how a new graph happens to be linked."""
    scope = ["src", "web", "gen/item_3.md", "gen/item_27.md"]
    hits = [index.search("retry item", mode=mode, path=scope) for mode in ("dense", "hybrid")]
    return [(hit.path, hit.text, hit.stale) for hit in hits[0] + hits[1]]


@pytest.fixture(scope="module")
def original(tmp_path_factory, tiny_models):
    """More records than one write takes, so that the graph files matter."""
    root = write(tmp_path_factory.mktemp("original"), FILES | many(560))
    with open_index(root, models=tiny_models) as index:
        index.ingest(exclude=["nothing/"])
        answer = answers(index)
    with plain_chroma(shutil.copytree(root, root.with_name("opened"))) as collection:
        return root, answer, contents(collection)


@pytest.fixture
def large(original, tmp_path):
    return shutil.copytree(original[0], tmp_path / "tree")


@pytest.fixture
def tree(tmp_path, tiny_models):
    root = write(tmp_path / "tree", FILES)
    with open_index(root, models=tiny_models) as index:
        index.ingest()
    return root


@pytest.mark.parametrize("damage", DAMAGE)
def test_search_is_restored_without_running_a_model(original, large, damage, monkeypatch):
    _, answer, records = original
    embedded = record_embedding(monkeypatch)
    DAMAGE[damage](large / ".p3fusion")
    with open_index(large) as index:
        assert answers(index) == answer
        index.ingest()
        assert index.status().rules.exclude == ("nothing/",)
    assert embedded == []
    with plain_chroma(large) as collection:
        assert_same_records(contents(collection), records)


@pytest.mark.parametrize("damage", ["chroma deleted", "graph scrambled"])
def test_reader_that_comes_in_the_middle_of_a_repair_finds_everything(large, damage):
    found = []

    def search_and_stop(progress):
        if progress.stage == "storing":
            with open_index(large) as reader:
                found.append(len(reader.search("retry", 1000, mode="dense")))
            raise CancelledError

    DAMAGE[damage](large / ".p3fusion")
    with open_index(large) as index:
        with pytest.raises(CancelledError):
            index.ingest(observer=search_and_stop)
        assert found == [len(index.search("retry", 1000, mode="dense"))] == [564]


@pytest.mark.parametrize("seal", ["{}", "[]", "null", '{"graph": 7, "segment": ["/"]}', '{"a": 1}'])
def test_collection_whose_seal_is_nonsense_is_filled_again(tree, seal, caplog):
    write(tree, {".p3fusion/code.seal": seal})
    with open_index(tree) as index:
        assert len(index.search("retry", mode="dense")) == 4
        assert index.ingest().embedded == 0
    assert "in doubt" in caplog.text


@pytest.mark.parametrize("damage", ["chroma deleted", "collection dropped", "records deleted"])
def test_check_reports_damage_and_an_idle_ingest_repairs_it(tree, damage):
    DAMAGE[damage](tree / ".p3fusion")
    index = open_index(tree)
    assert "missing" in index.status(check=True).problems[0]
    assert index.ingest().embedded == 0
    assert index.status(check=True).problems == []


def test_check_finds_an_altered_vector_and_a_stray_record(tree, tmp_path):
    with plain_chroma(tree) as collection:
        collection.upsert([collection.get(limit=1)["ids"][0], "stray"], [[1.0] * 32] * 2)
    index = open_index(tree)
    assert len(index.status(check=True).problems) == 2
    index.ingest()
    assert_equals_fresh(index, tmp_path / "fresh")


def test_both_stores_can_be_lost_in_turn(tree, tmp_path, monkeypatch):
    index = open_index(tree)
    answer = index.search("retry")
    embedded = record_embedding(monkeypatch)
    for damage in ("catalogue deleted", "chroma deleted", "catalogue deleted"):
        index.close()
        DAMAGE[damage](tree / ".p3fusion")
        assert [hit.text for hit in index.search("retry")] == [hit.text for hit in answer]
    assert embedded == []
    assert_equals_fresh(index, tmp_path / "fresh")


@pytest.mark.skipif(sys.platform == "win32", reason="open files cannot be deleted")
@pytest.mark.parametrize("damage", ["catalogue deleted", "chroma deleted"])
def test_store_that_is_deleted_under_an_open_index_is_restored(tree, tmp_path, damage):
    index = open_index(tree)
    index.search("retry")
    DAMAGE[damage](tree / ".p3fusion")
    write(tree, many(3))
    assert index.ingest().embedded == 3
    assert_equals_fresh(open_index(tree), tmp_path / "fresh")


def test_ingest_starts_again_when_both_stores_are_damaged(tree, tiny_models, tmp_path):
    DAMAGE["catalogue scrambled"](tree / ".p3fusion")
    DAMAGE["chroma's database scrambled"](tree / ".p3fusion")
    index = open_index(tree, models=tiny_models)
    with pytest.raises(P3Error, match="p3fusion ingest"):
        index.search("retry")
    assert index.ingest().embedded == 4
    assert_equals_fresh(index, tmp_path / "fresh")


def test_embedder_that_fails_in_mid_run_loses_no_finished_work(tree, tmp_path, monkeypatch):
    index = open_index(write(tree, many(200)))
    embed, done = P3Embedder.embed_members, []

    def failing(self, texts, role="document"):
        if sum(done) > 64:
            raise RuntimeError("out of memory")
        done.append(len(texts))
        return embed(self, texts, role)

    with monkeypatch.context() as patch:
        patch.setattr(P3Embedder, "embed_members", failing)
        with pytest.raises(RuntimeError):
            index.ingest()
    assert index.coverage().embedded < 204
    assert 0 < index.ingest().embedded <= 200 - 32
    assert_equals_fresh(index, tmp_path / "fresh")


def test_collection_of_another_program_is_never_altered(tmp_path, tiny_models):
    tree, db = write(tmp_path / "tree", FILES), tmp_path / "db"
    with chromadb.PersistentClient(db) as client:
        theirs = client.create_collection("code", embedding_function=None, metadata={"by": "them"})
        theirs.add(["one"], [[1.0, 2.0]], documents=["theirs"])
    for options in ({}, {"rebuild": True, "take_over": True}):
        with pytest.raises(P3Error, match="not made by"):
            open_index(tree, db=db, models=tiny_models).ingest(**options)
    ours = open_index(tree, db=db, collection="ours", models=tiny_models)
    ours.ingest()
    ours.ingest(rebuild=True)
    with chromadb.PersistentClient(db) as client:
        theirs = client.get_collection("code")
        assert theirs.metadata == {"by": "them"}
        assert theirs.query([[1.0, 2.0]])["documents"] == [["theirs"]]
    scramble(db / "chroma.sqlite3")
    with pytest.raises(P3Error, match="other programs"):
        open_index(tree, db=db, collection="ours").ingest()
    assert len(open_index(tree, db=db, collection="ours").search("retry", mode="dense")) == 4
    assert (db / "chroma.sqlite3").exists()


def test_newer_format_is_refused_in_either_store(tree):
    catalog = tree / ".p3fusion/code.catalog.sqlite"
    with closing(sqlite3.connect(catalog)) as db:
        db.execute("PRAGMA user_version = 3")
    before = catalog.read_bytes()
    with pytest.raises(P3Error, match="format version 3"):
        open_index(tree).ingest(rebuild=True)
    assert catalog.read_bytes() == before

    catalog.unlink()
    with plain_chroma(tree) as collection:
        stamp = collection.metadata["p3fusion_index"].replace('"format": 2', '"format": 3', 1)
        collection.modify(metadata={"p3fusion_index": stamp})
    with pytest.raises(P3Error, match="format version 3"):
        open_index(tree).ingest()


def test_disk_use_stays_bounded_under_churn(tree):
    sizes = []
    for round_ in range(16):
        files = {f"gen/{n}.md": text for n, text in enumerate(many(110, f"w{round_}x").values())}
        with open_index(write(tree, files)) as index:
            index.ingest()
        sizes.append(sum(file.stat().st_size for file in (tree / ".p3fusion").rglob("*")))
    assert max(sizes[10:]) < 1.15 * max(sizes[:10])
