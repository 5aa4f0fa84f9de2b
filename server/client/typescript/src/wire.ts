// Generated from the tool table by `task generate`. Do not edit.

/** `outputWith` has the results that an argument makes possible. */
export interface ToolTable {
  /** Runs a command in the sandbox, and gives its exit code and output. Long output is cut to its head and tail. With detach, it starts a process that lives on, such as a server, and gives only its id. */
  exec: { input: Exec; output: Ran; outputWith: { detach: Detached; answer_after_ms: Unfinished } };
  /** Gives a process's output from an offset. To get only new output, pass the result's next as since in the following call. */
  process_output: { input: ProcessOutput; output: NewOutput };
  /** Sends a process's output as events: first what has been kept, and then new output. It answers when the process exits. */
  process_attach: { input: ProcessAttach; output: Ending };
  /** Writes to a process's standard input, or types on its terminal. */
  process_write: { input: ProcessWrite; output: Written };
  /** Ends a process's standard input. */
  process_close_stdin: { input: ProcessRef; output: Record<string, never> };
  /** Waits until a process exits, prints a pattern, or a port accepts connections. */
  process_wait: { input: ProcessWait; output: Waited };
  /** Ends a process with all its descendants, or sends it a signal. It interrupts a cell. */
  process_kill: { input: ProcessKill; output: State };
  /** Lists the workspace's detached processes, with those that ended in the last 10 minutes. */
  process_list: { input: Target; output: Processes };
  /** Changes the size of a process's terminal. */
  process_resize: { input: ProcessResize; output: Record<string, never> };
  /** Gives a process's terminal as a person would see it, for driving programs such as vim or top. */
  process_screen: { input: ProcessScreen; output: Screen };
  /** Runs code in an interpreter that keeps its state between calls, like a notebook's cell. The first cell starts the kernel. The result has the output, the last expression's value, and plots and tables. */
  kernel_run: { input: KernelRun; output: Cell; outputWith: { answer_after_ms: Unfinished } };
  /** Interrupts a kernel's running cell, as Ctrl-C would. The state stays. */
  kernel_interrupt: { input: KernelRef; output: Record<string, never> };
  /** Replaces a kernel with a new one that has no state. */
  kernel_restart: { input: KernelRef; output: Record<string, never> };
  /** Ends a kernel, with all that it started. */
  kernel_stop: { input: KernelRef; output: Record<string, never> };
  /** Lists the tree's kernels, and the languages that can run. */
  kernel_list: { input: Target; output: Kernels };
  /** Makes a new Python kernel with a copy of all of another's state, to try something without risk. */
  kernel_fork: { input: KernelFork; output: Forked };
  /** Answers a cell's input_request event. */
  kernel_input: { input: KernelInput; output: Record<string, never> };
  /** Lists a kernel's variables. A kernel that is neither running nor saved has none, and is not started. */
  kernel_variables: { input: KernelRef; output: Variables };
  /** Completes the name at a cursor, from a kernel's state. */
  kernel_complete: { input: KernelCursor; output: Completions };
  /** Describes the name at a cursor: its signature and its documentation. */
  kernel_inspect: { input: KernelCursor; output: Inspection };
  /** Says whether code is complete, or whether a prompt should wait for more lines. It runs nothing. */
  kernel_check: { input: KernelCheck; output: Checked };
  /** Runs a bash command; or a .py, .sh or .js file, which it can write first; or with stateful, Python in a kernel that keeps its variables. It answers in plain text, and refuses common mistakes with advice. The limit is 300 s. */
  execute: { input: Execute; output: Executed; outputWith: { answer_after_ms: Unfinished } };
  /** Reads files, or a range of their lines. A file that cannot be read has an error of its own. */
  read: { input: Read; output: Files };
  /** Writes a whole file, in one step, and makes its directories. */
  write: { input: Write; output: Sized };
  /** Replaces text in files. All edits apply, or none does. Everything else in a file stays as it is, with its line ends and its mode. */
  edit: { input: Edit; output: Edited };
  /** Searches files for lines, in the order of their paths. It skips binary files, .git, and what git ignores. */
  grep: { input: Grep; output: Matches };
  /** Lists files and directories, in the order of their paths. It skips .git, and what git ignores. */
  list: { input: List; output: Entries };
  /** Describes one file or directory. */
  stat: { input: Stat; output: FileInfo };
  /** Makes a directory, which must not exist yet. */
  mkdir: { input: Mkdir; output: Record<string, never> };
  /** Moves or renames a file or a directory. */
  move: { input: Move; output: Record<string, never> };
  /** Removes a file or a directory. */
  remove: { input: Remove; output: Record<string, never> };
  /** Sends a change event when a file changes, until it is cancelled. It continues across stops, and does not wake the workspace. */
  watch: { input: Watch; output: Record<string, never> };
  /** Makes a workspace: files, a sandbox and a network of its own. It starts empty, on a directory of the host, on an image, as a branch of a snapshot, or as a copy of another. */
  workspace_create: { input: WorkspaceCreate; output: Workspace };
  /** Changes a workspace's settings. What is left out stays as it is. */
  workspace_update: { input: WorkspaceUpdate; output: Workspace };
  /** Describes a workspace: its state, its confinement and what it uses. */
  workspace_info: { input: Target; output: Workspace };
  /** Lists the workspaces that the token may use, oldest first. */
  workspace_list: { input: WorkspaceFilter; output: Workspaces };
  /** Freezes a workspace now, as idleness does. It uses no processor time, and the next call that needs it finds everything as it was. */
  workspace_pause: { input: Target; output: Record<string, never> };
  /** Stops a workspace's sandboxes, and frees its memory. Files stay, Python and bash kernels are saved, and processes start again at the next call. */
  workspace_stop: { input: Target; output: Record<string, never> };
  /** Deletes a workspace with its files and its history. A directory of the host that it was made on stays. */
  workspace_delete: { input: WorkspaceDelete; output: Record<string, never> };
  /** Makes a separate working copy of a tree's files, with its own sandbox on the workspace's network, for work in parallel. */
  tree_create: { input: TreeCreate; output: Tree };
  /** Lists a workspace's trees. */
  tree_list: { input: Target; output: Trees };
  /** Gives a tree's changes since it was made, as a patch for git apply. It skips .git, and what git ignores. */
  tree_diff: { input: Named; output: TreeDiff };
  /** Deletes a tree with its files, processes and kernels. */
  tree_delete: { input: Named; output: Record<string, never> };
  /** Gets the latest version of an image, and sends progress events. Workspaces keep the version that they were made on. */
  image_pull: { input: ImageRef; output: Image };
  /** Lists the images that the hub has. */
  image_list: { input: Record<string, never>; output: Images };
  /** Deletes an image that no workspace and no snapshot has. */
  image_delete: { input: ImageRef; output: Record<string, never> };
  /** Saves a tree as it is now: its files, home, /tmp and system, the variables of its kernels, and its restartable processes. The tree goes on as it was. */
  snapshot_create: { input: SnapshotCreate; output: Snapshot };
  /** Puts a tree back to a snapshot, and ends all that runs in it. On a dir it first takes a snapshot of what it replaces, and leaves .git alone. */
  snapshot_restore: { input: SnapshotRestore; output: Restored };
  /** Lists the snapshots that the token may use, oldest first. */
  snapshot_list: { input: SnapshotList; output: Snapshots };
  /** Sets how many branches of a snapshot are kept ready for workspace_create. */
  snapshot_update: { input: SnapshotUpdate; output: Snapshot };
  /** Deletes a snapshot. Its branches keep their files. */
  snapshot_delete: { input: SnapshotRef; output: Record<string, never> };
  /** Lists the workspace's ports that accept connections, each with an address that opens it in a browser. */
  port_list: { input: Target; output: Ports };
  /** Makes a token for one workspace. Its secret is shown only this once. */
  token_create: { input: TokenCreate; output: Token };
  /** Lists the tokens that have not expired or been revoked. */
  token_list: { input: TokenList; output: Tokens };
  /** Ends a token, and closes its sessions. */
  token_revoke: { input: TokenRevoke; output: Record<string, never> };
  /** Builds a container image from a Dockerfile in the tree, with buildah, outside the sandbox. A hub offers it only with --container-builds. */
  container_build: { input: ContainerBuild; output: Container };
  /** Pushes an image that container_build made to the operator's registry. */
  container_push: { input: ContainerPush; output: Container };
  /** Lists the nodes of the cluster. */
  node_list: { input: Record<string, never>; output: Nodes };
  /** Moves a node's workspaces to the others, and sends a move event for each. The node takes no new ones until it restarts. */
  node_drain: { input: NodeDrain; output: Drained };
  /** Takes a workspace from a node that is down, as it was at its last save. If that node returns, its own copy becomes another workspace. */
  workspace_recover: { input: WorkspaceRecover; output: Recovered };
  /** Lists the workspace's last 10,000 calls, newest first: who ran what, when, and how it ended. */
  history: { input: History; output: Calls };
  /** Gives what the hub has kept of any client's call: its arguments, and its answer with all output. */
  call_get: { input: CallRef; output: CallRecord };
  /** Sends a call's events, first the kept and then the live ones. It answers as call_get does, once that call has ended. */
  call_attach: { input: CallAttach; output: CallRecord };
  /** Sends an activity event for each call, process and kernel of the workspace, or with all of the whole hub, from any client, until it is cancelled. It starts with the jobs and cells that are running. */
  events: { input: EventFilter; output: Record<string, never> };
  /** Makes several calls in order, up to the first error or failed command. */
  batch: { input: Batch; output: Answers };
  /** Saves a command as a new tool of this workspace, or replaces the skill of that name. The tool takes each of params as a string, runs for up to 10 minutes, and answers as exec does. */
  skill_save: { input: SkillSave; output: Skill };
  /** Lists the workspace's skills. */
  skill_list: { input: Target; output: Skills };
  /** Deletes a skill. */
  skill_delete: { input: Named; output: Record<string, never> };
  /** Lists the tools that the token may call, with the workspace's skills. */
  tools: { input: Target; output: Tools };
  /** Lists the tools that an agent needs, and the workspace's skills, as MCP offers them to a model. */
  model_tools: { input: Target; output: ModelTools };
  /** Makes a model's call of one of those tools, and gives the answer as text and images for the model. The call reaches no other workspace and no setting, whatever the token allows. */
  model_call: { input: ModelCall; output: ModelAnswer };
}

