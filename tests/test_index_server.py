import os
import ssl
import uuid
from concurrent.futures import CancelledError
from dataclasses import replace
from unittest.mock import patch

import chromadb
import numpy as np
import pytest
import trustme
from indexing import FILES, assert_equals_fresh, holders, many, paths, record_embedding, write
from proxy import Hosted, proxy

from p3fusion import P3Embedder, P3Error
from p3fusion.embedding import artifacts
from p3fusion.fusion.calibration import member_alone
from p3fusion.index import NoIndex
from p3fusion_chroma import open_index

TOKEN = "correct-horse-battery"
PASSING_FAULT = 500, '{"error": "InternalError", "message": "hnsw segment: too many open files"}'


@pytest.fixture
def hosted(server, monkeypatch):
    """Every test here goes through it, and must stay within its quotas."""
    monkeypatch.setattr("p3fusion_chroma.session.FIRST_PAUSE_SECONDS", 0.001)
    hosted = Hosted()
    with proxy(server.port, hosted) as hosted.url:
        yield hosted
    assert hosted.exceeded == []


@pytest.fixture
def collection():
    return uuid.uuid4().hex


@pytest.fixture
def machine(hosted, collection, tmp_path, tiny_models):
    """Opens one collection as seen from the machine of that name, which has its own catalogue."""

    def open_on(name, url=hosted.url, **options):
        with patch.dict(os.environ, P3FUSION_CACHE=str(tmp_path / name)):
            return open_index(url, **{"collection": collection} | options)

    return open_on


@pytest.fixture
def on_server(server, collection):
    client = chromadb.HttpClient("127.0.0.1", server.port)
    return lambda: client.get_collection(collection, embedding_function=None)


@pytest.fixture
def tree(tmp_path):
    return write(tmp_path / "tree", FILES | many(40, "retry"))


@pytest.fixture
def writer(machine, tree, tiny_models):
    index = machine("writer", models=tiny_models)
    index.ingest(tree)
    return index


def assert_alike(hits, others):
    """Vectors that were fused in other batches are rounded otherwise."""
    assert hits == [replace(hit, score=pytest.approx(hit.score, abs=1e-4)) for hit in others] != []


def test_teammate_without_a_checkout_gets_the_same_results(writer, machine, tree, monkeypatch):
    teammate = machine("teammate")

    def assert_same_answers():
        for options in ({}, {"mode": "dense"}, {"mode": "keyword"}, {"path": "src"}):
            assert_alike(*(each.search("retry request", **options) for each in (teammate, writer)))

    assert_same_answers()
    (tree / "src/retry.py").unlink()
    write(tree, {"src/later.py": "def retry_later():\n    pass\n"} | many(30, "retry"))
    writer.ingest()
    embedded = record_embedding(monkeypatch)
    assert_same_answers()
    assert teammate.search("retry_later")[0].path == "src/later.py"
    assert (teammate.root, embedded) == (None, [])
    assert not (tree / ".p3fusion").exists()


def test_teammate_follows_a_change_of_pair(writer, machine, other_tiny_models):
    teammate = machine("teammate")
    teammate.search("retry")
    machine("writer", models=other_tiny_models).ingest(rebuild=True)
    assert_alike(teammate.search("retry"), machine("writer").search("retry"))
    assert teammate.embedder.settings.names == ("tiny-unix", "tiny-graph")


def test_teammate_keeps_no_vector_of_a_pair_that_came_while_it_fetched(
    writer, machine, hosted, tree, other_tiny_models, caplog
):
    def change_pair(_, path):
        if "/get" not in path and hosted.requests[-2][1].endswith("/get"):
            hosted.fault = lambda *_: None
            machine("writer", models=other_tiny_models).ingest(rebuild=True)

    teammate = machine("teammate")
    before = teammate.chunks()
    write(tree, {"new.py": "x = 1\n"})
    writer.ingest()
    hosted.fault = change_pair
    assert teammate.chunks() == before
    assert "other vectors" in caplog.text
    assert_alike(teammate.search("retry"), machine("writer").search("retry"))


