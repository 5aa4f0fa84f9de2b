import { batch, signal } from "@preact/signals";
import { coalesce } from "../coalesce";
import { report } from "../ui/notices";
import { hasCode, messageOf } from "./connection";
import { stash, stashedPaths, unstash } from "./stash";
import { currentVersion, readVersion, versionOfText, writeVersion } from "./version";
import type { Place } from "./workspace";

/** Why a document and its file are apart. */
export type Trouble =
  /** Someone else has changed the file under edits that are not saved. */
  { kind: "conflict" } | { kind: "gone" } | { kind: "read" | "save"; message: string };

/** A document as it was before a reload. */
interface Stashed {
  /** Without it, the document is read from its file. */
  text?: string;
  dirty: boolean;
  version?: string;
  sent?: string;
  work?: unknown;
}

/** A file that is being edited. It never overwrites a version that it has not read, unless told to. */
export abstract class Document {
  readonly loaded = signal(false);
  readonly dirty = signal(false);
  readonly trouble = signal<Trouble | undefined>(undefined);

  #version?: string;
  /** The version of a save that was on its way at a reload. */
  #sent?: string;
  #sending?: string;
  /** Work from before a reload, which waits for the file to be read. */
  #waitingWork?: unknown;
  #edits = 0;
  #turn = Promise.resolve();

  constructor(
    readonly place: Place,
    public path: string,
    private readonly maxBytes: number,
  ) {}

  /** Takes the file's content. If it throws, it must have changed nothing. */
  protected abstract decode(content: Uint8Array<ArrayBuffer>): void;
  abstract encode(): string;

  /** Work that is going to edit the document, in a form that resume takes after a reload. */
  protected work?(): unknown;
  protected resume?(work: unknown): void;

  /** Whether leaving the page would lose something. */
  get unfinished(): boolean {
    return this.dirty.value || this.work?.() !== undefined;
  }

  edited(): void {
    this.#edits++;
    this.dirty.value = true;
  }

