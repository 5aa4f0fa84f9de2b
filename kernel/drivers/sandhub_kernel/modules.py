"""Finds the variables in modules that a save must hold, since importing those modules again would not bring them back."""

from __future__ import annotations

import ast
import contextlib
import sys
import types
from collections.abc import Iterator
from typing import Any

from . import magics, rebuild
from .reducing import Call

_CONTAINERS = (dict, list, set)
_PLAIN = (type(None), bool, int, float, complex, str, bytes)
# A save has these in another form, or they belong to the interpreter.
_NEVER_ASSIGNED = frozenset(("sys.path", "sys.meta_path", "sys.path_hooks", "sys.modules", "os.environ"))


def _loaded() -> Iterator[tuple[str, types.ModuleType, bool]]:
    """Yields each module's name, the module, and whether it is the user's own and not a library."""
    for name, module in list(sys.modules.items()):
        if isinstance(module, types.ModuleType) and name not in ("__main__", "__mp_main__") and not name.startswith("sandhub_kernel"):
            path = str(vars(module).get("__file__") or sys.base_prefix + "/lib")
            yield name, module, "-packages/" not in path and not path.startswith(sys.base_prefix + "/lib")


def shared_variables() -> dict[int, str]:
    """Returns the persistent ids of the containers in the user's own modules, and of the sentinels in any module."""
    found: dict[int, str] = {}
    for module_name, module, is_own in _loaded():
        for name, value in list(vars(module).items()):
            if (type(value) is object or (is_own and type(value) in _CONTAINERS)) and str(name).isidentifier() and not name.startswith("__"):
                found.setdefault(id(value), f"module:{module_name}:{name}:{type(value).__name__}")
    return found


def contents(namespace: dict[str, Any], sources: list[str]) -> Iterator[tuple[str, object]]:
    """Yields the name of each thing to save, and what puts it back when it is read. sources are those of the cells."""
    for name, module, is_own in _loaded():
        if is_own and (variables := _changeable(module)):
            yield f"the variables of {name}", Call(rebuild.set_attributes, module, variables)
    for path in sorted({path for source in sources for path in _assigned_paths(source)}):
        owner = _find_owner(namespace, path[:-1])
        name = path[-1]
        if owner is not None and name in vars(owner) and f"{owner.__name__}.{name}" not in _NEVER_ASSIGNED:
            yield ".".join(path), Call(rebuild.set_attributes, owner, {name: vars(owner)[name]})


def _changeable(module: types.ModuleType) -> dict[str, object]:
    """Returns the variables that a module's functions declare as global, and its containers of plain data."""
    declared: set[str] = set()
    with contextlib.suppress(OSError, SyntaxError, ValueError), open(str(module.__file__), "rb") as file:
        source = file.read()
        if b"global" in source:
            declared = {name for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Global) for name in node.names}
    variables = {name: value for name, value in list(vars(module).items()) if isinstance(name, str) and not name.startswith("__")}
    return {name: value for name, value in variables.items() if name in declared or (type(value) in _CONTAINERS and _is_plain(value))}


def _is_plain(container: object) -> bool:
    """Returns whether a copy of a container would do, since nothing in it has an identity that its module could rely on."""
    pending: list[Any] = [container]
    seen: set[int] = set()
    while pending:
        item = pending.pop()
        if type(item) in _PLAIN or id(item) in seen:
            continue
        if type(item) not in (*_CONTAINERS, tuple):
            return False
        seen.add(id(item))
        pending.extend(item)
        if type(item) is dict:
            pending.extend(item.values())
    return True


def _assigned_paths(source: str) -> Iterator[tuple[str, ...]]:
    """Yields the parts of each dotted name that a cell assigns to."""
    try:
        tree = magics.parse_own(source, "<cell>")
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # the cell did not run
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            parts: list[str] = []
            while isinstance(node, ast.Attribute):
                parts.append(node.attr)
                node = node.value
            if isinstance(node, ast.Name):
                yield (node.id, *reversed(parts))


def _find_owner(namespace: dict[str, Any], path: tuple[str, ...]) -> Any:
    """Returns the module, or the class from a module, that a dotted name stands for. It runs none of the user's code."""
    owner = None
    for part in path:
        owner = namespace.get(part, sys.modules.get(part)) if owner is None else vars(owner).get(part)
        if not issubclass(type(owner), (types.ModuleType, type)):
            return None
    home = owner.__name__ if isinstance(owner, types.ModuleType) else owner.__module__
    return owner if home != "__main__" and home in sys.modules else None