export interface EventTable {
  output: Output;
  gap: Gap;
  started: Started;
  retry: Retrying;
  display: Display;
  clear_output: ClearOutput;
  input_request: InputRequest;
  change: Change;
  activity: Activity;
  progress: Progress;
  move: WorkspaceMove;
}

/** The built-in tools. */
export const toolNames: readonly string[] = [
  "exec",
  "process_output",
  "process_attach",
  "process_write",
  "process_close_stdin",
  "process_wait",
  "process_kill",
  "process_list",
  "process_resize",
  "process_screen",
  "kernel_run",
  "kernel_interrupt",
  "kernel_restart",
  "kernel_stop",
  "kernel_list",
  "kernel_fork",
  "kernel_input",
  "kernel_variables",
  "kernel_complete",
  "kernel_inspect",
  "kernel_check",
  "execute",
  "read",
  "write",
  "edit",
  "grep",
  "list",
  "stat",
  "mkdir",
  "move",
  "remove",
  "watch",
  "workspace_create",
  "workspace_update",
  "workspace_info",
  "workspace_list",
  "workspace_pause",
  "workspace_stop",
  "workspace_delete",
  "tree_create",
  "tree_list",
  "tree_diff",
  "tree_delete",
  "image_pull",
  "image_list",
  "image_delete",
  "snapshot_create",
  "snapshot_restore",
  "snapshot_list",
  "snapshot_update",
  "snapshot_delete",
  "port_list",
  "token_create",
  "token_list",
  "token_revoke",
  "container_build",
  "container_push",
  "node_list",
  "node_drain",
  "workspace_recover",
  "history",
  "call_get",
  "call_attach",
  "events",
  "batch",
  "skill_save",
  "skill_list",
  "skill_delete",
  "tools",
  "model_tools",
  "model_call",
];

/** The tools that change nothing. */
export const readingTools: readonly string[] = [
  "process_output",
  "process_attach",
  "process_wait",
  "process_list",
  "process_screen",
  "kernel_list",
  "kernel_variables",
  "kernel_complete",
  "kernel_inspect",
  "read",
  "grep",
  "list",
  "stat",
  "watch",
  "workspace_info",
  "workspace_list",
  "tree_list",
  "tree_diff",
  "image_list",
  "snapshot_list",
  "port_list",
  "token_list",
  "node_list",
  "history",
  "call_get",
  "call_attach",
  "events",
  "skill_list",
  "tools",
  "model_tools",
];

/** The tools that only watch. Such a call ends with its connection, and is always safe to repeat. */
export const watchingTools: readonly string[] = [
  "process_attach",
  "watch",
  "call_attach",
  "events",
];

/** The tools that act in no workspace. */
export const globalTools: readonly string[] = [
  "workspace_create",
  "workspace_list",
  "workspace_delete",
  "image_pull",
  "image_list",
  "image_delete",
  "snapshot_list",
  "snapshot_update",
  "snapshot_delete",
  "token_list",
  "token_revoke",
  "node_list",
  "node_drain",
  "workspace_recover",
];

