"""Tells pickle how to save what it otherwise cannot, above all the functions and classes that cells define."""

from __future__ import annotations

import _abc  # type: ignore[import-not-found]
import abc
import enum
import functools
import importlib.util
import io
import marshal
import pickle
import sys
import types
import typing
import weakref
from typing import Any

from . import heap, rebuild
from .instances import InstanceReducer

# What __reduce__ returns, or NotImplemented to leave an object to pickle.
Reduced = Any

_MAGIC = importlib.util.MAGIC_NUMBER
_CACHED_FUNCTION = type(functools.lru_cache(len))
_FUNCTION_ATTRIBUTES = ("__name__", "__qualname__", "__module__", "__doc__", "__defaults__", "__kwdefaults__", "__type_params__", "__dict__")
# A class needs these when it is made.
_CLASS_BASICS = ("__module__", "__slots__", "__orig_bases__", "__type_params__")
_METHOD_TYPES = (types.FunctionType, staticmethod, classmethod, property)
# Objects in these modules are compared by identity, or are the interpreter's own.
_MODULES_WITH_SINGLETONS = ("dataclasses", "typing", "functools", "enum", "os", "random", "numpy.random.mtrand", "matplotlib")
_MODULES_OF_VALUES = ("datetime", "zoneinfo", "decimal", "fractions", "pathlib", "pathlib._local", "re", "uuid")
_OWN_OBJECTS = {"sys": ("stdin", "stdout", "stderr"), "builtins": ("input", "display", "exit", "print")}


class Call:
    """Stands for a call that is made when the save is read."""

    def __init__(self, function: Any, *arguments: object) -> None:
        self._reduced = (function, arguments)

    def __reduce__(self) -> Reduced:
        return self._reduced


def with_state(function: Any, arguments: tuple[Any, ...], setter: Any, state: object) -> Reduced:
    """Returns a reduction whose state is set afterwards, so that it can refer to the object itself."""
    return function, arguments, state, None, None, setter


def _is_importable(item: Any) -> bool:
    if type(item) is types.FunctionType and item.__globals__.get("__name__") == "__main__":  # a cell may have put it in a module
        return False
    name = getattr(item, "__module__", None)
    found: object = sys.modules.get(name) if isinstance(name, str) and name != "__main__" else None
    for part in getattr(item, "__qualname__", getattr(item, "__name__", "")).split("."):
        found = getattr(found, part, None)
    return found is item


def is_self_contained(item: object) -> bool:
    """Returns whether an object can be saved twice, and still come back as one, or as two that nothing tells apart."""
    kind = type(item)
    if issubclass(kind, type) or kind in (types.FunctionType, types.BuiltinFunctionType):
        return _is_importable(item) or kind is types.BuiltinFunctionType
    if issubclass(kind, enum.Enum):
        return _is_importable(kind)
    if kind.__module__ in _MODULES_OF_VALUES:
        return True
    is_dtype = kind.__module__.startswith("numpy") and "dtype" in kind.__name__.lower()
    return issubclass(kind, types.ModuleType) or kind is types.CodeType or is_dtype or (kind is tuple and _holds_only_atoms(item))


def _holds_only_atoms(items: Any) -> bool:
    return len(items) < 100 and all(item is None or type(item) in (str, int, float, bool) for item in items)


class Reducer:
    def __init__(self) -> None:
        self._singletons = {id(getattr(sys.modules[module], name)): (module, name) for module, names in _OWN_OBJECTS.items() for name in names}
        for module in _MODULES_WITH_SINGLETONS:
            for name, value in getattr(sys.modules.get(module), "__dict__", {}).items():
                if type(value) is object or (type(value).__module__ == module and not isinstance(value, type)):
                    self._singletons[id(value)] = (module, name)
        self._type_names = {id(value): name for name, value in vars(types).items() if isinstance(value, type)}
        self._instances = InstanceReducer()
        self._connection = heap.loaded_class("multiprocessing.connection.Connection")

    def reduce(self, item: Any) -> Reduced:
        kind = type(item)
        if id(item) in self._singletons:
            return rebuild.attribute, self._singletons[id(item)]
        if kind is Call:
            return NotImplemented
        if kind in _BY_TYPE:
            return _BY_TYPE[kind](item)
        if issubclass(kind, type):
            return self._reduce_class(item)
        if issubclass(kind, types.ModuleType):
            return _reduce_module(item)
        if issubclass(kind, enum.Enum) and not _is_importable(kind):
            return _reduce_member(item)
        if issubclass(kind, BaseException) and isinstance(kind.__init__, types.FunctionType) and kind.__reduce__ is BaseException.__reduce__:
            return with_state(rebuild.new, (kind, kind, *item.args), rebuild.update_dict, vars(item))  # its constructor need not take its args
        if kind is self._connection:
            raise pickle.PicklingError("a connection would come back as the number of some other descriptor")
        return self._instances.reduce(item)

    def _reduce_class(self, item: type) -> Reduced:
        if _is_importable(item):
            return NotImplemented
        if id(item) in self._type_names:
            return rebuild.attribute, ("types", self._type_names[id(item)])
        if not item.__flags__ & (1 << 9):  # Python code did not make it, so no copy can be made
            return NotImplemented
        attributes = dict(vars(item))
        basics = {name: attributes.pop(name) for name in _CLASS_BASICS if name in attributes}
        basics["__qualname__"] = item.__qualname__
        steps = [
            Call(rebuild.set_class_attribute, item, name, value)
            # Methods come first, since an attribute can be an instance of the class.
            for name, value in sorted(attributes.items(), key=lambda pair: not isinstance(pair[1], _METHOD_TYPES))
            if name != "_abc_impl" and not _is_made_with_class(value, item)
        ]
        if isinstance(item, abc.ABCMeta):
            registered = [reference() for reference in _abc._get_dump(item)[0]]
            steps.append(Call(rebuild.register_subclasses, item, registered))
        return with_state(rebuild.empty_class, (_MAGIC, type(item), item.__name__, item.__bases__, basics), rebuild.ignore_state, steps)


