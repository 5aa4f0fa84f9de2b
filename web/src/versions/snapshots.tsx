import { useSignal } from "@preact/signals";
import { bytes, fullTime } from "../format";
import { call, hasCode, status } from "../hub/connection";
import type * as wire from "sandhub/wire";
import { may } from "../hub/rights";
import type { Place } from "../hub/workspace";
import { createWorkspace } from "../shell/create";
import type { ViewProps } from "../shell/view";
import { Button, Empty } from "../ui/controls";
import { ask } from "../ui/dialog";
import { useTask } from "../ui/hooks";
import { report } from "../ui/notices";

function take(place: Place) {
  ask({
    title: `Take a snapshot of ${place.tree}`,
    detail: "It keeps the files, the home, the system, the variables of kernels, and the processes that restart.",
    field: may("workspace_create") ? { label: "Name, if it is to have one", optional: true } : undefined,
    action: "Take",
    run: (name) => place.call("snapshot_create", { name: name || undefined }),
  });
}

function restore(place: Place, { id, name = id }: wire.Snapshot) {
  const onDir = place.tree === "main" && place.workspace.info.value.host_dir !== undefined;
  ask({
    title: `Put ${place.tree} back to ${name}?`,
    detail: `All that runs in the tree ends. ${onDir ? "Its present state is kept as a new snapshot." : "What is in no snapshot goes for good."}`,
    action: "Restore",
    danger: true,
    run: () => place.call("snapshot_restore", { snapshot: id }),
  });
}

function remove({ id, name = id }: wire.Snapshot, onDeleted: () => void) {
  ask({
    title: `Delete the snapshot ${name}?`,
    detail: "Workspaces that were made from it keep their files.",
    action: "Delete",
    danger: true,
    run: () => call("snapshot_delete", { snapshot: id }).then(onDeleted),
  });
}

export function Snapshots({ place, active }: ViewProps) {
  const { workspace } = place;
  const listed = useSignal<wire.Snapshot[] | undefined>(undefined);
  function list() {
    const belongs = (each: wire.Snapshot) => each.workspace === workspace.id || each.id === workspace.info.peek().snapshot;
    call("snapshot_list", {}).then(
      ({ snapshots }) => (listed.value = snapshots.filter(belongs).reverse()),
      (error: unknown) => hasCode(error, "unreachable") || report(error),
    );
  }
  useTask(
    active && status.value === "online",
    (signal) => {
      signal.addEventListener(
        "abort",
        workspace.listen(({ tool }) => tool.startsWith("snapshot_") && list()),
      );
      list();
    },
    [],
  );
  return (
    <section class="pane" aria-label="Snapshots">
      <div class="bar">
        <Button look="outline" icon="plus" needs="snapshot_create" onClick={() => take(place)}>
          Take a snapshot
        </Button>
      </div>
      {listed.value?.length === 0 ? (
        <Empty icon="versions" title="There is no snapshot yet">
          <p>Take one before a risky step, to come back to it or to make new workspaces from it.</p>
        </Empty>
      ) : (
        <ul class="scroller snapshots">
          {listed.value?.map((snapshot) => {
            const { id, name = id, tree, created_at, size, lost } = snapshot;
            const origin = snapshot.workspace === workspace.id ? `of ${tree}` : "where this workspace began";
            return (
              <li key={id}>
                <div class="about">
                  <strong class="name">{name}</strong>
                  <span class="faint">{[fullTime(created_at), origin, bytes(size)].join(" · ")}</span>
                  {lost.length > 0 && <span class="problem">It lacks {lost.join(", ")}.</span>}
                </div>
                <Button
                  look="outline"
                  label={`Restore ${name}`}
                  needs="snapshot_restore"
                  onClick={() => restore(place, snapshot)}
                >
                  Restore
                </Button>
                <Button
                  icon="tree"
                  label={`New workspace from ${name}`}
                  needs="workspace_create"
                  onClick={() => createWorkspace({ snapshot: id })}
                />
                <Button
                  icon="trash"
                  label={`Delete the snapshot ${name}`}
                  needs="snapshot_delete"
                  onClick={() => remove(snapshot, list)}
                />
              </li>
            );
          })}
        </ul>
      )}
    </section>
  );
}
