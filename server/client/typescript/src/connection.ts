// One WebSocket for many calls. Each call runs once and gets each event once, however often the socket breaks.
import { platform } from "#platform";
import { CancelledError, errorFrom, type SandhubError, UnreachableError } from "./errors.js";
import type { Address, Socket } from "./platform.js";
import { type HubEvent, Request } from "./request.js";
import type * as wire from "./wire.js";

export interface CallOptions {
  /** Kills the job or interrupts the cell. The call then rejects with the signal's reason. */
  signal?: AbortSignal;
  /** If it returns a promise, later events and the result wait for that. If it throws or rejects, the call is cancelled, and rejects with that error. */
  onEvent?: (event: HubEvent) => unknown;
  /** A key of your own, so that another client with this token can join the call. */
  key?: string;
  /** With false, the call has no key, and fails as soon as its connection is lost. */
  resume?: boolean;
}

export interface ConnectionOptions {
  /** How long calls wait for a lost connection to come back. The default is 30 seconds. */
  patienceMs?: number;
  /** How long the hub may be silent before it is asked for a sign of life, and then to give one. The default is 10 seconds. */
  silenceMs?: number;
  /** Is told of each change, and makes the connection come back even when no call needs it. "refused" is final. */
  onStatus?: (status: "online" | "offline" | "refused", why?: SandhubError) => void;
}

/** The hub remembers a key for ten minutes after its call's end. A later resend could run the call twice. */
export const keyLifeMs = 9 * 60_000;
const cancelGraceMs = 5000;
/** These keep a connection within the hub's limits on open calls. */
const maxCalls = 250;
const maxText = 24 << 20;
/** The hub answers this with an error, and does nothing else. */
const probe = '{"id":0}';
const decoder = new TextDecoder();

interface OpenCall {
  request: Request;
  options: CallOptions;
  /** A cancelled call stays open until the hub has answered, since one with a key outlives its connection. */
  cancelled: boolean;
  /** Resolves when the callbacks so far have finished. It is set once one has returned a promise. */
  callbacks?: Promise<unknown>;
  settle(error: unknown, result?: unknown): void;
}

export class Connection {
  readonly #calls = new Map<number, OpenCall>();
  readonly #keyPrefix = crypto.getRandomValues(new Uint32Array(4)).join("-");
  #lastId = 0;
  #openText = 0;
  #socket: Socket | undefined;
  #online = false;
  #paused = false;
  /** Why no call can be made any more. */
  #ended: SandhubError | undefined;
  #onIdle: (() => void) | undefined;
  #opening: { resolve(): void; reject(why: SandhubError): void } | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #failingSince: number | undefined;
  #failures = 0;
  #dialledAt = 0;
  #heard = 0;
  /** No call that is still open had ended before this time. */
  #currentAt = 0;
  #hasPaused = false;
  #silenceMs: number;

  constructor(
    readonly address: Address,
    readonly options: ConnectionOptions = {},
  ) {
    this.#silenceMs = options.silenceMs ?? 10_000;
  }

  get online(): boolean {
    return this.#online;
  }

  get hasRoom(): boolean {
    return this.#calls.size < maxCalls && this.#openText < maxText;
  }

