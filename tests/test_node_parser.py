import asyncio
import pickle
import shutil
import textwrap
import uuid

import chromadb
import pytest
from hypothesis import given
from hypothesis import strategies as st
from llama_index.core import (
    Document,
    MockEmbedding,
    SimpleDirectoryReader,
    StorageContext,
    VectorStoreIndex,
)
from llama_index.core.ingestion import IngestionPipeline
from llama_index.core.node_parser import get_leaf_nodes
from llama_index.core.postprocessor import PrevNextNodePostprocessor
from llama_index.core.retrievers import AutoMergingRetriever, VectorIndexRetriever
from llama_index.core.schema import MetadataMode, NodeWithScore
from llama_index.vector_stores.chroma import ChromaVectorStore

from llama_index.node_parser.p3fusion import P3NodeParser
from p3fusion.source import chunk_source


def function(name, steps=20):
    return f"def {name}(order):\n" + "".join(f"    order.{name}_step({n})\n" for n in range(steps))


SOURCE = function("charge") + "\n\n" + function("refund")


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "shop" / "src").mkdir(parents=True)
    (tmp_path / "shop" / "src" / "pay.py").write_text(SOURCE)
    return tmp_path / "shop"


def read(root):
    return SimpleDirectoryReader(root, recursive=True).load_data()


def parse(root, **options):
    return P3NodeParser(root=root, **options).get_nodes_from_documents(read(root))


def test_nodes_are_the_chunks_and_cite_file_and_lines(tree):
    nodes = parse(tree)
    assert [node.text for node in nodes] == [c.text for c in chunk_source("pay.py", SOURCE)]
    cited = {"path": "src/pay.py", "start_line": 24, "end_line": 44, "symbol": "refund"}
    assert cited.items() <= nodes[1].metadata.items()
    assert nodes[0].next_node.node_id == nodes[1].node_id


def test_only_symbol_and_code_are_embedded(tree):
    node = parse(tree)[0]
    assert node.get_content(MetadataMode.EMBED) == f"symbol: charge\n\n{node.text}"


def test_prompt_cites_the_place_and_holds_no_bookkeeping(tree):
    node = parse(tree)[0]
    header = "path: src/pay.py\nstart_line: 1\nend_line: 21\nsymbol: charge"
    assert node.get_content(MetadataMode.LLM) == f"{header}\n\n{node.text}"


def test_ids_survive_moving_the_tree_and_editing_another_function(tree, tmp_path):
    before = parse(tree)
    moved = shutil.move(tree, tmp_path / "elsewhere")
    (moved / "src" / "pay.py").write_text(SOURCE.replace("charge_step(3)", "log()\n    wait()"))
    after = parse(moved)
    assert after[0].node_id != before[0].node_id
    assert after[1].node_id == before[1].node_id


def test_identical_code_gets_distinct_uuids(tree):
    (tree / "twice.py").write_text(SOURCE + "\n\n" + SOURCE)
    ids = {uuid.UUID(node.node_id) for node in parse(tree)}
    assert len(ids) == 6


def test_paths_are_relative_to_the_working_directory_by_default(tree, monkeypatch):
    monkeypatch.chdir(tree)
    assert P3NodeParser()(read("src"))[0].metadata["path"] == "src/pay.py"


def test_document_without_a_path_is_cut_by_lines_and_keeps_its_metadata():
    (node,) = P3NodeParser()([Document(text="just words", metadata={"team": "pay"})])
    assert node.metadata == {"start_line": 1, "end_line": 1, "language": "text", "team": "pay"}


def test_secrets_are_left_out_with_a_warning_unless_asked_for(tree, caplog):
    (tree / "credentials.json").write_text('{"password": "hunter2"}')
    assert not any("hunter2" in node.text for node in parse(tree))
    assert "credentials.json" in caplog.text
    assert any("hunter2" in node.text for node in parse(tree, skip_secrets=False))


def test_secret_in_code_is_masked_and_the_code_is_kept(tree):
    (tree / "db.py").write_text('def connect():\n    return open_db(password="hunter2")\n')
    nodes = parse(tree)
    assert not any("hunter2" in node.to_json() for node in nodes)
    assert 'open_db(password="[REDACTED]")' in nodes[0].text


def test_own_id_function_is_used(tree):
    assert [node.node_id for node in parse(tree, id_func=lambda n, _: f"n{n}")] == ["n0", "n1"]


