"""Runs cells that use top-level await. They share one event loop, so tasks and connections survive between cells."""

from __future__ import annotations

import asyncio
import contextlib
import selectors
from inspect import CO_COROUTINE
from types import CodeType
from typing import Any


def _new_loop() -> asyncio.AbstractEventLoop:
    # Use poll, because a forked child would share an epoll instance with its parent.
    return asyncio.SelectorEventLoop(selectors.PollSelector())


_loop = _new_loop()


def current_loop() -> asyncio.AbstractEventLoop:
    """Makes the cells' loop the current event loop, and returns it. If a cell has closed the loop, a new one replaces it."""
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
    """Runs all parts of a cell inside the loop, even those that do not await, and returns the value of the last."""
    task = current_loop().create_task(_evaluate(codes, namespace))
    try:
        return _loop.run_until_complete(task)
    finally:
        if task.cancel():  # it was interrupted while it waited
            with contextlib.suppress(Exception, asyncio.CancelledError):
                _loop.run_until_complete(task)
