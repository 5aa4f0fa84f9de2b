import { useSignal } from "@preact/signals";
import { useEffect, useMemo, useRef } from "preact/hooks";
import { coalesce } from "../coalesce";
import { baseName, isUnder, parentOf, within } from "../format";
import { readOnly } from "../hub/rights";
import { downloadAsZip, saveToDisk } from "../hub/transfer";
import { writeVersion } from "../hub/version";
import type * as wire from "sandhub/wire";
import type { Place } from "../hub/workspace";
import { go, route } from "../route";
import { Asleep, AsleepBanner, type ViewProps } from "../shell/view";
import { Button, Empty } from "../ui/controls";
import { ask } from "../ui/dialog";
import { useTask, useWatch } from "../ui/hooks";
import { Icon } from "../ui/icons";
import { attempt, report } from "../ui/notices";
import { Browser, Folders, moveAmongEntries } from "./browser";
import { files } from "./file";
import { Content, FileActions } from "./pane";
import { droppedFiles, uploadAll, Uploads, type Picked } from "./uploads";

const openBeneath = (place: Place, path: string) => files.all(place).filter((file) => isUnder(file.path, path));

function PathActions({ folders, path, onMoved }: { folders: Folders; path: string; onMoved: (to?: string) => void }) {
  const { place } = folders;
  function settle(to?: string) {
    for (const file of openBeneath(place, path)) file.forget();
    folders.changed();
    onMoved(to);
  }
  function rename() {
    ask({
      title: "Rename or move",
      field: { label: "Path", value: path },
      action: "Rename",
      async run(to) {
        const edited = openBeneath(place, path).find((file) => file.dirty.value);
        if (edited) throw new Error(`${edited.path} has edits that are not saved. Save it first.`);
        await place.call("move", { from: path, to: place.normal(to) });
        settle(place.normal(to));
      },
    });
  }
  function remove() {
    ask({
      title: `Delete ${path}?`,
      detail: "It goes for good, with all that it holds.",
      action: "Delete",
      danger: true,
      async run() {
        await place.call("remove", { path, recursive: true });
        settle();
      },
    });
  }
  return (
    <>
      <Button icon="edit" label={`Rename ${path}`} needs="move" onClick={rename} />
      <Button icon="trash" label={`Delete ${path}`} needs="remove" onClick={remove} />
    </>
  );
}

/** The way back to edits, even to those of a file that is no longer in the list. */
function Unsaved({ place, current }: { place: Place; current?: string }) {
  const unsaved = files.unsaved(place);
  if (unsaved.length === 0) return null;
  return (
    <nav class="unsaved" aria-label="Not saved">
      <h2>Not saved</h2>
      {unsaved.map(({ path, trouble }) => (
        <button key={path} class="choice" aria-current={path === current} onClick={() => go({ file: path })}>
          <Icon name={trouble.value ? "warning" : "edit"} />
          <span class="name">{path}</span>
          {trouble.value?.kind === "gone" && <span class="aside">file gone</span>}
        </button>
      ))}
    </nav>
  );
}