def test_parser_survives_dict_json_and_pickle(tree):
    parser = P3NodeParser(root=tree)
    ids = [node.node_id for node in parser(read(tree))]
    for copy in (
        P3NodeParser.from_dict(parser.to_dict()),
        P3NodeParser.from_json(parser.to_json()),
        pickle.loads(pickle.dumps(parser)),
    ):
        assert [node.node_id for node in asyncio.run(copy.acall(read(tree)))] == ids


def test_pipeline_run_twice_stores_each_chunk_once(tree, tmp_path):
    settings = chromadb.Settings(anonymized_telemetry=False)
    collection = chromadb.PersistentClient(tmp_path / "db", settings).create_collection("code")
    for _ in range(2):
        IngestionPipeline(
            transformations=[P3NodeParser(root=tree), MockEmbedding(embed_dim=4)],
            vector_store=ChromaVectorStore(chroma_collection=collection),
        ).run(documents=read(tree))
    assert sorted(row["symbol"] for row in collection.get()["metadatas"]) == ["charge", "refund"]


def test_secret_outside_the_root_is_known_by_its_folder(tmp_path):
    secret = Document(text="hunter2", metadata={"file_path": str(tmp_path / "secrets" / "db")})
    assert P3NodeParser(root=tmp_path / "elsewhere").get_nodes_from_documents([secret]) == []


def test_same_file_in_two_named_documents_gives_two_nodes():
    def ids(**named):
        document = Document(text=SOURCE, metadata={"file_path": "pay.py"}, **named)
        return {node.node_id for node in P3NodeParser()([document])}

    assert ids(id_="shop").isdisjoint(ids(id_="bank"))
    assert ids(id_="shop") == ids(id_="shop")
    assert ids() == ids(id_="pay.py_part_0")


def retrieve_merged(nodes, found):
    """What AutoMergingRetriever makes of a search that finds these nodes."""
    storage = StorageContext.from_defaults()
    storage.docstore.add_documents(nodes)
    index = VectorStoreIndex(
        get_leaf_nodes(nodes), storage_context=storage, embed_model=MockEmbedding(embed_dim=4)
    )
    search = VectorIndexRetriever(
        index, node_ids=[node.node_id for node in found], similarity_top_k=99
    )
    return [hit.node for hit in AutoMergingRetriever(search, storage).retrieve("anything")]


@pytest.fixture
def long_nodes(tree):
    (tree / "src" / "pay.py").write_text(f"{SOURCE}\n{function('settle', 150)}\n{function('log')}")
    return parse(tree, include_parents=True)


def test_pieces_of_a_function_merge_into_the_whole_function(long_nodes):
    pieces = [node for node in get_leaf_nodes(long_nodes) if node.metadata["symbol"] == "settle"]
    assert len(pieces) > 2
    (whole,) = retrieve_merged(long_nodes, pieces[1:])
    assert whole.text == function("settle", 150).rstrip()
    assert {
        "path": "src/pay.py",
        "start_line": 46,
        "end_line": 196,
    }.items() <= whole.metadata.items()
    assert retrieve_merged(long_nodes, pieces[:1])[0].text == pieces[0].text


def test_window_adds_the_neighbours_of_a_chunk_or_a_parent(long_nodes):
    docstore = StorageContext.from_defaults().docstore
    docstore.add_documents(long_nodes)
    window = PrevNextNodePostprocessor(docstore=docstore, mode="both")

    def around(node):
        hits = window.postprocess_nodes([NodeWithScore(node=node)])
        return sorted(hit.metadata["symbol"] for hit in hits)

    assert around(long_nodes[1]) == ["charge", "refund", "settle"]
    assert around(long_nodes[-1]) == ["log", "refund", "settle"]
    assert long_nodes[0].next_node == long_nodes[2].prev_node


@given(st.lists(st.lists(st.integers(1, 120), min_size=1, max_size=3), min_size=1, max_size=3))
def test_each_parent_holds_exactly_its_children_and_the_leaves_are_the_chunks(classes):
    text = "".join(
        f"class C{n}:\n" + textwrap.indent("".join(function(f"f{s}", s) for s in sizes), "    ")
        for n, sizes in enumerate(classes)
    )
    documents = [Document(text=text, metadata={"path": "a.py"})]
    nodes = {node.node_id: node for node in P3NodeParser(include_parents=True)(documents)}
    leaves = get_leaf_nodes(list(nodes.values()))
    assert [node.node_id for node in leaves] == [node.node_id for node in P3NodeParser()(documents)]
    for parent in (node for node in nodes.values() if node.child_nodes):
        children = [nodes[link.node_id] for link in parent.child_nodes]
        assert len(children) > 1
        assert "\n".join(child.text for child in children) == parent.text
        assert {child.parent_node.node_id for child in children} == {parent.node_id}
