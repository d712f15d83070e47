import asyncio
import json
import os
import re
import shutil
import subprocess
import threading
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from indexing import FILES, command, model_flags, script, write
from mcp import Client, StdioServerParameters

from p3fusion import P3Embedder, P3Error
from p3fusion.index import CodeIndex, Hit, Hits
from p3fusion.index.folder import Folder
from p3fusion.watching.live import LiveIndex
from p3fusion_chroma import open_index
from p3fusion_cli import mcp_text
from p3fusion_cli.main import main
from p3fusion_cli.mcp_server import build_server
from p3fusion_cli.output import NOTHING_FITS

pytestmark = pytest.mark.anyio

NEW = "def throttle_uploads():\n    pass\n"


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def root(tmp_path):
    return write(tmp_path / "tree", FILES)


def launched(root, *flags, **environment):
    program, *arguments = command("mcp", "--root", root, *flags)
    env = os.environ | environment
    return Client(StdioServerParameters(command=program, args=arguments, env=env))


@asynccontextmanager
async def in_process(root, models):
    with open_index(root, models=models) as index:
        async with Client(build_server(LiveIndex(index, root), root)) as client:
            yield client


def is_complete(text):
    return "Note:" not in text


async def ask(client, tool, *, once=is_complete, **arguments):
    """The first answer that satisfies `once`: by default, a complete one."""
    async with asyncio.timeout(120):
        while True:
            result = await client.call_tool(tool, arguments)
            text = result.content[0].text
            if "Ask again soon" not in text and once(text):
                return f"error: {text}" if result.is_error else text
            await asyncio.sleep(0.05)


async def test_official_client_searches_and_then_sees_an_edit(root, tiny_models):
    async with launched(root, *model_flags(tiny_models)) as client:
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == [
            "search",
            "show",
            "uses",
            "outline",
            "similar",
            "status",
        ]
        assert await ask(client, "search", query="retry_request", limit=1) == (
            f"src/retry.py:1-3 retry_request\n```\n{FILES['src/retry.py']}```"
        )
        write(root, {"src/retry.py": NEW, "copy.py": NEW})
        (root / "web/app.js").unlink()
        answer = await ask(client, "search", query="throttle_uploads", path="src", mode="dense")
        assert "src/retry.py:1-2 throttle_uploads" in answer
        assert "retry_request" not in answer
        assert await ask(client, "search", query="renderPage", mode="keyword") == "No results."
        similar = await ask(client, "similar", file=str(root / "copy.py"), line=2)
        assert similar.startswith("src/retry.py:1-2")
        assert "Index: 4 files, 4 chunks, 4 embedded" in await ask(client, "status")


async def test_two_servers_share_a_fresh_tree(root, tiny_models):
    flags = model_flags(tiny_models)
    async with launched(root, *flags) as first, launched(root, *flags) as second:
        await ask(first, "status")
        write(root, {"new.py": NEW})
        for client in (second, first):
            assert (await ask(client, "search", query="throttle_uploads")).startswith("new.py:1-2")
    with open_index(root) as index:
        assert index.status(check=True).problems == []


async def test_without_models_it_says_why_and_follows_edits_by_keyword(root, tmp_path):
    offline = {
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_CACHE": str(tmp_path),
        "P3FUSION_CACHE": str(tmp_path),
    }
    async with launched(root, **offline) as client:
        answer = await ask(client, "search", query="retry", once=lambda t: "cannot be loaded" in t)
        assert "microsoft/graphcodebert-base" in answer
        assert "src/retry.py:1-3" in answer
        write(root, {"a.py": NEW, "b.py": NEW})
        answer = await ask(client, "similar", file="a.py", line=1, once=lambda t: "b.py" in t)
        assert answer.startswith("Note: Keywords only")


