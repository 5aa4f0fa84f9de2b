"""Copies of the interpreter: forks, and the checkpoints of atomic cells."""

from __future__ import annotations

import contextlib
import os
import resource
import signal
import sys
import warnings

from . import holdings, streams
from .channel import Channel
from .refusal import RefusalError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    from .channel import Message

    class Driver(Protocol):
        """The part of the driver that forking uses."""

        channel: Channel
        request: Message
        pid: int
        forks: list[int]
        checkpoint: int

        def run_cell(self) -> None: ...


_RLIMIT_LOCKS = 10  # its value tags a process and its descendants
_OOM_SCORE = "/proc/self/oom_score_adj"
_saved_oom_score = ""


def _copy(driver: Driver, fds: list[int]) -> int | None:
    """Forks, with the first descriptor as the copy's control socket. If that fails or is refused, it tells the hub and returns None."""
    for_rollback = driver.request["op"] == "run"
    try:
        repairs = holdings.plan_copy(for_rollback, own_fds={0, 1, 2, driver.channel.fileno(), *fds}, own_children=driver.forks)
    except Exception as error:
        reason = str(error) if isinstance(error, RefusalError) else f"what it holds could not be checked: {error!r}"
        driver.channel.send({"type": "done", "refusal": reason})
        for fd in fds:
            os.close(fd)
        return None
    random = getattr(sys.modules.get("random"), "_inst", None)
    state = random and random.getstate()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    pid = None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the other threads have been checked
            pid = os.fork()
    except OSError as error:
        message = f"the interpreter could not be copied, so nothing ran: {error}"
        driver.channel.send({"type": "done", "status": "error", "error": {"name": "OSError", "message": message}})
    if pid != 0:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for fd in fds:
            os.close(fd)
        return pid

    driver.channel.close()
    driver.channel = Channel(fds[0])
    driver.pid = os.getpid()
    driver.forks = []
    if random:
        random.setstate(state)  # Python reseeds it in a child
    if for_rollback:
        driver.channel.receive()  # a checkpoint sleeps here, until it is needed or killed
    else:
        os.setsid()
    while signal.sigtimedwait({signal.SIGINT}, 0):  # discard interrupts that were meant for the original
        pass
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    for repair in repairs:
        repair()
    driver.request = {}
    return 0


def fork(driver: Driver) -> None:
    fds = driver.channel.take_descriptors()
    mark = driver.request["mark"]
    pid = _copy(driver, fds)
    if pid == 0:
        resource.setrlimit(_RLIMIT_LOCKS, (mark, resource.RLIM_INFINITY))
        for fd, target in zip(fds[1:], (1, 2)):
            os.dup2(fd, target)
            os.close(fd)
        streams.keep_spares()
        driver.channel.send({"type": "ready", "pid": driver.pid})
    elif pid:
        driver.forks.append(pid)
        driver.channel.send({"type": "done"})


def run(driver: Driver) -> None:
    """Runs an atomic cell in the original, so that a commit keeps its threads and its children."""
    global _saved_oom_score
    pid = _copy(driver, driver.channel.take_descriptors())
    if pid == 0:
        driver.channel.send({"type": "ready", "pid": driver.pid})
    elif pid:
        driver.checkpoint = pid
        _saved_oom_score = _swap_oom_score("1000")  # if memory runs out, the checkpoint must survive
        driver.run_cell()


def commit(driver: Driver) -> None:
    if pid := driver.checkpoint:
        driver.checkpoint = 0
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
        _swap_oom_score(_saved_oom_score)
    driver.channel.send({"type": "done"})


def _swap_oom_score(score: str) -> str:
    before = "0"
    with contextlib.suppress(OSError), open(_OOM_SCORE, "r+b", buffering=0) as file:
        before = file.read().decode()
        file.write(score.encode())
    return before


def reap_while_idle(driver: Driver) -> None:
    """Reaps exited forks, but only after an idle second: the supervisor reads a fork's exit status from its zombie."""
    while driver.forks and not driver.channel.ready(1):
        reap(driver)


def reap(driver: Driver) -> None:
    if not driver.channel.ready(0):
        driver.forks = [pid for pid in driver.forks if _running(pid)]


def _running(pid: int) -> bool:
    try:
        return os.waitpid(pid, os.WNOHANG)[0] == 0
    except ChildProcessError:
        return False
