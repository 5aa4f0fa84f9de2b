"""Saves the kernel's state for a snapshot, and leaves the kernel as it was.

A copy of the interpreter does the work, so nothing that saving a variable does can reach the original.
If a library would hang in a copy, the interpreter does the work itself.
"""

from __future__ import annotations

import contextlib
import gc
import json
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from . import ending, heap, saving, threads

Message = dict[str, Any]


def capture(namespace: dict[str, Any], directory: str, room: int) -> Message:
    """Returns the message that ends the request."""
    try:
        heap.flush_files()  # the snapshot's files then have all that cells have written
        lost = ending.unnamed_threads(namespace) + ending.unnamed_children(namespace)
        descriptors = ending.bare_descriptors()

        def write() -> Message:
            return saving.save_running(namespace, directory, room, lost, descriptors)

        if threads.would_hang_in_copy():
            with _settings_kept():
                return write()
        return _in_copy(write)
    except BaseException as error:
        return saving.failure(error)


@contextlib.contextmanager
def _settings_kept() -> Iterator[None]:
    recursion_limit = sys.getrecursionlimit()
    umask = os.umask(0o022)
    os.umask(umask)
    collects = gc.isenabled()
    timer = signal.setitimer(signal.ITIMER_REAL, 0)
    handler = signal.getsignal(signal.SIGALRM)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        with warnings.catch_warnings():
            yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, signal.SIG_DFL if handler is None else handler)
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        sys.setrecursionlimit(recursion_limit)
        os.umask(umask)
        if collects:
            gc.enable()


def _in_copy(write: Callable[[], Message]) -> Message:
    random = getattr(sys.modules.get("random"), "_inst", None)
    state = random and random.getstate()
    reader, writer = os.pipe()
    with open(reader, "rb") as answers, open(writer, "wb") as answer:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the copy needs no other thread
            pid = os.fork()
        if pid == 0:
            try:
                if random:
                    random.setstate(state)  # Python reseeds it in a child
                _detach(writer)
                answer.write(json.dumps(write()).encode() + b"\n")
                answer.flush()
            finally:
                os._exit(0)
        answer.close()
        line = answers.readline()
    with contextlib.suppress(ChildProcessError):  # a cell may ignore SIGCHLD
        os.waitpid(pid, 0)
    if not line:
        raise RuntimeError("the copy of the interpreter ended while it saved")
    message: Message = json.loads(line)
    return message


def _detach(kept: int) -> None:
    """Cuts a copy off from the original's files, pipes and sockets, and makes it the first to go if memory runs out."""
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")
    null = os.open(os.devnull, os.O_RDWR)
    for fd in set(map(int, os.listdir("/proc/self/fd"))) - {kept, null}:
        with contextlib.suppress(OSError):  # the listing's own descriptor is closed by now
            os.dup2(null, fd, os.get_inheritable(fd))
    os.close(null)