async def test_it_answers_by_keyword_while_the_models_load(root, tiny_models, monkeypatch):
    downloaded, load = threading.Event(), P3Embedder.load
    monkeypatch.setattr(P3Embedder, "load", lambda *given: downloaded.wait() and load(*given))
    async with in_process(root, tiny_models) as client:
        early = await ask(client, "search", query="retry", once=lambda text: "retry.py" in text)
        downloaded.set()
        assert early.startswith("Note: Keywords only, while the models are being downloaded")
        assert "4 chunks, 4 embedded" in await ask(client, "status")


async def test_empty_tree_is_explained_and_indexed_once_it_has_code(tmp_path, tiny_models):
    async with in_process(tmp_path, tiny_models) as client:
        assert "nothing to index" in await ask(client, "search", query="anything")
        write(tmp_path, {"a.py": NEW})
        found = await ask(client, "search", query="throttle", once=lambda t: t.startswith("a.py"))
        assert NEW in found
        lost = await ask(
            client, "search", query="throttle a shader on the graphics card of a laptop"
        )
        assert lost.endswith(f"Notice: {NOTHING_FITS}")


@pytest.mark.parametrize(("error", "named"), [(P3Error, ""), (MemoryError, "MemoryError: ")])
async def test_failed_update_is_noted_and_tried_again_without_an_edit(
    root, tiny_models, monkeypatch, error, named
):
    def full_disk(*_, **__):
        raise error("the disk is full.")

    async with in_process(root, tiny_models) as client:
        await ask(client, "status")
        with monkeypatch.context() as patch:
            patch.setattr(CodeIndex, "ingest", full_disk)
            write(root, {"a.py": NEW})
            answer = await ask(client, "search", query="retry", once=lambda text: "disk" in text)
        assert answer.startswith(f"Note: The index cannot be updated: {named}the disk is full.")
        assert "src/retry.py:1-3" in answer
        assert (await ask(client, "search", query="throttle_uploads")).startswith("a.py:1-2")


async def test_keyword_only_index_is_not_embedded_until_an_ingest_does(
    root, tiny_models, monkeypatch
):
    open_index(root, models=tiny_models).ingest(keyword_only=True)
    loads, load = [], P3Embedder.load
    monkeypatch.setattr(P3Embedder, "load", lambda *given: loads.append(load(*given)))
    async with in_process(root, tiny_models) as client:
        write(root, {"a.py": NEW})
        answer = await ask(client, "search", query="throttle", once=lambda text: "a.py" in text)
        assert answer.startswith("Note: Keywords only, as the index was built")
        status = open_index(root).status()
        assert (loads, status.embedded, status.keyword_only) == ([], 0, True)
        open_index(root).ingest()
        write(root, {"b.py": "x = 1\n"})
        assert "6 chunks, 6 embedded" in await ask(client, "status")


@pytest.mark.skipif(os.name != "posix", reason="open files cannot be deleted")
async def test_index_that_is_deleted_in_an_update_is_not_made_again(root, tiny_models, monkeypatch):
    def delete_and_embed(*given):
        if given[1]:
            shutil.rmtree(root / ".p3fusion", ignore_errors=True)
        return embed(*given)

    open_index(root, models=tiny_models).ingest(exclude=["web/"], embed=False)
    embed = P3Embedder.embed_members
    monkeypatch.setattr(P3Embedder, "embed_members", delete_and_embed)
    async with in_process(root, tiny_models) as client:
        await ask(client, "status", once=lambda text: "was deleted" in text)
        monkeypatch.undo()
        for _ in range(5):
            await asyncio.sleep(0.2)
            assert "was deleted" in await ask(client, "search", query="renderPage")
    assert not (root / ".p3fusion").exists()


async def test_root_inside_a_larger_index_shows_and_takes_only_its_own_paths(root, tiny_models):
    with open_index(root, models=tiny_models) as index:
        index.ingest()
    (root / "src/link.js").symlink_to(root / "web/app.js")
    async with in_process(root / "src", tiny_models) as client:
        for path in (None, ".", "*.py", "**"):
            answer = await ask(client, "search", query="renderPage", path=path)
            assert sorted(re.findall(r"^(\S+):\d+-", answer, re.M)) == ["config.py", "retry.py"]
        for path in ("../web/app.js", str(root / "README.md"), "link.js"):
            assert "is outside" in await ask(client, "similar", file=path, line=1)
            assert "is outside" in await ask(client, "search", query="page", path=path)


