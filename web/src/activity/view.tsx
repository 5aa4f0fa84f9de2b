import { useSignal, type Signal } from "@preact/signals";
import { useEffect, useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { duration, fullTime, moment } from "../format";
import { call, hasCode, status } from "../hub/connection";
import type { Workspace } from "../hub/workspace";
import type { ViewProps } from "../shell/view";
import { Badge, Button, Empty, type Tone } from "../ui/controls";
import { useNow, useTask } from "../ui/hooks";
import { Icon } from "../ui/icons";
import { lazy } from "../ui/lazy";
import { attempt, report } from "../ui/notices";
import { Feed, type Entry, type Filter } from "./feed";
import { useHold, useSteady } from "./steady";

const loadDetail = async () => (await import("./detail")).Detail;
const Detail = lazy(loadDetail);

/** How many of the newest jobs and cells show their output unasked. */
const unfolded = 3;

const isRun = (entry: Entry) => /^[jc]/.test(entry.process ?? "");

function outcome({ error, status, exit_code }: Entry): [Tone, string] {
  if (error) return [error === "cancelled" ? "plain" : "bad", error.replaceAll("_", " ")];
  if (status && status !== "ok") return [status === "interrupted" ? "plain" : "bad", status];
  return exit_code ? ["bad", `exit ${exit_code}`] : ["good", "ok"];
}

function Elapsed({ since, ticking }: { since: string; ticking: boolean }) {
  return <>{duration(useNow(ticking) - Date.parse(since))}</>;
}

interface RowProps {
  workspace: Workspace;
  entry: Entry;
  running: boolean;
  openUnasked: boolean;
  active: boolean;
  /** The list is being aimed at, so the row must not change its height by itself. */
  held: boolean;
}

function Row({ workspace, entry, running, openUnasked, active, held }: RowProps) {
  const chosen = useSignal<boolean | undefined>(undefined);
  const detail = useRef<HTMLDivElement>(null);
  function setHeight(fixed: boolean) {
    if (detail.current) detail.current.style.height = fixed ? `${detail.current.getBoundingClientRect().height}px` : "";
  }
  useLayoutEffect(() => setHeight(held && (running || chosen.value === undefined)), [held]);
  const open = chosen.value ?? openUnasked;
  const { process: id, summary, tool, tree } = entry;
  const [tone, word] = running ? (["busy", "running"] as const) : outcome(entry);
  const [firstLine = "", ...otherLines] = summary.trim().split("\n");
  return (
    <li class={open ? "call open" : "call"}>
      <div class="line">
        <button class="summary" aria-expanded={open} onClick={() => (chosen.value = !open)}>
          <Icon name="right" />
          <time dateTime={entry.started_at} title={fullTime(entry.started_at)}>
            {moment(entry.started_at)}
          </time>
          <span class="tool">{tool}</span>
          <code>{otherLines.length > 0 ? `${firstLine} …` : firstLine}</code>
          <span class="by">{tree && tree !== "main" ? `${entry.by} in ${tree}` : entry.by}</span>
          <span class="took">
            {running ? <Elapsed since={entry.started_at} ticking={active} /> : duration(entry.duration_ms)}
          </span>
          <Badge tone={tone}>{word}</Badge>
        </button>
        <div class="action">
          {running && id && (
            <Button
              look="outline"
              icon="stop"
              label={`Stop ${id}`}
              needs="process_kill"
              onClick={attempt(() => call("process_kill", { workspace: workspace.id, id }))}
            >
              Stop
            </Button>
          )}
        </div>
      </div>
      {open && (
        // Once someone reads it, newer calls do not fold it away.
        <div
          ref={detail}
          class="detail"
          onPointerDown={() => (chosen.value = true)}
          onWheel={() => (chosen.value = true)}
          onClick={() => setHeight(false)}
        >
          <Detail workspace={workspace} entry={entry} running={running} active={active} />
        </div>
      )}
    </li>
  );
}

function Filters({ filter, clients }: { filter: Signal<Filter>; clients: string[] }) {
  const { search, all, failed, by } = filter.value;
  const change = (changed: Partial<Filter>) => (filter.value = { ...filter.value, ...changed });
  return (
    <div class="bar wraps">
      <input
        type="search"
        aria-label="Search the calls"
        placeholder="Search commands and code"
        value={search}
        onInput={(event) => change({ search: event.currentTarget.value })}
      />
      <select aria-label="Client" value={by} onChange={(event) => change({ by: event.currentTarget.value })}>
        <option value="">Every client</option>
        {clients.map((client) => (
          <option key={client} value={client}>
            {client}
          </option>
        ))}
      </select>
      <label class="switch">
        <input type="checkbox" role="switch" checked={failed} onChange={() => change({ failed: !failed })} />
        Only failures
      </label>
      <label class="switch">
        <input type="checkbox" role="switch" checked={all} onChange={() => change({ all: !all })} />
        Reads and keystrokes
      </label>
    </div>
  );
}

function Calls({ workspace, entries, active }: { workspace: Workspace; entries: Entry[]; active: boolean }) {
  const { held, handlers } = useHold();
  const lasting = new Set(workspace.running.value ? workspace.processes.value?.filter((p) => p.running).map((p) => p.id) : []);
  const terminals = new Set(workspace.processes.value?.filter((p) => p.pty).map((p) => p.id));
  const isRunning = (entry: Entry) => entry.running === true || lasting.has(entry.process ?? "");
  const pinned = entries.filter((entry) => !entry.note && isRunning(entry) && !terminals.has(entry.process ?? ""));
  const shown = useSteady([...pinned, ...entries.filter((entry) => !pinned.includes(entry))], held);
  // Following a detached process would keep the workspace awake for as long as the page is open.
  const newest = shown.filter((entry) => entry.live && isRun(entry)).slice(0, unfolded);
  return (
    <ol class="calls" aria-label="Calls" {...handlers}>
      {shown.map((entry) =>
        entry.note ? (
          <li key={entry.started_at} class="note">
            <time dateTime={entry.started_at} title={fullTime(entry.started_at)}>
              {moment(entry.started_at)}
            </time>
            <span>{entry.note}</span>
          </li>
        ) : (
          <Row
            key={entry.started_at}
            workspace={workspace}
            entry={entry}
            running={isRunning(entry)}
            openUnasked={newest.includes(entry)}
            active={active}
            held={held}
          />
        ),
      )}
    </ol>
  );
}

export function ActivityView({ place: { workspace }, active }: ViewProps) {
  const filter = useSignal<Filter>({ search: "", all: false, failed: false, by: "" });
  const feed = useMemo(() => new Feed(workspace, filter.value), [filter.value]);
  useTask(
    status.value === "online",
    (signal) =>
      void feed.follow(signal).catch((error: unknown) => {
        if (!hasCode(error, "unreachable")) report(error);
      }),
    [feed],
  );
  useEffect(() => void loadDetail().catch(() => undefined), []); // the hub may be away when a row first opens
  const entries = feed.entries.value;
  const clients = useRef(new Set<string>()).current;
  for (const { by } of entries ?? []) if (by) clients.add(by);
  const narrowed = filter.value.search !== "" || filter.value.failed || filter.value.by !== "";
  const unused = narrowed ? entries?.length === 0 : entries?.some(isRun) === false && !feed.more.value;
  return (
    <>
      <Filters filter={filter} clients={[...clients].sort()} />
      <div class="scroller">
        <Calls key={feed} workspace={workspace} entries={entries ?? []} active={active} />
        {feed.more.value && (
          <div class="more">
            <Button look="outline" onClick={attempt(() => feed.earlier())}>
              Earlier calls
            </Button>
          </div>
        )}
        {unused &&
          (narrowed ? (
            <Empty icon="activity" title="No call matches">
              <p>The search looks at commands, cells and paths.</p>
            </Empty>
          ) : (
            <Empty icon="activity" title="No job or cell has run here yet">
              <p>
                Every client's calls appear here as they happen. Try one, with your token in <code>SANDHUB_TOKEN</code>:
              </p>
              <pre>{`curl -H "Authorization: Bearer $SANDHUB_TOKEN" -d '{"cmd": "uname -a"}' \\\n  '${new URL(`v1/tools/exec?workspace=${workspace.id}`, document.baseURI).href}'`}</pre>
            </Empty>
          ))}
      </div>
    </>
  );
}
