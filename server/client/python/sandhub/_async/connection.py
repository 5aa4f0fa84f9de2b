"""Makes each call run once and deliver each event once, however often its connection breaks."""

from __future__ import annotations

import contextlib
import json
import time
from collections import deque
from collections.abc import Mapping
from typing import Any

from .. import _protocol, errors, wire
from .._address import Address
from .._protocol import CALL_ID, CANCEL, FENCE, FENCE_ID, LinkBroken, LinkSilent, Message, Request
from .runtime import Errands, Link, at_exit, sleep

_MAX_IDLE_LINKS = 8
# A cancelled call tries for this long to tell the hub.
_CANCEL_SECONDS = 5


class Connection:
    """The links to one hub. Each running call has one to itself."""

    def __init__(self, address: Address, patience: float) -> None:
        self.address = address
        self.patience = patience
        self.has_connected = False
        self.closed = False
        self.calls: set[Call] = set()
        self.errands = Errands()
        self._idle: list[Link] = []
        at_exit(self.cancel_calls)

    async def acquire(self) -> Link:
        """Returns an idle link, which may have broken since its last use, or a new one."""
        with contextlib.suppress(IndexError):
            while True:
                link = self._idle.pop()
                if link.is_usable_here:
                    return link
        link = await Link.open(self.address)
        self.has_connected = True
        return link

    def release(self, link: Link) -> None:
        if self.closed or len(self._idle) >= _MAX_IDLE_LINKS:
            link.close()
        else:
            self._idle.append(link)

    async def cancel_calls(self) -> None:
        deadline = time.monotonic() + _CANCEL_SECONDS
        for call in list(self.calls):
            await call.close(deadline)

    async def close(self) -> None:
        self.closed = True
        await self.errands.run(self.cancel_calls)
        await self.errands.wait()
        idle, self._idle = self._idle, []
        for link in idle:
            link.close()


class Call:
    """One call, which may span several links. Its owner must close it."""

    def __init__(self, connection: Connection, tool: str, arguments: Mapping[str, Any]) -> None:
        self.result: Message = {}
        self._connection = connection
        self._request = Request(tool, arguments)
        self._link: Link | None = None
        self._early: deque[Message] = deque()
        self._answered = False
        self._closed = False
        self._silence = _protocol.SILENCE_SECONDS
        self._failing_since: float | None = None
        self._pause = 0.0
        self._linked_at = 0.0
        connection.calls.add(self)

    async def subscribe(self) -> None:
        """Starts a feed, and returns once that will miss nothing. If the link breaks, next_event reports the break."""
        with contextlib.suppress(LinkBroken):
            while not self._link:
                await self._send()
            await self._link.send(FENCE)
            while (message := json.loads(await self._link.receive(self._silence))).get("id") != FENCE_ID:
                self._early.append(message)

    async def next_event(self) -> wire.Event | None:
        """Returns None once the result is there."""
        while not self._answered:
            try:
                event = await self._receive(self._link) if self._link else await self._send()
            except LinkBroken as cause:
                self._drop_link()
                if isinstance(cause, LinkSilent):  # a large message may need longer on a slow network
                    self._silence *= 2
                if time.monotonic() - self._linked_at > 1:
                    self._note_progress()
                await self._wait_to_retry(self._connection.address.unreachable(cause))
                continue
            if event:
                return event
        return None

    async def _send(self) -> wire.Event | None:
        if self._connection.closed or self._closed:
            raise errors.CancelledError("the call or its client has been closed")
        try:
            self._link = await self._connection.acquire()
        except (errors.UnreachableError, errors.UnavailableError) as error:
            if not self._connection.has_connected:
                raise
            await self._wait_to_retry(error)
            return None
        self._linked_at = time.monotonic()
        notice = None if self._request.first_sent is None else self._request.missed_notice()
        await self._link.send(self._request.text())
        return notice

    async def _receive(self, link: Link) -> wire.Event | None:
        message = self._early.popleft() if self._early else json.loads(await link.receive(self._silence))
        if "id" not in message:  # the hub says why it closes the session
            raise LinkBroken(message["error"]["message"])
        if message["id"] != CALL_ID:
            return None
        if "event" in message:
            event = self._request.new_event(message)
            if event:
                self._note_progress()
            return event
        if self._request.outlasts(message):
            raise LinkBroken(message["error"]["message"])
        self._answered = True
        self._link = None
        self._connection.release(link)
        if "error" in message:
            raise errors.from_json(message["error"])
        self.result = message["result"]
        return None

    def _note_progress(self) -> None:
        self._failing_since = None
        self._pause = 0.0

    async def _wait_to_retry(self, error: errors.SandhubError) -> None:
        if self._failing_since is None:
            self._failing_since = time.monotonic()
        elif time.monotonic() - self._failing_since > self._connection.patience:
            raise error from None
        await sleep(self._pause)
        self._pause = min(2 * self._pause + 0.005, 1)

    def _drop_link(self) -> None:
        link, self._link = self._link, None
        if link:
            link.close()

    async def close(self, deadline: float | None = None) -> None:
        """Cancels the call on the hub, unless it has ended."""
        was_closed, self._closed = self._closed, True
        self._connection.calls.discard(self)
        self._drop_link()  # an interrupt may have left it in the middle of a message
        request = self._request
        if was_closed or self._answered or request.watches or request.first_sent is None:
            return
        deadline = deadline or time.monotonic() + _CANCEL_SECONDS
        await self._connection.errands.run(lambda: self._cancel_until(deadline))

    async def _cancel_until(self, deadline: float) -> None:
        while time.monotonic() < deadline and not self._request.expired:
            try:
                await self._cancel_on(await self._connection.acquire())
                return
            except (LinkBroken, errors.UnreachableError):
                await sleep(0.05)
            except errors.SandhubError:  # the end of the token or of the hub ends its calls
                return

    async def _cancel_on(self, link: Link) -> None:
        """A call with a key outlives its connection, and only one that has joined the call can cancel it."""
        try:
            await link.send(self._request.text() + CANCEL)
            while True:
                message = json.loads(await link.receive(_CANCEL_SECONDS / 2))
                if message.get("id") == CALL_ID and "event" not in message:
                    return
        finally:
            link.close()
