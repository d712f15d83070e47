"""The whole product once, on tiny models: `make versions` runs it at both ends of each range."""

import asyncio
import json
import os
import subprocess
import sys

import chromadb
import numpy as np
import pytest
from checkpoints import write_checkpoint
from independent import pooled_by_transformers
from llama_index.core import Document, VectorStoreIndex
from mcp import Client, StdioServerParameters

from llama_index.embeddings.p3fusion import P3Embedding
from llama_index.node_parser.p3fusion import P3NodeParser
from llama_index.retrievers.p3fusion import P3Retriever
from p3fusion import P3Embedder
from p3fusion.fusion.vectors import fidelity
from p3fusion_chroma import hybrid_search, open_collection

FILES = {
    "mail.py": "def send_email(to, body):\n    smtp.sendmail(SENDER, to, body)",
    "sort.go": "func QuickSort(items []int) []int {\n\treturn partition(items, items[0])\n}",
    "retry.ts": "export function backOff(attempt: number) {\n  return 2 ** attempt;\n}",
}
TEXTS = list(FILES.values())
COMMAND = [sys.executable, "-m", "p3fusion_cli"]


def p3fusion(tree, *arguments):
    return subprocess.check_output([*COMMAND, *arguments], cwd=tree, text=True)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """With a cache of their own, so that these versions convert them."""
    folder = tmp_path_factory.mktemp("models")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("P3FUSION_CACHE", str(folder / "cache"))
        yield (
            write_checkpoint(folder / "graph", seed=1),
            write_checkpoint(folder / "unix", seed=2, unixcoder=True),
        )


@pytest.fixture(scope="module")
def tree(models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tree")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    p3fusion(folder, "ingest", "--model", models[0], "--model", models[1])
    return folder


@pytest.mark.parametrize(
    "runtime", [{"precision": "int8"}, {"precision": "fp32", "engine": "onnx"}, {"engine": "torch"}]
)
def test_every_engine_matches_transformers(models, runtime):
    texts = [*TEXTS, "x = step(x)\n" * 40]
    found = P3Embedder(models=models, **runtime).embed_members(texts)
    for vectors, folder, mode in zip(found, models, (False, True), strict=True):
        assert fidelity(vectors, pooled_by_transformers(folder, texts, mode)) > 0.99


def test_the_hub_client_is_reached(models, tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    command = [*COMMAND, "prepare", "--pair", "small"]
    done = subprocess.run(command, cwd=tmp_path, env=offline, capture_output=True, text=True)
    assert "HF_HUB_OFFLINE forbids a download" in done.stderr


def test_the_command_line_searches(tree):
    answer = json.loads(p3fusion(tree, "query", FILES["sort.go"], "--mode", "dense", "--json"))
    assert answer["results"][0]["symbol"] == "QuickSort"
    assert "smtp.sendmail" in p3fusion(tree, "query", "send email", "-k", "1")


def test_the_report_is_drawn(tree, tmp_path):
    p3fusion(tree, "diagnose", "--report", tmp_path / "report.html")
    assert "svg" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_mcp_server_searches(tree):
    async def search():
        arguments = [*COMMAND[1:], "mcp", "--root", str(tree)]
        server = StdioServerParameters(command=COMMAND[0], args=arguments, env=dict(os.environ))
        async with Client(server) as client:
            return await client.call_tool("search", {"query": "backOff"})

    assert "2 ** attempt" in asyncio.run(search()).content[0].text


def test_the_chroma_plugin_embeds_and_searches(models, tmp_path):
    with chromadb.PersistentClient(tmp_path) as client:
        open_collection(client, "code", models=models).add(ids=list(FILES), documents=TEXTS)
        found = client.get_collection("code").query(query_texts=[FILES["retry.ts"]], n_results=1)
        assert hybrid_search(client.get_collection("code"), "QuickSort", 1)["ids"] == [["sort.go"]]
    assert found["ids"] == [["retry.ts"]]
    np.testing.assert_allclose(found["distances"], 0, atol=1e-4)


def test_the_llamaindex_plugins_parse_embed_and_retrieve(models, tree):
    documents = [Document(text=text, metadata={"file_path": name}) for name, text in FILES.items()]
    index = VectorStoreIndex.from_documents(
        documents, transformations=[P3NodeParser()], embed_model=P3Embedding(models=models)
    )
    assert index.as_retriever().retrieve(FILES["mail.py"])[0].text == FILES["mail.py"]
    assert P3Retriever(str(tree)).retrieve("send email")[0].text == FILES["mail.py"]
