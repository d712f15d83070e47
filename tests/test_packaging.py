"""The package as users install it. Its dependencies come from the environment that runs this."""

import json
import os
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from test_architecture import imports

PACKAGES = ("p3fusion", "p3fusion_chroma", "p3fusion_cli", "llama_index.embeddings.p3fusion")


def python(*arguments, **options):
    return subprocess.check_output([sys.executable, *arguments], text=True, **options)


def pins(file):
    lines = [line.split("==") for line in file.read_text().splitlines() if "==" in line]
    return {canonicalize_name(name): version for name, version in lines}


@pytest.fixture(scope="module")
def ranges(pytestconfig):
    project = tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text())["project"]
    return {each.name: each.specifier for each in map(Requirement, project["dependencies"])}


def test_the_dependencies_are_what_the_code_imports(pytestconfig, ranges):
    folders = [pytestconfig.rootpath / name for name in ("p3fusion", "plugins", "cli")]
    tops = {name[0] for folder in folders for _, name in imports(folder)}
    # Ray is an extra, and several packages share the name llama_index.
    foreign = tops - {*sys.stdlib_module_names, *PACKAGES, "ray", "llama_index"}
    providers = packages_distributions()
    imported = {canonicalize_name(each) for name in foreign for each in providers[name]}
    grammars = {name for name in ranges if name.startswith("tree-sitter-")}
    indirect = {"llama-index-core", "onnxscript", "transformers"}
    assert set(ranges) == imported | grammars | indirect


def test_every_lower_bound_is_the_version_that_is_run(pytestconfig, ranges):
    lowest = pins(pytestconfig.rootpath / "tests" / "versions" / "lowest.txt")
    for name, allowed in ranges.items():
        [bound] = [each.version for each in allowed if each.operator in (">=", "~=", "==")]
        assert lowest.get(name, "0") in SpecifierSet(f"=={bound}"), f"{name}: run `make pin-lowest`"


@pytest.fixture(scope="module")
def wheel(pytestconfig, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    python("-m", "build", "--no-isolation", "--outdir", folder, pytestconfig.rootpath)
    return next(folder.glob("*.whl"))


def test_the_wheel_leaves_namespaces_open(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    tops = {name.split("/")[0] for name in names if "dist-info" not in name}
    assert tops == {"p3fusion", "p3fusion_chroma", "p3fusion_cli", "llama_index"}
    inits = [name for name in names if name.startswith("llama_index") and "__init__" in name]
    assert {name.count("/") for name in inits} == {3}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_ingests_and_answers(
    source, wheel, small_embedder, pytestconfig, tmp_path
):
    root, site, tree = pytestconfig.rootpath, tmp_path / "site", tmp_path / "tree"
    if source == "git" and not (root / ".git").exists():
        pytest.skip("this is not a git checkout")
    package = wheel if source == "wheel" else f"git+{root.as_uri()}"
    python("-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", site, package)
    tree.mkdir()
    (tree / "mail.py").write_text("def send(to):\n    smtp.sendmail(SENDER, to)\n")
    (tree / "sort.go").write_text("package sort\n\nfunc Quick(items []int) {}\n")

    outside = {"cwd": tree, "env": os.environ | {"PYTHONPATH": str(site)}}
    where = f"import importlib.util as u; print(*(u.find_spec(n).origin for n in {PACKAGES}))"
    assert python("-c", where, **outside).count(str(site)) == len(PACKAGES)
    command = site / "bin" / "p3fusion"
    python(command, "ingest", "--pair", "small", **outside)
    answer = json.loads(python(command, "query", "deliver an email", "--json", **outside))
    assert answer["results"][0]["path"] == "mail.py"
