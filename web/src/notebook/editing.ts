// What a cell's editor has beyond a file's: Jupyter's keys, the kernel's completions, and the line of an error.
import {
  acceptCompletion,
  autocompletion,
  completionStatus,
  startCompletion,
  type CompletionContext,
  type CompletionResult,
} from "@codemirror/autocomplete";
import { StateEffect, StateField, type Extension } from "@codemirror/state";
import { Decoration, EditorView, keymap, placeholder, type DecorationSet } from "@codemirror/view";
import type { Cell } from "./cell";
import type { Notebook } from "./notebook";

export const markError = StateEffect.define<number | undefined>();

const errorLine = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update(marks, { effects, state, changes }) {
    const effect = effects.find((each) => each.is(markError));
    if (!effect) return marks.map(changes);
    if (!effect.value || effect.value > state.doc.lines) return Decoration.none;
    return Decoration.set(Decoration.line({ class: "error-line" }).range(state.doc.line(effect.value).from));
  },
  provide: (field) => EditorView.decorations.from(field),
});

async function complete(notebook: Notebook, context: CompletionContext): Promise<CompletionResult | null> {
  const code = context.state.doc.toString();
  // The kernel counts characters, and the editor UTF-16 units.
  const units = (characters: number) => Array.from(code).slice(0, characters).join("").length;
  const outdated = new AbortController();
  context.addEventListener("abort", () => outdated.abort());
  const { name, language } = notebook.runner.kernel.peek();
  const input = { kernel: name, language, code, cursor: Array.from(code.slice(0, context.pos)).length };
  const found = await notebook.place.call("kernel_complete", input, { signal: outdated.signal }).catch(() => undefined);
  if (!found) return null;
  return {
    from: units(found.start),
    to: units(found.end),
    options: found.matches.map((label) => ({ label })),
    validFor: /^\w*$/,
  };
}

export function cellExtensions(notebook: Notebook, cell: Cell): Extension {
  function completeAtTab(view: EditorView) {
    const { head, empty } = view.state.selection.main;
    return cell.type === "code" && empty && /\S/.test(view.state.sliceDoc(Math.max(head - 1, 0), head)) && startCompletion(view);
  }
  const leaveAtEdge = (step: -1 | 1) => (view: EditorView) => {
    const { main } = view.state.selection;
    const next = notebook.beside(cell, step);
    const sameRow = view.coordsAtPos(view.moveVertically(main, step > 0).head)?.top === view.coordsAtPos(main.head)?.top;
    if (!next || !main.empty || !sameRow || completionStatus(view.state)) return false;
    notebook.select(next, true);
    return true;
  };
  // The cell itself acts on these, whether or not its editor has the focus.
  const leftToCell = ["Shift-Enter", "Mod-Enter", "Ctrl-Enter", "Alt-Enter"].map((key) => ({ key, run: () => true }));
  return [
    keymap.of([
      ...leftToCell,
      { key: "Tab", run: (view) => acceptCompletion(view) || completeAtTab(view) },
      { key: "ArrowUp", run: leaveAtEdge(-1) },
      { key: "ArrowDown", run: leaveAtEdge(1) },
      {
        key: "Escape",
        run: () => {
          notebook.select(cell, false);
          return true;
        },
      },
    ]),
    autocompletion({
      activateOnTyping: false,
      icons: false,
      interactionDelay: 0,
      override: [(context) => complete(notebook, context)],
    }),
    errorLine,
    EditorView.lineWrapping,
    notebook.cells.peek().length === 1 ? placeholder("Type code. Shift-Enter runs it, and Tab completes.") : [],
  ];
}
