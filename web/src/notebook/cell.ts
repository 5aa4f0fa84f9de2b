import { batch, signal } from "@preact/signals";
import { coalesce } from "../coalesce";
import { duration } from "../format";
import { messageOf, type HubEvent, type Input } from "../hub/connection";
import type * as wire from "../hub/wire";
import type { Place } from "../hub/workspace";
import { settle } from "../output/ansi";
import { joinLines, splitLines, type Json, type StoredCell } from "./ipynb";

/** As the hub cuts a stream that it does not send as events. */
const [headChars, tailChars] = [100 << 10, 400 << 10];
/** Beyond these, each new output pushes out a recent one, so that a loop of them cannot stall the page. */
const [maxOutputs, maxRichChars] = [500, 16 << 20];
const longestRunMs = 600_000;

/** A stream's text, within a bound. */
class StreamText {
  #head = "";
  #tail: string[] = [];
  #length = 0;
  #cut = 0;

  constructor(readonly name: string) {}

  add(text: string) {
    const room = headChars - this.#head.length;
    this.#head += text.slice(0, room);
    if (text.length <= room) return;
    this.#length += text.length - room;
    this.#tail.push(text.slice(room));
    for (let first; (first = this.#tail[0]) && this.#length - first.length >= tailChars; this.#tail.shift()) {
      this.#length -= first.length;
      this.#cut += first.length;
    }
  }

  get text() {
    const text = this.#head + (this.#cut > 0 ? `\n[... ${this.#cut} characters cut ...]\n` : "") + this.#tail.join("");
    return settle(text.replace(/\p{Surrogate}/gu, "")); // a cut can halve a pair
  }
}

/** The display_id of each output that has one. A notebook's file does not hold them. */
const displayIds = new WeakMap<Json, string>();

function outputOf(display: wire.Display): Json {
  const output = { data: display.data, metadata: display.metadata, output_type: "display_data" };
  if (display.display_id) displayIds.set(output, display.display_id);
  return output;
}

const updated = (output: Json, display: wire.Display) =>
  displayIds.get(output) === display.display_id ? outputOf(display) : output;

/** Collects a run's events as Jupyter's outputs. */
class Collector {
  readonly #items: (StreamText | Json)[] = [];
  readonly #decoders = { stdout: new TextDecoder(), stderr: new TextDecoder() };
  #richChars = 0;
  #dropped = { count: 0, at: 0 };
  #clearsAtNext = false;

  /** updateOthers takes the updates of outputs, which other cells may have too. */
  constructor(private readonly updateOthers: (display: wire.Display) => void) {}

  #clear() {
    this.#items.length = 0;
    this.#richChars = 0;
    this.#dropped = { count: 0, at: 0 };
    this.#clearsAtNext = false;
  }

