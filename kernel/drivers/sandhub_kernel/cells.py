"""Compiles and runs a cell."""

from __future__ import annotations

import _ast
import linecache
import sys

from . import environment

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

    from .channel import Message
    from .driver import Driver

_AWAIT = _ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
_COROUTINE = 0x80
_ANNOTATIONS = 0x1000000
_PLAIN = (int, float, str, bool, bytes, list, tuple, dict, set)
_MAX_TEXT = 100_000
_future = 0  # what earlier cells have imported from __future__


def filename(count: int) -> str:
    return f"<cell {count}>"


def parse(source: str, name: str) -> _ast.Module:
    tree: Any = compile(source, name, "exec", _ast.PyCF_ONLY_AST | _AWAIT, dont_inherit=True)
    return tree  # type: ignore[no-any-return]


def run(driver: Driver, source: str, count: int) -> Message:
    name = filename(count)
    lines = source.replace("\r\n", "\n").split("\n")
    linecache.cache[name] = (len(source), None, [line + "\n" for line in lines], name)
    if "import" in source:
        environment.notice_new_modules()
    outcome = {"status": "ok"}
    value = None
    try:
        value = evaluate(source, name, driver.namespace)
        if value is not None:
            driver.namespace["_"] = value
            if type(value) in _PLAIN:
                outcome["value"] = shorten(repr(value))
            else:
                from . import display

                outcome["value"] = display.show_result(driver, value)
    finally:
        if "matplotlib.pyplot" in sys.modules:
            from . import plots

            plots.show_figures()
    return outcome


def _compile(source: str, name: str) -> list[CodeType]:
    """Returns the code of the statements, and then that of the last one if it is an expression."""
    global _future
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
        from . import magics

        tree = magics.parse(source, name)
    last = tree.body[-1] if tree.body else None
    codes = []
    if isinstance(last, _ast.Expr) and not _silenced(last, source):
        del tree.body[-1]
        codes.append(compile(_ast.Expression(last.value), name, "eval", _AWAIT, dont_inherit=True))
    if tree.body:
        codes.insert(0, compile(tree, name, "exec", _AWAIT | _future, dont_inherit=True))
        _future |= codes[0].co_flags & _ANNOTATIONS
    return codes


def _silenced(statement: _ast.stmt, source: str) -> bool:
    line = "".join(source.split("\n")[(statement.end_lineno or 1) - 1 :][:1])
    return line.encode(errors="replace")[statement.end_col_offset :].lstrip().startswith(b";")


def evaluate(source: str, name: str, namespace: dict[str, Any]) -> object:
    """Runs source, and returns the value of its last statement if that is an expression."""
    codes, value = _compile(source, name), None
    if codes and (codes[0].co_flags | codes[-1].co_flags) & _COROUTINE:
        # Importing asyncio first lets its hook import this module, which must not be half made by then.
        __import__("asyncio")
        from . import awaiting

        return awaiting.evaluate(codes, namespace)
    for code in codes:
        value = eval(code, namespace)
    return value


def shorten(text: str, limit: int = _MAX_TEXT) -> str:
    if len(text) <= limit:
        return text
    head, tail = text[: limit // 2], text[-limit // 4 :]
    cut = len(text[len(head) : -len(tail)].encode(errors="replace"))
    return f"{head}\n[... {cut} bytes cut ...]\n{tail}"
