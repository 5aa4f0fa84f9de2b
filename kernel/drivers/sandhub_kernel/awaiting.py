"""Runs the cells that await, on one event loop, so that tasks and connections last between them."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import selectors
from collections.abc import Coroutine
from typing import Any

# A forked copy would share an epoll instance with its original. poll keeps no state in the kernel.
_loop = asyncio.SelectorEventLoop(selectors.PollSelector())


def wait(cell: Coroutine[Any, Any, object]) -> object:
    asyncio.set_event_loop(_loop)
    task = _loop.create_task(cell)
    try:
        return _loop.run_until_complete(task)
    finally:
        if task.cancel():  # it was interrupted while it waited
            with contextlib.suppress(Exception, asyncio.CancelledError):
                _loop.run_until_complete(task)


def after_fork() -> None:
    """Replaces the threads that a copy lacks, and the wake-up pipe that it would share."""
    _loop.set_default_executor(concurrent.futures.ThreadPoolExecutor())
    _loop._close_self_pipe()  # type: ignore[attr-defined]
    _loop._make_self_pipe()  # type: ignore[attr-defined]
