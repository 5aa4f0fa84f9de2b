/// <reference lib="esnext.disposable" preserve="true" />
import {
  type Abortable,
  activityIn,
  Caller,
  type Connections,
  type OutputCallbacks,
  outputIn,
  passOutput,
  type Tools,
} from "./caller.js";
import type { CallOptions } from "./connection.js";
import { ForbiddenError, InvalidError, NotFoundError } from "./errors.js";
import { Files } from "./files.js";
import * as models from "./models.js";
import { Process } from "./process.js";
import type { HubEvent, Output } from "./request.js";
import type { Stream } from "./stream.js";
import type * as wire from "./wire.js";

type Managed = "workspace" | "tree" | "stream" | "keep_output" | "detach" | "answer_after_ms";
export type ExecOptions = Omit<wire.Exec, Managed | "cmd"> & Abortable;
export type RunOptions = Omit<wire.KernelRun, Managed | "code"> & Abortable;

export interface CellCallbacks extends OutputCallbacks {
  onDisplay?: (display: wire.Display) => unknown;
  /** Returns what input() reads. */
  onInput?: (request: wire.InputRequest) => string | Promise<string>;
}

function refuseOtherResults(options: Pick<wire.Exec, "detach" | "answer_after_ms" | "timeout_ms">) {
  if (options.detach || options.answer_after_ms) {
    throw new InvalidError(
      "this method waits for the end; for a process, use start, and for answer_after_ms, use the methods of tools",
    );
  }
}

/** A tree of a workspace. `await using` deletes it only if createWorkspace has returned it. */
export class Workspace {
  readonly id: string;
  readonly name: string;
  /** What was last known of it. refresh and update renew this. */
  info: wire.Workspace;
  readonly tools: Tools;
  readonly files: Files;
  readonly #caller: Caller;
  readonly #owned: boolean;

  constructor(connections: Connections, info: wire.Workspace, tree = "main", owned = false) {
    this.id = info.id;
    this.name = info.name;
    this.info = info;
    this.#caller = new Caller(connections, { workspace: info.id, tree });
    this.#owned = owned;
    this.tools = this.#caller.tools();
    this.files = new Files(this.#caller);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    try {
      if (this.#owned) await this.delete();
    } catch (error) {
      if (!(error instanceof NotFoundError)) throw error;
    }
  }

  /** Runs a bash script, or a program with its arguments. A command that fails is a result whose `success` is false. */
  async exec(cmd: string | string[], options: ExecOptions & OutputCallbacks = {}): Promise<wire.Ran> {
    const { signal, onStdout, onStderr, ...input } = options;
    const stream = !!(onStdout ?? onStderr);
    refuseOtherResults(input);
    return this.#caller.call(
      "exec",
      { ...input, cmd, stream, keep_output: stream },
      { signal, onEvent: (event) => passOutput(event, options) },
    );
  }

  /** Is exec, with the output as an iterator. */
  execStream(cmd: string | string[], { signal, ...input }: ExecOptions = {}): Stream<Output, wire.Ran> {
    refuseOtherResults(input);
    return this.#caller.stream("exec", { ...input, cmd, stream: true }, outputIn, signal);
  }

