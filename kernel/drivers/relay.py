"""The driver for installed Jupyter kernels. It relays between the hub and jupyter_client."""

from __future__ import annotations

import json
import os
import queue
import re
import signal
import subprocess
import sys
import tempfile
from typing import Any

from jupyter_client.manager import KernelManager
from sandhub_kernel.channel import Channel, encode, shorten

Message = dict[str, Any]

_STYLE = re.compile(r"\x1b\[[0-9;]*m|.\x08")  # colour, and the overstrike with which R underlines
_MAX_DISPLAY = 4 << 20
_POLL_SECONDS = 0.05
# Both languages read a JSON string as a literal.
_SET_VARIABLE = {"python": "__import__('os').environ[{name}] = {value}", "r": "invisible(do.call(Sys.setenv, setNames(list({value}), {name})))"}
_UNSET_VARIABLE = {"python": "__import__('os').environ.pop({name}, None)", "r": "invisible(Sys.unsetenv({name}))"}


class Relay:
    def __init__(self, name: str) -> None:
        self.channel = Channel(3)
        self.interrupted = False
        self.plain_result: Message = {}
        self.variables: dict[str, str | None] = dict(os.environ)
        self.overridden: dict[str, str | None] = {}
        signal.signal(signal.SIGINT, lambda *_: setattr(self, "interrupted", True))
        self.manager = KernelManager(kernel_name=name)
        os.environ["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"  # otherwise ipykernel's debugger warns in the first cell
        # Kernels report their output in messages, and some also echo it to their own descriptors.
        with tempfile.TemporaryFile() as log:
            self.manager.start_kernel(extra_arguments=self._kernel_arguments(), stdout=subprocess.DEVNULL, stderr=log)
            self.client = self.manager.client()
            self.client.start_channels(hb=False)
            try:
                self.client.wait_for_ready()
            except RuntimeError as error:
                log.seek(0)
                sys.exit(log.read()[-4000:].decode(errors="replace") or str(error))

    def _kernel_arguments(self) -> list[str]:
        # An interrupt just before a cell runs makes IPython use the cell's number twice. The thread
        # that saves the history to a file would then print an error into a later cell's output.
        is_ipython = any("ipykernel" in word for word in self.manager.kernel_spec.argv)
        return ["--HistoryManager.hist_file=:memory:"] if is_ipython else []

    def serve(self) -> None:
        self.channel.send({"type": "ready"})
        while True:
            while not self.channel.ready(1):
                self._exit_if_kernel_died()
            request = self.channel.receive()
            if request["op"] == "environment":
                self.variables.update(request["env"])
                self._set_variables(request["env"])
            elif request["op"] == "override":
                self.overridden = {name: self.variables.get(name) for name in request["env"]}
                self._set_variables(request["env"])
            elif request["op"] == "end_override":
                self._set_variables(self.overridden)
            elif request["op"] != "input":
                self.interrupted = False
                self.channel.send({"type": "began"})
                outcome = self._run(request) if request["op"] == "run" else {"answer": self._query(request)}
                self.channel.send({"type": "done", **outcome})

    def _set_variables(self, variables: dict[str, str | None]) -> None:
        """Jupyter's protocol has no request for this, so it takes code in the kernel's language."""
        language = self.manager.kernel_spec.language.lower()
        if language not in _SET_VARIABLE:
            print(f"This {language} kernel cannot take new variables. Put them in the workspace's env, and call kernel_restart.", file=sys.stderr)
            return
        lines = []
        for name, value in variables.items():
            template = _UNSET_VARIABLE[language] if value is None else _SET_VARIABLE[language]
            lines.append(template.format(name=json.dumps(name, ensure_ascii=False), value=json.dumps(value, ensure_ascii=False)))
        self._reply(self.client.execute("\n".join(lines), silent=True, store_history=False, allow_stdin=False))

    def _exit_if_kernel_died(self) -> None:
        if not self.manager.is_alive():
            code = self.manager.provisioner.process.returncode
            os._exit(128 - code if code < 0 else code)

    def _next(self, receive: Any, *parents: str, seconds: float = _POLL_SECONDS) -> Message | None:
        try:
            message: Message = receive(timeout=seconds)
        except queue.Empty:
            self._exit_if_kernel_died()
            return None
        own = message["parent_header"].get("msg_id") in parents
        return message if own or message["msg_type"] in ("stream", "display_data", "update_display_data") else None

    def _reply(self, parent: str) -> Message:
        """Returns a request's reply, or {} if the kernel dropped the request. ipykernel does that when interrupted in its own code."""
        message = self._next(self.client.get_shell_msg, parent)
        fence = "" if message else self.client.kernel_info()  # replies come in order, so this one marks a dropped request
        while not message:
            message = self._next(self.client.get_shell_msg, parent, fence)
        return dict(message["content"]) if message["parent_header"]["msg_id"] == parent else {}

    def _run(self, request: Message) -> Message:
        parent = self.client.execute(request.get("code", ""), allow_stdin=bool(request.get("allow_input")), stop_on_error=False)
        outcome: Message = {"status": "ok"}
        self.plain_result = {}
        running = False
        stopped = False
        while True:
            message = self._next(self.client.get_iopub_msg, parent)
            if message and message["content"].get("execution_state") == "idle":
                break
            if message:
                self._show(message["msg_type"], message["content"], outcome)
                running = running or message["msg_type"] == "execute_input"
            elif asked := self._next(self.client.get_stdin_msg, parent, seconds=0):
                self._ask(asked["content"], request)
            elif self.channel.ready(0):
                self.client.input(self.channel.receive().get("text", ""))
            if self.interrupted and running:
                self.interrupted = False
                stopped = True
                self.manager.interrupt_kernel()
        reply = self._reply(parent)
        for page in reply.get("payload", []):
            if page.get("source") == "page":
                self._display({"data": {**page["data"], "text/plain": _STYLE.sub("", page["data"].get("text/plain", ""))}})
        if reply.get("status") != "ok":
            outcome["status"] = "interrupted" if stopped else "error"
        return outcome

    def _ask(self, prompt: Message, request: Message) -> None:
        if request.get("allow_input"):
            self.channel.send({"type": "input", **prompt})
        else:  # R asks although it was told not to
            print('This cell cannot read input, so it got an empty line; run the cell with "allow_input": true.', file=sys.stderr)
            self.client.input("")

    def _show(self, kind: str, content: Message, outcome: Message) -> None:
        if kind == "stream":
            stream = sys.stderr if content["name"] == "stderr" else sys.stdout
            print(content["text"], end="", file=stream, flush=True)
        elif kind == "error":
            trace = _STYLE.sub("", "\n".join(content["traceback"]))
            marked = re.search(r"^-+> *(\d+) ", trace, re.MULTILINE)
            line = int(marked[1]) if marked else 0
            outcome["error"] = {"name": content["ename"], "message": shorten(content["evalue"]), "traceback": shorten(trace), "line": line}
        elif kind == "execute_result":
            if self.plain_result:  # a kernel can be set to give the value of every expression
                self._display(self.plain_result)
            if "text/plain" in content["data"]:
                outcome["value"] = shorten(content["data"]["text/plain"])
            self.plain_result = content if set(content["data"]) == {"text/plain"} else {}
            if not self.plain_result:
                self._display(content, is_value=True)
        elif kind in ("display_data", "update_display_data"):
            self._display(content, update=kind == "update_display_data")
        elif kind == "clear_output":
            self.channel.send({"type": "clear", "wait": bool(content.get("wait")), "ack": True})
            while self.channel.receive()["op"] != "shown":  # what is printed next must come after it
                pass

    def _display(self, content: Message, update: bool = False, is_value: bool = False) -> None:
        display_id = str((content.get("transient") or {}).get("display_id") or "")
        forms = {"data": content["data"], "metadata": content.get("metadata") or {}}
        encoded = encode({"type": "display", **forms, "display_id": display_id, "update": update, "is_value": is_value})
        if len(encoded) > _MAX_DISPLAY:
            print(f"An output is left out: it is above {_MAX_DISPLAY >> 20} MiB. Save it to a file.", file=sys.stderr)
        else:
            self.channel.send_encoded(encoded)

    def _query(self, request: Message) -> object:
        code = request.get("code", "")
        cursor = request.get("cursor", 0)
        if request["op"] == "complete":
            reply = self._reply(self.client.complete(code, cursor))
            matches = reply.get("matches", [])
            start = reply.get("cursor_start")
            end = reply.get("cursor_end")
            return {"matches": matches[:2000], "start": start, "end": end, "truncated": len(matches) > 2000}
        if request["op"] == "inspect":
            text = self._reply(self.client.inspect(code, cursor)).get("data", {}).get("text/plain", "")
            return {"text": shorten(_STYLE.sub("", text), 20_000)}
        return self._reply(self.client.is_complete(code)).get("status") == "incomplete"


if __name__ == "__main__":
    Relay(sys.argv[1]).serve()
