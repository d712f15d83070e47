import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress

import click
import pytest
from click.testing import CliRunner
from indexing import FILES, command, many, model_flags, write

from p3fusion_chroma import open_index
from p3fusion_cli.main import main

RETRY = FILES["src/retry.py"].rstrip()
HOSTILE = "def hostile():\n    return '\x1b[2J[red]:smile: 日本語'\n"
HEAVY = {"chromadb", "onnxruntime", "torch", "llama_index", "transformers", "numpy", "rich"}


def run(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


def results(*arguments, **options):
    return json.loads(run("query", *arguments, "--json", **options).stdout)["results"]


@pytest.fixture(scope="module")
def indexed(tmp_path_factory, tiny_models):
    root = write(tmp_path_factory.mktemp("cli"), FILES | many(200) | {"[red]x.py": HOSTILE})
    write(root, {".env": "CHROMA_API_IMPL=nonsense\nSECRET=1\n"})
    assert run("ingest", root, *model_flags(tiny_models)).exit_code == 0
    return root


@pytest.fixture
def tree(indexed, monkeypatch):
    monkeypatch.chdir(indexed)
    return indexed


@pytest.fixture
def unindexed(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, FILES))
    return tmp_path


def test_ingest_reports_on_stdout_and_is_quiet_when_piped(unindexed, tiny_models):
    result = run("ingest", *model_flags(tiny_models))
    assert result.stdout.startswith(
        "4 files, 4 chunks: 4 files changed, 0 removed, 4 chunks embedded"
    )
    assert result.stderr == ""
    assert json.loads(run("ingest", "--json").stdout)["embedded"] == 0


def test_query_prints_place_symbol_and_code(tree):
    result = run("query", "retry_request", "-k", 1)
    assert (result.stdout, result.stderr) == (f"src/retry.py:1-3  retry_request\n{RETRY}\n", "")


def test_query_finds_without_chroma_what_the_library_finds_with_it(tree):
    with open_index(tree) as index:
        expected = [(hit.path, hit.line) for hit in index.search("an item", 8, mode="dense")]
    found = results("an item", "-k", 8, "--mode", "dense")
    assert [(hit["path"], hit["line"]) for hit in found] == expected


def test_query_needs_no_quotes(tree):
    assert results("parse", "the", "config") == results("parse the config")


def test_filter_that_leaves_nothing_is_named(tree):
    assert "none is in cobol" in run("query", "retry", "--lang", "cobol").stderr


@pytest.mark.parametrize(
    ("path", "code", "shown"),
    [
        ("a.ts", "/**\n * Frobs it.\n */\nfunction frob() {}\n", "a.ts:4:function frob() {}"),
        ("a.py", "@route(\n    '/',\n)\ndef frob():\n    pass\n", "a.py:4:def frob():"),
        ("a.toml", "[tool.frob]\nx = 1\n", "a.toml:1:[tool.frob]"),
        ("a.rs", "#[inline]\nfn frob() {}\n", "a.rs:2:fn frob() {}"),
        ("A.java", "@Test void frob() {}\n", "A.java:1:@Test void frob() {}"),
    ],
)
def test_grep_format_shows_the_definition_under_its_preamble(unindexed, path, code, shown):
    write(unindexed, {path: code})
    run("ingest", "--keyword-only")
    assert run("query", "frob", "--format", "grep").stdout == f"{shown}\n"


def test_file_that_cannot_be_written_is_named(tree):
    result = run("prepare", "README.md/models")
    assert result.exit_code == 1
    assert "README.md/models" in result.stderr


def test_json_has_the_documented_fields(tree):
    (hit,) = results("retry request", "-k", 1)
    assert hit.pop("score") > 0
    assert hit == {
        "path": "src/retry.py",
        "start_line": 1,
        "end_line": 3,
        "language": "python",
        "symbol": "retry_request",
        "text": RETRY,
        "stale": False,
        "line": 1,
        "partial": False,
    }
    status = json.loads(run("status", "--json").stdout)
    assert (status["files"], status["chunks"]) == (15, 205)


def test_paths_are_read_and_printed_from_the_working_directory(tree, monkeypatch):
    monkeypatch.chdir(tree / "web")
    line = run("query", "retry_request", "-k", 1, "--format", "grep").stdout
    assert line == f"{os.path.join('..', 'src', 'retry.py')}:1:def retry_request(send):\n"  # noqa: PTH118
    for here in (".", "app.js", "web", "../web/", "*.js", "./*.js", tree / "web"):
        assert [hit["path"] for hit in results("retry", "--path", here)] == ["web/app.js"]


def test_explain_gives_the_signals_and_each_models_similarity(tree):
    (hit,) = results("retry", "-k", 1, "--explain")
    assert sum(hit["explanation"]["signals"].values()) == pytest.approx(hit["score"])
    assert "similarity: consensus" in run("query", "retry", "--explain").stdout
    assert {"tiny-graph", "tiny-unix"} < hit["explanation"]["similarities"].keys()


