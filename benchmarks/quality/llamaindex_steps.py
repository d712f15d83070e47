"""NDCG@10 on a Chroma collection that stock LlamaIndex filled, as only the retriever changes.

    python -m benchmarks.quality.llamaindex_steps DATA CHECKOUTS INDEXES [--stock MODEL]

The arguments are those of `benchmarks.quality.repo_search`. It needs llama-index-retrievers-bm25.
The last step is P3Retriever on an index of our own. Every step reads the same files.
"""

from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import fmean

from llama_index.core import SimpleDirectoryReader, VectorStoreIndex
from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.llms import MockLLM
from llama_index.core.node_parser import SentenceSplitter
from llama_index.core.retrievers import BaseRetriever, QueryFusionRetriever
from llama_index.core.retrievers.fusion_retriever import FUSION_MODES
from llama_index.core.schema import TextNode
from llama_index.vector_stores.chroma import ChromaVectorStore
from sentence_transformers import SentenceTransformer

from benchmarks.quality.judged import Task, commit_questions, interval
from benchmarks.quality.remembering import remembering
from benchmarks.quality.repo_search import arguments, load
from llama_index.retrievers.p3fusion import P3Retriever
from p3fusion.fusion.metrics import DEPTH
from p3fusion.index import CodeIndex
from p3fusion_chroma.store import client_settings, load_chroma

STEPS = ("stock", "BM25, ranks", "BM25, scores", "P3Retriever", "own index")
OURS = STEPS.index("P3Retriever")


class Stock(BaseEmbedding):
    """One sentence-transformers model, with its own prompts and window."""

    model: SentenceTransformer

    def _get_query_embedding(self, query: str) -> list[float]:
        return list(map(float, self.model.encode_query(query)))

    async def _aget_query_embedding(self, query: str) -> list[float]:
        return self._get_query_embedding(query)

    def _get_text_embedding(self, text: str) -> list[float]:
        return self._get_text_embeddings([text])[0]

    def _get_text_embeddings(self, texts: list[str]) -> list[list[float]]:
        return [list(map(float, row)) for row in self.model.encode_document(texts)]


@dataclass(frozen=True)
class Found:
    path: str
    start_line: int
    end_line: int


def search(retriever: BaseRetriever, root: Path, text: str) -> list[Found]:
    found = []
    for node in (each.node for each in retriever.retrieve(text)):
        assert isinstance(node, TextNode)
        if "start_line" in node.metadata:
            found.append(Found(*(node.metadata[key] for key in ("path", "start_line", "end_line"))))
            continue
        file = Path(node.metadata["file_path"])
        first = file.read_bytes().decode(errors="ignore").count("\n", 0, node.start_char_idx) + 1
        found.append(Found(file.relative_to(root).as_posix(), first, first + node.text.count("\n")))
    return found


def retrievers(root: Path, ours: CodeIndex, stock: Stock, folder: Path) -> list[BaseRetriever]:
    """One for each of `STEPS`. The stock collection is kept in `folder`."""
    client = load_chroma().PersistentClient(folder, client_settings())
    store = ChromaVectorStore(client.get_or_create_collection("stock"))
    index = VectorStoreIndex.from_vector_store(store, stock)
    if not store.client.count():
        files = sorted({root / entry.path for entry in ours.chunks()})
        index.insert_nodes(SentenceSplitter()(SimpleDirectoryReader(input_files=files).load_data()))
    dense = index.as_retriever(similarity_top_k=DEPTH)
    bm25 = import_module("llama_index.retrievers.bm25").BM25Retriever.from_defaults(
        nodes=store.get_nodes(None), similarity_top_k=DEPTH
    )
    fused = (
        QueryFusionRetriever(
            [dense, bm25],
            MockLLM(),
            mode=mode,
            similarity_top_k=DEPTH,
            num_queries=1,
            use_async=False,
        )
        for mode in (FUSION_MODES.RECIPROCAL_RANK, FUSION_MODES.RELATIVE_SCORE)
    )
    return [dense, *fused, *(P3Retriever(each, similarity_top_k=DEPTH) for each in (index, ours))]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--stock", default="sentence-transformers/all-MiniLM-L6-v2")
    options = parser.parse_args()
    stock = Stock(model=SentenceTransformer(options.stock))
    tables: dict[str, list[list[float]]] = {"files": [], "functions": []}
    _print_row("", list(STEPS))
    for task in load(options.data, options.checkouts, options.only):
        root = task.root.resolve()
        with remembering(options.indexes), task.open(options.indexes, options.pair) as index:
            index.ingest(root)
            steps = retrievers(root, index, stock, options.indexes / f"{task.name}-stock")
            by_commits = Task(task.name, root, commit_questions(root))
            for (level, rows), asked in zip(tables.items(), (task, by_commits), strict=True):
                if asked.questions:
                    rows.append([asked.score(partial(search, each, root)) for each in steps])
                    name = f"{task.name}, {level} ({len(asked.questions)})"
                    _print_row(name, [f"{score:.3f}" for score in rows[-1]])
    for level, rows in tables.items():
        columns = list(zip(*rows, strict=True))
        _print_row(f"{level}, mean of {len(rows)}", [f"{fmean(each):.3f}" for each in columns])
        for name, column in zip(STEPS[:OURS], columns, strict=False):
            print(f"P3Retriever against {name}: {interval(columns[OURS], column)}")


def _print_row(name: str, cells: list[str]) -> None:
    print(f"{name:32}" + "".join(f"{cell:14}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
