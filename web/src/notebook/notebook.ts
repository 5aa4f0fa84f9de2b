import { batch, effect, signal } from "@preact/signals";
import { coalesce } from "../coalesce";
import { Document, Shelf } from "../hub/document";
import type * as wire from "sandhub/wire";
import type { Place } from "../hub/workspace";
import { Cell } from "./cell";
import { isObject, jupyterLayout, kernelspec, languageOf, newCell, newNotebook, readNotebook, writeNotebook } from "./ipynb";
import { matchCells } from "./matching";
import { Runner, type StashedQueue } from "./runner";

const maxBytes = 128 << 20;
const autosaveMs = 1000;

/** An open notebook: its cells, and which of them has the keyboard. It saves itself. */
export class Notebook extends Document {
  readonly cells = signal<Cell[]>([]);
  readonly selected = signal<Cell | undefined>(undefined);
  /** Set to move the keyboard to a cell: into its editor, or onto the cell itself. */
  readonly focus = signal<{ cell: Cell; editor: boolean } | undefined>(undefined);
  readonly language = signal("python");
  /** What undoes each deletion and each change of a cell's type, the latest last. */
  readonly undos = signal<(() => void)[]>([]);
  readonly runner = new Runner(this);

  #stored = newNotebook();
  #layout = jupyterLayout;

  constructor(place: Place, path: string) {
    super(place, path, maxBytes);
    effect(() => {
      if (this.#maySave) this.autosave();
    });
  }

  /** Makes this a notebook that has no file yet. It gets one at its first edit. */
  draft(): void {
    if (!this.loaded.peek()) this.decode(new Uint8Array());
    this.loaded.value = true;
  }

  protected decode(content: Uint8Array): void {
    ({ notebook: this.#stored, layout: this.#layout } = readNotebook(content));
    const cells = this.#stored.cells.length > 0 ? this.#stored.cells : [newCell(this.#stored)];
    const selected = this.selected.peek();
    const at = selected ? this.cells.peek().indexOf(selected) : 0;
    const queued = this.cells.peek().filter((cell) => cell.state.peek() === "queued");
    const sources = queued.map((cell) => cell.source.peek());
    const matched = matchCells(this.cells.peek(), cells);
    if (queued.some((cell, i) => !matched.includes(cell) || cell.source.peek() !== sources[i])) {
      this.runner.unqueue();
      for (const cell of queued) cell.remarks.value = ["This did not run, since someone else has changed a cell in the queue."];
    }
    this.language.value = languageOf(this.#stored);
    this.cells.value = matched;
    if (!selected || !matched.includes(selected)) this.selected.value = matched[at] ?? matched.at(-1);
  }

  encode(): string {
    return writeNotebook({ ...this.#stored, cells: this.cells.peek().map((cell) => cell.toStored()) }, this.#layout);
  }

  protected override work(): StashedQueue | undefined {
    return this.runner.toStash();
  }

  protected override resume(queue: unknown): void {
    this.runner.fromStash(queue as StashedQueue);
  }

  /** The copy keeps the kernel, and so the variables. */
  override async saveAs(path: string): Promise<void> {
    const kernel = this.runner.kernel.peek();
    await super.saveAs(path);
    this.runner.choose({ kernel });
  }

  override edited(): void {
    super.edited();
    this.autosave();
  }

  /** A save would undo a stop of the workspace, and only the person can settle a conflict. */
  get #maySave() {
    const trouble = this.trouble.value?.kind;
    return this.place.workspace.ready.value && trouble !== "conflict" && trouble !== "gone";
  }

  readonly autosave = coalesce(async () => {
    if (this.dirty.peek() && this.#maySave) await this.save();
  }, autosaveMs);

  useKernel(name: string, language: string): void {
    if (language !== this.language.peek()) {
      const metadata = { ...(isObject(this.#stored.metadata) ? this.#stored.metadata : {}), kernelspec: kernelspec(language) };
      this.#stored = { ...this.#stored, metadata: { ...metadata, language_info: { name: language } } };
      this.language.value = language;
      this.edited();
    }
    this.runner.choose({ kernel: { name, language } });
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

  insert(at: number, type: "code" | "markdown" = "code", editor = true): void {
    const cell = new Cell(newCell(this.#stored));
    if (type !== "code") cell.convert(type);
    this.#arrange(this.cells.peek().toSpliced(at, 0, cell));
    this.select(cell, editor);
  }

  /** The cell that had a place and a source before a reload. It is added again if the file lacks it. */
  findOrAdd(index: number, source: string): Cell {
    const cells = this.cells.peek();
    const found = [cells[index], ...cells].find((cell) => cell?.source.peek() === source);
    if (found) return found;
    const added = new Cell({ ...newCell(this.#stored), source });
    this.#arrange(cells.toSpliced(index, 0, added));
    return added;
  }

  insertBeside(cell: Cell, step: 0 | 1, editor = true): void {
    this.insert(this.cells.peek().indexOf(cell) + step, "code", editor);
  }

  remove(cell: Cell): void {
    const at = this.cells.peek().indexOf(cell);
    this.#remember(() => {
      this.#arrange(this.cells.peek().toSpliced(at, 0, cell));
      this.select(cell, false);
    });
    this.runner.unqueue(cell);
    this.select(this.beside(cell, 1) ?? this.beside(cell, -1), false);
    this.#arrange(this.cells.peek().toSpliced(at, 1));
  }

  #remember(undo: () => void) {
    this.undos.value = [...this.undos.peek().slice(-50), undo];
  }

  undo(): void {
    const last = this.undos.peek().at(-1);
    this.undos.value = this.undos.peek().slice(0, -1);
    last?.();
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
    const before = cell.type;
    this.#remember(() => {
      if (cell.state.peek() === "idle") cell.convert(before);
      cell.editing.value = false;
      this.edited();
    });
    cell.convert(type);
    this.edited();
  }

  #arrange(cells: Cell[]) {
    this.cells.value = cells;
    this.edited();
  }

  updateDisplays(display: wire.Display, except: Cell): void {
    for (const cell of this.cells.peek()) if (cell !== except) cell.updateDisplay(display);
  }
}

export const notebooks = new Shelf("notebook", (place, path) => new Notebook(place, path));
