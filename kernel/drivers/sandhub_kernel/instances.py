"""Saves ordinary instances as they are. pickle would rebuild them through their own __new__, __setitem__ or extend, which can change or lose data."""

from __future__ import annotations

import collections
import copyreg
import types
from typing import Any

from . import rebuild

_HEAP_TYPE = 1 << 9
_IMMUTABLE_TYPE = 1 << 8
_BASES = (collections.OrderedDict, collections.defaultdict, collections.deque, dict, list, set, object)
_OWN_PICKLING = ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__getnewargs__", "__getnewargs_ex__")
_ATOMS = (type(None), bool, int, float, str, bytes)


class InstanceReducer:
    def __init__(self) -> None:
        # Maps the id of each class to the class, its built-in base or None, and its slots.
        self._layouts: dict[int, tuple[type, Any, list[Any]]] = {}

    def reduce(self, item: Any) -> Any:
        kind = type(item)
        if id(kind) not in self._layouts:
            slots = [
                value for owner in kind.__mro__ if "__slots__" in vars(owner) for value in vars(owner).values() if isinstance(value, types.MemberDescriptorType)
            ]
            self._layouts[id(kind)] = (kind, _plain_base(item), slots)
        _, base, slots = self._layouts[id(kind)]
        if base is None:
            return NotImplemented
        attributes = object.__getattribute__(item, "__dict__") if kind.__dictoffset__ else None
        filled = [(slot.__objclass__, slot.__name__, slot.__get__(item)) for slot in slots if _is_filled(slot, item)]
        early = None
        if isinstance(kind.__hash__, types.FunctionType):  # it may be put in a set while its own attributes are being read
            early = {name: value for name, value in [*(attributes or {}).items(), *(slot[1:] for slot in filled)] if type(value) in _ATOMS}
        arguments = (base, kind, _base_arguments(base, item), early)
        return rebuild.instance, arguments, (base, attributes, filled, _content(base, item)), None, None, rebuild.fill_instance


def _is_filled(slot: Any, item: object) -> bool:
    try:
        slot.__get__(item)
    except AttributeError:
        return False
    return True


def _plain_base(item: object) -> Any:
    """Returns the built-in class beneath one that is written in Python, and that does not say how to pickle it. Otherwise it returns None."""
    kind = type(item)
    base = next(owner for owner in kind.__mro__ if owner in _BASES)
    for owner in kind.__mro__:
        if owner in base.__mro__ or owner is collections.Counter:
            continue
        is_native = owner.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) != _HEAP_TYPE or isinstance(vars(owner).get("__new__"), types.BuiltinFunctionType)
        if is_native or any(name in vars(owner) for name in _OWN_PICKLING):
            return None
    if kind is base or kind in copyreg.dispatch_table:
        return None
    try:
        object.__reduce_ex__(item, 2)  # it refuses an object with fields in C
    except TypeError:
        return None
    except Exception:  # its __getattr__ has been asked for a hook
        pass
    return base


def _base_arguments(base: type, item: Any) -> tuple[object, ...]:
    if base is collections.defaultdict:
        return (item.default_factory,)
    return ((), item.maxlen) if base is collections.deque else ()


def _content(base: Any, item: Any) -> object:
    if base is object:
        return None
    return list(base.items(item)) if issubclass(base, dict) else list(base.__iter__(item))
