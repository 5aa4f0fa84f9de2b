// The part of a call that does not depend on its socket.
import { InvalidError, LimitError } from "./errors.js";
import * as wire from "./wire.js";

/** A piece of a stream, both as text and as its exact bytes. */
export interface Output extends wire.Output {
  bytes: Uint8Array;
}

type Events = Omit<wire.EventTable, "output"> & { output: Output };
export type HubEvent = { [Name in keyof Events]: Events[Name] & { event: Name; seq: number } }[keyof Events];

const maxMessage = 16 << 20;

/** A call that can be sent again. It knows which events have arrived, since the hub then replays all that it has kept. */
export class Request {
  readonly watches: boolean;
  /** When it was first sent. */
  sentAt: number | undefined;
  text: string;
  #seq = 0;
  readonly #next = new Map<string, number>();
  readonly #decoders = new Map<string, TextDecoder>();

  constructor(
    readonly id: number,
    readonly tool: string,
    private readonly input: object,
    key: string | undefined,
  ) {
    this.watches = wire.watchingTools.includes(tool);
    this.text = JSON.stringify({ id, tool, key, arguments: input });
    const { labels } = input as { labels?: Record<string, unknown> };
    const [empty] = Object.entries(labels ?? {}).find(([, value]) => value === undefined) ?? []; // JSON would leave it out
    if (empty !== undefined) throw new InvalidError(`the label "${empty}" has no value; give it a string, or leave it out`);
    if (this.text.length > maxMessage / 3 && new TextEncoder().encode(this.text).length > maxMessage) {
      throw new LimitError(
        `the arguments of ${tool} are above the limit of 16 MiB; send the data in pieces, or write it to a file`,
      );
    }
  }

  /** Prepares `text` for another connection. For a feed with no replay, it returns the event that reports the break. */
  resume(): HubEvent | undefined {
    if (!this.watches || this.tool === "call_attach") return undefined; // its events have the numbers of the call that it watches
    this.#seq = 0;
    const offsets = [["since", this.#next.get("stdout")] as const, ["since_err", this.#next.get("stderr")] as const];
    const input = { ...this.input, ...Object.fromEntries(offsets.filter(([, offset]) => offset !== undefined)) };
    this.text = JSON.stringify({ id: this.id, tool: this.tool, arguments: input });
    if (this.tool === "watch") return { event: "change", seq: 0, path: "", op: "overflow" };
    if (this.tool !== "events") return undefined;
    return {
      event: "activity",
      seq: 0,
      missed: 1,
      kind: "",
      state: "",
      tool: "",
      by: "",
      summary: "",
      started_at: "",
      duration_ms: 0,
    };
  }

  /** A call that only waits goes on after a restart of the hub. */
  outlasts(error: wire.Error | undefined): boolean {
    return error?.details?.shutting_down === true && (this.watches || this.tool === "process_wait");
  }

  /** Reports whether an event is new, and if so, completes it. */
  accept(event: HubEvent): boolean {
    if (event.seq <= this.#seq) return false;
    this.#seq = event.seq;
    if (event.event === "output") {
      const decoder = this.#decoders.get(event.stream) ?? new TextDecoder("utf-8", { ignoreBOM: true });
      this.#decoders.set(event.stream, decoder);
      this.#next.set(event.stream, event.next);
      event.data = decoder.decode(event.bytes, { stream: true });
    } else if (event.event === "gap") {
      event.from = Math.max(event.from, this.#next.get(event.stream) ?? 0); // it may begin in what has arrived
      this.#next.set(event.stream, event.to);
      this.#decoders.delete(event.stream);
    } else if (event.event === "retry") {
      this.#next.clear();
      this.#decoders.clear();
    }
    return true;
  }

  /** Returns the text of streams that have ended in the middle of a character. */
  *remains(): Generator<HubEvent> {
    for (const [stream, decoder] of this.#decoders) {
      const data = decoder.decode();
      const next = this.#next.get(stream) ?? 0;
      if (data) yield { event: "output", seq: this.#seq, stream, offset: next, next, data, bytes: new Uint8Array() };
    }
  }
}
