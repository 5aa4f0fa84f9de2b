import { batch, computed, signal } from "@preact/signals";
import { coalesce } from "../coalesce";
import { normalPath } from "../format";
import { call, hubError, type CallOptions, type Input, type Result, type Tool } from "./connection";
import * as wire from "sandhub/wire";

/** What a console calls by itself, and its keystrokes. */
export const routineTools = new Set([
  ...wire.readingTools,
  "download",
  "download_archive",
  "process_write",
  "process_close_stdin",
  "process_resize",
  "kernel_check",
]);

/** What the page knows of one workspace. It is kept current while follow runs. */
export class Workspace {
  readonly id: string;
  readonly info;
  /** Processor use in cores, between the last two reports. */
  readonly cores = signal<number | undefined>(undefined);
  readonly trees = signal<wire.Tree[] | undefined>(undefined);
  readonly processes = signal<wire.Process[] | undefined>(undefined);
  /** The jobs and cells that are running, by their started_at. */
  readonly busy = signal<ReadonlyMap<string, wire.Activity>>(new Map());
  /** Set while the person's own wish to work here has yet to be met with a terminal. */
  readonly wantsShell = signal(false);
  readonly starting = signal(false);
  readonly running = computed(() => this.info.value.state === "running");
  /** The state as people are told it. */
  readonly state = computed(() => (this.info.value.paused ? "paused" : this.info.value.state));
  /** Whether a call can be made now without waking it. */
  readonly ready = computed(() => this.#current.value && this.running.value);

  readonly #current = signal(false);
  readonly #listeners = new Set<(activity: wire.Activity) => void>();
  readonly #places = new Map<string, Place>();
  #sample?: { at: number; seconds: number };

  constructor(info: wire.Workspace) {
    this.id = info.id;
    this.info = signal(info);
  }

  get name(): string {
    return this.info.value.name || this.id;
  }

  place(tree: string): Place {
    const place = this.#places.get(tree) ?? new Place(this, tree);
    this.#places.set(tree, place);
    return place;
  }

  describe(info: wire.Workspace): void {
    const [at, seconds, last] = [performance.now(), info.usage.cpu_seconds, this.#sample];
    batch(() => {
      if (seconds === undefined || info.state !== "running") {
        this.cores.value = this.#sample = undefined;
      } else if (!last || at - last.at > 1000) {
        this.cores.value = last && Math.max(0, seconds - last.seconds) / ((at - last.at) / 1000);
        this.#sample = { at, seconds };
      }
      this.info.value = info;
      this.#current.value = true;
    });
  }

  /** Marks what is known as out of date, until the next describe. */
  doubt(): void {
    this.#current.value = false;
  }

  async start(): Promise<void> {
    this.starting.value = true;
    try {
      await call("process_list", { workspace: this.id }); // any such call wakes it
      await this.#check();
    } finally {
      this.starting.value = false;
    }
    await this.survey();
    this.wantsShell.value = true;
  }

  async stop(): Promise<void> {
    this.wantsShell.value = false;
    this.doubt();
    await call("workspace_stop", { workspace: this.id });
    await this.#check();
  }

  async #check() {
    this.describe(await call("workspace_info", { workspace: this.id }));
  }

  /**
   * Throws unless the workspace runs. What the page reads by itself must pass this first: the ends of
   * processes are announced before the stop that caused them, and a read then would undo the stop.
   */
  async requireRunning(): Promise<void> {
    if (this.ready.peek()) await this.#check();
    if (!this.ready.peek()) throw hubError("unavailable", `The workspace is ${this.state.peek()}. Start it first.`);
  }

  /** Lists the trees anew, and if the workspace runs, the processes. */
  async survey(): Promise<void> {
    const target = { workspace: this.id };
    this.trees.value = (await call("tree_list", target)).trees;
    await this.requireRunning();
    this.processes.value = (await call("process_list", target)).processes;
  }

  readonly resurvey = coalesce(() => this.survey().catch(() => undefined), 50);
  readonly #recheck = coalesce(() => this.#check().catch(() => undefined), 0);

  /** Returns the function that ends the listening. */
  listen(listener: (activity: wire.Activity) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Listens for the end of each call or process that may have changed something, of which no event need tell. */
  afterWork(listener: () => void, signal: AbortSignal): void {
    const unlisten = this.listen(({ kind, state, tool }) => {
      if (state === "ended" && (kind === "process" || !routineTools.has(tool))) listener();
    });
    signal.addEventListener("abort", unlisten);
  }

  async follow(signal: AbortSignal): Promise<void> {
    const unsubscribe = this.ready.subscribe((ready) => {
      if (ready) this.resurvey();
    });
    this.busy.value = new Map();
    this.resurvey();
    try {
      await call(
        "events",
        { workspace: this.id },
        { signal, onEvent: (event) => event.event === "activity" && this.#note(event) },
      );
    } finally {
      unsubscribe();
    }
  }

  #note(activity: wire.Activity) {
    const { kind, state, started_at: key } = activity;
    if (kind === "workspace") this.#recheck();
    if (kind === "process" || /^tree_(create|delete)$/.test(activity.tool) || activity.missed) this.resurvey();
    if (kind === "call" && (state === "started" || this.busy.peek().has(key))) {
      const busy = new Map(this.busy.peek());
      if (state === "started") busy.set(key, activity);
      else busy.delete(key);
      this.busy.value = busy;
    }
    if (activity.missed) this.#dropEnded();
    for (const listener of this.#listeners) listener(activity);
  }

  /** The ends of some calls may be among the activities that were missed. */
  readonly #dropEnded = coalesce(async () => {
    const history = await call("history", { workspace: this.id, limit: 10_000 }).catch(() => undefined);
    const busy = new Map(this.busy.peek());
    for (const past of history?.calls ?? []) if (!past.running) busy.delete(past.started_at);
    this.busy.value = busy;
  }, 1000);
}

/** A tree of a workspace. There is one object for each, so it can be a key. */
export class Place {
  constructor(
    readonly workspace: Workspace,
    readonly tree: string,
  ) {}

  /** Where commands see its files. */
  get dir(): string {
    return this.workspace.trees.peek()?.find((each) => each.name === this.tree)?.dir ?? this.workspace.info.peek().dir;
  }

  /** The one spelling of a path that a person has typed. */
  normal(path: string): string {
    return normalPath(path, this.dir);
  }

  call<T extends Tool>(tool: T, input: Input<T>, options?: CallOptions): Promise<Result<T>> {
    return call(tool, { ...input, workspace: this.workspace.id, tree: this.tree }, options);
  }
}
