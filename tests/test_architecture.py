"""Imports point one way. Those within functions, and those for type checkers, count too."""

import ast

import pytest

# Each part may import itself and these.
FUSION = {"fusion"}
EMBEDDING = {"embedding"} | FUSION
SOURCE = {"source"}
RANKING = {"ranking"} | SOURCE
TRAINING = {"training"} | EMBEDDING | RANKING
INDEX = {"index"} | TRAINING
DIAGNOSTICS = {"diagnostics"} | INDEX
MAY_IMPORT = {
    "fusion": FUSION,
    "embedding": EMBEDDING,
    "source": SOURCE,
    "ranking": RANKING,
    "training": TRAINING,
    "index": INDEX,
    "watching": {"watching"} | INDEX,
    "diagnostics": DIAGNOSTICS,
}
COMMON = {"arguments", "errors", "lazy"}

NEVER_IMPORTS = {
    "p3fusion": {"chromadb", "click", "llama_index", "p3fusion_chroma", "p3fusion_cli", "rich"},
    "p3fusion/fusion": {"onnxruntime", "tokenizers", "torch"},
    "p3fusion/ranking": {"sqlite3"},
    "plugins": {"click", "p3fusion_cli"},
    "plugins/p3fusion_chroma": {"llama_index"},
    "cli": {"chromadb", "llama_index"},
    "benchmarks": {"click"},
}


def imports(folder):
    """Each file's name, with the parts of each dotted name that it imports."""
    files = list(folder.rglob("*.py"))
    assert files
    for file in files:
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{file} has a relative import"
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((file.name, f"{prefix}{each.name}".split(".")) for each in node.names)


def test_every_part_of_the_core_has_its_place(pytestconfig):
    core = pytestconfig.rootpath / "p3fusion"
    assert {file.parent.name for file in core.glob("*/*.py")} == set(MAY_IMPORT)


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_the_core_imports_only_downwards(pytestconfig, part):
    used = [
        (file, name[1])
        for file, name in imports(pytestconfig.rootpath / "p3fusion" / part)
        if name[0] == "p3fusion"
    ]
    assert [each for each in used if each[1] not in MAY_IMPORT[part] | COMMON] == []


@pytest.mark.parametrize(("folder", "forbidden"), NEVER_IMPORTS.items())
def test_libraries_stay_where_they_belong(pytestconfig, folder, forbidden):
    used = imports(pytestconfig.rootpath / folder)
    assert [(file, name[0]) for file, name in used if name[0] in forbidden] == []