async def test_agent_goes_from_an_outline_to_a_definition_and_its_callers(root, tiny_models):
    open_index(root, models=tiny_models).ingest(keyword_only=True)
    async with in_process(root / "src", tiny_models) as client:
        call = "def fetch():\n    retry_request(1)  # ```\n"
        write(root, {"src/fetch.py": call, "web/other.py": call + "def fetcher(): pass\n"})
        assert await ask(client, "outline") == (
            "config.py: parse_config\nfetch.py: fetch\nretry.py: retry_request"
        )
        assert await ask(client, "outline", path="retry.py") == "1-3 def retry_request(send)"
        for target in ("fetch", "fetch.py:2"):
            assert (
                await ask(client, "show", target=target) == f"fetch.py:1-2 fetch\n````\n{call}````"
            )
        assert await ask(client, "uses", name="retry_request") == (
            "retry_request is on 2 lines, matched by name and not by type: 1 call, 1 definition in "
            "source.\nfetch.py\n  fetch\n    2: retry_request(1)  # ```\n"
            "retry.py\n  retry_request\n    1: def retry_request(send):"
        )
        assert (await ask(client, "show", target="fetcher")).endswith("The nearest are fetch.")
        assert "is outside" in await ask(client, "show", target="../web/app.js:1")
        assert "is outside" in await ask(client, "outline", path="..")
        assert "web/" not in await ask(client, "outline", path="app.js")
        assert "is outside" in await ask(client, "uses", name="fetch", path="../web")


async def test_long_answers_come_in_pages_that_leave_nothing_out(root, tiny_models):
    write(root, {"a.py": "".join(f"def step_{n}():\n    advance({n})\n" for n in range(400))})
    open_index(root, models=tiny_models).ingest(keyword_only=True)
    async with in_process(root, tiny_models) as client:
        for tool, arguments in (("uses", {"name": "advance"}), ("outline", {"path": "a.py"})):
            count = int(re.search(r"Page 1 of (\d+)", await ask(client, tool, **arguments))[1])
            pages = [await ask(client, tool, page=n + 1, **arguments) for n in range(count)]
            assert max(map(len, pages)) <= mcp_text.MAX_ANSWER_SIZE
            assert re.findall(r"step_(\d+)", "".join(pages)) == list(map(str, range(400)))
            assert "there is no page" in await ask(client, tool, page=count + 1, **arguments)


def test_best_hits_come_in_full_and_the_rest_as_one_line_each():
    hits = Hits(Hit(f"{n}.py", 1, 2, "", "f", 0, "def f():\n  g()", line=2) for n in range(5))
    full = "".join(f"{n}.py:1-2 f\n```\ndef f():\n  g()\n```\n\n" for n in range(3))
    assert mcp_text.of_hits(hits, Folder(Path()), []) == f"{full}3.py:1-2 f | g()\n4.py:1-2 f | g()"
    locations = mcp_text.of_hits(hits, Folder(Path()), [], locations=True)
    assert locations == "\n".join(f"{n}.py:1-2 f" for n in range(5))


async def test_bad_arguments_are_errors_that_name_the_cause(root, tiny_models):
    async with in_process(root, tiny_models) as client:
        assert re.match("error: .*the query is empty", await ask(client, "search", query=" "))
        assert "less than or equal to 20" in await ask(client, "search", query="a", limit=500)
        assert "no file gone.py" in await ask(client, "similar", file="gone.py", line=1)
        assert "as in src/retry.py" in await ask(client, "search", query="a", path="retry.py")
        assert "none is in objc" in await ask(client, "search", query="a", language="objc")
        for odd in ("a\0b", "a" * 50_000):
            answer = await ask(client, "similar", file=odd, line=1)
            assert re.fullmatch("error: Error executing tool similar: .{10,800}", answer)


