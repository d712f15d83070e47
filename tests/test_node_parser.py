import asyncio
import pickle
import shutil
import uuid

import chromadb
import pytest
from llama_index.core import Document, MockEmbedding, SimpleDirectoryReader
from llama_index.core.ingestion import IngestionPipeline
from llama_index.core.schema import MetadataMode
from llama_index.vector_stores.chroma import ChromaVectorStore

from llama_index.node_parser.p3fusion import P3NodeParser
from p3fusion.source import chunk_source


def function(name):
    return f"def {name}(order):\n" + "".join(f"    order.{name}_step({n})\n" for n in range(20))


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
