"""The MCP server: three read-only tools over a live index."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from p3fusion.arguments import several
from p3fusion.errors import P3Error
from p3fusion.index import Mode
from p3fusion.index.folder import Folder
from p3fusion.watching.live import LiveIndex
from p3fusion_cli import mcp_text

_INSTRUCTIONS = (
    "Searches this project's code and documents by meaning and by keyword, and follows edits. "
    "Use `search` before reading files when you do not know where something is, and `similar` to "
    "find duplicates and related code. Use grep to find every occurrence of an exact string."
)
# Clients wait two seconds for a server to leave before they kill it.
_CLOSING_SECONDS = 1.5
_DEFAULT_HITS = 5

Limit = Annotated[int, Field(ge=1, le=mcp_text.MAX_HITS)]
Within = Annotated[str | None, Field(description="Look only in this file, folder or glob.")]
Excluded = Annotated[
    list[str] | str | None, Field(description="Paths to leave out, such as tests/.")
]
Language = Annotated[str | None, Field(description="Look only in this language, such as python.")]


def build_server(live: LiveIndex, root: Path) -> MCPServer[None]:
    """Paths in and out are relative to `root`, and never lead outside it."""

    @asynccontextmanager
    async def lifespan(_: MCPServer[None]) -> AsyncIterator[None]:
        # By now the SDK has moved stdout aside, so no library's chatter can reach the client.
        live.start()
        try:
            yield
        finally:
            live.close(_CLOSING_SECONDS)

    @contextmanager
    def caught_up() -> Iterator[tuple[Folder, list[str]]]:
        try:
            notes = live.catch_up()
            yield Folder.of(root, live.index.root), notes
        except P3Error as error:
            raise ToolError(mcp_text.clipped(str(error))) from error

    server = MCPServer(
        "p3fusion",
        instructions=_INSTRUCTIONS,
        version=version("p3fusion"),
        lifespan=lifespan,
        log_level="WARNING",
    )
    tool = server.tool(
        annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False),
        structured_output=False,
    )

    @tool
    def search(
        query: Annotated[
            str, Field(description="A question, a name, a path, or a pasted error or report.")
        ],
        limit: Limit = _DEFAULT_HITS,
        path: Within = None,
        language: Language = None,
        exclude: Excluded = None,
        per_file: Annotated[bool, Field(description="Only the best hit of each file.")] = False,
        mode: Mode = "hybrid",
    ) -> str:
        """Find code by what it does or by name. Gives path:lines, symbol and code, best first."""
        with caught_up() as (folder, notes):
            hits = live.index.search(
                query,
                limit,
                mode=live.available_mode(mode),
                exclude=[folder.scope(p) if "/" in p.rstrip("/") else p for p in several(exclude)],
                per_file=per_file,
                path=folder.scope(path),
                language=language,
            )
            return mcp_text.of_hits(hits, folder, notes)

    @tool
    def similar(
        file: str,
        line: Annotated[int, Field(description="Any line of the definition, counted from 1.")],
        limit: Limit = _DEFAULT_HITS,
        path: Within = None,
        language: Language = None,
        cell: Annotated[int | None, Field(description="In a notebook, the line's cell.")] = None,
    ) -> str:
        """Find the code most like the function or class at a line of a file."""
        with caught_up() as (folder, notes):
            hits = live.index.similar(
                folder.to_index(file),
                line,
                limit,
                cell=cell,
                mode=live.available_mode("hybrid"),
                path=folder.scope(path),
                language=language,
            )
            return mcp_text.of_hits(hits, folder, notes)

    @tool
    def status() -> str:
        """Tell what is indexed, how much of it is embedded, and what was left out."""
        with caught_up() as (folder, notes):
            return mcp_text.of_status(live.index.status(), folder, notes)

    return server
