"""The results and events of the tools, and the types of their arguments."""
# Generated from the tool table by `task generate`. Do not edit.

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Union

if TYPE_CHECKING:
    from typing_extensions import NotRequired


@dataclasses.dataclass
class Activity:
    kind: str
    """call, process, kernel, workspace, skill, snapshot, network or secret"""
    state: str
    """created, started, ended, updated, suspended, stopped, died, saved, restored, deleted, refused or used"""
    workspace: str | None
    """the workspace's id"""
    call: str | None
    """the call's id, for call_get and call_attach"""
    tool: str
    by: str
    """the token's name"""
    summary: str
    """the start of the command or code"""
    started_at: str
    """the start time, which is unique to this call"""
    duration_ms: int
    tree: str | None
    process: str | None
    """the id of the job, cell or process, for the process_* tools"""
    exit_code: int | None
    status: str | None
    """a cell's status, or timeout if a job reached its time limit"""
    error: str | None
    running: bool
    kernel: str | None
    secrets: list[str]
    """the names of the secrets that a request has used"""
    paused: bool
    """the workspace that has stopped keeps its memory"""
    missed: int | None
    """how many activities were dropped before this one, because the client read too slowly"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Activity:
        return cls(
            data["kind"],
            data["state"],
            data.get("workspace"),
            data.get("call"),
            data["tool"],
            data["by"],
            data["summary"],
            data["started_at"],
            data["duration_ms"],
            data.get("tree"),
            data.get("process"),
            data.get("exit_code"),
            data.get("status"),
            data.get("error"),
            data.get("running", False),
            data.get("kernel"),
            data.get("secrets", []),
            data.get("paused", False),
            data.get("missed"),
        )


@dataclasses.dataclass
class Answer:
    result: Any | None
    error: Error | None

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Answer:
        return cls(
            data.get("result"),
            Error.from_json(data["error"]) if "error" in data else None,
        )


@dataclasses.dataclass
class Answers:
    answers: list[Answer]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Answers:
        return cls(
            [Answer.from_json(item) for item in data["answers"]],
        )


class BatchCallDict(TypedDict):
    tool: str
    """the tool's name"""
    arguments: NotRequired[Any]
    """its arguments"""


class BatchOptions(TypedDict):
    keep_going: NotRequired[bool]
    """continue after an error or a failed command"""


@dataclasses.dataclass
class Call:
    call: str | None
    """the call's id, for call_get and call_attach"""
    tool: str
    by: str
    """the token's name"""
    summary: str
    """the start of the command or code"""
    started_at: str
    """the start time, which is unique to this call"""
    duration_ms: int
    tree: str | None
    process: str | None
    """the id of the job, cell or process, for the process_* tools"""
    exit_code: int | None
    status: str | None
    """a cell's status, or timeout if a job reached its time limit"""
    error: str | None
    running: bool

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Call:
        return cls(
            data.get("call"),
            data["tool"],
            data["by"],
            data["summary"],
            data["started_at"],
            data["duration_ms"],
            data.get("tree"),
            data.get("process"),
            data.get("exit_code"),
            data.get("status"),
            data.get("error"),
            data.get("running", False),
        )


class CallAttachOptions(TypedDict):
    since: NotRequired[int]
    """the seq of the last event that the client has had"""


@dataclasses.dataclass
class CallRecord:
    call: str | None
    """the call's id, for call_get and call_attach"""
    tool: str
    by: str
    """the token's name"""
    summary: str
    """the start of the command or code"""
    started_at: str
    """the start time, which is unique to this call"""
    duration_ms: int
    tree: str | None
    process: str | None
    """the id of the job, cell or process, for the process_* tools"""
    exit_code: int | None
    status: str | None
    """a cell's status, or timeout if a job reached its time limit"""
    running: bool
    arguments: Any | None
    """as they were given, without env, input and secrets, and with very long texts cut"""
    result: Any | None
    """what it was answered with; output that was streamed is in here too"""
    error: Error | None
    output: Printed | None
    """what was printed by a command whose call failed, or by a detached process that has ended"""
    missing: str | None
    """why there is no answer: withheld from this token or from all, or dropped for its size or age"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> CallRecord:
        return cls(
            data.get("call"),
            data["tool"],
            data["by"],
            data["summary"],
            data["started_at"],
            data["duration_ms"],
            data.get("tree"),
            data.get("process"),
            data.get("exit_code"),
            data.get("status"),
            data["running"],
            data.get("arguments"),
            data.get("result"),
            Error.from_json(data["error"]) if "error" in data else None,
            Printed.from_json(data["output"]) if "output" in data else None,
            data.get("missing"),
        )


@dataclasses.dataclass
class Calls:
    calls: list[Call]
    truncated: bool
    """more calls did not fit in one message; use before to get them"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Calls:
        return cls(
            [Call.from_json(item) for item in data["calls"]],
            data.get("truncated", False),
        )


@dataclasses.dataclass
class Cell:
    status: str
    """ok, error, interrupted, timeout or died"""
    stdout: str
    stderr: str
    running: bool
    """answer_after_ms has passed; the result then has only id, stdout, stderr, next and next_err"""
    truncated: bool
    id: str | None
    """the id to pass to the process_* tools; set when output was cut"""
    cut: dict[str, Span]
    """the range of bytes cut from each stream; read them with process_output"""
    value: str | None
    """the value of the last expression, as text"""
    outputs: list[Display]
    """rich output, unless it was streamed"""
    outputs_dropped: int | None
    """how many outputs did not fit in 6 MiB"""
    count: int
    duration_ms: int
    error: CellError | None
    exit_code: int | None
    """the exit code of a bash cell, or of a kernel that died"""
    oom: bool
    """the kernel was killed for lack of memory"""
    restarted: bool
    """this cell ran in a new interpreter; unless restored is set, the earlier state is lost"""
    restored: bool
    """the variables were brought back from the kernel's save, except for the names in lost"""
    lost: list[str]
    """what could not be saved or restored"""
    rolled_back: bool

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Cell:
        return cls(
            data["status"],
            data["stdout"],
            data["stderr"],
            data.get("running", False),
            data.get("truncated", False),
            data.get("id"),
            {name: Span.from_json(item) for name, item in data.get("cut", {}).items()},
            data.get("value"),
            [Display.from_json(item) for item in data["outputs"]],
            data.get("outputs_dropped"),
            data["count"],
            data["duration_ms"],
            CellError.from_json(data["error"]) if "error" in data else None,
            data.get("exit_code"),
            data.get("oom", False),
            data.get("restarted", False),
            data.get("restored", False),
            data.get("lost", []),
            data.get("rolled_back", False),
        )


@dataclasses.dataclass
class CellError:
    name: str
    message: str
    traceback: str
    line: int | None
    """the line of the error in this cell, counted from 1"""
    context: str | None
    """the source lines around the error"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> CellError:
        return cls(
            data["name"],
            data["message"],
            data["traceback"],
            data.get("line"),
            data.get("context"),
        )


@dataclasses.dataclass
class Change:
    path: str
    op: str
    """create, write or remove, and with all also rename and chmod; overflow if changes were missed"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Change:
        return cls(
            data["path"],
            data["op"],
        )


