import type { EditorView } from "@codemirror/view";
import { useComputed } from "@preact/signals";
import { useCallback, useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { Editor } from "../editor/editor";
import { readOnly } from "../hub/rights";
import { Markdown } from "../output/markdown";
import { Button } from "../ui/controls";
import { useNear } from "../ui/hooks";
import { attempt } from "../ui/notices";
import type { Cell, Prompt } from "./cell";
import { cellExtensions, markError } from "./editing";
import { findImage } from "./images";
import type { Notebook } from "./notebook";
import { Output } from "./outputs";

interface CellProps {
  notebook: Notebook;
  cell: Cell;
}

function PromptForm({ notebook, request }: { notebook: Notebook; request: Prompt }) {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => input.current?.focus(), [request]);
  const kind = request.password ? ({ type: "password" } as const) : ({ type: "text" } as const);
  function submit(event: Event) {
    event.preventDefault();
    request.answer(input.current?.value ?? "");
    notebook.select(notebook.selected.peek(), false); // in no editor, where what is typed next would be saved
  }
  return (
    // The selection stays where it was, and gets the keyboard back.
    <form class="prompt" onSubmit={submit} onFocusIn={(event) => event.stopPropagation()}>
      <label>
        {request.prompt || "Input"}
        <input key={request} ref={input} {...kind} autocomplete="off" spellcheck={false} />
      </label>
    </form>
  );
}

function Results({ notebook, cell }: CellProps) {
  const [outputs, remarks, request] = [cell.stored.value.outputs ?? [], cell.remarks.value, cell.prompt.value];
  if (outputs.length + remarks.length === 0 && !request) return null;
  return (
    <div class="outputs">
      {outputs.map((output) => (
        <Output output={output} />
      ))}
      {request && <PromptForm notebook={notebook} request={request} />}
      {remarks.map((remark) => (
        <p class="remark">{remark}</p>
      ))}
    </div>
  );
}

function edit({ notebook, cell }: CellProps) {
  cell.editing.value = true;
  notebook.select(cell, true);
}

function runByKey({ notebook, cell }: CellProps, { shiftKey, altKey }: KeyboardEvent) {
  const next = notebook.beside(cell, 1);
  notebook.runner.run([cell]);
  if (altKey || (shiftKey && !next)) notebook.insertBeside(cell, 1);
  else notebook.select(shiftKey ? next : cell, true);
}

/** Jupyter's keys for a cell that has the focus itself. */
function command(props: CellProps, key: string, before: string): (() => void) | undefined {
  const { notebook, cell } = props;
  const step = (by: number) => () => notebook.select(notebook.beside(cell, by), false);
  const move = { ArrowUp: step(-1), k: step(-1), ArrowDown: step(1), j: step(1) }[key];
  if (move || readOnly.peek()) return move;
  return {
    Enter: () => edit(props),
    a: () => notebook.insertBeside(cell, 0, false),
    b: () => notebook.insertBeside(cell, 1, false),
    m: () => notebook.convert(cell, "markdown"),
    y: () => notebook.convert(cell, "code"),
    z: () => notebook.undo(),
    d: before === "d" ? () => notebook.remove(cell) : undefined,
    i: before === "i" ? attempt(() => notebook.runner.interrupt()) : undefined,
  }[key];
}

function Tools({ notebook, cell }: CellProps) {
  const code = cell.type === "code";
  return (
    <div class="cell-tools">
      {cell.took.value && <span class="took">{cell.took}</span>}
      {!code && <Button icon="edit" label="Edit" onClick={() => edit({ notebook, cell })} />}
      <Button
        icon={code ? "text" : "code"}
        label={code ? "Turn into text" : "Turn into code"}
        onClick={() => notebook.convert(cell, code ? "markdown" : "code")}
      />
      <Button icon="up" label="Move up" onClick={() => notebook.move(cell, -1)} />
      <Button icon="down" label="Move down" onClick={() => notebook.move(cell, 1)} />
      <Button icon="plus" label="Insert a cell below" onClick={() => notebook.insertBeside(cell, 1)} />
      <Button icon="trash" label="Delete the cell" onClick={() => notebook.remove(cell)} />
    </div>
  );
}

export function CellView({ notebook, cell, number }: CellProps & { number: number }) {
  const root = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const lastKey = useRef("");
  const selected = useComputed(() => notebook.selected.value === cell).value;
  const focus = useComputed(() => (notebook.focus.value?.cell === cell ? notebook.focus.value : undefined)).value;
  const { cell_type: type, execution_count: count, attachments } = cell.stored.value;
  const [source, state, errorLine] = [cell.source.value, cell.state.value, cell.errorLine.value];
  const near = useNear(root);
  const live = useRef(false);
  live.current ||= near || selected;
  const rendered = type === "markdown" && !cell.editing.value;

  useLayoutEffect(() => {
    if (!focus) return;
    notebook.focus.value = undefined;
    const target = focus.editor ? view.current : null;
    if (target) target.focus();
    else root.current?.focus({ preventScroll: true });
    root.current?.querySelector(".input")?.scrollIntoView({ block: "nearest" });
  }, [focus]);
  useEffect(() => view.current?.dispatch({ effects: markError.of(errorLine) }), [errorLine, live.current]);

  function onKeyDown(event: KeyboardEvent) {
    if ((event.target as Element).closest(".prompt")) return;
    const modified = event.shiftKey || event.ctrlKey || event.metaKey || event.altKey;
    let action = event.key === "Enter" && modified && !readOnly.peek() ? () => runByKey({ notebook, cell }, event) : undefined;
    if (!modified && event.target === root.current) action = command({ notebook, cell }, event.key, lastKey.current);
    lastKey.current = event.target === root.current && !action ? event.key : "";
    if (action) event.preventDefault();
    action?.();
  }
  function onChange(text: string) {
    cell.source.value = text;
    cell.errorLine.value = undefined;
    notebook.edited();
  }
  const images = useCallback((href: string) => findImage(notebook, attachments, href), [attachments]);

  return (
    <div
      ref={root}
      class={`cell ${state} ${selected ? "selected" : ""}`}
      role="group"
      aria-label={`Cell ${number}`}
      aria-busy={state !== "idle"}
      tabIndex={selected ? 0 : -1}
      onKeyDown={onKeyDown}
      onFocusIn={() => (notebook.selected.value = cell)}
    >
      <div class="gutter">
        {!rendered && state === "idle" && (
          <Button
            icon="play"
            label="Run the cell"
            needs="kernel_run"
            hint="Run (Shift-Enter)"
            onClick={() => notebook.runner.run([cell])}
          />
        )}
        {state !== "idle" && (
          <Button icon="stop" label="Interrupt the cell" onClick={attempt(() => notebook.runner.interrupt())} />
        )}
        {type === "code" && <span class="number">[{state !== "idle" ? "*" : typeof count === "number" ? count : " "}]</span>}
      </div>
      {rendered ? (
        <div class="input rendered" onDblClick={() => edit({ notebook, cell })}>
          <Markdown text={source.trim() ? source : "*Double-click to write Markdown.*"} images={images} />
        </div>
      ) : (
        <div class="input">
          {live.current ? (
            <Editor
              text={source}
              language={type === "code" ? notebook.language.value : type}
              label={`Source of cell ${number}`}
              onChange={onChange}
              extensions={() => cellExtensions(notebook, cell)}
              view={view}
            />
          ) : (
            <pre class="waiting">{source}</pre>
          )}
        </div>
      )}
      {selected && !readOnly.value && <Tools notebook={notebook} cell={cell} />}
      <Results notebook={notebook} cell={cell} />
    </div>
  );
}
