"""P3Reader: a tree as LlamaIndex documents."""

import asyncio
import json
import shutil

import pytest
from llama_index.core import MockEmbedding
from llama_index.core.ingestion import IngestionPipeline
from llama_index.core.schema import MetadataMode
from llama_index.core.storage.docstore import SimpleDocumentStore
from llama_index.core.vector_stores import SimpleVectorStore
from test_source_files import write

from llama_index.node_parser.p3fusion import P3NodeParser
from llama_index.readers.p3fusion import P3Reader
from p3fusion import P3Error
from p3fusion.source import Skipped

CELL = {"cell_type": "code", "source": "plot()", "outputs": ["hunter2"]}


@pytest.fixture
def tree(tmp_path):
    files = {
        ".gitignore": "private/\n",
        ".env": "KEY=hunter2\n",
        "private/notes.txt": "hunter2\n",
        "src/__init__.py": "",
        "src/db.py": 'def connect():\n    return open_db(password="hunter2")\n',
        "src/plot.ipynb": json.dumps({"cells": [CELL]}),
    }
    write(tmp_path / "shop", files)
    return tmp_path / "shop"


def test_documents_hold_no_ignored_file_and_no_secret(tree):
    reader = P3Reader(tree)
    documents = reader.load_data()
    assert [each.id_ for each in documents] == [
        "shop/.gitignore",
        "shop/src/db.py",
        "shop/src/plot.ipynb",
    ]
    assert not any("hunter2" in each.to_json() or str(tree) in each.to_json() for each in documents)
    assert documents[1].get_content(MetadataMode.EMBED).strip() == documents[1].text.strip()
    assert reader.skipped == [Skipped(".env", "secret")]


def test_options_choose_files_as_for_ingest(tree):
    def paths(**options):
        return [
            each.metadata["path"] for each in asyncio.run(P3Reader(tree, **options).aload_data())
        ]

    assert paths(include=["*.py"]) == ["src/db.py"]
    assert paths(exclude=["src"]) == paths(max_file_size=20) == [".gitignore"]


@pytest.mark.parametrize("names_root", [False, True])
def test_nodes_cite_paths_from_the_root_wherever_the_program_runs(tree, monkeypatch, names_root):
    monkeypatch.chdir(tree / "src")
    parser = P3NodeParser(root=tree if names_root else None)
    nodes = parser(P3Reader(tree, include=["src"]).load_data())
    cited = [(node.metadata["path"], node.metadata.get("cell")) for node in nodes]
    assert cited == [("src/db.py", None), ("src/plot.ipynb", 1)]


def test_pipeline_redoes_only_an_edited_file_of_a_moved_tree_and_keeps_two_trees_apart(
    tree, tmp_path
):
    store = SimpleVectorStore()
    steps = [P3NodeParser(), MockEmbedding(embed_dim=4)]
    pipeline = IngestionPipeline(
        transformations=steps, vector_store=store, docstore=SimpleDocumentStore()
    )
    pipeline.run(documents=P3Reader(tree).load_data())
    moved = shutil.move(tree, tmp_path / "elsewhere")
    write(moved, {"src/db.py": "def close():\n    pass\n"})
    (node,) = pipeline.run(documents=P3Reader(moved, name="shop").load_data())
    assert (node.metadata["symbol"], len(store.data.embedding_dict)) == ("close", 3)
    pipeline.run(documents=P3Reader(moved).load_data())
    assert len(store.data.embedding_dict) == 6


def test_file_in_a_code_page_is_named_in_a_warning(tmp_path, caplog):
    write(tmp_path, {"a.c": "// Прочитать файл\n".encode("cp1251")})
    assert "Прочитать" in P3Reader(tmp_path).load_data()[0].text
    assert "'a.c' is not valid UTF-8" in caplog.text


def test_root_that_is_no_folder_is_an_error(tree):
    for root in (tree / "absent", tree / ".env"):
        with pytest.raises(P3Error, match="cannot read the folder"):
            P3Reader(root).load_data()
