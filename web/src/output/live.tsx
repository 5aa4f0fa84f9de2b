import { useSignal } from "@preact/signals";
import { useMemo } from "preact/hooks";
import { coalesce } from "../coalesce";
import { bytes, fromBase64 } from "../format";
import { call, hasCode, messageOf, type HubEvent } from "../hub/connection";
import type { Workspace } from "../hub/workspace";
import { useFollowEnd, useTask } from "../ui/hooks";
import { attempt } from "../ui/notices";
import { Ansi } from "./ansi";
import { Transcript, type Run, type Stream } from "./transcript";

const revealBytes = 128 << 10;

function Runs({ runs }: { runs: (Run | number)[] }) {
  return (
    <pre>
      {runs.map((run) =>
        typeof run === "number" ? (
          <span class="cut">{bytes(run)} no longer kept</span>
        ) : (
          <span class={run.stream}>
            <Ansi text={run.text} />
          </span>
        ),
      )}
    </pre>
  );
}

interface LiveOutputProps {
  workspace: Workspace;
  id: string;
  active: boolean;
  /** Called when someone clicks or scrolls in it, or moves the focus there. */
  onRead?: () => void;
}

/** The output of a job, a cell or a process, as it comes. It follows only while active, and resumes where it was. */
export function LiveOutput({ workspace, id, active, onRead }: LiveOutputProps) {
  const transcript = useMemo(() => new Transcript({ bytes: 16 << 10, lines: 100 }, { bytes: 64 << 10, lines: 1000 }), []);
  const shown = useSignal({ ...transcript.text(), cuts: transcript.cuts() });
  const draw = useMemo(() => coalesce(() => void (shown.value = { ...transcript.text(), cuts: transcript.cuts() }), 80), []);
  const ending = useSignal("");
  const revealing = useSignal(false);
  const { ref, onScroll, release } = useFollowEnd<HTMLDivElement>();

  async function follow(signal: AbortSignal) {
    const onEvent = (event: HubEvent) => {
      if (event.event !== "output") return; // a gap shows in the next offset
      transcript.add({ ...event, stream: event.stream as Stream });
      draw();
    };
    try {
      await workspace.requireRunning();
      ending.value = "";
      const since = { since: transcript.next.stdout, since_err: transcript.next.stderr };
      await call("process_attach", { workspace: workspace.id, id, ...since }, { signal, onEvent });
      if (transcript.next.stdout + transcript.next.stderr === 0) ending.value = "No output.";
    } catch (error) {
      if (hasCode(error, "not_found")) ending.value = "The output is gone. The hub keeps it for 10 minutes after the end.";
      else if (!hasCode(error, "cancelled", "unreachable")) ending.value = messageOf(error);
    }
  }
  useTask(active && workspace.ready.value, (signal) => void follow(signal), []);

  async function reveal() {
    const [cut] = transcript.cuts();
    if (!cut) return;
    release();
    ref.current?.querySelector("pre")?.scrollIntoView({ block: "end" });
    revealing.value = true;
    const { stream, from, to } = cut;
    const since = {
      since: transcript.next.stdout,
      since_err: transcript.next.stderr,
      [stream === "stdout" ? "since" : "since_err"]: from,
    };
    const input = {
      workspace: workspace.id,
      id,
      ...since,
      max_bytes: Math.min(to - from, revealBytes),
      encoding: "base64",
    } as const;
    const output = await call("process_output", input).finally(() => (revealing.value = false));
    const offset = Math.min(to, from + (stream === "stdout" ? output.dropped : output.dropped_err));
    transcript.reveal({ stream, offset, bytes: fromBase64(output[stream]).subarray(0, to - offset) });
    draw();
  }

  const { head, tail, cuts } = shown.value;
  const hidden = cuts.reduce((sum, cut) => sum + cut.to - cut.from, 0);
  const silent = head.length + tail.length + hidden === 0;
  const note =
    ending.value ||
    (workspace.running.value ? "Waiting for output…" : `The workspace is ${workspace.state.value}. Start it to see the output.`);
  return (
    <div
      class="live-output"
      ref={ref}
      onScroll={onScroll}
      onPointerDown={onRead}
      onWheel={onRead}
      onFocusIn={onRead}
      role="log"
      aria-live="off"
      aria-label={`Output of ${id}`}
      tabIndex={0}
    >
      <Runs runs={head} />
      {hidden > 0 && (
        <button class="cut" disabled={revealing.value} onClick={attempt(reveal)}>
          {hidden > revealBytes ? `Show more of the ${bytes(hidden)} in between` : `Show the ${bytes(hidden)} in between`}
        </button>
      )}
      <Runs runs={tail} />
      {silent && <p class="faint">{note}</p>}
    </div>
  );
}
