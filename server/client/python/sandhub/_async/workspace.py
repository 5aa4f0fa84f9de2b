"""One workspace: commands, cells, snapshots, and tools for a model."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from .. import _models, errors, wire
from .caller import AsyncStream, OnText, pass_output
from .connection import Connection
from .files import AsyncFiles
from .process import AsyncProcess
from .runtime import call_back, opening
from .tools import AsyncTools

if TYPE_CHECKING:
    from typing_extensions import Unpack


class AsyncWorkspace:
    """A tree of a workspace. The end of a with block deletes it only if create_workspace has returned it."""

    def __init__(self, connection: Connection, info: wire.Workspace, tree: str = "main", owned: bool = False) -> None:
        self.id = info.id
        self.name = info.name
        self.info = info
        """What was last known of it. refresh and update renew this."""
        place = {"workspace": info.id, "tree": tree}
        self.tools = AsyncTools(connection, place)
        self.files = AsyncFiles(self.tools, connection.address, place)
        self._connection = connection
        self._owned = owned

    def __repr__(self) -> str:
        return f"<sandhub workspace {self.name}>"

    async def __aenter__(self) -> AsyncWorkspace:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._owned:
            with contextlib.suppress(errors.NotFoundError):
                await self.delete()

    async def exec(
        self, cmd: str | Sequence[str], *, on_stdout: OnText | None = None, on_stderr: OnText | None = None, **options: Unpack[wire.ExecOptions]
    ) -> wire.Ran:
        """Runs a bash script, or a program with its arguments. A command that fails is a result whose success is false."""

        async def on_event(event: wire.Event) -> None:
            await pass_output(event, on_stdout, on_stderr)

        _refuse_other_results(options)
        streams = bool(on_stdout or on_stderr)
        return wire.Ran.from_json(await self.tools.call("exec", {**options, "cmd": cmd, "stream": streams, "keep_output": streams}, on_event))

    def exec_stream(self, cmd: str | Sequence[str], **options: Unpack[wire.ExecOptions]) -> AsyncStream[wire.Output, wire.Ran]:
        """Is exec, with the output as an iterator."""
        _refuse_other_results(options)
        return self.tools._stream("exec", {**options, "cmd": cmd, "stream": True}, wire.Ran.from_json, wire.Output)

    async def run(
        self,
        code: str,
        *,
        on_stdout: OnText | None = None,
        on_stderr: OnText | None = None,
        on_display: Callable[[wire.Display], object] | None = None,
        on_input: Callable[[wire.InputRequest], object] | None = None,
        **options: Unpack[wire.KernelRunOptions],
    ) -> wire.Cell:
        """Runs a cell in a kernel, which keeps its variables. An exception in it is the result's error. on_input returns what input() reads."""
        kernel = options.get("kernel") or options.get("language") or "python"

        async def on_event(event: wire.Event) -> None:
            if on_display and isinstance(event, wire.Display):
                await call_back(on_display, event)
            elif on_input and isinstance(event, wire.InputRequest):
                await self.tools.kernel_input(await call_back(on_input, event), kernel=kernel)
            else:
                await pass_output(event, on_stdout, on_stderr)

        _refuse_other_results(options)
        arguments = {**options, "code": code}
        if on_stdout or on_stderr or on_display:
            arguments.update(stream=True, keep_output=True)
        if on_input:
            arguments["allow_input"] = True
        return wire.Cell.from_json(await self.tools.call("kernel_run", arguments, on_event))

    def run_stream(self, code: str, **options: Unpack[wire.KernelRunOptions]) -> AsyncStream[wire.Event, wire.Cell]:
        """Is run, with the events as an iterator."""
        _refuse_other_results(options)
        return self.tools._stream("kernel_run", {**options, "code": code, "stream": True}, wire.Cell.from_json)

    async def start(self, cmd: str | Sequence[str], **options: Unpack[wire.ExecOptions]) -> AsyncProcess:
        """Starts a process that belongs to the workspace, and outlives this client."""
        return self.process((await self.tools.exec(cmd, detach=True, **options)).id)

    def process(self, id: str) -> AsyncProcess:
        """Returns the handle of a process, a job or a cell that any client has started."""
        return AsyncProcess(self.tools, id)

    async def url(self, port: int) -> str:
        """Returns an address that reaches a server in the workspace, and needs no token."""
        for listed in (await self.tools.port_list()).ports:
            if listed.port == port and listed.url:
                return listed.url
            if listed.port == port:
                raise errors.ForbiddenError("a read-only token gets no addresses of ports")
        raise errors.NotFoundError(f"nothing listens on the port {port}; wait for the server with wait_for(port={port})")

    async def snapshot(self, name: str | None = None) -> wire.Snapshot:
        """Captures files, variables and processes. Give its id to restore, or to create_workspace for a branch."""
        return wire.Snapshot.from_json(await self.tools.call("snapshot_create", {"name": name}))

    async def restore(self, snapshot: str | wire.Snapshot) -> wire.Restored:
        """Puts the tree back as it was in a snapshot."""
        return await self.tools.snapshot_restore(snapshot if isinstance(snapshot, str) else snapshot.id)

    def tree(self, name: str) -> AsyncWorkspace:
        """Returns another tree of this workspace, which tools.tree_create makes."""
        return AsyncWorkspace(self._connection, self.info, name)

    @opening
    async def events(self, kinds: Sequence[str] = ()) -> AsyncStream[wire.Activity, object]:
        """Yields what any client does here. After a lost connection, an activity with only missed set follows."""
        return await self.tools._feed("events", {"kinds": kinds}, wire.Activity)

    async def refresh(self) -> wire.Workspace:
        """Returns its present state and usage."""
        self.info = await self.tools.workspace_info()
        return self.info

    async def update(self, **settings: Unpack[wire.WorkspaceUpdateOptions]) -> wire.Workspace:
        """Changes the settings that are given."""
        self.info = await self.tools.workspace_update(**settings)
        return self.info

    async def pause(self) -> None:
        """Freezes it until the next call."""
        await self.tools.workspace_pause()

    async def stop(self) -> None:
        """Frees its memory. Files stay, and the next call restores its kernels."""
        await self.tools.workspace_stop()

    async def delete(self) -> None:
        """Deletes the whole workspace, with all its trees."""
        await self.tools.workspace_delete(self.id)

    async def model_tools(self, api: _models.Api) -> list[Any]:
        """Returns the tools, in the form that a provider's API takes."""
        return [_models.describe(tool, api) for tool in (await self.tools.model_tools()).tools]

    async def run_tool_call(self, call: object) -> Any:
        """Runs a model's call, as its provider's API has returned it. The result is the answer to send back, also after an error."""
        parsed = _models.parse(call)
        return _models.reply(parsed, await self.tools.model_call(parsed.name, arguments=parsed.arguments))


def _refuse_other_results(options: Any) -> None:
    if options.get("detach") or options.get("answer_after_ms"):
        raise errors.InvalidError("this method waits for the end; for a process, use start, and for answer_after_ms, use the methods of tools")
