"""P3NodeParser: documents in, one node per chunk out."""

import logging
import os
import re
import uuid
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from llama_index.core.bridge.pydantic import Field, PlainSerializer
from llama_index.core.node_parser import NodeParser
from llama_index.core.node_parser.node_utils import default_id_func
from llama_index.core.schema import BaseNode, Document, MetadataMode, NodeRelationship, TextNode
from llama_index.core.utils import get_tqdm_iterable

from llama_index.node_parser.p3fusion.hierarchy import Whole, adopt, link_neighbours, wholes
from p3fusion.source import Chunk, ParsedFile, has_secret_name, mask_secrets, parse_source

_logger = logging.getLogger(__name__)

# What SimpleDirectoryReader records. `file_path` is absolute, and it is embedded unless excluded.
_READER_KEYS = (
    "file_path",
    "file_name",
    "file_type",
    "file_size",
    "creation_date",
    "last_modified_date",
    "last_accessed_date",
)
_NOT_IN_PROMPT = (*_READER_KEYS, "language")
# Without its place, a chunk keeps its vector when the file is renamed or lines are added above.
_NOT_EMBEDDED = (*_NOT_IN_PROMPT, "path", "start_line", "end_line", "cell")
_RANDOM_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")


class P3NodeParser(NodeParser):
    """Cuts source files at their definitions, for any vector store.

    A document's `file_path`, `path` or `file_name` tells its language. Each node's metadata cites
    `path`, `start_line`, `end_line`, `language`, and `symbol` and `cell` where there is one.
    A node's id depends on its file and its text alone, so an edit elsewhere leaves it as it was.
    """

    root: Annotated[Path, PlainSerializer(os.fspath)] | None = Field(
        default=None, description="Paths are relative to this folder; by default the working one."
    )
    skip_secrets: bool = Field(
        default=True, description="Leave out credential files, and mask the secrets in others."
    )
    include_parents: bool = Field(
        default=False,
        description="Also give a node for each definition that was cut, as its pieces' parent.",
    )

    @classmethod
    def class_name(cls) -> str:
        return "P3NodeParser"

    @classmethod
    def from_dict(cls, data: dict[str, Any], **kwargs: Any) -> Self:
        # `to_dict` writes only the name of `id_func`, which the constructor refuses.
        fields = {key: value for key, value in data.items() if key != "id_func"}
        return super().from_dict(fields, **kwargs)

    def _parse_nodes(
        self, nodes: Sequence[BaseNode], show_progress: bool = False, **kwargs: Any
    ) -> list[BaseNode]:
        parsed: list[BaseNode] = []
        repeats: Counter[tuple[str, ...]] = Counter()
        for document in get_tqdm_iterable(nodes, show_progress, "Chunking"):
            path, text = self._path_of(document), document.get_content(MetadataMode.NONE)
            if self.skip_secrets and has_secret_name(path):
                _logger.warning("Left out %r as a secret; skip_secrets=False keeps it.", path)
                continue
            if self.skip_secrets:
                text = mask_secrets(path, text)
            parsed += self._nodes_of(document, path, parse_source(path, text), repeats)
        return parsed

    def _nodes_of(
        self, document: BaseNode, path: str, file: ParsedFile, repeats: Counter[tuple[str, ...]]
    ) -> list[BaseNode]:
        """A node for each chunk, and then one for each parent."""
        source, owner = document.as_related_node_info(), _owner(document, path)
        nodes: list[BaseNode] = []

        def add(chunk: Chunk) -> BaseNode:
            node = _node_of(chunk, path, document)
            node.relationships[NodeRelationship.SOURCE] = source
            if self.id_func is default_id_func:
                identity = (*owner, chunk.text)
                repeats[identity] += 1
                # Some stores accept only UUIDs as ids.
                name = ascii((*identity, repeats[identity]))
                node.id_ = str(uuid.uuid5(uuid.NAMESPACE_URL, name))
            else:
                node.id_ = self.id_func(len(nodes), document)
            nodes.append(node)
            return node

        def add_parent(whole: Whole) -> BaseNode:
            parent, children, at = add(whole.as_chunk(file.chunks)), [], whole.start
            for inner in whole.inner:
                children += [*nodes[at : inner.start], add_parent(inner)]
                at = inner.stop
            adopt(parent, children + nodes[at : whole.stop])
            return parent

        for chunk in file.chunks:
            add(chunk)
        for whole in wholes(file) if self.include_parents else ():
            add_parent(whole)
        return nodes

    def _postprocess_parsed_nodes(
        self, nodes: list[BaseNode], parent_doc_map: dict[str, Document]
    ) -> list[BaseNode]:
        """Parents go apart, since the base class takes its list for a row of neighbours."""
        chunks = [node for node in nodes if not node.child_nodes]
        super()._postprocess_parsed_nodes(chunks, parent_doc_map)
        for parent in (node for node in nodes if node.child_nodes):
            super()._postprocess_parsed_nodes([parent], parent_doc_map)
        link_neighbours(nodes)
        return nodes

    def _path_of(self, document: BaseNode) -> str:
        names = (document.metadata.get(key) for key in ("file_path", "path", "file_name"))
        if (name := next(filter(None, names), None)) is None:
            return ""
        path, root = Path(name), Path(os.path.realpath(self.root or Path.cwd()))
        # As P3Reader gives it, a path already starts at the root.
        if not (path.is_absolute() or "file_path" in document.metadata) and os.path.lexists(
            root / path
        ):
            return path.as_posix()
        located = Path(os.path.realpath(path.parent), path.name)
        return (located.relative_to(root) if located.is_relative_to(root) else path).as_posix()


def _owner(document: BaseNode, path: str) -> tuple[str, ...]:
    """The path, and an id that the user chose: two projects can have the same file at one path."""
    name, file = document.node_id, document.metadata.get("file_path")
    if not path:
        return (name,)
    automatic = _RANDOM_ID.fullmatch(name) or (file and name.startswith(str(file)))
    return (path,) if automatic else (path, name)


def _node_of(chunk: Chunk, path: str, document: BaseNode) -> TextNode:
    citation = {
        "path": path,
        "cell": chunk.cell,
        "start_line": chunk.start_line,
        "end_line": chunk.end_line,
        "language": chunk.language,
        "symbol": chunk.symbol,
    }
    return TextNode(
        text=chunk.text,
        metadata={key: value for key, value in citation.items() if value},
        excluded_embed_metadata_keys=sorted(
            {*document.excluded_embed_metadata_keys, *_NOT_EMBEDDED}
        ),
        excluded_llm_metadata_keys=sorted({*document.excluded_llm_metadata_keys, *_NOT_IN_PROMPT}),
    )
