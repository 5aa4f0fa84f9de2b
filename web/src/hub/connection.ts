// The page's one WebSocket: calls, their events, and coming back after a loss.
import { signal } from "@preact/signals";
import { forPeople } from "./advice";
import type * as wire from "./wire";

export type Tool = keyof wire.ToolTable;
export type Input<T extends Tool> = wire.ToolTable[T]["input"];
export type Result<T extends Tool> = wire.ToolTable[T]["output"];

export type Chunk = Omit<wire.Output, "data"> & { data: Uint8Array };
type Events = Omit<wire.EventTable, "output"> & { output: Chunk };
export type HubEvent = { [Name in keyof Events]: Events[Name] & { event: Name; seq: number } }[keyof Events];

export interface CallOptions {
  /** Cancels the call. No event is delivered after it. */
  signal?: AbortSignal;
  onEvent?: (event: HubEvent) => void;
  /** Makes the call outlive a lost connection, and run once. Another page with the same key gets its events again. */
  key?: string;
}

/** An error of the protocol, or with the code "disconnected", the lack of a connection. */
export class HubError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export const hasCode = (error: unknown, ...codes: string[]): boolean => error instanceof HubError && codes.includes(error.code);
export const messageOf = (error: unknown): string => (error instanceof Error ? forPeople(error.message) : String(error));
export const disconnected = () => new HubError("disconnected", "The hub cannot be reached. Try again once it is connected.");
export const outOfTouch = () => new HubError("disconnected", "The page was away for too long. Activity shows how this ended.");

/** "refused" is signed out, because the hub turned the token down. */
export const status = signal<"signed-out" | "refused" | "connecting" | "online" | "offline">("signed-out");
export const refusal = signal("");

interface OpenCall extends CallOptions {
  message: string;
  /** The number of the last event that it has had. */
  seq: number;
  settle: (result: unknown, error?: HubError) => void;
}

/** A key is sent again only this soon, since the hub forgets it ten minutes after its call's end. */
export const keyLifeMs = 9 * 60_000;

const tokenKey = "sandhub.token";
const silenceLimitMs = 20_000;
const open = new Map<number, OpenCall>();
const decoder = new TextDecoder();
let socket: WebSocket | undefined;
let token = sessionStorage.getItem(tokenKey) ?? "";
let lastId = 0;
let failures = 0;
let heard = 0;
let heardAt = 0;
let retry: ReturnType<typeof setTimeout> | undefined;

export const savedToken = (): string => token;
export const authorization = (): string => `Bearer ${token}`;

export function connect(given: string): void {
  hangUp(given === token);
  token = given;
  sessionStorage.setItem(tokenKey, token);
  status.value = "connecting";
  dial();
}

export function signOut(): void {
  token = "";
  sessionStorage.clear();
  location.reload();
}

/** Tries now, rather than when the pause between attempts is over. */
export function reconnect(): void {
  if (status.peek() === "offline" && !socket) dial();
}

function dial() {
  clearTimeout(retry);
  const url = new URL("v1/ws", document.baseURI);
  url.protocol = url.protocol.replace("http", "ws");
  url.search = new URLSearchParams({ token, frames: "binary" }).toString();
  const attempt = (socket = new WebSocket(url));
  attempt.binaryType = "arraybuffer";
  attempt.onmessage = (message: MessageEvent<string | ArrayBuffer>) => receive(message.data);
  attempt.onclose = lose;
  attempt.onopen = () => {
    failures = 0;
    for (const call of open.values()) {
      if (Date.now() - heardAt < keyLifeMs) attempt.send(call.message);
      else call.settle(undefined, outOfTouch());
    }
    status.value = "online";
  };
}

/** A call can be resumed only with the token that made it. */
function hangUp(resumable: boolean) {
  if (socket) {
    socket.onopen = socket.onmessage = socket.onclose = null;
    socket.close();
    socket = undefined;
  }
  for (const call of [...open.values()]) if (!resumable || !call.key) call.settle(undefined, disconnected());
}

function lose() {
  if (status.peek() === "online") status.value = "offline";
  else void diagnose();
  hangUp(true);
  retry = setTimeout(dial, Math.min(250 * 2 ** failures++, 4000));
}

/** A browser hides why a WebSocket was refused, so this asks over HTTP. */
async function diagnose() {
  const tried = token;
  const query = new URLSearchParams({ token });
  const reply = await fetch(`v1/tools/workspace_list?${query.toString()}`, { method: "POST", body: "{}" }).catch(() => undefined);
  const why = reply?.status === 403 ? (await errorOf(reply)).message : "The hub does not accept this token.";
  if (tried !== token || status.peek() === "online") return;
  if (reply?.status !== 401 && reply?.status !== 403) {
    status.value = "offline";
    return;
  }
  hangUp(false);
  clearTimeout(retry);
  sessionStorage.removeItem(tokenKey);
  token = "";
  refusal.value = why;
  status.value = "refused";
}

/** The error in an HTTP reply, which may come from a proxy rather than from the hub. */
export async function errorOf(reply: Response): Promise<HubError> {
  const body = (await reply.json().catch(() => ({}))) as { error?: wire.Error };
  return new HubError(body.error?.code ?? "internal", body.error?.message ?? `The hub answered with status ${reply.status}.`);
}

function receive(frame: string | ArrayBuffer) {
  heard++;
  heardAt = Date.now();
  let data: Uint8Array | undefined;
  if (typeof frame !== "string") {
    const all = new Uint8Array(frame);
    const end = all.indexOf(10);
    [frame, data] = [decoder.decode(all.subarray(0, end)), all.subarray(end + 1)];
  }
  const message = JSON.parse(frame) as { id: number; event?: string; seq?: number; result?: unknown; error?: wire.Error };
  const call = open.get(message.id);
  if (!message.event) {
    call?.settle(message.result, message.error && new HubError(message.error.code, message.error.message));
  } else if (call && (message.seq ?? 0) > call.seq) {
    call.seq = message.seq ?? 0;
    call.onEvent?.((data ? { ...message, data } : message) as unknown as HubEvent);
  }
}

export function call<T extends Tool>(tool: T, input: Input<T>, options: CallOptions = {}): Promise<Result<T>> {
  return new Promise((resolve, reject) => {
    const cancelled = () => new HubError("cancelled", "The call was cancelled.");
    if (options.signal?.aborted) throw cancelled();
    if (socket?.readyState !== WebSocket.OPEN) throw disconnected();
    const id = ++lastId;
    const message = JSON.stringify({ id, tool, arguments: input, key: options.key });
    const settle = (result: unknown, error?: HubError) => {
      open.delete(id);
      options.signal?.removeEventListener("abort", cancel);
      if (error) reject(error);
      else resolve(result as Result<T>);
    };
    const cancel = () => {
      if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ cancel: id }));
      settle(undefined, cancelled());
    };
    options.signal?.addEventListener("abort", cancel);
    open.set(id, { ...options, message, seq: 0, settle });
    socket.send(message);
  });
}

/** Drops the connection if nothing at all arrives while an answer is due: a dead one can look open for minutes. */
export function expectPromptly<T>(answer: Promise<T>): Promise<T> {
  const before = heard;
  const timer = setTimeout(() => {
    if (heard === before && socket?.bufferedAmount === 0) lose();
  }, silenceLimitMs);
  return answer.finally(() => clearTimeout(timer));
}

addEventListener("online", reconnect);
addEventListener("focus", reconnect);
