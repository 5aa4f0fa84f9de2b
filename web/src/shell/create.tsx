// The form for a new workspace.
import { signal, useSignal, type Signal } from "@preact/signals";
import { bytes } from "../format";
import { call, type HubEvent } from "../hub/connection";
import type * as wire from "sandhub/wire";
import { goToNew } from "../hub/workspaces";
import { ask } from "../ui/dialog";
import { useTask } from "../ui/hooks";
import { report } from "../ui/notices";

function Source({ snapshot, progress }: { snapshot?: string; progress: Signal<wire.Progress | undefined> }) {
  const chosen = useSignal(snapshot ?? "");
  const snapshots = useSignal<wire.Snapshot[]>([]);
  const images = useSignal<wire.Image[]>([]);
  useTask(
    true,
    (signal) => {
      call("snapshot_list", {}, { signal }).then((list) => (snapshots.value = list.snapshots), report);
      call("image_list", {}, { signal }).then((list) => (images.value = list.images), report);
    },
    [],
  );
  const offered = snapshots.value.filter((each) => each.name !== undefined || each.id === snapshot);
  const pulled = progress.value;
  return (
    <>
      <label class="field">
        Start from
        <select name="source" value={chosen.value} onChange={(event) => (chosen.value = event.currentTarget.value)}>
          <option value="">The host's system, with no files</option>
          <option value="image">An image</option>
          {snapshot && offered.length === 0 && <option value={snapshot}>The snapshot {snapshot}</option>}
          {offered.map(({ id, name }) => (
            <option key={id} value={id}>
              The snapshot {name ?? id}
            </option>
          ))}
        </select>
      </label>
      {chosen.value === "image" && (
        <label class="field">
          Image
          <input name="image" list="images" required placeholder="python:3.12-slim" spellcheck={false} autocomplete="off" />
          <datalist id="images">
            {images.value.map(({ image }) => (
              <option key={image} value={image} />
            ))}
          </datalist>
        </label>
      )}
      {pulled && (
        <label class="field faint">
          Pulling layer {pulled.layer} of {pulled.layers}: {bytes(pulled.bytes)}
          <progress value={pulled.total ? pulled.bytes : undefined} max={pulled.total} />
        </label>
      )}
    </>
  );
}

export function createWorkspace({ snapshot, onMade }: { snapshot?: string; onMade?: () => void }): void {
  const progress = signal<wire.Progress | undefined>(undefined);
  const onEvent = (event: HubEvent) => event.event === "progress" && (progress.value = event);
  ask({
    title: "New workspace",
    detail: "It has files, a sandbox and a network of its own.",
    field: { label: "Name" },
    more: <Source snapshot={snapshot} progress={progress} />,
    action: "Create",
    async run(name, valueOf, signal) {
      const source =
        valueOf("source") === "image" ? { image: valueOf("image").trim() } : { snapshot: valueOf("source") || undefined };
      const info = await call("workspace_create", { name, ...source }, { signal, onEvent }).finally(
        () => (progress.value = undefined),
      );
      const made = goToNew(info);
      onMade?.();
      made.start().catch(report);
    },
  });
}
