"""Runs a cell, and reports its value."""

from __future__ import annotations

import linecache
import sys

from . import compiler, environment, streams
from .channel import shorten

TYPE_CHECKING = False
if TYPE_CHECKING:
    import _ast
    from typing import Any

    from .channel import Message

# IPython runs these without their %, unless a variable has the name.
_BARE_MAGICS = frozenset(("pwd", "ls", "who", "whos", "history", "lsmagic"))
_PLAIN_TYPES = (int, float, str, bool, bytes, list, tuple, dict, set)


def filename(count: int) -> str:
    return f"<cell {count}>"


def run(source: str, count: int, namespace: dict[str, Any]) -> Message:
    name = filename(count)
    lines = source.replace("\r\n", "\n").split("\n")
    linecache.cache[name] = (len(source), None, [line + "\n" for line in lines], name)
    if "import" in source:
        environment.refresh_import_caches()
    streams.repair()
    if awaiting := sys.modules.get("sandhub_kernel.awaiting"):
        awaiting.current_loop()  # asyncio.run leaves the thread without a loop
    if "get_ipython" in source:
        from . import ipython

        ipython.load_if_installed()
    if source.strip() in _BARE_MAGICS and source.strip() not in namespace:
        source = "%" + source.strip()
    outcome = {"status": "ok"}
    value = None
    if extension := sys.modules.get("sandhub_kernel.ipython"):
        extension.before_cell(source, count)
    try:
        value = compiler.evaluate(source, name, namespace, _parse_magics)
        if value is not None:
            namespace["_"] = value
            if type(value) in _PLAIN_TYPES and "sandhub_kernel.shell" not in sys.modules:
                outcome["value"] = shorten(repr(value))
            else:
                from . import display

                if (text := display.show_result(value)) is not None:
                    outcome["value"] = text
    finally:
        if plots := sys.modules.get("sandhub_kernel.plots"):  # pyplot loads it as its backend
            plots.show_figures()
        if extension := sys.modules.get("sandhub_kernel.ipython"):
            extension.after_cell(source, count, value, sys.exc_info()[1])
    return outcome


def _parse_magics(source: str, name: str) -> _ast.Module:
    from . import magics

    return magics.parse(source, name)