  /** Runs a cell in a kernel, which keeps its variables. An exception in it is the result's `error`. */
  async run(code: string, options: RunOptions & CellCallbacks = {}): Promise<wire.Cell> {
    const { signal, onStdout, onStderr, onDisplay, onInput, ...input } = options;
    const stream = !!(onStdout ?? onStderr ?? onDisplay);
    const answer = async (text: string | Promise<string>) =>
      this.#caller.call("kernel_input", { kernel: input.kernel ?? input.language, text: await text });
    const onEvent = (event: HubEvent) => {
      if (event.event === "display") return onDisplay?.(event);
      return event.event === "input_request" && onInput ? answer(onInput(event)) : passOutput(event, options);
    };
    refuseOtherResults(input);
    return this.#caller.call(
      "kernel_run",
      { allow_input: !!onInput, ...input, code, stream, keep_output: stream },
      { signal, onEvent },
    );
  }

  /** Is run, with the events as an iterator. */
  runStream(code: string, { signal, ...input }: RunOptions = {}): Stream<HubEvent, wire.Cell> {
    refuseOtherResults(input);
    return this.#caller.stream("kernel_run", { ...input, code, stream: true }, (event) => event, signal);
  }

  /** Starts a process that belongs to the workspace, and outlives this client. */
  async start(cmd: string | string[], { signal, ...input }: ExecOptions = {}): Promise<Process> {
    return this.process((await this.tools.exec({ ...input, cmd, detach: true }, { signal })).id);
  }

  /** Returns the handle of a process, a job or a cell that any client has started. */
  process(id: string): Process {
    return new Process(this.#caller, id);
  }

  /** Calls a tool or a skill by its name. */
  call(tool: string, input?: object, options?: CallOptions): Promise<unknown> {
    return this.#caller.callByName(tool, input, options);
  }

  /** Returns an address that reaches a server in the workspace, and needs no token. */
  async url(port: number): Promise<string> {
    const listed = (await this.tools.port_list()).ports.find((each) => each.port === port);
    if (!listed)
      throw new NotFoundError(`nothing listens on the port ${port}; wait for the server with waitFor({ port: ${port} })`);
    if (!listed.url) throw new ForbiddenError("a read-only token gets no addresses of ports");
    return listed.url;
  }

  /** Captures files, variables and processes. Give its id to restore, or to createWorkspace for a branch. */
  snapshot(name?: string): Promise<wire.Snapshot> {
    return this.tools.snapshot_create({ name });
  }

  /** Puts the tree back as it was in a snapshot. */
  restore(snapshot: string | wire.Snapshot): Promise<wire.Restored> {
    return this.tools.snapshot_restore({ snapshot: typeof snapshot === "string" ? snapshot : snapshot.id });
  }

  /** Returns another tree of this workspace, which tools.tree_create makes. */
  tree(name: string): Workspace {
    return new Workspace(this.#caller.connections, this.info, name);
  }

  /** Yields what any client does here. After a lost connection, an activity with only `missed` set follows. */
  events({ kinds, signal }: { kinds?: string[] } & Abortable = {}): Promise<Stream<wire.Activity, unknown>> {
    return this.#caller.feed("events", { kinds }, activityIn, signal);
  }

  /** Returns its present state and usage. */
  async refresh(): Promise<wire.Workspace> {
    return (this.info = await this.tools.workspace_info());
  }

  /** Changes the settings that are given. */
  async update(settings: Omit<wire.WorkspaceUpdate, Managed>): Promise<wire.Workspace> {
    return (this.info = await this.tools.workspace_update(settings));
  }

  /** Freezes it until the next call. */
  async pause(): Promise<void> {
    await this.tools.workspace_pause();
  }

  /** Frees its memory. Files stay, and the next call restores its kernels. */
  async stop(): Promise<void> {
    await this.tools.workspace_stop();
  }

  /** Deletes the whole workspace, with all its trees. */
  async delete(): Promise<void> {
    await this.tools.workspace_delete({ workspace: this.id });
  }

  /** Returns the tools, in the form that a provider's API takes. */
  async modelTools<A extends models.Api>(api: A): Promise<models.ToolFor[A][]> {
    return (await this.tools.model_tools()).tools.map((tool) => models.describe(tool, api));
  }

  /** Runs a model's call, as its provider's API has returned it. The result is the answer to send back, also after an error. */
  async runToolCall<Call extends models.ToolCall>(call: Call, { signal }: Abortable = {}): Promise<models.ReplyTo<Call>> {
    return models.reply(call, await this.tools.model_call(models.parse(call), { signal }));
  }
}
