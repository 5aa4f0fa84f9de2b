import { batch, signal } from "@preact/signals";
import { coalesce } from "../coalesce";
import { hasCode, messageOf } from "./connection";
import { currentVersion, readVersion, writeVersion } from "./version";
import type { Place } from "./workspace";

/** A file that is being edited. It never overwrites a version that it has not read, unless told to. */
export abstract class Document {
  readonly loaded = signal(false);
  readonly dirty = signal(false);
  /** Set when the file has changed or gone under edits that are not saved. */
  readonly conflict = signal(false);
  /** Why the last read or save failed. */
  readonly problem = signal("");

  #version?: string;
  #edits = 0;
  /** The problem is that of a save, which a good read does not end. */
  #saveFailed = false;
  #turn = Promise.resolve();

  constructor(
    readonly place: Place,
    readonly path: string,
    private readonly maxBytes: number,
  ) {
    addEventListener("beforeunload", (event) => {
      if (this.dirty.peek() || this.occupied) event.preventDefault();
    });
  }

  /** Takes the file's content. If it throws, it must have changed nothing. */
  protected abstract decode(content: Uint8Array<ArrayBuffer>): void;
  abstract encode(): string;

  /** Whether an edit is on its way, which a new version or leaving the page would lose. */
  protected get occupied(): boolean {
    return false;
  }

  edited(): void {
    this.#edits++;
    this.dirty.value = true;
  }

  /** Reads and saves take turns, so that each knows the version that the one before it left. */
  #inTurn(work: () => Promise<void>, saving = false): Promise<void> {
    return (this.#turn = this.#turn.then(work).catch((error: unknown) => {
      if (hasCode(error, "conflict")) this.conflict.value = true;
      else [this.problem.value, this.#saveFailed] = [messageOf(error), saving];
    }));
  }

  async #read(discard: boolean) {
    // Most changes are the page's own saves, which need no download.
    const calm = !discard && this.#version && !this.problem.peek() && !this.conflict.peek();
    if (calm && this.#version === (await currentVersion(this.place, this.path))) return;
    const { content, version } = await readVersion(this.place, this.path, this.maxBytes);
    batch(() => {
      if (discard || !this.dirty.peek() || !this.#saveFailed) this.problem.value = "";
      if (version === this.#version) this.conflict.value = false;
      if (!discard && (version === this.#version || this.occupied)) return;
      this.conflict.value = !discard && this.dirty.peek();
      if (this.conflict.peek()) return;
      this.decode(content);
      this.#version = version;
      this.dirty.value = false;
      this.loaded.value = true;
    });
  }

  /** Takes up a change to the file, unless that would lose an edit. It wakes no workspace. */
  readonly refresh = coalesce(
    () =>
      this.#inTurn(async () => {
        try {
          await this.place.workspace.requireRunning();
          await this.#read(false);
        } catch (error) {
          if (!hasCode(error, "unavailable", "disconnected")) throw error; // it is asked again once the workspace is ready
        }
      }),
    30,
  );

  /** Drops the edits for what the file now holds. */
  revert(): Promise<void> {
    return this.#inTurn(() => this.#read(true));
  }

  /** With overwrite, it replaces whatever the file now holds. */
  save(overwrite = false): Promise<void> {
    return this.#inTurn(async () => {
      if (!this.dirty.peek() && !overwrite) return;
      const expected = overwrite ? await currentVersion(this.place, this.path) : this.#version;
      const edits = this.#edits;
      this.#version = await writeVersion(this.place, this.path, this.encode(), expected);
      batch(() => {
        this.dirty.value = edits !== this.#edits;
        this.conflict.value = false;
        this.problem.value = "";
      });
    }, true);
  }

  /** Saves under a new name, and leaves this file to its other author. */
  async saveCopy(path: string): Promise<void> {
    await writeVersion(this.place, path, this.encode(), undefined);
    this.forget();
  }

  /** Gives up the edits. The next refresh reads the file anew. */
  forget(): void {
    this.#version = undefined;
    batch(() => {
      this.loaded.value = this.dirty.value = this.conflict.value = false;
      this.problem.value = "";
    });
  }
}

/** Keeps documents for the life of the page, so that looking at something else loses no edit. */
export class Shelf<D extends Document> {
  readonly #byPlace = new Map<Place, Map<string, D>>();

  constructor(private readonly make: (place: Place, path: string) => D) {}

  open(place: Place, path: string): D {
    const documents = this.#byPlace.get(place) ?? new Map<string, D>();
    const document = documents.get(path) ?? this.make(place, path);
    this.#byPlace.set(place, documents.set(path, document));
    return document;
  }

  all(place: Place): D[] {
    return [...(this.#byPlace.get(place)?.values() ?? [])];
  }
}
