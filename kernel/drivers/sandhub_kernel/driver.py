"""Serves the hub's requests, one at a time, on the main thread."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _thread
import builtins
import os
import sys

from . import cells, environment
from .channel import Channel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .channel import Message


class Driver:
    def __init__(self) -> None:
        self.channel = Channel(3)
        self.pid = os.getpid()
        self.thread = _thread.get_ident()
        self.namespace = environment.prepare(self.input, self.display, self.in_cell)
        self.request: Message = {}
        self.forks: list[int] = []
        self.checkpoint = 0
        self._interruptible = False
        self._interrupt_pending = False

    def serve(self) -> None:
        _signal.signal(_signal.SIGINT, self._on_interrupt)
        self.channel.send({"type": "ready"})
        while True:
            if self.forks:
                from . import forking

                forking.reap_while_idle(self)
            try:
                self.request = self.channel.receive()
            except Exception as error:
                if isinstance(error, OSError) and error.errno:  # the socket itself failed
                    raise
                print(f"a signal handler raised {error!r} between cells", file=sys.stderr)
                continue
            op = self.request["op"]
            if op == "run" and not self.request.get("atomic"):
                self.run_cell()
            elif op in ("run", "fork", "commit"):
                from . import forking

                {"run": forking.run, "fork": forking.fork, "commit": forking.commit}[op](self)
            elif op == "save":
                from . import saving

                self.channel.send(saving.save(self.namespace, self.request["path"], self.request["room"]))
            elif op == "restore":
                from . import restoring

                restoring.restore(self.namespace, self.request["path"], self.request.get("skip", []), self.channel.send)
            elif op in ("variables", "complete", "inspect", "unfinished"):
                self._perform(self._query)

    def _query(self) -> Message:
        from . import queries

        request = self.request
        return {"answer": getattr(queries, request["op"])(self.namespace, request.get("code", ""), request.get("cursor", 0))}

    def run_cell(self) -> None:
        stderr = environment.merge_streams() if self.request.get("merge") else None
        self._perform(lambda: cells.run(self.request.get("code", ""), self.request["count"], self.namespace, self._publish))
        if stderr is not None:
            os.dup2(stderr, 2)
            os.close(stderr)

    def _perform(self, action: Callable[[], Message]) -> None:
        """Runs the user's code. SIGINT raises KeyboardInterrupt only inside this method."""
        # A pending SIGINT belongs to this request only if the hub's interrupt message is queued behind the request.
        if self._interrupt_pending:
            self._interrupt_pending = False
            if self.channel.ready(0):
                self._interrupt_pending = True
        try:
            try:
                self._allow_interrupts()
                outcome = action()
            finally:
                self._interruptible = False
        except BaseException as error:
            self._interruptible = False
            from . import errors

            outcome = errors.describe(error, cells.filename(self.request.get("count", 0)))
        environment.flush()
        if os.getpid() != self.pid:  # the cell forked, and this is its child
            os._exit(0)
        self.request = {}
        self.channel.send_done(outcome)

    def _allow_interrupts(self) -> None:
        self._interruptible = True
        if self._interrupt_pending:
            self._interrupt_pending = False
            raise KeyboardInterrupt

    def _on_interrupt(self, *_: object) -> None:
        if self._interruptible:
            raise KeyboardInterrupt
        self._interrupt_pending = True

    def in_cell(self) -> bool:
        """Returns whether the caller is the running cell itself, not another thread or a child process."""
        return self._interruptible and _thread.get_ident() == self.thread and os.getpid() == self.pid

    def send_from_cell(self, line: str, wait_for: str = "") -> Message:
        """Sends a message, and waits for a reply whose op is wait_for. An interrupt can end the wait, but never a partly sent message."""
        environment.flush()
        if not self.in_cell():
            self.channel.send_encoded(line)
            return {}
        self._interruptible = False
        try:
            self.channel.send_encoded(line)
        finally:
            self._allow_interrupts()
        while wait_for and self.channel.ready(-1):
            self._interruptible = False
            try:
                answer = self.channel.receive()
            finally:
                self._allow_interrupts()
            if answer["op"] == wait_for:
                return answer
        return {}

    def input(self, prompt: object = "", password: bool = False) -> str:
        """Reads a line from the client, if the cell was run with allow_input."""
        from .channel import encode

        if sys.stdin is not sys.__stdin__:  # the cell has replaced sys.stdin
            return _builtin_input(prompt)
        if not (self.request.get("allow_input") and self.in_cell()):
            raise EOFError('this code cannot read input; run the cell with "allow_input": true, and answer with kernel_input')
        answer = self.send_from_cell(encode({"type": "input", "prompt": str(prompt)[-4000:], "password": password}), "input")
        return str(answer.get("text", ""))

    def display(self, *objects: object, raw: bool = False, metadata: dict[str, Any] | None = None, **_: object) -> None:
        """Shows objects in their richest form."""
        from . import display

        for item in objects:
            data, item_metadata = (item, {}) if raw and isinstance(item, dict) else display.bundle(item)
            self._publish(data, {**item_metadata, **(metadata or {})})

    def _publish(self, data: dict[str, Any], metadata: dict[str, Any]) -> None:
        from . import display

        if os.getpid() != self.pid:  # a child of the cell must not write to the control socket
            print(data.get("text/plain", ""))
            return
        self.send_from_cell(display.encode_message(data, metadata), "shown" if self.request.get("lockstep") else "")


_builtin_input = builtins.input


def serve() -> None:
    Driver().serve()
