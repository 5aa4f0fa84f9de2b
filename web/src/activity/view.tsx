import { useSignal } from "@preact/signals";
import { useMemo } from "preact/hooks";
import { duration, moment } from "../format";
import { call, hasCode, status } from "../hub/connection";
import type { Workspace } from "../hub/workspace";
import { LiveOutput } from "../output/live";
import type { ViewProps } from "../shell/view";
import { Badge, Button, Empty, type Tone } from "../ui/controls";
import { useNow, useTask } from "../ui/hooks";
import { Icon } from "../ui/icons";
import { attempt, report } from "../ui/notices";
import { Feed, type Entry } from "./feed";

/** How many of the newest jobs and cells show their output unasked. */
const unfolded = 3;

const isRun = (entry: Entry) => /^[jc]/.test(entry.process ?? "");

function outcome({ state, error, status, exit_code }: Entry): [Tone, string] {
  if (state === "started") return ["plain", "outcome unknown"];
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
}

function Row({ workspace, entry, running, openUnasked, active }: RowProps) {
  const chosen = useSignal<boolean | undefined>(undefined);
  const open = chosen.value ?? openUnasked;
  const { process: id, summary, tool, tree } = entry;
  const [tone, word] = running ? (["busy", "running"] as const) : outcome(entry);
  const [firstLine = "", ...otherLines] = summary.trim().split("\n");
  return (
    <li class={open ? "call open" : "call"}>
      <div class="line">
        <button class="summary" aria-expanded={open} onClick={() => (chosen.value = !open)}>
          <Icon name="right" />
          <time dateTime={entry.started_at}>{moment(entry.started_at)}</time>
          <span class="tool">{tool}</span>
          <code>{otherLines.length > 0 ? `${firstLine} …` : firstLine}</code>
          <span class="by">{tree && tree !== "main" ? `${entry.by} in ${tree}` : entry.by}</span>
          <span class="took">
            {running ? (
              <Elapsed since={entry.started_at} ticking={active} />
            ) : (
              entry.state !== "started" && duration(entry.duration_ms)
            )}
          </span>
          <Badge tone={tone}>{word}</Badge>
        </button>
        <div class="action">
          {running && id && (
            <Button
              look="outline"
              icon="stop"
              label={`Stop ${id}`}
              onClick={attempt(() => call("process_kill", { workspace: workspace.id, id }))}
            >
              Stop
            </Button>
          )}
        </div>
      </div>
      {open && (
        // Once someone reads it, newer calls do not fold it away.
        <div class="detail" onPointerDown={() => (chosen.value = true)} onWheel={() => (chosen.value = true)}>
          {(otherLines.length > 0 || firstLine.length > 48 || !id) && <pre class="source">{summary || tool}</pre>}
          {id && <LiveOutput key={id} workspace={workspace} id={id} active={active} />}
        </div>
      )}
    </li>
  );
}

export function ActivityView({ place: { workspace }, active }: ViewProps) {
  const search = useSignal("");
  const all = useSignal(false);
  const feed = useMemo(() => new Feed(workspace, { search: search.value, all: all.value }), [search.value, all.value]);
  useTask(
    status.value === "online",
    (signal) =>
      void feed.follow(signal).catch((error: unknown) => {
        if (!hasCode(error, "disconnected")) report(error);
      }),
    [feed],
  );
  const entries = feed.entries.value;
  const busy = workspace.busy.value;
  // Following a detached process would keep the workspace awake for as long as the page is open.
  const newest = entries?.filter((entry) => entry.live && isRun(entry)).slice(0, unfolded);
  const unused = search.value ? entries?.length === 0 : entries?.some(isRun) === false && !feed.more.value;
  const lasting = new Set(workspace.running.value ? workspace.processes.value?.filter((p) => p.running).map((p) => p.id) : []);
  return (
    <>
      <div class="bar">
        <input
          type="search"
          aria-label="Search the calls"
          placeholder="Search commands and code"
          value={search}
          onInput={(event) => (search.value = event.currentTarget.value)}
        />
        <label class="switch">
          <input type="checkbox" role="switch" checked={all} onChange={() => (all.value = !all.value)} />
          Reads and keystrokes
        </label>
      </div>
      <div class="scroller">
        <ol class="calls" aria-label="Calls">
          {entries?.map((entry) =>
            entry.note ? (
              <li key={entry.started_at} class="note">
                <time dateTime={entry.started_at}>{moment(entry.started_at)}</time>
                <span>{entry.note}</span>
              </li>
            ) : (
              <Row
                key={entry.started_at}
                workspace={workspace}
                entry={entry}
                running={busy.has(entry.started_at) || lasting.has(entry.process ?? "")}
                openUnasked={newest?.includes(entry) ?? false}
                active={active}
              />
            ),
          )}
        </ol>
        {feed.more.value && (
          <div class="more">
            <Button look="outline" onClick={attempt(() => feed.earlier())}>
              Earlier calls
            </Button>
          </div>
        )}
        {unused &&
          (search.value ? (
            <Empty icon="activity" title="No call matches">
              <p>The search looks at the start of each command or cell, and at paths.</p>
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