@dataclasses.dataclass
class Checked:
    complete: bool
    """false if a prompt should wait for more lines"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Checked:
        return cls(
            data["complete"],
        )


@dataclasses.dataclass
class ClearOutput:
    wait: bool
    """remove it only when the next output comes"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> ClearOutput:
        return cls(
            data["wait"],
        )


@dataclasses.dataclass
class Completions:
    matches: list[str]
    """the completions; each replaces the characters from start up to end"""
    start: int
    end: int
    truncated: bool
    """there are more matches; type more of the name"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Completions:
        return cls(
            data["matches"],
            data["start"],
            data["end"],
            data.get("truncated", False),
        )


@dataclasses.dataclass
class Container:
    exit_code: int
    timed_out: bool
    image: str | None
    """the id of the image that was built"""
    digest: str | None
    """the digest of the manifest that was pushed"""
    stdout: str
    """the last 40 lines"""
    stderr: str
    """the last 40 lines"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Container:
        return cls(
            data["exit_code"],
            data["timed_out"],
            data.get("image"),
            data.get("digest"),
            data["stdout"],
            data["stderr"],
        )


class ContainerBuildOptions(TypedDict):
    context: NotRequired[str]
    """the build context, a directory in the tree"""
    dockerfile: NotRequired[str]
    """a path relative to the tree's root; by default Dockerfile in the context"""
    build_args: NotRequired[Mapping[str, str]]
    """values for ARG"""
    timeout_ms: NotRequired[int]
    """stop the build after this long"""


@dataclasses.dataclass
class Cursor:
    row: int
    col: int

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Cursor:
        return cls(
            data["row"],
            data["col"],
        )


@dataclasses.dataclass
class Detached:
    id: str

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Detached:
        return cls(
            data["id"],
        )


@dataclasses.dataclass
class Details:
    mode: str
    """permissions in octal, such as 644"""
    owner: str
    """the user's name in the sandbox, or its number"""
    group: str
    link: str | None
    """what a symbolic link holds"""
    attributes: dict[str, str]
    """the extended attributes whose names start with user., if their values are text"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Details:
        return cls(
            data["mode"],
            data["owner"],
            data["group"],
            data.get("link"),
            data.get("attributes", {}),
        )


@dataclasses.dataclass
class Display:
    data: dict[str, Any]
    """the output in each format, by MIME type; images are base64"""
    metadata: dict[str, Any]
    display_id: str | None
    """the name under which the output can be updated"""
    update: bool
    """this replaces the earlier outputs with its display_id, and is not shown by itself"""
    is_value: bool
    """this shows the cell's value"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Display:
        return cls(
            data["data"],
            data["metadata"],
            data.get("display_id"),
            data.get("update", False),
            data.get("is_value", False),
        )


@dataclasses.dataclass
class Drained:
    node: str
    moved: int
    stayed: list[WorkspaceMove]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Drained:
        return cls(
            data["node"],
            data["moved"],
            [WorkspaceMove.from_json(item) for item in data["stayed"]],
        )


class EditOptions(TypedDict):
    anywhere: NotRequired[bool]
    """also allow paths outside the working directory, such as /tmp/a or ~/a"""


@dataclasses.dataclass
class Edited:
    files: list[FileDiff]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Edited:
        return cls(
            [FileDiff.from_json(item) for item in data["files"]],
        )


@dataclasses.dataclass
class Ending:
    exit_code: int
    """128+N if signal N killed it; -1 if it timed out"""
    signal: str | None
    """the signal that killed it, such as KILL"""
    timed_out: bool
    oom: bool
    """it was killed for lack of memory"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Ending:
        return cls(
            data["exit_code"],
            data.get("signal"),
            data["timed_out"],
            data.get("oom", False),
        )


@dataclasses.dataclass
class Entries:
    entries: list[Entry]
    truncated: bool
    next: str | None
    """set if the list is truncated; pass it as after to get the following page"""
    skipped: list[Skip]
    """what was left out, and why"""
    skipped_more: int | None
    """how many more paths were left out but did not fit in skipped"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Entries:
        return cls(
            [Entry.from_json(item) for item in data["entries"]],
            data["truncated"],
            data.get("next"),
            [Skip.from_json(item) for item in data.get("skipped", [])],
            data.get("skipped_more"),
        )


@dataclasses.dataclass
class Entry:
    path: str
    type: str
    """file, dir, symlink or other"""
    size: int
    modified: str
    details: Details | None
    """set if they were asked for"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Entry:
        return cls(
            data["path"],
            data["type"],
            data["size"],
            data["modified"],
            Details.from_json(data["details"]) if "details" in data else None,
        )


@dataclasses.dataclass
class Error:
    code: str
    message: str
    """what went wrong, and how to fix it"""
    details: dict[str, Any]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Error:
        return cls(
            data["code"],
            data["message"],
            data.get("details", {}),
        )


class EventFilterOptions(TypedDict):
    all: NotRequired[bool]
    """watch every workspace of the hub; it needs the admin token"""
    kinds: NotRequired[Sequence[str]]
    """only activities of these kinds, such as workspace"""


class ExecOptions(TypedDict):
    cwd: NotRequired[str]
    """the working directory, inside the tree"""
    anywhere: NotRequired[bool]
    """also allow a cwd outside the tree, such as /tmp"""
    profile: NotRequired[bool]
    """read /etc/profile.d and ~/.profile before a script, as a login shell does"""
    wait_for_output: NotRequired[bool]
    """after the command exits, also wait until what it has left in the background has closed its output"""
    announce: NotRequired[bool]
    """send the event started, with a job's id and pid"""
    untimed: NotRequired[bool]
    """let a job run until it ends or is cancelled, in place of timeout_ms"""
    env: NotRequired[Mapping[str, str]]
    """extra environment variables"""
    stdin: NotRequired[str]
    """text for standard input; a job's input is closed after it"""
    stdin_open: NotRequired[bool]
    """keep a job's input open for process_write; the first event, started, gives the job's id"""
    timeout_ms: NotRequired[int]
    """the time limit: for a job, 120000 by default and at most 600000; for a detached process, none by default"""
    merge: NotRequired[bool]
    """merge stderr into stdout, in the order written"""
    restart: NotRequired[bool]
    """start a detached process again after a full stop of its workspace (a pause does not end it); true by default, unless pty is set"""
    keep_awake: NotRequired[bool]
    """count a detached process as activity, so that the workspace is not paused while it works"""
    pty: NotRequired[bool]
    """run on a terminal; all output is then stdout"""
    cols: NotRequired[int]
    """the terminal's width"""
    rows: NotRequired[int]
    """the terminal's height"""
    parse: NotRequired[Literal["json", "jsonl", "yaml"]]
    """parse stdout in this format, and also return it as data in parsed"""
    retry: NotRequired[RetryDict]
    """run a job again if it fails; timeout_ms covers all attempts"""
    stream: NotRequired[bool]
    """send all output as events, uncut, and leave it out of the result"""
    keep_output: NotRequired[bool]
    """with stream, have the output in the result too"""
    max_bytes: NotRequired[int]
    """keep at most this many bytes of each stream: a fifth from the start, and the rest from the end; 512 KiB by default, 4 MiB at most"""
    head: NotRequired[int]
    """keep the first N lines"""
    tail: NotRequired[int]
    """keep the last N lines"""
    quiet: NotRequired[bool]
    """return no output on success, and the last 20 lines on failure"""
    clean: NotRequired[bool]
    """return the text as a terminal would show it: no escape codes, and only the last state of a progress line"""
    encoding: NotRequired[Literal["utf-8", "base64"]]
    """base64 returns the exact bytes"""


