// What the five views have in common.
import type { Place, Workspace } from "../hub/workspace";
import { Button, Empty } from "../ui/controls";
import { attempt } from "../ui/notices";

export interface ViewProps {
  place: Place;
  /** A view that has been shown stays mounted, so that it keeps its scroll position and its terminals. */
  active: boolean;
}

/** Stands for a view that has nothing to show without waking its workspace. */
export function Asleep({ workspace }: { workspace: Workspace }) {
  if (workspace.running.value) return null;
  if (workspace.starting.value) return <Empty icon="power" title="Starting…" />;
  return (
    <Empty icon="power" title={`${workspace.name} is stopped`}>
      <p>Its files are kept. It starts by itself at a client's next call.</p>
      <Button look="primary" icon="play" onClick={attempt(() => workspace.start())}>
        Start workspace
      </Button>
    </Empty>
  );
}
