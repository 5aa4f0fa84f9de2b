"""Saves the kernel's state.

Each variable gets a record of its own, so one that cannot be saved costs nothing else. A record is two
pickles: the value, and a list of the objects in it that something else refers to. Later records name those
by their place in that list, so shared references stay shared.
"""

from __future__ import annotations

import contextlib
import gc
import itertools
import linecache
import os
import pickle
import signal
import sys
import time
import types
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from . import compiler, ending, environment, heap, ipython, modules, rebuild, settings
from .arrays import ArrayReducer
from .reducing import Call, Reduced, Reducer, is_self_contained
from .savefile import Writer, lacks_room

_PROTOCOL = 5
# The hub allows a minute. After _HURRY_SECONDS, a variable gets a second at most.
_HURRY_SECONDS = 40
_LAST_SECOND = 50
_STALL_SECONDS = 10
_RECURSION_LIMIT = 10_000
_ATOMS = frozenset((type(None), bool, int, float, complex))
_SHORT_TEXT = 1024
_INTERPRETERS_OWN = frozenset((
    "__builtins__", "__name__", "__doc__", "__package__", "__loader__", "__spec__", "__warningregistry__",
    "__annotations__", "__annotate__", "__conditional_annotations__",
))  # fmt: skip


class NoRoomError(Exception):
    """The hub knows this name."""


def failure(error: BaseException) -> dict[str, Any]:
    return {"type": "done", "error": {"name": type(error).__name__, "message": str(error)[:500]}}


def save(namespace: dict[str, Any], directory: str, room: int) -> dict[str, Any]:
    """Writes a save just before the process ends, and returns the message that ends the request."""
    try:
        return {"type": "done", "lost": _save(namespace, directory, room)}
    except BaseException as error:
        return failure(error)


def save_running(namespace: dict[str, Any], directory: str, room: int, lost: list[str], descriptors: list[int]) -> dict[str, Any]:
    """Is save, but ends no thread and closes no file. It leaves out no variable for lack of room, but fails."""
    try:
        process = {**_describe_process(), "descriptors": descriptors}
        watchdog = _prepare()
        writer = Writer(directory, room)
        lost = lost + _write(namespace, writer, process, watchdog)
        return failure(NoRoomError()) if writer.lacked_room else {"type": "done", "lost": lost}
    except BaseException as error:
        return failure(NoRoomError() if lacks_room(error) else error)


def _prepare() -> _Watchdog:
    sys.setrecursionlimit(_RECURSION_LIMIT)
    settings.silence_warnings()
    gc.disable()
    return _Watchdog()


def _save(namespace: dict[str, Any], directory: str, room: int) -> list[str]:
    process = _describe_process()
    watchdog = _prepare()
    lost: list[str] = []
    with watchdog.attempt(lambda: 0):
        lost += ending.end_threads(namespace) + ending.unnamed_children(namespace)
        process["descriptors"] = ending.bare_descriptors()
        heap.flush_files()
    try:
        return lost + _write(namespace, Writer(directory, room), process, watchdog)
    finally:
        with watchdog.attempt(lambda: 0):
            ending.close_archives()


def _write(namespace: dict[str, Any], writer: Writer, process: dict[str, Any], watchdog: _Watchdog) -> list[str]:
    saver = _Saver(namespace, writer)
    records: list[dict[str, Any]] = []
    lost = ["the state inside modules"]
    in_modules: list[tuple[str, object, bool]] = []
    with watchdog.attempt(lambda: 0):
        sources = ["".join(lines) for lines in process["cells"].values()]
        in_modules += ((name, value, False) for name, value in itertools.chain(modules.contents(namespace, sources), settings.contents(sources)))
        lost = []
    for name, value, is_variable in itertools.chain(_contents(namespace), in_modules, saver.module_contents()):
        offset = None
        if not watchdog.is_over():
            with watchdog.attempt(saver.progress):
                saver.write(value)
                watchdog.finish()
                offset = saver.commit(len(records))
        reported = name != "_" and not name.startswith("the state of ")
        if offset is not None:
            records.append({"name": name, "offset": offset, "variable": is_variable, "reported": reported})
            continue
        writer.undo()
        if reported:
            lost.append(name)
    writer.finish({"process": process, "records": records})
    return lost


def _contents(namespace: dict[str, Any]) -> Iterator[tuple[str, object, bool]]:
    """Yields each thing to save: its name, its value, and whether it is a variable."""
    names = [name for name in list(namespace) if isinstance(name, str) and name not in _INTERPRETERS_OWN and not ipython.is_own_name(name, namespace.get(name))]
    for name in sorted(names, key=lambda name: (name == "_", _rank(namespace.get(name)))):
        if name in namespace:  # a thread may have deleted it
            yield name, namespace[name], True
    for module, getter, setter in (("random", "getstate", "setstate"), ("numpy.random", "get_state", "set_state")):
        if hasattr(sys.modules.get(module), getter):
            yield f"the state of {module}", Call(rebuild.set_random_state, module, setter, getattr(sys.modules[module], getter)()), False


def _rank(value: object) -> int:
    """Modules come first, since rebuilding an object can run code that uses them. What needs a cell's code comes last,
    so that data which it shares does not depend on a record that another Python cannot read."""
    kind = type(value)
    if issubclass(kind, types.ModuleType):
        return 0
    return 2 if issubclass(kind, (type, types.FunctionType)) or kind.__module__ == "__main__" else 1


