"""Compiles and evaluates the source of a cell."""

from __future__ import annotations

import _ast
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType
    from typing import Any

    Parser = Callable[[str, str], _ast.Module]

_AWAIT = _ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
_COROUTINE = 0x80
_ANNOTATIONS = 0x1000000
_NEED_A_RUNNING_LOOP = frozenset(("get_running_loop", "all_tasks", "current_task"))
_RUN_A_LOOP = frozenset(("run", "run_until_complete", "run_forever"))
future_flags = 0  # the compiler flags that earlier cells have imported from __future__


def parse(source: str, name: str) -> _ast.Module:
    tree: Any = compile(source, name, "exec", _ast.PyCF_ONLY_AST | _AWAIT, dont_inherit=True)
    return tree  # type: ignore[no-any-return]


def compile_cell(source: str, name: str, parse_magics: Parser) -> list[CodeType]:
    """Compiles source. If the last statement is an expression, it gets its own code object, at the end of the list.

    parse_magics is called only for source that Python rejects.
    """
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
    if extension := sys.modules.get("sandhub_kernel.ipython"):
        extension.show_every_expression_if_asked(tree, source)
    last = tree.body[-1] if tree.body else None
    codes = []
    if isinstance(last, _ast.Expr) and not ends_with_semicolon(last, source):
        del tree.body[-1]
        codes.append(compile(_ast.Expression(last.value), name, "eval", _AWAIT, dont_inherit=True))
    if tree.body:
        codes.insert(0, compile(tree, name, "exec", _AWAIT | future_flags, dont_inherit=True))
        future_flags |= codes[0].co_flags & _ANNOTATIONS
    return codes


def ends_with_semicolon(statement: _ast.stmt, source: str) -> bool:
    line = "".join(source.split("\n")[(statement.end_lineno or 1) - 1 :][:1])
    return line.encode(errors="replace")[statement.end_col_offset :].lstrip().startswith(b";")


def _needs_loop(first: CodeType, last: CodeType) -> bool:
    names = first.co_names + last.co_names
    return bool((first.co_flags | last.co_flags) & _COROUTINE) or (not _NEED_A_RUNNING_LOOP.isdisjoint(names) and _RUN_A_LOOP.isdisjoint(names))


def evaluate(codes: list[CodeType], namespace: dict[str, Any]) -> object:
    """Runs what compile_cell has made, and returns the value of its last statement if that is an expression."""
    if codes and _needs_loop(codes[0], codes[-1]):
        # Import asyncio first. Its import hook uses awaiting, and would otherwise find that module partly initialized.
        __import__("asyncio")
        from . import awaiting

        return awaiting.evaluate(codes, namespace)
    value = None
    for code in codes:
        value = eval(code, namespace)
    return value