@given(
    st.lists(st.tuples(st.text("a`\x1b\n", max_size=30), st.integers(1, 50)), max_size=20),
    st.lists(st.integers(0, 3000), max_size=2),
)
def test_answer_is_bounded_and_names_every_hit(texts, notes):
    hits = [Hit(f"{n}.py", 1, 2, "", t * 9, 0, t * times) for n, (t, times) in enumerate(texts)]
    answer = mcp_text.of_hits(
        Hits(hits, doubtful=True), Folder(Path()), ["x" * size for size in notes]
    )
    assert len(answer) <= mcp_text.MAX_ANSWER_SIZE
    assert "\x1b" not in answer
    assert re.findall(r"^(\d+\.py):1-2", answer, re.M) == [hit.path for hit in hits]


def test_stdout_holds_only_protocol_and_the_server_leaves_with_its_client(root, tiny_models):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    messages = [
        {
            "id": 1,
            "method": "initialize",
            "params": hello | {"clientInfo": {"name": "t", "version": "1"}},
        },
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "status", "arguments": {}}},
    ]
    arguments = command("mcp", *model_flags(tiny_models))
    pipe = subprocess.PIPE
    with subprocess.Popen(arguments, cwd=root, stdin=pipe, stdout=pipe, text=True) as server:
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            if "id" in message:
                assert json.loads(server.stdout.readline())["id"] == message["id"]
        assert server.communicate(timeout=60)[0] == ""
    assert server.returncode == 0


def test_home_folder_is_not_indexed_by_accident(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(
        main, ["mcp"], env={"HOME": str(tmp_path), "USERPROFILE": str(tmp_path)}
    )
    assert result.exit_code == 2
    assert "--root" in result.stderr


async def test_configuration_in_the_docs_starts_a_server(root, small_embedder, pytestconfig):
    page = (pytestconfig.rootpath / "docs" / "mcp.md").read_text(encoding="utf-8")
    entry = json.loads(re.search(r"```json(.*?)```", page, re.DOTALL)[1])["mcpServers"]["p3fusion"]
    arguments = [word.replace("/path/to/project", str(root)) for word in entry["args"]]
    launch = StdioServerParameters(command=script(entry["command"]), args=arguments, env=os.environ)
    async with Client(launch) as client:
        answer = await ask(client, "search", query="try once more")
        assert re.search(r"^(\S+):\d+-", answer, re.M)[1] == "src/retry.py"


async def test_several_roots_are_searched_as_one_and_paths_name_them(root, tmp_path, tiny_models):
    jobs = write(tmp_path / "jobs", {"src/retry.py": "def retry_job():\n    retry_request()\n"})
    flags = ["--root", jobs, *model_flags(tiny_models), "--calibration", "none"]
    async with launched(root, *flags) as client:

        async def places(**arguments):
            text = await ask(client, "search", query="retry", locations_only=True, **arguments)
            return set(re.findall(r"^(\S+):\d+-", text, re.MULTILINE))

        assert await places(path="src/retry.py") == {"tree/src/retry.py", "jobs/src/retry.py"}
        assert await places(path="jobs") == await places(exclude="tree") == {"jobs/src/retry.py"}
        assert "jobs/src/retry.py" not in await places(exclude="jobs/src")
        for target in ("retry_job", "jobs/src/retry.py:2"):
            shown = await ask(client, "show", target=target)
            assert shown.startswith("jobs/src/retry.py:1-2 retry_job")
        used = await ask(client, "uses", name="retry_request")
        assert "jobs/src/retry.py" in used
        assert "tree/src/retry.py" in used
        assert "jobs/src/retry.py" in await ask(client, "outline")
        assert "one of tree/, jobs/" in await ask(client, "show", target="src/retry.py:2")
        assert "is outside" in await ask(client, "outline", path="jobs/../tree")
        assert (await ask(client, "status")).count("Root: ") == 2
