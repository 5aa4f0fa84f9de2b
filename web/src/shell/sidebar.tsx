import { useRef } from "preact/hooks";
import { bytes } from "../format";
import { call, signOut, status } from "../hub/connection";
import { may, readOnly } from "../hub/rights";
import type { Place, Workspace } from "../hub/workspace";
import { filter, listed, listWorkspaces, narrow, showMore } from "../hub/workspaces";
import { goTo, route } from "../route";
import { Badge, Button, Dot } from "../ui/controls";
import { ask } from "../ui/dialog";
import { Icon, Logo } from "../ui/icons";
import { attempt } from "../ui/notices";
import { theme, toggleTheme } from "../ui/theme";
import { createWorkspace } from "./create";
import { Facts, labelsOf } from "./facts";
import { editSettings } from "./settings";

function stopWorkspace(workspace: Workspace) {
  ask({
    title: `Stop ${workspace.name}?`,
    detail:
      "Terminals and jobs end. Python and bash kernels are saved, and others lose their variables. Files stay, and processes start again when it does.",
    action: "Stop",
    run: () => workspace.stop(),
  });
}

function deleteWorkspace(workspace: Workspace) {
  const dir = workspace.info.value.host_dir;
  ask({
    title: `Delete ${workspace.name}?`,
    detail: dir
      ? `Its history and other trees go for good. The directory ${dir} stays.`
      : "Its files, trees and history go for good.",
    action: "Delete",
    danger: true,
    async run() {
      await call("workspace_delete", { workspace: workspace.id });
      goTo(undefined);
      await listWorkspaces();
    },
  });
}

function createTree({ workspace, tree }: Place, onChosen: () => void) {
  ask({
    title: "New tree",
    detail: `A separate copy of the files of ${tree}, for work in parallel.`,
    field: { label: "Name" },
    action: "Create",
    async run(name) {
      await call("tree_create", { workspace: workspace.id, name, from: tree });
      await workspace.start();
      goTo(workspace.id, name);
      workspace.wantsShell.value = true;
      onChosen();
    },
  });
}

function deleteTree(workspace: Workspace, name: string) {
  ask({
    title: `Delete the tree ${name}?`,
    detail: "Its files, processes and kernels go for good.",
    action: "Delete",
    danger: true,
    async run() {
      await call("tree_delete", { workspace: workspace.id, name });
      if (route.value.tree === name) goTo(workspace.id);
    },
  });
}

export function Connection() {
  const [tone, text] =
    status.value === "online"
      ? (["good", "Connected"] as const)
      : (["busy", status.value === "offline" ? "Reconnecting…" : "Connecting…"] as const);
  return (
    <span class="connection" role="status" title={text}>
      <Dot tone={tone} />
      <span>{text}</span>
    </span>
  );
}

function Trees({ place, onChosen }: { place: Place; onChosen: () => void }) {
  const { workspace } = place;
  const names = workspace.trees.value?.map((tree) => tree.name) ?? [...new Set(["main", place.tree])];
  return (
    <ul class="trees" aria-label="Trees">
      {names.map((name) => (
        <li key={name} class="row">
          <button
            class="choice"
            aria-current={name === place.tree}
            onClick={() => {
              if (name !== place.tree) goTo(workspace.id, name === "main" ? undefined : name);
              onChosen();
            }}
          >
            <Icon name="tree" />
            <span class="name">{name}</span>
          </button>
          {name !== "main" && (
            <Button
              icon="trash"
              label={`Delete the tree ${name}`}
              needs="tree_delete"
              onClick={() => deleteTree(workspace, name)}
            />
          )}
        </li>
      ))}
      <li class="row">
        <button class="choice faint" disabled={!may("tree_create")} onClick={() => createTree(place, onChosen)}>
          <Icon name="plus" />
          <span class="name">New tree</span>
        </button>
      </li>
    </ul>
  );
}

