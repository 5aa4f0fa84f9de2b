"""A method for each built-in tool."""
# Generated from the tool table by `task generate`. Do not edit.

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

from .. import wire
from .caller import AsyncCaller

if TYPE_CHECKING:
    from typing_extensions import Unpack


class AsyncTools(AsyncCaller):
    """The tools under their own names. An argument whose name Python reserves ends in _, as from_ does."""

    @overload
    async def exec(self, cmd: str | Sequence[str], **options: Unpack[wire.ExecOptions]) -> wire.Ran: ...

    @overload
    async def exec(self, cmd: str | Sequence[str], *, detach: Literal[True], **options: Unpack[wire.ExecOptions]) -> wire.Detached: ...

    @overload
    async def exec(self, cmd: str | Sequence[str], *, answer_after_ms: int, **options: Unpack[wire.ExecOptions]) -> wire.Ran | wire.Unfinished: ...

    async def exec(self, cmd: str | Sequence[str], **options: Any) -> Any:
        """Runs a command in the sandbox, and gives its exit code and output. Long output is cut to its head and tail. With detach, it starts a process that lives on, such as a server, and gives only its id."""
        result = await self.call("exec", {"cmd": cmd, **options})
        if options.get("detach"):
            return wire.Detached.from_json(result)
        if result.get("running"):
            return wire.Unfinished.from_json(result)
        return wire.Ran.from_json(result)

    async def process_output(self, id: str, **options: Unpack[wire.ProcessOutputOptions]) -> wire.NewOutput:
        """Gives a process's output from an offset. To get only new output, pass the result's next as since in the following call."""
        result = await self.call("process_output", {"id": id, **options})
        return wire.NewOutput.from_json(result)

    async def process_attach(self, id: str, **options: Unpack[wire.ProcessAttachOptions]) -> wire.Ending:
        """Sends a process's output as events: first what has been kept, and then new output. It answers when the process exits."""
        result = await self.call("process_attach", {"id": id, **options})
        return wire.Ending.from_json(result)

    async def process_write(self, id: str, data: str, **options: Unpack[wire.ProcessWriteOptions]) -> wire.Written:
        """Writes to a process's standard input, or types on its terminal."""
        result = await self.call("process_write", {"id": id, "data": data, **options})
        return wire.Written.from_json(result)

    async def process_close_stdin(self, id: str) -> None:
        """Ends a process's standard input."""
        await self.call("process_close_stdin", {"id": id})

    async def process_wait(self, id: str, **options: Unpack[wire.ProcessWaitOptions]) -> wire.Waited:
        """Waits until a process exits, prints a pattern, or a port accepts connections."""
        result = await self.call("process_wait", {"id": id, **options})
        return wire.Waited.from_json(result)

    async def process_kill(self, id: str, **options: Unpack[wire.ProcessKillOptions]) -> wire.State:
        """Ends a process with all its descendants, or sends it a signal. It interrupts a cell."""
        result = await self.call("process_kill", {"id": id, **options})
        return wire.State.from_json(result)

    async def process_list(self) -> wire.Processes:
        """Lists the workspace's detached processes, with those that ended in the last 10 minutes."""
        result = await self.call("process_list", {})
        return wire.Processes.from_json(result)

    async def process_resize(self, id: str, cols: int, rows: int) -> None:
        """Changes the size of a process's terminal."""
        await self.call("process_resize", {"id": id, "cols": cols, "rows": rows})

    async def process_screen(self, id: str, **options: Unpack[wire.ProcessScreenOptions]) -> wire.Screen:
        """Gives a process's terminal as a person would see it, for driving programs such as vim or top."""
        result = await self.call("process_screen", {"id": id, **options})
        return wire.Screen.from_json(result)

    @overload
    async def kernel_run(self, code: str, **options: Unpack[wire.KernelRunOptions]) -> wire.Cell: ...

    @overload
    async def kernel_run(self, code: str, *, answer_after_ms: int, **options: Unpack[wire.KernelRunOptions]) -> wire.Cell | wire.Unfinished: ...

    async def kernel_run(self, code: str, **options: Any) -> Any:
        """Runs code in an interpreter that keeps its state between calls, like a notebook's cell. The first cell starts the kernel. The result has the output, the last expression's value, and plots and tables."""
        result = await self.call("kernel_run", {"code": code, **options})
        if result.get("running"):
            return wire.Unfinished.from_json(result)
        return wire.Cell.from_json(result)

    async def kernel_interrupt(self, **options: Unpack[wire.KernelRefOptions]) -> None:
        """Interrupts a kernel's running cell, as Ctrl-C would. The state stays."""
        await self.call("kernel_interrupt", {**options})

    async def kernel_restart(self, **options: Unpack[wire.KernelRefOptions]) -> None:
        """Replaces a kernel with a new one that has no state."""
        await self.call("kernel_restart", {**options})

    async def kernel_stop(self, **options: Unpack[wire.KernelRefOptions]) -> None:
        """Ends a kernel, with all that it started."""
        await self.call("kernel_stop", {**options})

    async def kernel_list(self) -> wire.Kernels:
        """Lists the tree's kernels, and the languages that can run."""
        result = await self.call("kernel_list", {})
        return wire.Kernels.from_json(result)

    async def kernel_fork(self, to: str, **options: Unpack[wire.KernelForkOptions]) -> wire.Forked:
        """Makes a new Python kernel with a copy of all of another's state, to try something without risk."""
        result = await self.call("kernel_fork", {"to": to, **options})
        return wire.Forked.from_json(result)

    async def kernel_input(self, text: str, **options: Unpack[wire.KernelInputOptions]) -> None:
        """Answers a cell's input_request event."""
        await self.call("kernel_input", {"text": text, **options})

    async def kernel_variables(self, **options: Unpack[wire.KernelRefOptions]) -> wire.Variables:
        """Lists a kernel's variables. A kernel that is neither running nor saved has none, and is not started."""
        result = await self.call("kernel_variables", {**options})
        return wire.Variables.from_json(result)

    async def kernel_complete(self, code: str, **options: Unpack[wire.KernelCursorOptions]) -> wire.Completions:
        """Completes the name at a cursor, from a kernel's state."""
        result = await self.call("kernel_complete", {"code": code, **options})
        return wire.Completions.from_json(result)

    async def kernel_inspect(self, code: str, **options: Unpack[wire.KernelCursorOptions]) -> wire.Inspection:
        """Describes the name at a cursor: its signature and its documentation."""
        result = await self.call("kernel_inspect", {"code": code, **options})
        return wire.Inspection.from_json(result)

    async def kernel_check(self, code: str, **options: Unpack[wire.KernelCheckOptions]) -> wire.Checked:
        """Says whether code is complete, or whether a prompt should wait for more lines. It runs nothing."""
        result = await self.call("kernel_check", {"code": code, **options})
        return wire.Checked.from_json(result)

    @overload
    async def execute(self, **options: Unpack[wire.ExecuteOptions]) -> wire.Executed: ...

    @overload
    async def execute(self, *, answer_after_ms: int, **options: Unpack[wire.ExecuteOptions]) -> wire.Executed | wire.Unfinished: ...

    async def execute(self, **options: Any) -> Any:
        """Runs a bash command; or a .py, .sh or .js file, which it can write first; or with stateful, Python in a kernel that keeps its variables. It answers in plain text, and refuses common mistakes with advice. The limit is 300 s."""
        result = await self.call("execute", {**options})
        if result.get("running"):
            return wire.Unfinished.from_json(result)
        return wire.Executed.from_json(result)

    async def read(self, paths: Sequence[str], **options: Unpack[wire.ReadOptions]) -> wire.Files:
        """Reads files, or a range of their lines. A file that cannot be read has an error of its own."""
        result = await self.call("read", {"paths": paths, **options})
        return wire.Files.from_json(result)

    async def write(self, path: str, content: str, **options: Unpack[wire.WriteOptions]) -> wire.Sized:
        """Writes a whole file, in one step, and makes its directories."""
        result = await self.call("write", {"path": path, "content": content, **options})
        return wire.Sized.from_json(result)

    async def edit(self, files: Sequence[wire.FileEditDict], **options: Unpack[wire.EditOptions]) -> wire.Edited:
        """Replaces text in files. All edits apply, or none does. Everything else in a file stays as it is, with its line ends and its mode."""
        result = await self.call("edit", {"files": files, **options})
        return wire.Edited.from_json(result)

    async def grep(self, pattern: str, **options: Unpack[wire.GrepOptions]) -> wire.Matches:
        """Searches files for lines, in the order of their paths. It skips binary files, .git, and what git ignores."""
        result = await self.call("grep", {"pattern": pattern, **options})
        return wire.Matches.from_json(result)

    async def list(self, **options: Unpack[wire.ListOptions]) -> wire.Entries:
        """Lists files and directories, in the order of their paths. It skips .git, and what git ignores."""
        result = await self.call("list", {**options})
        return wire.Entries.from_json(result)

    async def stat(self, path: str, **options: Unpack[wire.StatOptions]) -> wire.FileInfo:
        """Describes one file or directory."""
        result = await self.call("stat", {"path": path, **options})
        return wire.FileInfo.from_json(result)

    async def mkdir(self, path: str, **options: Unpack[wire.MkdirOptions]) -> None:
        """Makes a directory, which must not exist yet."""
        await self.call("mkdir", {"path": path, **options})

    async def move(self, from_: str, to: str, **options: Unpack[wire.MoveOptions]) -> None:
        """Moves or renames a file or a directory."""
        await self.call("move", {"from": from_, "to": to, **options})

    async def remove(self, path: str, **options: Unpack[wire.RemoveOptions]) -> None:
        """Removes a file or a directory."""
        await self.call("remove", {"path": path, **options})

    async def watch(self, **options: Unpack[wire.WatchOptions]) -> None:
        """Sends a change event when a file changes, until it is cancelled. It continues across stops, and does not wake the workspace."""
        await self.call("watch", {**options})

    async def workspace_create(self, **options: Unpack[wire.WorkspaceCreateOptions]) -> wire.Workspace:
        """Makes a workspace: files, a sandbox and a network of its own. It starts empty, on a directory of the host, on an image, as a branch of a snapshot, or as a copy of another."""
        result = await self.call("workspace_create", {**options})
        return wire.Workspace.from_json(result)

    async def workspace_update(self, **options: Unpack[wire.WorkspaceUpdateOptions]) -> wire.Workspace:
        """Changes a workspace's settings. What is left out stays as it is."""
        result = await self.call("workspace_update", {**options})
        return wire.Workspace.from_json(result)

    async def workspace_info(self) -> wire.Workspace:
        """Describes a workspace: its state, its confinement and what it uses."""
        result = await self.call("workspace_info", {})
        return wire.Workspace.from_json(result)

    async def workspace_list(self, **options: Unpack[wire.WorkspaceFilterOptions]) -> wire.Workspaces:
        """Lists the workspaces that the token may use, oldest first."""
        result = await self.call("workspace_list", {**options})
        return wire.Workspaces.from_json(result)

    async def workspace_pause(self) -> None:
        """Freezes a workspace now, as idleness does. It uses no processor time, and the next call that needs it finds everything as it was."""
        await self.call("workspace_pause", {})

    async def workspace_stop(self) -> None:
        """Stops a workspace's sandboxes, and frees its memory. Files stay, Python and bash kernels are saved, and processes start again at the next call."""
        await self.call("workspace_stop", {})

    async def workspace_delete(self, workspace: str) -> None:
        """Deletes a workspace with its files and its history. A directory of the host that it was made on stays."""
        await self.call("workspace_delete", {"workspace": workspace})

    async def tree_create(self, name: str, **options: Unpack[wire.TreeCreateOptions]) -> wire.Tree:
        """Makes a separate working copy of a tree's files, with its own sandbox on the workspace's network, for work in parallel."""
        result = await self.call("tree_create", {"name": name, **options})
        return wire.Tree.from_json(result)

    async def tree_list(self) -> wire.Trees:
        """Lists a workspace's trees."""
        result = await self.call("tree_list", {})
        return wire.Trees.from_json(result)

    async def tree_diff(self, name: str) -> wire.TreeDiff:
        """Gives a tree's changes since it was made, as a patch for git apply. It skips .git, and what git ignores."""
        result = await self.call("tree_diff", {"name": name})
        return wire.TreeDiff.from_json(result)

    async def tree_delete(self, name: str) -> None:
        """Deletes a tree with its files, processes and kernels."""
        await self.call("tree_delete", {"name": name})

    async def image_pull(self, image: str) -> wire.Image:
        """Gets the latest version of an image, and sends progress events. Workspaces keep the version that they were made on."""
        result = await self.call("image_pull", {"image": image})
        return wire.Image.from_json(result)

    async def image_list(self) -> wire.Images:
        """Lists the images that the hub has."""
        result = await self.call("image_list", {})
        return wire.Images.from_json(result)

    async def image_delete(self, image: str) -> None:
        """Deletes an image that no workspace and no snapshot has."""
        await self.call("image_delete", {"image": image})

    async def snapshot_create(self, **options: Unpack[wire.SnapshotCreateOptions]) -> wire.Snapshot:
        """Saves a tree as it is now: its files, home, /tmp and system, the variables of its kernels, and its restartable processes. The tree goes on as it was."""
        result = await self.call("snapshot_create", {**options})
        return wire.Snapshot.from_json(result)

    async def snapshot_restore(self, snapshot: str) -> wire.Restored:
        """Puts a tree back to a snapshot, and ends all that runs in it. On a dir it first takes a snapshot of what it replaces, and leaves .git alone."""
        result = await self.call("snapshot_restore", {"snapshot": snapshot})
        return wire.Restored.from_json(result)

    async def snapshot_list(self, **options: Unpack[wire.SnapshotListOptions]) -> wire.Snapshots:
        """Lists the snapshots that the token may use, oldest first."""
        result = await self.call("snapshot_list", {**options})
        return wire.Snapshots.from_json(result)

    async def snapshot_update(self, snapshot: str, warm: int) -> wire.Snapshot:
        """Sets how many branches of a snapshot are kept ready for workspace_create."""
        result = await self.call("snapshot_update", {"snapshot": snapshot, "warm": warm})
        return wire.Snapshot.from_json(result)

    async def snapshot_delete(self, snapshot: str) -> None:
        """Deletes a snapshot. Its branches keep their files."""
        await self.call("snapshot_delete", {"snapshot": snapshot})

    async def port_list(self) -> wire.Ports:
        """Lists the workspace's ports that accept connections, each with an address that opens it in a browser."""
        result = await self.call("port_list", {})
        return wire.Ports.from_json(result)

    async def token_create(self, **options: Unpack[wire.TokenCreateOptions]) -> wire.Token:
        """Makes a token for one workspace. Its secret is shown only this once."""
        result = await self.call("token_create", {**options})
        return wire.Token.from_json(result)

    async def token_list(self, **options: Unpack[wire.TokenListOptions]) -> wire.Tokens:
        """Lists the tokens that have not expired or been revoked."""
        result = await self.call("token_list", {**options})
        return wire.Tokens.from_json(result)

    async def token_revoke(self, id: str) -> None:
        """Ends a token, and closes its sessions."""
        await self.call("token_revoke", {"id": id})

    async def container_build(self, tag: str, **options: Unpack[wire.ContainerBuildOptions]) -> wire.Container:
        """Builds a container image from a Dockerfile in the tree, with buildah, outside the sandbox. A hub offers it only with --container-builds."""
        result = await self.call("container_build", {"tag": tag, **options})
        return wire.Container.from_json(result)

    async def container_push(self, tag: str) -> wire.Container:
        """Pushes an image that container_build made to the operator's registry."""
        result = await self.call("container_push", {"tag": tag})
        return wire.Container.from_json(result)

    async def node_list(self) -> wire.Nodes:
        """Lists the nodes of the cluster."""
        result = await self.call("node_list", {})
        return wire.Nodes.from_json(result)

    async def node_drain(self, **options: Unpack[wire.NodeDrainOptions]) -> wire.Drained:
        """Moves a node's workspaces to the others, and sends a move event for each. The node takes no new ones until it restarts."""
        result = await self.call("node_drain", {**options})
        return wire.Drained.from_json(result)

    async def workspace_recover(self, workspace: str) -> wire.Recovered:
        """Takes a workspace from a node that is down, as it was at its last save. If that node returns, its own copy becomes another workspace."""
        result = await self.call("workspace_recover", {"workspace": workspace})
        return wire.Recovered.from_json(result)

    async def history(self, **options: Unpack[wire.HistoryOptions]) -> wire.Calls:
        """Lists the workspace's last 10,000 calls, newest first: who ran what, when, and how it ended."""
        result = await self.call("history", {**options})
        return wire.Calls.from_json(result)

    async def call_get(self, call: str) -> wire.CallRecord:
        """Gives what the hub has kept of any client's call: its arguments, and its answer with all output."""
        result = await self.call("call_get", {"call": call})
        return wire.CallRecord.from_json(result)

    async def call_attach(self, call: str, **options: Unpack[wire.CallAttachOptions]) -> wire.CallRecord:
        """Sends a call's events, first the kept and then the live ones. It answers as call_get does, once that call has ended."""
        result = await self.call("call_attach", {"call": call, **options})
        return wire.CallRecord.from_json(result)

    async def events(self, **options: Unpack[wire.EventFilterOptions]) -> None:
        """Sends an activity event for each call, process and kernel of the workspace, or with all of the whole hub, from any client, until it is cancelled. It starts with the jobs and cells that are running."""
        await self.call("events", {**options})

    async def batch(self, calls: Sequence[wire.BatchCallDict], **options: Unpack[wire.BatchOptions]) -> wire.Answers:
        """Makes several calls in order, up to the first error or failed command."""
        result = await self.call("batch", {"calls": calls, **options})
        return wire.Answers.from_json(result)

    async def skill_save(self, name: str, description: str, cmd: str, **options: Unpack[wire.SkillSaveOptions]) -> wire.Skill:
        """Saves a command as a new tool of this workspace, or replaces the skill of that name. The tool takes each of params as a string, runs for up to 10 minutes, and answers as exec does."""
        result = await self.call("skill_save", {"name": name, "description": description, "cmd": cmd, **options})
        return wire.Skill.from_json(result)

    async def skill_list(self) -> wire.Skills:
        """Lists the workspace's skills."""
        result = await self.call("skill_list", {})
        return wire.Skills.from_json(result)

    async def skill_delete(self, name: str) -> None:
        """Deletes a skill."""
        await self.call("skill_delete", {"name": name})

    async def tools(self) -> wire.Tools:
        """Lists the tools that the token may call, with the workspace's skills."""
        result = await self.call("tools", {})
        return wire.Tools.from_json(result)

    async def model_tools(self) -> wire.ModelTools:
        """Lists the tools that an agent needs, and the workspace's skills, as MCP offers them to a model."""
        result = await self.call("model_tools", {})
        return wire.ModelTools.from_json(result)

    async def model_call(self, name: str, **options: Unpack[wire.ModelCallOptions]) -> wire.ModelAnswer:
        """Makes a model's call of one of those tools, and gives the answer as text and images for the model. The call reaches no other workspace and no setting, whatever the token allows."""
        result = await self.call("model_call", {"name": name, **options})
        return wire.ModelAnswer.from_json(result)