def test_second_writer_is_refused_until_it_takes_over(writer, machine, tree):
    second = machine("second")
    with pytest.raises(P3Error, match=r"another machine(?s:.*)--take-over"):
        second.ingest(tree)
    write(tree, {"new.py": "def brand_new():\n    pass\n"})
    assert second.ingest(tree, take_over=True).embedded == 1
    with pytest.raises(P3Error, match="another machine"):
        writer.ingest(tree)
    assert paths(writer.search("brand_new", 1)) == ["new.py"]


def test_ingest_continues_after_the_server_stopped_in_its_middle(
    writer, server, tree, tmp_path, monkeypatch
):
    def stop_server(progress):
        if progress.stage == "storing" and server.process.poll() is None:
            server.kill()

    # All is then stored after the embedding, where the observer hears of each write.
    monkeypatch.setattr("p3fusion.index.ingesting.storing._SHORTEST_PAUSE", 600)
    monkeypatch.setattr("p3fusion.index.ingesting.storing.BATCH_SIZE", 2000)
    write(tree, many(1200))
    with pytest.raises(P3Error, match="cannot use the Chroma server at http://127"):
        writer.ingest(observer=stop_server)
    assert "src/retry.py" in paths(writer.search("retry", 100, mode="dense"))
    server.start()
    assert writer.ingest().embedded < 1200
    assert_equals_fresh(writer, tmp_path / "fresh")


def test_wide_vectors_long_names_and_wide_searches_fit_the_quotas(
    machine, tree, tiny_models, monkeypatch
):
    def wide(self, texts, role="document"):
        seeds = [np.random.default_rng(list(text.encode())) for text in texts]
        vectors = np.reshape([seed.normal(size=(2, 1024)) for seed in seeds], (-1, 2, 1024))
        return tuple(vectors.astype("f").swapaxes(0, 1))

    monkeypatch.setattr(P3Embedder, "embed_members", wide)
    deep = "".join(f"{'#' * n} {'章' * 400}\n\ntext {n}\n\n" for n in range(1, 7))
    write(tree, many(700) | {"deep.md": deep, "a.py": f"def {'章' * 1400}():\n    pass\n"})
    writer, teammate = machine("writer", models=tiny_models, calibration="none"), machine("other")
    writer.ingest(tree, exclude=[f"private/folder-{n}/é/" for n in range(60)])
    assert teammate.chunks() == writer.chunks()
    assert teammate.status().rules == writer.status().rules
    assert len(teammate.search("item", 1000, mode="dense")) == writer.coverage().chunks
    assert len(teammate.search("item", 200, mode="dense", path="gen/item_1*")) == 200
    assert writer.status(check=True).problems == []


def test_calibration_reaches_a_teammate_within_the_quotas(writer, machine, tmp_path, monkeypatch):
    file = tmp_path / "own.npz"
    file.write_bytes(member_alone(writer.embedder.settings.members_fingerprint, 1, 32).to_bytes())
    machine("writer", calibration=file).ingest()
    name = artifacts.resolve(file)
    monkeypatch.setattr(artifacts, "_added", {})
    monkeypatch.setenv("P3FUSION_CACHE", str(tmp_path / "teammate"))
    assert machine("teammate").status().calibration == name
    assert artifacts.read(name) == file.read_bytes()


@pytest.mark.parametrize("failing", ["/query", "/count", "/upsert", "/delete"])
def test_passing_server_error_drops_nothing(writer, hosted, on_server, tree, failing):
    before, usual = on_server().id, writer.search("retry", mode="dense")
    hosted.fault = lambda _, path: PASSING_FAULT if failing in path else None
    assert [h.text for h in writer.search("retry", mode="dense")] == [h.text for h in usual]
    write(tree, {"src/retry.py": "x = 1\n"})
    if failing != "/query":
        with pytest.raises(P3Error, match=r"HTTP 500.*too many open files"):
            writer.ingest()
    hosted.fault = lambda *_: None
    writer.ingest()
    assert (on_server().id, writer.status(check=True).problems) == (before, [])


