import asyncio

import chromadb
import pytest
from llama_index.core import Document, Settings, SummaryIndex, VectorStoreIndex
from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.schema import QueryBundle, TextNode
from llama_index.core.vector_stores import MetadataFilter, MetadataFilters, SimpleVectorStore
from llama_index.vector_stores.chroma import ChromaVectorStore
from own_stores import RECORDS, Hashing, filler, hashed, new_collection

from llama_index.retrievers.p3fusion import P3Retriever
from p3fusion import P3Error
from p3fusion_chroma import hybrid_search


class HashEmbedding(BaseEmbedding):
    def _get_text_embedding(self, text):
        return hashed(text).tolist()

    _get_query_embedding = _get_text_embedding

    async def _aget_query_embedding(self, query):
        return self._get_query_embedding(query)


class RemoteStore(SimpleVectorStore):
    """Keeps the text itself and cannot be listed, as most hosted stores."""

    stores_text: bool = True
    kept: dict = {}  # noqa: RUF012

    def add(self, nodes, **_):
        self.kept.update({node.node_id: node for node in nodes})
        return super().add(nodes)

    def query(self, query, **_):
        found = super().query(query)
        found.nodes = [self.kept[id_] for id_ in found.ids]
        return found


def nodes_of(records):
    return [
        TextNode(
            id_=id_,
            text=text,
            metadata={"file_path": path, "top": path.split("/")[0]},
            excluded_embed_metadata_keys=["file_path", "top"],
        )
        for id_, (path, text) in records.items()
    ]


def index_over(store, records):
    if store is None:
        return VectorStoreIndex(nodes_of(records), embed_model=HashEmbedding())
    index = VectorStoreIndex.from_vector_store(store, HashEmbedding())
    index.insert_nodes(nodes_of(records))
    return index


def ids(retriever, query):
    return [found.node_id for found in retriever.retrieve(query)]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    quiet = chromadb.Settings(anonymized_telemetry=False)
    return chromadb.PersistentClient(tmp_path_factory.mktemp("own"), quiet)


@pytest.fixture
def collection(client):
    yield client.create_collection("stock")
    client.delete_collection("stock")


@pytest.fixture(params=["collection", "docstore"])
def index(request, collection):
    store = ChromaVectorStore(collection) if request.param == "collection" else None
    index = index_over(store, RECORDS | filler(150))
    assert P3Retriever(index).words_from == [request.param]
    return index


def test_nodes_come_back_as_the_stock_retriever_gives_them(index):
    retriever = P3Retriever(index, similarity_top_k=2)
    assert ids(retriever, "retry_request") == ["retry", "caller"]
    stock = index.as_retriever().retrieve("settings")[0].node
    assert stock.node_id == "config"
    assert asyncio.run(retriever.aretrieve("settings"))[0].node == stock


@pytest.mark.parametrize("mode", ["hybrid", "dense", "keyword"])
def test_filters_apply_before_the_best_are_chosen(index, mode):
    either = [
        MetadataFilter(key="top", value="src", operator="!="),
        MetadataFilter(key="file_path", value=["src/net/client.py"], operator="in"),
    ]
    retriever = P3Retriever(
        index, mode=mode, filters=MetadataFilters(filters=either, condition="or")
    )
    assert sorted(ids(retriever, "step item retry")) == ["caller", "test"]


def test_inserted_replaced_and_deleted_nodes_are_followed(index):
    retriever = P3Retriever(index, similarity_top_k=1, mode="keyword")
    assert ids(retriever, "rotate_keys") == []
    document = Document(id_="keys", text="def rotate_keys(): pass")
    index.insert(document)
    assert retriever.retrieve("rotate_keys")[0].node.ref_doc_id == "keys"
    index.delete_ref_doc("keys")
    assert ids(retriever, "rotate_keys") == []
    index.vector_store.delete_nodes(["n5"])
    index.insert_nodes([TextNode(id_="n5", text="def renamed(): pass")])
    assert ids(retriever, "renamed") == ["n5"]


