import ast

import pytest

FORBIDDEN = {
    "p3fusion": ("chromadb", "click", "llama_index", "p3fusion_chroma", "p3fusion_cli", "rich"),
    "p3fusion/fusion": (
        "p3fusion.embedding.embedder",
        "p3fusion.embedding.encoders",
        "p3fusion.index",
        "torch",
    ),
    "p3fusion/embedding": ("p3fusion.index", "p3fusion.ranking", "p3fusion.source"),
    "p3fusion/source": (
        "p3fusion.embedding.embedder",
        "p3fusion.embedding.encoders",
        "p3fusion.index",
    ),
    "plugins": ("click", "p3fusion_cli"),
    "plugins/p3fusion_chroma": ("llama_index",),
    "cli": ("chromadb", "llama_index"),
}


def imported(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize(("folder", "forbidden"), FORBIDDEN.items())
def test_imports_point_one_way(pytestconfig, folder, forbidden):
    files = list((pytestconfig.rootpath / folder).rglob("*.py"))
    prefixes = tuple(f"{name}." for name in forbidden)
    assert files
    assert [(f.name, n) for f in files for n in imported(f) if f"{n}.".startswith(prefixes)] == []
