"""Gives a new kernel the state of a save. saving.py describes the records."""

from __future__ import annotations

import contextlib
import gc
import linecache
import os
import pickle
import sys
import time
from collections.abc import Callable
from typing import Any

from . import compiler, ipython, rebuild, settings, streams
from .savefile import Reader

Send = Callable[[dict[str, Any]], None]


def restore(namespace: dict[str, Any], directory: str, skip: list[str], send: Send) -> None:
    """Fills the namespace, without the variables in skip. It tells the hub of its progress, and then of the outcome."""
    gc.disable()  # nothing that is read becomes garbage
    settings.silence_warnings()
    try:
        lost = _Restorer(namespace, directory, send).restore(skip)
        outcome: dict[str, Any] = {"status": "ok", "lost": lost}
    except Exception as error:
        outcome = {"error": {"name": "MemoryError" if isinstance(error, MemoryError) else type(error).__name__, "message": ""}}
    settings.end_silence()
    gc.enable()
    streams.flush()
    send({"type": "restoring", **outcome})


class _Restorer:
    def __init__(self, namespace: dict[str, Any], directory: str, send: Send) -> None:
        self._namespace = namespace
        self._send = send
        self._name = ""
        self._reported_at = 0.0
        self._reader = Reader(directory, self._report_progress)
        # Maps the number of each record that has been read to its shared objects.
        self._shared: dict[int, list[object]] = {}

    def _report_progress(self, at_once: bool = False) -> None:
        """Names the variable, so that the hub can leave it out if it ends this process."""
        if at_once or time.monotonic() > self._reported_at + 1:
            self._reported_at = time.monotonic()
            self._send({"type": "restoring", "name": self._name})

    def restore(self, skip: list[str]) -> list[str]:
        start_directory = os.getcwd()
        lost = _restore_process(self._reader.index["process"])
        records = dict(enumerate(self._reader.index["records"]))
        waiting = {number: record for number, record in records.items() if record["name"] not in skip}
        sys.path.append(start_directory)  # a cell may have imported from there before it changed directory
        # Rebuilding an object can run a cell's code, which may need a variable that comes later.
        while waiting:
            failed = {number: record for number, record in waiting.items() if not self._load(number, record)}
            if len(failed) == len(waiting):
                break
            waiting = failed
        del sys.path[-1 - sys.path[::-1].index(start_directory)]
        self._reader.close()
        _block_descriptors(self._reader.index["process"].get("descriptors", []))
        return lost + [record["name"] for record in waiting.values() if record["reported"]]

    def _load(self, number: int, record: dict[str, Any]) -> bool:
        self._name = record["name"]
        self._report_progress(at_once=True)
        self._reader.seek(record["offset"])
        find = self._find

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, name: str) -> object:
                return find(name)

        unpickler = Unpickler(self._reader)
        try:
            value = unpickler.load()
            self._shared[number] = unpickler.load()
        except MemoryError:
            raise
        except BaseException:  # the user's __setstate__ can raise anything
            return False
        if record["variable"]:
            self._namespace[record["name"]] = value
        return True

    def _find(self, name: str) -> object:
        if name == "namespace":
            return self._namespace
        if name == "reader":
            return self._reader
        if name.startswith("module:"):
            return rebuild.module_variable(*name.split(":")[1:])
        record, place = name.split(":")
        return self._shared[int(record)][int(place)]


def _block_descriptors(numbers: list[int]) -> None:
    """Makes the number of a lost descriptor fail, instead of reaching whatever is opened next."""
    unusable = os.open("/", os.O_PATH)
    for fd in numbers:
        if not os.path.lexists(f"/proc/self/fd/{fd}"):
            os.dup2(unusable, fd, inheritable=False)
    if unusable not in numbers:
        os.close(unusable)


def _restore_process(process: dict[str, Any]) -> list[str]:
    """Restores what belongs to the process and not to a variable, and returns what of it is lost."""
    for name, value in process["environment"].items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    for at, entry in process["path"]:
        if entry not in sys.path:
            sys.path.insert(at, entry)
    for name, lines in process["cells"].items():
        linecache.cache[name] = (sum(map(len, lines)), None, lines, name)
    if process["ipython_extensions"] is not None and ipython.load_if_installed():
        for extension in process["ipython_extensions"]:
            with contextlib.suppress(Exception):  # its magics then say that they are unknown
                ipython.shell.extension_manager.load_extension(extension)
    os.umask(process["umask"])
    sys.setrecursionlimit(process["recursion_limit"])
    compiler.future_flags = process["future_flags"]
    try:
        os.chdir(process["directory"] and rebuild.path_in_tree(process["directory"]))
    except OSError:
        return ["working directory"]
    return []
