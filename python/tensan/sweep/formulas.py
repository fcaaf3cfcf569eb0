"""Evaluates the size formulas in docstrings, such as `1 + 2 * kl + ku` or `MAX(1, n)`."""

from __future__ import annotations

import ast
import functools
import types
from collections.abc import Mapping

_FUNCTIONS = {"min": min, "max": max, "abs": abs}
_GLOBALS: dict[str, object] = {"__builtins__": {}, **_FUNCTIONS}
_LONGEST = 200

# Docstrings are someone else's text, so nothing but arithmetic is evaluated.
_ALLOWED = (ast.Expression, ast.BinOp, ast.UnaryOp, ast.Call, ast.Name, ast.Load, ast.Constant)
_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.USub)


def _is_arithmetic(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return isinstance(node.func, ast.Name) and node.func.id in _FUNCTIONS
    if isinstance(node, ast.Constant):
        return isinstance(node.value, int)
    return isinstance(node, _ALLOWED + _OPERATORS)


def parse(text: str) -> str | None:
    """The formula in Python's syntax and in lower case, or None if the text is not one."""
    formula = text.strip().lower().replace("//", "/").replace("/", "//")
    try:
        tree = ast.parse(formula, mode="eval") if len(formula) <= _LONGEST else None
    except (SyntaxError, ValueError):
        return None
    return formula if tree and all(map(_is_arithmetic, ast.walk(tree))) else None


@functools.lru_cache(maxsize=1 << 16)
def _compiled(formula: str) -> types.CodeType:
    code: types.CodeType = compile(formula, "<formula>", "eval")
    return code


def symbols(formula: str) -> list[str]:
    return [name for name in _compiled(formula).co_names if name not in _FUNCTIONS]


def evaluate(formula: str, values: Mapping[str, int]) -> int | None:
    """None if a symbol has no value, or the arithmetic fails."""
    if formula in values:
        return values[formula]
    try:
        return int(eval(_compiled(formula), _GLOBALS, values))
    except (NameError, TypeError, ArithmeticError):
        return None
