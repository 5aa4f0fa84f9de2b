"""What the library needs of asyncio. _sync/runtime.py has the same names for threads."""

from __future__ import annotations

import asyncio
import functools
import inspect
import threading
from collections.abc import Callable, Coroutine, Generator
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any, TypeVar

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from .._address import Address
from .._protocol import DIAL_SECONDS, MAX_MESSAGE, PROBE, LinkBroken, LinkSilent

if TYPE_CHECKING:
    from typing_extensions import ParamSpec

    P = ParamSpec("P")
T = TypeVar("T")
Context = TypeVar("Context", bound=AbstractAsyncContextManager[Any])


class Link:
    """A WebSocket that carries one call at a time. It reads only a few messages ahead, so a slow reader slows the command."""

    def __init__(self, socket: ClientConnection) -> None:
        self._socket = socket
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._probing: asyncio.Task[None] | None = None
        self._silent = False

    @classmethod
    async def open(cls, address: Address) -> Link:
        try:
            socket = await connect(
                address.socket_url,
                additional_headers=address.headers,
                ssl=address.tls,
                proxy=None if address.is_local else True,
                open_timeout=DIAL_SECONDS,
                ping_interval=None,
                compression=None,
                max_size=MAX_MESSAGE,
            )
        except InvalidStatus as error:
            raise address.refusal(error.response.status_code, bytes(error.response.body)) from None
        except (OSError, EOFError, asyncio.TimeoutError, WebSocketException) as error:
            raise address.unreachable(error) from None
        return cls(socket)

    @property
    def is_usable_here(self) -> bool:
        return asyncio.get_running_loop() is self._loop

    async def send(self, text: str) -> None:
        try:
            await self._socket.send(text)
        except ConnectionClosed as error:
            raise LinkBroken(error) from None

    async def receive(self, silence: float) -> str | bytes:
        self._timer = self._loop.call_later(silence, self._probe, silence)
        try:
            return await self._socket.recv()
        except ConnectionClosed as error:
            raise (LinkSilent("it has stopped answering") if self._silent else LinkBroken(error)) from None
        finally:
            self._timer.cancel()

    def _probe(self, silence: float) -> None:
        self._timer = self._loop.call_later(silence, self._give_up)
        self._probing = self._loop.create_task(self._socket.send(PROBE))
        self._probing.add_done_callback(lambda task: task.cancelled() or task.exception())  # receive reports it

    def _give_up(self) -> None:
        self._silent = True
        self.close()

    def close(self) -> None:
        if self.is_usable_here:
            self._socket.transport.abort()


class Errands:
    """Work that goes on although its caller is cancelled. anyio cancels a caller again at each await."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    async def run(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        task = asyncio.create_task(work())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        await asyncio.shield(task)

    async def wait(self) -> None:
        if tasks := [task for task in self._tasks if task.get_loop() is asyncio.get_running_loop()]:
            await asyncio.wait(tasks)


def at_exit(_method: Callable[[], object]) -> None:
    """Does nothing, since the end of the event loop cancels each call."""


async def sleep(seconds: float) -> None:
    await asyncio.sleep(seconds)


async def call_back(callback: Callable[[T], Any], argument: T) -> Any:
    """Calls a user's function, which may be a coroutine function."""
    returned = callback(argument)
    return await returned if inspect.isawaitable(returned) else returned


async def run_blocking(work: Callable[[threading.Event], T]) -> T:
    """Runs work in a thread. The event tells it that its caller has been cancelled."""
    cancelled = threading.Event()
    try:
        return await asyncio.to_thread(work, cancelled)
    finally:
        cancelled.set()


class Opening(Coroutine[Any, Any, Context]):
    """A coroutine that async with can also use directly."""

    def __init__(self, making: Coroutine[Any, Any, Context]) -> None:
        self._making = making

    def __await__(self) -> Generator[Any, None, Context]:
        return self._making.__await__()

    def send(self, value: Any) -> Any:
        return self._making.send(value)

    def throw(self, *exception: Any) -> Any:
        return self._making.throw(*exception)

    def close(self) -> None:
        self._making.close()

    async def __aenter__(self) -> Context:
        self._made = await self
        await self._made.__aenter__()
        return self._made

    async def __aexit__(self, *exception: Any) -> None:
        await self._made.__aexit__(*exception)


def opening(method: Callable[P, Coroutine[Any, Any, Context]]) -> Callable[P, Opening[Context]]:
    @functools.wraps(method)
    def wrapper(*arguments: P.args, **options: P.kwargs) -> Opening[Context]:
        return Opening(method(*arguments, **options))

    return wrapper
