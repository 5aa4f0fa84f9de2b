import { signal } from "@preact/signals";
import { Document, Shelf } from "../hub/document";
import type { Place } from "../hub/workspace";

const maxBytes = 8 << 20;
const byteOrderMark = "\ufeff";

/** A file as text, if it is UTF-8. A save keeps its line ends and its byte order mark. */
export class OpenFile extends Document {
  readonly text = signal("");
  /** The content, if it is not text. */
  readonly binary = signal<Blob | undefined>(undefined);
  #opening = "";
  #newline = "\n";

  constructor(place: Place, path: string) {
    super(place, path, maxBytes);
  }

  protected decode(content: Uint8Array<ArrayBuffer>): void {
    const text = textOf(content);
    this.binary.value = text === undefined ? new Blob([content], { type: "application/octet-stream" }) : undefined;
    if (text === undefined) return;
    this.#opening = text.startsWith(byteOrderMark) ? byteOrderMark : "";
    // A file of mixed line ends keeps its carriage returns as characters.
    this.#newline = text.includes("\r\n") && !/(?<!\r)\n/.test(text) ? "\r\n" : "\n";
    this.text.value = text.slice(this.#opening.length).replaceAll(this.#newline, "\n");
  }

  encode(): string {
    return this.#opening + this.text.peek().replaceAll("\n", this.#newline);
  }
}

function textOf(content: Uint8Array): string | undefined {
  try {
    return content.includes(0) ? undefined : new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(content);
  } catch {
    return undefined;
  }
}

export const files = new Shelf("file", (place, path) => new OpenFile(place, path));
