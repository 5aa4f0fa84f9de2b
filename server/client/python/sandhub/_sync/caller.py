# Generated from ../_async/caller.py by `task generate`. Do not edit.
"""Calls any tool, with or without its events."""

from __future__ import annotations

from collections.abc import Iterator, Callable, Mapping
from typing import Any, Generic, TypeVar

from .. import errors, wire
from .connection import Call, Connection
from .runtime import call_back

Result = TypeVar("Result")
Item = TypeVar("Item", bound=wire.Event)
OnText = Callable[[str], object]


class Stream(Generic[Item, Result]):
    """The events of a call. Leaving a loop over them, or a with block, cancels the call."""

    def __init__(self, call: Call, decode: Callable[[dict[str, Any]], Result], only: type[Item] | None = None) -> None:
        self._call = call
        self._decode = decode
        self._only = only
        self._result: dict[str, Any] | None = None

    def __iter__(self) -> Iterator[Item]:
        try:
            while event := self._call.next_event():
                item: Any = _as_output(event) if self._only is wire.Output else event
                if self._only is None or isinstance(item, self._only):
                    yield item
            self._result = self._call.result
        finally:
            self.close()

    def __enter__(self) -> Stream[Item, Result]:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._call.close()

    @property
    def result(self) -> Result:
        """The call's result, once the loop has ended."""
        if self._result is None:
            raise errors.ConflictError("the call has no result yet; read the stream to its end first")
        return self._decode(self._result)


def _as_output(event: wire.Event) -> wire.Event:
    """Makes a gap visible to a reader who takes only output."""
    if isinstance(event, wire.Gap):
        return wire.Output(event.stream, event.from_, event.to, f"\n[... {event.to - event.from_} bytes cut ...]\n")
    return event


def pass_output(event: wire.Event, on_stdout: OnText | None, on_stderr: OnText | None) -> None:
    output = _as_output(event)
    if isinstance(output, wire.Output) and (callback := on_stdout if output.stream == "stdout" else on_stderr):
        call_back(callback, output.data)


class Caller:
    """Calls tools in one workspace and tree, unless a call names others."""

    def __init__(self, connection: Connection, place: Mapping[str, str]) -> None:
        self._connection = connection
        self._place = place

    def _start(self, tool: str, arguments: Mapping[str, Any] | None) -> Call:
        arguments = arguments or {}
        if tool not in wire.GLOBAL_TOOLS and not arguments.get("workspace"):
            arguments = {**self._place, **arguments}
        return Call(self._connection, tool, arguments)

    def call(self, tool: str, arguments: Mapping[str, Any] | None = None, on_event: Callable[[wire.Event], object] | None = None) -> dict[str, Any]:
        """Calls a tool or a skill by its name, and returns its result as plain JSON."""
        call = self._start(tool, arguments)
        try:
            while event := call.next_event():
                if on_event:
                    call_back(on_event, event)
            return call.result
        finally:
            call.close()

    def stream(self, tool: str, arguments: Mapping[str, Any] | None = None) -> Stream[wire.Event, dict[str, Any]]:
        """Is call, with the events as an iterator. The call starts with the loop."""
        return self._stream(tool, arguments, dict)

    def _stream(
        self, tool: str, arguments: Mapping[str, Any] | None, decode: Callable[[dict[str, Any]], Result], only: type[Item] | None = None
    ) -> Stream[Item, Result]:
        return Stream(self._start(tool, arguments), decode, only)

    def _feed(self, tool: str, arguments: Mapping[str, Any], only: type[Item]) -> Stream[Item, object]:
        call = self._start(tool, arguments)
        try:
            call.subscribe()
        except BaseException:
            call.close()
            raise
        return Stream(call, dict, only)