  /** Reads and saves take turns, so that each knows the version that the one before it left. */
  #inTurn(kind: "read" | "save", work: () => Promise<void>): Promise<void> {
    return (this.#turn = this.#turn.then(work).catch((error: unknown) => {
      const before = this.trouble.peek()?.kind;
      if (hasCode(error, "not_found") && this.loaded.peek()) {
        this.trouble.value = { kind: "gone" };
        if (before !== "gone" && this.dirty.peek()) this.onGone?.();
      } else if (!hasCode(error, "conflict")) {
        this.trouble.value = { kind, message: messageOf(error) };
      } else {
        if (before !== "gone") this.trouble.value = { kind: "conflict" };
        this.refresh(); // it may be gone, or have the page's own last save
      }
    }));
  }

  /** Called when the file goes from under edits that are not saved. */
  onGone?: () => void;

  async #read(discard: boolean) {
    // Most changes are the page's own saves, which need no download.
    const calm = !discard && this.#version && !this.trouble.peek();
    if (calm && this.#version === (await currentVersion(this.place, this.path))) return;
    const { content, version } = await readVersion(this.place, this.path, this.maxBytes);
    if (version === this.#sent) this.#version = version;
    batch(() => {
      if (!discard && version === this.#version) {
        if (this.trouble.peek()?.kind !== "save") this.trouble.value = undefined; // a good read does not mend a save
      } else if (!discard && this.dirty.peek()) {
        this.trouble.value = { kind: "conflict" };
      } else {
        this.dirty.value = false;
        this.decode(content);
        this.#version = version;
        this.#sent = undefined;
        this.loaded.value = true;
        this.trouble.value = undefined;
      }
    });
    this.#resumeWork();
  }

  #resumeWork() {
    if (this.#waitingWork !== undefined) this.resume?.(this.#waitingWork);
    this.#waitingWork = undefined;
  }

  /** Takes up a change to the file, unless that would lose an edit. It wakes no workspace. */
  readonly refresh = coalesce(
    () =>
      this.#inTurn("read", async () => {
        try {
          await this.place.workspace.requireRunning();
          await this.#read(false);
        } catch (error) {
          if (!hasCode(error, "unavailable", "unreachable")) throw error; // it is asked again once the workspace is ready
        }
      }),
    30,
  );

  /** Drops the edits for what the file now holds. */
  revert(): Promise<void> {
    if (this.trouble.peek()?.kind === "gone") this.forget();
    return this.#inTurn("read", () => this.#read(true));
  }

  /** What the file now holds. */
  async theirs(): Promise<string> {
    const { content } = await readVersion(this.place, this.path, this.maxBytes);
    return new TextDecoder("utf-8", { ignoreBOM: true }).decode(content);
  }

  /** With overwrite, it replaces whatever the file now holds. */
  save(overwrite = false): Promise<void> {
    return this.#inTurn("save", async () => {
      if (overwrite) await this.#write(this.path, await currentVersion(this.place, this.path));
      else if (this.dirty.peek()) await this.#write(this.path, this.#version);
    });
  }

  async #write(path: string, expected: string | undefined) {
    const edits = this.#edits;
    this.#sending = this.encode();
    this.#version = await writeVersion(this.place, path, this.#sending, expected).finally(() => (this.#sending = undefined));
    this.#sent = undefined;
    this.path = path;
    batch(() => {
      this.dirty.value = edits !== this.#edits;
      this.trouble.value = undefined;
    });
  }

  /** Becomes the document of a new file, with all that is going on in it, and leaves this file to its other author. */
  saveAs(path: string): Promise<void> {
    const saved = this.#turn.then(() => this.#write(path, undefined));
    this.#turn = saved.catch(() => undefined);
    return saved;
  }

  /** Gives up the edits. The next refresh reads the file anew. */
  forget(): void {
    this.#version = undefined;
    batch(() => {
      this.loaded.value = this.dirty.value = false;
      this.trouble.value = undefined;
    });
  }

  toStash(): Stashed {
    const sent = this.#sending === undefined ? this.#sent : versionOfText(this.#sending);
    return { text: this.encode(), dirty: this.dirty.peek(), version: this.#version, sent, work: this.work?.() };
  }

  fromStash({ text, dirty, version, sent, work }: Stashed): void {
    this.#waitingWork = work;
    if (text === undefined) {
      this.refresh();
      return;
    }
    this.decode(new TextEncoder().encode(text));
    this.#version = version;
    this.#sent = sent;
    this.loaded.value = true;
    if (dirty) this.edited();
    this.#resumeWork();
  }
}

/** The documents of all shelves. */
export const openDocuments: Document[] = [];

/** Keeps documents for the life of the tab, so that neither looking at something else nor a reload loses an edit. */
export class Shelf<D extends Document> {
  readonly #documents: D[] = [];

  constructor(
    private readonly kind: string,
    private readonly make: (place: Place, path: string) => D,
  ) {
    const unfinished = () => this.#documents.filter((document) => document.unfinished);
    addEventListener("beforeunload", (event) => {
      if (unfinished().length > 0) event.preventDefault();
    });
    addEventListener("pagehide", ({ persisted }) => {
      for (const document of persisted ? [] : unfinished()) {
        const { place, path } = document;
        const whole = document.toStash();
        if (!stash(kind, place, path, whole)) stash(kind, place, path, { ...whole, text: undefined });
      }
    });
  }

  open(place: Place, given: string): D {
    const path = place.normal(given);
    // A document that was saved under a new name comes before an empty one that had that name.
    const known = this.#documents.filter((each) => each.place === place && each.path === path);
    return known.find((each) => each.loaded.peek()) ?? known[0] ?? this.#add(place, path);
  }

  #add(place: Place, path: string): D {
    const document = this.make(place, path);
    document.onGone = () => report(`${document.path} was moved or deleted. Your edits are kept, and listed as not saved.`);
    this.#documents.push(document);
    openDocuments.push(document);
    const stashed = unstash(this.kind, place, path);
    if (stashed) document.fromStash(stashed as Stashed);
    return document;
  }

  /** It includes those from before a reload. */
  all(place: Place): D[] {
    for (const path of stashedPaths(this.kind, place)) this.open(place, path);
    return this.#documents.filter((each) => each.place === place);
  }

  unsaved(place: Place): D[] {
    return this.all(place).filter((each) => each.dirty.value);
  }
}