def test_busy_server_is_tried_again_and_then_its_status_is_given(writer, hosted, tree):
    hosted.fault, hosted.requests = lambda *_: (503, "<html>\nlater</html>"), []
    with pytest.raises(P3Error, match=r"HTTP (503 Service Unavailable|429 Too Many)"):
        writer.ingest()
    assert len(hosted.requests) == 8


def test_rebuild_that_is_cut_short_leaves_the_collection_whole(writer, on_server):
    def stop(progress):
        if progress.stage == "storing":
            raise CancelledError

    before = on_server()
    with pytest.raises(CancelledError):
        writer.ingest(rebuild=True, observer=stop)
    assert (on_server().id, on_server().count()) == (before.id, 44)


def test_collection_is_found_between_the_renames_of_a_refill(writer, machine, on_server):
    live = on_server()
    live.modify(name=f"{live.name}.p3fusion-former")
    assert len(machine("teammate").search("retry", 50, mode="dense")) == 44
    assert writer.ingest().embedded == 0
    assert on_server().count() == 44


def test_teammate_is_told_the_name_of_the_collection(writer, machine, collection):
    with pytest.raises(NoIndex, match=collection):
        machine("teammate", collection="code").status()


def test_removed_text_leaves_a_teammates_disk_too(writer, machine, tree, tmp_path):
    teammate = machine("teammate")
    assert teammate.search("renderPage")
    writer.ingest(exclude=["web/"])
    assert teammate.search("renderPage", mode="keyword") == []
    assert holders(tmp_path / "teammate", "renderPage") == []


def test_tenant_and_database_keep_indexes_apart(server, hosted, machine, tree, tiny_models):
    admin = chromadb.AdminClient(chromadb.HttpClient("127.0.0.1", server.port).get_settings())
    admin.create_tenant("team")
    admin.create_database("search", "team")
    url = f"{hosted.url}?tenant=team&database=search"
    machine("writer", url, models=tiny_models).ingest(tree)
    assert machine("teammate", url).exists()
    assert not machine("teammate").exists()
    with pytest.raises(P3Error, match="nobody"):
        machine("teammate", f"{hosted.url}?tenant=team&database=nobody").search("retry")


@pytest.fixture
def gateway(server, tmp_path):
    """A TLS proxy before the server, which wants the token and repeats a wrong one."""

    def refusal(request, _):
        given = request.headers["Authorization"]
        return None if given == f"Bearer {TOKEN}" else (401, f"refused {given}")

    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    with proxy(server.port, refusal, context) as url:
        yield url


def test_tls_is_verified_and_the_token_is_neither_stored_nor_shown(
    gateway, server, machine, tree, tiny_models, tmp_path, monkeypatch
):
    monkeypatch.setenv("P3FUSION_TOKEN", "wrong-secret")
    with pytest.raises(P3Error, match="CERTIFICATE_VERIFY_FAILED"):
        machine("writer", gateway).search("retry")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    with pytest.raises(P3Error, match=r"HTTP 401 Unauthorized: refused Bearer \*\*\*"):
        machine("writer", gateway).search("retry")
    monkeypatch.setenv("P3FUSION_TOKEN", TOKEN)
    index = machine("writer", gateway, models=tiny_models)
    index.ingest(tree)
    assert index.search("retry_request")[0].path == "src/retry.py"
    files = [file for top in (tmp_path, server.folder) for file in top.rglob("*") if file.is_file()]
    assert not any(TOKEN.encode() in file.read_bytes() for file in files)


@pytest.mark.parametrize(
    "url", ["http://me:secret@127.0.0.1", "http://127.0.0.1?token=secret", "secret://127.0.0.1"]
)
def test_malformed_url_is_refused_without_being_repeated(url):
    with pytest.raises(P3Error, match="P3FUSION_TOKEN") as refusal:
        open_index(url)
    assert "secret" not in str(refusal.value)