def _is_made_with_class(value: object, owner: type) -> bool:
    return isinstance(value, (types.GetSetDescriptorType, types.MemberDescriptorType)) and value.__objclass__ is owner


def _reduce_module(module: types.ModuleType) -> Reduced:
    name = module.__name__
    if sys.modules.get(name) is not module:
        raise pickle.PicklingError(f"the module {name} cannot be imported by its name")
    submodules = [other for other in list(sys.modules) if other.startswith(name + ".") and not other.endswith(".__main__")]
    return rebuild.module, (name, submodules)


def _reduce_function(function: types.FunctionType) -> Reduced:
    if _is_importable(function):
        return NotImplemented
    names: object = function.__globals__
    module = sys.modules.get(function.__globals__.get("__name__", ""))
    if module is not None and vars(module) is names:
        names = Call(vars, module)
    attributes = {name: getattr(function, name) for name in _FUNCTION_ATTRIBUTES if hasattr(function, name)}
    annotations = "__annotate__" if getattr(function, "__annotate__", None) else "__annotations__"
    attributes[annotations] = getattr(function, annotations)
    return with_state(rebuild.function, (function.__code__, names, function.__closure__), rebuild.set_attributes, attributes)


def _reduce_cell(cell: types.CellType) -> Reduced:
    try:
        return with_state(rebuild.cell, (), rebuild.set_attributes, {"cell_contents": cell.cell_contents})
    except ValueError:  # it is empty
        return rebuild.cell, ()


def _reduce_member(member: Any) -> Reduced:
    base = member._member_type_
    arguments = base.__getnewargs__(member) if hasattr(base, "__getnewargs__") else ()
    return with_state(rebuild.new, (base, type(member), *arguments), rebuild.update_dict, vars(member))


def _reduce_cached_function(cached: Any) -> Reduced:
    if _is_importable(cached):
        return NotImplemented
    return rebuild.cached_function, (cached.__wrapped__, cached.cache_parameters())


def _reduce_type_variable(variable: Any) -> Reduced:
    if _is_importable(variable):
        return NotImplemented
    options = {name: getattr(variable, f"__{name}__") for name in ("bound", "covariant", "contravariant") if hasattr(variable, f"__{name}__")}
    return rebuild.call, (type(variable), (variable.__name__, *getattr(variable, "__constraints__", ())), options)


def _reduce_new_type(new_type: Any) -> Reduced:
    if _is_importable(new_type):
        return NotImplemented
    return with_state(type(new_type), (new_type.__name__, new_type.__supertype__), rebuild.update_dict, vars(new_type))


def _reduce_file(file: Any) -> Reduced:
    """Saves what a with statement leaves behind. An open file is lost."""
    return (rebuild.closed_file, (file.name, file.mode)) if file.closed else NotImplemented


_BY_TYPE: dict[object, Any] = {
    types.FunctionType: _reduce_function,
    types.CellType: _reduce_cell,
    types.CodeType: lambda code: (rebuild.code, (_MAGIC, marshal.dumps(code))),
    types.MethodType: lambda method: (types.MethodType, (method.__func__, method.__self__)),
    types.MappingProxyType: lambda proxy: (types.MappingProxyType, (dict(proxy),)),
    types.GetSetDescriptorType: lambda descriptor: (rebuild.descriptor, (descriptor.__objclass__, descriptor.__name__)),
    staticmethod: lambda method: (staticmethod, (method.__func__,)),
    classmethod: lambda method: (classmethod, (method.__func__,)),
    property: lambda item: (property, (item.fget, item.fset, item.fdel, item.__doc__)),
    functools.cached_property: lambda item: with_state(type(item), (item.func,), rebuild.update_dict, {"attrname": item.attrname}),
    _CACHED_FUNCTION: _reduce_cached_function,
    typing.ForwardRef: lambda reference: (type(reference), (reference.__forward_arg__,)),
    weakref.WeakKeyDictionary: lambda weak: (type(weak), (), None, None, iter(list(weak.items()))),
    weakref.WeakValueDictionary: lambda weak: (type(weak), (), None, None, iter(list(weak.items()))),
    getattr(typing, "NewType", None): _reduce_new_type,
    **{getattr(typing, name, None): _reduce_type_variable for name in ("TypeVar", "ParamSpec", "TypeVarTuple")},
    **dict.fromkeys((io.TextIOWrapper, io.BufferedReader, io.BufferedWriter, io.BufferedRandom), _reduce_file),
}