class ExecuteOptions(TypedDict):
    command: NotRequired[str]
    """a bash command"""
    filename: NotRequired[str]
    """a .py, .sh or .js file to run"""
    content: NotRequired[str]
    """source to write to filename before it runs; with stateful, the Python code to run"""
    args: NotRequired[Sequence[str]]
    """arguments for filename"""
    stateful: NotRequired[bool]
    """run content, or a .py filename, in the python kernel, which keeps its variables"""
    stream: NotRequired[bool]
    """send the output as events, and leave it out of text"""
    max_bytes: NotRequired[int]
    """keep at most this many bytes of output; 512 KiB by default"""


@dataclasses.dataclass
class Executed:
    exit_code: int
    text: str
    blocked: str | None
    """the guard that refused: inline_script, extension, syntax, forbidden_module or html"""
    running: bool
    """the same as in exec"""
    unchanged: bool
    """the file already had this content"""
    truncated: bool
    id: str | None
    cut: dict[str, Span]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Executed:
        return cls(
            data["exit_code"],
            data["text"],
            data.get("blocked"),
            data.get("running", False),
            data.get("unchanged", False),
            data.get("truncated", False),
            data.get("id"),
            {name: Span.from_json(item) for name, item in data.get("cut", {}).items()},
        )


@dataclasses.dataclass
class File:
    path: str
    content: str | None
    """empty for a binary file"""
    size: int | None
    total_lines: int | None
    sha256: str | None
    """the hash of the whole file"""
    truncated: bool
    """some requested lines did not fit; the limits are 2 MiB per file and 12 MiB per call"""
    binary: bool
    lossy: bool
    """bytes that are not UTF-8 were replaced by U+FFFD; set charset to decode them"""
    media_type: str | None
    """the type of a binary file, judged by its first bytes"""
    picture: Picture | None
    error: Error | None

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> File:
        return cls(
            data["path"],
            data.get("content"),
            data.get("size"),
            data.get("total_lines"),
            data.get("sha256"),
            data.get("truncated", False),
            data.get("binary", False),
            data.get("lossy", False),
            data.get("media_type"),
            Picture.from_json(data["picture"]) if "picture" in data else None,
            Error.from_json(data["error"]) if "error" in data else None,
        )


@dataclasses.dataclass
class FileDiff:
    path: str
    diff: str
    """a unified diff, cut at 32 KiB"""
    sha256: str
    """the hash of the file after the edit"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> FileDiff:
        return cls(
            data["path"],
            data["diff"],
            data["sha256"],
        )


class FileEditDict(TypedDict):
    path: str
    """a file in the tree"""
    edits: Sequence[ReplacementDict]
    """the replacements, applied in order, each to the result of the previous one"""
    sha256: NotRequired[str]
    """edit only if the file still has this hash"""
    charset: NotRequired[str]
    """the file's character set, as in read"""


@dataclasses.dataclass
class FileInfo:
    path: str
    type: str
    """file, dir, symlink or other"""
    size: int
    modified: str
    mode: str
    """permissions in octal, such as 644"""
    owner: str
    """the user's name in the sandbox, or its number"""
    group: str
    link: str | None
    """what a symbolic link holds"""
    attributes: dict[str, str]
    """the extended attributes whose names start with user., if their values are text"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> FileInfo:
        return cls(
            data["path"],
            data["type"],
            data["size"],
            data["modified"],
            data["mode"],
            data["owner"],
            data["group"],
            data.get("link"),
            data.get("attributes", {}),
        )


@dataclasses.dataclass
class Files:
    files: list[File]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Files:
        return cls(
            [File.from_json(item) for item in data["files"]],
        )


@dataclasses.dataclass
class Forked:
    kernel: str

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Forked:
        return cls(
            data["kernel"],
        )


@dataclasses.dataclass
class Gap:
    stream: str
    from_: int
    to: int

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Gap:
        return cls(
            data["stream"],
            data["from"],
            data["to"],
        )


class GrepOptions(TypedDict):
    path: NotRequired[str]
    """a directory or a file; by default the whole tree"""
    glob: NotRequired[str]
    """include only paths that match, such as src/**/*.go; a glob without a slash matches names at any depth"""
    ignored: NotRequired[bool]
    """also include files that git ignores"""
    ignore_case: NotRequired[bool]
    """match without regard to case"""
    literal: NotRequired[bool]
    """treat pattern as plain text"""
    files_only: NotRequired[bool]
    """return only the paths of the files that match, in files"""
    context: NotRequired[int]
    """lines to show before and after each match"""
    limit: NotRequired[int]
    """return at most this many matches"""
    anywhere: NotRequired[bool]
    """also allow paths outside the working directory, such as /tmp/a or ~/a"""


class HistoryOptions(TypedDict):
    limit: NotRequired[int]
    """return at most this many calls"""
    before: NotRequired[str]
    """only calls that started before this time; to get older calls, pass the last started_at"""
    tool: NotRequired[str]
    """only calls of this tool"""
    search: NotRequired[str]
    """only calls whose command, code or path contains this text"""
    by: NotRequired[str]
    """only calls of the token with this name"""
    failed: NotRequired[bool]
    """only calls that ended with an error, or with an exit code other than 0"""


@dataclasses.dataclass
class Image:
    image: str
    id: str
    """the digest of its configuration; references with the same id share one copy"""
    digest: str
    """the digest of its manifest; for an archive, its id"""
    size: int
    """the bytes that it takes on disk"""
    pulled_at: str

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Image:
        return cls(
            data["image"],
            data["id"],
            data["digest"],
            data["size"],
            data["pulled_at"],
        )


@dataclasses.dataclass
class Images:
    images: list[Image]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Images:
        return cls(
            [Image.from_json(item) for item in data["images"]],
        )


@dataclasses.dataclass
class InputRequest:
    prompt: str
    password: bool

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> InputRequest:
        return cls(
            data["prompt"],
            data["password"],
        )


@dataclasses.dataclass
class Inspection:
    text: str
    """empty if the name is unknown"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Inspection:
        return cls(
            data["text"],
        )


@dataclasses.dataclass
class Kernel:
    name: str
    language: str
    state: str
    """starting, idle, busy (running a cell) or dead (it has no interpreter)"""
    saved: bool
    """the kernel is dead, but a stop has saved its state, which its next use restores"""
    count: int
    """how many cells it has run"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Kernel:
        return cls(
            data["name"],
            data["language"],
            data["state"],
            data.get("saved", False),
            data["count"],
        )


class KernelCheckOptions(TypedDict):
    language: NotRequired[str]
    """the same as in kernel_run"""
    kernel: NotRequired[str]
    """the same as in kernel_run"""


class KernelCursorOptions(TypedDict):
    cursor: NotRequired[int]
    """the cursor's position in code, in characters; by default the end"""
    language: NotRequired[str]
    """starts the kernel in this language, if it does not exist"""
    kernel: NotRequired[str]
    """the kernel's name"""


