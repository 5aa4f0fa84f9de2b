import { signal, type Signal } from "@preact/signals";
import { bytes, parentOf, within } from "../format";
import { hasCode, messageOf } from "../hub/connection";
import { upload } from "../hub/transfer";
import type { Place } from "../hub/workspace";
import { Button } from "../ui/controls";
import { ask } from "../ui/dialog";

/** A file, and its path beneath the directory that it goes to. */
export interface Picked {
  path: string;
  file: File;
}

interface Batch {
  total: number;
  sent: Signal<number>;
  current: Signal<string>;
  failures: Signal<string[]>;
  cancel: AbortController;
}

const batches = signal<Batch[]>([]);
const dismiss = (batch: Batch) => (batches.value = batches.peek().filter((other) => other !== batch));

/** The files of a drop, with those inside its directories. It must be called during the event. */
export async function droppedFiles(transfer: DataTransfer): Promise<Picked[]> {
  const items = [...transfer.items].map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
  const picked: Picked[] = [];
  for (const item of items) {
    if (item instanceof File) {
      picked.push({ path: item.name, file: item });
    } else if (item?.isFile) {
      picked.push({
        path: item.fullPath.slice(1),
        file: await new Promise((done, fail) => (item as FileSystemFileEntry).file(done, fail)),
      });
    } else if (item) {
      const reader = (item as FileSystemDirectoryEntry).createReader();
      const next = () => new Promise<FileSystemEntry[]>((done, fail) => reader.readEntries(done, fail));
      for (let entries = await next(); entries.length > 0; entries = await next()) items.push(...entries);
    }
  }
  return picked;
}

/** Uploads into a directory. It asks before it replaces a file. */
export async function uploadAll(place: Place, dir: string, picked: Picked[], onUploaded: () => void): Promise<void> {
  const wanted = picked.map(({ path, file }) => ({ path: place.normal(within(dir, path)), file }));
  const present = new Set<string>();
  for (const parent of new Set(wanted.map(({ path }) => parentOf(path)))) {
    try {
      const { entries } = await place.call("list", { path: parent || undefined, depth: 1, ignored: true, limit: 100_000 });
      for (const entry of entries) present.add(entry.path);
    } catch (error) {
      if (!hasCode(error, "not_found")) throw error;
    }
  }
  const taken = wanted.map(({ path }) => path).filter((path) => present.has(path));
  const start = () => void send(place, wanted, present).then(onUploaded);
  if (taken.length === 0) start();
  else {
    const title = taken.length === 1 ? "Replace this file?" : `Replace these ${taken.length} files?`;
    ask({
      title,
      detail: taken.slice(0, 8).join(", ") + (taken.length > 8 ? ", …" : ""),
      action: "Replace",
      danger: true,
      run: start,
    });
  }
}

/** It replaces only the files that the person knows to be present. */
async function send(place: Place, wanted: Picked[], present: Set<string>) {
  const total = wanted.reduce((sum, { file }) => sum + file.size, 0);
  const batch: Batch = { total, sent: signal(0), current: signal(""), failures: signal([]), cancel: new AbortController() };
  batches.value = [...batches.peek(), batch];
  let done = 0;
  for (const { path, file } of wanted) {
    if (batch.cancel.signal.aborted) break;
    batch.current.value = path;
    try {
      const sha256 = present.has(path) ? undefined : "none";
      await upload(place, path, file, {
        sha256,
        onProgress: (sent) => (batch.sent.value = done + sent),
        signal: batch.cancel.signal,
      });
    } catch (error) {
      if (!hasCode(error, "cancelled")) batch.failures.value = [...batch.failures.peek(), messageOf(error)];
    }
    batch.sent.value = done += file.size;
  }
  batch.current.value = "";
  if (batch.failures.peek().length === 0) dismiss(batch);
}

export function Uploads() {
  return (
    <>
      {batches.value.map((batch) => (
        <div key={batch} class="upload">
          {batch.current.value ? (
            <>
              <span class="name">{batch.current}</span>
              <Button icon="close" label="Cancel the upload" onClick={() => batch.cancel.abort()} />
              <progress aria-label={`Uploading ${batch.current.value}`} value={batch.sent.value} max={batch.total || 1} />
              <span class="faint">
                {bytes(batch.sent.value)} of {bytes(batch.total)}
              </span>
            </>
          ) : (
            <>
              <p class="problem" role="alert">
                {batch.failures.value.length} not uploaded. {batch.failures.value.slice(0, 3).join(" ")}
              </p>
              <Button icon="close" label="Dismiss" onClick={() => dismiss(batch)} />
            </>
          )}
        </div>
      ))}
    </>
  );
}
