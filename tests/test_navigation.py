import json
import re
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from indexing import command, model_flags, read_only, write

from p3fusion import P3Error
from p3fusion.index import EmptyFilter, UnknownName
from p3fusion.ranking.navigation import uses as uses_module
from p3fusion.ranking.navigation.showing import PAGE_SIZE
from p3fusion_chroma import open_index
from p3fusion_cli.main import main

CLIENT = '''from shop.retry import retry

LIMIT = 3


# Talks to the shop.
class Client:
    """Uses retry on failure."""

    @logged
    def send(
        self,
        body,
    ):
        handler = retry
        return retry(body, "retry later")

    def close(self):
        # No retry here.
        print("retry")
'''
RETRY = "def retry(send):\n    return send()\n"
TREE = {
    "README.md": "# Shop\n\n## Errors\n\nCall retry() again.\n",
    "a_tests/test_retry.py": "def test_it():\n    retry(None)\n",
    "shop/client.py": CLIENT,
    "shop/mail.py": "def send(letter):\n    pass\n",
    "shop/retry.py": RETRY,
}


@pytest.fixture
def indexed(tmp_path, tiny_models):
    """Makes a keyword-only index of some files."""
    opened = []

    def make(files):
        root = write(tmp_path / f"tree{len(opened)}", files)
        opened.append(open_index(root, models=tiny_models))
        opened[-1].ingest(keyword_only=True)
        return opened[-1]

    yield make
    for each in opened:
        each.close()


@pytest.fixture
def index(indexed):
    return indexed(TREE)


@pytest.fixture
def cli(index, monkeypatch):
    monkeypatch.chdir(index.root)
    return lambda *arguments: CliRunner().invoke(main, arguments)


def places(uses):
    return [(use.path, use.line) for use in uses]


def test_uses_are_ordered_by_kind_and_role_under_their_holders(index):
    assert [(u.path, u.line, u.kind, u.symbol) for u in index.uses("retry")] == [
        ("shop/client.py", 16, "call", "Client.send"),
        ("shop/client.py", 15, "reference", "Client.send"),
        ("shop/retry.py", 1, "definition", "retry"),
        ("a_tests/test_retry.py", 2, "call", "test_it"),
        ("shop/client.py", 1, "import", ""),
        ("shop/client.py", 20, "string", "Client.close"),
        ("shop/client.py", 8, "comment", "Client"),
        ("shop/client.py", 19, "comment", "Client.close"),
        ("README.md", 5, "text", "Shop > Errors"),
    ]


SAMPLES = {
    "a.js": "import {\n  go, // import\n} from 'x';\n/*\n go() comment\n*/\n"
    "let a = `é ${go(1)} call`;\n"
    "let b = `\n go() string`;\nnew go; // call\nf(go); // reference\n",
    "a.rb": "x.go 1 # call\ngo.x # reference\ny = <<~T\n  go string\nT\n",
    "a.go": 'package a\nimport "x/go1/go" // import\n',
    "a.rs": "use a::{\n  go, // import\n};\n/// go() comment\nfn f() {\n  go::<u8>(); // call\n"
    "  assert!(go(1)); // call\n}\n",
    "A.java": "import a.go; // import\nclass A {\n  /**\n   go() comment\n  */\n  void f() {\n"
    '    x.go(); // call\n    go.x(); // reference\n    y("go() string");\n  }\n}\n',
    "a.c": "#include <go.h> // import\n#define X go(1) // call\n",
    "a.sh": "go 1 # call\n",
    "a.kt": "fun f() {\n  go { 1 } // call\n}\n",
    "a.pl": 'use go; # import\ngo(1); # call\n# go() comment\nprint "go string";\n',
    "a.vue": "<template>\n<!-- go comment -->\n</template>\n<script>\ngo() // call\n</script>\n",
}


def test_kinds_of_use_are_told_in_each_language(indexed):
    uses = indexed(SAMPLES).uses("go")
    assert {use.path for use in uses} == SAMPLES.keys()
    assert [(use.path, use.text) for use in uses if use.kind not in use.text] == []


def test_a_name_in_too_much_text_to_parse_is_still_found_everywhere(index, monkeypatch):
    parsed = index.uses("retry")
    monkeypatch.setattr(uses_module, "_PARSED_SIZE", 0)
    assert sorted(places(index.uses("retry"))) == sorted(places(parsed))
    assert index.uses("retry")[0] == parsed[0]


NAMES = ["a", "_", "the", "x1", "Load", "load", "load_all", "größe", "函数", "$el", "z" * 120]


