import json
import os
import shutil
import threading
from contextlib import closing
from unittest.mock import Mock

import chromadb
import numpy as np
import pytest
from click.testing import CliRunner
from indexing import (
    FILES,
    assert_equals_fresh,
    contents,
    holders,
    many,
    paths,
    plain_chroma,
    record_embedding,
    until,
    write,
)
from llama_index.core import VectorStoreIndex
from llama_index.vector_stores.chroma import ChromaVectorStore

from llama_index.embeddings.p3fusion import P3Embedding
from p3fusion import P3Embedder, P3Error
from p3fusion.index import NoIndex
from p3fusion.index.storage.catalog import Catalog
from p3fusion.source import text_of_chunks
from p3fusion_chroma import open_index
from p3fusion_cli.main import main


@pytest.fixture
def tree(tmp_path):
    return write(tmp_path / "tree", FILES)


@pytest.fixture
def index(tree, tiny_models):
    with open_index(tree, models=tiny_models) as index:
        index.ingest()
        yield index


@pytest.fixture
def embedded(index, monkeypatch):
    return record_embedding(monkeypatch)


def indexed(index):
    return {entry.path for entry in index.chunks()}


def test_index_lives_in_the_tree_and_ignores_itself(index, tree):
    assert indexed(index) == set(FILES)
    assert (tree / ".p3fusion" / ".gitignore").read_text() == "*\n"


def test_collection_answers_through_plain_chroma(index, tree, tiny_embedder):
    entry = index.chunks()[1]
    with plain_chroma(tree) as collection:
        found = collection.query(query_texts=[entry.chunk.embedded_text], n_results=1)
        text, fields, vector = contents(collection)[found["ids"][0][0]]
    assert (text, fields["path"]) == (entry.chunk.text, entry.path)
    assert vector @ tiny_embedder.embed_documents([entry.chunk.embedded_text])[0] > 0.999


def test_collection_answers_through_llama_index(index, tree, tiny_models):
    with plain_chroma(tree) as collection:
        store = ChromaVectorStore(chroma_collection=collection)
        llama = VectorStoreIndex.from_vector_store(store, P3Embedding(models=tiny_models))
        nodes = llama.as_retriever(similarity_top_k=3).retrieve("parse the config")
    hits = index.search("parse the config", 3, mode="dense")
    assert [(n.metadata["path"], n.text) for n in nodes] == [(h.path, h.text) for h in hits]


def test_second_ingest_embeds_nothing(index, embedded):
    report = index.ingest()
    assert (report.files, report.changed, report.embedded, embedded) == (4, 0, 0, [])


def test_renamed_or_copied_file_is_not_embedded_again(index, tree, embedded):
    (tree / "src/retry.py").rename(tree / "again.py")
    shutil.copy(tree / "again.py", tree / "copy.py")
    index.ingest()
    assert embedded == []
    found = paths(index.search("retry", mode="dense"))
    assert {"again.py", "copy.py"} <= set(found)
    assert "src/retry.py" not in found


def test_identical_files_are_embedded_once(index, tree, embedded):
    write(tree, dict.fromkeys(["a.py", "b.py"], "def twin():\n    return 2\n"))
    index.ingest()
    assert len(embedded) == 1
    assert set(paths(index.search("twin", 2))) == {"a.py", "b.py"}


def test_switching_back_to_an_earlier_branch_embeds_nothing(index, tree, embedded, tmp_path):
    write(tree, {path: f"other {path}\n" for path in FILES})
    index.ingest()
    embedded.clear()
    write(tree, FILES)
    index.ingest()
    assert embedded == []
    assert_equals_fresh(index, tmp_path / "fresh")


def test_deleted_and_newly_ignored_files_leave_both_stores(index, tree):
    (tree / "src/retry.py").unlink()
    write(tree, {".gitignore": "web/\n"})
    assert index.ingest().removed == 2
    with plain_chroma(tree) as collection:
        stored = {fields["path"] for _, fields, _ in contents(collection).values()}
    assert stored == indexed(index)
    assert not stored & {"src/retry.py", "web/app.js"}


