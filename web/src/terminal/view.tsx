import { useSignal } from "@preact/signals";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { commandLine } from "../format";
import { hasCode } from "../hub/connection";
import type * as wire from "../hub/wire";
import type { Place } from "../hub/workspace";
import { go, route } from "../route";
import { Asleep, type ViewProps } from "../shell/view";
import { Button, Empty, moveAmongTabs, offerFocus } from "../ui/controls";
import { useTask } from "../ui/hooks";
import { attempt, report } from "../ui/notices";
import { Link } from "./link";
import { measure, openScreen } from "./screen";

const shell = ["bash"];
/** A sandbox's home has no .bashrc to set a prompt. This sets one once, after any that there is has run. */
const env = { COLORTERM: "truecolor", PROMPT_COMMAND: String.raw`PS1='\[\e[1;34m\]\w\[\e[0m\] \$ '; unset PROMPT_COMMAND` };

interface PaneProps {
  place: Place;
  process: wire.Process;
  shown: boolean;
  /** It has just been started here, so none of its output is replay. */
  fresh: boolean;
}

function Pane({ place, process, shown, fresh }: PaneProps) {
  const host = useRef<HTMLDivElement>(null);
  const [parts, setParts] = useState<{ link: Link; focus: () => void }>();
  useLayoutEffect(() => {
    const element = host.current;
    if (!element) return;
    const { terminal, fit, close } = openScreen(element);
    // Watching another client's program must not change the screen that it reads.
    const drives = commandLine(process.cmd) === commandLine(shell);
    const link = new Link(place, process.id, terminal, { fresh, drives, fit });
    const observer = new ResizeObserver(link.resize);
    const claim = () => drives && link.claim();
    fit();
    observer.observe(element);
    addEventListener("resize", claim);
    setParts({ link, focus: () => terminal.focus() });
    return () => {
      removeEventListener("resize", claim);
      observer.disconnect();
      close();
    };
  }, []);
  useTask(
    place.workspace.ready.value,
    (signal) =>
      void parts?.link.follow(signal).catch((error: unknown) => {
        if (!hasCode(error, "disconnected", "unavailable", "not_found")) report(error); // those are on show elsewhere
      }),
    [parts, process.restarts],
  );
  useLayoutEffect(() => {
    if (shown && parts) offerFocus(parts);
  }, [shown, parts]);
  return <div ref={host} class="screen" role="tabpanel" aria-label={`Terminal ${process.id}`} hidden={!shown} />;
}

export function TerminalView({ place, active }: ViewProps) {
  const { workspace } = place;
  const area = useRef<HTMLDivElement>(null);
  const fresh = useRef(new Set<string>()).current;
  const opened = useRef(new Set<string>()).current;
  const closed = useSignal<string[]>([]);
  const starting = useSignal(false);
  const processes = workspace.running.value ? workspace.processes.value : undefined;
  // A terminal that failed while it was open stays until it is closed, so that its last words can be read.
  const terminals = (processes ?? []).filter(
    (p) => p.pty && p.tree === place.tree && !closed.value.includes(p.id) && (p.running || (opened.has(p.id) && p.exit_code)),
  );
  const current = terminals.find((p) => p.id === route.value.terminal) ?? terminals.at(-1);
  if (current && active) opened.add(current.id);
  if (!workspace.ready.value) for (const id of opened) if (!terminals.some((p) => p.id === id)) opened.delete(id);

  async function start() {
    starting.value = true;
    try {
      const size = area.current ? measure(area.current) : {};
      const { id } = await place.call("exec", { cmd: shell, env, detach: true, pty: true, ...size });
      fresh.add(id ?? "");
      await workspace.survey();
      go({ terminal: id });
    } finally {
      starting.value = false;
    }
  }

  async function close({ id, running }: wire.Process) {
    if (running) await place.call("process_kill", { id, signal: "HUP" }); // a shell ignores TERM
    closed.value = [...closed.value, id];
    if (running) await place.call("process_kill", { id });
  }

  const wanted = workspace.wantsShell.value && active && workspace.ready.value;
  useEffect(() => {
    if (!wanted) return;
    workspace.wantsShell.value = false;
    if (terminals.some((p) => p.running)) return;
    start().catch((error: unknown) => {
      if (!hasCode(error, "forbidden")) report(error); // a read-only token asked for nothing
    });
  }, [wanted]);

  return (
    <>
      {current && (
        <div class="bar terminal-tabs">
          <div role="tablist" aria-label="Terminals" onKeyDown={moveAmongTabs}>
            {terminals.map((p) => (
              <div key={p.id} class={p === current ? "terminal-tab current" : "terminal-tab"}>
                <button
                  role="tab"
                  aria-selected={p === current}
                  tabIndex={p === current ? 0 : -1}
                  onClick={() => go({ terminal: p.id })}
                >
                  <span class="name">{commandLine(p.cmd)}</span>
                  <span class="faint">{p.id}</span>
                </button>
                <Button icon="close" label={`Close terminal ${p.id}`} onClick={attempt(() => close(p))} />
              </div>
            ))}
          </div>
          <Button icon="plus" label="New terminal" onClick={attempt(start)} />
        </div>
      )}
      <div class="screens" ref={area}>
        {terminals.map(
          (p) =>
            opened.has(p.id) && (
              <Pane key={p.id} place={place} process={p} shown={active && p === current} fresh={fresh.has(p.id)} />
            ),
        )}
        <Asleep workspace={workspace} />
        {processes && !current && !starting.value && !wanted && (
          <Empty icon="terminal" title="No terminal is open">
            <p>A terminal lives in the sandbox. It outlasts this page, and any client can join it.</p>
            <Button look="primary" icon="plus" onClick={attempt(start)}>
              New terminal
            </Button>
          </Empty>
        )}
      </div>
      {current && !current.running && (
        <div class="banner" role="status">
          <p>This terminal has ended, with exit code {current.exit_code}.</p>
          <Button look="outline" onClick={attempt(() => close(current))}>
            Close
          </Button>
        </div>
      )}
    </>
  );
}
