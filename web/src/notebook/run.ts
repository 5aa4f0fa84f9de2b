// One run of a cell. It survives a lost connection and a reload, since the hub replays a call's events for its key.
import { batch } from "@preact/signals";
import { coalesce } from "../coalesce";
import { duration } from "../format";
import { messageOf, type HubEvent } from "../hub/connection";
import type * as wire from "sandhub/wire";
import type { Place } from "../hub/workspace";
import { report } from "../ui/notices";
import type { Cell } from "./cell";
import { Collector, inLines } from "./collector";
import type { Json } from "./ipynb";

const longestRunMs = 600_000;

/** All that is needed to start a run, or to join it again. */
export interface Order {
  key: string;
  code: string;
  kernel: string;
  language: string;
  atomic: boolean;
  /** What to show for each input_request that has been answered, by its seq. */
  echoes: Record<number, string>;
}

function remarksOn(result: wire.Cell, ended?: string): string[] {
  const death = result.oom
    ? "The kernel ran out of memory."
    : `The kernel died, with exit code ${result.exit_code ?? "unknown"}.`;
  return [
    result.restarted && !result.restored && "This ran in a new kernel: the earlier variables are gone.",
    result.restored && "This ran in a new kernel, with the variables that the last stop saved.",
    result.lost?.length && `These could not be kept: ${result.lost.join(", ")}.`,
    result.status === "died" && (ended ?? death),
    result.status === "timeout" && `Stopped at the limit of ${longestRunMs / 60_000} minutes.`,
    result.status === "interrupted" && !result.error && "Interrupted.",
    result.rolled_back && "Rolled back: the variables are as they were before this cell.",
  ].filter((remark) => typeof remark === "string");
}

export class Run {
  /** What to say if the kernel ends, when the person has asked for that. */
  ended?: string;
  readonly #collector = new Collector((display) => this.host.updateDisplays(display, this.cell));
  readonly #withdrawal = new AbortController();
  #begun = false;
  #over = false;

  constructor(
    private readonly host: { place: Place; edited(): void; updateDisplays(display: wire.Display, except: Cell): void },
    readonly cell: Cell,
    readonly order: Order,
  ) {}

  /** Reports whether the cell ended well. */
  async perform(): Promise<boolean> {
    const { cell } = this;
    const { key, code, kernel, language, atomic } = this.order;
    batch(() => {
      cell.errorLine.value = undefined;
      cell.remarks.value = [];
      cell.took.value = "";
    });
    try {
      const input = { code, kernel, language, atomic, stream: true, allow_input: true, timeout_ms: longestRunMs };
      const options = { key, signal: this.#withdrawal.signal, onEvent: (event: HubEvent) => this.#take(event) };
      const result = await this.host.place.call("kernel_run", input, options);
      this.#collector.conclude(result);
      this.#show({ execution_count: result.count || null, outputs: this.#collector.outputs().map(inLines) });
      if (code === cell.source.peek()) cell.errorLine.value = result.error?.line;
      cell.remarks.value = remarksOn(result, this.ended);
      cell.took.value = duration(result.duration_ms);
      this.#begun = true;
      return result.status === "ok";
    } catch (error) {
      if (this.#begun) this.#show();
      cell.remarks.value = [messageOf(error)];
      return false;
    } finally {
      this.#over = true;
      cell.prompt.value = undefined;
      if (this.#begun) this.host.edited();
    }
  }

  /** The last run's outputs stay until the hub shows that this one has begun. */
  begin(): void {
    if (this.#begun || this.#over) return;
    this.#begun = true;
    this.#show({ execution_count: null });
    this.host.edited();
  }

  /** Cancels a run that may still be waiting behind another client's cell, and reports whether it has. */
  withdraw(): boolean {
    if (!this.#begun) this.#withdrawal.abort();
    return !this.#begun;
  }

  #show(change: Json = {}) {
    this.cell.stored.value = { ...this.cell.stored.peek(), outputs: this.#collector.outputs(), ...change };
  }

  readonly #showSoon = coalesce(() => (this.#over ? undefined : this.#show()), 60);

  #take(event: HubEvent) {
    this.begin();
    const echo = this.order.echoes[event.seq];
    if (event.event !== "input_request") this.#collector.take(event);
    else if (echo === undefined) this.#ask(event);
    else this.#collector.print("stdout", echo);
    this.#showSoon();
  }

  #ask(request: wire.InputRequest & { seq: number }) {
    const answer = (text: string) => {
      const echo = `${request.prompt}${request.password ? "········" : text}\n`;
      this.order.echoes[request.seq] = echo;
      this.#collector.print("stdout", echo);
      this.#showSoon();
      this.cell.prompt.value = undefined;
      this.host.place.call("kernel_input", { kernel: this.order.kernel, text }).catch((error: unknown) => {
        Reflect.deleteProperty(this.order.echoes, request.seq);
        if (!this.#over) this.#ask(request);
        report(error);
      });
    };
    this.cell.prompt.value = { ...request, answer };
  }
}
