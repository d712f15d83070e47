"""Runs each page's Python and shell snippets, in order, in a small tree."""

import importlib
import inspect
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner
from indexing import FILES, write

from p3fusion.index import CodeIndex
from p3fusion_cli.main import main

ROOT = Path(__file__).parent.parent
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
BENCHMARK = re.compile(r"python -m (benchmarks\.[a-z_.]+)([^`\n]*)")
LINK = re.compile(r"\]\((?!https?:)([^)#]+)")


def snippets(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", list(filter(snippets, PAGES)), ids=lambda page: page.name)
def test_snippets_run(page, small_embedder, server, tmp_path, monkeypatch):
    write(tmp_path, FILES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", PATH)
    monkeypatch.setenv("CHROMA_URL", server.url)
    namespace = {"__name__": "__main__"}
    for language, code in snippets(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        else:
            done = subprocess.run(["sh", "-e", "-c", code], capture_output=True, text=True)
            assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = LINK.findall(page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_name_in_the_api_reference_is_there():
    names, methods = (ROOT / "docs" / "api.md").read_text(encoding="utf-8").split("## CodeIndex")
    listed, module = [], None
    for written, cell in re.findall(r"^\|(?: `([\w.]+)`)? \| (`.*?`) \|", names, re.MULTILINE):
        module = importlib.import_module(written) if written else module
        listed += [(module, name) for name in re.findall(r"\w+", cell)]
    assert len(listed) > 25
    assert [name for module, name in listed if not hasattr(module, name)] == []
    for method, arguments in re.findall(r"`(\w+)\((.*?)\)`", methods):
        taken = inspect.signature(getattr(CodeIndex, method)).parameters
        assert set(re.findall(r"\w+", arguments)) <= set(taken), method


def test_readme_shows_what_its_first_commands_print(small_embedder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(click.__path__[0], tmp_path / "click"))
    commands = snippets(PAGES[0])[0][1].splitlines()
    printed = [CliRunner().invoke(main, shlex.split(each)[1:]).stdout for each in commands]
    shown = re.search(r"```text\n(.*?)```", PAGES[0].read_text(encoding="utf-8"), re.DOTALL)[1]
    seconds = re.compile(r"[\d.]+ s\.")
    start = seconds.sub("", shown).removesuffix("...\n")
    assert seconds.sub("", "\n".join(printed))[: len(start)] == start


def test_benchmarks_take_the_options_that_the_docs_give_them(monkeypatch, capsys):
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.setattr(sys, "argv", ["benchmark", "--help"])
    named = BENCHMARK.findall(text)
    assert named
    for module, arguments in named:
        with pytest.raises(SystemExit, match="0"):
            runpy.run_path(str(ROOT / f"{module.replace('.', '/')}.py"), run_name="__main__")
        offered = re.findall(r"--[\w-]+", capsys.readouterr().out)
        assert set(re.findall(r"--[\w-]+", arguments)) <= set(offered), module


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_completion_line_registers_with_bash():
    line = re.search(r"Bash \| `(.*)`", (ROOT / "docs" / "cli.md").read_text(encoding="utf-8"))[1]
    script = ["bash", "-c", f"{line}; complete -p p3fusion"]
    assert b"_p3fusion_completion" in subprocess.check_output(
        script, env=os.environ | {"PATH": PATH}
    )
