"""Which chunks are the pieces of one definition, and the links between their nodes."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field

from llama_index.core.schema import BaseNode, NodeRelationship, RelatedNodeInfo

from p3fusion.source import Chunk, ParsedFile, text_of_chunks

# A parent goes into a prompt whole. That suits any function, but not any class or chapter.
_MAX_CONTAINER_CHUNKS = 8


@dataclass
class Whole:
    """A definition that was cut: its chunks from `start` up to `stop`, and those cut within it."""

    symbol: str
    start: int
    stop: int
    inner: list["Whole"] = field(default_factory=list)

    def as_chunk(self, chunks: list[Chunk]) -> Chunk:
        first, last = chunks[self.start], chunks[self.stop - 1]
        text = text_of_chunks(chunks[self.start : self.stop]).lstrip("\n")
        return Chunk(
            first.start_line, last.end_line, first.language, self.symbol, text, (), first.cell
        )


def wholes(parsed: ParsedFile) -> list[Whole]:
    """The outermost definitions that were cut. No two share a chunk, unless one holds the other."""
    starts = [(chunk.cell or 0, chunk.start_line) for chunk in parsed.chunks]
    ends = [(chunk.cell or 0, chunk.end_line) for chunk in parsed.chunks]
    around = [Whole("", 0, len(starts))]
    file = around[0]
    for each in parsed.definitions:
        start = bisect_left(ends, (each.cell or 0, each.start_line))
        stop = bisect_right(starts, (each.cell or 0, each.end_line))
        if each.kind not in ("function", "test") and stop - start > _MAX_CONTAINER_CHUNKS:
            continue
        if stop - start < 2:
            continue
        while stop > around[-1].stop:
            around.pop()
        outer = around[-1]
        start = max(start, outer.inner[-1].stop if outer.inner else outer.start)
        if outer is not file and (start, stop) == (outer.start, outer.stop):
            outer.symbol = each.symbol
        elif stop - start > 1:
            outer.inner.append(Whole(each.symbol, start, stop))
            around.append(outer.inner[-1])
    return file.inner


def adopt(parent: BaseNode, children: list[BaseNode]) -> None:
    parent.relationships[NodeRelationship.CHILD] = [
        each.as_related_node_info() for each in children
    ]
    for child in children:
        child.relationships[NodeRelationship.PARENT] = parent.as_related_node_info()


def link_neighbours(nodes: list[BaseNode]) -> None:
    """Give a parent the neighbours of its outer pieces. An inner parent must follow its own.

    Both links to a node are made equal too, or AutoMergingRetriever would not fill a gap with it.
    """
    by_id = {node.node_id: node for node in nodes}
    parents = [node for node in reversed(nodes) if node.child_nodes]
    for side, edge in ((NodeRelationship.PREVIOUS, 0), (NodeRelationship.NEXT, -1)):
        for node in nodes:
            if isinstance(link := node.relationships.get(side), RelatedNodeInfo):
                node.relationships[side] = by_id[link.node_id].as_related_node_info()
        for parent in parents:
            piece = by_id[(parent.child_nodes or [])[edge].node_id]
            if side in piece.relationships:
                parent.relationships[side] = piece.relationships[side]
