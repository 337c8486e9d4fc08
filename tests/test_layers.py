"""Imports point down the table in docs/architecture.md, and no two files import each other."""

import ast
import graphlib
import importlib.util
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "binojax"
LAYERS = "cli report study io series autodiff deconvolution model exchange maxent backend"


def imports(statements):
    """Those at a file's top. A result's one-line methods import what they need when used."""
    for node in statements:
        if isinstance(node, ast.If):
            yield from imports(node.body)
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("binojax"):
            is_package = importlib.util.find_spec(node.module).submodule_search_locations
            yield from (
                f"{node.module}.{one.name}" if is_package else node.module for one in node.names
            )


GRAPH = {
    ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts): set(
        imports(ast.parse(file.read_text()).body)
    )
    for file in PACKAGE.rglob("*.py")
    if file.stem != "__main__"
}


def depth(module):
    layers, part = LAYERS.split(), module.split(".")[1]
    return layers.index(part) if part in layers else len(layers)


def test_imports_point_down():
    upward = [(one, other) for one in GRAPH for other in GRAPH[one] if depth(other) < depth(one)]
    assert len(GRAPH) > 100 and upward == []


def test_no_files_import_each_other():
    assert list(graphlib.TopologicalSorter(GRAPH).static_order())
