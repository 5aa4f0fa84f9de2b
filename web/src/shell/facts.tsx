// A workspace's state, its confinement, and what it uses.
import { bytes } from "../format";
import type { Workspace } from "../hub/workspace";
import { Icon } from "../ui/icons";

const megabytes = (count: number) => bytes(count * 2 ** 20);
const percent = (cores: number) => `${Math.round(cores * 100)}%`;

/** A limit of 0 is none. What the host cannot measure is not shown. */
function Use({ name, used, limit, format }: { name: string; used?: number; limit?: number; format: (amount: number) => string }) {
  if (used === undefined) return null;
  return (
    <div>
      <dt>{name}</dt>
      <dd>
        {format(used)}
        {limit ? <span class="faint"> of {format(limit)}</span> : null}
      </dd>
      {limit ? <progress aria-label={`${name} in use`} class={used > 0.9 * limit ? "bad" : ""} value={used} max={limit} /> : null}
    </div>
  );
}

export function labelsOf(workspace: Workspace): string {
  const pairs = Object.entries(workspace.info.value.labels).map(([name, value]) => `${name}=${value}`);
  return pairs.join(" ");
}

function span(ms: number): string {
  const [unit, size] = (
    [
      ["day", 86_400_000],
      ["hour", 3_600_000],
      ["minute", 60_000],
    ] as const
  ).find(([, each]) => ms >= each) ?? ["second", 1000];
  return (ms / size).toLocaleString("en", { style: "unit", unit, unitDisplay: "long", maximumFractionDigits: 1 });
}

/** It is left out if it has no text. */
function Fact({ name, text }: { name: string; text?: string }) {
  return text ? (
    <div>
      <dt>{name}</dt>
      <dd title={text}>{text}</dd>
    </div>
  ) : null;
}

export function Facts({ workspace }: { workspace: Workspace }) {
  const {
    sandbox,
    node,
    image,
    network,
    usage,
    limits,
    secret_hosts = {},
    delete_after_ms,
    unenforced: gaps,
  } = workspace.info.value;
  const filter = workspace.info.value.network_filter;
  const reach = typeof network === "string" ? network : network.join(", ") || "none";

  return (
    <section class="facts" aria-label="This workspace">
      <dl>
        <div>
          <dt>State</dt>
          <dd>{workspace.state.value}</dd>
        </div>
        <div>
          <dt>Sandbox</dt>
          <dd class={sandbox === "none" ? "problem" : ""}>{sandbox === "none" ? "none: unconfined" : sandbox}</dd>
        </div>
        <Fact name="Node" text={node} />
        <Fact name="Image" text={image} />
        <Fact name="Network" text={reach} />
        <Fact
          name="Denied"
          text={filter && (filter.deny ?? []).join(", ") + (filter.exempt ? ` except ${filter.exempt.join(", ")}` : "")}
        />
        <Fact name="Labels" text={labelsOf(workspace)} />
        <Fact name="Secrets" text={Object.keys(secret_hosts).join(", ")} />
        <Fact name="Deleted" text={delete_after_ms ? `after ${span(delete_after_ms)} idle` : undefined} />
        <Use name="Memory" used={usage.memory_mb} limit={limits.memory_mb} format={megabytes} />
        <Use name="CPU" used={workspace.cores.value} limit={limits.cpus} format={percent} />
        <Use name="Disk" used={usage.disk_mb} limit={limits.disk_mb} format={megabytes} />
      </dl>
      {gaps.length > 0 && (
        <details>
          <summary>
            <Icon name="warning" />
            Not enforced here ({gaps.length})
          </summary>
          {gaps.map((gap) => (
            <p key={gap}>{gap}</p>
          ))}
        </details>
      )}
    </section>
  );
}
