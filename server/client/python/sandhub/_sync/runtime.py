"""What the library needs of threads. _async/runtime.py has the same names for asyncio."""

from __future__ import annotations

import atexit
import contextlib
import inspect
import os
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from .._address import Address
from .._protocol import DIAL_SECONDS, MAX_MESSAGE, PROBE, LinkBroken, LinkSilent

T = TypeVar("T")


class Link:
    """A WebSocket that carries one call at a time. It reads only a few messages ahead, so a slow reader slows the command."""

    def __init__(self, socket: ClientConnection) -> None:
        self._socket = socket
        self._pid = os.getpid()

    @classmethod
    def open(cls, address: Address) -> Link:
        try:
            socket = connect(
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
        except (OSError, EOFError, WebSocketException) as error:
            raise address.unreachable(error) from None
        return cls(socket)

    @property
    def is_usable_here(self) -> bool:
        """A forked child must leave its parent's connections alone."""
        return os.getpid() == self._pid

    def send(self, text: str) -> None:
        try:
            self._socket.send(text)
        except ConnectionClosed as error:
            raise LinkBroken(error) from None

    def receive(self, silence: float) -> str | bytes:
        try:
            with contextlib.suppress(TimeoutError):
                return self._socket.recv(silence)
            self._socket.send(PROBE)
            return self._socket.recv(silence)
        except TimeoutError:
            raise LinkSilent("it has stopped answering") from None
        except ConnectionClosed as error:
            raise LinkBroken(error) from None

    def close(self) -> None:
        if self.is_usable_here:
            self._socket.close_socket()


class Errands:
    """Nothing cancels a thread, so its work simply runs."""

    def run(self, work: Callable[[], None]) -> None:
        work()

    def wait(self) -> None:
        pass


_exit_methods: set[weakref.WeakMethod[Callable[[], object]]] = set()


def at_exit(method: Callable[[], object]) -> None:
    """Calls a method before the interpreter stops, after which no connection can open. It does not keep the object alive."""
    _exit_methods.add(weakref.WeakMethod(method, _exit_methods.discard))


@atexit.register
def _call_exit_methods() -> None:
    for reference in list(_exit_methods):
        if method := reference():
            method()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_exit_methods.clear)


def sleep(seconds: float) -> None:
    time.sleep(seconds)


def call_back(callback: Callable[[T], Any], argument: T) -> Any:
    returned = callback(argument)
    if inspect.iscoroutine(returned):
        returned.close()
        raise TypeError("Hub cannot await a callback; give a plain function, or use AsyncHub")
    return returned


def run_blocking(work: Callable[[threading.Event], T]) -> T:
    return work(threading.Event())


def opening(method: T) -> T:
    return method
