import { signal } from "@preact/signals";
import { coalesce } from "../coalesce";
import { call } from "../hub/connection";
import type { Activity, Call } from "../hub/wire";
import { routineTools, type Workspace } from "../hub/workspace";

export interface Entry extends Call {
  /** It happened while the page watched. */
  live?: boolean;
  /** It stays "started" if the end was never seen. */
  state?: string;
  /** Set on what is no call, such as a kernel's death: it says what happened. */
  note?: string;
}

const page = 100;

function noteOf({ kind, state, kernel, summary, process, exit_code, paused }: Activity): string | undefined {
  if (kind === "workspace") return `The workspace ${paused ? "paused" : state}`;
  if (kind === "kernel" && state === "died") return `The kernel ${kernel ?? ""} died`;
  if (kind === "process" && state === "ended") return `${process ?? ""} ended with exit code ${exit_code ?? 0}: ${summary}`;
  if (kind === "network") return `The network ${state} ${summary}`;
  return undefined;
}

/** Times sort as text, once their fractions are equally long. */
const order = (time: string) => time.slice(0, 19) + time.slice(20, -1).padEnd(9, "0");

/** A workspace's calls that pass a filter, newest first: those of the history, and new ones as they come. */
export class Feed {
  readonly entries = signal<Entry[] | undefined>(undefined);
  readonly more = signal(false);
  readonly #byStart = new Map<string, Entry>();
  #room = 5 * page;
  #before?: string;

  constructor(
    private readonly workspace: Workspace,
    private readonly filter: { search: string; all: boolean },
  ) {}

  async follow(signal: AbortSignal): Promise<void> {
    const reload = coalesce(() => this.#load(undefined, signal).then(this.#publishSoon, () => undefined), 1000);
    const unlisten = this.workspace.listen((activity) => {
      const note = noteOf(activity);
      if (activity.missed) reload();
      if (activity.kind === "call") this.#add({ ...activity, live: true });
      // An ending is listed when it happens, not when the process began.
      else if (note)
        this.#add({ ...activity, note, started_at: activity.kind === "process" ? endOf(activity) : activity.started_at });
    });
    signal.addEventListener("abort", unlisten);
    for (const activity of this.workspace.busy.peek().values()) this.#add({ ...activity, live: true });
    this.#before = undefined;
    await this.earlier(signal);
  }

  async earlier(signal?: AbortSignal): Promise<void> {
    this.#before = await this.#load(this.#before, signal);
    this.#room = Math.max(this.#room, this.#byStart.size + page);
    this.more.value = this.#before !== undefined;
    this.#publish();
  }

  /** Reads until a page of calls has passed the filter. It returns where to go on, unless the history has ended. */
  async #load(before: string | undefined, signal?: AbortSignal): Promise<string | undefined> {
    const limit = 500;
    for (let found = 0; ;) {
      const { calls } = await call(
        "history",
        { workspace: this.workspace.id, limit, before, search: this.filter.search },
        { signal },
      );
      for (const past of calls) {
        if (found === page) return before;
        before = past.started_at;
        if (!this.#passes(past)) continue;
        this.#byStart.set(before, { ...past, live: this.#byStart.get(before)?.live });
        found++;
      }
      if (calls.length < limit) return undefined;
    }
  }

  #passes({ tool, summary, note }: Entry): boolean {
    return (
      (this.filter.all || !routineTools.has(tool)) && (note ?? summary).toLowerCase().includes(this.filter.search.toLowerCase())
    );
  }

  #add(entry: Entry) {
    if (!this.#passes(entry)) return;
    this.#byStart.set(entry.started_at, entry);
    this.#publishSoon();
  }

  readonly #publishSoon = coalesce(() => this.#publish(), 60);

  #publish() {
    const sorted = [...this.#byStart.values()].sort((a, b) => (order(a.started_at) < order(b.started_at) ? 1 : -1));
    if (sorted.length > this.#room) {
      this.#before = sorted[this.#room - 1]?.started_at;
      this.more.value = true;
    }
    const busy = this.workspace.busy.peek();
    for (const old of sorted.slice(this.#room)) if (!busy.has(old.started_at)) this.#byStart.delete(old.started_at);
    this.entries.value = sorted.filter((entry) => this.#byStart.has(entry.started_at));
  }
}

function endOf({ started_at, duration_ms, process = "" }: Activity): string {
  // The process's number keeps two that end in the same millisecond apart.
  return new Date(Date.parse(started_at) + duration_ms + 1).toISOString().replace("Z", `${process.slice(1).padStart(6, "0")}Z`);
}