class KernelForkOptions(TypedDict):
    kernel: NotRequired[str]
    """the kernel's name"""


class KernelInputOptions(TypedDict):
    kernel: NotRequired[str]
    """the kernel's name"""


class KernelRefOptions(TypedDict):
    kernel: NotRequired[str]
    """the kernel's name"""


class KernelRunOptions(TypedDict):
    language: NotRequired[str]
    """python, javascript, bash, or an installed Jupyter kernel's name; by default the named kernel's language, or python"""
    kernel: NotRequired[str]
    """the kernel's name; by default the name of the language"""
    timeout_ms: NotRequired[int]
    """interrupt the cell after this long"""
    atomic: NotRequired[bool]
    """Python only: roll back the interpreter's memory unless the cell's status is ok, even after a crash; refused if the kernel holds something that a rollback would break"""
    allow_input: NotRequired[bool]
    """make input() send an input_request event, which you answer with kernel_input"""
    untimed: NotRequired[bool]
    """let the cell run until it ends or is cancelled, in place of timeout_ms"""
    cwd: NotRequired[str]
    """the directory that the interpreter starts in, if this cell starts it"""
    env: NotRequired[Mapping[str, str]]
    """environment variables for this cell alone"""
    typescript: NotRequired[bool]
    """JavaScript only: remove the code's types first, which needs Node 22.13"""
    value_data: NotRequired[bool]
    """Python and JavaScript: also give the value as an output, uncut up to 4 MiB; in Python with the JSON of a list or a dict, and a DataFrame's columns as application/vnd.sandhub.columns+json"""
    stream: NotRequired[bool]
    """send all output as events, uncut, and leave it out of the result"""
    keep_output: NotRequired[bool]
    """with stream, have the output in the result too"""
    max_bytes: NotRequired[int]
    """keep at most this many bytes of each stream: a fifth from the start, and the rest from the end; 512 KiB by default, 4 MiB at most"""
    head: NotRequired[int]
    """keep the first N lines"""
    tail: NotRequired[int]
    """keep the last N lines"""
    quiet: NotRequired[bool]
    """return no output on success, and the last 20 lines on failure"""
    clean: NotRequired[bool]
    """return the text as a terminal would show it: no escape codes, and only the last state of a progress line"""
    encoding: NotRequired[Literal["utf-8", "base64"]]
    """base64 returns the exact bytes"""


@dataclasses.dataclass
class Kernels:
    kernels: list[Kernel]
    languages: list[str]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Kernels:
        return cls(
            [Kernel.from_json(item) for item in data["kernels"]],
            data["languages"],
        )


@dataclasses.dataclass
class Limits:
    memory_mb: int | None
    """memory, in MiB; 0 is no limit"""
    cpus: float | None
    """CPU time, in cores; 0 is no limit"""
    pids: int | None
    """the number of processes and threads; 0 is no limit"""
    disk_mb: int | None
    """disk space for all trees and home directories, in MiB; 0 is no limit"""
    tmp_mb: int | None
    """disk space for /tmp and /var/tmp of all trees, in MiB; 0 is no limit"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Limits:
        return cls(
            data.get("memory_mb"),
            data.get("cpus"),
            data.get("pids"),
            data.get("disk_mb"),
            data.get("tmp_mb"),
        )


class LimitsDict(TypedDict):
    memory_mb: NotRequired[int]
    """memory, in MiB; 0 is no limit"""
    cpus: NotRequired[float]
    """CPU time, in cores; 0 is no limit"""
    pids: NotRequired[int]
    """the number of processes and threads; 0 is no limit"""
    disk_mb: NotRequired[int]
    """disk space for all trees and home directories, in MiB; 0 is no limit"""
    tmp_mb: NotRequired[int]
    """disk space for /tmp and /var/tmp of all trees, in MiB; 0 is no limit"""


class ListOptions(TypedDict):
    path: NotRequired[str]
    """a directory or a file; by default the whole tree"""
    glob: NotRequired[str]
    """include only paths that match, such as src/**/*.go; a glob without a slash matches names at any depth"""
    ignored: NotRequired[bool]
    """also include files that git ignores"""
    depth: NotRequired[int]
    """how many levels to list; by default all"""
    all: NotRequired[bool]
    """leave out neither .git nor what git ignores"""
    details: NotRequired[bool]
    """describe each entry as stat does"""
    limit: NotRequired[int]
    """return at most this many entries"""
    after: NotRequired[str]
    """to get the following page, pass the value of next from the previous result"""
    anywhere: NotRequired[bool]
    """also allow paths outside the working directory, such as /tmp/a or ~/a"""


@dataclasses.dataclass
class Match:
    path: str
    line: int
    text: str
    """up to 500 bytes around the match"""
    before: list[str]
    after: list[str]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Match:
        return cls(
            data["path"],
            data["line"],
            data["text"],
            data.get("before", []),
            data.get("after", []),
        )


@dataclasses.dataclass
class Matches:
    matches: list[Match]
    files: list[str]
    """with files_only, the files that match"""
    truncated: bool
    skipped: list[Skip]
    """what was left out, and why"""
    skipped_more: int | None
    """how many more paths were left out but did not fit in skipped"""
    skipped_binary: int | None
    """how many files were not searched because they are binary"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Matches:
        return cls(
            [Match.from_json(item) for item in data["matches"]],
            data.get("files", []),
            data["truncated"],
            [Skip.from_json(item) for item in data.get("skipped", [])],
            data.get("skipped_more"),
            data.get("skipped_binary"),
        )


class MkdirOptions(TypedDict):
    anywhere: NotRequired[bool]
    """also allow paths outside the working directory, such as /tmp/a or ~/a"""


@dataclasses.dataclass
class ModelAnswer:
    text: str
    """the result or the error, within about 40 KiB"""
    images: list[ModelImage]
    is_error: bool
    """the call was refused; a command that fails is no error"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> ModelAnswer:
        return cls(
            data["text"],
            [ModelImage.from_json(item) for item in data.get("images", [])],
            data["is_error"],
        )


class ModelCallOptions(TypedDict):
    arguments: NotRequired[str]
    """its arguments as JSON text, as the model has written them"""


@dataclasses.dataclass
class ModelImage:
    media_type: str
    """image/png or image/jpeg"""
    data: str
    """in base64"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> ModelImage:
        return cls(
            data["media_type"],
            data["data"],
        )


@dataclasses.dataclass
class ModelTool:
    name: str
    description: str
    input_schema: dict[str, Any]
    """in the part of JSON Schema that all providers accept"""
    read_only: bool

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> ModelTool:
        return cls(
            data["name"],
            data["description"],
            data["input_schema"],
            data["read_only"],
        )


