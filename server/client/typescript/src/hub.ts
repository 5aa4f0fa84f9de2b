/// <reference lib="esnext.disposable" preserve="true" />
import { platform } from "#platform";
import { type Abortable, activityIn, Caller, Connections, type Tools } from "./caller.js";
import type { ConnectionOptions } from "./connection.js";
import { InvalidError, UnauthorizedError, UnreachableError } from "./errors.js";
import type { Address } from "./platform.js";
import type { Stream } from "./stream.js";
import type * as wire from "./wire.js";
import { Workspace } from "./workspace.js";

export interface HubOptions extends Omit<ConnectionOptions, "onStatus"> {
  /** By default SANDHUB_URL, or else that of the hub that runs on dataDir. */
  url?: string;
  /** By default SANDHUB_TOKEN, or else that local hub's, which is sent to no other. */
  token?: string;
  dataDir?: string;
}

const pageSize = 500;

async function locate(options: HubOptions): Promise<Address> {
  const local = await platform.localHub(options.dataDir);
  const given = (options.url ?? platform.variable("SANDHUB_URL"))?.trim().replace(/\/+$/, "");
  if (given === undefined && typeof local === "string") throw new UnreachableError(local);
  const { url: localUrl, token: localToken } = typeof local === "string" ? { url: "", token: "" } : local;
  const url = given ?? localUrl;
  const token = (options.token ?? platform.variable("SANDHUB_TOKEN") ?? (url === localUrl ? localToken : "")).trim();
  if (!/^https?:\/\/[^/?#@\s]+(\/[^?#\s]*)?$/.test(url)) {
    throw new InvalidError("a hub's URL looks like http://HOST:PORT or https://HOST, and the token is given separately");
  }
  if (!token) throw new UnauthorizedError(`the hub at ${url} needs a token; give it as token, or in SANDHUB_TOKEN`);
  if (/[^ -~]/.test(token))
    throw new InvalidError("the token has a line end or another odd character in it; remove that character");
  return { url, token };
}

/** A client of one hub, which any number of calls can use at once. */
export class Hub {
  readonly url: string;
  readonly tools: Tools;
  readonly #caller: Caller;

  private constructor(connections: Connections) {
    this.#caller = new Caller(connections, {
      workspace: platform.variable("SANDHUB_WORKSPACE"),
      tree: platform.variable("SANDHUB_TREE"),
    });
    this.url = connections.address.url;
    this.tools = this.#caller.tools();
  }

  /** Rejects at once if the hub is unreachable, or refuses the token. */
  static async connect(options: HubOptions = {}): Promise<Hub> {
    const connections = new Connections(await locate(options), options);
    await connections.shared().open();
    return new Hub(connections);
  }

  /** Cancels the running calls. Workspaces, their processes and their kernels go on. */
  close(): Promise<void> {
    return this.#caller.connections.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Makes a workspace, which `await using` deletes at the end of its block. `onProgress` is told of the pull of an image. */
  async createWorkspace(
    options: wire.WorkspaceCreate & Abortable & { onProgress?: (progress: wire.Progress) => unknown } = {},
  ): Promise<Workspace> {
    const { signal, onProgress, ...input } = options;
    const info = await this.#caller.call("workspace_create", input, {
      signal,
      onEvent: (event) => event.event === "progress" && onProgress?.(event),
    });
    return new Workspace(this.#caller.connections, info, "main", true);
  }

  /** Finds a workspace by its name or id. By default that is SANDHUB_WORKSPACE, a scoped token's own, or default. */
  async workspace(name?: string): Promise<Workspace> {
    if (name === "") throw new InvalidError("the workspace's name is empty; to get the default one, give none");
    const info = await this.#caller.call("workspace_info", name === undefined ? {} : { workspace: name });
    return new Workspace(this.#caller.connections, info, name === undefined ? this.#caller.place.tree : undefined);
  }

  /** Yields the workspaces that match, oldest first. It fetches them a page at a time. */
  async *workspaces(filter: Omit<wire.WorkspaceFilter, "limit" | "after"> = {}): AsyncGenerator<Workspace, void> {
    let after: string | undefined;
    do {
      const page = await this.#caller.call("workspace_list", { ...filter, limit: pageSize, after });
      for (const info of page.workspaces) yield new Workspace(this.#caller.connections, info);
      after = page.next;
    } while (after);
  }

  /** Yields what happens in all workspaces. After a lost connection, an activity with only `missed` set follows. */
  events({ kinds, signal }: { kinds?: string[] } & Abortable = {}): Promise<Stream<wire.Activity, unknown>> {
    return this.#caller.feed("events", { all: true, kinds }, activityIn, signal);
  }
}
