// The form for a workspace's limits, network and environment. It sends only what has changed.
import { useSignal } from "@preact/signals";
import { call } from "../hub/connection";
import type * as wire from "sandhub/wire";
import type { Workspace } from "../hub/workspace";
import { ask } from "../ui/dialog";

const limits: [keyof wire.Limits, string][] = [
  ["memory_mb", "Memory (MB)"],
  ["cpus", "Cores"],
  ["pids", "Processes"],
  ["disk_mb", "Disk (MB)"],
  ["tmp_mb", "/tmp (MB)"],
];

const modeOf = ({ network }: wire.Workspace) => (typeof network === "string" ? network : "hosts");

function Fields({ info }: { info: wire.Workspace }) {
  const mode = useSignal(modeOf(info));
  return (
    <>
      <div class="fields">
        {limits.map(([name, label]) => (
          <label key={name} class="field">
            {label}
            <input
              name={name}
              type="number"
              required
              min={0}
              step={name === "cpus" ? "any" : 1}
              defaultValue={info.limits[name] ?? 0}
            />
          </label>
        ))}
      </div>
      <label class="field">
        Network
        <select name="network" value={mode.value} onChange={(event) => (mode.value = event.currentTarget.value)}>
          <option value="none">None</option>
          <option value="hosts">Only some hosts</option>
          <option value="public">The public internet</option>
          <option value="host">The host's own, with no isolation</option>
        </select>
      </label>
      {(mode.value === "host") !== (info.network === "host") && <p class="problem">This change stops the workspace.</p>}
      {mode.value === "hosts" && (
        <label class="field">
          Hosts
          <input
            name="hosts"
            required
            placeholder="pypi.org *.example.com"
            defaultValue={typeof info.network === "string" ? "" : info.network.join(" ")}
          />
        </label>
      )}
      <label class="field">
        Environment
        <textarea name="env" rows={4} spellcheck={false} placeholder="NAME=value" defaultValue={info.env_names?.join("\n")} />
      </label>
      <p class="faint">
        One NAME=value on each line. A name alone keeps its value, which is not shown. New commands and cells get the change.
      </p>
    </>
  );
}

function envOf(text: string, names: string[]): Pick<wire.WorkspaceUpdate, "env" | "keep_env"> {
  const lines = text.split("\n").filter((line) => line.trim());
  const kept = lines.filter((line) => !line.includes("=")).map((line) => line.trim());
  const unknown = kept.find((name) => !names.includes(name));
  if (unknown) throw new Error(`${unknown} has no value yet. Write ${unknown}=value.`);
  const pairs = lines
    .filter((line) => line.includes("="))
    .map((line): [string, string] => {
      const at = line.indexOf("=");
      return [line.slice(0, at).trim(), line.slice(at + 1)];
    });
  if (pairs.length === 0 && names.every((name) => kept.includes(name))) return {};
  return { env: Object.fromEntries(pairs), keep_env: kept };
}

export function editSettings(workspace: Workspace): void {
  const info = workspace.info.value;
  ask({
    title: `Settings of ${workspace.name}`,
    detail: "A limit of 0 is none.",
    more: <Fields info={info} />,
    action: "Save",
    async run(_, valueOf) {
      const changed = limits.filter(([name]) => Number(valueOf(name)) !== (info.limits[name] ?? 0));
      const network =
        valueOf("network") === "hosts"
          ? valueOf("hosts")
              .split(/[\s,]+/)
              .filter(Boolean)
          : valueOf("network");
      const updated = await call("workspace_update", {
        workspace: workspace.id,
        limits: Object.fromEntries(changed.map(([name]) => [name, Number(valueOf(name))])),
        network: JSON.stringify(network) === JSON.stringify(info.network) ? undefined : network,
        ...envOf(valueOf("env"), info.env_names ?? []),
      });
      workspace.describe(updated);
    },
  });
}
