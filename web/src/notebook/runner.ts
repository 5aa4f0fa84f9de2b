import { batch, computed, signal } from "@preact/signals";
import { baseName, randomId } from "../format";
import { keyLifeMs } from "sandhub";
import { messageOf, outOfTouch } from "../hub/connection";
import { versionOfText } from "../hub/version";
import type { Cell } from "./cell";
import type { Notebook } from "./notebook";
import { Run, type Order } from "./run";

/** What the person has chosen for a notebook. The browser keeps it, since it is no part of the file. */
interface Choices {
  /** Without it, the notebook has a kernel of its own. */
  kernel?: { name: string; language: string };
  atomic?: boolean;
}

/** The queue as it was before a reload. */
export interface StashedQueue {
  at: number;
  runs: { index: number; source: string; order: Order }[];
}

/** A notebook's kernel, and the cells that run in it or wait for it. */
export class Runner {
  readonly #choices = signal<Choices>({});
  /** The first is running. */
  readonly #queue = signal<Run[]>([]);
  readonly busy = computed(() => this.#queue.value.length > 0);
  readonly atomic = computed(() => this.#choices.value.atomic ?? false);
  readonly kernel = computed(() => {
    const language = this.notebook.language.value;
    const chosen = this.#choices.value.kernel;
    return chosen?.language === language ? chosen : { name: this.ownKernel(language), language };
  });

  constructor(private readonly notebook: Notebook) {
    this.#choices.value = JSON.parse(localStorage.getItem(this.#storageKey) ?? "{}") as Choices;
  }

  get #storageKey() {
    const { place, path } = this.notebook;
    return `sandhub.kernel/${place.workspace.id}/${place.tree}/${path}`;
  }

  /** It follows from the path, so every browser finds the same kernel. */
  ownKernel(language: string): string {
    const { path } = this.notebook;
    const stem = baseName(path)
      .replace(/\.ipynb$/, "")
      .replace(/[^\w.-]+/g, "-")
      .slice(0, 32);
    return `${stem}-${versionOfText(`${language}/${path}`).slice(0, 6)}`;
  }

  choose(change: Choices): void {
    this.#choices.value = { ...this.#choices.peek(), ...change };
    localStorage.setItem(this.#storageKey, JSON.stringify(this.#choices.peek()));
  }

  /** Cells run in turn, with the code that they have now. One that fails ends the queue, as in Jupyter. */
  run(cells: Cell[]): void {
    const { name, language } = this.kernel.peek();
    const atomic = this.atomic.peek() && language === "python";
    for (const cell of cells) cell.editing.value = false;
    const runs = cells
      .filter((cell) => cell.type === "code" && cell.source.peek().trim())
      .map(
        (cell) =>
          new Run(this.notebook, cell, { key: randomId(), code: cell.source.peek(), kernel: name, language, atomic, echoes: {} }),
      );
    this.#add(runs);
  }

  #add(runs: Run[]) {
    const idle = !this.busy.peek();
    this.#setQueue([...this.#queue.peek(), ...runs]);
    if (idle) void this.#drain();
  }

  #setQueue(queue: Run[]) {
    batch(() => {
      for (const { cell } of this.#queue.peek()) cell.state.value = "idle";
      for (const { cell } of queue) cell.state.value = cell === queue[0]?.cell ? "running" : "queued";
      this.#queue.value = queue;
    });
  }

  async #drain() {
    const unlisten = this.notebook.place.workspace.listen(({ kind, state, tool, summary }) => {
      // A cell that prints nothing has no event of its own.
      const [run] = this.#queue.peek();
      const isCell = kind === "call" && state === "started" && tool === "kernel_run";
      if (isCell && run?.order.code.startsWith(summary.replace(/…$/, ""))) run.begin();
    });
    for (let run; (run = this.#queue.peek()[0]);) {
      const fine = await run.perform();
      this.#setQueue(fine ? this.#queue.peek().slice(1) : []);
    }
    unlisten();
  }

  /** Takes a cell, or all, out of the queue, unless it is running. */
  unqueue(cell?: Cell): void {
    this.#setQueue(this.#queue.peek().filter((run, at) => at === 0 || (cell !== undefined && run.cell !== cell)));
  }

  async interrupt(): Promise<void> {
    this.unqueue();
    if (this.#queue.peek()[0]?.withdraw()) return;
    await this.notebook.place.call("kernel_interrupt", { kernel: this.kernel.peek().name });
  }

  async end(tool: "kernel_restart" | "kernel_stop"): Promise<void> {
    this.unqueue();
    const [running] = this.#queue.peek();
    if (running && !running.withdraw())
      running.ended = tool === "kernel_restart" ? "The kernel was restarted." : "The kernel was shut down.";
    await this.notebook.place.call(tool, { kernel: this.kernel.peek().name });
  }

  /** Goes on in a copy of the kernel, and leaves the original as it is. */
  async fork(to: string): Promise<void> {
    const { name, language } = this.kernel.peek();
    await this.notebook.place.call("kernel_fork", { kernel: name, to });
    this.choose({ kernel: { name: to, language } });
  }

  toStash(): StashedQueue | undefined {
    const runs = this.#queue.value.map(({ cell, order }) => ({
      index: this.notebook.cells.peek().indexOf(cell),
      source: cell.source.peek(),
      order,
    }));
    return runs.length > 0 ? { at: Date.now(), runs } : undefined;
  }

  fromStash({ at, runs }: StashedQueue): void {
    const resumed = runs.map(({ index, source, order }) => new Run(this.notebook, this.notebook.findOrAdd(index, source), order));
    if (Date.now() - at < keyLifeMs) this.#add(resumed);
    else if (resumed[0]) resumed[0].cell.remarks.value = [messageOf(outOfTouch())];
  }
}
