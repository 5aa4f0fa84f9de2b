# Generated from ../_async/process.py by `task generate`. Do not edit.
"""A handle on a process."""

from __future__ import annotations

import base64
import math
import time

from .. import errors, wire
from .caller import Stream, OnText, pass_output
from .tools import Tools

_LONGEST_WAIT_MS = 300_000
_WRITE_PIECE = 1 << 20
_KEPT_OUTPUT = 512 << 10


class Process:
    """A process in a workspace. Cancelling a wait, or leaving a loop over its output, leaves it running."""

    def __init__(self, tools: Tools, id: str) -> None:
        self.id = id
        self._tools = tools

    def __repr__(self) -> str:
        return f"<sandhub process {self.id}>"

    def output(self, since: int | None = None, since_err: int | None = None) -> Stream[wire.Output, wire.Ending]:
        """Yields its output until it exits: first what the hub has kept, and then what is new."""
        return self._tools._stream("process_attach", {"id": self.id, "since": since, "since_err": since_err}, wire.Ending.from_json, wire.Output)

    def follow(self, on_stdout: OnText | None = None, on_stderr: OnText | None = None) -> wire.Ending:
        """Is output, with callbacks."""

        def on_event(event: wire.Event) -> None:
            pass_output(event, on_stdout, on_stderr)

        return wire.Ending.from_json(self._tools.call("process_attach", {"id": self.id}, on_event))

    def wait(self, timeout_ms: int | None = None) -> wire.Waited:
        """Waits for its exit, and returns the code with the end of its output. Past the time limit, it raises NotReadyError."""
        return self._wait_for("exit", {"max_bytes": _KEPT_OUTPUT}, timeout_ms)

    def wait_for(self, *, pattern: str | None = None, port: int | None = None, timeout_ms: int | None = 30_000) -> None:
        """Waits until it prints a match of a regular expression, or a port accepts connections. Otherwise it raises NotReadyError."""
        if (pattern is None) == (port is None):
            raise errors.InvalidError("give either pattern or port")
        self._wait_for("pattern" if port is None else "port", {"pattern": pattern, "port": port, "max_bytes": 2000}, timeout_ms)

    def _wait_for(self, reason: str, arguments: dict[str, object], timeout_ms: int | None) -> wire.Waited:
        deadline = math.inf if timeout_ms is None else time.monotonic() + timeout_ms / 1000
        while True:
            left_ms = max(0, min((deadline - time.monotonic()) * 1000, _LONGEST_WAIT_MS))
            waited = wire.Waited.from_json(self._tools.call("process_wait", {**arguments, "id": self.id, "timeout_ms": int(left_ms)}))
            if waited.reason == reason:
                return waited
            if waited.reason != "timeout" or left_ms < _LONGEST_WAIT_MS:
                state = "is still running" if waited.running else f"has ended with the exit code {waited.exit_code}"
                printed = (waited.output.stdout[-1000:] + waited.output.stderr[-1000:]) if waited.output else ""
                raise errors.NotReadyError(f"the wait for the {reason} of {self.id} has failed, and it {state}. Its output ends with: {printed!r}")

    def write(self, data: str | bytes) -> None:
        """Writes to its standard input, or types on its terminal."""
        content = data.encode() if isinstance(data, str) else data
        for start in range(0, len(content), _WRITE_PIECE):
            self._tools.process_write(self.id, base64.b64encode(content[start : start + _WRITE_PIECE]).decode(), encoding="base64")

    def close_stdin(self) -> None:
        self._tools.process_close_stdin(self.id)

    def kill(self, signal: str | None = None) -> wire.State:
        """Ends it with all its descendants, or sends it a signal such as INT."""
        return wire.State.from_json(self._tools.call("process_kill", {"id": self.id, "signal": signal}))

    def resize(self, cols: int, rows: int) -> None:
        self._tools.process_resize(self.id, cols, rows)

    def screen(self) -> wire.Screen:
        """Returns its terminal as a person would see it."""
        return self._tools.process_screen(self.id)
