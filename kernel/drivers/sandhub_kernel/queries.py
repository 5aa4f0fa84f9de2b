"""Answers queries about the namespace. They run no user code, except what is needed to describe an object."""

from __future__ import annotations

import builtins
import codeop
import contextlib
import inspect as objects
import re
import reprlib
import warnings
from typing import Any

from . import ipython, magics
from .channel import shorten

Namespace = dict[str, Any]

_DOTTED = re.compile(r"(?<![\w.])(?:[^\W\d]\w*\.)*\w*\Z")
_MISSING = object()
_MAX_ITEMS = 2000
_short_repr = reprlib.Repr()
_short_repr.maxstring = 120
_short_repr.maxother = 120


def variables(namespace: Namespace, *_: object) -> object:
    names = sorted(
        name
        for name, value in namespace.items()
        if isinstance(name, str) and name[:1] != "_" and not (objects.ismodule(value) or ipython.is_own_name(name, value))
    )
    return {"variables": [_variable(name, namespace[name]) for name in names[:_MAX_ITEMS]], "truncated": len(names) > _MAX_ITEMS}


def _variable(name: str, value: Any) -> dict[str, str]:
    try:
        if objects.isroutine(value):
            summary = name + str(objects.signature(value))
        elif hasattr(type(value), "shape") and value.shape:
            summary = f"shape {tuple(value.shape)}" + (f", {value.dtype}" if hasattr(type(value), "dtype") else "")
        else:
            summary = _short_repr.repr(value)
            if type(value) in (list, tuple, dict, set) and "..." in summary:
                summary = f"{len(value)} items: {summary}"
    except Exception:
        summary = ""
    return {"name": name[:200], "type": type(value).__name__[:200], "summary": " ".join(summary.split())[:200]}


def _look_up(namespace: Namespace, path: list[str]) -> object:
    value = namespace.get(path[0], vars(builtins).get(path[0], _MISSING))
    try:
        for name in path[1:]:
            value = _MISSING if value is _MISSING else getattr(value, name)
    except Exception:
        return _MISSING
    return value


def _name_before(code: str, cursor: int) -> list[str] | None:
    found = _DOTTED.search(code[max(0, cursor - 500) : cursor])
    return found[0].split(".") if found else None


def complete(namespace: Namespace, code: str, cursor: int) -> object:
    from . import completing

    return completing.complete(namespace, code, cursor)


def inspect(namespace: Namespace, code: str, cursor: int) -> object:
    end = cursor + len(re.split(r"\W", code[cursor : cursor + 200])[0])
    for at in (end, code.rfind("(", 0, cursor)):  # the name at the cursor, or else the call around it
        path = _name_before(code, at) if at > 0 else None
        if path and (value := _look_up(namespace, path)) is not _MISSING:
            return {"text": shorten(_describe(".".join(path), value), 20_000)}
    return {"text": ""}


def _describe(name: str, value: Any) -> str:
    heading = f"{name}: {type(value).__name__}"
    if callable(value):
        with contextlib.suppress(Exception):
            heading = name + str(objects.signature(value))
    elif not objects.ismodule(value):
        heading += " = " + _variable(name, value)["summary"]
    return f"{heading}\n\n{objects.getdoc(value) or ''}".rstrip()


def unfinished(_: Namespace, code: str, __: int) -> bool:
    """Returns whether code needs more lines. As at Python's prompt, an indented block continues until a blank line."""
    code = code.removesuffix("\n")
    last = code.rpartition("\n")[2]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            tree = magics.parse(code, "<prompt>")
        except ipython.UsageError:
            return False
        except (SyntaxError, ValueError):
            try:
                return codeop.compile_command(code, "<prompt>", "exec") is None
            except (SyntaxError, ValueError, OverflowError):
                return False
    return bool(tree.body and _is_block(tree.body[-1]) and last.strip() and last[0].isspace())


def _is_block(statement: object) -> bool:
    return hasattr(statement, "body") or hasattr(statement, "cases")