@pytest.mark.skipif(sys.platform != "linux", reason="GNU grep is the reference")
@settings(max_examples=10, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from([*NAMES, *" .(#'\"\n\n\t\f", "\r\n", "w+" * 370]), max_size=150))
def test_uses_are_the_lines_that_grep_finds(indexed, pieces):
    text = " ".join(NAMES) + "\n" + "".join(pieces) + "\n" + "pass\n" * 200
    index = indexed({"a.py": text, "b.txt": text, "c.py": RETRY})
    for name in NAMES:
        grep = ["grep", "-nwF", name, *{entry.path for entry in index.chunks()}, "/dev/null"]
        found = subprocess.run(grep, cwd=index.root, env={"LC_ALL": "C.UTF-8"}, capture_output=True)
        expected = {
            (p.decode(), int(n)) for p, n in re.findall(rb"(?m)^(.+?):(\d+):", found.stdout)
        }
        ours = index.uses(name) if expected else []
        assert expected <= set(places(ours))
        # grep takes a Chinese character for a part of the name.
        assert all("函" in use.text for use in ours if (use.path, use.line) not in expected)


def test_name_that_a_long_line_is_cut_through_is_found(indexed):
    index = indexed({"a.py": "pass\n" * 200 + "x=" + "1+" * 747 + "needle_name+1\n"})
    assert not any("needle_name" in entry.chunk.text for entry in index.chunks())
    assert places(index.uses("needle_name")) == [("a.py", 201)]


def test_qualified_name_is_looked_for_as_callers_write_it(index):
    assert index.uses("Client.send") == index.uses("send()")
    assert index.uses("Client::send").name == "send"
    assert places(index.uses("shop.retry", path="shop/client.py"))[0] == ("shop/client.py", 16)
    write(index.root, {"b.py": "np.array(1)\narray = 2\n"})
    assert places(index.uses("np.array")) == [("b.py", 1)]


def test_uses_take_the_filters_of_a_search(index):
    write(index.root, {"new/a.js": "retry()\n"})
    assert places(index.uses("retry", path="new")) == [("new/a.js", 1)]
    assert places(index.uses("retry", language="js")) == [("new/a.js", 1)]
    assert places(index.uses("retry", exclude=["shop/", "*.md", "*.js"]))[0][1] == 2
    with pytest.raises(EmptyFilter):
        index.uses("retry", path="nowhere")


def test_outline_of_a_file_has_its_definitions_in_order(index):
    items = index.outline("shop/client.py")
    assert [(i.symbol, i.start_line, i.line, i.end_line, i.depth, i.signature) for i in items] == [
        ("LIMIT", 3, 3, 3, 0, "LIMIT = 3"),
        ("Client", 6, 7, 20, 0, "class Client"),
        ("Client.send", 10, 11, 16, 1, "def send(self, body)"),
        ("Client.close", 18, 18, 20, 1, "def close(self)"),
    ]
    assert index.outline(index.root / "shop/client.py") == items


@pytest.mark.parametrize("budget", [1, 60, 300, 1_500, 6_000, 100_000])
def test_outline_of_a_folder_keeps_its_budget_and_accounts_for_every_file(indexed, budget):
    code = "".join(f"def function_{n}():\n    pass\n" for n in range(5))
    folders = ("src", "src/deep", "tests", ".")
    index = indexed({f"{folder}/module_{n}.py": code for folder in folders for n in range(9)})
    items = index.outline(budget=budget)
    assert sum(len(item.name or item.path) + 2 for item in items) <= budget
    files = [item.path for item in items if item.kind == "file"]
    closed = sum(item.more for item in items if item.kind == "folder")
    assert len(files) + closed + items.omitted == 36
    assert "src/module_0.py" in files or "tests/module_0.py" not in files
    assert (len(items) == 36 * 6) == (budget >= 6_000)


def test_show_gives_a_definition_with_its_comment_by_name_or_line(index):
    (client,) = index.show("Client")
    assert client.text == CLIENT[CLIENT.index("# Talks") : -1]
    assert (client.start_line, client.end_line, client.pages) == (6, 20, 1)
    (send,) = index.show("Client.send")
    assert send.text.startswith("    @logged\n")
    for same in ("Client::send", "Client#send()", "shop.client.Client.send", "client.send"):
        assert index.show(same) == [send]
    for same in (":10", ":16", ":12-15", ":15:3"):
        assert index.show(f"shop/client.py{same}") == [send]
    assert index.show("shop/client.py:15-19") == [client]
    assert index.show("shop/client.py:1")[0].text.startswith("from shop.retry")
    assert index.show("Errors")[0].text == "## Errors\n\nCall retry() again."


def test_ambiguous_name_lists_candidates_that_select_themselves(index):
    candidates = index.show("send")
    assert [(each.symbol, each.text) for each in candidates] == [
        ("Client.send", None),
        ("send", None),
    ]
    for each in candidates:
        assert index.show(f"{each.path}:{each.line}")[0].symbol == each.symbol
        assert index.show("send", path=each.path)[0].text


