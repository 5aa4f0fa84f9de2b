import { useSignal } from "@preact/signals";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { coalesce } from "../coalesce";
import { commandLine } from "../format";
import { hasCode } from "../hub/connection";
import { may, readOnly } from "../hub/rights";
import type * as wire from "sandhub/wire";
import type { Place } from "../hub/workspace";
import { go, pin, route } from "../route";
import { Asleep, type ViewProps } from "../shell/view";
import { Button, Empty } from "../ui/controls";
import { ask } from "../ui/dialog";
import { moveAmongTabs, offerFocus } from "../ui/focus";
import { useTask } from "../ui/hooks";
import { attempt, report } from "../ui/notices";
import { Link } from "./link";
import { measure, openScreen } from "./screen";

const isShell = (program: string) => program === "bash" || program === "sh";
/** A sandbox's home has no .bashrc to set a prompt. This sets one once, after any that there is has run. */
const env = {
  COLORTERM: "truecolor",
  PROMPT_COMMAND: String.raw`PS1='\[\e]0;\W\a\e[1;34m\]\w\[\e[0m\] \$ '; unset PROMPT_COMMAND`,
};

const nameOf = (process: wire.Process) => process.foreground ?? commandLine(process.cmd);

interface PaneProps {
  place: Place;
  process: wire.Process;
  shown: boolean;
  /** It has just been started here, so none of its output is replay. */
  fresh: boolean;
  takesFocus: boolean;
}

function Pane({ place, process, shown, fresh, takesFocus }: PaneProps) {
  const host = useRef<HTMLDivElement>(null);
  const [parts, setParts] = useState<{ link: Link; focus: () => void }>();
  useLayoutEffect(() => {
    const element = host.current;
    if (!element) return;
    const { terminal, fit, close } = openScreen(element);
    // Watching another client's program must not change the screen that it reads.
    const drives = isShell(commandLine(process.cmd));
    const link = new Link(place, process.id, terminal, { fresh, drives, fit });
    const observer = new ResizeObserver(link.resize);
    const claim = () => drives && link.claim();
    // The tab names the program in the foreground. That changes after a line, and at each prompt, which sets the title.
    const rename = coalesce(place.workspace.resurvey, 300);
    terminal.onData((data) => data === "\r" && rename());
    terminal.onTitleChange(rename);
    const unsubscribe = readOnly.subscribe((locked) => (terminal.options.disableStdin = locked));
    fit();
    observer.observe(element);
    addEventListener("resize", claim);
    setParts({ link, focus: () => terminal.focus() });
    return () => {
      removeEventListener("resize", claim);
      observer.disconnect();
      unsubscribe();
      close();
    };
  }, []);
  useTask(
    place.workspace.ready.value,
    (signal) =>
      void parts?.link.follow(signal).catch((error: unknown) => {
        if (!hasCode(error, "unreachable", "unavailable", "not_found")) report(error); // those are on show elsewhere
      }),
    [parts, process.restarts],
  );
  useLayoutEffect(() => {
    if (shown && parts && takesFocus) offerFocus(parts);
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
  // One that takes the place of a terminal which has ended must not get the keys that were meant for that.
  const successor = useRef<string | undefined>(undefined);
  if (!active || current?.id !== successor.current) successor.current = undefined;
  if (active && current && current.id !== route.value.terminal && opened.has(route.value.terminal ?? ""))
    successor.current = current.id;
  if (current && active) opened.add(current.id);
  if (!workspace.ready.value) for (const id of opened) if (!terminals.some((p) => p.id === id)) opened.delete(id);

  useLayoutEffect(() => {
    if (!current || !active) return;
    if (!terminals.some((p) => p.id === route.peek().terminal)) pin({ terminal: current.id }); // a new one gets only a tab
    document.querySelector(".terminal-tab.current")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [current?.id, active, route.value.terminal]);

  async function start() {
    starting.value = true;
    try {
      const size = area.current ? measure(area.current) : {};
      const hasBash = !workspace.info.value.image || (await place.call("exec", { cmd: "command -v bash" })).success;
      const { id } = await place.call("exec", { cmd: [hasBash ? "bash" : "sh"], env, detach: true, pty: true, ...size });
      fresh.add(id ?? "");
      await workspace.survey();
      pin({ terminal: id });
    } finally {
      starting.value = false;
    }
  }

  async function close({ id, running }: wire.Process) {
    if (running) await place.call("process_kill", { id, signal: "HUP" }); // a shell ignores TERM
    closed.value = [...closed.value, id];
    if (running) await place.call("process_kill", { id });
  }

  async function closeOrAsk({ id }: wire.Process) {
    await workspace.survey();
    const process = workspace.processes.value?.find((p) => p.id === id);
    if (!process) return;
    const program = nameOf(process);
    if (!process.running || (isShell(program) && !process.has_children)) return close(process);
    ask({
      title: `Close the terminal ${id}?`,
      detail: `It is running ${isShell(program) ? "a job" : program}, which ends at once, with whatever it has not saved.`,
      action: "Close",
      danger: true,
      run: () => close(process),
    });
  }

  const wanted = workspace.wantsShell.value && active && workspace.ready.value;
  useEffect(() => {
    if (!wanted) return;
    workspace.wantsShell.value = false;
    if (may("exec") && !terminals.some((p) => p.running)) start().catch(report);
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
                  <span class="name">{nameOf(p)}</span>
                  <span class="faint">{p.id}</span>
                </button>
                <Button
                  icon="close"
                  label={`Close terminal ${p.id}`}
                  needs="process_kill"
                  onClick={attempt(() => closeOrAsk(p))}
                />
              </div>
            ))}
          </div>
          <Button icon="plus" label="New terminal" needs="exec" onClick={attempt(start)} />
          <span class="spacer" />
          <span class="way-out faint">Alt+Shift+1 leaves the terminal</span>
        </div>
      )}
      <div class="screens" ref={area}>
        {terminals.map(
          (p) =>
            opened.has(p.id) && (
              <Pane
                key={p.id}
                place={place}
                process={p}
                shown={active && p === current}
                fresh={fresh.has(p.id)}
                takesFocus={fresh.has(p.id) || p.id !== successor.current}
              />
            ),
        )}
        <Asleep workspace={workspace} />
        {processes && !current && !starting.value && !wanted && (
          <Empty icon="terminal" title="No terminal is open">
            <p>A terminal lives in the sandbox. It outlasts this page, and any client can join it.</p>
            <Button look="primary" icon="plus" needs="exec" onClick={attempt(start)}>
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