@dataclasses.dataclass
class ModelTools:
    tools: list[ModelTool]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> ModelTools:
        return cls(
            [ModelTool.from_json(item) for item in data["tools"]],
        )


class MoveOptions(TypedDict):
    overwrite: NotRequired[bool]
    """replace a file that is already there"""
    anywhere: NotRequired[bool]
    """also allow paths outside the working directory, such as /tmp/a or ~/a"""


@dataclasses.dataclass
class NetworkFilter:
    deny: list[str]
    """addresses and ranges to refuse, such as 8.8.8.0/24"""
    exempt: list[str]
    """addresses, ranges and names such as *.example.com to which deny does not apply"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> NetworkFilter:
        return cls(
            data.get("deny", []),
            data.get("exempt", []),
        )


class NetworkFilterDict(TypedDict):
    deny: NotRequired[Sequence[str]]
    """addresses and ranges to refuse, such as 8.8.8.0/24"""
    exempt: NotRequired[Sequence[str]]
    """addresses, ranges and names such as *.example.com to which deny does not apply"""


@dataclasses.dataclass
class NewOutput:
    stdout: str
    stderr: str
    next: int
    """the stdout offset to pass as since in the next call"""
    next_err: int
    dropped: int
    """how many bytes of stdout after since are no longer kept"""
    dropped_err: int
    running: bool
    exit_code: int | None
    """set once the process has ended"""
    signal: str | None
    timed_out: bool
    oom: bool

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> NewOutput:
        return cls(
            data["stdout"],
            data["stderr"],
            data["next"],
            data["next_err"],
            data["dropped"],
            data["dropped_err"],
            data["running"],
            data.get("exit_code"),
            data.get("signal"),
            data.get("timed_out", False),
            data.get("oom", False),
        )


@dataclasses.dataclass
class Node:
    name: str
    url: str
    """where the other nodes reach it"""
    state: str
    """up, draining or down"""
    version: str
    workspaces: int
    running: int
    unsaved: int
    """how many of its workspaces cannot wake elsewhere while it is down"""
    room: int
    """about how many more workspaces could run on it"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Node:
        return cls(
            data["name"],
            data["url"],
            data["state"],
            data["version"],
            data["workspaces"],
            data["running"],
            data["unsaved"],
            data["room"],
        )


class NodeDrainOptions(TypedDict):
    node: NotRequired[str]
    """the node's name; by default the one that was called"""
    grace_ms: NotRequired[int]
    """how long the calls in a workspace may go on before its move ends them"""
    undo: NotRequired[bool]
    """move nothing, and let the node take workspaces again"""


@dataclasses.dataclass
class Nodes:
    nodes: list[Node]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Nodes:
        return cls(
            [Node.from_json(item) for item in data["nodes"]],
        )


@dataclasses.dataclass
class Output:
    stream: str
    offset: int
    """the offset of the first byte in the stream"""
    next: int
    """the offset to resume from"""
    data: str

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Output:
        return cls(
            data["stream"],
            data["offset"],
            data["next"],
            data["data"],
        )


@dataclasses.dataclass
class Picture:
    media_type: str | None
    """image/png or image/jpeg"""
    data: str | None
    """the scaled image, in base64"""
    width: int | None
    """the original's width, in pixels"""
    height: int | None
    problem: str | None
    """why there is no data"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Picture:
        return cls(
            data.get("media_type"),
            data.get("data"),
            data.get("width"),
            data.get("height"),
            data.get("problem"),
        )


@dataclasses.dataclass
class Port:
    port: int
    url: str | None
    """an address that reaches the port through the hub and needs no token; not given to a read-only token"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Port:
        return cls(
            data["port"],
            data.get("url"),
        )


@dataclasses.dataclass
class Ports:
    ports: list[Port]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Ports:
        return cls(
            [Port.from_json(item) for item in data["ports"]],
        )


@dataclasses.dataclass
class Printed:
    stdout: str
    stderr: str
    running: bool
    """answer_after_ms has passed; the result then has only id, stdout, stderr, next and next_err"""
    truncated: bool
    id: str | None
    """the id to pass to the process_* tools; set when output was cut"""
    cut: dict[str, Span]
    """the range of bytes cut from each stream; read them with process_output"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Printed:
        return cls(
            data["stdout"],
            data["stderr"],
            data.get("running", False),
            data.get("truncated", False),
            data.get("id"),
            {name: Span.from_json(item) for name, item in data.get("cut", {}).items()},
        )


@dataclasses.dataclass
class Process:
    id: str
    cmd: str | list[str]
    """the first 2 KiB of the command"""
    running: bool
    exit_code: int | None
    """set once the process has ended"""
    signal: str | None
    timed_out: bool
    oom: bool
    started_at: str
    restarts: int
    pty: bool
    keep_awake: bool
    tree: str
    foreground: str | None
    """the name of the program to which a shell has given its terminal"""
    has_children: bool
    """the program on the terminal has started another, which has not ended"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Process:
        return cls(
            data["id"],
            data["cmd"],
            data["running"],
            data.get("exit_code"),
            data.get("signal"),
            data.get("timed_out", False),
            data.get("oom", False),
            data["started_at"],
            data["restarts"],
            data["pty"],
            data.get("keep_awake", False),
            data["tree"],
            data.get("foreground"),
            data.get("has_children", False),
        )


class ProcessAttachOptions(TypedDict):
    since: NotRequired[int]
    """the offset in stdout to start from"""
    since_err: NotRequired[int]
    """the offset in stderr to start from"""
    clean: NotRequired[bool]
    """return the text as a terminal would show it: no escape codes, and only the last state of a progress line"""
    encoding: NotRequired[Literal["utf-8", "base64"]]
    """base64 returns the exact bytes"""


class ProcessKillOptions(TypedDict):
    signal: NotRequired[str]
    """a signal to send to the process group, such as INT; by default the process and all its descendants get TERM, then KILL after 2 s"""


class ProcessOutputOptions(TypedDict):
    since: NotRequired[int]
    """the offset in stdout to start from"""
    since_err: NotRequired[int]
    """the offset in stderr to start from"""
    wait_ms: NotRequired[int]
    """how long to wait if there is no new output"""
    max_bytes: NotRequired[int]
    """return at most this many bytes of each stream"""
    clean: NotRequired[bool]
    """return the text as a terminal would show it: no escape codes, and only the last state of a progress line"""
    encoding: NotRequired[Literal["utf-8", "base64"]]
    """base64 returns the exact bytes"""


class ProcessScreenOptions(TypedDict):
    redraw: NotRequired[bool]
    """also return the escape codes that draw this screen on a new terminal"""


class ProcessWaitOptions(TypedDict):
    timeout_ms: NotRequired[int]
    """how long to wait; 30000 by default"""
    pattern: NotRequired[str]
    """wait until output matches this regular expression (RE2); the search starts at since, or else at the process's latest start; ^ and $ match on each line"""
    port: NotRequired[int]
    """wait until this TCP port accepts connections"""
    max_bytes: NotRequired[int]
    """also return up to this many of the last bytes of each stream that were waited for, at most 1 MiB"""
    clean: NotRequired[bool]
    """return that text as a terminal would show it"""
    since: NotRequired[int]
    """the offset in stdout to start from"""
    since_err: NotRequired[int]
    """the offset in stderr to start from"""


