import { useSignal } from "@preact/signals";
import { commandLine, moment } from "../format";
import { readOnly } from "../hub/rights";
import type * as wire from "sandhub/wire";
import type { Place } from "../hub/workspace";
import { LiveOutput } from "../output/live";
import { go, goTo, route } from "../route";
import { Asleep, type ViewProps } from "../shell/view";
import { Badge, Button, Dot, Empty, type Tone } from "../ui/controls";
import { useTask } from "../ui/hooks";
import { attempt, report } from "../ui/notices";
import { Ports } from "./ports";

function stateOf({ running, oom, timed_out, signal, exit_code }: wire.Process): [Tone, string] {
  if (running) return ["good", "running"];
  if (oom) return ["bad", "out of memory"];
  if (timed_out) return ["bad", "timeout"];
  if (signal) return ["plain", `killed by ${signal}`];
  return [exit_code ? "bad" : "plain", exit_code === undefined ? "ended" : `exit ${exit_code}`];
}

interface LineProps {
  label: string;
  placeholder: string;
  action: string;
  required?: boolean;
  /** If it fails, the text stays. */
  onSend: (text: string) => Promise<unknown>;
}

function Line({ label, placeholder, action, required, onSend }: LineProps) {
  const text = useSignal("");
  function submit(event: Event) {
    event.preventDefault();
    const sent = text.value;
    text.value = "";
    onSend(sent).catch((error: unknown) => {
      text.value ||= sent;
      report(error);
    });
  }
  return (
    <form class="line-form" onSubmit={submit}>
      <input
        aria-label={label}
        placeholder={placeholder}
        required={required}
        disabled={readOnly.value}
        spellcheck={false}
        autocomplete="off"
        value={text}
        onInput={(event) => (text.value = event.currentTarget.value)}
      />
      <Button look="outline" needs="exec">
        {action}
      </Button>
    </form>
  );
}

function Detail({ place, process, active }: { place: Place; process: wire.Process; active: boolean }) {
  const { id, running, pty, tree } = process;
  const [tone, word] = stateOf(process);
  function openTerminal() {
    if (tree === place.tree) go({ view: "terminal", terminal: id });
    else goTo(place.workspace.id, tree, { view: "terminal", terminal: id });
  }
  return (
    <section class="pane" aria-label={`Process ${id}`}>
      <div class="bar">
        <code class="name" title={commandLine(process.cmd)}>
          {commandLine(process.cmd)}
        </code>
        <Badge tone={tone}>{word}</Badge>
        <span class="spacer" />
        {running && pty && <Button icon="terminal" label="Open as a terminal" onClick={openTerminal} />}
        {running && (
          <>
            <Button
              hint="Send SIGINT, as Ctrl-C would"
              needs="process_kill"
              onClick={attempt(() => place.call("process_kill", { id, signal: "INT" }))}
            >
              Interrupt
            </Button>
            <Button
              look="outline"
              icon="stop"
              hint="End it, with all that it started"
              needs="process_kill"
              onClick={attempt(() => place.call("process_kill", { id }))}
            >
              Kill
            </Button>
          </>
        )}
      </div>
      <LiveOutput key={process.restarts} workspace={place.workspace} id={id} active={active} />
      {running && (
        <div class="bar foot">
          <Line
            label="Standard input"
            placeholder="A line for its standard input"
            action="Send"
            onSend={(line) => place.call("process_write", { id, data: `${line}\n` })}
          />
          <Button
            hint="End its standard input"
            needs="process_close_stdin"
            onClick={attempt(() => place.call("process_close_stdin", { id }))}
          >
            End input
          </Button>
        </div>
      )}
    </section>
  );
}

export function ProcessesView({ place, active }: ViewProps) {
  const { workspace } = place;
  const restarts = useSignal(true);
  // Nothing announces that a process which has ended is forgotten.
  useTask(active && workspace.ready.value, () => void workspace.survey().catch(() => undefined), []);
  if (!workspace.running.value || !workspace.processes.value) return <Asleep workspace={workspace} />;
  const processes = workspace.processes.value.toReversed();
  const current = processes.find((p) => p.id === route.value.process) ?? processes.find((p) => !p.pty) ?? processes[0];

  async function start(cmd: string) {
    const { id } = await place.call("exec", { cmd, detach: true, restart: restarts.value });
    await workspace.survey();
    go({ process: id });
  }

  return (
    <>
      <div class="bar wraps">
        <Line
          label="Command"
          placeholder="A command to keep running, such as python3 -m http.server"
          action="Start"
          required
          onSend={start}
        />
        <label class="switch" title="After a stop of the workspace or the hub, it starts again from its beginning">
          <input
            type="checkbox"
            role="switch"
            disabled={readOnly.value}
            checked={restarts}
            onChange={() => (restarts.value = !restarts.value)}
          />
          Restart with the workspace
        </label>
      </div>
      <Ports workspace={workspace} active={active} />
      {current ? (
        <div class="split stacks">
          <ul class="list" aria-label="Processes">
            {processes.map((p) => (
              <li key={p.id}>
                <button class="choice process" aria-current={p === current} onClick={() => go({ process: p.id })}>
                  <Dot tone={stateOf(p)[0]} />
                  <code class="name">{commandLine(p.cmd)}</code>
                  <span class="about">
                    {[
                      p.id,
                      stateOf(p)[1],
                      p.pty && "terminal",
                      p.tree !== "main" && p.tree,
                      p.restarts > 0 && `run ${p.restarts + 1}`,
                      moment(p.started_at),
                    ]
                      .filter(Boolean)
                      .join(" · ")}
                  </span>
                </button>
              </li>
            ))}
          </ul>
          <Detail key={current.id} place={place} process={current} active={active} />
        </div>
      ) : (
        <Empty icon="processes" title="No process is running">
          <p>
            Start one above. Those that clients start with <code>"detach": true</code> appear here too.
          </p>
        </Empty>
      )}
    </>
  );
}
