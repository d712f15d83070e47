"""During an ingest, what searches ask about is embedded and stored next."""

import subprocess
from concurrent.futures import CancelledError

import pytest
from indexing import FILES, command, holders, many, record_embedding, until, write

from p3fusion.index import Repositories
from p3fusion_chroma import open_index

# Documents are embedded after source, and the older ones last.
LAST = {"notes/last.md": "# Telescope\n\nHow to polish the brass telescope.\n"}
QUESTION = "polish telescope quokka"


@pytest.fixture
def index(tmp_path, tiny_models):
    """Read, and not yet embedded."""
    source = {f"gen/f{n}.py": f"x = {n}\n" for n in range(80)}
    with open_index(write(tmp_path / "tree", LAST | source), models=tiny_models) as index:
        index.ingest(embed=False)
        yield index


def place_of_answer(texts):
    return next(at for at, text in enumerate(texts) if "brass" in text)


def test_unasked_document_is_embedded_last(index, monkeypatch):
    embedded = record_embedding(monkeypatch)
    index.ingest()
    assert place_of_answer(embedded) >= 32


@pytest.mark.parametrize("asker", ["library", "command", "several"])
def test_asked_chunk_is_embedded_first_and_once(index, tmp_path, monkeypatch, asker):
    if asker == "library":
        index.search(QUESTION, mode="keyword")
    elif asker == "command":
        subprocess.run(command("query", QUESTION), cwd=index.root, check=True)
    else:
        other = open_index(write(tmp_path / "other", FILES))
        other.ingest(keyword_only=True)
        Repositories([index, other]).search(QUESTION)
        assert not list(other.root.glob(".p3fusion/*.wanted"))
    assert holders(index.root / ".p3fusion", "quokka") == []
    embedded = record_embedding(monkeypatch)
    index.ingest()
    assert place_of_answer(embedded) < 32
    assert len(embedded) == len(set(embedded)) == index.coverage().embedded == 81
    assert not list(index.root.glob(".p3fusion/*.wanted"))


def test_repeated_search_is_hybrid_long_before_the_ingest_ends(index, monkeypatch):
    monkeypatch.setattr("p3fusion.embedding.workers._LOCAL_TEXTS", 16)
    monkeypatch.setattr("p3fusion.index.ingesting.batches._DEEPEST_QUEUE", 1)
    # Only a search's need can then bring about a write.
    monkeypatch.setattr("p3fusion.index.ingesting.storing._SHORTEST_PAUSE", 600)
    write(index.root, {f"gen/g{n}.py": f"y = {n}\n" for n in range(80)})

    def is_hybrid():
        return bool(index.search(QUESTION, explain=True)[0].explanation.similarities)

    def ask(progress):
        if progress.stage == "embedding" and not progress.done:
            assert not is_hybrid()
        elif progress.stage == "embedding" and progress.done >= 96:
            until(is_hybrid, 30)
            raise CancelledError

    with pytest.raises(CancelledError):
        index.ingest(observer=ask)
    assert index.coverage().embedded < 120


def test_copy_of_an_asked_chunk_is_embedded_for_it(index, monkeypatch):
    write(index.root, {"later/copy.md": LAST["notes/last.md"]})
    index.ingest(embed=False)
    index.search(QUESTION, path="later")
    embedded = record_embedding(monkeypatch)
    index.ingest()
    assert place_of_answer(embedded) < 32


def test_asked_chunk_is_stored_first(index, monkeypatch):
    monkeypatch.setattr("p3fusion.index.storage.sync.BATCH_SIZE", 5)
    monkeypatch.setattr("p3fusion.index.ingesting.storing._SHORTEST_PAUSE", 600)

    def stop_after_one_write(progress):
        if progress.stage == "embedding" and progress.done == progress.total:
            index.search(QUESTION)
        if progress.stage == "storing":
            raise CancelledError

    with pytest.raises(CancelledError):
        index.ingest(observer=stop_after_one_write)
    found = index.search("anything", mode="dense")
    assert (len(found), "notes/last.md" in {hit.path for hit in found}) == (5, True)


def test_notes_of_searches_stay_small_and_may_be_damaged(tmp_path, tiny_models, monkeypatch):
    monkeypatch.setattr("p3fusion.index.storage.wanted._MAX_BYTES", 500)
    with open_index(write(tmp_path, many(40)), models=tiny_models) as index:
        index.ingest(embed=False)
        for _ in range(20):
            index.search("item")
        (notes,) = tmp_path.glob(".p3fusion/*.wanted")
        assert 0 < notes.stat().st_size < 700
        notes.write_bytes(b"\xff\0 7 7 -1 " + b"9" * 5000 + b"\n12")
        assert index.ingest().embedded == 40
