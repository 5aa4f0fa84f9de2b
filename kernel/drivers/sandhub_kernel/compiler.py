"""Compiles and evaluates the source of a cell."""

from __future__ import annotations

import _ast

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType
    from typing import Any

    Parser = Callable[[str, str], _ast.Module]

_AWAIT = _ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
_COROUTINE = 0x80
_ANNOTATIONS = 0x1000000
future_flags = 0  # the compiler flags that earlier cells have imported from __future__


def parse(source: str, name: str) -> _ast.Module:
    tree: Any = compile(source, name, "exec", _ast.PyCF_ONLY_AST | _AWAIT, dont_inherit=True)
    return tree  # type: ignore[no-any-return]


def _compile(source: str, name: str, parse_magics: Parser) -> list[CodeType]:
    """Compiles source. If the last statement is an expression, it gets its own code object, at the end of the list."""
    global future_flags
    if len(source) < 100 and "=" not in source and source[:1] not in " \t":
        try:  # a short cell is often one expression, which needs no syntax tree
            return [compile(source, name, "eval", _AWAIT, dont_inherit=True)]
        except SyntaxError:
            pass
    try:
        tree: _ast.Module | None = parse(source, name)
    except SyntaxError:
        tree = None
    if tree is None:
        tree = parse_magics(source, name)
    last = tree.body[-1] if tree.body else None
    codes = []
    if isinstance(last, _ast.Expr) and not _ends_with_semicolon(last, source):
        del tree.body[-1]
        codes.append(compile(_ast.Expression(last.value), name, "eval", _AWAIT, dont_inherit=True))
    if tree.body:
        codes.insert(0, compile(tree, name, "exec", _AWAIT | future_flags, dont_inherit=True))
        future_flags |= codes[0].co_flags & _ANNOTATIONS
    return codes


def _ends_with_semicolon(statement: _ast.stmt, source: str) -> bool:
    line = "".join(source.split("\n")[(statement.end_lineno or 1) - 1 :][:1])
    return line.encode(errors="replace")[statement.end_col_offset :].lstrip().startswith(b";")


def evaluate(source: str, name: str, namespace: dict[str, Any], parse_magics: Parser) -> object:
    """Runs source, and returns the value of its last statement if that is an expression.

    parse_magics is called only for source that Python rejects.
    """
    codes = _compile(source, name, parse_magics)
    if codes and (codes[0].co_flags | codes[-1].co_flags) & _COROUTINE:
        # Import asyncio first. Its import hook uses awaiting, and would otherwise find that module partly initialized.
        __import__("asyncio")
        from . import awaiting

        return awaiting.evaluate(codes, namespace)
    value = None
    for code in codes:
        value = eval(code, namespace)
    return value
