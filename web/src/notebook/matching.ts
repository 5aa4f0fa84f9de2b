import { randomId } from "../format";
import { Cell } from "./cell";
import { joinLines, type StoredCell } from "./ipynb";

/**
 * The cells for a new version of a notebook. It uses the old ones again, so that they keep the focus, their place on
 * the screen, and their runs. A cell that runs is never dropped, and never given other code.
 */
export function matchCells(old: Cell[], version: StoredCell[]): Cell[] {
  const isRunning = (cell: Cell) => cell.state.peek() === "running";
  const contentOf = (cell: StoredCell) => `${cell.cell_type}\n${joinLines(cell.source)}`;
  const unused = new Set(old);
  const matches: (Cell | undefined)[] = [];
  function matchBy(keyOf: (cell: StoredCell, at: number) => unknown) {
    const byKey = new Map<unknown, Cell[]>();
    old.forEach((cell, at) => {
      const key = keyOf(cell.toStored(), at);
      if (unused.has(cell) && key !== undefined) byKey.set(key, [...(byKey.get(key) ?? []), cell]);
    });
    version.forEach((stored, at) => {
      const cell = matches[at] ? undefined : byKey.get(keyOf(stored, at))?.shift();
      if (!cell || (isRunning(cell) && contentOf(cell.toStored()) !== contentOf(stored))) return;
      matches[at] = cell;
      unused.delete(cell);
    });
  }
  matchBy((cell) => cell.id);
  matchBy(contentOf);
  matchBy((_, at) => at);

  const cells = version.map((stored, at) => {
    matches[at]?.take(stored);
    return matches[at] ?? new Cell(stored);
  });
  for (const cell of [...unused].filter(isRunning)) {
    const stored = cell.stored.peek();
    if (stored.id !== undefined) cell.stored.value = { ...stored, id: randomId() }; // the new version may have that id
    cells.splice(old.indexOf(cell), 0, cell);
  }
  return cells;
}
