"""The MCP server: read-only tools over a live index."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from p3fusion.errors import P3Error
from p3fusion.index import Mode
from p3fusion.index.folder import Folder
from p3fusion.ranking.navigation.showing import Location
from p3fusion.watching.live import LiveIndex
from p3fusion_cli import mcp_text
from p3fusion_cli.mcp_folders import Folders, Served

_INSTRUCTIONS = (
    "Finds and reads this project's code, and follows edits. Start with `search` when you do not "
    "know where something is. Then `show` reads one definition, `uses` lists its callers, and "
    "`outline` tells what a file or folder holds, each for far less text than reading files. "
    "Use grep for a regular expression, or for part of a word."
)
# Clients wait two seconds for a server to leave before they kill it.
_CLOSING_SECONDS = 1.5
_DEFAULT_HITS = 8

Limit = Annotated[int, Field(ge=1, le=mcp_text.MAX_HITS)]
Within = Annotated[str | None, Field(description="Look only in this file, folder or glob.")]
Excluded = Annotated[
    list[str] | str | None, Field(description="Paths to leave out, such as tests/.")
]
Language = Annotated[str | None, Field(description="Look only in this language, such as python.")]
Locations = Annotated[bool, Field(description="Only path:lines and symbol, with no code.")]
Cell = Annotated[int | None, Field(description="In a notebook, the line's cell.")]
Page = Annotated[int, Field(ge=1)]


def build_server(live: LiveIndex, root: Path, *others: tuple[LiveIndex, Path]) -> MCPServer[None]:
    """Paths in and out are relative to a root, and never lead outside it."""
    folders = Folders([(live, root), *others])
    labels = ", ".join(each.label for each in folders.all)

    @asynccontextmanager
    async def lifespan(_: MCPServer[None]) -> AsyncIterator[None]:
        # By now the SDK has moved stdout aside, so no library's chatter can reach the client.
        for each in folders.all:
            each.live.start()
        try:
            yield
        finally:
            for each in folders.all:
                each.live.close(_CLOSING_SECONDS / len(folders.all))

    server = MCPServer(
        "p3fusion",
        instructions=_INSTRUCTIONS
        + f" Paths begin with their repository: {labels}." * bool(others),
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
        with _answering():
            options = {"limit": limit, "language": language, "per_file": per_file}
            hits, notes = folders.search(query, mode, path, exclude, **options)
            return mcp_text.of_hits(hits, Folder(root), notes, locations=locations_only)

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
        location = Location.read(target)

        def answer(served: Served) -> str:
            folder, asked = served.folder, target
            if location:
                asked = str(replace(location, path=folder.to_index(location.path)))
            within = folder.scope(None if location else path)
            found = served.live.index.show(asked, path=within, cell=cell, page=page)
            return mcp_text.of_shown(found, folder, page)

        with _answering():
            return folders.each(
                folders.holder_of(location.path).label if location else path, answer
            )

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

        def answer(served: Served) -> str:
            within, excluded = served.folder.scope(path), folders.excluded(exclude, served)
            found = served.live.index.uses(name, path=within, language=language, exclude=excluded)
            return mcp_text.of_uses(found, served.folder, page)

        with _answering():
            return folders.each(path, answer)

    @tool
    def outline(path: str = ".", page: Page = 1) -> str:
        """See what a file or folder holds before reading it.

        A file gives its definitions with lines and signatures; a folder, its files' main names.
        """

        def answer(served: Served) -> str:
            items = served.live.index.outline(served.folder.to_index(path))
            return mcp_text.of_outline(items, served.folder, page)

        with _answering():
            return folders.each(None if path == "." else folders.holder_of(path).label, answer)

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
        with _answering():
            served = folders.holder_of(file)
            notes, folder = served.catch_up(), served.folder
            hits = served.live.index.similar(
                folder.to_index(file),
                line,
                limit,
                cell=cell,
                mode=served.live.available_mode("hybrid"),
                path=folder.scope(path),
                language=language,
            )
            return mcp_text.of_hits(hits, folder, notes, locations=locations_only)

    @tool
    def status() -> str:
        """Tell what is indexed, how much of it is embedded, and what was left out."""

        def answer(served: Served) -> str:
            notes = served.catch_up()
            return mcp_text.of_status(served.live.index.status(), served.folder, notes)

        with _answering():
            return folders.each(None, answer)

    return server


@contextmanager
def _answering() -> Iterator[None]:
    try:
        yield
    except P3Error as error:
        raise ToolError(mcp_text.clipped(str(error))) from error
