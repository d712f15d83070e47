import asyncio
import json
import os
import pickle
import shutil
import subprocess
import sys
import threading

import chromadb
import numpy as np
import pytest
from llama_index.core import Document, VectorStoreIndex
from llama_index.core.embeddings.loading import load_embed_model
from llama_index.core.ingestion import IngestionPipeline
from llama_index.core.storage.kvstore import SimpleKVStore

from llama_index.embeddings.p3fusion import P3Embedding
from p3fusion import P3Embedder, P3Error, Settings
from p3fusion.embedding.encoders.model_cache import converted
from p3fusion.fusion.calibration import Calibration
from p3fusion_chroma import P3EmbeddingFunction, open_collection

CODE = {
    "mail": "def send_email(to, body):\n    smtp.sendmail(SENDER, to, body)",
    "sort": "def quicksort(items):\n    return partition(items, items[0])",
    "http": "def download(url):\n    return urlopen(url).read()",
}
TEXTS = list(CODE.values())


@pytest.fixture
def client(tmp_path):
    with chromadb.PersistentClient(tmp_path / "db") as client:
        yield client


@pytest.fixture
def calibration_file(tiny_embedder, tmp_path):
    random = np.random.default_rng(0)
    centres, maps = random.normal(size=(2, 32)) / 10, random.normal(size=(2, 32, 32))
    fingerprint = tiny_embedder.settings.members_fingerprint
    made = Calibration(fingerprint, centres, maps, np.ones(2), np.ones(32))
    (tmp_path / "mine.npz").write_bytes(made.to_bytes())
    return tmp_path / "mine.npz"


def test_the_core_and_both_plugins_give_the_same_vectors(small_embedder):
    function, embedding = P3EmbeddingFunction("small"), P3Embedding(pair="small")
    documents, queries = small_embedder.embed_documents(TEXTS), small_embedder.embed_queries(TEXTS)
    assert not np.allclose(documents, queries, atol=1e-3)
    for found, expected in [
        (function(TEXTS), documents),
        (function.embed_query(input=TEXTS), queries),
        (embedding.get_text_embedding_batch(TEXTS), documents),
        (embedding.get_text_embedding(TEXTS[0]), documents[0]),
        (embedding.get_query_embedding(TEXTS[0]), queries[0]),
        (asyncio.run(embedding.aget_text_embedding_batch(TEXTS)), documents),
        (asyncio.run(embedding.aget_text_embedding(TEXTS[0])), documents[0]),
        (asyncio.run(embedding.aget_query_embedding(TEXTS[0])), queries[0]),
    ]:
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_collection_adopts_its_stored_settings(client, small_embedder):
    open_collection(client, "code", pair="small").add(ids=list(CODE), documents=TEXTS)
    for collection in (open_collection(client, "code"), client.get_collection("code")):
        assert collection.query(query_texts=["deliver a message"])["ids"][0][0] == "mail"
        assert collection.configuration["hnsw"]["space"] == "cosine"


def test_other_settings_than_the_stored_ones_are_refused(client, tiny_models, calibration_file):
    open_collection(client, "code", models=tiny_models)
    with pytest.raises(P3Error, match=r'tiny-graph.*not "small"'):
        open_collection(client, "code", pair="small")
    with pytest.raises(P3Error, match="calibration None"):
        open_collection(client, "code", calibration=calibration_file)
    with pytest.raises(P3Error, match="cannot be searched"):
        client.get_collection("code").modify(
            configuration={"embedding_function": P3EmbeddingFunction("small")}
        )


def test_a_foreign_collection_is_refused(client):
    client.create_collection("theirs")
    with pytest.raises(P3Error, match="not made with p3fusion"):
        open_collection(client, "theirs", pair="small")


def test_a_collection_and_its_calibration_open_on_another_machine(
    tiny_models, calibration_file, tmp_path
):
    with chromadb.PersistentClient(tmp_path / "db") as client:
        open_collection(client, "gpu", models=tiny_models, device="cuda:7")
        assert "cuda" not in json.dumps(client.get_collection("gpu").configuration_json)
        mine = open_collection(client, "code", models=tiny_models, calibration=calibration_file)
        mine.add(ids=list(CODE), documents=TEXTS)
        expected = mine.query(query_texts=["sort"])["distances"]
    calibration_file.unlink()
    shutil.move(tmp_path / "db", tmp_path / "moved")
    for member in Settings.of(models=tiny_models).members:
        folder = converted(member).folder
        shutil.copytree(folder, tmp_path / "cache" / "models" / folder.name)
    script = """
import chromadb, p3fusion_chroma
collection = p3fusion_chroma.open_collection(chromadb.PersistentClient("moved"), "code")
print(collection.query(query_texts=["sort"])["distances"])
"""
    environment = os.environ | {"P3FUSION_CACHE": str(tmp_path / "cache")}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    np.testing.assert_allclose(json.loads(printed), expected, atol=1e-5)


