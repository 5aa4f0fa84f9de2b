"""The functions that a save calls to rebuild objects.

Saves refer to them by name, and must open in every later release. So their names and arguments never change.
"""

from __future__ import annotations

import abc
import contextlib
import functools
import importlib
import importlib.util
import marshal
import os
import sys
import types
from typing import Any


def module(name: str, submodules: list[str]) -> types.ModuleType:
    found = importlib.import_module(name)
    for submodule in submodules:
        with contextlib.suppress(Exception):  # a package can put anything in sys.modules
            importlib.import_module(submodule)
    return found


def attribute(module_name: str, name: str) -> object:
    return getattr(importlib.import_module(module_name), name)


def _require_this_python(magic: bytes) -> None:
    if magic != importlib.util.MAGIC_NUMBER:
        raise ValueError("it was defined under another version of Python")


def code(magic: bytes, data: bytes) -> object:
    _require_this_python(magic)
    return marshal.loads(data)


def cell() -> types.CellType:
    return types.CellType()


def function(body: types.CodeType, names: dict[str, Any], closure: tuple[types.CellType, ...] | None) -> types.FunctionType:
    return types.FunctionType(body, names, None, None, closure)


def set_attributes(target: object, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(target, name, value)


def update_dict(target: object, attributes: dict[str, Any]) -> None:
    vars(target).update(attributes)


def empty_class(magic: bytes, metaclass: type[type], name: str, bases: tuple[type, ...], attributes: dict[str, Any]) -> type:
    """Makes a class without running its metaclass, or the hooks that cells gave its bases. What they did is in the save."""
    _require_this_python(magic)
    hooks = {
        base: vars(base)["__init_subclass__"]
        for first in bases
        for base in first.__mro__
        if base.__module__ == "__main__" and "__init_subclass__" in vars(base)
    }
    try:
        for base in hooks:
            type.__delattr__(base, "__init_subclass__")
        maker: Any = abc.ABCMeta if issubclass(metaclass, abc.ABCMeta) else type
        made: type = maker.__new__(metaclass, name, bases, attributes)
        return made
    finally:
        for base, hook in hooks.items():
            set_class_attribute(base, "__init_subclass__", hook)


def set_class_attribute(target: type, name: str, value: object) -> None:
    type.__setattr__(target, name, value)


def ignore_state(target: object, state: object) -> None:
    """Takes a state whose items did their work while they were read."""


def register_subclasses(target: abc.ABCMeta, subclasses: list[type]) -> None:
    for subclass in subclasses:
        target.register(subclass)


def descriptor(owner: type, name: str) -> object:
    return vars(owner)[name]


def new(base: Any, kind: type, *arguments: object) -> object:
    """Makes an instance as its base would, without the class's own constructor."""
    return base.__new__(kind, *arguments)


def call(target: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> object:
    return target(*arguments, **keywords)


def cached_function(wrapped: Any, parameters: dict[str, Any]) -> object:
    return functools.lru_cache(**parameters)(wrapped)


def closed_file(name: object, mode: str) -> object:
    with open(os.devnull, mode.replace("x", "w")) as file:
        buffer: Any = getattr(file, "buffer", file)
        getattr(buffer, "raw", buffer).name = name
    return file


def array(source: Any, offset: int, shape: tuple[int, ...], dtype: Any, order: str, writeable: bool) -> object:
    made = importlib.import_module("numpy").empty(shape, dtype, order)
    source.read_into(offset, memoryview(made.ravel("K").view("u1")))
    made.flags.writeable = writeable
    return made


def array_view(kind: Any, root: Any, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], dtype: Any, writeable: bool) -> object:
    ndarray = importlib.import_module("numpy").ndarray
    was_writeable = root.flags.writeable
    if writeable:  # the root can have become read-only after the view was taken
        root.flags.writeable = True
    made = ndarray.__new__(kind, shape, dtype, root.ravel("K").view("u1"), offset, strides)
    if kind is not ndarray:
        made.__array_finalize__(root)
    made.flags.writeable = writeable
    root.flags.writeable = was_writeable
    return made


def arrow_buffer(source: Any, offset: int, size: int) -> object:
    if (offset, size) not in source.buffers:
        made = importlib.import_module("pyarrow").allocate_buffer(size)
        source.read_into(offset, memoryview(made).cast("B"))
        source.buffers[offset, size] = made
    return source.buffers[offset, size]


def polars_frame(source: Any, name: str, is_series: bool) -> object:
    with open(os.path.join(source.directory, name), "rb") as file:
        frame = importlib.import_module("polars").read_ipc_stream(file, rechunk=False)
    return frame.to_series() if is_series else frame


def link_blocks(manager: Any, state: tuple[Any, list[list[Any]]]) -> None:
    """Tells pandas again which blocks share their values, so that a write to one copies it first."""
    own_state, groups = state
    if own_state is not None:
        manager.__setstate__(own_state)
    for block, group in zip(manager.blocks, groups):
        if group:
            block.refs = group[0]
            block.refs.add_reference(block)
        else:
            group.append(block.refs)


def link_index(index: Any, group: list[Any]) -> None:
    """Is link_blocks for an index."""
    if group:
        index._references = group[0]
        index._references.add_index_reference(index)
    elif index._references is not None:
        group.append(index._references)


def set_random_state(module_name: str, setter: str, state: object) -> None:
    getattr(sys.modules.get(module_name) or importlib.import_module(module_name), setter)(state)