def test_edit_that_keeps_size_and_mtime_is_noticed(index, tree):
    file = tree / "src/config.py"
    before = file.stat()
    file.write_text(file.read_text().replace("parse_config", "parse_zebras"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    index.ingest()
    assert index.search("parse_zebras", mode="keyword")[0].symbol == "parse_zebras"


def test_way_of_saving_a_file_changes_nothing(index, tree, embedded):
    before = index.chunks()
    write(tree, {path: text.replace("\n", "\r\n").encode("utf-16") for path, text in FILES.items()})
    index.ingest()
    assert (index.chunks(), embedded) == (before, [])


def test_file_that_was_read_in_a_guessed_code_page_is_named_until_it_is_mended(tree):
    text = "# Привет, это проверка кодировки в исходном файле программы\nx = 1\n"

    def run(*arguments):
        return CliRunner().invoke(main, [*arguments, "--db", str(tree / ".p3fusion")]).stdout

    write(tree, {"old.py": text.encode("cp1251")})
    said = run("ingest", str(tree), "--keyword-only")
    (code_page,) = json.loads(run("status", "--json"))["code_pages"].values()
    assert f"old.py is not valid UTF-8, and was read as {code_page}." in said
    assert f"old.py, read as {code_page}" in run("status")
    assert open_index(write(tree, {"old.py": text})).ingest(keyword_only=True).code_pages == {}


def test_rules_are_remembered_until_changed(index, tree):
    index.ingest(exclude=["web/"])
    with open_index(tree) as later:
        later.ingest()
        assert "web/app.js" not in indexed(later)
        later.ingest(exclude=[])
        assert "web/app.js" in indexed(later)


def test_secret_is_indexed_only_while_it_is_asked_for(index, tree):
    write(tree, {".env": "PASSWORD=hunter2\n"})
    assert index.ingest().files == 4
    index.ingest(include=["*", ".env"])
    assert paths(index.search("hunter2", mode="keyword")) == [".env"]
    index.ingest(include=[])
    assert ".env" not in paths(index.search("hunter2"))


def test_ingest_in_a_subfolder_updates_the_index_above(index, tree):
    write(tree, {"src/new.py": "def fresh():\n    pass\n"})
    with open_index(tree / "src") as below:
        below.ingest(tree / "src")
    assert indexed(index) == {*FILES, "src/new.py"}
    assert not (tree / "src/.p3fusion").exists()


def test_ingest_of_a_subfolder_that_the_index_leaves_out_fails(index, tree):
    write(tree, {".gitignore": "vendor/\n", "vendor/lib.py": "x = 1\n"})
    with pytest.raises(P3Error, match=r"has nothing in .*vendor"):
        open_index(tree / "vendor").ingest(tree / "vendor")


def test_missing_or_empty_root_leaves_the_index_as_it_was(index, tree):
    before = index.chunks()
    with pytest.raises(P3Error, match="does not exist"):
        index.ingest(tree / "nowhere")
    with pytest.raises(P3Error, match="nothing to index"):
        index.ingest(include=["*.rs"])
    assert index.ingest().files == 4
    write(tree, dict.fromkeys(FILES, b"\0\1\2\0\xff"))
    with pytest.raises(P3Error, match="nothing to index"):
        index.ingest()
    assert index.chunks() == before


@pytest.mark.parametrize("db", [None, "elsewhere/db"])
def test_model_that_cannot_load_leaves_no_index(tree, tiny_models, tmp_path, monkeypatch, db):
    def refuse(*_):
        raise P3Error("cannot download the model")

    monkeypatch.setattr(P3Embedder, "embed_members", refuse)
    before = set(tmp_path.rglob("*"))
    index = open_index(tree, db=db and tmp_path / db, models=tiny_models)
    with pytest.raises(P3Error, match="cannot download"):
        index.ingest()
    with pytest.raises(NoIndex):
        index.search("retry")
    assert set(tmp_path.rglob("*")) == before


def test_another_pair_is_refused_by_name_until_a_rebuild(index, tree, other_tiny_models):
    other = open_index(tree, models=other_tiny_models)
    for attempt in (other.ingest, lambda: other.search("retry")):
        with pytest.raises(
            P3Error, match=r'"\S+graph \+ \S+unix", not "\S+unix \+ (?s:.*)--rebuild'
        ):
            attempt()
    reader = open_index(tree)
    reader.search("retry")
    assert other.ingest(rebuild=True).embedded == 4
    assert reader.embedder.settings.same_models(P3Embedder(models=other_tiny_models).settings)
    assert len(reader.search("retry", mode="dense")) == 4
    with chromadb.PersistentClient(tree / ".p3fusion/chroma") as client:
        assert [collection.name for collection in client.list_collections()] == ["code"]


def test_failed_rebuild_leaves_the_old_index_answering(index, tree, checkpoint, tiny_models):
    before = index.search("retry")
    (tree.parent / "broken").mkdir()
    shutil.copy(f"{tiny_models[0]}/config.json", tree.parent / "broken")
    with pytest.raises(P3Error):
        open_index(tree, models=(tiny_models[0], tree.parent / "broken")).ingest(rebuild=True)
    assert index.search("retry") == before


def test_second_tree_is_refused_but_a_moved_one_is_not(tree, tmp_path, tiny_models):
    other = write(tmp_path / "other", {"main.go": "package main\n"})
    index = open_index(db=tmp_path / "db", models=tiny_models)
    index.ingest(tree)
    with pytest.raises(P3Error, match="holds another tree"):
        index.ingest(other)
    moved = tree.rename(tmp_path / "moved")
    with pytest.raises(P3Error, match="holds another tree"):
        index.ingest(other)
    assert index.ingest(moved).embedded == 0
    assert (index.root, indexed(index)) == (moved, set(FILES))
    index.ingest(other, take_over=True)
    assert paths(open_index(tmp_path / "db").search("main")) == ["main.go"]


def test_tree_moves_with_its_index(index, tree, tmp_path, embedded):
    index.close()
    moved = open_index(shutil.copytree(tree, tmp_path / "copy"))
    shutil.rmtree(tree)
    assert not moved.search("retry_request")[0].stale
    assert (moved.ingest().files, embedded) == (4, [])


def test_db_inside_the_tree_is_not_indexed(tree, tiny_models):
    index = open_index(tree, db=tree / "db", models=tiny_models)
    index.ingest()
    assert index.ingest().skipped == {}
    assert indexed(index) == set(FILES)


def test_keyword_only_index_needs_no_model_and_can_be_completed(tree, tiny_models):
    index = open_index(tree)
    index.ingest(keyword_only=True)
    assert index.search("retry")[0].path == "src/retry.py"
    with pytest.raises(P3Error, match="nothing is embedded"):
        index.search("retry", mode="dense")
    assert open_index(tree, models=tiny_models).ingest().embedded == 4
    assert len(index.search("retry", mode="dense")) == 4


def test_keywords_answer_before_the_models_have_loaded(tree, tiny_models, monkeypatch):
    loading, loaded = threading.Event(), threading.Event()
    embed = P3Embedder.embed_members

    def slow(self, *arguments):
        loading.set()
        loaded.wait(30)
        return embed(self, *arguments)

    monkeypatch.setattr(P3Embedder, "embed_members", slow)
    index = open_index(tree, models=tiny_models)
    ingest = threading.Thread(target=index.ingest)
    ingest.start()
    assert loading.wait(30)
    until(lambda: index.coverage().all_read)
    early = index.search("retry"), index.coverage()
    loaded.set()
    ingest.join()
    assert (early[0][0].path, early[1].embedded) == ("src/retry.py", 0)
    assert index.coverage().embedded == 4


def test_recent_source_is_embedded_first(tmp_path, tiny_models, monkeypatch):
    ages = {"new.py": 2, "old.py": 1, "tests/test_it.py": 3}
    for path, mtime in ages.items():
        write(tmp_path, {path: f"x = '{path}'\n"})
        os.utime(tmp_path / path, (mtime, mtime))
    embedded = record_embedding(monkeypatch)
    open_index(tmp_path, models=tiny_models).ingest()
    assert [text.split("'")[1] for text in embedded] == list(ages)


def test_ingest_of_more_chunks_than_chroma_takes_in_one_write(tmp_path, tiny_models, monkeypatch):
    def any_vectors(self, texts, role="document"):
        return tuple(np.random.default_rng().normal(size=(2, len(texts), 32)).astype("f"))

    monkeypatch.setattr(P3Embedder, "embed_members", any_vectors)
    index = open_index(write(tmp_path, many(6000)), models=tiny_models)
    assert index.ingest().chunks == 6000
    with plain_chroma(tmp_path) as collection:
        assert collection.count() == 6000


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
@pytest.mark.parametrize(("umask", "mode"), [(0o022, 0o700), (0o002, 0o770)])
@pytest.mark.parametrize("db", [".p3fusion", "elsewhere"])
def test_only_those_who_can_use_an_index_can_read_it(tree, db, umask, mode):
    before = os.umask(umask)
    try:
        open_index(tree, db=tree / db).ingest(keyword_only=True)
    finally:
        os.umask(before)
    assert (tree / db).stat().st_mode & 0o777 == mode


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_code_is_private_in_a_db_folder_that_is_open_to_all(tree, tmp_path, tiny_models):
    (db := tmp_path / "db").mkdir(0o755)
    with open_index(tree, db=db, models=tiny_models) as index:
        index.ingest()
    assert db.stat().st_mode & 0o005
    assert [
        (db / name).stat().st_mode & 0o007 for name in ("chroma.sqlite3", "p3fusion-index")
    ] == [0, 0]


def test_links_that_came_with_a_checkout_are_not_written_through(tree, tmp_path, tiny_models):
    victim = write(tmp_path, {"victim": "mine"}) / "victim"
    (tree / ".p3fusion").mkdir()
    for name in (".gitignore", "code.seal", "code.draft"):
        (tree / ".p3fusion" / name).symlink_to(victim)
    assert open_index(tree, models=tiny_models).ingest().chunks == 4
    assert victim.read_text() == "mine"


def test_exclusions_add_up_until_they_are_cleared(index):
    def after(*patterns):
        index.ingest(exclude=patterns)
        return index.status().rules.exclude

    assert [after("web/"), after("*.md"), after("web/"), after("", "*.md")] == [
        ("web/",),
        ("web/", "*.md"),
        ("*.md", "web/"),
        ("*.md",),
    ]


def test_pattern_that_could_start_at_two_folders_is_refused(index, tree):
    with pytest.raises(P3Error, match="could start at"):
        index.ingest(tree / "src", exclude=["./config.py"])
    index.ingest(tree / "src", exclude=["**/config.py"])
    assert "src/config.py" not in indexed(index)


@pytest.mark.parametrize(("kind", "own"), [("worktrees", True), ("modules", False)])
def test_worktree_has_an_index_of_its_own_and_a_submodule_does_not(index, tree, kind, own):
    inner = write(tree / "inner", {".git": f"gitdir: ../.git/{kind}/inner\n", "a.py": "x = 1\n"})
    with open_index(inner) as nested:
        nested.ingest(inner, keyword_only=True)
        assert nested.root == (inner if own else tree)


def test_chroma_folder_that_an_ingest_makes_ignores_itself(tree):
    open_index(tree, db=tree / "db").ingest(keyword_only=True)
    assert (tree / "db" / ".gitignore").read_text() == "*\n"


@pytest.mark.parametrize(
    ("edits", "options"),
    [
        ({".gitignore": "local.yml\n"}, {}),
        ({}, {"exclude": ["local.yml"]}),
        ({}, {"exclude": ["local.yml"], "keyword_only": True}),
        ({"local.yml": "mascot: none\n"}, {}),
        ({"local.yml": "mascot: none\n"}, {"rebuild": True}),
        ({"local.yml": None}, {}),
        ({"local.yml": None, ".env": "mascot: zebraquokka\n"}, {}),
    ],
)
@pytest.mark.parametrize("others", [0, 120])
def test_removed_text_leaves_no_trace_on_disk(index, tree, edits, options, others):
    write(tree, many(others) | {"local.yml": "mascot: zebraquokka\n"})
    index.ingest()
    assert "chroma.sqlite3" in holders(tree / ".p3fusion", "zebraquokka")
    write(tree, edits)
    assert index.ingest(**options).embedded <= len(edits)
    assert holders(tree / ".p3fusion", "zebraquokka") == []
    index.close()
    assert index.status(check=True).problems == []
    assert index.search("retry", mode="dense")


@pytest.mark.parametrize("edit", [{".gitignore": "web/"}, {"web/app.js": None}, {".env": "A=1"}])
def test_large_index_erases_an_edit_later_but_a_whole_file_at_once(index, tree, monkeypatch, edit):
    monkeypatch.setattr("p3fusion.index.storage.sync.FEW_CHUNKS", 0)
    for word in ("first", "zebraquokka", "third"):
        write(tree, {"local.yml": f"mascot: {word}\n"})
        index.ingest()
    assert holders(tree / ".p3fusion", "zebraquokka")
    write(tree, edit)
    index.ingest()
    assert holders(tree / ".p3fusion", "zebraquokka") == []


@pytest.mark.parametrize(
    ("path", "line", "secret"),
    [
        ("a.py", 'unlock("vault", "§")', "zebra7quokka"),
        ("a.py", 'client.connect(host, "ann", "§")', "zebraquokka"),
        ("notes.md", "The password is § for now.", "zebraquokka"),
        (".env", "MASCOT=§", "zebraquokka"),
    ],
)
@pytest.mark.parametrize("deleted", [False, True])
def test_large_index_erases_at_once_what_may_be_a_secret(
    index, tree, monkeypatch, path, line, secret, deleted
):
    monkeypatch.setattr("p3fusion.index.storage.sync.FEW_CHUNKS", 0)
    write(tree, {path: line.replace("§", secret), "README.md": "Erased just now."})
    index.ingest(include=["*", ".env"])
    assert holders(tree / ".p3fusion", secret)
    write(tree, {path: None if deleted else line.replace("§", "")})
    index.ingest(create=False)
    assert holders(tree / ".p3fusion", secret) == []


def test_secret_is_erased_though_the_models_fail(index, tree, monkeypatch):
    write(tree, {"a.py": 'unlock("zebra7quokka")'})
    index.ingest()
    write(tree, {"a.py": "unlock(key)"})
    monkeypatch.setattr(P3Embedder, "embed_members", Mock(side_effect=P3Error("no models")))
    with pytest.raises(P3Error, match="no models"):
        index.ingest()
    assert holders(tree / ".p3fusion", "zebra7quokka") == []


def test_rebuild_drops_the_vectors_of_removed_code(index, tree):
    write(tree, {"web/app.js": None})
    index.ingest()
    index.ingest(rebuild=True)
    write(tree, FILES)
    assert index.ingest().embedded == 1


def test_catalogue_gives_the_text_of_a_long_line_whose_start_was_edited(index, tree):
    words = " ".join(f"w{n:04}" for n in range(900))
    for text in (f"first\n\nold {words}", f"first\n\nnew {words}"):
        write(tree, {"long.txt": text})
        index.ingest(keyword_only=True)
        with closing(Catalog(tree / ".p3fusion/code.catalog.sqlite")) as catalog:
            chunks = catalog.chunks_at("long.txt").values()
        assert (len(chunks) > 2, text_of_chunks(chunks)) == (True, text)


def test_edit_keeps_the_collection(index, tree):
    graphs = list(tree.glob(".p3fusion/chroma/*/header.bin"))
    write(tree, {"src/retry.py": "x = 1\n"})
    index.ingest()
    assert list(tree.glob(".p3fusion/chroma/*/header.bin")) == graphs != []