export interface Activity {
  /** call, process, kernel, workspace, skill, snapshot, network or secret */
  kind: string;
  /** created, started, ended, updated, suspended, stopped, died, saved, restored, deleted, refused or used */
  state: string;
  /** the workspace's id */
  workspace?: string;
  /** the call's id, for call_get and call_attach */
  call?: string;
  tool: string;
  /** the token's name */
  by: string;
  /** the start of the command or code */
  summary: string;
  /** the start time, which is unique to this call */
  started_at: string;
  duration_ms: number;
  tree?: string;
  /** the id of the job, cell or process, for the process_* tools */
  process?: string;
  exit_code?: number;
  /** a cell's status, or timeout if a job reached its time limit */
  status?: string;
  error?: string;
  running?: boolean;
  kernel?: string;
  /** the names of the secrets that a request has used */
  secrets?: string[];
  /** the workspace that has stopped keeps its memory */
  paused?: boolean;
  /** how many activities were dropped before this one, because the client read too slowly */
  missed?: number;
}

export interface Answer {
  result?: unknown;
  error?: Error;
}

export interface Answers {
  answers: Answer[];
}

export interface Batch {
  /** the calls to make, in order */
  calls: BatchCall[];
  /** continue after an error or a failed command */
  keep_going?: boolean;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface BatchCall {
  /** the tool's name */
  tool: string;
  /** its arguments */
  arguments?: unknown;
}

export interface Call {
  /** the call's id, for call_get and call_attach */
  call?: string;
  tool: string;
  /** the token's name */
  by: string;
  /** the start of the command or code */
  summary: string;
  /** the start time, which is unique to this call */
  started_at: string;
  duration_ms: number;
  tree?: string;
  /** the id of the job, cell or process, for the process_* tools */
  process?: string;
  exit_code?: number;
  /** a cell's status, or timeout if a job reached its time limit */
  status?: string;
  error?: string;
  running?: boolean;
}

export interface CallAttach {
  /** the call's id, from history or from an activity event */
  call: string;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
  /** the seq of the last event that the client has had */
  since?: number;
}

export interface CallRecord {
  /** the call's id, for call_get and call_attach */
  call?: string;
  tool: string;
  /** the token's name */
  by: string;
  /** the start of the command or code */
  summary: string;
  /** the start time, which is unique to this call */
  started_at: string;
  duration_ms: number;
  tree?: string;
  /** the id of the job, cell or process, for the process_* tools */
  process?: string;
  exit_code?: number;
  /** a cell's status, or timeout if a job reached its time limit */
  status?: string;
  running: boolean;
  /** as they were given, without env, input and secrets, and with very long texts cut */
  arguments?: unknown;
  /** what it was answered with; output that was streamed is in here too */
  result?: unknown;
  error?: Error;
  /** what was printed by a command whose call failed, or by a detached process that has ended */
  output?: Printed;
  /** why there is no answer: withheld from this token or from all, or dropped for its size or age */
  missing?: string;
}

export interface CallRef {
  /** the call's id, from history or from an activity event */
  call: string;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface Calls {
  calls: Call[];
  /** more calls did not fit in one message; use before to get them */
  truncated?: boolean;
}

export interface Cell {
  /** ok, error, interrupted, timeout or died */
  status: string;
  stdout: string;
  stderr: string;
  /** answer_after_ms has passed; the result then has only id, stdout, stderr, next and next_err */
  running?: boolean;
  truncated?: boolean;
  /** the id to pass to the process_* tools; set when output was cut */
  id?: string;
  /** the range of bytes cut from each stream; read them with process_output */
  cut?: Record<string, Span>;
  /** the value of the last expression, as text */
  value?: string;
  /** rich output, unless it was streamed */
  outputs: Display[];
  /** how many outputs did not fit in 6 MiB */
  outputs_dropped?: number;
  count: number;
  duration_ms: number;
  error?: CellError;
  /** the exit code of a bash cell, or of a kernel that died */
  exit_code?: number;
  /** the kernel was killed for lack of memory */
  oom?: boolean;
  /** this cell ran in a new interpreter; unless restored is set, the earlier state is lost */
  restarted?: boolean;
  /** the variables were brought back from the kernel's save, except for the names in lost */
  restored?: boolean;
  /** what could not be saved or restored */
  lost?: string[];
  rolled_back?: boolean;
}

export interface CellError {
  name: string;
  message: string;
  traceback: string;
  /** the line of the error in this cell, counted from 1 */
  line?: number;
  /** the source lines around the error */
  context?: string;
}

export interface Change {
  path: string;
  /** create, write or remove, and with all also rename and chmod; overflow if changes were missed */
  op: string;
}

export interface Checked {
  /** false if a prompt should wait for more lines */
  complete: boolean;
}

export interface ClearOutput {
  /** remove it only when the next output comes */
  wait: boolean;
}

export interface Completions {
  /** the completions; each replaces the characters from start up to end */
  matches: string[];
  start: number;
  end: number;
  /** there are more matches; type more of the name */
  truncated?: boolean;
}

export interface Container {
  exit_code: number;
  timed_out: boolean;
  /** the id of the image that was built */
  image?: string;
  /** the digest of the manifest that was pushed */
  digest?: string;
  /** the last 40 lines */
  stdout: string;
  /** the last 40 lines */
  stderr: string;
}

export interface ContainerBuild {
  /** the image's name, under the hub's registry prefix */
  tag: string;
  /** the build context, a directory in the tree */
  context?: string;
  /** a path relative to the tree's root; by default Dockerfile in the context */
  dockerfile?: string;
  /** values for ARG */
  build_args?: Record<string, string>;
  /** stop the build after this long */
  timeout_ms?: number;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface ContainerPush {
  /** an image that container_build made */
  tag: string;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface Cursor {
  row: number;
  col: number;
}

export interface Detached {
  id: string;
}

export interface Details {
  /** permissions in octal, such as 644 */
  mode: string;
  /** the user's name in the sandbox, or its number */
  owner: string;
  group: string;
  /** what a symbolic link holds */
  link?: string;
  /** the extended attributes whose names start with user., if their values are text */
  attributes?: Record<string, string>;
}

export interface Display {
  /** the output in each format, by MIME type; images are base64 */
  data: Record<string, unknown>;
  metadata: Record<string, unknown>;
  /** the name under which the output can be updated */
  display_id?: string;
  /** this replaces the earlier outputs with its display_id, and is not shown by itself */
  update?: boolean;
  /** this shows the cell's value */
  is_value?: boolean;
}

export interface Drained {
  node: string;
  moved: number;
  stayed: WorkspaceMove[];
}

export interface Edit {
  /** the files to change; if any edit fails, no file is changed */
  files: FileEdit[];
  /** also allow paths outside the working directory, such as /tmp/a or ~/a */
  anywhere?: boolean;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface Edited {
  files: FileDiff[];
}

export interface Ending {
  /** 128+N if signal N killed it; -1 if it timed out */
  exit_code: number;
  /** the signal that killed it, such as KILL */
  signal?: string;
  timed_out: boolean;
  /** it was killed for lack of memory */
  oom?: boolean;
}

export interface Entries {
  entries: Entry[];
  truncated: boolean;
  /** set if the list is truncated; pass it as after to get the following page */
  next?: string;
  /** what was left out, and why */
  skipped?: Skip[];
  /** how many more paths were left out but did not fit in skipped */
  skipped_more?: number;
}

export interface Entry {
  path: string;
  /** file, dir, symlink or other */
  type: string;
  size: number;
  modified: string;
  /** set if they were asked for */
  details?: Details;
}

export interface Error {
  code: string;
  /** what went wrong, and how to fix it */
  message: string;
  details?: Record<string, unknown>;
}

export interface EventFilter {
  /** watch every workspace of the hub; it needs the admin token */
  all?: boolean;
  /** only activities of these kinds, such as workspace */
  kinds?: string[];
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface Exec {
  /** a bash script, or an array to run without a shell */
  cmd: string | string[];
  /** the working directory, inside the tree */
  cwd?: string;
  /** also allow a cwd outside the tree, such as /tmp */
  anywhere?: boolean;
  /** read /etc/profile.d and ~/.profile before a script, as a login shell does */
  profile?: boolean;
  /** after the command exits, also wait until what it has left in the background has closed its output */
  wait_for_output?: boolean;
  /** send the event started, with a job's id and pid */
  announce?: boolean;
  /** let a job run until it ends or is cancelled, in place of timeout_ms */
  untimed?: boolean;
  /** extra environment variables */
  env?: Record<string, string>;
  /** text for standard input; a job's input is closed after it */
  stdin?: string;
  /** keep a job's input open for process_write; the first event, started, gives the job's id */
  stdin_open?: boolean;
  /** the time limit: for a job, 120000 by default and at most 600000; for a detached process, none by default */
  timeout_ms?: number;
  /** merge stderr into stdout, in the order written */
  merge?: boolean;
  /** run in the background, and return the process's id at once */
  detach?: boolean;
  /** start a detached process again after a full stop of its workspace (a pause does not end it); true by default, unless pty is set */
  restart?: boolean;
  /** count a detached process as activity, so that the workspace is not paused while it works */
  keep_awake?: boolean;
  /** run on a terminal; all output is then stdout */
  pty?: boolean;
  /** the terminal's width */
  cols?: number;
  /** the terminal's height */
  rows?: number;
  /** parse stdout in this format, and also return it as data in parsed */
  parse?: "json" | "jsonl" | "yaml";
  /** run a job again if it fails; timeout_ms covers all attempts */
  retry?: Retry;
  /** send all output as events, uncut, and leave it out of the result */
  stream?: boolean;
  /** with stream, have the output in the result too */
  keep_output?: boolean;
  /** keep at most this many bytes of each stream: a fifth from the start, and the rest from the end; 512 KiB by default, 4 MiB at most */
  max_bytes?: number;
  /** keep the first N lines */
  head?: number;
  /** keep the last N lines */
  tail?: number;
  /** return no output on success, and the last 20 lines on failure */
  quiet?: boolean;
  /** return the text as a terminal would show it: no escape codes, and only the last state of a progress line */
  clean?: boolean;
  /** base64 returns the exact bytes */
  encoding?: "utf-8" | "base64";
  /** if the command still runs after this long, answer with running, its id and its output so far, and let it go on; process_wait gives the rest */
  answer_after_ms?: number;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface Execute {
  /** a bash command */
  command?: string;
  /** a .py, .sh or .js file to run */
  filename?: string;
  /** source to write to filename before it runs; with stateful, the Python code to run */
  content?: string;
  /** arguments for filename */
  args?: string[];
  /** run content, or a .py filename, in the python kernel, which keeps its variables */
  stateful?: boolean;
  /** send the output as events, and leave it out of text */
  stream?: boolean;
  /** keep at most this many bytes of output; 512 KiB by default */
  max_bytes?: number;
  /** if the command still runs after this long, answer with running, its id and its output so far, and let it go on; process_wait gives the rest */
  answer_after_ms?: number;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface Executed {
  exit_code: number;
  text: string;
  /** the guard that refused: inline_script, extension, syntax, forbidden_module or html */
  blocked?: string;
  /** the same as in exec */
  running?: boolean;
  /** the file already had this content */
  unchanged?: boolean;
  truncated?: boolean;
  id?: string;
  cut?: Record<string, Span>;
}

export interface File {
  path: string;
  /** empty for a binary file */
  content?: string;
  size?: number;
  total_lines?: number;
  /** the hash of the whole file */
  sha256?: string;
  /** some requested lines did not fit; the limits are 2 MiB per file and 12 MiB per call */
  truncated?: boolean;
  binary?: boolean;
  /** bytes that are not UTF-8 were replaced by U+FFFD; set charset to decode them */
  lossy?: boolean;
  /** the type of a binary file, judged by its first bytes */
  media_type?: string;
  picture?: Picture;
  error?: Error;
}

export interface FileDiff {
  path: string;
  /** a unified diff, cut at 32 KiB */
  diff: string;
  /** the hash of the file after the edit */
  sha256: string;
}

export interface FileEdit {
  /** a file in the tree */
  path: string;
  /** the replacements, applied in order, each to the result of the previous one */
  edits: Replacement[];
  /** edit only if the file still has this hash */
  sha256?: string;
  /** the file's character set, as in read */
  charset?: string;
}

export interface FileInfo {
  path: string;
  /** file, dir, symlink or other */
  type: string;
  size: number;
  modified: string;
  /** permissions in octal, such as 644 */
  mode: string;
  /** the user's name in the sandbox, or its number */
  owner: string;
  group: string;
  /** what a symbolic link holds */
  link?: string;
  /** the extended attributes whose names start with user., if their values are text */
  attributes?: Record<string, string>;
}

export interface Files {
  files: File[];
}

export interface Forked {
  kernel: string;
}

export interface Gap {
  stream: string;
  from: number;
  to: number;
}

export interface Grep {
  /** a regular expression (RE2), matched against each line */
  pattern: string;
  /** a directory or a file; by default the whole tree */
  path?: string;
  /** include only paths that match, such as src/**\/*.go; a glob without a slash matches names at any depth */
  glob?: string;
  /** also include files that git ignores */
  ignored?: boolean;
  /** match without regard to case */
  ignore_case?: boolean;
  /** treat pattern as plain text */
  literal?: boolean;
  /** return only the paths of the files that match, in files */
  files_only?: boolean;
  /** lines to show before and after each match */
  context?: number;
  /** return at most this many matches */
  limit?: number;
  /** also allow paths outside the working directory, such as /tmp/a or ~/a */
  anywhere?: boolean;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface History {
  /** return at most this many calls */
  limit?: number;
  /** only calls that started before this time; to get older calls, pass the last started_at */
  before?: string;
  /** only calls of this tool */
  tool?: string;
  /** only calls whose command, code or path contains this text */
  search?: string;
  /** only calls of the token with this name */
  by?: string;
  /** only calls that ended with an error, or with an exit code other than 0 */
  failed?: boolean;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface Image {
  image: string;
  /** the digest of its configuration; references with the same id share one copy */
  id: string;
  /** the digest of its manifest; for an archive, its id */
  digest: string;
  /** the bytes that it takes on disk */
  size: number;
  pulled_at: string;
}

export interface ImageRef {
  /** a reference such as python:3.12-slim, or docker-archive:PATH or oci:PATH on the hub's host */
  image: string;
}

export interface Images {
  images: Image[];
}

export interface InputRequest {
  prompt: string;
  password: boolean;
}

export interface Inspection {
  /** empty if the name is unknown */
  text: string;
}

export interface Kernel {
  name: string;
  language: string;
  /** starting, idle, busy (running a cell) or dead (it has no interpreter) */
  state: string;
  /** the kernel is dead, but a stop has saved its state, which its next use restores */
  saved?: boolean;
  /** how many cells it has run */
  count: number;
}

export interface KernelCheck {
  /** the lines typed so far */
  code: string;
  /** the same as in kernel_run */
  language?: string;
  /** the same as in kernel_run */
  kernel?: string;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface KernelCursor {
  /** the cell being written */
  code: string;
  /** the cursor's position in code, in characters; by default the end */
  cursor?: number;
  /** starts the kernel in this language, if it does not exist */
  language?: string;
  /** the kernel's name */
  kernel?: string;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface KernelFork {
  /** the new kernel's name */
  to: string;
  /** the kernel's name */
  kernel?: string;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface KernelInput {
  /** the line of input, without a newline */
  text: string;
  /** the kernel's name */
  kernel?: string;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface KernelRef {
  /** the kernel's name */
  kernel?: string;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface KernelRun {
  /** the code to run */
  code: string;
  /** python, javascript, bash, or an installed Jupyter kernel's name; by default the named kernel's language, or python */
  language?: string;
  /** the kernel's name; by default the name of the language */
  kernel?: string;
  /** interrupt the cell after this long */
  timeout_ms?: number;
  /** Python only: roll back the interpreter's memory unless the cell's status is ok, even after a crash; refused if the kernel holds something that a rollback would break */
  atomic?: boolean;
  /** make input() send an input_request event, which you answer with kernel_input */
  allow_input?: boolean;
  /** let the cell run until it ends or is cancelled, in place of timeout_ms */
  untimed?: boolean;
  /** the directory that the interpreter starts in, if this cell starts it */
  cwd?: string;
  /** environment variables for this cell alone */
  env?: Record<string, string>;
  /** JavaScript only: remove the code's types first, which needs Node 22.13 */
  typescript?: boolean;
  /** Python and JavaScript: also give the value as an output, uncut up to 4 MiB; in Python with the JSON of a list or a dict, and a DataFrame's columns as application/vnd.sandhub.columns+json */
  value_data?: boolean;
  /** send all output as events, uncut, and leave it out of the result */
  stream?: boolean;
  /** with stream, have the output in the result too */
  keep_output?: boolean;
  /** keep at most this many bytes of each stream: a fifth from the start, and the rest from the end; 512 KiB by default, 4 MiB at most */
  max_bytes?: number;
  /** keep the first N lines */
  head?: number;
  /** keep the last N lines */
  tail?: number;
  /** return no output on success, and the last 20 lines on failure */
  quiet?: boolean;
  /** return the text as a terminal would show it: no escape codes, and only the last state of a progress line */
  clean?: boolean;
  /** base64 returns the exact bytes */
  encoding?: "utf-8" | "base64";
  /** if the command still runs after this long, answer with running, its id and its output so far, and let it go on; process_wait gives the rest */
  answer_after_ms?: number;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface Kernels {
  kernels: Kernel[];
  languages: string[];
}

export interface Limits {
  /** memory, in MiB; 0 is no limit */
  memory_mb?: number;
  /** CPU time, in cores; 0 is no limit */
  cpus?: number;
  /** the number of processes and threads; 0 is no limit */
  pids?: number;
  /** disk space for all trees and home directories, in MiB; 0 is no limit */
  disk_mb?: number;
  /** disk space for /tmp and /var/tmp of all trees, in MiB; 0 is no limit */
  tmp_mb?: number;
}

export interface List {
  /** a directory or a file; by default the whole tree */
  path?: string;
  /** include only paths that match, such as src/**\/*.go; a glob without a slash matches names at any depth */
  glob?: string;
  /** also include files that git ignores */
  ignored?: boolean;
  /** how many levels to list; by default all */
  depth?: number;
  /** leave out neither .git nor what git ignores */
  all?: boolean;
  /** describe each entry as stat does */
  details?: boolean;
  /** return at most this many entries */
  limit?: number;
  /** to get the following page, pass the value of next from the previous result */
  after?: string;
  /** also allow paths outside the working directory, such as /tmp/a or ~/a */
  anywhere?: boolean;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface Match {
  path: string;
  line: number;
  /** up to 500 bytes around the match */
  text: string;
  before?: string[];
  after?: string[];
}

export interface Matches {
  matches: Match[];
  /** with files_only, the files that match */
  files?: string[];
  truncated: boolean;
  /** what was left out, and why */
  skipped?: Skip[];
  /** how many more paths were left out but did not fit in skipped */
  skipped_more?: number;
  /** how many files were not searched because they are binary */
  skipped_binary?: number;
}

export interface Mkdir {
  /** the new directory; missing parent directories are created */
  path: string;
  /** also allow paths outside the working directory, such as /tmp/a or ~/a */
  anywhere?: boolean;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface ModelAnswer {
  /** the result or the error, within about 40 KiB */
  text: string;
  images?: ModelImage[];
  /** the call was refused; a command that fails is no error */
  is_error: boolean;
}

export interface ModelCall {
  /** the tool that the model has chosen */
  name: string;
  /** its arguments as JSON text, as the model has written them */
  arguments?: string;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface ModelImage {
  /** image/png or image/jpeg */
  media_type: string;
  /** in base64 */
  data: string;
}

export interface ModelTool {
  name: string;
  description: string;
  /** in the part of JSON Schema that all providers accept */
  input_schema: Record<string, unknown>;
  read_only: boolean;
}

export interface ModelTools {
  tools: ModelTool[];
}

export interface Move {
  /** a file or a directory in the tree */
  from: string;
  /** the new path, including the name; missing parent directories are created */
  to: string;
  /** replace a file that is already there */
  overwrite?: boolean;
  /** also allow paths outside the working directory, such as /tmp/a or ~/a */
  anywhere?: boolean;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface Named {
  /** the name of the tree or the skill */
  name: string;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface NetworkFilter {
  /** addresses and ranges to refuse, such as 8.8.8.0/24 */
  deny?: string[];
  /** addresses, ranges and names such as *.example.com to which deny does not apply */
  exempt?: string[];
}

export interface NewOutput {
  stdout: string;
  stderr: string;
  /** the stdout offset to pass as since in the next call */
  next: number;
  next_err: number;
  /** how many bytes of stdout after since are no longer kept */
  dropped: number;
  dropped_err: number;
  running: boolean;
  /** set once the process has ended */
  exit_code?: number;
  signal?: string;
  timed_out?: boolean;
  oom?: boolean;
}

export interface Node {
  name: string;
  /** where the other nodes reach it */
  url: string;
  /** up, draining or down */
  state: string;
  version: string;
  workspaces: number;
  running: number;
  /** how many of its workspaces cannot wake elsewhere while it is down */
  unsaved: number;
  /** about how many more workspaces could run on it */
  room: number;
}

export interface NodeDrain {
  /** the node's name; by default the one that was called */
  node?: string;
  /** how long the calls in a workspace may go on before its move ends them */
  grace_ms?: number;
  /** move nothing, and let the node take workspaces again */
  undo?: boolean;
}

export interface Nodes {
  nodes: Node[];
}

export interface Output {
  stream: string;
  /** the offset of the first byte in the stream */
  offset: number;
  /** the offset to resume from */
  next: number;
  data: string;
}

export interface Picture {
  /** image/png or image/jpeg */
  media_type?: string;
  /** the scaled image, in base64 */
  data?: string;
  /** the original's width, in pixels */
  width?: number;
  height?: number;
  /** why there is no data */
  problem?: string;
}

export interface Port {
  port: number;
  /** an address that reaches the port through the hub and needs no token; not given to a read-only token */
  url?: string;
}

export interface Ports {
  ports: Port[];
}

export interface Printed {
  stdout: string;
  stderr: string;
  /** answer_after_ms has passed; the result then has only id, stdout, stderr, next and next_err */
  running?: boolean;
  truncated?: boolean;
  /** the id to pass to the process_* tools; set when output was cut */
  id?: string;
  /** the range of bytes cut from each stream; read them with process_output */
  cut?: Record<string, Span>;
}

export interface Process {
  id: string;
  /** the first 2 KiB of the command */
  cmd: string | string[];
  running: boolean;
  /** set once the process has ended */
  exit_code?: number;
  signal?: string;
  timed_out?: boolean;
  oom?: boolean;
  started_at: string;
  restarts: number;
  pty: boolean;
  keep_awake?: boolean;
  tree: string;
  /** the name of the program to which a shell has given its terminal */
  foreground?: string;
  /** the program on the terminal has started another, which has not ended */
  has_children?: boolean;
}

export interface ProcessAttach {
  /** the id of a process, a job or a cell, such as p1 */
  id: string;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
  /** the offset in stdout to start from */
  since?: number;
  /** the offset in stderr to start from */
  since_err?: number;
  /** return the text as a terminal would show it: no escape codes, and only the last state of a progress line */
  clean?: boolean;
  /** base64 returns the exact bytes */
  encoding?: "utf-8" | "base64";
}

export interface ProcessKill {
  /** the id of a process, a job or a cell, such as p1 */
  id: string;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
  /** a signal to send to the process group, such as INT; by default the process and all its descendants get TERM, then KILL after 2 s */
  signal?: string;
}

export interface ProcessOutput {
  /** the id of a process, a job or a cell, such as p1 */
  id: string;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
  /** the offset in stdout to start from */
  since?: number;
  /** the offset in stderr to start from */
  since_err?: number;
  /** how long to wait if there is no new output */
  wait_ms?: number;
  /** return at most this many bytes of each stream */
  max_bytes?: number;
  /** return the text as a terminal would show it: no escape codes, and only the last state of a progress line */
  clean?: boolean;
  /** base64 returns the exact bytes */
  encoding?: "utf-8" | "base64";
}

export interface ProcessRef {
  /** the id of a process, a job or a cell, such as p1 */
  id: string;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface ProcessResize {
  /** the id of a process, a job or a cell, such as p1 */
  id: string;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
  /** the terminal's width */
  cols: number;
  /** the terminal's height */
  rows: number;
}

export interface ProcessScreen {
  /** the id of a process, a job or a cell, such as p1 */
  id: string;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
  /** also return the escape codes that draw this screen on a new terminal */
  redraw?: boolean;
}

export interface ProcessWait {
  /** the id of a process, a job or a cell, such as p1 */
  id: string;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
  /** how long to wait; 30000 by default */
  timeout_ms?: number;
  /** wait until output matches this regular expression (RE2); the search starts at since, or else at the process's latest start; ^ and $ match on each line */
  pattern?: string;
  /** wait until this TCP port accepts connections */
  port?: number;
  /** also return up to this many of the last bytes of each stream that were waited for, at most 1 MiB */
  max_bytes?: number;
  /** return that text as a terminal would show it */
  clean?: boolean;
  /** the offset in stdout to start from */
  since?: number;
  /** the offset in stderr to start from */
  since_err?: number;
}

export interface ProcessWrite {
  /** the id of a process, a job or a cell, such as p1 */
  id: string;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
  /** text for its standard input */
  data: string;
  /** how data is encoded */
  encoding?: "utf-8" | "base64";
}

export interface Processes {
  processes: Process[];
}

export interface Progress {
  image: string;
  /** the layer that is being read, from 1 */
  layer: number;
  layers: number;
  /** how much of that layer has been read */
  bytes: number;
  /** the size of that layer, if it is known */
  total?: number;
}

export interface Ran {
  /** 128+N if signal N killed it; -1 if it timed out */
  exit_code: number;
  /** the signal that killed it, such as KILL */
  signal?: string;
  timed_out: boolean;
  /** it was killed for lack of memory */
  oom?: boolean;
  success: boolean;
  stdout: string;
  stderr: string;
  /** answer_after_ms has passed; the result then has only id, stdout, stderr, next and next_err */
  running?: boolean;
  truncated?: boolean;
  /** the id to pass to the process_* tools; set when output was cut */
  id?: string;
  /** the range of bytes cut from each stream; read them with process_output */
  cut?: Record<string, Span>;
  duration_ms: number;
  parsed?: unknown;
  parse_error?: string;
  attempts?: number;
}

export interface Read {
  /** files in the tree */
  paths: string[];
  /** the first line to return, counted from 1 */
  offset?: number;
  /** return at most this many lines */
  limit?: number;
  /** base64 returns the exact bytes, even of a binary file */
  encoding?: "utf-8" | "base64";
  /** the files' character set, such as latin1; not needed for UTF-8, or for UTF-16 with a byte order mark */
  charset?: string;
  /** also return each PNG, JPEG, GIF, WebP or BMP file as a picture that a model accepts, for up to 8 files */
  pictures?: boolean;
  /** also allow paths outside the working directory, such as /tmp/a or ~/a */
  anywhere?: boolean;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface Recent {
  stdout: string;
  stderr: string;
  /** the stdout offset to pass as since in the next call */
  next: number;
  next_err: number;
  /** how many earlier bytes are left out; process_output reads them */
  omitted?: number;
}

export interface Recovered {
  /** the node that has it now */
  node: string;
  /** the time of the save that it has gone back to; left out if it had none, and has started afresh */
  saved_at?: string;
}

export interface Remove {
  /** a file or a directory in the tree */
  path: string;
  /** remove a directory and everything in it */
  recursive?: boolean;
  /** also allow paths outside the working directory, such as /tmp/a or ~/a */
  anywhere?: boolean;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface Replacement {
  /** the text to replace; it must occur exactly once, unless replace_all is set */
  old: string;
  /** text to put in its place */
  new: string;
  /** replace old wherever it occurs */
  replace_all?: boolean;
}

export interface Restored {
  /** on a dir, the id of a snapshot of what was there before */
  replaced?: string;
}

export interface Retry {
  /** run at most this many times in total */
  attempts: number;
  /** the pause between runs */
  delay_ms?: number;
  /** retry only after these exit codes; by default after any failure */
  exit_codes?: number[];
}

export interface Retrying {
  attempt: number;
}

export interface Screen {
  text: string;
  /** the cursor's position, counted from 0 */
  cursor: Cursor;
  cols: number;
  rows: number;
  redraw?: string;
  /** the screen reflects stdout up to this offset */
  next: number;
}

export interface Secret {
  /** what the proxy puts in place of the placeholder, in the headers of HTTPS requests */
  value: string;
  /** the only hosts that get the value, such as api.example.com or *.example.com; the port is 443 unless one is given */
  hosts: string[];
}

export interface Sized {
  size: number;
}

export interface Skill {
  /** the new tool's name: lower-case letters, digits, _ and - */
  name: string;
  /** what the skill does, to help a caller choose among tools */
  description: string;
  /** a bash script; arguments reach it as environment variables */
  cmd: string;
  /** maps each argument's lower-case name to its description */
  params?: Record<string, string>;
}

export interface SkillSave {
  /** the new tool's name: lower-case letters, digits, _ and - */
  name: string;
  /** what the skill does, to help a caller choose among tools */
  description: string;
  /** a bash script; arguments reach it as environment variables */
  cmd: string;
  /** maps each argument's lower-case name to its description */
  params?: Record<string, string>;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface Skills {
  skills: Skill[];
}

export interface Skip {
  path: string;
  reason: string;
}

export interface Snapshot {
  id: string;
  name?: string;
  /** the id of the workspace that it was taken of, which may have been deleted since */
  workspace: string;
  tree: string;
  image?: string;
  created_at: string;
  /** the bytes of its files, apart from its image's */
  size: number;
  /** how many of those no earlier snapshot had */
  added: number;
  /** the variables that it lacks, each after its kernel's name unless that is python; and the kernels that it lacks whole */
  lost: string[];
  /** how many branches are kept ready */
  warm: number;
  /** how many are ready now */
  ready: number;
}

export interface SnapshotCreate {
  /** a name to use in place of the id, unique in the hub; it needs the admin token */
  name?: string;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface SnapshotList {
  /** only the snapshots that were taken of this workspace */
  workspace?: string;
}

export interface SnapshotRef {
  /** the snapshot's id or name */
  snapshot: string;
}

export interface SnapshotRestore {
  /** the snapshot's id or name */
  snapshot: string;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface SnapshotUpdate {
  /** the snapshot's id or name */
  snapshot: string;
  /** how many branches to keep started, with their kernels restored */
  warm: number;
}

export interface Snapshots {
  snapshots: Snapshot[];
}

export interface Span {
  from: number;
  to: number;
}

export interface Started {
  process: string;
  /** its process id in the sandbox, unless the program could not be run */
  pid?: number;
}

export interface Stat {
  /** a file or a directory in the tree */
  path: string;
  /** describe what a symbolic link leads to, and not the link */
  follow?: boolean;
  /** also allow paths outside the working directory, such as /tmp/a or ~/a */
  anywhere?: boolean;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface State {
  running: boolean;
  /** set once the process has ended */
  exit_code?: number;
  signal?: string;
  timed_out?: boolean;
  oom?: boolean;
}

export interface Target {
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface Token {
  id: string;
  /** the secret, which only token_create returns */
  token?: string;
  name: string;
  workspace: string;
  read_only: boolean;
  created_at: string;
  expires_at?: string;
}

export interface TokenCreate {
  /** the name that the history shows for this token's calls; by default the token's id */
  name?: string;
  /** allow only the tools that change nothing */
  read_only?: boolean;
  /** how long the token is valid; by default until it is revoked */
  ttl_ms?: number;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface TokenList {
  /** only the tokens of this workspace */
  workspace?: string;
}

export interface TokenRevoke {
  /** the token's id */
  id: string;
}

export interface Tokens {
  tokens: Token[];
}

export interface Tool {
  name: string;
  description: string;
  input_schema: unknown;
  output_schema: unknown;
  read_only: boolean;
}

export interface Tools {
  tools: Tool[];
}

export interface Tree {
  name: string;
  from?: string;
  dir: string;
  created_at: string;
}

export interface TreeCreate {
  /** the new tree's name */
  name: string;
  /** the tree whose files and home to copy */
  from?: string;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface TreeDiff {
  /** a patch that git apply accepts, of up to 2 MiB */
  diff: string;
  /** some changed files are left out of the diff entirely; skipped names them */
  truncated: boolean;
  /** what was left out, and why */
  skipped?: Skip[];
  /** how many more paths were left out but did not fit in skipped */
  skipped_more?: number;
}

export interface Trees {
  trees: Tree[];
}

export interface Unfinished {
  running: boolean;
  id: string;
  stdout: string;
  stderr: string;
  /** the stdout offset to pass as since in the next call */
  next: number;
  next_err: number;
  /** how many earlier bytes are left out; process_output reads them */
  omitted?: number;
}

export interface Usage {
  memory_mb?: number;
  /** CPU time since the workspace last started */
  cpu_seconds?: number;
  pids?: number;
  /** disk space used, at the last measurement */
  disk_mb?: number;
}

export interface Variable {
  name: string;
  type: string;
  summary: string;
}

export interface Variables {
  variables: Variable[];
  /** only the first 2,000 variables are listed */
  truncated?: boolean;
}

export interface Waited {
  /** exit, pattern, port or timeout */
  reason: string;
  running: boolean;
  /** set once the process has ended */
  exit_code?: number;
  signal?: string;
  timed_out?: boolean;
  oom?: boolean;
  /** set with max_bytes */
  output?: Recent;
  /** the result, without the streams, of a cell that has ended after its call answered */
  cell?: Cell;
}

export interface Watch {
  /** a directory or a file; by default the whole tree */
  path?: string;
  /** watch only the directory's own entries */
  shallow?: boolean;
  /** leave out neither .git nor what git ignores, report rename and chmod too, and report a file that is replaced as a write */
  all?: boolean;
  /** also allow paths outside the working directory, such as /tmp/a or ~/a */
  anywhere?: boolean;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface Workspace {
  id: string;
  name: string;
  /** running or stopped */
  state: string;
  /** the workspace is stopped, but its memory is kept, so the next call finds everything as it was */
  paused: boolean;
  /** in a cluster, the name of the node that has it */
  node?: string;
  /** the working directory, as commands see it */
  dir: string;
  /** the host directory that the workspace was created on */
  host_dir?: string;
  /** the image that is its system */
  image?: string;
  /** the id of the snapshot that it was branched from */
  snapshot?: string;
  mounts?: string[];
  /** the sandbox backend in use */
  sandbox: string;
  created_at: string;
  /** the end of its latest activity; now, while it has any */
  last_active_at: string;
  idle_timeout_ms: number;
  /** 0 is never */
  delete_after_ms: number;
  labels: Record<string, string>;
  /** the hosts of each secret; no answer has the values */
  secret_hosts?: Record<string, string[]>;
  /** the names in its env; no answer has the values */
  env_names?: string[];
  network: string | string[];
  network_filter?: NetworkFilter;
  /** 0 is no limit */
  limits: Limits;
  usage: Usage;
  /** what the sandbox does not enforce on this host, one sentence per item */
  unenforced: string[];
}

export interface WorkspaceCreate {
  /** a name to use in place of the id */
  name?: string;
  /** an existing directory on the hub's host to work in; deleting the workspace does not remove it */
  dir?: string;
  /** a workspace whose files, home, skills and settings to copy; env goes on top of its own */
  from?: string;
  /** an image to use as the system, in which commands are root: a reference such as python:3.12-slim, or docker-archive:PATH or oci:PATH */
  image?: string;
  /** the id or name of a snapshot to branch from; the given settings go on top of its own */
  snapshot?: string;
  /** where commands see the files; by default the image's working directory, or /workspace */
  workdir?: string;
  /** the name of the commands' user, whose home is /home/NAME and may be the workdir; on an image it sets only the home */
  user?: string;
  /** paths of the hub's host to show at the same paths, read-only */
  mounts?: string[];
  /** environment variables for every command; an update replaces them all */
  env?: Record<string, string>;
  /** pause after this long without activity; 0 means never */
  idle_timeout_ms?: number;
  /** none, public (the internet, through the hub's proxy), host (no isolation), or a list of allowed hosts such as *.example.com */
  network?: string | string[];
  /** what to refuse although network allows it; {} removes the filter */
  network_filter?: NetworkFilter;
  /** limits on the total of all the workspace's commands; a limit that is left out does not change */
  limits?: Limits;
  /** your own names and values, by which workspace_list finds it; an update replaces them all */
  labels?: Record<string, string>;
  /** delete the workspace after this long without activity; 0, the default, means never */
  delete_after_ms?: number;
  /** keys that commands can use but not see, by the names of their variables; an update replaces them all */
  secrets?: Record<string, Secret>;
}

export interface WorkspaceDelete {
  /** the id or name of the workspace to delete; there is no default */
  workspace: string;
}

export interface WorkspaceFilter {
  /** only workspaces that have all these labels */
  labels?: Record<string, string>;
  /** only workspaces in this state; those that are paused are also stopped */
  state?: "running" | "stopped" | "paused";
  /** only workspaces whose name, id or a label's value contains this text, in any case */
  search?: string;
  /** return at most this many; by default all that fit in one message */
  limit?: number;
  /** to get the following page, pass the value of next from the previous result */
  after?: string;
}

export interface WorkspaceMove {
  /** the workspace's id */
  workspace: string;
  name: string;
  /** the node that has it now */
  to?: string;
  /** why it has stayed */
  problem?: string;
  /** how many are still to move */
  left: number;
}

export interface WorkspaceRecover {
  /** the id or name of the workspace; there is no default */
  workspace: string;
}

export interface WorkspaceUpdate {
  /** environment variables for every command; an update replaces them all */
  env?: Record<string, string>;
  /** pause after this long without activity; 0 means never */
  idle_timeout_ms?: number;
  /** none, public (the internet, through the hub's proxy), host (no isolation), or a list of allowed hosts such as *.example.com */
  network?: string | string[];
  /** what to refuse although network allows it; {} removes the filter */
  network_filter?: NetworkFilter;
  /** limits on the total of all the workspace's commands; a limit that is left out does not change */
  limits?: Limits;
  /** your own names and values, by which workspace_list finds it; an update replaces them all */
  labels?: Record<string, string>;
  /** delete the workspace after this long without activity; 0, the default, means never */
  delete_after_ms?: number;
  /** keys that commands can use but not see, by the names of their variables; an update replaces them all */
  secrets?: Record<string, Secret>;
  /** variables that keep their present values when env replaces the others */
  keep_env?: string[];
  /** secrets that stay as they are when secrets replaces the others */
  keep_secrets?: string[];
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface Workspaces {
  workspaces: Workspace[];
  /** set if there are more; pass it as after to get the following page */
  next?: string;
}

export interface Write {
  /** a file in the tree; missing parent directories are created */
  path: string;
  /** the file's whole new content */
  content: string;
  /** how content is encoded */
  encoding?: "utf-8" | "base64";
  /** permissions in octal, such as "755"; by default unchanged, or 644 for a new file */
  mode?: string | number;
  /** write only if the file still has this hash; with "none", write only if the file does not exist */
  sha256?: string;
  /** extended attributes, whose names start with user.; they replace all such that the file has */
  attributes?: Record<string, string>;
  /** also allow paths outside the working directory, such as /tmp/a or ~/a */
  anywhere?: boolean;
  /** a workspace's id or name; by default the session's workspace */
  workspace?: string;
  /** a tree of that workspace; by default the session's tree, or main */
  tree?: string;
}

export interface Written {
  /** how many bytes were written */
  written: number;
}
