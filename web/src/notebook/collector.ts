// What a run prints and shows, as Jupyter's outputs.
import type { HubEvent } from "../hub/connection";
import type * as wire from "sandhub/wire";
import { settle } from "../output/ansi";
import { splitLines, type Json } from "./ipynb";

/** As the hub cuts a stream that it does not send as events. */
const [headChars, tailChars] = [100 << 10, 400 << 10];
/** Beyond these, each new output pushes out a recent one, so that a loop of them cannot stall the page. */
const [maxOutputs, maxRichChars] = [500, 16 << 20];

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

export function outputOf(display: wire.Display): Json {
  const output = { data: display.data, metadata: display.metadata, output_type: "display_data" };
  if (display.display_id) displayIds.set(output, display.display_id);
  return output;
}

export const updated = (output: Json, display: wire.Display): Json =>
  displayIds.get(output) === display.display_id ? outputOf(display) : output;

/** Collects a run's events as Jupyter's outputs. */
export class Collector {
  readonly #items: (StreamText | Json)[] = [];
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
    // Once outputs would be cut, a stream goes on in its last block. Two that take turns then lose order, and no text.
    const recent = this.#items.slice(this.#items.length < maxOutputs / 2 ? -1 : -2);
    let stream = recent.findLast((item): item is StreamText => item instanceof StreamText && item.name === name);
    if (!stream) this.add((stream = new StreamText(name)));
    stream.add(text);
  }

  take(event: HubEvent) {
    if (event.event === "output") {
      this.print(event.stream, event.data);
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

  conclude({ value, count = 0, error }: Partial<wire.Cell>) {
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

/** Jupyter saves text as a list of lines, which makes for readable diffs. */
export function inLines(output: Json): Json {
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
