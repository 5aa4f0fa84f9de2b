"""Runs a cell, and reports its value."""

from __future__ import annotations

import linecache
import sys

from . import compiler, environment, history
from .channel import shorten

TYPE_CHECKING = False
if TYPE_CHECKING:
    import _ast
    from typing import Any

    from .channel import Message

# IPython runs these without their %, unless a variable has the name.
_BARE_MAGICS = ("pwd", "cd", "ls", "cat", "cp", "mv", "rm", "rmdir", "mkdir", "env", "pip", "conda", "run", "who", "whos", "history", "lsmagic")
_PLAIN_TYPES = (int, float, str, bool, bytes, list, tuple, dict, set)


def filename(count: int) -> str:
    return f"<cell {count}>"


def run(source: str, count: int, namespace: dict[str, Any], value_data: bool) -> Message:
    name = filename(count)
    lines = source.replace("\r\n", "\n").split("\n")
    linecache.cache[name] = (len(source), None, [line + "\n" for line in lines], name)
    if "import" in source:
        environment.refresh_import_caches()
    if awaiting := sys.modules.get("sandhub_kernel.awaiting"):
        awaiting.ensure_current_loop()
    if "get_ipython" in source:  # perhaps in a function
        from . import ipython

        ipython.load_if_installed()
    if source.lstrip().startswith(_BARE_MAGICS) and _is_bare_magic(source.strip(), namespace):
        source = "%" + source.strip()
    history.count = count
    outcome = {"status": "ok"}
    value = None
    if extension := sys.modules.get("sandhub_kernel.ipython"):
        extension.before_cell(source, count)
    try:
        codes = compiler.compile_cell(source, name, _parse_magics)
        if history.is_needed_by(codes, namespace):
            from . import ipython

            ipython.load_if_installed()
        value = compiler.evaluate(codes, namespace)
        if extension := sys.modules.get("sandhub_kernel.ipython"):
            extension.raise_hidden_failure()
        if value is not None:
            namespace["_"] = value
            history.remember(value)
            if type(value) in _PLAIN_TYPES and "sandhub_kernel.shell" not in sys.modules and not value_data:
                outcome["value"] = shorten(repr(value))
            else:
                from . import display, ipython

                ipython.load_to_show(value)
                if (text := display.show_result(value, value_data)) is not None:
                    outcome["value"] = text
    finally:
        if plots := sys.modules.get("sandhub_kernel.plots"):  # pyplot loads it as its backend
            plots.show_figures()
        if extension := sys.modules.get("sandhub_kernel.ipython"):
            extension.after_cell(source, count, value, sys.exc_info()[1])
    return outcome


def _is_bare_magic(source: str, namespace: dict[str, Any]) -> bool:
    word, _, rest = source.partition(" ")
    return word in _BARE_MAGICS and word not in namespace and "\n" not in rest and not rest.lstrip().startswith(("=", ",", ":"))


def _parse_magics(source: str, name: str) -> _ast.Module:
    from . import magics

    return magics.parse(source, name)