  /** Makes the first attempt to connect, and rejects if that fails. */
  open(): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#opening = { resolve, reject };
      this.reconnect();
    });
  }

  /** Tries now, and not only when the pause between attempts is over. */
  reconnect(): void {
    if (this.#socket || (this.#ended && this.#calls.size === 0)) return;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#dialledAt = Date.now();
    this.#socket = platform.dial(this.address, {
      open: () => this.#resume(),
      message: (frame) => this.#receive(frame),
      close: (why) => this.#lose(why),
    });
  }

  /** While it is paused, it reads nothing, and so the hub slows its commands. A browser cannot do that. */
  setPaused(paused: boolean): void {
    this.#paused = paused;
    this.#hasPaused ||= paused;
    if (this.#online) this.#socket?.setPaused(paused);
  }

  call(tool: string, input: object, options: CallOptions = {}): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const { signal, resume = true } = options;
      signal?.throwIfAborted();
      if (this.#ended) throw this.#ended;
      if (!resume && !this.#online) throw new UnreachableError(`there is no connection to the hub at ${this.address.url}`);
      const id = ++this.#lastId;
      const request = new Request(id, tool, input, options.key ?? (resume ? `${this.#keyPrefix}-${id}` : undefined));
      const abort = () => this.#cancel(call, signal?.reason);
      const settle = (error: unknown, result?: unknown) => {
        signal?.removeEventListener("abort", abort);
        if (result) resolve(result);
        else reject(error); // eslint-disable-line @typescript-eslint/prefer-promise-reject-errors -- a signal can have any reason
      };
      const call = { request, options, cancelled: false, settle };
      signal?.addEventListener("abort", abort);
      this.#calls.set(id, call);
      this.#openText += request.text.length;
      if (this.#online) this.#send(call);
      else if (this.#timer === undefined) this.reconnect();
    });
  }

  /** Cancels the open calls, and waits a few seconds for the hub to confirm that. */
  async close(): Promise<void> {
    this.#ended ??= new CancelledError("the connection to the hub has been closed");
    this.setPaused(false);
    for (const call of [...this.#calls.values()]) this.#cancel(call, this.#ended);
    if (this.#calls.size > 0) {
      let timer: ReturnType<typeof setTimeout> | undefined;
      const earlier = this.#onIdle;
      await new Promise<void>((resolve) => {
        this.#onIdle = resolve;
        timer = setTimeout(resolve, cancelGraceMs);
      });
      clearTimeout(timer);
      earlier?.();
    }
    this.abandon(this.#ended);
  }

  /** Ends the connection at once. Its calls reject, but those with a key go on in the hub. */
  abandon(why: SandhubError): void {
    this.#ended = why;
    this.#hangUp();
    this.#failAll(why, () => true);
  }

  #send({ request, cancelled }: OpenCall) {
    request.sentAt ??= Date.now();
    this.#socket?.send(cancelled ? `${request.text}{"cancel":${request.id}}` : request.text);
  }

  #cancel(call: OpenCall, reason: unknown) {
    const { id, sentAt, watches } = call.request;
    if (call.cancelled) return;
    call.cancelled = true;
    call.settle(reason);
    if (!this.#calls.has(id)) return;
    if (this.#online) this.#socket?.send(`{"cancel":${id}}`);
    else if (sentAt === undefined || watches) this.#finish(call, reason);
  }

  #finish(call: OpenCall, error: unknown, result?: unknown) {
    this.#calls.delete(call.request.id);
    this.#openText = this.#calls.size === 0 ? 0 : this.#openText - call.request.text.length;
    if (call.callbacks && result) void call.callbacks.then(() => call.settle(error, result));
    else call.settle(error, result);
    if (this.#calls.size === 0) this.#onIdle?.();
  }

  #failAll(why: SandhubError, which: (call: OpenCall) => boolean) {
    for (const call of [...this.#calls.values()].filter(which)) this.#finish(call, why);
  }

  #deliver(call: OpenCall, event: HubEvent) {
    const fail = (error: unknown) => this.#cancel(call, error);
    const callBack = (): Promise<unknown> | undefined => {
      try {
        const returned = call.cancelled ? undefined : call.options.onEvent?.(event);
        const running = returned instanceof Promise ? returned.catch(fail) : undefined;
        return event.event === "input_request" ? undefined : running; // the cell can end while nobody answers
      } catch (error) {
        fail(error);
        return undefined;
      }
    };
    call.callbacks = call.callbacks ? call.callbacks.then(callBack) : callBack();
  }

  #receive(frame: string | Uint8Array) {
    this.#heard++;
    if (!this.#hasPaused) this.#currentAt = Date.now(); // otherwise the frame may have waited for long
    const end = typeof frame === "string" ? 0 : frame.indexOf(10);
    const text = typeof frame === "string" ? frame : decoder.decode(frame.subarray(0, end));
    const message = JSON.parse(text) as { id: number; event?: string; bytes?: Uint8Array; result?: unknown; error?: wire.Error };
    const call = this.#calls.get(message.id);
    if (!call || call.request.outlasts(message.error)) return;
    if (typeof frame !== "string") message.bytes = frame.subarray(end + 1);
    const event = message as unknown as HubEvent;
    if (message.event && !call.request.accept(event)) return;
    this.#noteProgress();
    if (message.event) {
      this.#deliver(call, event);
      return;
    }
    for (const last of call.request.remains()) this.#deliver(call, last);
    this.#finish(call, message.error && errorFrom(message.error), message.result);
  }

  #noteProgress() {
    this.#failingSince = undefined;
    this.#failures = 0;
  }

  #resume() {
    const late = new UnreachableError("the connection was lost for too long to send this call again safely; check what it did");
    const isLate = ({ request: { watches, sentAt } }: OpenCall) =>
      !watches && sentAt !== undefined && Date.now() - Math.max(sentAt, this.#currentAt) > keyLifeMs;
    this.#failAll(late, isLate);
    const notices = new Map<OpenCall, HubEvent | undefined>();
    for (const call of this.#calls.values()) {
      if (call.request.sentAt !== undefined) notices.set(call, call.request.resume());
      this.#send(call);
    }
    this.#online = true;
    this.setPaused(this.#paused);
    this.#watchSilence(false);
    for (const [call, notice] of notices) if (notice) this.#deliver(call, notice);
    this.#opening?.resolve();
    this.options.onStatus?.("online");
  }

  /** A dead connection can look open for many minutes. */
  #watchSilence(hasAsked: boolean) {
    const signsOfLife = () => `${this.#heard} ${this.#socket?.unsent() ?? 0}`;
    const before = signsOfLife();
    this.#timer = setTimeout(() => {
      const silent = !this.#paused && signsOfLife() === before;
      if (silent && hasAsked) {
        this.#silenceMs = Math.min(2 * this.#silenceMs, 120_000); // a large message may need longer on a slow network
        this.#lose(new UnreachableError(`the hub at ${this.address.url} has stopped answering`));
        return;
      }
      if (silent) this.#socket?.send(probe);
      this.#watchSilence(silent);
    }, this.#silenceMs);
  }

  #hangUp() {
    clearTimeout(this.#timer);
    this.#socket?.close();
    this.#socket = this.#timer = undefined;
    this.#online = false;
  }

  #lose(why: SandhubError) {
    const { onStatus, patienceMs = 30_000 } = this.options;
    if (this.#online && Date.now() - this.#dialledAt > 1000) this.#noteProgress();
    this.#hangUp();
    this.#opening?.reject(why);
    if (why.code === "unauthorized" || why.code === "forbidden") {
      this.abandon(why);
      onStatus?.("refused", why);
      return;
    }
    this.#failingSince ??= Date.now();
    const givesUp = Date.now() - this.#failingSince > patienceMs;
    this.#failAll(why, (call) => givesUp || call.options.resume === false || (call.cancelled && call.request.watches));
    if (this.#calls.size > 0 || onStatus) {
      this.#timer = setTimeout(() => this.reconnect(), Math.min(5 * 2 ** this.#failures++, 2000));
    } else {
      this.#noteProgress();
    }
    onStatus?.("offline", why);
  }
}
