import { useSignal } from "@preact/signals";
import { coalesce } from "../coalesce";
import { call } from "../hub/connection";
import type * as wire from "sandhub/wire";
import type { Workspace } from "../hub/workspace";
import { useTask } from "../ui/hooks";
import { Icon } from "../ui/icons";

/** Nothing announces a port, so they are polled, and only while someone looks: a poll is activity. */
const pollMs = 2000;
/** How long a server that a job has left in the background is given to listen. */
const lingerMs = 30_000;

export function Ports({ workspace, active }: { workspace: Workspace; active: boolean }) {
  const ports = useSignal<wire.Port[]>([]);
  const serving = workspace.processes.value?.some((process) => process.running);
  useTask(
    active && workspace.ready.value,
    (signal) => {
      const poll = coalesce(async () => {
        try {
          await workspace.requireRunning();
          ports.value = (await call("port_list", { workspace: workspace.id }, { signal })).ports;
        } catch {
          ports.value = [];
        }
      }, 0);
      let until = 0;
      workspace.afterWork(() => (until = Date.now() + lingerMs), signal);
      const likely = () => Boolean(serving) || Date.now() < until || workspace.busy.peek().size + ports.peek().length > 0;
      const timer = setInterval(() => !document.hidden && likely() && poll(), pollMs);
      signal.addEventListener("abort", () => clearInterval(timer));
      poll();
    },
    [serving],
  );
  return (
    <section class="bar ports" aria-label="Ports">
      <h2>Ports</h2>
      {ports.value.map(({ port, url }) =>
        url ? (
          <a key={port} class="port" href={url} target="_blank" rel="noopener noreferrer">
            {port}
            <Icon name="link" />
          </a>
        ) : (
          <span key={port} class="port" title="This token gets no link to it">
            {port}
          </span>
        ),
      )}
      {ports.value.length === 0 && <span class="faint">A server that listens in this workspace gets a link here.</span>}
    </section>
  );
}
