// A notebook's kernel: the choice of it, its controls, and its variables.
import { useSignal } from "@preact/signals";
import { coalesce } from "../coalesce";
import { readOnly } from "../hub/rights";
import type { Variables as KernelVariables } from "sandhub/wire";
import type { Place } from "../hub/workspace";
import { Button, Dot } from "../ui/controls";
import { ask } from "../ui/dialog";
import { useTask } from "../ui/hooks";
import { attempt } from "../ui/notices";
import type { Notebook } from "./notebook";

/** What query gives, asked again whenever any client has changed a kernel of the tree, or the key changes. */
function useKernelReading<R>(
  place: Place,
  enabled: boolean,
  query: (signal: AbortSignal, last?: R) => Promise<R | undefined>,
  key = "",
): R | undefined {
  const result = useSignal<R | undefined>(undefined);
  const { workspace } = place;
  useTask(
    enabled && workspace.ready.value,
    (signal) => {
      const read = coalesce(async () => {
        const answer = await workspace
          .requireRunning()
          .then(() => query(signal, result.peek()))
          .catch(() => undefined);
        if (!signal.aborted) result.value = answer;
      }, 50);
      const unlisten = workspace.listen(({ kind, tool: called }) => {
        if (kind === "kernel" || /^(kernel_(run|restart|stop|fork)|execute)$/.test(called)) read();
      });
      signal.addEventListener("abort", unlisten);
      read();
    },
    [key],
  );
  return workspace.running.value ? result.value : undefined;
}

export function KernelControls({ notebook, active }: { notebook: Notebook; active: boolean }) {
  const listed = useKernelReading(notebook.place, active, (signal) => notebook.place.call("kernel_list", {}, { signal }));
  const { runner } = notebook;
  const { name, language } = runner.kernel.value;
  const ownKernels = new Map([language, ...(listed?.languages ?? [])].map((each) => [runner.ownKernel(each), each]));
  const choices = new Map([...ownKernels, [name, language]]);
  for (const each of listed?.kernels ?? []) choices.set(each.name, each.language);
  const own = listed?.kernels.find((each) => each.name === name);
  const reported = own?.saved ? "saved" : (own?.state ?? "not started");
  const state = runner.busy.value ? "busy" : reported;
  const python = language === "python";

  function restart() {
    ask({
      title: `Restart the kernel ${name}?`,
      detail: "Its variables are lost, for every client that uses it.",
      action: "Restart",
      run: () => runner.end("kernel_restart"),
    });
  }
  function shutDown() {
    ask({
      title: `Shut down the kernel ${name}?`,
      detail: "Its variables are lost, and its memory is freed.",
      action: "Shut down",
      run: () => runner.end("kernel_stop"),
    });
  }
  function fork() {
    let copy = 2;
    while (choices.has(`${name}-${copy}`)) copy++;
    ask({
      title: `Fork the kernel ${name}`,
      detail: "The notebook goes on in a copy, with all the variables. The original stays as it is, and you can choose it again.",
      field: { label: "Name of the copy", value: `${name}-${copy}` },
      action: "Fork",
      run: (to) => runner.fork(to),
    });
  }

  return (
    <>
      <div class="group run">
        <Button icon="play-all" label="Run all" needs="kernel_run" onClick={() => runner.run(notebook.cells.value)}>
          Run all
        </Button>
        <Button
          icon="stop"
          label="Interrupt"
          needs="kernel_interrupt"
          disabled={state !== "busy"}
          onClick={attempt(() => runner.interrupt())}
        />
        <Button icon="restart" label="Restart the kernel" needs="kernel_restart" disabled={!own} onClick={restart}>
          Restart
        </Button>
        <Button
          icon="tree"
          label="Fork the kernel"
          needs="kernel_fork"
          disabled={!python || !own || state === "busy"}
          onClick={fork}
        >
          Fork
        </Button>
        <label class="switch" title="A Python cell that fails leaves the variables as they were">
          <input
            type="checkbox"
            role="switch"
            disabled={!python || readOnly.value}
            checked={python && runner.atomic.value}
            onChange={() => runner.choose({ atomic: !runner.atomic.value })}
          />
          Atomic
        </label>
      </div>
      <span class="spacer" />
      <div class="group">
        <span class="kernel-state" role="status" aria-label="State of the kernel">
          <Dot tone={state === "idle" ? "good" : state === "busy" || state === "starting" ? "busy" : "plain"} />
          <span>{state}</span>
        </span>
        <select
          aria-label="Kernel"
          value={name}
          disabled={runner.busy.value}
          onChange={({ currentTarget: { value } }) => notebook.useKernel(value, choices.get(value) ?? value)}
        >
          <optgroup label="This notebook's own">
            {[...ownKernels].map(([each, itsLanguage]) => (
              <option key={each} value={each} disabled={readOnly.value && itsLanguage !== language}>
                Own {itsLanguage}
              </option>
            ))}
          </optgroup>
          <optgroup label="Shared with other clients">
            {[...choices]
              .filter(([each]) => !ownKernels.has(each))
              .map(([each, itsLanguage]) => (
                <option key={each} value={each} disabled={readOnly.value && itsLanguage !== language}>
                  {each}
                </option>
              ))}
          </optgroup>
        </select>
        <Button icon="power" label="Shut down the kernel" needs="kernel_stop" disabled={!own} onClick={shutDown} />
      </div>
    </>
  );
}

type VariablesReading = KernelVariables & { saved?: boolean };

/** Asking a kernel that is busy would wait for its cell, and asking one that is saved would restore it. */
async function readVariables(place: Place, kernel: string, signal: AbortSignal, known?: VariablesReading) {
  const { kernels } = await place.call("kernel_list", {}, { signal });
  const { state, saved } = kernels.find((each) => each.name === kernel) ?? {};
  if (saved) return { variables: [], saved };
  if (state === "idle") return place.call("kernel_variables", { kernel }, { signal });
  return state === "busy" ? known : undefined;
}

export function Variables({ notebook, active }: { notebook: Notebook; active: boolean }) {
  const kernel = notebook.runner.kernel.value.name;
  const { place } = notebook;
  const reading = useKernelReading<VariablesReading>(
    place,
    active,
    (signal, last) => readVariables(place, kernel, signal, last),
    kernel,
  );
  const variables = reading?.variables;
  return (
    <aside class="variables" aria-label="Variables">
      <h2>Variables</h2>
      {variables?.length ? (
        <dl>
          {variables.map(({ name, type, summary }) => (
            <div key={name}>
              <dt>
                <code>{name}</code> <span class="faint">{type}</span>
              </dt>
              <dd title={summary}>{summary}</dd>
            </div>
          ))}
        </dl>
      ) : (
        <p class="faint">
          {reading?.saved ? "They are saved, and come back with the next cell." : "None yet. Run a cell that sets one."}
        </p>
      )}
      {reading?.truncated && <p class="faint">Only the first 2,000 are shown.</p>}
    </aside>
  );
}
