// Calls tools in one workspace and tree, unless a call names others.
import { type CallOptions, Connection, type ConnectionOptions } from "./connection.js";
import { CancelledError } from "./errors.js";
import type { Address } from "./platform.js";
import type { HubEvent, Output } from "./request.js";
import { Stream } from "./stream.js";
import * as wire from "./wire.js";

export type Tool = keyof wire.ToolTable;
export type Input<T extends Tool> = wire.ToolTable[T]["input"];
type Usual<T extends Tool> = wire.ToolTable[T]["output"];
type Others<T extends Tool> = wire.ToolTable[T] extends { outputWith: infer Table } ? Table : unknown;

/** The result of a tool, for arguments of the type Given. An argument that is true chooses its form, and one that may be set allows it. */
export type Result<T extends Tool, Given = unknown> = [Chosen<Others<T>, Given>] extends [never]
  ? Usual<T> | Others<T>[keyof Others<T> & keyof Given]
  : Chosen<Others<T>, Given>;
type Chosen<Table, Given> = { [Name in keyof Table]: Given extends Record<Name, true> ? Table[Name] : never }[keyof Table];

/** Each built-in tool as a method. */
export type Tools = {
  [T in Tool]: <const Given extends Input<T>>(
    ...call: object extends Input<T> ? [input?: Given, options?: CallOptions] : [input: Given, options?: CallOptions]
  ) => Promise<Result<T, Given>>;
};

export interface Abortable {
  signal?: AbortSignal;
}

export interface OutputCallbacks {
  onStdout?: (text: string) => unknown;
  onStderr?: (text: string) => unknown;
}

/** The connections to one hub. */
export class Connections {
  readonly #shared: Connection[] = [];
  readonly #single = new Set<Connection>();
  #closed = false;

  constructor(
    readonly address: Address,
    private readonly options: ConnectionOptions,
  ) {}

  shared(): Connection {
    const found = this.#shared.find((connection) => connection.hasRoom);
    return found ?? this.#add((connection) => this.#shared.push(connection));
  }

  /** Returns a connection for one call. The caller must release it. */
  single(): Connection {
    return this.#add((connection) => this.#single.add(connection));
  }

  release(connection: Connection): void {
    this.#single.delete(connection);
  }

  #add(keep: (connection: Connection) => unknown): Connection {
    if (this.#closed) throw new CancelledError("the connection to the hub has been closed");
    const connection = new Connection(this.address, this.options);
    keep(connection);
    return connection;
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#shared, ...this.#single].map((connection) => connection.close()));
  }
}

export class Caller {
  constructor(
    readonly connections: Connections,
    readonly place: wire.Target,
  ) {}

  #inPlace(tool: string, input: object): object {
    return wire.globalTools.includes(tool) || (input as wire.Target).workspace ? input : { ...this.place, ...input };
  }

  async call<T extends Tool>(tool: T, input: Input<T>, options?: CallOptions): Promise<Usual<T>> {
    return (await this.callByName(tool, input, options)) as Usual<T>;
  }

  callByName(tool: string, input: object = {}, options?: CallOptions): Promise<unknown> {
    return this.connections.shared().call(tool, this.#inPlace(tool, input), options);
  }

  tools(): Tools {
    const method = (tool: string) => (input?: object, options?: CallOptions) => this.callByName(tool, input, options);
    return Object.fromEntries(wire.toolNames.map((tool) => [tool, method(tool)])) as unknown as Tools;
  }

  stream<T extends Tool, Item>(
    tool: T,
    input: Input<T>,
    select: (event: HubEvent) => Item | undefined,
    signal?: AbortSignal,
    connection = this.connections.single(),
  ): Stream<Item, Usual<T>> {
    const start = (onEvent: (event: HubEvent) => void) =>
      connection.call(tool, this.#inPlace(tool, input), { signal, onEvent }).finally(() => this.connections.release(connection));
    return new Stream(connection, start as (onEvent: (event: HubEvent) => void) => Promise<Usual<T>>, select);
  }

  /** Returns a feed once it will miss nothing: the hub answers a later call on its connection only then. */
  async feed<T extends "events" | "watch", Item>(
    tool: T,
    input: Input<T>,
    select: (event: HubEvent) => Item | undefined,
    signal?: AbortSignal,
  ): Promise<Stream<Item, Usual<T>>> {
    const connection = this.connections.single();
    const stream = this.stream(tool, input, select, signal, connection);
    const fence = connection.call("workspace_list", { limit: 1 }).catch(() => stream.result());
    await Promise.race([fence, stream.backedUp]);
    return stream;
  }
}

/** A gap becomes a line of text, so that a reader who takes only output sees it. */
export function outputIn(event: HubEvent): Output | undefined {
  if (event.event !== "gap") return event.event === "output" ? event : undefined;
  const data = `\n[... ${event.to - event.from} bytes cut ...]\n`;
  return { stream: event.stream, offset: event.from, next: event.to, data, bytes: new TextEncoder().encode(data) };
}

export function passOutput(event: HubEvent, { onStdout, onStderr }: OutputCallbacks): unknown {
  const output = outputIn(event);
  return output?.data && (output.stream === "stdout" ? onStdout : onStderr)?.(output.data);
}

export const activityIn = (event: HubEvent): wire.Activity | undefined => (event.event === "activity" ? event : undefined);
