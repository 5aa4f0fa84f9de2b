import { useSignal } from "@preact/signals";
import { useEffect, useLayoutEffect, useMemo } from "preact/hooks";
import { coalesce } from "../coalesce";
import { isUnder } from "../format";
import { reasonOf, SaveTrouble } from "../editor/saving";
import { writeVersion } from "../hub/version";
import { go, pin, route } from "../route";
import { Asleep, AsleepBanner, type ViewProps } from "../shell/view";
import { Button, Empty } from "../ui/controls";
import { ask } from "../ui/dialog";
import { offerFocus } from "../ui/focus";
import { useWatch } from "../ui/hooks";
import { CellView } from "./cell-view";
import { jupyterLayout, newNotebook, writeNotebook } from "./ipynb";
import { KernelControls, Variables } from "./kernel";
import { notebooks, type Notebook } from "./notebook";

const draftPath = "notebook.ipynb";

function Cells({ notebook, active }: { notebook: Notebook; active: boolean }) {
  const cells = notebook.cells.value;
  useLayoutEffect(() => {
    const prompt = document.querySelector<HTMLElement>(".cells .prompt input");
    if (active) offerFocus(prompt ?? { focus: () => notebook.select(notebook.selected.peek(), true) });
  }, [active]);
  return (
    <div class="scroller">
      <div class="cells">
        {cells.map((cell, i) => (
          <CellView key={cell} notebook={notebook} cell={cell} number={i + 1} />
        ))}
        <div class="add-cell">
          <Button icon="plus" label="Add a cell of code" needs="write" onClick={() => notebook.insert(cells.length)}>
            Code
          </Button>
          <Button icon="plus" label="Add a cell of text" needs="write" onClick={() => notebook.insert(cells.length, "markdown")}>
            Text
          </Button>
          {notebook.undos.value.length > 0 && (
            <Button icon="left" hint="Undo the last deletion or change of type (Z)" onClick={() => notebook.undo()}>
              Undo
            </Button>
          )}
        </div>
      </div>
    </div>
  );
}

function SaveState({ notebook, exists }: { notebook: Notebook; exists: boolean }) {
  const stuck = notebook.trouble.value !== undefined || !notebook.place.workspace.ready.value;
  let text = exists && notebook.loaded.value ? "Saved" : "";
  if (notebook.dirty.value) text = stuck ? "Not saved" : "Saving…";
  return <span class="save-state">{text}</span>;
}

export function NotebookView({ place, active }: ViewProps) {
  const paths = useSignal<string[] | undefined>(undefined);
  const showVariables = useSignal(matchMedia("(min-width: 1200px)").matches);
  const relist = useMemo(
    () =>
      coalesce(async () => {
        try {
          await place.workspace.requireRunning();
          const { entries } = await place.call("list", { glob: "*.ipynb" });
          paths.value = entries
            .filter((entry) => entry.type !== "dir" && !entry.path.includes(".ipynb_checkpoints/"))
            .map((entry) => entry.path);
        } catch {
          // The list stays as it was, and is read again when the workspace is ready.
        }
      }, 30),
    [],
  );
  const listed = paths.value;
  const path = listed && (route.value.notebook ?? listed[0] ?? draftPath);
  const notebook = path === undefined ? undefined : notebooks.open(place, path);
  const draft = path === draftPath && !listed?.includes(path);
  const ready = place.workspace.ready.value;

  useWatch(place, "", active, (changed) => {
    if (changed === undefined || changed.endsWith(".ipynb")) relist();
    if (changed !== undefined && notebook && isUnder(notebook.path, changed)) notebook.refresh();
  });
  useEffect(() => {
    if (!active || !notebook) return;
    pin({ notebook: notebook.path }); // a new notebook that sorts first must not take this one's place
    if (draft) notebook.draft();
    else notebook.refresh();
  }, [notebook, active, ready, draft]);

  function create() {
    ask({
      title: "New notebook",
      field: { label: "Path", value: "untitled.ipynb" },
      action: "Create",
      async run(name) {
        const made = place.normal(name.endsWith(".ipynb") ? name : `${name}.ipynb`);
        await writeVersion(place, made, writeNotebook(newNotebook(), jupyterLayout), undefined);
        paths.value = [...(paths.value ?? []), made];
        go({ notebook: made });
      },
    });
  }
  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    void notebook?.save();
  }

  if (!notebook) return <Asleep workspace={place.workspace} />;
  const loaded = notebook.loaded.value;
  const stuck = notebooks
    .unsaved(place)
    .filter((each) => each.trouble.value)
    .map((each) => each.path);
  return (
    <div class="pane" onKeyDown={onKeyDown}>
      <div class="bar wraps">
        <div class="group">
          <select aria-label="Notebook" value={notebook.path} onChange={(event) => go({ notebook: event.currentTarget.value })}>
            {[...new Set([...(listed ?? []), ...stuck, notebook.path])].sort().map((each) => (
              <option key={each} value={each}>
                {stuck.includes(each) ? `${each} (not saved)` : each}
              </option>
            ))}
          </select>
          <Button icon="new-file" label="New notebook" needs="write" onClick={create} />
          <SaveState notebook={notebook} exists={!draft} />
        </div>
        {loaded && <KernelControls key={notebook} notebook={notebook} active={active} />}
        {loaded && (
          <Button
            icon="variables"
            label="Variables"
            pressed={showVariables.value}
            onClick={() => (showVariables.value = !showVariables.value)}
          />
        )}
      </div>
      {loaded && <AsleepBanner workspace={place.workspace} />}
      <SaveTrouble document={notebook} onCopied={(copy) => go({ notebook: copy })} />
      {loaded ? (
        <div key={notebook} class="split stacks">
          <Cells notebook={notebook} active={active} />
          {showVariables.value && <Variables notebook={notebook} active={active} />}
        </div>
      ) : reasonOf(notebook) ? (
        <Empty icon="warning" title={`${notebook.path} cannot be opened`}>
          <p>{reasonOf(notebook)}</p>
          <Button look="outline" onClick={() => go({ view: "files", file: notebook.path })}>
            Open as text
          </Button>
        </Empty>
      ) : (
        <Asleep workspace={place.workspace} />
      )}
    </div>
  );
}