def test_llamaindex_retrieves_with_it(small_embedder):
    documents = [Document(text=text, id_=name) for name, text in CODE.items()]
    index = VectorStoreIndex.from_documents(documents, embed_model=P3Embedding(pair="small"))
    assert index.as_retriever().retrieve("fetch a web page")[0].node.ref_doc_id == "http"


def test_the_embedding_survives_pickling_and_to_dict(tiny_models, calibration_file):
    options = {"models": tiny_models, "calibration": calibration_file, "precision": "fp32"}
    embedding = P3Embedding(**options, embed_batch_size=7)
    expected = P3Embedder(**options).embed_documents(TEXTS)
    calibration_file.unlink()
    stored = json.loads(embedding.to_json())
    for copy in (pickle.loads(pickle.dumps(embedding)), load_embed_model(stored)):
        assert copy.to_dict() == embedding.to_dict()
        np.testing.assert_allclose(copy.get_text_embedding_batch(TEXTS), expected, atol=1e-6)


def test_a_pipeline_with_workers_embeds_alike(tiny_models, tiny_embedder):
    pipeline = IngestionPipeline(transformations=[P3Embedding(models=tiny_models)])
    nodes = pipeline.run(documents=[Document(text=text) for text in TEXTS], num_workers=2)
    expected = tiny_embedder.embed_documents([node.text for node in nodes])
    assert len(nodes) == 3
    np.testing.assert_allclose([node.embedding for node in nodes], expected, atol=1e-6)


def test_the_ingestion_cache_sees_a_change_of_calibration(tiny_models, calibration_file):
    plain = P3Embedding(models=tiny_models)
    pipeline = IngestionPipeline(transformations=[plain])
    before = pipeline.run(documents=[Document(text=TEXTS[0])])[0].embedding
    pipeline.transformations = [P3Embedding(models=tiny_models, calibration=calibration_file)]
    assert pipeline.run(documents=[Document(text=TEXTS[0])])[0].embedding != before


def test_a_cached_document_is_not_served_to_a_query(small_embedder):
    embedding = P3Embedding(pair="small", embeddings_cache=SimpleKVStore())
    document = embedding.get_text_embedding("sort")
    assert embedding.get_query_embedding("sort") != document
    assert asyncio.run(embedding.aget_query_embedding("sort")) != document
    assert embedding.get_text_embedding("sort") == document


def test_async_calls_leave_the_event_loop_free(tiny_models, monkeypatch):
    threads, embed = [], P3Embedder.embed_members

    def recording(*arguments):
        threads.append(threading.current_thread())
        return embed(*arguments)

    monkeypatch.setattr(P3Embedder, "embed_members", recording)
    embedding = P3Embedding(models=tiny_models)
    asyncio.run(embedding.aget_text_embedding_batch(TEXTS * 10))
    asyncio.run(embedding.aget_query_embedding("sort"))
    assert len(threads) == 2
    assert threading.current_thread() not in threads


def test_both_plugins_refuse_a_huge_text(client, tiny_models):
    huge, embedding = "word " * 6_000_000, P3Embedding(models=tiny_models)
    collection = open_collection(client, "code", models=tiny_models)
    for embed in (
        lambda: collection.add(ids=["small", "huge"], documents=["x", huge]),
        lambda: collection.query(query_texts=[huge]),
        lambda: embedding.get_text_embedding_batch([huge]),
        lambda: asyncio.run(embedding.aget_query_embedding(huge)),
    ):
        with pytest.raises(P3Error, match="has 30,000,000 characters"):
            embed()
    assert collection.count() == 0


def test_a_misspelt_argument_is_refused():
    with pytest.raises(ValueError, match="precison"):
        P3Embedding(pair="small", precison="fp32")
