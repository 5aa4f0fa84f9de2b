import { platform } from "#platform";
import type { Abortable, Caller } from "./caller.js";
import { errorInBody, ForbiddenError, InvalidError, NotFoundError, UnreachableError } from "./errors.js";
import type { Bytes } from "./platform.js";
import type { Stream } from "./stream.js";
import type * as wire from "./wire.js";

export interface FileOptions extends Abortable {
  /** Allows a path outside the working directory, such as /tmp/a or ~/a. */
  anywhere?: boolean;
}

export type Content = string | Uint8Array | Blob | ReadableStream<Uint8Array>;

/** The files of a tree. A transfer can have any size. It is all or nothing, and unlike a call, it fails when its connection breaks. */
export class Files {
  readonly #caller: Caller;

  constructor(caller: Caller) {
    this.#caller = caller;
  }

  async #request(path: string, query: Record<string, string>, { anywhere = false, signal }: FileOptions, init: RequestInit = {}) {
    const { url, token } = this.#caller.connections.address;
    const { workspace = "", tree = "" } = this.#caller.place;
    // The path is one segment, which must not be dots alone, since fetch would resolve them.
    const segment = encodeURIComponent(path.replace(/^\.\.?$/, "$&/"));
    const search = new URLSearchParams({ ...query, tree, anywhere: String(anywhere) }).toString();
    const headers = new Headers(init.headers);
    headers.set("Authorization", `Bearer ${token}`);
    const request = { ...init, headers, signal, redirect: "error", duplex: "half" } as const;
    const reply = await fetch(`${url}/v1/workspaces/${workspace}/files/${segment}?${search}`, request).catch((cause: unknown) => {
      signal?.throwIfAborted();
      throw new UnreachableError(`the transfer of ${path} to or from the hub at ${url} broke off`, { cause });
    });
    if (reply.status === 416) throw new InvalidError(`the range is wrong, or lies past the end of ${path}`);
    if (!reply.ok) throw errorInBody(reply.status, await reply.text());
    return reply;
  }

  /** fetch reports a body that breaks off as a TypeError. */
  async #whole<T>(path: string, reading: Promise<T>): Promise<T> {
    try {
      return await reading;
    } catch (cause) {
      throw cause instanceof TypeError ? new UnreachableError(`the download of ${path} broke off`, { cause }) : cause;
    }
  }

  /** Returns a file as a response, to stream it or to make a Blob. `range` is an HTTP Range, such as "bytes=0-99". */
  open(path: string, options: FileOptions & { range?: string } = {}): Promise<Response> {
    return this.#request(path, {}, options, { headers: options.range ? { Range: options.range } : {} });
  }

  /** Is open, for what a directory holds. */
  openArchive(path: string, format: "tar" | "tar.gz" | "zip", options: FileOptions = {}): Promise<Response> {
    return this.#request(path, { archive: format }, options);
  }

  async read(path: string, options: FileOptions & { encoding?: string } = {}): Promise<string> {
    return new TextDecoder(options.encoding, { fatal: true }).decode(await this.readBytes(path, options));
  }

  async readBytes(path: string, options: FileOptions = {}): Promise<Uint8Array<ArrayBuffer>> {
    return new Uint8Array(await this.#whole(path, (await this.open(path, options)).arrayBuffer()));
  }

  async #put(path: string, query: Record<string, string>, content: Content, options: FileOptions) {
    const isBytes = ArrayBuffer.isView(content) || [ArrayBuffer, Blob, ReadableStream].some((type) => content instanceof type);
    if (typeof content !== "string" && !isBytes) {
      throw new InvalidError(`the content for ${path} must be a string, a Uint8Array, a Blob or a ReadableStream`);
    }
    const reply = await this.#request(path, query, options, { method: "PUT", body: content as BodyInit });
    await reply.arrayBuffer(); // this frees the connection
  }

  /** Replaces a file, and makes its directories. */
  async write(path: string, content: Content, options: FileOptions & { mode?: number } = {}): Promise<void> {
    await this.#put(path, { mode: options.mode?.toString(8) ?? "" }, content, options);
  }

  /** Adds the content of an archive to a directory. */
  async writeArchive(path: string, format: "tar" | "tar.gz", content: Content, options: FileOptions = {}): Promise<void> {
    await this.#put(path, { archive: format }, content, options);
  }

  /** In Node, copies a file to path, or a directory's content into path. By default, that has the local name. */
  async upload(local: string, path = `./${/([^/\\]*)[/\\]*$/.exec(local)?.[1] ?? ""}`, options: FileOptions = {}): Promise<void> {
    const send = (content: Bytes, mode?: number) =>
      mode === undefined ? this.writeArchive(path, "tar", content, options) : this.write(path, content, { ...options, mode });
    await (await platform.localFiles()).read(local, send);
  }

  /** In Node, copies a file to local, or a directory's content into local. It writes nothing outside that. */
  async download(path: string, local: string, options: FileOptions = {}): Promise<void> {
    const files = await platform.localFiles();
    const { type, mode } = await this.stat(path, { ...options, follow: true });
    const content =
      (await (type === "dir" ? this.openArchive(path, "tar", options) : this.open(path, options))).body ?? new Blob().stream();
    try {
      await this.#whole(
        path,
        type === "dir" ? files.writeDirectory(local, content) : files.writeFile(local, content, parseInt(mode, 8)),
      );
    } finally {
      if (!content.locked) content.cancel().catch(() => undefined);
    }
  }

  /** Returns what a directory holds, also what git ignores, but not .git. A depth of Infinity is all levels. */
  async list(
    path = ".",
    { signal, depth = 1, ...input }: FileOptions & Pick<wire.List, "depth" | "glob"> = {},
  ): Promise<wire.Entry[]> {
    const entries: wire.Entry[] = [];
    const query = { ...input, path, depth: depth === Infinity ? undefined : depth, ignored: true, limit: 10_000 };
    let after: string | undefined;
    do {
      const page = await this.#caller.call("list", { ...query, after }, { signal });
      const skipped = page.skipped?.[0];
      if (skipped) throw new ForbiddenError(`${skipped.path} cannot be listed: ${skipped.reason}; tools.list gives the rest`);
      entries.push(...page.entries);
      after = page.next;
    } while (after);
    return entries;
  }

  stat(path: string, { signal, ...input }: FileOptions & { follow?: boolean } = {}): Promise<wire.FileInfo> {
    return this.#caller.call("stat", { ...input, path }, { signal });
  }

  async exists(path: string, options: FileOptions = {}): Promise<boolean> {
    try {
      await this.stat(path, { ...options, follow: true });
      return true;
    } catch (error) {
      if (!(error instanceof NotFoundError)) throw error;
      await this.#caller.call("workspace_info", {}); // it may be the workspace that is gone
      return false;
    }
  }

  async mkdir(path: string, { signal, ...input }: FileOptions = {}): Promise<void> {
    await this.#caller.call("mkdir", { ...input, path }, { signal });
  }

  async move(from: string, to: string, { signal, ...input }: FileOptions & { overwrite?: boolean } = {}): Promise<void> {
    await this.#caller.call("move", { ...input, from, to }, { signal });
  }

  async remove(path: string, { signal, ...input }: FileOptions & { recursive?: boolean } = {}): Promise<void> {
    await this.#caller.call("remove", { ...input, path }, { signal });
  }

  /** Yields each change from now on. One whose `op` is overflow says that some were missed. */
  watch(path = ".", { signal, anywhere }: FileOptions = {}): Promise<Stream<wire.Change, unknown>> {
    return this.#caller.feed("watch", { path, anywhere }, (event) => (event.event === "change" ? event : undefined), signal);
  }
}
