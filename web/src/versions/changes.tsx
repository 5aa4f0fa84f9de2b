import { useSignal } from "@preact/signals";
import { coalesce } from "../coalesce";
import { hasCode, messageOf } from "../hub/connection";
import type * as wire from "sandhub/wire";
import type { Workspace } from "../hub/workspace";
import { Patch } from "../output/diff";
import { Asleep } from "../shell/view";
import { Button, Empty } from "../ui/controls";
import { ask } from "../ui/dialog";
import { useTask } from "../ui/hooks";

/** What a tree has changed since it was made. */
export function TreeChanges({ workspace, tree, active }: { workspace: Workspace; tree: wire.Tree; active: boolean }) {
  const { name } = tree;
  const main = workspace.place("main");
  const changes = useSignal<wire.TreeDiff | undefined>(undefined);
  const applied = useSignal("");
  const problem = useSignal("");
  useTask(
    active && workspace.ready.value,
    (signal) => {
      const read = coalesce(async () => {
        try {
          await workspace.requireRunning();
          changes.value = await main.call("tree_diff", { name }, { signal });
          problem.value = "";
        } catch (error) {
          if (!hasCode(error, "cancelled", "unavailable", "unreachable")) problem.value = messageOf(error);
        }
      }, 300);
      workspace.afterWork(read, signal);
      read();
    },
    [tree.created_at],
  );
  const { diff = "", skipped = [], truncated } = changes.value ?? {};

  function apply() {
    ask({
      title: `Apply the changes in ${name} to main?`,
      detail: `${truncated ? "The files that are left out here are not applied. " : ""}If any change does not fit, none is made.`,
      action: "Apply",
      async run() {
        const { success, stderr } = await main.call("exec", { cmd: ["git", "apply", "--whitespace=nowarn"], stdin: diff });
        if (!success)
          throw new Error(
            `Nothing was changed. Main may have some of these changes already, or others in the same lines. ${stderr}`,
          );
        applied.value = diff;
      },
    });
  }

  if (!changes.value && !problem.value) return <Asleep workspace={workspace} />;
  const done = diff !== "" && diff === applied.value;
  return (
    <section class="pane" aria-label={`Changes in ${name}`}>
      <div class="bar">
        <span class="name faint">Since it was copied from {tree.from}</span>
        <span class="spacer" />
        <Button look={done ? "outline" : "primary"} needs="exec" disabled={!diff || done} onClick={apply}>
          {done ? "Applied to main" : "Apply to main"}
        </Button>
      </div>
      <div class="scroller patch">
        {problem.value && <p class="problem">{problem}</p>}
        {skipped.map(({ path, reason }) => (
          <p key={path} class="problem">
            {path} is left out: {reason}
          </p>
        ))}
        {diff && <Patch text={diff} />}
        {!diff && !problem.value && skipped.length === 0 && <Empty icon="tree" title="Nothing has changed" />}
      </div>
    </section>
  );
}
