"""NDCG@10 of a LlamaIndex pipeline on repo-search, as each of our parts is swapped in.

    python -m benchmarks.quality.llamaindex_steps DATA CHECKOUTS INDEXES [--stock MODEL]

The arguments are those of `benchmarks.quality.repo_search`. Every step reads the same files.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean

from llama_index.core import Document, SimpleDirectoryReader, VectorStoreIndex
from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.node_parser import NodeParser, SentenceSplitter
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import TextNode
from sentence_transformers import SentenceTransformer

from benchmarks.quality.judged import Task, interval
from benchmarks.quality.repo_search import arguments, load
from llama_index.embeddings.p3fusion import P3Embedding
from llama_index.node_parser.p3fusion import P3NodeParser
from llama_index.retrievers.p3fusion import P3Retriever
from p3fusion.fusion.metrics import DEPTH
from p3fusion.index import CodeIndex

STEPS = ("stock", "P3Embedding", "P3NodeParser", "P3Retriever")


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


def search(retriever: BaseRetriever, root: Path, sources: list[Document], text: str) -> list[Found]:
    found = []
    for node in (each.node for each in retriever.retrieve(text)):
        assert isinstance(node, TextNode)
        if "start_line" in node.metadata:
            found.append(Found(*(node.metadata[key] for key in ("path", "start_line", "end_line"))))
            continue
        source = next(each for each in sources if each.doc_id == node.ref_doc_id)
        first = source.text.count("\n", 0, node.start_char_idx or 0) + 1
        path = Path(source.metadata["file_path"]).relative_to(root).as_posix()
        found.append(Found(path, first, first + node.text.count("\n")))
    return found


def four_steps(task: Task, index: CodeIndex, stock: Stock) -> list[float]:
    root = task.root.resolve()
    files = sorted({root / entry.path for entry in index.chunks()})
    documents = SimpleDirectoryReader(input_files=files).load_data()
    ours = P3Embedding.from_settings(index.embedder.settings)

    def by_vectors(parser: NodeParser, embedding: BaseEmbedding) -> BaseRetriever:
        store = VectorStoreIndex(parser.get_nodes_from_documents(documents), embed_model=embedding)
        return store.as_retriever(similarity_top_k=DEPTH)

    retrievers = (
        by_vectors(SentenceSplitter(), stock),
        by_vectors(SentenceSplitter(), ours),
        by_vectors(P3NodeParser(root=root), ours),
        P3Retriever(index, similarity_top_k=DEPTH),
    )
    return [task.score(partial(search, each, root, documents)) for each in retrievers]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--stock", default="sentence-transformers/all-MiniLM-L6-v2")
    options = parser.parse_args()
    stock = Stock(model=SentenceTransformer(options.stock))
    _print_row("", list(STEPS))
    rows = []
    for task in load(options.data, options.checkouts, options.only):
        with task.open(options.indexes, options.pair) as index:
            index.ingest(task.root)
            rows.append(four_steps(task, index, stock))
        _print_row(task.name, [f"{score:.3f}" for score in rows[-1]])
    columns = list(zip(*rows, strict=True))
    _print_row(f"mean of {len(rows)}", [f"{fmean(column):.3f}" for column in columns])
    for name, column, before in zip(STEPS[1:], columns[1:], columns, strict=False):
        print(f"{name} adds {interval(column, before)}")


def _print_row(name: str, cells: list[str]) -> None:
    print(f"{name:20}" + "".join(f"{cell:14}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