function Entry({ workspace, place, onChosen }: { workspace: Workspace; place?: Place; onChosen: () => void }) {
  const { name } = workspace;
  const running = workspace.running.value;
  const memory = workspace.info.value.usage.memory_mb;
  const current = place?.workspace === workspace;
  return (
    <li class={current ? "workspace current" : "workspace"}>
      <div class="row">
        <button
          class="choice"
          title={labelsOf(workspace) || undefined}
          aria-current={current}
          onClick={() => {
            if (!current) goTo(workspace.id);
            onChosen();
          }}
        >
          <Dot tone={running ? "good" : workspace.info.value.paused ? "busy" : "plain"} />
          <span class="name">{name}</span>
          {!current && <span class="aside">{running && memory ? bytes(memory * 2 ** 20) : workspace.state.value}</span>}
        </button>
        {current && (
          <Button
            icon="settings"
            label={`Settings of ${name}`}
            needs="workspace_update"
            onClick={() => editSettings(workspace)}
          />
        )}
        {current && running && (
          <Button icon="power" label={`Stop ${name}`} needs="workspace_stop" onClick={() => stopWorkspace(workspace)} />
        )}
        {current && !running && <Button icon="play" label={`Start ${name}`} onClick={attempt(() => workspace.start())} />}
        {current && name !== "default" && (
          <Button icon="trash" label={`Delete ${name}`} needs="workspace_delete" onClick={() => deleteWorkspace(workspace)} />
        )}
      </div>
      {current && <Trees place={place} onChosen={onChosen} />}
    </li>
  );
}

/** A shorter list needs no filter. */
const longList = 8;

function Filter() {
  const { text, state = "" } = filter.value;
  return (
    <div class="filter">
      <input
        type="search"
        aria-label="Filter the workspaces"
        placeholder="Name, or label=value"
        value={text}
        onInput={(event) => narrow({ text: event.currentTarget.value })}
      />
      <select
        aria-label="State of the workspaces"
        value={state}
        onChange={(event) =>
          narrow({ state: (["running", "paused", "stopped"] as const).find((each) => each === event.currentTarget.value) })
        }
      >
        <option value="">All</option>
        <option value="running">Running</option>
        <option value="paused">Paused</option>
        <option value="stopped">Stopped</option>
      </select>
    </div>
  );
}

/** The workspace on show is always in the list. */
function List({ place, onChosen }: { place?: Place; onChosen: () => void }) {
  const { workspaces = [], more = false } = listed.value ?? {};
  const narrowed = filter.value.text !== "" || filter.value.state !== undefined;
  const hasFilter = useRef(false);
  hasFilter.current ||= workspaces.length >= longList;
  const shown = place && !workspaces.includes(place.workspace) ? [place.workspace, ...workspaces] : workspaces;
  return (
    <>
      {hasFilter.current && <Filter />}
      <ul class="workspaces" aria-label="Workspaces">
        {shown.map((workspace) => (
          <Entry key={workspace.id} workspace={workspace} place={place} onChosen={onChosen} />
        ))}
        {narrowed && workspaces.length === 0 && <li class="none faint">No workspace matches.</li>}
        {more && (
          <li class="row">
            <button class="choice faint" onClick={showMore}>
              <Icon name="plus" />
              <span class="name">Show more</span>
            </button>
          </li>
        )}
      </ul>
    </>
  );
}

export function Sidebar({ place, onChosen }: { place?: Place; onChosen: () => void }) {
  const dark = theme.value === "dark";
  return (
    <aside class="sidebar" aria-label="Side bar">
      <div class="brand">
        <Logo />
        sandhub
        {readOnly.value && <Badge tone="busy">read-only</Badge>}
      </div>
      <div class="heading">
        <h2>Workspaces</h2>
        <Button
          icon="plus"
          label="New workspace"
          needs="workspace_create"
          onClick={() => createWorkspace({ onMade: onChosen })}
        />
      </div>
      <List place={place} onChosen={onChosen} />
      {place && <Facts workspace={place.workspace} />}
      <footer>
        <Connection />
        <Button icon={dark ? "sun" : "moon"} label={dark ? "Use the light theme" : "Use the dark theme"} onClick={toggleTheme} />
        <Button icon="leave" label="Sign out" onClick={signOut} />
      </footer>
    </aside>
  );
}
