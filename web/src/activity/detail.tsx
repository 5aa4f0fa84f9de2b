// What a call was given, and what it gave, from its record.
import { useSignal } from "@preact/signals";
import { useMemo } from "preact/hooks";
import { commandLine, fullTime } from "../format";
import { call, hasCode, messageOf, status } from "../hub/connection";
import type * as wire from "sandhub/wire";
import type { Workspace } from "../hub/workspace";
import { Collector, outputOf } from "../notebook/collector";
import { isObject, type Json } from "../notebook/ipynb";
import { Output } from "../notebook/outputs";
import { Patch } from "../output/diff";
import { LiveOutput } from "../output/live";
import { Button } from "../ui/controls";
import { useTask } from "../ui/hooks";
import type { Entry } from "./feed";

/** The fields of the results that have a view of their own. */
type Shown = Partial<wire.Cell & Pick<wire.Executed, "text"> & Pick<wire.TreeDiff, "diff">> & { files?: unknown[] };

const asJson = (value: unknown) => ({ output_type: "display_data", data: { "application/json": value } });

/** The command, the code or the content, and the other arguments. */
function splitArguments({ arguments: given, summary }: wire.CallRecord): { source: string; others: Json } {
  if (!isObject(given)) return { source: summary, others: {} };
  const main = ["cmd", "code", "content", "command"].find(
    (name) => typeof given[name] === "string" || Array.isArray(given[name]),
  );
  const others = Object.entries(given).filter(([name]) => name !== main && name !== "workspace" && name !== "tree");
  return { source: main ? commandLine(given[main] as string | string[]) : "", others: Object.fromEntries(others) };
}

function patchOf({ diff, files = [] }: Shown): string {
  return diff ?? files.map((file) => (isObject(file) && typeof file.diff === "string" ? file.diff : "")).join("");
}

function outputsOf(result: Shown, printed: wire.Printed | undefined, withStreams: boolean): Json[] {
  const collector = new Collector(() => undefined);
  const { stdout = result.text, stderr } = printed ?? result;
  if (withStreams && stdout) collector.print("stdout", stdout);
  if (withStreams && stderr) collector.print("stderr", stderr);
  for (const display of result.outputs ?? []) collector.add(outputOf(display));
  collector.conclude(result);
  return collector.outputs();
}

/** Below a log, it shows only what the log lacks. */
function Answer({ record, belowLog }: { record: wire.CallRecord; belowLog: boolean }) {
  const result = (record.result ?? {}) as Shown;
  const patch = patchOf(result);
  const outputs = useMemo(() => outputsOf(result, record.output, !belowLog), [record, belowLog]);
  const isCommand = record.process !== undefined || "stdout" in result;
  const isPlain = !isCommand && !patch && outputs.length === 0 && Object.keys(result).length > 0;
  const isSilent = isCommand && outputs.length === 0 && !record.error && !record.missing;
  if (isSilent && belowLog) return null;
  return (
    <div class="outputs" role="log" aria-live="off" aria-label="Answer">
      {outputs.map((output) => (
        <Output output={output} />
      ))}
      {patch && <Patch text={patch} />}
      {isPlain && <Output output={asJson(result)} />}
      {record.error && <p class="problem">{record.error.message}</p>}
      {isSilent && <p class="faint">No output.</p>}
      {record.missing === "withheld" && <p class="faint">The answer is not shown: it holds a secret, or needs more rights.</p>}
      {record.missing === "dropped" && !record.error && <p class="faint">The hub has not kept the answer.</p>}
    </div>
  );
}

interface DetailProps {
  workspace: Workspace;
  entry: Entry;
  running: boolean;
  active: boolean;
}

export function Detail({ workspace, entry, running, active }: DetailProps) {
  const record = useSignal<wire.CallRecord | undefined>(undefined);
  const problem = useSignal("");
  const wantsLog = useSignal(false);
  const { call: id, process } = entry;
  useTask(
    id !== undefined && status.value === "online",
    (signal) =>
      void call("call_get", { workspace: workspace.id, call: id ?? "" }, { signal }).then(
        (found) => (record.value = found),
        (error: unknown) => hasCode(error, "cancelled", "unreachable", "not_found") || (problem.value = messageOf(error)),
      ),
    [running, entry.exit_code],
  );
  const kept = record.value;
  const { source, others } = kept ? splitArguments(kept) : { source: entry.summary, others: {} };
  // A detached process that a stop has ended has its output only in its log.
  const onlyInLog = process?.startsWith("p") === true && kept !== undefined && !kept.output && !kept.error;
  const live = process !== undefined && (running || kept?.running === true || wantsLog.value || onlyInLog);
  const truncated = (kept?.result as Shown | undefined)?.truncated === true && process !== undefined;
  const keepLog = () => (wantsLog.value = true);
  return (
    <>
      {source && <pre class="source">{source}</pre>}
      {live && <LiveOutput key={process} workspace={workspace} id={process} active={active} onRead={keepLog} />}
      {kept && !kept.running && <Answer record={kept} belowLog={live} />}
      {problem.value && <p class="problem outputs">{problem}</p>}
      <footer>
        <details>
          <summary>{[fullTime(entry.started_at), entry.by, process].filter(Boolean).join(" · ")}</summary>
          <Output output={asJson(others)} />
        </details>
        {truncated && !live && <Button onClick={keepLog}>Look for what was cut</Button>}
      </footer>
    </>
  );
}
