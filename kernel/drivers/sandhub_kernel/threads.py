"""Checks the threads of the interpreter before a copy, which has only the main one."""

from __future__ import annotations

import bisect
import os
import sys
import time
from functools import partial
from types import FrameType
from typing import Any

from .refusal import RefusalError, Repair

# How long a thread may take to finish, or to become idle.
_SETTLE_SECONDS = 0.25
_NATIVE_SETTLE_SECONDS = 2.0
# This only redraws a progress bar.
_DISPENSABLE = ("tqdm._monitor.TMonitor",)
# These libraries have handlers for fork, which start their threads again in a copy.
_FORK_SAFE_LIBRARIES = ("openblas", "libarrow", "libomp", "libiomp", "libblis")
_FORK_SAFE_NAMES = ("jemalloc",)
_SYSTEM_LIBRARIES = ("libc.", "libc-", "libpthread", "libstdc++", "libgcc", "ld-", "libm.", "python")
_STACK_BYTES = 32 << 10
_known_fork_safe: set[int] = set()


def plan_copy() -> list[Repair]:
    """Returns the repairs for idle thread pools. It raises RefusalError for a thread that a copy would miss."""
    if len(os.listdir("/proc/self/task")) == 1:
        return []
    pools = _await_idle_pools()
    _check_all_native()
    return [partial(_forget_workers, pool) for pool in pools]


def would_hang_in_copy() -> bool:
    """Returns whether a library has threads that it would wait for in a copy."""
    try:
        _check_all_native()
    except (RefusalError, OSError):
        return True
    return False


def _check_all_native() -> None:
    threading = sys.modules.get("threading")
    python_threads = {thread.native_id for thread in threading.enumerate()} if threading else set()
    for thread in map(int, os.listdir("/proc/self/task")):
        if thread != os.getpid() and thread not in python_threads and thread not in _known_fork_safe:
            _check_native(thread)
            _known_fork_safe.add(thread)


def _await_idle_pools() -> set[Any]:
    deadline = time.monotonic() + _SETTLE_SECONDS
    while True:
        time.sleep(0.001)  # a worker that has been handed work gets the interpreter, and shows it
        try:
            return _idle_pools()
        except RefusalError:
            if time.monotonic() > deadline:
                raise


def _idle_pools() -> set[Any]:
    threading = sys.modules.get("threading")
    threads = {thread.ident: thread for thread in threading.enumerate()} if threading else {}
    own = sys._getframe()
    pools = set()
    for ident, frame in sys._current_frames().items():
        thread = threads.get(ident)
        if frame is own or f"{type(thread).__module__}.{type(thread).__name__}" in _DISPENSABLE:
            continue
        if not _is_idle_worker(frame):
            name = getattr(thread, "name", "without a name")
            raise RefusalError(
                f"the kernel is running the thread {name!r}, which a copy would not have; let it finish or stop it first, and close any pool that it belongs to"
            )
        pools.add(frame.f_locals["executor_reference"]())
    return pools - {None}


def _is_idle_worker(frame: FrameType) -> bool:
    if frame.f_code.co_name != "_worker" or frame.f_globals.get("__name__") != "concurrent.futures.thread":
        return False
    return "work_item" not in frame.f_locals and bool(frame.f_locals["work_queue"].empty())


def _forget_workers(pool: Any) -> None:
    """Makes a ThreadPoolExecutor start new threads when it next gets work."""
    pool._threads = set()
    pool._work_queue = type(pool._work_queue)()
    pool._idle_semaphore = type(pool._idle_semaphore)(0)


def _check_native(thread: int) -> None:
    try:
        with open(f"/proc/self/task/{thread}/comm", errors="replace") as file:
            name = file.read().strip()
        libraries = [] if name.startswith(_FORK_SAFE_NAMES) else _libraries_on_stack(thread)
    except (FileNotFoundError, ProcessLookupError):  # it has just ended
        return
    if name.startswith(_FORK_SAFE_NAMES) or any(safe in library for library in libraries for safe in _FORK_SAFE_LIBRARIES):
        return
    owner = next((library for library in libraries if not library.startswith(_SYSTEM_LIBRARIES)), "a library")
    if os.path.exists(f"/proc/self/task/{thread}"):
        raise RefusalError(
            f"{owner.partition('.')[0].strip('_')} is running threads of its own ({name}), and would hang in a copy; "
            "use that library in another kernel, or start afresh with kernel_restart"
        )


def _libraries_on_stack(thread: int) -> list[str]:
    """Returns the files whose code a waiting thread's stack points into. Linux does not record who started a thread."""
    stack_pointer = _await_stack_pointer(thread)
    code: list[tuple[int, int, str]] = []
    stack_end = stack_pointer
    with open("/proc/self/maps", errors="replace") as maps:
        for line in maps:
            fields = line.split(maxsplit=5)
            start, end = (int(address, 16) for address in fields[0].split("-"))
            if start <= stack_pointer < end:
                stack_end = min(end, stack_pointer + _STACK_BYTES)
            if "x" in fields[1] and len(fields) == 6:
                code.append((start, end, os.path.basename(fields[5].strip())))
    with open("/proc/self/mem", "rb", buffering=0) as memory:
        stack = os.pread(memory.fileno(), stack_end - stack_pointer, stack_pointer)
    starts = [start for start, _, _ in code]
    libraries = []
    for word in memoryview(stack).cast("Q"):
        start, end, library = code[bisect.bisect(starts, word) - 1]
        if start <= word < end:
            libraries.append(library)
    return libraries


def _await_stack_pointer(thread: int) -> int:
    """Returns 0 for a thread that keeps running. A pool's threads spin for a moment after their work."""
    deadline = time.monotonic() + _NATIVE_SETTLE_SECONDS
    while time.monotonic() < deadline:
        with open(f"/proc/self/task/{thread}/syscall") as file:
            fields = file.read().split()
        if len(fields) >= 3:
            return int(fields[-2], 16)
        time.sleep(0.002)
    return 0
