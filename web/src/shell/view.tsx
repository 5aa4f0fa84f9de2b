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
  const { paused } = workspace.info.value;
  return (
    <Empty icon="power" title={`${workspace.name} is ${workspace.state.value}`}>
      <p>
        {paused
          ? "Its terminals, processes and kernels are kept as they were. It goes on at a client's next call."
          : "Its files are kept. It starts by itself at a client's next call."}
      </p>
      <Button look="primary" icon="play" onClick={attempt(() => workspace.start())}>
        {paused ? "Resume workspace" : "Start workspace"}
      </Button>
    </Empty>
  );
}
