import http.client
import os
import ssl
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch

import chromadb
import pytest
import trustme
from indexing import (
    FILES,
    assert_equals_fresh,
    many,
    paths,
    record_embedding,
    write,
)

from p3fusion import P3Error
from p3fusion_chroma import open_index

TOKEN = "correct-horse-battery"


@pytest.fixture
def machine(server, tmp_path, tiny_models):
    """Opens one collection as seen from the machine of that name, which has its own catalogue."""
    collection = uuid.uuid4().hex

    def open_on(name, url=server.url, **options):
        with patch.dict(os.environ, P3FUSION_CACHE=str(tmp_path / name)):
            return open_index(url, collection=collection, **options)

    return open_on


@pytest.fixture
def tree(tmp_path):
    return write(tmp_path / "tree", FILES | many(40, "retry"))


@pytest.fixture
def writer(machine, tree, tiny_models):
    index = machine("writer", models=tiny_models)
    index.ingest(tree)
    return index


def test_teammate_without_a_checkout_gets_the_same_results(writer, machine, tree, monkeypatch):
    teammate = machine("teammate")

    def assert_same_answers():
        for options in ({}, {"mode": "dense"}, {"mode": "keyword"}, {"path": "src"}):
            assert teammate.search("retry request", **options) == writer.search(
                "retry request", **options
            )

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
    assert teammate.search("retry") == machine("writer").search("retry")
    assert teammate.embedder.settings.names == ("tiny-unix", "tiny-graph")


def test_second_writer_is_refused_until_it_takes_over(writer, machine, tree):
    second = machine("second")
    with pytest.raises(P3Error, match=r"another machine(?s:.*)--take-over"):
        second.ingest(tree)
    write(tree, {"new.py": "def brand_new():\n    pass\n"})
    assert second.ingest(tree, take_over=True).embedded == 1
    with pytest.raises(P3Error, match="another machine"):
        writer.ingest(tree)
    assert paths(writer.search("brand_new", 1)) == ["new.py"]


def test_ingest_continues_after_the_server_stopped_in_its_middle(writer, server, tree, tmp_path):
    def stop_server(progress):
        if progress.stage == "storing" and server.process.poll() is None:
            server.kill()

    write(tree, many(1200))
    with pytest.raises(P3Error, match=f"cannot use the Chroma server at {server.url}"):
        writer.ingest(observer=stop_server)
    assert "src/retry.py" in paths(writer.search("retry", 100, mode="dense"))
    server.start()
    assert writer.ingest().embedded < 1200
    assert_equals_fresh(writer, tmp_path / "fresh")


def test_tenant_and_database_keep_indexes_apart(server, machine, tree, tiny_models):
    admin = chromadb.AdminClient(chromadb.HttpClient("127.0.0.1", server.port).get_settings())
    admin.create_tenant("team")
    admin.create_database("search", "team")
    url = f"{server.url}?tenant=team&database=search"
    machine("writer", url, models=tiny_models).ingest(tree)
    assert machine("teammate", url).exists()
    assert not machine("teammate").exists()
    with pytest.raises(P3Error, match="nobody"):
        machine("teammate", f"{server.url}?tenant=team&database=nobody").search("retry")


@pytest.fixture
def gateway(server, tmp_path):
    """A TLS proxy before the server, which wants the token and repeats a wrong one."""

    class Forward(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, reply = 401, f"refused {self.headers['Authorization']}".encode()
            if self.headers["Authorization"] == f"Bearer {TOKEN}":
                upstream = http.client.HTTPConnection("127.0.0.1", server.port)
                upstream.request(
                    self.command, self.path, body, {"Content-Type": "application/json"}
                )
                response = upstream.getresponse()
                status, reply = response.status, response.read()
                upstream.close()
            self.send_response(status, reply.decode() if status == 401 else None)
            self.send_header("Content-Length", len(reply))
            self.end_headers()
            self.wfile.write(reply)

        do_GET = do_POST = do_PUT = do_DELETE = forward

    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as proxy:
        proxy.socket = context.wrap_socket(proxy.socket, server_side=True)
        threading.Thread(target=proxy.serve_forever).start()
        yield f"https://127.0.0.1:{proxy.server_port}"
        proxy.shutdown()


def test_tls_is_verified_and_the_token_is_neither_stored_nor_shown(
    gateway, server, machine, tree, tiny_models, tmp_path, monkeypatch
):
    monkeypatch.setenv("P3FUSION_TOKEN", "wrong-secret")
    with pytest.raises(P3Error, match="CERTIFICATE_VERIFY_FAILED"):
        machine("writer", gateway).search("retry")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    with pytest.raises(P3Error, match=r"HTTP 401 refused Bearer \*\*\*"):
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
