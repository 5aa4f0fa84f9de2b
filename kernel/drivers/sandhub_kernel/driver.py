"""Serves the hub's requests, one at a time, on the main thread."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _thread
import builtins
import os
import sys

from . import cells, environment, outlet, streams
from .channel import Channel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType

    from .channel import Message


class Driver:
    def __init__(self) -> None:
        self.channel = Channel(3)
        self.pid = os.getpid()
        self.thread = _thread.get_ident()
        self.request: Message = {}
        streams.on_switch = self._keep_order
        self.namespace = environment.prepare(self.input, self.in_cell)
        outlet.send = self._send_output
        self.forks: list[int] = []
        self.checkpoint = 0
        self._interruptible = False
        self._interrupt_pending = False
        self._in_tasks = False

    def serve(self) -> None:
        _signal.signal(_signal.SIGINT, self._on_interrupt)
        self.channel.send({"type": "ready"})
        while True:
            if awaiting := sys.modules.get("sandhub_kernel.awaiting"):
                self._run_tasks(awaiting)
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
            elif op == "capture":
                from . import capturing

                self.channel.send(capturing.capture(self.namespace, self.request["path"], self.request["room"]))
            elif op == "environment":
                environment.set_variables(self.request["env"])
            elif op == "override":
                environment.override(self.request["env"])
            elif op == "end_override":
                environment.end_override()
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
        stderr = streams.merge() if self.request.get("merge") else None
        if file := self.request.get("file"):
            self.namespace["__file__"] = file
        self._perform(lambda: cells.run(self.request.get("code", ""), self.request["count"], self.namespace, bool(self.request.get("value_data"))))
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

            streams.repair()
            outcome = errors.describe(error, cells.filename(self.request.get("count", 0)))
        streams.flush()
        if self.checkpoint and outcome.get("status") != "ok" and os.getpid() == self.pid:
            sys.modules["sandhub_kernel.descriptors"].finish_writes()
        if os.getpid() != self.pid:  # the cell forked, and this is its child
            os._exit(0)
        self.request = {}
        self.channel.send_done(outcome)
        streams.repair()  # for the next cell, while the hub is busy with this one

    def _allow_interrupts(self) -> None:
        self._interruptible = True
        if self._interrupt_pending:
            self._interrupt_pending = False
            raise KeyboardInterrupt

    def _on_interrupt(self, *_: object) -> None:
        if self._interruptible:
            raise KeyboardInterrupt
        self._interrupt_pending = True
        if self._in_tasks and self.channel.ready(0):
            raise KeyboardInterrupt

    def in_cell(self) -> bool:
        """Returns whether the caller is the running cell itself, not another thread or a child process."""
        return self._interruptible and _thread.get_ident() == self.thread and os.getpid() == self.pid

    def send_from_cell(self, line: str, wait_for: str = "") -> Message:
        """Is _exchange, after all that has been printed."""
        streams.flush()
        return self._exchange(line, wait_for)

    def _exchange(self, line: str, wait_for: str) -> Message:
        """Sends a message, and waits for a reply whose op is wait_for. An interrupt can end the wait, but never a partly sent message."""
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

    def _send_output(self, fields: str, must_wait: bool) -> bool:
        if os.getpid() != self.pid:  # a child of the cell must not write to the control socket
            return False
        waits = (must_wait or bool(self.request.get("lockstep"))) and self.in_cell()
        self.send_from_cell(f'{{{fields},"ack":{"true" if waits else "false"}}}', "shown" if waits else "")
        return True

    def _keep_order(self) -> None:
        """Lets a streamed cell's output so far be sent first, since stdout and stderr are two pipes."""
        if self.request.get("lockstep") and self.in_cell():
            self._exchange('{"type":"sync","ack":true}', "shown")

    def _run_tasks(self, awaiting: ModuleType) -> None:
        """Runs the event loop until the next request comes. An interrupt ends a task that keeps the loop from that."""
        self._in_tasks = True
        try:
            while awaiting.has_work() and not self.channel.ready(0):
                awaiting.run_until_readable(self.channel.fileno(), 1 if self.forks else None)
                if self.forks:
                    sys.modules["sandhub_kernel.forking"].reap(self)
        except BaseException as error:
            self._in_tasks = False
            print(f"a task raised {error!r} between cells", file=sys.stderr)
        self._in_tasks = False


_builtin_input = builtins.input


def serve() -> None:
    Driver().serve()