class ProcessWriteOptions(TypedDict):
    encoding: NotRequired[Literal["utf-8", "base64"]]
    """how data is encoded"""


@dataclasses.dataclass
class Processes:
    processes: list[Process]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Processes:
        return cls(
            [Process.from_json(item) for item in data["processes"]],
        )


@dataclasses.dataclass
class Progress:
    image: str
    layer: int
    """the layer that is being read, from 1"""
    layers: int
    bytes: int
    """how much of that layer has been read"""
    total: int | None
    """the size of that layer, if it is known"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Progress:
        return cls(
            data["image"],
            data["layer"],
            data["layers"],
            data["bytes"],
            data.get("total"),
        )


@dataclasses.dataclass
class Ran:
    exit_code: int
    """128+N if signal N killed it; -1 if it timed out"""
    signal: str | None
    """the signal that killed it, such as KILL"""
    timed_out: bool
    oom: bool
    """it was killed for lack of memory"""
    success: bool
    stdout: str
    stderr: str
    running: bool
    """answer_after_ms has passed; the result then has only id, stdout, stderr, next and next_err"""
    truncated: bool
    id: str | None
    """the id to pass to the process_* tools; set when output was cut"""
    cut: dict[str, Span]
    """the range of bytes cut from each stream; read them with process_output"""
    duration_ms: int
    parsed: Any | None
    parse_error: str | None
    attempts: int | None

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Ran:
        return cls(
            data["exit_code"],
            data.get("signal"),
            data["timed_out"],
            data.get("oom", False),
            data["success"],
            data["stdout"],
            data["stderr"],
            data.get("running", False),
            data.get("truncated", False),
            data.get("id"),
            {name: Span.from_json(item) for name, item in data.get("cut", {}).items()},
            data["duration_ms"],
            data.get("parsed"),
            data.get("parse_error"),
            data.get("attempts"),
        )


class ReadOptions(TypedDict):
    offset: NotRequired[int]
    """the first line to return, counted from 1"""
    limit: NotRequired[int]
    """return at most this many lines"""
    encoding: NotRequired[Literal["utf-8", "base64"]]
    """base64 returns the exact bytes, even of a binary file"""
    charset: NotRequired[str]
    """the files' character set, such as latin1; not needed for UTF-8, or for UTF-16 with a byte order mark"""
    pictures: NotRequired[bool]
    """also return each PNG, JPEG, GIF, WebP or BMP file as a picture that a model accepts, for up to 8 files"""
    anywhere: NotRequired[bool]
    """also allow paths outside the working directory, such as /tmp/a or ~/a"""


@dataclasses.dataclass
class Recent:
    stdout: str
    stderr: str
    next: int
    """the stdout offset to pass as since in the next call"""
    next_err: int
    omitted: int | None
    """how many earlier bytes are left out; process_output reads them"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Recent:
        return cls(
            data["stdout"],
            data["stderr"],
            data["next"],
            data["next_err"],
            data.get("omitted"),
        )


@dataclasses.dataclass
class Recovered:
    node: str
    """the node that has it now"""
    saved_at: str | None
    """the time of the save that it has gone back to; left out if it had none, and has started afresh"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Recovered:
        return cls(
            data["node"],
            data.get("saved_at"),
        )


class RemoveOptions(TypedDict):
    recursive: NotRequired[bool]
    """remove a directory and everything in it"""
    anywhere: NotRequired[bool]
    """also allow paths outside the working directory, such as /tmp/a or ~/a"""


class ReplacementDict(TypedDict):
    old: str
    """the text to replace; it must occur exactly once, unless replace_all is set"""
    new: str
    """text to put in its place"""
    replace_all: NotRequired[bool]
    """replace old wherever it occurs"""


@dataclasses.dataclass
class Restored:
    replaced: str | None
    """on a dir, the id of a snapshot of what was there before"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Restored:
        return cls(
            data.get("replaced"),
        )


class RetryDict(TypedDict):
    attempts: int
    """run at most this many times in total"""
    delay_ms: NotRequired[int]
    """the pause between runs"""
    exit_codes: NotRequired[Sequence[int]]
    """retry only after these exit codes; by default after any failure"""


@dataclasses.dataclass
class Retrying:
    attempt: int

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Retrying:
        return cls(
            data["attempt"],
        )


@dataclasses.dataclass
class Screen:
    text: str
    cursor: Cursor
    """the cursor's position, counted from 0"""
    cols: int
    rows: int
    redraw: str | None
    next: int
    """the screen reflects stdout up to this offset"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Screen:
        return cls(
            data["text"],
            Cursor.from_json(data["cursor"]),
            data["cols"],
            data["rows"],
            data.get("redraw"),
            data["next"],
        )


class SecretDict(TypedDict):
    value: str
    """what the proxy puts in place of the placeholder, in the headers of HTTPS requests"""
    hosts: Sequence[str]
    """the only hosts that get the value, such as api.example.com or *.example.com; the port is 443 unless one is given"""


@dataclasses.dataclass
class Sized:
    size: int

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Sized:
        return cls(
            data["size"],
        )


@dataclasses.dataclass
class Skill:
    name: str
    """the new tool's name: lower-case letters, digits, _ and -"""
    description: str
    """what the skill does, to help a caller choose among tools"""
    cmd: str
    """a bash script; arguments reach it as environment variables"""
    params: dict[str, str]
    """maps each argument's lower-case name to its description"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Skill:
        return cls(
            data["name"],
            data["description"],
            data["cmd"],
            data.get("params", {}),
        )


class SkillSaveOptions(TypedDict):
    params: NotRequired[Mapping[str, str]]
    """maps each argument's lower-case name to its description"""


@dataclasses.dataclass
class Skills:
    skills: list[Skill]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Skills:
        return cls(
            [Skill.from_json(item) for item in data["skills"]],
        )


@dataclasses.dataclass
class Skip:
    path: str
    reason: str

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Skip:
        return cls(
            data["path"],
            data["reason"],
        )


@dataclasses.dataclass
class Snapshot:
    id: str
    name: str | None
    workspace: str
    """the id of the workspace that it was taken of, which may have been deleted since"""
    tree: str
    image: str | None
    created_at: str
    size: int
    """the bytes of its files, apart from its image's"""
    added: int
    """how many of those no earlier snapshot had"""
    lost: list[str]
    """the variables that it lacks, each after its kernel's name unless that is python; and the kernels that it lacks whole"""
    warm: int
    """how many branches are kept ready"""
    ready: int
    """how many are ready now"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Snapshot:
        return cls(
            data["id"],
            data.get("name"),
            data["workspace"],
            data["tree"],
            data.get("image"),
            data["created_at"],
            data["size"],
            data["added"],
            data["lost"],
            data["warm"],
            data["ready"],
        )


class SnapshotCreateOptions(TypedDict):
    name: NotRequired[str]
    """a name to use in place of the id, unique in the hub; it needs the admin token"""


class SnapshotListOptions(TypedDict):
    workspace: NotRequired[str]
    """only the snapshots that were taken of this workspace"""


@dataclasses.dataclass
class Snapshots:
    snapshots: list[Snapshot]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Snapshots:
        return cls(
            [Snapshot.from_json(item) for item in data["snapshots"]],
        )


@dataclasses.dataclass
class Span:
    from_: int
    to: int

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Span:
        return cls(
            data["from"],
            data["to"],
        )


@dataclasses.dataclass
class Started:
    process: str
    pid: int | None
    """its process id in the sandbox, unless the program could not be run"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Started:
        return cls(
            data["process"],
            data.get("pid"),
        )


