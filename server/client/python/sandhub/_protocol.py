"""The part of a call that does not depend on how its messages travel."""

from __future__ import annotations

import json
import os
import secrets
import time
from collections.abc import Mapping
from typing import Any

from . import errors, wire

Message = dict[str, Any]

MAX_MESSAGE = 16 << 20
DIAL_SECONDS = 10
# After this much silence, a link asks for a sign of life. After as much again, it counts as broken.
SILENCE_SECONDS = 15.0
# A link has one call at a time, so all have the same id.
CALL_ID = 1
CANCEL = '{"cancel":1}'
# The hub answers this with an error, and does nothing else.
PROBE = '{"id":0}'
# The hub answers this once a feed that was asked for before it is in place.
FENCE_ID = 2
FENCE = '{"id":2,"tool":"workspace_list","arguments":{"limit":1}}'
# The hub remembers a key for ten minutes. A later resend could run the call twice.
_RESEND_SECONDS = 600 - DIAL_SECONDS


class LinkBroken(Exception):
    """A connection has ended."""


class LinkSilent(LinkBroken):
    """A connection has carried nothing for too long."""


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"a {type(value).__name__} cannot be sent to the hub; give text, a number, a list or a dict")


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain).encode


class Request:
    """A call that can be sent again. It knows which events have arrived, since the hub then replays all that it has kept."""

    def __init__(self, tool: str, arguments: Mapping[str, Any]) -> None:
        self.tool = tool
        self.watches = tool in wire.WATCHING_TOOLS
        self.first_sent: float | None = None
        self._message: Message = {"id": CALL_ID, "tool": tool, "key": secrets.token_urlsafe(16), "arguments": dict(arguments)}
        if "from_" in arguments:
            self._message["arguments"]["from"] = self._message["arguments"].pop("from_")
        self._text = _encode(self._message)
        self._seq = 0
        self._next: dict[str, int] = {}
        if len(self._text.encode()) > MAX_MESSAGE:
            raise errors.LimitError(f"the arguments of {tool} are above the limit of 16 MiB; send the data in pieces, or write it to a file")

    @property
    def expired(self) -> bool:
        # This is the wall clock, because the monotonic one stops while a laptop sleeps.
        return self.first_sent is not None and not self.watches and time.time() - self.first_sent > _RESEND_SECONDS

    def outlasts(self, answer: Message) -> bool:
        """A call that only waits goes on after a restart of the hub."""
        shutting_down = "shutting_down" in answer.get("error", {}).get("details", {})
        return shutting_down and (self.watches or self.tool == "process_wait")

    def text(self) -> str:
        """Returns the message to send now."""
        if self.expired:
            raise errors.UnreachableError(f"the connection broke 10 minutes or more after {self.tool} began, too late to resend it safely; check what it did")
        if self.first_sent is None:
            self.first_sent = time.time()
        elif self.watches and self.tool != "call_attach":  # the events of that one have the numbers of the call that it watches
            self._seq = 0
            for name, stream in (("since", "stdout"), ("since_err", "stderr")):
                if stream in self._next:
                    self._message["arguments"][name] = self._next[stream]
            self._text = _encode(self._message)
        return self._text

    def missed_notice(self) -> wire.Event | None:
        """Returns the event that reports a break, if the tool is a feed with no replay."""
        if self.tool == "watch":
            return wire.Change(path="", op="overflow")
        if self.tool == "events":
            return wire.Activity.from_json({"kind": "", "state": "", "tool": "", "by": "", "summary": "", "started_at": "", "duration_ms": 0, "missed": 1})
        return None

    def new_event(self, message: Message) -> wire.Event | None:
        """Returns None for an event that has arrived before, or that this release does not know."""
        decode = wire.EVENTS.get(message["event"])
        event = decode(message) if decode else None
        continues = isinstance(event, wire.Output) and event.offset == self._next.get(event.stream) and event.next > event.offset
        if message["seq"] < self._seq or (message["seq"] == self._seq and not continues):  # the pieces of a large output share a number
            return None
        self._seq = message["seq"]
        if isinstance(event, wire.Output):
            self._next[event.stream] = event.next
        elif isinstance(event, wire.Gap):  # it may begin in what has arrived
            event.from_ = max(event.from_, self._next.get(event.stream, 0))
            self._next[event.stream] = event.to
        elif isinstance(event, wire.Retrying):
            self._next.clear()
        return event
