import { batch, signal } from "@preact/signals";
import { coalesce } from "../coalesce";
import { Document, Shelf } from "../hub/document";
import type { Place } from "../hub/workspace";
import { Cell } from "./cell";
import { isObject, jupyterLayout, kernelspec, languageOf, newCell, newNotebook, readNotebook, writeNotebook } from "./ipynb";

const maxBytes = 128 << 20;
const autosaveMs = 1000;

/** An open notebook: its cells, its kernel, and the queue of cells that wait for it. It saves itself. */
export class Notebook extends Document {
  readonly cells = signal<Cell[]>([]);
  readonly selected = signal<Cell | undefined>(undefined);
  /** Set to move the keyboard to a cell: into its editor, or onto the cell itself. */
  readonly focus = signal<{ cell: Cell; editor: boolean } | undefined>(undefined);
  readonly kernel = signal({ name: "python", language: "python" });
  readonly atomic = signal(false);
  readonly busy = signal(false);
  readonly deleted = signal<{ cell: Cell; at: number }[]>([]);

  #stored = newNotebook();
  #layout = jupyterLayout;
  #queue: Cell[] = [];

  constructor(place: Place, path: string) {
    super(place, path, maxBytes);
    this.conflict.subscribe(() => this.autosave()); // a conflict can end by itself
  }

  /** Makes this a notebook that has no file yet. It gets one at its first edit. */
  draft(): void {
    if (!this.loaded.peek()) this.decode(new Uint8Array());
    this.loaded.value = true;
  }

  protected decode(content: Uint8Array): void {
    ({ notebook: this.#stored, layout: this.#layout } = readNotebook(content));
    const language = languageOf(this.#stored);
    const cells = this.#stored.cells.length > 0 ? this.#stored.cells : [newCell(this.#stored)];
    if (language !== this.kernel.peek().language) this.kernel.value = { name: language, language };
    this.cells.value = cells.map((cell) => new Cell(cell));
    this.selected.value = this.cells.peek()[0];
  }

  encode(): string {
    return writeNotebook({ ...this.#stored, cells: this.cells.peek().map((cell) => cell.toStored()) }, this.#layout);
  }

  protected override get occupied(): boolean {
    return this.busy.peek();
  }

  override edited(): void {
    super.edited();
    this.autosave();
  }

  /** It waits while the workspace is stopped, which a save would undo. */
  readonly autosave = coalesce(async () => {
    if (this.dirty.peek() && !this.conflict.peek() && this.place.workspace.ready.peek()) await this.save();
  }, autosaveMs);

  useKernel(name: string, language: string): void {
    if (language !== this.kernel.peek().language) {
      const metadata = { ...(isObject(this.#stored.metadata) ? this.#stored.metadata : {}), kernelspec: kernelspec(language) };
      this.#stored = { ...this.#stored, metadata: { ...metadata, language_info: { name: language } } };
      this.edited();
    }
    this.kernel.value = { name, language };
  }

  select(cell: Cell | undefined, editor: boolean): void {
    if (!cell) return;
    batch(() => {
      this.selected.value = cell;
      this.focus.value = { cell, editor };
    });
  }

  beside(cell: Cell, step: number): Cell | undefined {
    return this.cells.peek()[this.cells.peek().indexOf(cell) + step];
  }

  insert(at: number, type: "code" | "markdown" = "code"): void {
    const cell = new Cell(newCell(this.#stored));
    if (type !== "code") cell.convert(type);
    this.#arrange(this.cells.peek().toSpliced(at, 0, cell));
    this.select(cell, true);
  }

  insertBeside(cell: Cell, step: 0 | 1): void {
    this.insert(this.cells.peek().indexOf(cell) + step);
  }

  remove(cell: Cell): void {
    const at = this.cells.peek().indexOf(cell);
    this.deleted.value = [...this.deleted.peek().slice(-50), { cell, at }];
    this.#queue = this.#queue.filter((queued) => queued !== cell);
    if (cell.state.peek() === "queued") cell.state.value = "idle";
    this.select(this.beside(cell, 1) ?? this.beside(cell, -1), false);
    this.#arrange(this.cells.peek().toSpliced(at, 1));
  }

  restore(): void {
    const last = this.deleted.peek().at(-1);
    if (!last) return;
    this.deleted.value = this.deleted.peek().slice(0, -1);
    this.#arrange(this.cells.peek().toSpliced(last.at, 0, last.cell));
    this.select(last.cell, false);
  }

  move(cell: Cell, step: -1 | 1): void {
    const at = this.cells.peek().indexOf(cell);
    if (!this.beside(cell, step)) return;
    this.#arrange(
      this.cells
        .peek()
        .toSpliced(at, 1)
        .toSpliced(at + step, 0, cell),
    );
    this.select(cell, false);
  }

  convert(cell: Cell, type: "code" | "markdown"): void {
    if (cell.type === type || cell.state.peek() !== "idle") return;
    cell.convert(type);
    this.edited();
  }

  #arrange(cells: Cell[]) {
    this.cells.value = cells;
    this.edited();
  }

  /** Cells run in turn. One that fails ends the queue, as in Jupyter. */
  run(cells: Cell[]): void {
    for (const cell of cells) {
      cell.editing.value = false;
      if (cell.type !== "code" || cell.state.peek() !== "idle" || !cell.source.peek().trim()) continue;
      cell.state.value = "queued";
      this.#queue.push(cell);
    }
    if (!this.busy.peek()) void this.#drain();
  }

  async #drain() {
    this.busy.value = true;
    for (let cell; (cell = this.#queue.shift());) {
      const { name, language } = this.kernel.peek();
      const options = { kernel: name, language, atomic: this.atomic.peek() && language === "python" };
      const fine = await cell.run(
        this.place,
        options,
        this.cells.peek().filter((other) => other !== cell),
      );
      this.edited();
      if (!fine) this.#dropQueue();
    }
    this.busy.value = false;
  }

  #dropQueue() {
    for (const cell of this.#queue.splice(0)) cell.state.value = "idle";
  }

  async interrupt(): Promise<void> {
    this.#dropQueue();
    await this.place.call("kernel_interrupt", { kernel: this.kernel.peek().name });
  }

  async restart(): Promise<void> {
    this.#dropQueue();
    await this.place.call("kernel_restart", { kernel: this.kernel.peek().name });
  }

  /** Goes on in a copy of the kernel, and leaves the original as it is. */
  async fork(to: string): Promise<void> {
    const { name, language } = this.kernel.peek();
    await this.place.call("kernel_fork", { kernel: name, to });
    this.useKernel(to, language);
  }
}

export const notebooks = new Shelf((place, path) => new Notebook(place, path));
