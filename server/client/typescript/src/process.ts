import { type Abortable, type Caller, type OutputCallbacks, outputIn, passOutput } from "./caller.js";
import { InvalidError, NotReadyError } from "./errors.js";
import type { Output } from "./request.js";
import type { Stream } from "./stream.js";
import type * as wire from "./wire.js";

const longestWaitMs = 300_000;
const writePiece = 48 << 10;
const keptOutput = 512 << 10;

type WaitOptions = Abortable & { timeout_ms?: number };

/** A process in a workspace. Aborting a wait, or leaving a loop over its output, leaves it running. */
export class Process {
  readonly #caller: Caller;
  #writing: Promise<unknown> = Promise.resolve();

  constructor(
    caller: Caller,
    readonly id: string,
  ) {
    this.#caller = caller;
  }

  /** Yields its output until it exits: first what the hub has kept, and then what is new. */
  output({ signal, ...offsets }: Pick<wire.ProcessAttach, "since" | "since_err"> & Abortable = {}): Stream<Output, wire.Ending> {
    return this.#caller.stream("process_attach", { ...offsets, id: this.id }, outputIn, signal);
  }

  /** Is output, with callbacks. */
  follow(options: OutputCallbacks & Abortable): Promise<wire.Ending> {
    return this.#caller.call(
      "process_attach",
      { id: this.id },
      { signal: options.signal, onEvent: (event) => passOutput(event, options) },
    );
  }

  /** Waits for its exit, and returns the code with the end of its output. Past the time limit, it throws a NotReadyError. */
  wait({ timeout_ms = Infinity, signal }: WaitOptions = {}): Promise<wire.Waited> {
    return this.#waitFor("exit", { max_bytes: keptOutput }, timeout_ms, signal);
  }

  /** Waits until it prints a match of a regular expression (RE2), or a port accepts connections. Otherwise it throws a NotReadyError. */
  async waitFor({
    pattern,
    port,
    timeout_ms = 30_000,
    signal,
  }: WaitOptions & { pattern?: string; port?: number }): Promise<void> {
    if ((pattern === undefined) === (port === undefined)) throw new InvalidError("give either pattern or port");
    await this.#waitFor(port === undefined ? "pattern" : "port", { pattern, port, max_bytes: 2000 }, timeout_ms, signal);
  }

  async #waitFor(reason: string, input: Omit<wire.ProcessWait, "id">, timeoutMs: number, signal?: AbortSignal) {
    const deadline = performance.now() + timeoutMs;
    for (;;) {
      const timeout_ms = Math.round(Math.max(0, Math.min(deadline - performance.now(), longestWaitMs)));
      const waited = await this.#caller.call("process_wait", { ...input, id: this.id, timeout_ms }, { signal });
      if (waited.reason === reason) return waited;
      if (waited.reason === "timeout" && timeout_ms === longestWaitMs) continue;
      const state = waited.running ? "is still running" : `has ended with the exit code ${String(waited.exit_code)}`;
      const printed = JSON.stringify(waited.output ? waited.output.stdout.slice(-1000) + waited.output.stderr.slice(-1000) : "");
      throw new NotReadyError(
        `the wait for the ${reason} of ${this.id} has failed, and it ${state}. Its output ends with: ${printed}`,
      );
    }
  }

  /** Keeps writes in order, even if their callers do not wait for them. */
  #inTurn(work: () => Promise<unknown>): Promise<void> {
    const done = this.#writing.then(work);
    this.#writing = done.catch(() => undefined);
    return done.then(() => undefined);
  }

  /** Writes to its standard input, or types on its terminal. */
  write(data: string | Uint8Array, { signal }: Abortable = {}): Promise<void> {
    const bytes = typeof data === "string" ? new TextEncoder().encode(data) : data;
    return this.#inTurn(async () => {
      for (let start = 0; start < bytes.length; start += writePiece) {
        const piece = btoa(String.fromCharCode(...bytes.subarray(start, start + writePiece)));
        await this.#caller.call("process_write", { id: this.id, data: piece, encoding: "base64" }, { signal });
      }
    });
  }

  closeStdin(): Promise<void> {
    return this.#inTurn(() => this.#caller.call("process_close_stdin", { id: this.id }));
  }

  /** Ends it with all its descendants, or sends it a signal such as INT. */
  kill(signal?: string): Promise<wire.State> {
    return this.#caller.call("process_kill", { id: this.id, signal });
  }

  async resize(cols: number, rows: number): Promise<void> {
    await this.#caller.call("process_resize", { id: this.id, cols, rows });
  }

  /** Returns its terminal as a person would see it. */
  screen(): Promise<wire.Screen> {
    return this.#caller.call("process_screen", { id: this.id });
  }
}
