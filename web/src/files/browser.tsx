import { signal } from "@preact/signals";
import { coalesce } from "../coalesce";
import { baseName, bytes, parentOf } from "../format";
import { hasCode, messageOf } from "../hub/connection";
import type * as wire from "sandhub/wire";
import type { Place } from "../hub/workspace";
import { Icon } from "../ui/icons";
import { files } from "./file";

const limit = 2000;
const byName = new Intl.Collator(undefined, { numeric: true });

type Listing = wire.Entries & { problem?: string };

/** The directories of a tree that are unfolded, and what they hold. The top one is "". */
export class Folders {
  readonly listings = signal<ReadonlyMap<string, Listing>>(new Map());
  readonly #open = new Set([""]);
  readonly #stale = new Set<string>();

  constructor(readonly place: Place) {}

  /** Reads again what a change to the path affects, or with none, everything. */
  changed(path?: string): void {
    for (const dir of path === undefined ? this.#open : [parentOf(path)]) if (this.#open.has(dir)) this.#stale.add(dir);
    if (path === undefined) void this.#read();
    else this.#readSoon();
  }

  /** Unfolds a directory, and those above it. */
  unfold(dir: string): void {
    for (let above = dir; above; above = parentOf(above)) {
      if (!this.#open.has(above)) this.#stale.add(above);
      this.#open.add(above);
    }
    void this.#read();
  }

  fold(dir: string): void {
    const listings = new Map(this.listings.peek());
    this.#open.delete(dir);
    listings.delete(dir);
    this.listings.value = listings;
  }

  readonly #readSoon = coalesce(() => this.#read(), 200);

  async #read() {
    for (const dir of [...this.#stale]) {
      this.#stale.delete(dir);
      let listing: Listing;
      try {
        await this.place.workspace.requireRunning();
        listing = await this.place.call("list", { path: dir || undefined, depth: 1, ignored: true, limit });
        listing.entries.sort((a, b) => Number(b.type === "dir") - Number(a.type === "dir") || byName.compare(a.path, b.path));
      } catch (error) {
        if (hasCode(error, "not_found") && dir) this.fold(dir);
        if (hasCode(error, "not_found", "unavailable", "unreachable")) continue;
        listing = { entries: [], truncated: false, problem: messageOf(error) };
      }
      if (this.#open.has(dir)) this.listings.value = new Map(this.listings.peek()).set(dir, listing);
    }
  }
}

interface BrowserProps {
  folders: Folders;
  dir: string;
  current?: string;
  onChoose: (entry: wire.Entry) => void;
}

export function Browser({ folders, dir, current, onChoose }: BrowserProps) {
  const listings = folders.listings.value;
  const listing = listings.get(dir);
  if (!listing) return null;
  const edited = new Set(files.unsaved(folders.place).map((file) => file.path));
  return (
    <ul>
      {listing.entries.map((entry) => {
        const { path, type, size } = entry;
        const folder = type === "dir";
        return (
          <li key={path} data-dir={folder ? path : undefined}>
            <button
              class="choice"
              title={path}
              aria-current={path === current}
              aria-expanded={folder ? listings.has(path) : undefined}
              onClick={() => onChoose(entry)}
            >
              <Icon name={folder ? "right" : path.endsWith(".ipynb") ? "notebook" : type === "symlink" ? "link" : "file"} />
              <span class="name">{baseName(path)}</span>
              {!folder && <span class="aside">{edited.has(path) ? "edited" : bytes(size)}</span>}
            </button>
            {folder && <Browser folders={folders} dir={path} current={current} onChoose={onChoose} />}
          </li>
        );
      })}
      {listing.problem && <li class="hint problem">{listing.problem}</li>}
      {listing.truncated && <li class="hint">Only the first {limit} are listed.</li>}
      {listing.entries.length === 0 && !listing.problem && (
        <li class="hint">{dir ? "Empty" : "No files yet. Drop some here."}</li>
      )}
    </ul>
  );
}

/** The up and down arrows move among the entries that are on show. */
export function moveAmongEntries(event: KeyboardEvent): void {
  const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (!step) return;
  const entries = [...(event.currentTarget as HTMLElement).querySelectorAll("button")];
  event.preventDefault();
  entries[entries.indexOf(event.target as HTMLButtonElement) + step]?.focus();
}
