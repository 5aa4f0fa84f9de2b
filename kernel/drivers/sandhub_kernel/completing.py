"""Completes the code at a cursor: names, attributes, imports, keys and paths. It calls nothing that the code calls."""

from __future__ import annotations

import ast
import builtins
import contextlib
import importlib.machinery
import itertools
import keyword
import os
import pkgutil
import re
import sys
import typing
from collections.abc import Iterable, Mapping
from typing import Any

Namespace = dict[str, Any]

_MISSING = object()
_MAX_ITEMS = 2000
_STRING = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|['"](?P<open>.*)|#.*""")
_IMPORT = re.compile(r"\s*(?:import\s+(?:[\w. ]+,\s*)*|from\s+)((?:\w+\.)*)\w*")
_IMPORT_FROM = re.compile(r"\s*from\s+([\w.]+)\s+import\s+\(?(?:[\w ]+,\s*)*\w*")
_LITERALS: dict[type, type] = {ast.JoinedStr: str, ast.List: list, ast.ListComp: list, ast.Dict: dict, ast.DictComp: dict, ast.Set: set, ast.Tuple: tuple}
# What the commonest methods of built-in types return, since they have no annotations.
_RETURNS = {
    **dict.fromkeys(("strip", "lstrip", "rstrip", "lower", "upper", "title", "replace", "format", "join", "decode", "repr"), str),
    **dict.fromkeys(("split", "rsplit", "splitlines", "sorted"), list),
    "encode": bytes,
}


class _Instance:
    """Stands for a value of which only the class is known."""

    def __init__(self, kind: type) -> None:
        self.kind = kind


def complete(namespace: Namespace, code: str, cursor: int) -> object:
    line = code[:cursor].rpartition("\n")[2][-500:]
    prefix = re.split(r"\W", line)[-1]
    names: Iterable[object] = ()
    with contextlib.suppress(Exception):  # a property or a __dir__ can raise anything
        prefix, names = _candidates(namespace, line, prefix)
    matches = {name for name in names if isinstance(name, str) and name.startswith(prefix) and (prefix or name[:1] not in "_.")}
    return {"matches": sorted(matches)[:_MAX_ITEMS], "start": cursor - len(prefix), "end": cursor, "truncated": len(matches) > _MAX_ITEMS}


def _candidates(namespace: Namespace, line: str, word: str) -> tuple[str, Iterable[object]]:
    """Returns the text that a match replaces, and all that could stand there."""
    strings = list(_STRING.finditer(line))
    if strings and (text := strings[-1]["open"]) is not None:
        before = line[: strings[-1].start()].rstrip()
        if before.endswith("[") and (keys := _keys(_value_before(namespace, before.rstrip("[")))):
            return text, keys
        return os.path.basename(text), _paths(os.path.dirname(text))
    if imported := _IMPORT.fullmatch(line):
        return word, _modules(imported[1].rstrip("."))
    if imported := _IMPORT_FROM.fullmatch(line):
        return word, [*_modules(imported[1]), *_names_in_module(imported[1])]
    before = line[: len(line) - len(word)]
    if not before.endswith("."):
        return word, [*namespace, *vars(builtins), *keyword.kwlist]
    owner = _value_before(namespace, before[:-1])
    return word, () if owner is _MISSING else dir(owner.kind if isinstance(owner, _Instance) else owner)


def _keys(owner: Any) -> list[object]:
    if isinstance(owner, Mapping):
        return list(itertools.islice(owner, 100_000))
    return list(owner._ipython_key_completions_()) if hasattr(type(owner), "_ipython_key_completions_") else []


def _paths(directory: str) -> list[str]:
    with os.scandir(os.path.expanduser(directory) or ".") as entries:
        return [entry.name + "/" * entry.is_dir() for entry in itertools.islice(entries, 100_000)]


def _find_module(name: str) -> importlib.machinery.ModuleSpec | None:
    """Unlike importlib.util.find_spec, it imports no package on the way."""
    spec = None
    for part in name.split("."):
        places = None if spec is None else list(spec.submodule_search_locations or ())
        if (spec := importlib.machinery.PathFinder.find_spec(part, places)) is None:
            break
    return spec


def _modules(package: str) -> list[str]:
    if not package:
        return [*sys.builtin_module_names, *(module.name for module in pkgutil.iter_modules())]
    spec = _find_module(package)
    loaded = [name[len(package) + 1 :].partition(".")[0] for name in sys.modules if name.startswith(package + ".")]
    return loaded + [module.name for module in pkgutil.iter_modules(spec.submodule_search_locations or [] if spec else [])]


def _names_in_module(name: str) -> list[str]:
    """Reads the source of a module that has not been imported."""
    if name in sys.modules or name in sys.builtin_module_names:
        return dir(importlib.import_module(name))
    spec = _find_module(name)
    if spec is None or not (spec.origin or "").endswith(".py"):
        return []
    with open(spec.origin or "", "rb") as file:
        tree = ast.parse(file.read())
    names = []
    for statement in tree.body:
        if isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            names.append(statement.name)
        elif isinstance(statement, ast.ImportFrom):
            names += [alias.asname or alias.name for alias in statement.names if alias.name != "*"]
        elif isinstance(statement, (ast.Assign, ast.AnnAssign)):
            names += [node.id for node in ast.walk(statement) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
    return names


def _value_before(namespace: Namespace, text: str) -> object:
    """Returns the value of the operand that ends a text."""
    for start in range(len(text)):
        if start and (text[start - 1].isalnum() or text[start - 1] in "._)]'\"") or text[start].isspace():
            continue
        with contextlib.suppress(SyntaxError, ValueError):
            node = ast.parse(text[start:], mode="eval").body
            if isinstance(node, (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.Constant, *_LITERALS)) and not _is_bare_tuple(node, text):
                return _value_of(namespace, node)
    return _MISSING


def _is_bare_tuple(node: ast.expr, text: str) -> bool:
    return isinstance(node, ast.Tuple) and not (text.endswith(")") and node.elts[-1].end_col_offset != node.end_col_offset)


def _value_of(namespace: Namespace, node: ast.expr) -> Any:
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.Name):
        return namespace.get(node.id, vars(builtins).get(node.id, _MISSING))
    if isinstance(node, ast.Attribute):
        owner = _value_of(namespace, node.value)
        return getattr(owner.kind if isinstance(owner, _Instance) else owner, node.attr, _MISSING)
    if isinstance(node, ast.Subscript):
        return _item_of(_value_of(namespace, node.value), _value_of(namespace, node.slice))
    if isinstance(node, ast.Call):
        owner = _value_of(namespace, node.func.value) if isinstance(node.func, ast.Attribute) else _MISSING
        return _result_of(_value_of(namespace, node.func), owner)
    return _Instance(_LITERALS[type(node)]) if type(node) in _LITERALS else _MISSING


def _item_of(owner: Any, key: object) -> object:
    """Leaves alone a container that a look-up could change."""
    is_plain = type(owner) in (list, tuple, dict, str) or type(owner).__module__.partition(".")[0] in ("pandas", "numpy", "polars")
    return owner[key] if isinstance(key, (str, int)) and (is_plain or isinstance(owner, Mapping) and key in owner) else _MISSING


def _result_of(function: Any, owner: Any) -> object:
    """Goes by the annotation. A method of pandas or numpy that has none of use most often returns its owner's kind."""
    if isinstance(function, type):
        return _Instance(function)
    own_kind = owner.kind if isinstance(owner, _Instance) else type(owner)
    returned = getattr(function, "__annotations__", {}).get("return")
    if isinstance(returned, str):
        name = re.split(r"[\[ |]", returned)[0]
        returned = _value_of({**vars(sys.modules.get("pandas", builtins)), **getattr(function, "__globals__", {})}, ast.parse(name, mode="eval").body)
    returned = typing.get_origin(returned) or returned
    if isinstance(returned, type):
        return _Instance(returned)
    if not hasattr(function, "__code__") and getattr(function, "__name__", "") in _RETURNS:
        return _Instance(_RETURNS[function.__name__])
    return _Instance(own_kind) if own_kind.__module__.partition(".")[0] in ("pandas", "numpy", "polars", "pathlib") else _MISSING
