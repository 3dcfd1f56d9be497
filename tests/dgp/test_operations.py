"""The graph's operations are a closed set, and the source names them only where mypy checks the spelling."""

import ast
import re
from pathlib import Path
from typing import get_args

import olssim
import olssim.theory.span  # registers "solution"
from olssim.dgp.language.operations import ELEMENTWISE, KeyOp, Op, SymbolOp
from olssim.dgp.sampling.sample import OPERATIONS


def test_each_operation_is_evaluated_in_one_place_or_is_only_a_symbol():
    listed = [*ELEMENTWISE, *OPERATIONS, *get_args(SymbolOp), *get_args(KeyOp)]
    assert sorted(listed) == sorted(get_args(Op))


def test_no_operation_is_looked_for_in_a_written_tuple():
    """mypy passes a misspelling in `node.op in ("a", "b")`, but not in `node.is_one_of("a", "b")`."""
    unchecked = [
        f"{path.name}:{test.lineno}"
        for path in Path(olssim.__file__).parent.rglob("*.py")
        if re.search(r"\bop\b", source := path.read_text(encoding="utf-8"))
        for test in ast.walk(ast.parse(source))
        if isinstance(test, ast.Compare)
        and isinstance(test.comparators[0], ast.Tuple | ast.List | ast.Set)
        and any(getattr(part, "attr", getattr(part, "id", "")) == "op" for part in ast.walk(test.left))
    ]
    assert unchecked == []
