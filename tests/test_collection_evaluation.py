"""`evaluate` on a collection that LlamaIndex, or anything else, has filled."""

import json

import chromadb
import pytest
from click.testing import CliRunner
from llama_index.core import SimpleDirectoryReader, StorageContext, VectorStoreIndex
from llama_index.core.base.embeddings.base import BaseEmbedding
from llama_index.core.node_parser import SentenceSplitter
from llama_index.vector_stores.chroma import ChromaVectorStore
from test_search_evaluation import GOODS, commit_goods, questions_in

from p3fusion import P3Embedder, P3Error
from p3fusion_chroma import evaluate_collection, open_collection
from p3fusion_cli.main import main


class OneModel(BaseEmbedding):
    folder: str

    def _get_text_embedding(self, text):
        return P3Embedder(models=[self.folder] * 2).embed_members([text])[0][0].tolist()

    _get_query_embedding = _aget_query_embedding = _get_text_embedding


def fill(client, root, model):
    """Absolute paths, no lines, and no record of the model: as LlamaIndex leaves it."""
    store = ChromaVectorStore(client.create_collection("docs"))
    documents = SimpleDirectoryReader(root).load_data()
    for document in documents:
        document.excluded_embed_metadata_keys = document.excluded_llm_metadata_keys = list(
            document.metadata
        )
    VectorStoreIndex.from_documents(
        documents,
        StorageContext.from_defaults(vector_store=store),
        transformations=[SentenceSplitter(chunk_size=60, chunk_overlap=0)],
        embed_model=OneModel(folder=model),
    )


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return commit_goods(tmp_path_factory.mktemp("tree"))


@pytest.fixture(scope="module")
def db(root, tiny_models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("db")
    with chromadb.PersistentClient(folder) as client:
        fill(client, root, tiny_models[0])
    return folder


@pytest.fixture
def run(root, db, tiny_models, monkeypatch):
    monkeypatch.chdir(root)

    def run(*arguments, db=db, name="docs", model=tiny_models[0]):
        options = ["--db", db, "--collection", name, *(["--baseline", model] if model else [])]
        words = map(str, ["evaluate", *options, *arguments])
        return CliRunner().invoke(main, list(words), catch_exceptions=False)

    return run


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_its_own_search_is_scored_beside_hybrid_search_and_nothing_is_written(run, db):
    before = contents(db)
    found = json.loads(run("--json").stdout)
    assert contents(db) == before
    assert (found["reference"], found["better_member"]) == ("collection", None)
    assert found["by_function"]["queries"] == len(GOODS)
    methods = found["by_function"]["methods"]
    assert list(methods) == ["collection", "hybrid_search"]
    # The tiny model's weights are random, so only keywords find anything.
    assert methods["collection"]["mrr"] + 0.2 < methods["hybrid_search"]["mrr"]


def test_a_named_pair_is_scored_on_the_same_records(run, tiny_models):
    flags = [each for model in tiny_models for each in ("--model", model)]
    methods = json.loads(run(*flags, "--json").stdout)["by_function"]["methods"]
    assert {"collection", "hybrid_search", "first", "second", "default"} < set(methods)
    assert "hybrid_search beats collection" in run(*flags).stdout


def test_a_collection_on_a_server_is_scored(run, server, root, tiny_models):
    fill(chromadb.HttpClient(server.url), root, tiny_models[0])
    assert json.loads(run("--json", db=server.url).stdout)["queries"] == len(GOODS)


def test_another_model_than_made_the_vectors_is_refused(run, tiny_models):
    result = run(model=tiny_models[1])
    assert result.exit_code == 1
    assert "do not find themselves.\nName the model that made its vectors" in result.stderr


def test_a_collection_that_records_no_model_asks_for_it(run):
    assert "LlamaIndex filled" in (said := run(model=None).stderr)
    assert "--baseline" in said


def test_a_model_of_another_width_is_refused(collection, tmp_path, tiny_models):
    collection.add(ids=["a.py"], documents=["def send(to): pass"], embeddings=[[1.0] * 8])
    file = questions_in(tmp_path, {"question": "send", "path": "a.py"})
    with pytest.raises(P3Error, match=r"(?s)dimension.*--baseline"):
        evaluate_collection(collection, file, baseline=tiny_models[0])


def test_a_wrong_place_or_name_is_told_apart(run, tmp_path):
    assert "Name one with --collection: docs." in run(name="other").stderr
    assert "neither an index nor a Chroma database" in run(db=tmp_path).stderr
    assert list(tmp_path.iterdir()) == []
    assert "cannot be scored with doc comments" in run("--mine", "comments").stderr


@pytest.fixture
def collection(tiny_models, tmp_path):
    with chromadb.PersistentClient(tmp_path / "db") as client:
        yield open_collection(client, "mine", models=tiny_models)


def test_records_are_known_by_another_machines_paths_or_by_their_ids(collection, tmp_path):
    collection.add(
        ids=["one", "two"],
        documents=["def send_email(to): pass", "def sort_items(items): pass"],
        metadatas=[{"source": "C:\\work\\src\\mail.py"}, None],
    )
    rows = [{"question": "send email", "path": "src/mail.py"}, {"question": "sort", "path": "two"}]
    found = evaluate_collection(collection, questions_in(tmp_path, *rows), root=tmp_path)
    assert found.means("hybrid_search")["mrr"] == 1


def test_a_file_that_has_changed_is_not_scored_by_function(collection, tmp_path, caplog):
    (tmp_path / "a.py").write_text("def send(to):\n    return smtp(to)\n")
    collection.add(ids=["a"], documents=["def send(to):\n    pass"], metadatas=[{"path": "a.py"}])
    file = questions_in(tmp_path, {"question": "send", "symbol": "send"})
    assert evaluate_collection(collection, file, root=tmp_path).by_function is None
    assert "such as a.py, are scored by file alone" in caplog.text


def test_what_cannot_be_scored_says_why(collection):
    with pytest.raises(P3Error, match="a Chroma collection is needed, not str"):
        evaluate_collection("docs")
    collection.add(ids=["a"], embeddings=[[1.0] * 32])
    with pytest.raises(P3Error, match="holds no documents"):
        evaluate_collection(collection)