class StatOptions(TypedDict):
    follow: NotRequired[bool]
    """describe what a symbolic link leads to, and not the link"""
    anywhere: NotRequired[bool]
    """also allow paths outside the working directory, such as /tmp/a or ~/a"""


@dataclasses.dataclass
class State:
    running: bool
    exit_code: int | None
    """set once the process has ended"""
    signal: str | None
    timed_out: bool
    oom: bool

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> State:
        return cls(
            data["running"],
            data.get("exit_code"),
            data.get("signal"),
            data.get("timed_out", False),
            data.get("oom", False),
        )


@dataclasses.dataclass
class Token:
    id: str
    token: str | None
    """the secret, which only token_create returns"""
    name: str
    workspace: str
    read_only: bool
    created_at: str
    expires_at: str | None

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Token:
        return cls(
            data["id"],
            data.get("token"),
            data["name"],
            data["workspace"],
            data["read_only"],
            data["created_at"],
            data.get("expires_at"),
        )


class TokenCreateOptions(TypedDict):
    name: NotRequired[str]
    """the name that the history shows for this token's calls; by default the token's id"""
    read_only: NotRequired[bool]
    """allow only the tools that change nothing"""
    ttl_ms: NotRequired[int]
    """how long the token is valid; by default until it is revoked"""


class TokenListOptions(TypedDict):
    workspace: NotRequired[str]
    """only the tokens of this workspace"""


@dataclasses.dataclass
class Tokens:
    tokens: list[Token]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Tokens:
        return cls(
            [Token.from_json(item) for item in data["tokens"]],
        )


@dataclasses.dataclass
class Tool:
    name: str
    description: str
    input_schema: Any
    output_schema: Any
    read_only: bool

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Tool:
        return cls(
            data["name"],
            data["description"],
            data["input_schema"],
            data["output_schema"],
            data["read_only"],
        )


@dataclasses.dataclass
class Tools:
    tools: list[Tool]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Tools:
        return cls(
            [Tool.from_json(item) for item in data["tools"]],
        )


@dataclasses.dataclass
class Tree:
    name: str
    from_: str | None
    dir: str
    created_at: str

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Tree:
        return cls(
            data["name"],
            data.get("from"),
            data["dir"],
            data["created_at"],
        )


class TreeCreateOptions(TypedDict):
    from_: NotRequired[str]
    """the tree whose files and home to copy"""


@dataclasses.dataclass
class TreeDiff:
    diff: str
    """a patch that git apply accepts, of up to 2 MiB"""
    truncated: bool
    """some changed files are left out of the diff entirely; skipped names them"""
    skipped: list[Skip]
    """what was left out, and why"""
    skipped_more: int | None
    """how many more paths were left out but did not fit in skipped"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> TreeDiff:
        return cls(
            data["diff"],
            data["truncated"],
            [Skip.from_json(item) for item in data.get("skipped", [])],
            data.get("skipped_more"),
        )


@dataclasses.dataclass
class Trees:
    trees: list[Tree]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Trees:
        return cls(
            [Tree.from_json(item) for item in data["trees"]],
        )


@dataclasses.dataclass
class Unfinished:
    running: bool
    id: str
    stdout: str
    stderr: str
    next: int
    """the stdout offset to pass as since in the next call"""
    next_err: int
    omitted: int | None
    """how many earlier bytes are left out; process_output reads them"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Unfinished:
        return cls(
            data["running"],
            data["id"],
            data["stdout"],
            data["stderr"],
            data["next"],
            data["next_err"],
            data.get("omitted"),
        )


@dataclasses.dataclass
class Usage:
    memory_mb: float | None
    cpu_seconds: float | None
    """CPU time since the workspace last started"""
    pids: int | None
    disk_mb: float | None
    """disk space used, at the last measurement"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Usage:
        return cls(
            data.get("memory_mb"),
            data.get("cpu_seconds"),
            data.get("pids"),
            data.get("disk_mb"),
        )


@dataclasses.dataclass
class Variable:
    name: str
    type: str
    summary: str

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Variable:
        return cls(
            data["name"],
            data["type"],
            data["summary"],
        )


@dataclasses.dataclass
class Variables:
    variables: list[Variable]
    truncated: bool
    """only the first 2,000 variables are listed"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Variables:
        return cls(
            [Variable.from_json(item) for item in data["variables"]],
            data.get("truncated", False),
        )


@dataclasses.dataclass
class Waited:
    reason: str
    """exit, pattern, port or timeout"""
    running: bool
    exit_code: int | None
    """set once the process has ended"""
    signal: str | None
    timed_out: bool
    oom: bool
    output: Recent | None
    """set with max_bytes"""
    cell: Cell | None
    """the result, without the streams, of a cell that has ended after its call answered"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Waited:
        return cls(
            data["reason"],
            data["running"],
            data.get("exit_code"),
            data.get("signal"),
            data.get("timed_out", False),
            data.get("oom", False),
            Recent.from_json(data["output"]) if "output" in data else None,
            Cell.from_json(data["cell"]) if "cell" in data else None,
        )


class WatchOptions(TypedDict):
    path: NotRequired[str]
    """a directory or a file; by default the whole tree"""
    shallow: NotRequired[bool]
    """watch only the directory's own entries"""
    all: NotRequired[bool]
    """leave out neither .git nor what git ignores, report rename and chmod too, and report a file that is replaced as a write"""
    anywhere: NotRequired[bool]
    """also allow paths outside the working directory, such as /tmp/a or ~/a"""