def test_overloads_come_together_and_a_constructor_with_its_class(indexed):
    index = indexed({"A.java": "class A {\n  A() {}\n  void f() {}\n\n  void f(int x) {}\n}\n"})
    assert [each.text for each in index.show("f")] == ["  void f() {}", "  void f(int x) {}"]
    assert [each.kind for each in index.show("A")] == ["type"]


def test_pages_add_up_to_a_long_definition(indexed):
    code = "def long():\n" + "".join(f"    step({n})\n\n" for n in range(1500)) + "    done()"
    wide = "def wide():\n" + "    a()\n" * 600 + f"    return {list(range(4000))}"
    index = indexed({"a.py": code, "b.py": wide})
    pages = [index.show("long", page=n + 1)[0] for n in range(index.show("long")[0].pages)]
    assert len(pages) == 3
    assert "\n".join(page.text for page in pages) == code
    for page in pages:
        assert page.text.split("\n") == code.split("\n")[page.start_line - 1 : page.end_line]
    assert index.show("a.py:3000") == pages[-1:]
    pieces = [index.show("wide", page=n + 1)[0].text for n in range(index.show("wide")[0].pages)]
    assert max(map(len, pieces)) <= PAGE_SIZE
    assert "".join(pieces).replace("\n", "") == wide.replace("\n", "")
    with pytest.raises(P3Error, match="no page 4"):
        index.show("long", page=4)


@pytest.mark.parametrize(
    ("name", "nearest"),
    [("rerty", "retry"), ("Client.clsoe", "Client.close"), ("Cleint.send", "Client.send")],
)
def test_unknown_name_gets_the_nearest(index, name, nearest):
    for ask in (index.show, index.uses):
        with pytest.raises(UnknownName, match=f"nearest are {nearest}") as raised:
            ask(name)
        assert raised.value.nearest[0] == nearest


def test_edited_added_deleted_and_ignored_files_are_answered_as_they_are_now(index):
    edits = {"shop/retry.py": f"\n\n{RETRY}", "new/b.py": "def fresh():\n    retry(1)\n"}
    write(index.root, edits | {"shop/client.py": None, ".gitignore": "a_tests/\n*.md\n"})

    def answers():
        return index.uses("retry"), index.show("retry"), index.show("fresh"), index.outline()

    before = answers()
    assert places(before[0]) == [("new/b.py", 2), ("shop/retry.py", 3)]
    for gone in ("Client", "test_it", "test_i"):
        with pytest.raises(UnknownName) as raised:
            index.show(gone)
        assert not raised.value.nearest
    with pytest.raises(P3Error, match="ignored"):
        index.show("a_tests/test_retry.py:1")
    index.ingest(keyword_only=True)
    assert answers() == before


def test_secrets_never_show(index):
    token = "ghp_" + "wWPw5k4aXcaT4fNP0UcnZwJUVFk6LO0pINUx"
    write(index.root, {"b.py": f'KEY = "{token}"\n', ".env": "KEY=hunter2\n"})
    for _ in range(2):
        seen = index.uses("KEY"), index.show("KEY"), index.outline("b.py"), index.outline()
        assert not re.search(f"{token}|hunter2", repr(seen))
        assert "[REDACTED]" in seen[0][0].text
        for ask in (lambda: index.show(".env:1"), lambda: index.outline(".env")):
            with pytest.raises(P3Error, match=r"left out of the index \(secret\)"):
                ask()
        index.ingest(keyword_only=True)


def test_path_outside_the_root_is_refused(index):
    outside = write(index.root.parent, {"outside.py": RETRY}) / "outside.py"
    (index.root / "link.py").symlink_to(outside)
    for path in ("../outside.py", str(outside), "link.py", "shop/../.."):
        for ask, argument in ((index.outline, path), (index.show, path), (index.show, f"{path}:1")):
            with pytest.raises(P3Error, match="is outside"):
                ask(argument)


def test_bad_input_names_the_cause(index):
    for ask, argument, cause in [
        (index.uses, " ", "give one name"),
        (index.uses, "a" * 100_000, "up to 500"),
        (index.uses, "[(\udcff*", "no indexed line"),
        (index.show, "...", "nothing named"),
        (index.show, "a\0", "NUL"),
        (index.show, "shop/retry.py", "is a file"),
        (index.show, "shop/retry.py:9", "lines 1 to 2"),
        (index.show, "shop/retry.py:0", "lines 1 to 2"),
        (index.outline, "retry.py", "as in shop/retry.py"),
        (index.outline, "a" * 50_000, "no file"),
    ]:
        with pytest.raises(P3Error, match=cause):
            ask(argument)


