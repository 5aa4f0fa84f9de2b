"""Decides whether a copy of the interpreter would be a true one.

A fork copies memory. It does not copy threads, children or locks on files, and it shares file positions,
connections and shared memory with the original. Some of that can be repaired in the copy. The rest is refused.
"""

from __future__ import annotations

import contextlib
import os
import signal
import sys
from functools import partial

from . import descriptors, heap, threads
from .refusal import RefusalError, Repair


def plan_copy(for_rollback: bool, own_fds: set[int], own_children: list[int]) -> list[Repair]:
    """Prepares this process for a fork, and returns what the copy must repair. It raises RefusalError if that is not enough.

    A copy for a rollback takes over once the original has gone. Any other copy runs beside the original.
    """
    _check_children(own_children)
    repairs = threads.plan_copy()
    repairs += descriptors.plan_copy(for_rollback, own_fds)
    repairs += _plan_shared_memory()
    for timer in (signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF):
        remaining, interval = signal.getitimer(timer)
        if remaining:
            repairs.append(partial(signal.setitimer, timer, remaining, interval))
    return repairs


def _children() -> dict[int, str]:
    """Maps the id of each child process, including one that has not been waited for, to its name."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return {}
    found = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", errors="replace") as file:
            name, _, fields = file.read().partition("(")[2].rpartition(")")
            if int(fields.split()[1]) == os.getpid():
                found[int(pid)] = name
    return found


def _check_children(own: list[int]) -> None:
    """Refuses a child that the user's code can still wait for. A copy would be told that it had exited with 0."""
    tracker = getattr(sys.modules.get("multiprocessing.resource_tracker"), "_resource_tracker", None)
    abandoned = getattr(sys.modules.get("subprocess"), "_active", None) or []
    harmless = {*own, getattr(tracker, "_pid", 0), *(process.pid for process in abandoned)}
    if not _children().keys() - harmless:
        return
    for process in heap.instances("subprocess.Popen", "multiprocessing.popen_fork.Popen"):
        with contextlib.suppress(AttributeError, TypeError):  # it never started
            process.poll()  # one that has exited keeps its exit code from now on
    for pid, name in _children().items():
        if pid not in harmless:
            raise RefusalError(
                f"the kernel has a child process ({name}, pid {pid}) that a copy could not wait for; "
                'wait for it or end it first, or start it with exec and "detach": true'
            )


def _plan_shared_memory() -> list[Repair]:
    """Deals with shared memory that has no file. Its content is part of the kernel's state, and a copy would share it."""
    if "mmap" not in sys.modules and "_multiprocessing" not in sys.modules:
        return []
    with open("/proc/self/maps", errors="replace") as maps:
        regions = [line for line in maps if " rw-s " in line and line.endswith(" (deleted)\n") and "ffi" not in line]
    if any("/sem." not in line and ":sem." not in line for line in regions):
        raise RefusalError(
            "the kernel holds shared memory (an anonymous mmap, or a Value or an Array of multiprocessing), "
            "which is not copied; close it first, or start afresh with kernel_restart"
        )
    return [_plan_semaphore(*(int(address, 16) for address in line.split()[0].split("-"))) for line in regions]


def _plan_semaphore(start: int, end: int) -> Repair:
    """Gives a copy a semaphore of its own, with the present value. The locks and queues of multiprocessing are made of these."""
    import ctypes
    import mmap

    content = ctypes.string_at(start, end - start)

    def replace() -> None:
        fixed = 0x10  # MAP_FIXED
        fd = ctypes.CDLL(None).memfd_create(b"sem.copy", 0)  # not every Python has it in os
        os.write(fd, content)
        access = mmap.PROT_READ | mmap.PROT_WRITE
        ctypes.CDLL(None).mmap(ctypes.c_void_p(start), ctypes.c_size_t(len(content)), access, mmap.MAP_SHARED | fixed, fd, ctypes.c_long(0))
        os.close(fd)

    return replace
