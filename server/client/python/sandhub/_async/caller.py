"""Calls any tool, with or without its events."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any, Generic, TypeVar

from .. import errors, wire
from .connection import Call, Connection
from .runtime import call_back

Result = TypeVar("Result")
Item = TypeVar("Item", bound=wire.Event)
OnText = Callable[[str], object]


class AsyncStream(Generic[Item, Result]):
    """The events of a call. Leaving a loop over them, or a with block, cancels the call."""

    def __init__(self, call: Call, decode: Callable[[dict[str, Any]], Result], only: type[Item] | None = None) -> None:
        self._call = call
        self._decode = decode
        self._only = only
        self._result: dict[str, Any] | None = None

    async def __aiter__(self) -> AsyncIterator[Item]:
        try:
            while event := await self._call.next_event():
                item: Any = _as_output(event) if self._only is wire.Output else event
                if self._only is None or isinstance(item, self._only):
                    yield item
            self._result = self._call.result
        finally:
            await self.close()

    async def __aenter__(self) -> AsyncStream[Item, Result]:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._call.close()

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


async def pass_output(event: wire.Event, on_stdout: OnText | None, on_stderr: OnText | None) -> None:
    output = _as_output(event)
    if isinstance(output, wire.Output) and (callback := on_stdout if output.stream == "stdout" else on_stderr):
        await call_back(callback, output.data)


class AsyncCaller:
    """Calls tools in one workspace and tree, unless a call names others."""

    def __init__(self, connection: Connection, place: Mapping[str, str]) -> None:
        self._connection = connection
        self._place = place

    def _start(self, tool: str, arguments: Mapping[str, Any] | None) -> Call:
        arguments = arguments or {}
        if tool not in wire.GLOBAL_TOOLS and not arguments.get("workspace"):
            arguments = {**self._place, **arguments}
        return Call(self._connection, tool, arguments)

    async def call(self, tool: str, arguments: Mapping[str, Any] | None = None, on_event: Callable[[wire.Event], object] | None = None) -> dict[str, Any]:
        """Calls a tool or a skill by its name, and returns its result as plain JSON."""
        call = self._start(tool, arguments)
        try:
            while event := await call.next_event():
                if on_event:
                    await call_back(on_event, event)
            return call.result
        finally:
            await call.close()

    def stream(self, tool: str, arguments: Mapping[str, Any] | None = None) -> AsyncStream[wire.Event, dict[str, Any]]:
        """Is call, with the events as an iterator. The call starts with the loop."""
        return self._stream(tool, arguments, dict)

    def _stream(
        self, tool: str, arguments: Mapping[str, Any] | None, decode: Callable[[dict[str, Any]], Result], only: type[Item] | None = None
    ) -> AsyncStream[Item, Result]:
        return AsyncStream(self._start(tool, arguments), decode, only)

    async def _feed(self, tool: str, arguments: Mapping[str, Any], only: type[Item]) -> AsyncStream[Item, object]:
        call = self._start(tool, arguments)
        try:
            await call.subscribe()
        except BaseException:
            await call.close()
            raise
        return AsyncStream(call, dict, only)
