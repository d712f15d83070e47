"""The default pair from download to query, on a loopback hub that serves its two layouts."""

import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import chromadb
import numpy as np
import pytest
from huggingface_hub import snapshot_download
from independent import pooled_by_transformers

from p3fusion import P3Embedder, P3Error, Runtime, Settings, consensus
from p3fusion.embedding.checkpoints import fetch
from p3fusion.embedding.encoders import load_encoder
from p3fusion.fusion import unit_rows
from p3fusion.index import Progress
from p3fusion.index.ingesting.loading import ModelLoading
from p3fusion.source import chunk_source

REVISIONS = {
    "microsoft/graphcodebert-base": "2b0488a7bb0eefc7041f1bb2cad1ab26b0da269d",
    "microsoft/unixcoder-base": "5604afdc964f6c53782a6813140ade5216b99006",
}
UNWANTED = dict.fromkeys(["tf_model.h5", "flax_model.msgpack", "modeling.py"], b"unwanted")
SOURCE = 'def greet(name):\n    return f"<s>Hello,   {name}</s>"\n'


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        route = re.match(r"(?:/api/models)?/(microsoft/[\w-]+)/(\w+)/(\w+)/?([^?]*)", self.path)
        if not route or route[1] not in self.server.models or route[3] != REVISIONS[route[1]]:
            return self.send_error(403)
        model, kind, revision, name = route.groups()
        files = self.server.models[model]
        if kind == "resolve":
            self.server.asked.add(name)
            body = files[name]
        elif kind == "tree":
            rows = [
                {
                    "type": "file",
                    "path": n,
                    "size": len(data),
                    "oid": hashlib.sha1(data).hexdigest(),
                }
                for n, data in files.items()
            ]
            body = json.dumps(rows).encode()
        else:
            siblings = [{"rfilename": each} for each in files]
            body = json.dumps({"id": model, "sha": revision, "siblings": siblings}).encode()
        self.send_response(200)
        self.send_header("X-Repo-Commit", revision)
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")
        return None

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.models, server.asked = {}, set()
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture
def run(hub, tmp_path):
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree" / "greet.py").write_text(SOURCE)
    environment = os.environ | {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HOME": str(tmp_path / "hub"),
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_HUB_OFFLINE": "0",
        "P3FUSION_CACHE": str(tmp_path / "cache"),
    }

    def p3fusion(*arguments):
        command = [Path(sys.executable).with_name("p3fusion"), *arguments]
        options = {"cwd": tmp_path / "tree", "capture_output": True, "text": True}
        return subprocess.run(command, env=environment, check=False, **options)

    return p3fusion


def test_download_conversion_and_ingest_match_transformers(hub, run, tiny_models, tmp_path):
    for model, folder in zip(REVISIONS, tiny_models, strict=True):
        hub.models[model] = {f.name: f.read_bytes() for f in Path(folder).iterdir()} | UNWANTED
    ingest = run("ingest", "--precision", "fp32")
    assert ingest.returncode == 0, ingest.stderr
    assert "pytorch_model.bin" in hub.asked
    assert not hub.asked & set(UNWANTED)

    texts = [chunk.embedded_text for chunk in chunk_source("greet.py", SOURCE)]
    first = pooled_by_transformers(tiny_models[0], texts, encoder_only=False)
    second = pooled_by_transformers(tiny_models[1], texts, encoder_only=True)
    with chromadb.PersistentClient(tmp_path / "tree" / ".p3fusion" / "chroma") as client:
        stored = client.get_collection("code").get(include=["embeddings"])["embeddings"]
    expected = unit_rows(consensus(unit_rows(first), unit_rows(second)))
    np.testing.assert_allclose(stored, expected, atol=1e-3)

    hub.models.clear()
    answer = run("query", "say hello", "--mode", "dense", "--json")
    assert json.loads(answer.stdout)["results"][0]["symbol"] == "greet"


def test_a_refused_download_gives_one_short_error_and_no_index(run, tmp_path):
    ingest = run("ingest")
    assert ingest.returncode == 1
    assert len(ingest.stderr.splitlines()) <= 3
    for part in ("microsoft/graphcodebert-base", "403", "--pair small", "FOLDER"):
        assert part in ingest.stderr
    assert not (tmp_path / "tree" / ".p3fusion").exists()


def test_unixcoder_must_know_its_mode_token(tiny_models):
    plain = Settings.of(models=tiny_models).members[0]
    impostor = type(plain)(plain.model, plain.revision, mode_token="<encoder-only>")
    with pytest.raises(P3Error, match="no <encoder-only>"):
        load_encoder(impostor, Runtime(engine="torch"))


def test_unixcoder_gives_its_published_values():
    try:
        encoder = load_encoder(P3Embedder().settings.members[1], Runtime(precision="fp32"))
    except P3Error as error:
        if "download" not in str(error):
            raise
        pytest.skip(str(error).splitlines()[0])
    maximum = "def f(a,b): if a>b: return a else return b"
    texts = ["return maximum value", maximum, maximum.replace(">", "<")]
    vectors = encoder.encode(texts, "document")
    np.testing.assert_allclose(vectors[1, :4], [0.86533, -1.9796, -0.86849, 0.42652], atol=1e-3)
    query, *functions = unit_rows(vectors)
    np.testing.assert_allclose(functions @ query, [0.3002, 0.1881], atol=1e-3)


def test_observer_is_told_the_bytes_of_a_download(hub, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    local = partial(snapshot_download, endpoint=f"http://127.0.0.1:{hub.server_port}")
    monkeypatch.setattr("huggingface_hub.snapshot_download", local)
    monkeypatch.setattr(P3Embedder, "load", lambda it: list(map(fetch, it.settings.members)))
    for model in REVISIONS:
        hub.models[model] = {"model.safetensors": model.encode().ljust(30_000)}
    seen = []
    ModelLoading(P3Embedder(models=tuple(REVISIONS))).finish(seen.append)
    assert seen[-2:] == [Progress("downloading", 60_000, 60_000), Progress("preparing", 1, 1)]
    assert "%|" not in capfd.readouterr().err