def test_notebook_lines_count_within_their_cell(indexed):
    cells = [{"cell_type": "code", "source": text} for text in (RETRY, "x = 1\nretry(x)")]
    index = indexed({"a.ipynb": json.dumps({"cells": cells, "metadata": {}, "nbformat": 4})})
    assert [(use.cell, use.line) for use in index.uses("retry")] == [(2, 2), (1, 1)]
    assert [(item.cell, item.name) for item in index.outline("a.ipynb")] == [(1, "retry"), (2, "x")]
    assert index.show("a.ipynb:2", cell=1) == index.show("retry")
    with pytest.raises(P3Error, match="Name the cell"):
        index.show("a.ipynb:2")


def test_follower_of_a_server_navigates_without_the_tree(
    tmp_path, tiny_models, server, monkeypatch
):
    root = write(tmp_path / "tree", TREE)
    with open_index(root, db=server.url, models=tiny_models) as writer:
        writer.ingest()
        expected = writer.uses("retry"), writer.show("shop/client.py:15"), writer.outline("shop")
    shutil.rmtree(root)
    monkeypatch.setenv("P3FUSION_CACHE", str(tmp_path / "cache"))
    with open_index(tmp_path, db=server.url) as it:
        assert it.root is None
        assert (it.uses("retry"), it.show("shop/client.py:15"), it.outline("shop")) == expected
        with pytest.raises(P3Error, match="is outside"):
            it.outline("../x.py")


@pytest.mark.skipif(sys.platform != "linux", reason="needs setpriv")
def test_read_only_index_answers_with_no_model_and_no_chroma(tmp_path, tiny_models):
    root = write(tmp_path, TREE)
    assert CliRunner().invoke(main, ["ingest", str(root), *model_flags(tiny_models)]).exit_code == 0
    write(root, {"shop/retry.py": f"\n{RETRY}"})
    with read_only(root) as run:
        for arguments in (["uses", "retry"], ["show", "retry"], ["outline", "shop/retry.py"]):
            python, *rest = command(*arguments)
            done = run([python, "-X", "importtime", *rest])
            assert re.search(r"\b2[-:].*retry", done.stdout)
            assert not re.search(r"\| +(chromadb|onnxruntime|torch|tokenizers)\b", done.stderr)


def test_commands_print_paths_that_open_from_the_working_directory(cli, monkeypatch):
    monkeypatch.chdir("shop")
    assert cli("uses", "retry", "-k", "4").stdout == (
        "client.py\n  Client.send\n"
        '    16: return retry(body, "retry later")\n    15: handler = retry\n'
        "retry.py\n  retry\n    1: def retry(send):\n"
        "../a_tests/test_retry.py\n  test_it\n    2: retry(None)\n"
        "retry is on 9 lines, matched by name and not by type: 1 call, 1 reference, 1 definition, "
        "1 import, 1 string, 2 comments in source; 2 in tests, examples, documents or data.\n"
    )
    assert cli("uses", "LIMIT", "--format", "grep").stdout == "client.py:3:LIMIT = 3\n"
    assert (
        cli("outline").stdout == "client.py: Client, send, close\nmail.py: send\nretry.py: retry\n"
    )
    assert cli("outline", "retry.py").stdout == "1-2 def retry(send)\n"
    assert cli("show", "retry.py:2").stdout == f"retry.py:1-2  retry\n{RETRY}"
    assert cli("show", "send").stdout == (
        "client.py:11 Client.send | def send(self, body)\nmail.py:1 send | def send(letter)\n"
    )
    unknown = cli("show", "rerty")
    assert (unknown.exit_code, "nearest are retry" in unknown.stderr) == (1, True)


@pytest.mark.parametrize(
    "arguments", ["outline", "outline shop/mail.py", "show retry", "show send", "uses retry"]
)
def test_json_has_the_common_fields(cli, arguments):
    rows = json.loads(cli(*arguments.split(), "--json").stdout)["results"]
    fields = {"path", "start_line", "end_line", "symbol"}
    assert rows
    assert all(
        row.keys() >= fields | ({"line", "text"} if "uses" in arguments else fields) for row in rows
    )


@pytest.mark.skipif(sys.platform == "win32", reason="such names are not allowed")
def test_escapes_in_files_and_their_names_stay_text(cli, index):
    write(index.root, {"a\x1b[2J\n.py": 'def odd(a="\x1b[31m[red]"):\n    pass\n' + "pass\n" * 200})
    for arguments in ("uses odd", "uses odd --format grep", "show odd", "outline"):
        output = cli(*arguments.split()).output
        assert "a\\x1b[2J\\n.py" in output
        assert "\x1b" not in output
