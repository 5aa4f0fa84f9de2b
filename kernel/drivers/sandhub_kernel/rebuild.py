"""The functions that a save calls to rebuild objects.

Saves refer to them by name, and must open in every later release. So their names and arguments never change.
"""

from __future__ import annotations

import abc
import builtins
import contextlib
import functools
import importlib
import importlib.util
import marshal
import os
import pickle
import sys
import types
import warnings
from typing import Any

from . import environment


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


def instance(base: Any, kind: type, arguments: tuple[Any, ...], early_attributes: dict[str, Any] | None) -> object:
    made = base.__new__(kind)
    if base is not object:
        base.__init__(made, *arguments)
    for name, value in (early_attributes or {}).items():
        with contextlib.suppress(AttributeError):  # a property has its name
            object.__setattr__(made, name, value)
    return made


def fill_instance(target: Any, state: tuple[Any, dict[str, Any] | None, list[tuple[type, str, object]], Any]) -> None:
    base, attributes, slots, content = state
    if attributes is not None:
        object.__setattr__(target, "__dict__", attributes)
    for owner, name, value in slots:
        vars(owner)[name].__set__(target, value)
    if issubclass(base, dict):
        for key, value in content:
            base.__setitem__(target, key, value)
    elif base is set:
        set.update(target, content)
    elif content:
        base.extend(target, content)


def module_variable(module_name: str, name: str, kind_name: str) -> Any:
    """Returns a module's own dict, list, set or sentinel, so that its functions and the cells still share it."""
    owner = importlib.import_module(module_name)
    kind = vars(builtins)[kind_name]
    if type(vars(owner).get(name)) is not kind:  # a cell had put it there
        setattr(owner, name, kind())
    return vars(owner)[name]


def refill(target: Any, content: Any) -> None:
    target.clear()
    if isinstance(target, list):
        target.extend(content)
    else:
        target.update(content)


def call(target: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> object:
    return target(*arguments, **keywords)


def call_method(target: object, name: str, *arguments: object) -> object:
    return getattr(target, name)(*arguments)


def call_and_set(target: Any, arguments: tuple[Any, ...], attributes: dict[str, Any]) -> object:
    made = target(*arguments)
    set_attributes(made, attributes)
    return made


def path_in_tree(path: str) -> str:
    return os.path.join(environment.initial_directory, path)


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


def object_array(source: Any, chunks: list[tuple[int, int]], shape: tuple[int, ...], order: str, writeable: bool) -> object:
    made = importlib.import_module("numpy").empty(shape, object, order)
    flat = made.ravel("K")
    filled = 0
    for offset, size in chunks:
        encoded = bytearray(size)
        source.read_into(offset, memoryview(encoded))
        items = pickle.loads(encoded)
        flat[filled : filled + len(items)] = items
        filled += len(items)
    made.flags.writeable = writeable
    return made


def object_view(root: Any, start: int, shape: tuple[int, ...], strides: tuple[int, ...], writeable: bool) -> object:
    return importlib.import_module("numpy.lib.stride_tricks").as_strided(root.ravel("K")[start:], shape, strides, writeable=writeable)


def array_view(kind: Any, root: Any, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], dtype: Any, writeable: bool) -> object:
    numpy = importlib.import_module("numpy")
    ndarray = numpy.ndarray
    if not isinstance(root, ndarray):
        root = numpy.frombuffer(root, "u1")
    was_writeable = root.flags.writeable
    if writeable:  # the root can have become read-only after the view was taken
        root.flags.writeable = True
    made = ndarray.__new__(kind, shape, dtype, numpy.asarray(root).ravel("K").view("u1"), offset, strides)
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


def set_warning_filters(filters: list[Any]) -> None:
    warnings.resetwarnings()
    vars(warnings)["filters"].extend(filters)
