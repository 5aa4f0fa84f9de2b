"""The event loop that all cells share. It runs while a cell awaits, and between cells."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import selectors
import threading
from inspect import CO_COROUTINE
from types import CodeType
from typing import Any


def _new_loop() -> asyncio.AbstractEventLoop:
    # Use poll, because a forked child would share an epoll instance with its parent.
    return asyncio.SelectorEventLoop(selectors.PollSelector())


_loop = _new_loop()


def shared_loop() -> asyncio.AbstractEventLoop:
    """Returns the cells' loop. If a cell has closed it, a new one replaces it."""
    global _loop
    if _loop.is_closed():
        _loop = _new_loop()
    return _loop


def ensure_current_loop() -> None:
    """Gives the thread the cells' loop if it has none, as after asyncio.run. One that a cell has set stays."""
    events: Any = asyncio.events
    current = getattr(getattr(events._event_loop_policy, "_local", None), "_loop", None)  # get_event_loop would make one
    if current is None or current.is_closed():
        asyncio.set_event_loop(shared_loop())


def allow_tasks_anywhere() -> None:
    """Lets a cell that does not await call asyncio.create_task. The loop is not running in such a cell, so that asyncio.run works."""
    create_task = asyncio.create_task

    @functools.wraps(create_task)
    def create_task_in_cell(coro: Any, **options: Any) -> Any:
        if asyncio._get_running_loop() is None and threading.current_thread() is threading.main_thread():
            return shared_loop().create_task(coro, **options)
        return create_task(coro, **options)

    asyncio.create_task = create_task_in_cell


def has_work() -> bool:
    """Returns whether the loop has callbacks, timers, or descriptors other than its own wake-up socket."""
    loop: Any = _loop
    if loop.is_closed() or loop.is_running():
        return False
    return bool(loop._ready or loop._scheduled or len(loop._selector.get_map()) > 1 or asyncio.all_tasks(loop))


def run_until_readable(fd: int, seconds: float | None) -> None:
    loop = _loop
    loop.add_reader(fd, loop.stop)
    timer = None if seconds is None else loop.call_later(seconds, loop.stop)
    try:
        loop.run_forever()
    finally:
        loop.remove_reader(fd)
        if timer:
            timer.cancel()


async def _evaluate(codes: list[CodeType], namespace: dict[str, Any]) -> object:
    value = None
    for code in codes:
        value = eval(code, namespace)
        if code.co_flags & CO_COROUTINE:
            value = await value
    return value


def evaluate(codes: list[CodeType], namespace: dict[str, Any]) -> object:
    """Runs all parts of a cell inside the loop, even those that do not await, and returns the value of the last."""
    task = shared_loop().create_task(_evaluate(codes, namespace))
    try:
        return _loop.run_until_complete(task)
    finally:
        if task.cancel():  # it was interrupted while it waited
            with contextlib.suppress(Exception, asyncio.CancelledError):
                _loop.run_until_complete(task)
