"""Brings the process to rest before a save, and names what ends with it."""

from __future__ import annotations

import contextlib
import os
import stat
import sys
import time
import traceback
from typing import Any

from . import heap

_UNWIND_SECONDS = 0.2
_LAST_ORDINARY_FD = 100


def _working_threads() -> list[int]:
    frames = sys._current_frames().items()
    return [ident for ident, frame in frames if any(step.f_code.co_filename.startswith("<cell ") for step, _ in traceback.walk_stack(frame))]


def unnamed_threads(namespace: dict[str, Any]) -> list[str]:
    """Returns the threads that run a cell's code, and that no variable names."""
    threading = sys.modules.get("threading")
    threads = {thread.ident: thread for thread in threading.enumerate()} if threading else {}
    named = set(map(id, namespace.values()))
    return [f"thread {threads[ident].name}" for ident in _working_threads() if ident in threads and id(threads[ident]) not in named]


def end_threads(namespace: dict[str, Any]) -> list[str]:
    """Ends the threads that run a cell's code, which would change variables between two records. Returns those that no variable names."""
    working = _working_threads()
    if not working:
        return []
    import ctypes

    unnamed = unnamed_threads(namespace)
    for ident in working:
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(ident), ctypes.py_object(SystemExit))
    deadline = time.monotonic() + _UNWIND_SECONDS
    while sys._current_frames().keys() & working and time.monotonic() < deadline:  # one that waits gets the exception when it wakes
        time.sleep(0.002)
    return unnamed


def unnamed_children(namespace: dict[str, Any]) -> list[str]:
    named = set(map(id, namespace.values()))
    children = [child for child in heap.instances("subprocess.Popen") if id(child) not in named and getattr(child, "pid", None) and child.poll() is None]
    return [f"process {child.args if isinstance(child.args, str) else ' '.join(map(str, child.args))}" for child in children]


def bare_descriptors() -> list[int]:
    """Returns the descriptors that no file object holds. A variable may have the number of one."""
    owned = heap.file_descriptors()
    found = []
    for fd in range(3, _LAST_ORDINARY_FD):
        with contextlib.suppress(OSError):
            if not stat.S_ISSOCK(os.fstat(fd).st_mode) and fd not in owned:
                found.append(fd)
    return found


def close_archives() -> None:
    """Without its end, such a file could not be read."""
    for archive in heap.open_archive_writers() + heap.instances("pyarrow.RecordBatchFileWriter", "pyarrow.RecordBatchStreamWriter", "h5py.File"):
        with contextlib.suppress(Exception):
            archive.close()
    heap.flush_files()
