"""Imports flow one way, down the table in docs/architecture.md, and never in a circle."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "olssim"
PAGE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
TABLE = PAGE.partition("\n## ")[0]
ROWS = [re.findall(r"`(\w+)(?:/|\.py)`", cell) for cell in re.findall(r"^\| (`.*?) \|", TABLE, re.MULTILINE)]
RANKS = {part: rank for rank, row in enumerate(ROWS) for part in row}
MODULES = {
    tuple(name for name in path.relative_to(PACKAGE).with_suffix("").parts if name != "__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imported_modules(path):
    """Wherever the import stands, in a function or for type checking too. The package's own names, but for
    its version, come from api.py."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for package, *rest in (name.split(".") for name in names):
            if package == "olssim" and rest != ["__version__"]:
                yield (tuple(rest) if tuple(rest) in MODULES else tuple(rest[:-1])) or ("api",)


IMPORTS = {module: set(imported_modules(path)) for module, path in MODULES.items()}


def test_the_table_lists_every_part():
    assert set(RANKS) == {module[0] for module in MODULES if module} - {"__main__"}


def test_imports_come_from_the_rows_above():
    against = [
        (module, other)
        for module, imported in IMPORTS.items()
        for other in imported
        if module and module[0] in RANKS and other[0] != module[0] and RANKS[other[0]] >= RANKS[module[0]]
    ]
    assert not against


def test_no_modules_import_each_other_in_a_circle():
    assert set(TopologicalSorter(IMPORTS).static_order()) == set(MODULES)  # or it raises, naming the circle


@pytest.mark.parametrize("depth", range(2, max(map(len, MODULES))))
def test_no_sub_packages_import_each_other_in_a_circle(depth):
    """All that lies in a sub-package counts as one module."""
    graph = {module[:depth]: set() for module in MODULES}
    for module, imported in IMPORTS.items():
        graph[module[:depth]] |= {other[:depth] for other in imported} - {module[:depth]}
    assert set(TopologicalSorter(graph).static_order()) == set(graph)