def test_variables_stand_in_for_options(tree, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    variables = {"P3FUSION_DB": str(tree / ".p3fusion" / "chroma"), "P3FUSION_LIMIT": "2"}
    assert len(results("item", env=variables)) == 2


def test_query_says_how_much_is_embedded(unindexed):
    run("ingest", "--keyword-only")
    result = run("query", "retry_request", "--format", "grep")
    assert result.stdout.startswith("src")
    assert result.stderr.startswith("0 of 4 chunks are embedded (0%)")


def test_stale_hit_is_shown_without_its_old_lines(unindexed):
    run("ingest", "--keyword-only")
    write(unindexed, {"src/retry.py": "x = 1\n"})
    assert "retry.py (stale" in run("query", "retry_request").stdout
    assert "Stale        1 file\n               src/retry.py\n" in run("status").stdout


def test_status_check_fails_while_the_stores_disagree(unindexed, tiny_models):
    run("ingest", *model_flags(tiny_models))
    shutil.rmtree(unindexed / ".p3fusion" / "chroma")
    codes = [run(*each).exit_code for each in (["status", "--check"], ["ingest"]) * 2]
    assert codes == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["query", "x"], 1, "there is no index"),
        (["status"], 1, "there is no index"),
        (["ingest", "nowhere"], 1, "nowhere does not exist"),
        (["ingest", "README.md"], 1, "README.md is not a folder"),
        (["ingest", "--db", "README.md"], 1, "README.md"),
        (["ingest", "--pair", "huge"], 1, 'unknown pair "huge"'),
        (["ingest", "--collection", "../x"], 1, "cannot name a collection"),
        (["ingest", "--db", "localhost:8000"], 1, "http[s]://host"),
        (["ingest", "--model", "one"], 2, "--model exactly twice"),
        (["query", "x", "--toward", "async", "--mode", "keyword"], 2, "--mode keyword"),
    ],
)
def test_bad_input_gives_an_error_and_changes_nothing(unindexed, arguments, code, message):
    before = set(unindexed.rglob("*"))
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (code, "")
    assert message in result.stderr
    assert set(unindexed.rglob("*")) == before


def test_query_whose_model_has_gone_gives_one_error(unindexed, tiny_models, tmp_path_factory):
    away = tmp_path_factory.mktemp("away")
    run("ingest", *model_flags([shutil.copytree(tiny_models[0], away / "gone"), tiny_models[1]]))
    shutil.rmtree(away / "gone")
    no_cache = os.environ | {"P3FUSION_CACHE": str(away), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run(command("query", "x"), env=no_cache, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert "gone" in done.stderr
    assert "Traceback" not in done.stderr


def on_a_terminal(*arguments, **variables):
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    environment = {k: v for k, v in os.environ.items() if "COLOR" not in k} | {"TERM": "xterm"}
    child = subprocess.Popen(
        command(*arguments), stdout=theirs, stderr=theirs, env=environment | variables
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError), open(ours, "rb", buffering=0) as terminal:  # noqa: PTH123
        while data := terminal.read(4096):
            shown += data
    assert child.wait() == 0
    return shown.decode()


def test_terminal_shows_colour_and_hostile_text_as_text(tree):
    arguments = "query", "hostile", "-k", 1, "--mode", "keyword"
    shown = on_a_terminal(*arguments)
    assert "\x1b[1;36m[red]x.py:1-2" in shown
    assert r"\x1b[2J[red]:smile: 日本語" in click.unstyle(shown)
    assert "36m" not in on_a_terminal(*arguments, NO_COLOR="1")
    assert results("hostile", "-k", 1)[0]["text"] == HOSTILE.rstrip()


def test_terminal_shows_a_progress_bar(unindexed, tiny_models):
    assert "Embedding" in on_a_terminal("ingest", *model_flags(tiny_models))


def test_legacy_console_shows_escapes_for_what_it_lacks(tree):
    arguments = command("query", "日本語", "--mode", "keyword")
    shown = subprocess.check_output(arguments, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert rb"\u65e5\u672c\u8a9e" in shown


def test_closed_pipe_ends_the_command_quietly(tree):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command("query", "item", "--mode", "keyword"), **pipes) as query:
        query.stdout.close()
        assert (query.stderr.read(), query.wait()) == (b"", 141)


@pytest.mark.parametrize(
    ("arguments", "allowed"),
    [
        (["--help"], set()),
        (["status"], {"numpy"}),
        (["ingest"], {"numpy"}),
        (["query", "retry", "--mode", "keyword"], {"numpy"}),
        (["query", "retry", "--path", "src"], {"numpy", "onnxruntime"}),
        (["query", "retry"], {"numpy", "onnxruntime"}),
        (["similar", "src/retry.py:2"], {"numpy", "onnxruntime"}),
    ],
)
def test_command_imports_only_what_it_needs(tree, arguments, allowed):
    traced = [sys.executable, "-X", "importtime", *command(*arguments)[1:]]
    log = subprocess.run(traced, capture_output=True, text=True, check=True).stderr
    imported = {line.split()[-1].partition(".")[0] for line in log.splitlines()}
    assert "click" in imported
    assert imported & HEAVY <= allowed


def test_shell_completes_commands():
    variables = {
        "_P3FUSION_COMPLETE": "bash_complete",
        "COMP_WORDS": "p3fusion qu",
        "COMP_CWORD": "1",
    }
    assert run(env=variables).stdout == "plain,query\n"


@pytest.mark.parametrize("name", main.list_commands(None))
def test_every_help_has_an_example(name):
    assert f"p3fusion {name}" in run(name, "--help").stdout.partition("Example")[2]


def test_converting_and_searching_queue_no_telemetry(unindexed, tiny_models, tmp_path_factory):
    home, cache = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("cache")
    variables = {"PATH": os.environ["PATH"], "HOME": str(home), "P3FUSION_CACHE": str(cache)}
    subprocess.run(command("ingest", *model_flags([tiny_models[0]] * 2)), env=variables, check=True)
    subprocess.run(command("query", "retry"), env=variables, check=True)
    # ONNX Runtime keeps its device's id and its unsent events there.
    assert [path for path in home.rglob("*") if path.is_file()] == []
