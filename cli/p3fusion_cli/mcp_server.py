"""The MCP server: read-only tools over a live index."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, TypeVar

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from p3fusion.arguments import several
from p3fusion.errors import P3Error
from p3fusion.index import Mode
from p3fusion.index.folder import Folder
from p3fusion.ranking.navigation.showing import Location
from p3fusion.watching.live import LiveIndex
from p3fusion_cli import mcp_text

_INSTRUCTIONS = (
    "Finds and reads this project's code, and follows edits. Start with `search` when you do not "
    "know where something is. Then `show` reads one definition, `uses` lists its callers, and "
    "`outline` tells what a file or folder holds, each for far less text than reading files. "
    "Use grep for a regular expression, or for part of a word."
)
# Clients wait two seconds for a server to leave before they kill it.
_CLOSING_SECONDS = 1.5
_DEFAULT_HITS = 8

T = TypeVar("T")
Limit = Annotated[int, Field(ge=1, le=mcp_text.MAX_HITS)]
Within = Annotated[str | None, Field(description="Look only in this file, folder or glob.")]
Excluded = Annotated[
    list[str] | str | None, Field(description="Paths to leave out, such as tests/.")
]
Language = Annotated[str | None, Field(description="Look only in this language, such as python.")]
Locations = Annotated[bool, Field(description="Only path:lines and symbol, with no code.")]
Cell = Annotated[int | None, Field(description="In a notebook, the line's cell.")]
Page = Annotated[int, Field(ge=1)]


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
    def answering(wait: Callable[[], T]) -> Iterator[tuple[Folder, T]]:
        try:
            notes = wait()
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
        locations_only: Locations = False,
    ) -> str:
        """Find code when you do not know where it is, or what it is called.

        The best hits come with their code, and the rest as one line each, which `show` opens.
        """
        with answering(live.catch_up) as (folder, notes):
            hits = live.index.search(
                query,
                limit,
                mode=live.available_mode(mode),
                exclude=_excluded(exclude, folder),
                per_file=per_file,
                path=folder.scope(path),
                language=language,
            )
            return mcp_text.of_hits(hits, folder, notes, locations=locations_only)

    @tool
    def show(
        target: Annotated[str, Field(description="A name such as Class.method, or FILE:LINE.")],
        path: Within = None,
        page: Page | None = None,
        cell: Cell = None,
    ) -> str:
        """Read one whole definition with its doc comment, instead of its file.

        Use it when you know a name, or a line in the definition. A shared name lists candidates.
        """
        with answering(live.wait_until_made) as (folder, _):
            if location := Location.read(target):
                target = str(replace(location, path=folder.to_index(location.path)))
            within = folder.scope(None if location else path)
            found = live.index.show(target, path=within, cell=cell, page=page)
            return mcp_text.of_shown(found, folder, page)

    @tool
    def uses(
        name: str,
        path: Within = None,
        language: Language = None,
        exclude: Excluded = None,
        page: Page = 1,
    ) -> str:
        """Find a name's callers and every other use, before you change or rename it.

        One line each, under the function that holds it: calls first, and source before tests.
        It goes by name, not by type, so namesakes are listed too.
        """
        with answering(live.wait_until_made) as (folder, _):
            found = live.index.uses(
                name, path=folder.scope(path), language=language, exclude=_excluded(exclude, folder)
            )
            return mcp_text.of_uses(found, folder, page)

    @tool
    def outline(path: str = ".", page: Page = 1) -> str:
        """See what a file or folder holds before reading it.

        A file gives its definitions with lines and signatures; a folder, its files' main names.
        """
        with answering(live.wait_until_made) as (folder, _):
            items = live.index.outline(folder.to_index(path))
            return mcp_text.of_outline(items, folder, page)

    @tool
    def similar(
        file: str,
        line: Annotated[int, Field(description="Any line of the definition, counted from 1.")],
        limit: Limit = _DEFAULT_HITS,
        path: Within = None,
        language: Language = None,
        cell: Cell = None,
        locations_only: Locations = False,
    ) -> str:
        """Find duplicates of the function or class at a line of a file, and code like it."""
        with answering(live.catch_up) as (folder, notes):
            hits = live.index.similar(
                folder.to_index(file),
                line,
                limit,
                cell=cell,
                mode=live.available_mode("hybrid"),
                path=folder.scope(path),
                language=language,
            )
            return mcp_text.of_hits(hits, folder, notes, locations=locations_only)

    @tool
    def status() -> str:
        """Tell what is indexed, how much of it is embedded, and what was left out."""
        with answering(live.catch_up) as (folder, notes):
            return mcp_text.of_status(live.index.status(), folder, notes)

    return server


def _excluded(patterns: list[str] | str | None, folder: Folder) -> list[str]:
    """A bare name means every file or folder of that name."""
    return [folder.scope(each) if "/" in each.rstrip("/") else each for each in several(patterns)]