def _describe_process() -> dict[str, Any]:
    before = environment.initial_environment
    try:
        directory = environment.portable_path(os.getcwd())
    except OSError:  # it has been removed
        directory = ""
    return {
        "directory": directory,
        "environment": {name: os.environ.get(name) for name in {*before, *os.environ} if os.environ.get(name) != before.get(name)},
        "path": [
            (at, os.fspath(entry)) for at, entry in enumerate(sys.path) if entry not in environment.initial_path and isinstance(entry, (str, os.PathLike))
        ],
        "ipython_extensions": sorted(ipython.shell.extension_manager.loaded) if ipython.shell else None,
        "umask": os.umask(0o022),
        "recursion_limit": sys.getrecursionlimit(),
        "future_flags": compiler.future_flags,
        "cells": {name: entry[2] for name, entry in list(linecache.cache.items()) if name.startswith("<cell ") and len(entry) == 4},
    }


class _Watchdog:
    """Interrupts an attempt that makes no progress, and every attempt once time is short."""

    def __init__(self) -> None:
        self._began = time.monotonic()
        self._progress: Callable[[], int] | None = None
        self._last_progress = 0
        self._stalled_seconds = 0
        signal.signal(signal.SIGALRM, self._tick)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGALRM})

    def is_over(self) -> bool:
        return time.monotonic() - self._began > _LAST_SECOND

    @contextlib.contextmanager
    def attempt(self, progress: Callable[[], int]) -> Iterator[None]:
        """Runs a block, and swallows any exception from it."""
        self._stalled_seconds = 0
        self._progress = progress
        signal.setitimer(signal.ITIMER_REAL, 1, 1)
        try:
            yield
        except BaseException:  # the user's __reduce__ can raise anything
            pass
        finally:
            self.finish()

    def finish(self) -> None:
        """Lets the rest of the block run without interruption."""
        self._progress = None

    def _tick(self, *_: object) -> None:
        if self._progress is None:
            return
        progress = self._progress()
        self._stalled_seconds = self._stalled_seconds + 1 if progress == self._last_progress else 0
        self._last_progress = progress
        if self._stalled_seconds >= _STALL_SECONDS or time.monotonic() - self._began > _HURRY_SECONDS:
            raise KeyboardInterrupt


class _Saver:
    """Writes the records of one save."""

    def __init__(self, namespace: dict[str, Any], writer: Writer) -> None:
        self._writer = writer
        self._reducers = (ArrayReducer(writer).reduce, Reducer().reduce)
        # Maps the id of each object that needs no saving to its persistent id. _kept keeps those ids in use.
        self._known: dict[int, object] = {id(namespace): "namespace", id(writer): "reader"}
        self._module_variables = modules.shared_variables()
        self._reached: dict[str, Any] = {}
        self._kept: list[list[object]] = []
        self._shared: list[object] = []

    def progress(self) -> int:
        return self._writer.chunks_written

    def module_contents(self) -> Iterator[tuple[str, object, bool]]:
        """Yields, as _contents does, the content of each container in a module that the records so far refer to."""
        done: set[str] = set()
        while pending := self._reached.keys() - done:
            done.add(persistent_id := min(pending))
            container = self._reached[persistent_id]
            if type(container) is not object:
                yield ".".join(persistent_id.split(":")[1:3]), Call(rebuild.refill, container, container.copy()), False

    def write(self, value: object) -> None:
        seen: list[object] = []
        known = self._known.get
        in_module = self._module_variables.get
        reached = self._reached
        reducers = self._reducers

        class Pickler(pickle.Pickler):
            def persistent_id(self, item: Any) -> object:
                kind = type(item)
                if kind in _ATOMS or ((kind is str or kind is bytes) and len(item) < _SHORT_TEXT):
                    return None
                if variable := in_module(id(item)):
                    reached[variable] = item
                    return variable
                found = known(id(item))
                if found is None:
                    seen.append(item)
                return found

            def reducer_override(self, item: object) -> Reduced:
                for reduce in reducers:
                    if (reduced := reduce(item)) is not NotImplemented:
                        return reduced
                return NotImplemented

        pickler = Pickler(self._writer, _PROTOCOL)
        try:
            pickler.dump(value)
            self._shared = _select_shared(seen)
            pickler.dump(self._shared)
        finally:
            seen.clear()

    def commit(self, record: int) -> int:
        """Lets later records refer to the objects of the one just written, and returns its offset."""
        self._kept.append(self._shared)
        for place, item in enumerate(self._shared):
            self._known[id(item)] = f"{record}:{place}"
        return self._writer.commit()


def _reference_counts(items: list[object]) -> list[int]:
    return [sys.getrefcount(item) for item in items]


def _select_shared(seen: list[object]) -> list[object]:
    """Returns the objects that a later record could reach too.

    An object with a single owner is reached only through that owner. Leaving those out keeps a list of
    millions of objects cheap. What can be imported is left out too, so that no record needs another for it.
    """
    in_one_list = _reference_counts([object()])[0]
    single_owner = in_one_list + 2  # the owner, and the pickler's memo
    counts = _reference_counts(seen)
    shared = {id(item): item for item, count in zip(seen, counts) if count > single_owner or weakref.getweakrefcount(item)}
    return [item for item in shared.values() if not is_self_contained(item)]
