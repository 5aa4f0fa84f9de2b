"""Runs a cell, and reports its value."""

from __future__ import annotations

import linecache
import sys

from . import compiler, environment
from .channel import shorten

TYPE_CHECKING = False
if TYPE_CHECKING:
    import _ast
    from typing import Any

    from .channel import Message
    from .display import Publisher

_PLAIN_TYPES = (int, float, str, bool, bytes, list, tuple, dict, set)


def filename(count: int) -> str:
    return f"<cell {count}>"


def run(source: str, count: int, namespace: dict[str, Any], publish: Publisher) -> Message:
    name = filename(count)
    lines = source.replace("\r\n", "\n").split("\n")
    linecache.cache[name] = (len(source), None, [line + "\n" for line in lines], name)
    if "import" in source:
        environment.refresh_import_caches()
    outcome = {"status": "ok"}
    value = None
    try:
        value = compiler.evaluate(source, name, namespace, _parse_magics)
        if value is not None:
            namespace["_"] = value
            if type(value) in _PLAIN_TYPES:
                outcome["value"] = shorten(repr(value))
            else:
                from . import display

                outcome["value"] = display.show_result(value, publish)
    finally:
        if "matplotlib.pyplot" in sys.modules:
            from . import plots

            plots.show_figures()
    return outcome


def _parse_magics(source: str, name: str) -> _ast.Module:
    from . import magics

    return magics.parse(source, name)