  print(name: string, text: string) {
    if (this.#clearsAtNext) this.#clear();
    // The streams come through separate pipes, in no true order, so between rich outputs each is one block.
    const run = this.#items.slice(this.#items.findLastIndex((item) => !(item instanceof StreamText)) + 1);
    let stream = run.find((item): item is StreamText => item.name === name);
    if (!stream) this.add((stream = new StreamText(name)));
    stream.add(text);
  }

  take(event: HubEvent) {
    if (event.event === "output") {
      this.print(
        event.stream,
        this.#decoders[event.stream === "stderr" ? "stderr" : "stdout"].decode(event.data, { stream: true }),
      );
    } else if (event.event === "gap") {
      this.print(event.stream, `[... ${event.to - event.from} bytes cut ...]\n`);
    } else if (event.event === "clear_output") {
      if (event.wait) this.#clearsAtNext = true;
      else this.#clear();
    } else if (event.event === "display" && event.update) {
      this.#items.forEach((item, at) => (this.#items[at] = item instanceof StreamText ? item : updated(item, event)));
      this.updateOthers(event);
    } else if (event.event === "display") {
      this.add(outputOf(event));
    }
  }

  add(item: StreamText | Json) {
    if (this.#clearsAtNext) this.#clear();
    const sizeOf = (each?: StreamText | Json) => (each instanceof StreamText ? 0 : JSON.stringify(each).length);
    this.#items.push(item);
    this.#richChars += sizeOf(item);
    while (this.#items.length > maxOutputs || (this.#richChars > maxRichChars && this.#items.length > 1)) {
      const at = Math.min(this.#dropped.count > 0 ? this.#dropped.at : maxOutputs - 10, this.#items.length - 2);
      this.#richChars -= sizeOf(this.#items.splice(at, 1)[0]);
      this.#dropped = { count: this.#dropped.count + 1, at };
    }
  }

  conclude({ value, count, error }: wire.Cell) {
    if (value !== undefined) {
      // A value with a rich form has come as a display already.
      const at = this.#items.findLastIndex((item) => "data" in item && (item.data as Json)["text/plain"] === value);
      const rich = this.#items[at] as Json | undefined;
      const result = {
        data: rich?.data ?? { "text/plain": value },
        execution_count: count,
        metadata: rich?.metadata ?? {},
        output_type: "execute_result",
      };
      if (rich) this.#items[at] = result;
      else this.add(result);
    }
    if (error)
      this.add({
        ename: error.name,
        evalue: error.message,
        output_type: "error",
        traceback: error.traceback.trimEnd().split("\n"),
      });
  }

  outputs(): Json[] {
    const stream = (name: string, text: string) => ({ name, output_type: "stream", text });
    const outputs = this.#items.map((item) => (item instanceof StreamText ? stream(item.name, item.text) : item));
    const { count, at } = this.#dropped;
    return count > 0 ? outputs.toSpliced(at, 0, stream("stderr", `[... ${count} outputs cut ...]\n`)) : outputs;
  }
}

function remarksOn(result: wire.Cell): string[] {
  const death = result.oom
    ? "The kernel ran out of memory."
    : `The kernel died, with exit code ${result.exit_code ?? "unknown"}.`;
  return [
    result.restarted && !result.restored && "This ran in a new kernel: the earlier variables are gone.",
    result.restored && "This ran in a new kernel, with the variables that the last stop saved.",
    result.lost?.length && `These could not be kept: ${result.lost.join(", ")}.`,
    result.status === "died" && death,
    result.status === "timeout" && `Stopped at the limit of ${longestRunMs / 60_000} minutes.`,
    result.status === "interrupted" && !result.error && "Interrupted.",
    result.rolled_back && "Rolled back: the variables are as they were before this cell.",
  ].filter((remark) => typeof remark === "string");
}

/** A cell as its file has it, and the state of its run. */
export class Cell {
  readonly stored;
  readonly source;
  readonly state = signal<"idle" | "queued" | "running">("idle");
  /** Whether a Markdown cell shows its source. */
  readonly editing = signal(false);
  readonly prompt = signal<wire.InputRequest | undefined>(undefined);
  readonly errorLine = signal<number | undefined>(undefined);
  readonly remarks = signal<string[]>([]);
  readonly took = signal("");
  /** Shows a line of input after its prompt, as a terminal would. */
  echo?: (line: string) => void;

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

  /** The format allows outputs only in code, and attachments only outside it. */
  convert(type: "code" | "markdown"): void {
    const kept = Object.entries(this.stored.peek()).filter(
      ([key]) => !["outputs", "execution_count", "attachments"].includes(key),
    );
    const added = type === "code" ? { execution_count: null, outputs: [] } : {};
    this.stored.value = { ...Object.fromEntries(kept), ...added, cell_type: type };
    this.editing.value = true;
    this.remarks.value = [];
  }

  #update(display: wire.Display) {
    const stored = this.stored.peek();
    const outputs = stored.outputs ?? [];
    if (!outputs.some((output) => displayIds.get(output) === display.display_id)) return;
    this.stored.value = { ...stored, outputs: outputs.map((output) => inLines(updated(output, display))) };
  }

  /** Reports whether the cell ended well. The run survives a lost connection. */
  async run(
    place: Place,
    options: Pick<Input<"kernel_run">, "kernel" | "language" | "atomic">,
    others: Cell[],
  ): Promise<boolean> {
    const code = this.source.peek();
    const updateOthers = (display: wire.Display) => others.forEach((other) => other.#update(display));
    let collector = new Collector(updateOthers);
    let over = false;
    const show = (change: Json = {}) =>
      void (this.stored.value = { ...this.stored.peek(), outputs: collector.outputs(), ...change });
    const showSoon = coalesce(() => (over ? undefined : show()), 60);
    const onEvent = (event: HubEvent) => {
      if (event.event === "input_request") this.prompt.value = event;
      else collector.take(event);
      showSoon();
    };
    this.echo = (line) => {
      collector.print("stdout", line);
      showSoon();
    };
    batch(() => {
      show({ execution_count: null });
      this.state.value = "running";
      this.errorLine.value = undefined;
      this.remarks.value = [];
      this.took.value = "";
    });
    try {
      const input = { ...options, code, stream: true, allow_input: true, timeout_ms: longestRunMs };
      const result = await place.call("kernel_run", input, {
        onEvent,
        onReplay: () => (collector = new Collector(updateOthers)),
      });
      collector.conclude(result);
      show({ execution_count: result.count || null, outputs: collector.outputs().map(inLines) });
      if (code === this.source.peek()) this.errorLine.value = result.error?.line;
      this.remarks.value = remarksOn(result);
      this.took.value = duration(result.duration_ms);
      return result.status === "ok";
    } catch (error) {
      show();
      this.remarks.value = [messageOf(error)];
      return false;
    } finally {
      over = true;
      this.prompt.value = undefined;
      this.state.value = "idle";
    }
  }
}

/** Jupyter saves text as a list of lines, which makes for readable diffs. */
function inLines(output: Json): Json {
  if (typeof output.text === "string") return { ...output, text: splitLines(output.text) };
  if (!output.data) return output;
  const forms = Object.entries(output.data).map(([type, form]: [string, unknown]) => [
    type,
    type.startsWith("text/") && typeof form === "string" ? splitLines(form) : form,
  ]);
  const split = { ...output, data: Object.fromEntries(forms) as Json };
  const id = displayIds.get(output);
  if (id) displayIds.set(split, id);
  return split;
}
