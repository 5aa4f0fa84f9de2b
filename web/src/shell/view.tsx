// What the views have in common.
import type { Place, Workspace } from "../hub/workspace";
import { Button, Empty } from "../ui/controls";
import { attempt } from "../ui/notices";

export interface ViewProps {
  place: Place;
  /** A view that has been shown stays mounted, so that it keeps its scroll position and its terminals. */
  active: boolean;
}

function WakeButton({ workspace, look }: { workspace: Workspace; look: "primary" | "outline" }) {
  return (
    <Button look={look} icon="play" onClick={attempt(() => workspace.start())}>
      {workspace.info.value.paused ? "Resume workspace" : "Start workspace"}
    </Button>
  );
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
      <WakeButton workspace={workspace} look="primary" />
    </Empty>
  );
}

/** Goes above what a view still shows of a workspace that no longer runs. */
export function AsleepBanner({ workspace }: { workspace: Workspace }) {
  if (workspace.running.value) return null;
  return (
    <div class="banner" role="status">
      <p>
        {workspace.name} is {workspace.state.value}, so this may be out of date.
      </p>
      <WakeButton workspace={workspace} look="outline" />
    </div>
  );
}
