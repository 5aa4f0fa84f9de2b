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

export function Facts({ workspace }: { workspace: Workspace }) {
  const { sandbox, image, network, usage, limits, unenforced: gaps } = workspace.info.value;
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
        {image && (
          <div>
            <dt>Image</dt>
            <dd title={image}>{image}</dd>
          </div>
        )}
        <div>
          <dt>Network</dt>
          <dd title={reach}>{reach}</dd>
        </div>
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
