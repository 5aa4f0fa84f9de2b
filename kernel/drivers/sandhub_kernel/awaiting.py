"""Runs the cells that await, on one event loop, so that tasks and connections last between them."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import selectors
from inspect import CO_COROUTINE
from types import CodeType
from typing import Any


def _new_loop() -> asyncio.AbstractEventLoop:
    # A forked copy would share an epoll instance with its original. poll keeps no state in the kernel.
    return asyncio.SelectorEventLoop(selectors.PollSelector())


_loop = _new_loop()


def current_loop() -> asyncio.AbstractEventLoop:
    """Makes the cells' loop the one that get_event_loop gives. If a cell has closed it, there is another."""
    global _loop
    if _loop.is_closed():
        _loop = _new_loop()
    asyncio.set_event_loop(_loop)
    return _loop


async def _evaluate(codes: list[CodeType], namespace: dict[str, Any]) -> object:
    value = None
    for code in codes:
        value = eval(code, namespace)
        if code.co_flags & CO_COROUTINE:
            value = await value
    return value


def evaluate(codes: list[CodeType], namespace: dict[str, Any]) -> object:
    """Runs all parts of a cell inside the loop, also those that do not await, and returns the value of the last."""
    task = current_loop().create_task(_evaluate(codes, namespace))
    try:
        return _loop.run_until_complete(task)
    finally:
        if task.cancel():  # it was interrupted while it waited
            with contextlib.suppress(Exception, asyncio.CancelledError):
                _loop.run_until_complete(task)


def after_fork() -> None:
    """Replaces the threads that a copy lacks, and the wake-up pipe that it would share."""
    if _loop.is_closed():
        return
    _loop.set_default_executor(concurrent.futures.ThreadPoolExecutor())
    _loop._close_self_pipe()  # type: ignore[attr-defined]
    _loop._make_self_pipe()  # type: ignore[attr-defined]
