import { signal } from "@preact/signals";
import { coalesce } from "../coalesce";
import { call, hasCode } from "../hub/connection";
import type { Activity, Call } from "sandhub/wire";
import { routineTools, type Workspace } from "../hub/workspace";

export interface Entry extends Call {
  /** It happened while the page watched. */
  live?: boolean;
  /** Set on what is no call, such as a kernel's death: it says what happened. */
  note?: string;
}

export interface Filter {
  search: string;
  /** Also shows reads and keystrokes. */
  all: boolean;
  failed: boolean;
  by: string;
}

const page = 100;

const hasFailed = ({ error, status = "ok", exit_code }: Entry) => Boolean(error) || status !== "ok" || Boolean(exit_code);

function noteOf({ kind, state, kernel, summary, process, exit_code, paused }: Activity): string | undefined {
  if (kind === "secret") return `The proxy put ${summary}`;
  if (kind === "workspace" && !["started", "stopped"].includes(state)) return undefined; // the call is listed
  if (kind === "workspace") return `The workspace ${paused ? "paused" : state}`;
  if (kind === "kernel" && state === "died") return `The kernel ${kernel ?? ""} died`;
  if (kind === "process" && state === "ended") return `${process ?? ""} ended with exit code ${exit_code ?? 0}: ${summary}`;
  if (kind === "snapshot") return `The snapshot ${summary} was ${state}`;
  if (kind === "network") return `The network ${state} ${summary}`;
  return undefined;
}

/** Times sort as text, once their fractions are equally long. */
export const order = (time: string): string => time.slice(0, 19) + time.slice(20, -1).padEnd(9, "0");

/** A workspace's calls that pass a filter, newest first: those of the history, and new ones as they come. */
export class Feed {
  readonly entries = signal<Entry[] | undefined>(undefined);
  readonly more = signal(false);
  readonly #byStart = new Map<string, Entry>();
  #room = 5 * page;
  #before?: string;

  constructor(
    private readonly workspace: Workspace,
    private readonly filter: Filter,
  ) {}

  async follow(signal: AbortSignal): Promise<void> {
    const reload = coalesce(() => this.#load(undefined, signal).then(this.#publishSoon, () => undefined), 1000);
    const unlisten = this.workspace.listen((activity) => {
      const note = noteOf(activity);
      // The history knows a detached command's exit code, and what a long command has beyond its summary.
      const beyondSummary = this.filter.search !== "" && activity.summary.endsWith("…");
      if (activity.missed || beyondSummary || (activity.kind === "process" && activity.state === "ended")) reload();
      if (activity.kind === "call") this.#add({ ...activity, live: true, running: activity.state === "started" });
      // An ending is listed when it happens, not when the process began.
      else if (note)
        this.#add({ ...activity, note, started_at: activity.kind === "process" ? endOf(activity) : activity.started_at });
    });
    signal.addEventListener("abort", unlisten);
    for (const entry of this.#byStart.values()) if (entry.running) void this.#recheck(entry, signal);
    for (const activity of this.workspace.busy.peek().values()) this.#add({ ...activity, live: true, running: true });
    this.#before = undefined;
    await this.earlier(signal);
  }

  /** A call that ran when the connection was lost may have ended, or have gone with a crash before it was written down. */
  async #recheck(entry: Entry, signal: AbortSignal) {
    try {
      const { error, ...record } = await call("call_get", { workspace: this.workspace.id, call: entry.call ?? "" }, { signal });
      if (!record.running) this.#add({ ...entry, ...record, error: error?.code });
    } catch (error) {
      if (hasCode(error, "not_found")) this.#add({ ...entry, running: false, error: "unavailable" });
    }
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
    const { search, failed, by } = this.filter;
    for (let found = 0; ;) {
      const { calls } = await call("history", { workspace: this.workspace.id, limit, before, search, failed, by }, { signal });
      for (const past of calls) {
        if (found === page) return before;
        before = past.started_at;
        if (!this.filter.all && routineTools.has(past.tool)) continue;
        const known = this.#byStart.get(before);
        // Events can overtake the history. Keep what they have told: that the call has ended, or has a process.
        const outdated = past.running && known && (!known.running || known.process !== undefined);
        if (!outdated) this.#byStart.set(before, { ...past, live: known?.live });
        found++;
      }
      if (calls.length < limit) return undefined;
    }
  }

  #passes(entry: Entry): boolean {
    const { search, all, failed, by } = this.filter;
    return (
      (all || !routineTools.has(entry.tool)) &&
      (!failed || hasFailed(entry)) &&
      (by === "" || by === entry.by) &&
      (entry.note ?? entry.summary).toLowerCase().includes(search.toLowerCase())
    );
  }

  #add(entry: Entry) {
    if (!this.#passes(entry) && !this.#byStart.has(entry.started_at)) return;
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
    for (const old of sorted.slice(this.#room)) if (!old.running) this.#byStart.delete(old.started_at);
    this.entries.value = sorted.filter((entry) => this.#byStart.has(entry.started_at));
  }
}

function endOf({ started_at, duration_ms, process = "" }: Activity): string {
  // The process's number keeps two that end in the same millisecond apart.
  return new Date(Date.parse(started_at) + duration_ms + 1).toISOString().replace("Z", `${process.slice(1).padStart(6, "0")}Z`);
}