@dataclasses.dataclass
class Workspace:
    id: str
    name: str
    state: str
    """running or stopped"""
    paused: bool
    """the workspace is stopped, but its memory is kept, so the next call finds everything as it was"""
    node: str | None
    """in a cluster, the name of the node that has it"""
    dir: str
    """the working directory, as commands see it"""
    host_dir: str | None
    """the host directory that the workspace was created on"""
    image: str | None
    """the image that is its system"""
    snapshot: str | None
    """the id of the snapshot that it was branched from"""
    mounts: list[str]
    sandbox: str
    """the sandbox backend in use"""
    created_at: str
    last_active_at: str
    """the end of its latest activity; now, while it has any"""
    idle_timeout_ms: int
    delete_after_ms: int
    """0 is never"""
    labels: dict[str, str]
    secret_hosts: dict[str, list[str]]
    """the hosts of each secret; no answer has the values"""
    env_names: list[str]
    """the names in its env; no answer has the values"""
    network: str | list[str]
    network_filter: NetworkFilter | None
    limits: Limits
    """0 is no limit"""
    usage: Usage
    unenforced: list[str]
    """what the sandbox does not enforce on this host, one sentence per item"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Workspace:
        return cls(
            data["id"],
            data["name"],
            data["state"],
            data["paused"],
            data.get("node"),
            data["dir"],
            data.get("host_dir"),
            data.get("image"),
            data.get("snapshot"),
            data.get("mounts", []),
            data["sandbox"],
            data["created_at"],
            data["last_active_at"],
            data["idle_timeout_ms"],
            data["delete_after_ms"],
            data["labels"],
            data.get("secret_hosts", {}),
            data.get("env_names", []),
            data["network"],
            NetworkFilter.from_json(data["network_filter"]) if "network_filter" in data else None,
            Limits.from_json(data["limits"]),
            Usage.from_json(data["usage"]),
            data["unenforced"],
        )


class WorkspaceCreateOptions(TypedDict):
    name: NotRequired[str]
    """a name to use in place of the id"""
    dir: NotRequired[str]
    """an existing directory on the hub's host to work in; deleting the workspace does not remove it"""
    from_: NotRequired[str]
    """a workspace whose files, home, skills and settings to copy; env goes on top of its own"""
    image: NotRequired[str]
    """an image to use as the system, in which commands are root: a reference such as python:3.12-slim, or docker-archive:PATH or oci:PATH"""
    snapshot: NotRequired[str]
    """the id or name of a snapshot to branch from; the given settings go on top of its own"""
    workdir: NotRequired[str]
    """where commands see the files; by default the image's working directory, or /workspace"""
    user: NotRequired[str]
    """the name of the commands' user, whose home is /home/NAME and may be the workdir; on an image it sets only the home"""
    mounts: NotRequired[Sequence[str]]
    """paths of the hub's host to show at the same paths, read-only"""
    env: NotRequired[Mapping[str, str]]
    """environment variables for every command; an update replaces them all"""
    idle_timeout_ms: NotRequired[int]
    """pause after this long without activity; 0 means never"""
    network: NotRequired[str | Sequence[str]]
    """none, public (the internet, through the hub's proxy), host (no isolation), or a list of allowed hosts such as *.example.com"""
    network_filter: NotRequired[NetworkFilterDict]
    """what to refuse although network allows it; {} removes the filter"""
    limits: NotRequired[LimitsDict]
    """limits on the total of all the workspace's commands; a limit that is left out does not change"""
    labels: NotRequired[Mapping[str, str]]
    """your own names and values, by which workspace_list finds it; an update replaces them all"""
    delete_after_ms: NotRequired[int]
    """delete the workspace after this long without activity; 0, the default, means never"""
    secrets: NotRequired[Mapping[str, SecretDict]]
    """keys that commands can use but not see, by the names of their variables; an update replaces them all"""


class WorkspaceFilterOptions(TypedDict):
    labels: NotRequired[Mapping[str, str]]
    """only workspaces that have all these labels"""
    state: NotRequired[Literal["running", "stopped", "paused"]]
    """only workspaces in this state; those that are paused are also stopped"""
    search: NotRequired[str]
    """only workspaces whose name, id or a label's value contains this text, in any case"""
    limit: NotRequired[int]
    """return at most this many; by default all that fit in one message"""
    after: NotRequired[str]
    """to get the following page, pass the value of next from the previous result"""


@dataclasses.dataclass
class WorkspaceMove:
    workspace: str
    """the workspace's id"""
    name: str
    to: str | None
    """the node that has it now"""
    problem: str | None
    """why it has stayed"""
    left: int
    """how many are still to move"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> WorkspaceMove:
        return cls(
            data["workspace"],
            data["name"],
            data.get("to"),
            data.get("problem"),
            data["left"],
        )


class WorkspaceUpdateOptions(TypedDict):
    env: NotRequired[Mapping[str, str]]
    """environment variables for every command; an update replaces them all"""
    idle_timeout_ms: NotRequired[int]
    """pause after this long without activity; 0 means never"""
    network: NotRequired[str | Sequence[str]]
    """none, public (the internet, through the hub's proxy), host (no isolation), or a list of allowed hosts such as *.example.com"""
    network_filter: NotRequired[NetworkFilterDict]
    """what to refuse although network allows it; {} removes the filter"""
    limits: NotRequired[LimitsDict]
    """limits on the total of all the workspace's commands; a limit that is left out does not change"""
    labels: NotRequired[Mapping[str, str]]
    """your own names and values, by which workspace_list finds it; an update replaces them all"""
    delete_after_ms: NotRequired[int]
    """delete the workspace after this long without activity; 0, the default, means never"""
    secrets: NotRequired[Mapping[str, SecretDict]]
    """keys that commands can use but not see, by the names of their variables; an update replaces them all"""
    keep_env: NotRequired[Sequence[str]]
    """variables that keep their present values when env replaces the others"""
    keep_secrets: NotRequired[Sequence[str]]
    """secrets that stay as they are when secrets replaces the others"""


@dataclasses.dataclass
class Workspaces:
    workspaces: list[Workspace]
    next: str | None
    """set if there are more; pass it as after to get the following page"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Workspaces:
        return cls(
            [Workspace.from_json(item) for item in data["workspaces"]],
            data.get("next"),
        )


class WriteOptions(TypedDict):
    encoding: NotRequired[Literal["utf-8", "base64"]]
    """how content is encoded"""
    mode: NotRequired[str | int]
    """permissions in octal, such as \"755\"; by default unchanged, or 644 for a new file"""
    sha256: NotRequired[str]
    """write only if the file still has this hash; with \"none\", write only if the file does not exist"""
    attributes: NotRequired[Mapping[str, str]]
    """extended attributes, whose names start with user.; they replace all such that the file has"""
    anywhere: NotRequired[bool]
    """also allow paths outside the working directory, such as /tmp/a or ~/a"""


@dataclasses.dataclass
class Written:
    written: int
    """how many bytes were written"""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Written:
        return cls(
            data["written"],
        )


Event = Union[Output, Gap, Started, Retrying, Display, ClearOutput, InputRequest, Change, Activity, Progress, WorkspaceMove]

EVENTS: dict[str, Callable[[dict[str, Any]], Event]] = {
    "output": Output.from_json,
    "gap": Gap.from_json,
    "started": Started.from_json,
    "retry": Retrying.from_json,
    "display": Display.from_json,
    "clear_output": ClearOutput.from_json,
    "input_request": InputRequest.from_json,
    "change": Change.from_json,
    "activity": Activity.from_json,
    "progress": Progress.from_json,
    "move": WorkspaceMove.from_json,
}

# These only watch. Such a call ends with its connection, and is always safe to repeat.
WATCHING_TOOLS = {"process_attach", "watch", "call_attach", "events"}
# These act in no workspace.
GLOBAL_TOOLS = {"workspace_create", "workspace_list", "workspace_delete", "image_pull", "image_list", "image_delete", "snapshot_list", "snapshot_update", "snapshot_delete", "token_list", "token_revoke", "node_list", "node_drain", "workspace_recover"}
