// The page's connection to the hub, and its token.
import { signal } from "@preact/signals";
import * as sandhub from "sandhub";
import { forPeople } from "./advice";

export type { HubEvent, Input, Result, Tool } from "sandhub";

/** Only a call with a key outlives a lost connection. A view makes the others again, if it still needs them. */
export type CallOptions = Omit<sandhub.CallOptions, "resume">;

/** Makes an error that the page has found by itself. */
export const hubError = (code: string, message: string): Error => sandhub.errorFrom({ code, message });
export const hasCode = (error: unknown, ...codes: string[]): boolean =>
  error instanceof sandhub.SandhubError && codes.includes(error.code);
export const messageOf = (error: unknown): string => (error instanceof Error ? forPeople(error.message) : String(error));
export const disconnected = () => new sandhub.UnreachableError("The hub cannot be reached. Try again once it is connected.");
export const outOfTouch = () => new sandhub.UnreachableError("The page was away for too long. Activity shows how this ended.");

/** "refused" is signed out, because the hub turned the token down. */
export const status = signal<"signed-out" | "refused" | "connecting" | "online" | "offline">("signed-out");
export const refusal = signal("");

const tokenKey = "sandhub.token";
let token = sessionStorage.getItem(tokenKey) ?? "";
let connection: sandhub.Connection | undefined;

export const savedToken = (): string => token;
export const authorization = (): string => `Bearer ${token}`;

function onStatus(now: "online" | "offline" | "refused", why?: sandhub.SandhubError) {
  if (now === "refused") {
    sessionStorage.removeItem(tokenKey);
    token = "";
    refusal.value = why?.code === "forbidden" ? why.message : "The hub does not accept this token.";
  }
  status.value = now;
}

export function connect(given: string): void {
  if (!connection || given !== token) {
    connection?.abandon(disconnected());
    token = given;
    sessionStorage.setItem(tokenKey, token);
    status.value = "connecting";
    const url = new URL(".", document.baseURI).href.slice(0, -1);
    connection = new sandhub.Connection({ url, token }, { patienceMs: Infinity, onStatus });
  }
  connection.reconnect();
}

export function signOut(): void {
  token = "";
  sessionStorage.clear();
  location.reload();
}

/** Tries now, rather than when the pause between attempts is over. */
export function reconnect(): void {
  connection?.reconnect();
}

export async function call<T extends sandhub.Tool>(
  tool: T,
  input: sandhub.Input<T>,
  options: CallOptions = {},
): Promise<sandhub.Result<T>> {
  try {
    if (!connection?.online) throw disconnected();
    return (await connection.call(tool, input, { ...options, resume: options.key !== undefined })) as sandhub.Result<T>;
  } catch (error) {
    if (options.signal?.aborted) throw new sandhub.CancelledError("The call was cancelled.");
    if (hasCode(error, "unreachable")) throw options.key && connection?.online ? outOfTouch() : disconnected();
    throw status.peek() === "refused" ? disconnected() : error;
  }
}

addEventListener("online", reconnect);
addEventListener("focus", reconnect);