export function FilesView({ place, active }: ViewProps) {
  const folders = useMemo(() => new Folders(place), []);
  const picker = useRef<HTMLInputElement>(null);
  const chosenDir = useSignal<string | undefined>(undefined);
  const dropDir = useSignal<string | undefined>(undefined);
  const file = route.value.file === undefined ? undefined : files.open(place, route.value.file);
  const path = file?.path;
  const dir = chosenDir.value ?? parentOf(path ?? "");

  useWatch(place, "", active, (changed) => {
    folders.changed(changed);
    for (const each of [...files.unsaved(place), ...(file ? [file] : [])]) {
      if (changed === undefined || isUnder(each.path, changed)) each.refresh();
    }
  });
  // That watch passes over what .gitignore names, which this view shows.
  useWatch(place, path ?? "", active && file !== undefined, () => file?.refresh());
  useTask(
    active,
    (signal) =>
      place.workspace.afterWork(
        coalesce(() => folders.changed(), 300),
        signal,
      ),
    [],
  );
  useEffect(() => {
    if (!file) return;
    chosenDir.value = undefined;
    folders.unfold(parentOf(file.path));
    file.refresh();
  }, [file]);

  function choose(entry: wire.Entry) {
    const folder = entry.type === "dir";
    const folding = folder && folders.listings.value.has(entry.path);
    chosenDir.value = folder ? (folding ? parentOf(entry.path) : entry.path) : undefined;
    if (folding) folders.fold(entry.path);
    else if (folder) folders.unfold(entry.path);
    else go({ file: entry.path });
  }
  function create() {
    ask({
      title: "New file",
      detail: "The directories in its path are made too.",
      field: { label: "Path", value: within(dir, "") },
      action: "Create",
      async run(typed) {
        const made = place.normal(typed);
        await writeVersion(place, made, "", undefined);
        folders.changed();
        go({ file: made });
      },
    });
  }
  function createFolder() {
    ask({
      title: "New folder",
      field: { label: "Path", value: within(dir, "") },
      action: "Create",
      async run(typed) {
        const made = place.normal(typed);
        await place.call("mkdir", { path: made });
        chosenDir.value = made;
        folders.changed();
        folders.unfold(made);
      },
    });
  }
  async function downloadFolder() {
    saveToDisk(`${baseName(dir) || place.workspace.name}.zip`, await downloadAsZip(place, dir));
  }
  function send(into: string, picked: Picked[]) {
    return uploadAll(place, into, picked, () => {
      folders.unfold(into);
      folders.changed();
    });
  }
  function onPicked({ currentTarget: input }: { currentTarget: HTMLInputElement }) {
    send(
      dir,
      [...(input.files ?? [])].map((each) => ({ path: each.name, file: each })),
    ).catch(report);
    input.value = "";
  }

  /** Over the list, a drop goes to the directory under the pointer. Elsewhere it goes to the chosen one. */
  function targetOf({ target }: DragEvent) {
    const over = (target as Element).closest<HTMLElement>("[data-dir]");
    return over ? (over.dataset.dir ?? "") : dir;
  }
  function onDrag(event: DragEvent) {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    event.stopPropagation(); // the editor would paste the file
    if (readOnly.value) return;
    const into = targetOf(event);
    dropDir.value = event.type === "dragover" ? into : undefined;
    if (event.type === "drop")
      droppedFiles(event.dataTransfer)
        .then((picked) => send(into, picked))
        .catch(report);
  }
  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    void file?.save();
  }

  if (!folders.listings.value.has("")) return <Asleep workspace={place.workspace} />;
  return (
    <>
      <AsleepBanner workspace={place.workspace} />
      <div
        class={`split files ${file ? "has-file" : ""}`}
        onDragOverCapture={onDrag}
        onDragLeave={onDrag}
        onDropCapture={onDrag}
        onKeyDown={onKeyDown}
      >
        <div class="pane list-pane">
          <div class="bar tight">
            <span class="name faint" title="New files and uploads go here">
              ./{dir}
            </span>
            <span class="spacer" />
            {chosenDir.value && <PathActions folders={folders} path={dir} onMoved={() => (chosenDir.value = "")} />}
            <Button icon="new-file" label="New file" needs="write" onClick={create} />
            <Button icon="new-folder" label="New folder" needs="mkdir" onClick={createFolder} />
            <Button icon="upload" label="Upload files" needs="write" onClick={() => picker.current?.click()} />
            <Button icon="download" label={`Download ./${dir} as a zip file`} onClick={attempt(downloadFolder)} />
            <input ref={picker} type="file" multiple hidden aria-label="Files to upload" onChange={onPicked} />
          </div>
          <nav
            class="scroller browser"
            aria-label="Files"
            data-dir=""
            onKeyDown={moveAmongEntries}
            onClick={(event) => event.target === event.currentTarget && (chosenDir.value = "")}
          >
            <Browser folders={folders} dir="" current={path} onChoose={choose} />
          </nav>
          <Unsaved place={place} current={path} />
          <Uploads />
        </div>
        <div class="pane file-pane">
          {file ? (
            <>
              <div class="bar tight">
                <div class="narrow-only">
                  <Button icon="left" label="Back to the files" onClick={() => go({ file: undefined })} />
                </div>
                <code class="name">{file.path}</code>
                <span class="spacer" />
                <PathActions folders={folders} path={file.path} onMoved={(to) => go({ file: to })} />
                <FileActions file={file} />
              </div>
              <Content key={file} file={file} />
            </>
          ) : (
            <Empty icon="folder" title="No file is open">
              <p>Choose one to read or edit it. Drop files or folders here to upload them.</p>
            </Empty>
          )}
        </div>
        {dropDir.value !== undefined && (
          <div class="drop">
            <p>Drop to upload into ./{dropDir}</p>
          </div>
        )}
      </div>
    </>
  );
}
