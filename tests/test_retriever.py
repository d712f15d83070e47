import asyncio
import threading

import pytest
from indexing import FILES, many, write
from llama_index.core.llms import MockLLM
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.schema import MetadataMode

from llama_index.retrievers.p3fusion import P3Retriever
from p3fusion.index import NoIndex
from p3fusion_chroma import open_index


@pytest.fixture(scope="module")
def index(tmp_path_factory, tiny_models):
    root = write(tmp_path_factory.mktemp("retriever"), FILES | many(40))
    with open_index(root, models=tiny_models) as index:
        index.ingest()
        yield index


@pytest.mark.parametrize(
    "options",
    [{}, {"mode": "dense"}, {"mode": "keyword"}, {"path": ["src", "*.js"]}, {"language": "python"}],
)
def test_nodes_are_the_hits_of_the_same_search(index, options):
    nodes = P3Retriever(index.root, similarity_top_k=3, **options).retrieve("retry item")
    hits = index.search("retry item", 3, **options)
    assert hits
    assert [(n.metadata["path"], n.metadata["start_line"], n.text, n.score) for n in nodes] == [
        (hit.path, hit.start_line, hit.text, pytest.approx(hit.score)) for hit in hits
    ]


def test_async_retrieval_gives_the_same_nodes_off_the_event_loop(index, monkeypatch):
    retriever = P3Retriever(index)
    expected = retriever.retrieve("retry")
    threads, search = [], index.search

    def recording(*arguments, **options):
        threads.append(threading.current_thread())
        return search(*arguments, **options)

    monkeypatch.setattr(index, "search", recording)
    assert asyncio.run(retriever.aretrieve("retry")) == expected
    assert len(threads) == 1
    assert threads[0] is not threading.current_thread()


def test_prompt_cites_file_and_lines_and_holds_no_bookkeeping(index):
    retriever = P3Retriever(index, similarity_top_k=1)
    prompt = str(RetrieverQueryEngine.from_args(retriever, llm=MockLLM()).query("retry_request"))
    citation = "path: src/retry.py\nstart_line: 1\nend_line: 3\nsymbol: retry_request\n\ndef retry"
    assert f"---\n{citation}" in prompt
    assert str(index.root) not in prompt


def test_lines_of_a_stale_node_stay_out_of_the_prompt(tmp_path, tiny_models):
    with open_index(write(tmp_path, FILES), models=tiny_models) as index:
        index.ingest(keyword_only=True)
        write(tmp_path, {"src/retry.py": "moved = True\n"})
        found = P3Retriever(index).retrieve("retry_request")[0]
    assert found.metadata["stale"] is True
    assert found.node.get_metadata_str(MetadataMode.LLM) == (
        "path: src/retry.py\nsymbol: retry_request"
    )


def test_folder_without_an_index_is_an_error_and_stays_untouched(tmp_path):
    with pytest.raises(NoIndex, match="p3fusion ingest"):
        P3Retriever(tmp_path).retrieve("anything")
    assert not list(tmp_path.iterdir())
