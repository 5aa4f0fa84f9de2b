// A workspace's snapshots, and the changes in its trees.
import { go, route } from "../route";
import type { ViewProps } from "../shell/view";
import { Icon } from "../ui/icons";
import { TreeChanges } from "./changes";
import { Snapshots } from "./snapshots";

export function VersionsView({ place, active }: ViewProps) {
  const trees = place.workspace.trees.value?.filter((tree) => tree.name !== "main") ?? [];
  const current = trees.find((tree) => tree.name === route.value.changes);
  return (
    <div class="split stacks">
      <nav class="list versions" aria-label="Versions">
        <button class="choice" aria-current={!current} onClick={() => go({ changes: undefined })}>
          <Icon name="versions" />
          <span class="name">Snapshots</span>
        </button>
        {trees.map(({ name }) => (
          <button key={name} class="choice" aria-current={name === current?.name} onClick={() => go({ changes: name })}>
            <Icon name="tree" />
            <span class="name">Changes in {name}</span>
          </button>
        ))}
      </nav>
      {current ? (
        <TreeChanges key={current.name} workspace={place.workspace} tree={current} active={active} />
      ) : (
        <Snapshots place={place} active={active} />
      )}
    </div>
  );
}