def test_embedding_strs_are_embedded_and_the_question_keeps_its_words(index):
    retriever = P3Retriever(index, similarity_top_k=1)
    assert ids(retriever, "zebra") != ["config"]
    assert ids(retriever, QueryBundle("zebra", custom_embedding_strs=["settings"])) == ["config"]
    assert ids(retriever, QueryBundle("zebra", embedding=hashed("settings").tolist())) == ["config"]
    assert ids(retriever, QueryBundle("step_7", custom_embedding_strs=["settings"])) == ["n7"]


def test_a_collection_that_llamaindex_filled_is_never_asked_with_chromas_model(
    collection, monkeypatch
):
    index_over(ChromaVectorStore(collection), RECORDS)
    monkeypatch.setattr(Settings, "_embed_model", None)
    for search in (P3Retriever(collection).retrieve, lambda text: hybrid_search(collection, text)):
        with pytest.raises(P3Error, match="LlamaIndex filled"):
            search("settings")
    assert ids(P3Retriever(collection, embed_model=HashEmbedding()), "settings")[0] == "config"
    found = hybrid_search(collection, "settings", 1, embedding_function=Hashing())
    assert found["ids"] == [["config"]]
    monkeypatch.setattr(Settings, "_embed_model", HashEmbedding())
    assert ids(P3Retriever(collection), "settings")[0] == "config"


def test_a_plain_collection_gives_its_own_ids_and_metadata(client):
    retriever = P3Retriever(new_collection(client, RECORDS), filters={"top": "tests"})
    (found,) = retriever.retrieve("retry")
    assert (found.node_id, found.text) == ("test", RECORDS["test"][1])
    assert found.metadata == {"file_path": "tests/test_retry.py", "top": "tests"}


def test_a_store_that_cannot_be_listed_is_reranked_unless_its_nodes_are_given(caplog):
    records = RECORDS | filler(150)
    index = index_over(RemoteStore(), records)
    index.vector_store.data.embedding_dict["retry"] = (-hashed("retry_request")).tolist()
    reranking = P3Retriever(index)
    assert reranking.words_from == ["candidates"]
    assert "only reranks" in caplog.text
    assert "retry" not in ids(reranking, "retry_request")
    assert ids(reranking, "settings")[0] == "config"
    for given in (nodes_of(records), index_over(None, records).docstore):
        complete = P3Retriever(index, nodes=given)
        assert complete.words_from == ["nodes"]
        assert ids(complete, "retry_request")[0] == "retry"


def test_several_stores_rank_as_one_and_may_share_ids(client):
    first, second = dict(list(RECORDS.items())[:2]), dict(list(RECORDS.items())[2:])
    parts = {"a": new_collection(client, first), "b": index_over(None, second)}
    found = P3Retriever(parts).retrieve("retry a request")
    whole = P3Retriever(new_collection(client, RECORDS)).retrieve("retry a request")
    assert [(it.node_id, it.score) for it in found] == [
        (it.node_id, pytest.approx(it.score, abs=1e-4)) for it in whole
    ]
    assert {it.node_id for it in found if it.repository == "a"} == first.keys()
    twins = P3Retriever([new_collection(client, first), new_collection(client, first)])
    assert ids(twins, "retry_request")[:2] == ["retry", "retry"]


@pytest.mark.parametrize(
    ("other", "cause"), [({"width": 8}, "64 and 8 dimensions"), ({"seed": 1}, "different models")]
)
def test_stores_with_different_embeddings_merge_only_by_keyword(client, other, cause):
    both = [new_collection(client, RECORDS), new_collection(client, RECORDS, **other)]
    with pytest.raises(P3Error, match=f"cannot be merged: .*{cause}"):
        P3Retriever(both).retrieve("retry")
    assert ids(P3Retriever(both, mode="keyword"), "parseConfig") == ["config", "config"]


def test_what_cannot_be_searched_or_filtered_is_refused(collection, tmp_path):
    by_text = MetadataFilters(filters=[MetadataFilter(key="a", value="b", operator="text_match")])
    for given, options, cause in [
        (SummaryIndex([]), {}, "cannot search a SummaryIndex"),
        ([collection, 3], {}, "cannot search a int"),
        ([], {}, "something to search"),
        (collection, {"filters": by_text}, 'cannot filter with "text_match"'),
        (collection, {"path": "src"}, "takes `filters`"),
        (tmp_path, {"filters": by_text}, "not `filters`"),
    ]:
        with pytest.raises(P3Error, match=cause):
            P3Retriever(given, **options)
