import { signal } from "@preact/signals";
import type * as wire from "sandhub/wire";
import { inLines, updated } from "./collector";
import { joinLines, splitLines, type Json, type StoredCell } from "./ipynb";

/** The format allows the first two only in code, and the last only outside it. */
const fieldsOfType = ["outputs", "execution_count", "attachments"];

/** A question from input(), and the way to answer it. */
export interface Prompt extends wire.InputRequest {
  answer: (text: string) => void;
}

/** A cell as its file has it, and what the page shows beside that. */
export class Cell {
  readonly stored;
  readonly source;
  readonly state = signal<"idle" | "queued" | "running">("idle");
  /** Whether a Markdown cell shows its source. */
  readonly editing = signal(false);
  readonly prompt = signal<Prompt | undefined>(undefined);
  readonly errorLine = signal<number | undefined>(undefined);
  readonly remarks = signal<string[]>([]);
  readonly took = signal("");
  /** The fields that it had as each other type. */
  readonly #setAside = new Map<string, Json>();

  constructor(stored: StoredCell) {
    this.stored = signal(stored);
    this.source = signal(joinLines(stored.source));
  }

  get type(): string {
    return this.stored.value.cell_type;
  }

  toStored(): StoredCell {
    const stored = this.stored.peek();
    return this.source.peek() === joinLines(stored.source) ? stored : { ...stored, source: splitLines(this.source.peek()) };
  }

  /** Takes a new version from the file. A run keeps its outputs. */
  take(stored: StoredCell): void {
    const { outputs, execution_count } = this.stored.peek();
    this.stored.value = this.state.peek() === "running" ? { ...stored, outputs, execution_count } : stored;
    this.source.value = joinLines(stored.source);
  }

  /** What the new type cannot hold comes back with the old type. */
  convert(type: string): void {
    const fields = Object.entries(this.stored.peek());
    this.#setAside.set(this.type, Object.fromEntries(fields.filter(([key]) => fieldsOfType.includes(key))));
    const common = Object.fromEntries(fields.filter(([key]) => !fieldsOfType.includes(key)));
    const own = this.#setAside.get(type) ?? (type === "code" ? { execution_count: null, outputs: [] } : {});
    this.stored.value = { ...common, ...own, cell_type: type };
    this.editing.value = true;
    this.remarks.value = [];
  }

  updateDisplay(display: wire.Display): void {
    const stored = this.stored.peek();
    if (!stored.outputs?.some((output) => updated(output, display) !== output)) return;
    this.stored.value = { ...stored, outputs: stored.outputs.map((output) => inLines(updated(output, display))) };
  }
}
