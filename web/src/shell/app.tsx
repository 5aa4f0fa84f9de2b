import { useSignal } from "@preact/signals";
import type { ComponentType } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { ActivityView } from "../activity/view";
import { reconnect, status } from "../hub/connection";
import { stashedPaths } from "../hub/stash";
import type { Place, Workspace } from "../hub/workspace";
import { chosen, isMissing, nameOf } from "../hub/workspaces";
import { ProcessesView } from "../processes/view";
import { go, goTo, route } from "../route";
import { TerminalView } from "../terminal/view";
import { Button, Empty } from "../ui/controls";
import { Dialogs } from "../ui/dialog";
import { moveAmongTabs, offerFocus } from "../ui/focus";
import { Icon, type IconName } from "../ui/icons";
import { lazy } from "../ui/lazy";
import { Notices, report } from "../ui/notices";
import { Rescue } from "./rescue";
import { Connection, Sidebar } from "./sidebar";
import { SignIn } from "./sign-in";
import type { ViewProps } from "./view";

const views: { id: string; title: string; icon: IconName; View: ComponentType<ViewProps> }[] = [
  { id: "terminal", title: "Terminal", icon: "terminal", View: TerminalView },
  {
    id: "notebook",
    title: "Notebook",
    icon: "notebook",
    View: lazy(async () => (await import("../notebook/view")).NotebookView),
  },
  { id: "activity", title: "Activity", icon: "activity", View: ActivityView },
  { id: "processes", title: "Processes", icon: "processes", View: ProcessesView },
  { id: "files", title: "Files", icon: "folder", View: lazy(async () => (await import("../files/view")).FilesView) },
  {
    id: "versions",
    title: "Versions",
    icon: "versions",
    View: lazy(async () => (await import("../versions/view")).VersionsView),
  },
];

/** Alt+Shift and a digit shows a view, from anywhere. For the view on show, it is the keyboard's way out, to the tabs. */
function switchView(event: KeyboardEvent) {
  const view = views[Number(/^Digit(\d)$/.exec(event.code)?.[1]) - 1];
  if (!view || !event.altKey || !event.shiftKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  event.stopPropagation();
  document.getElementById(`tab-${view.id}`)?.focus();
  go({ view: view.id });
}

export function App() {
  const drawer = useSignal(false);
  useEffect(() => {
    addEventListener("keydown", switchView, true);
    return () => removeEventListener("keydown", switchView, true);
  }, []);
  useLayoutEffect(() => {
    if (!drawer.value) return;
    const opener = document.activeElement as HTMLElement | null;
    document.querySelector<HTMLElement>(".sidebar [aria-current=true]")?.focus();
    return () => offerFocus({ focus: () => opener?.focus() });
  }, [drawer.value]);
  if (status.value === "signed-out" || status.value === "refused") return <SignIn />;
  const workspace = chosen.value;
  const place = workspace?.place(route.value.tree ?? "main");
  return (
    <div
      class={`app ${drawer.value ? "drawer-open" : ""}`}
      onKeyDown={(event) => event.key === "Escape" && (drawer.value = false)}
    >
      <Sidebar place={place} onChosen={() => (drawer.value = false)} />
      <div class="scrim" onClick={() => (drawer.value = false)} />
      <main>
        {status.value === "offline" && (
          <div class="banner" role="alert">
            <p>The hub is out of reach. The console reconnects by itself, and keeps your edits.</p>
            <Button look="outline" onClick={reconnect}>
              Try now
            </Button>
          </div>
        )}
        {place && <Views key={place} place={place} onMenu={() => (drawer.value = true)} />}
        {isMissing.value && (
          <Empty icon="warning" title={`There is no workspace ${nameOf(route.value.workspace ?? "")}`}>
            <p>It has been deleted, or this token cannot see it.</p>
            <Rescue workspace={route.value.workspace} />
            <Button look="primary" onClick={() => goTo(undefined)}>
              Go to another
            </Button>
          </Empty>
        )}
      </main>
      <Dialogs />
      <Notices />
    </div>
  );
}

function Count({ view, workspace }: { view: string; workspace: Workspace }) {
  let count = 0;
  if (view === "activity") count = workspace.busy.value.size;
  if (view === "processes" && workspace.running.value)
    count = workspace.processes.value?.filter((p) => p.running && !p.pty).length ?? 0;
  return count > 0 ? (
    <span class={`count ${view}`} title={`${count} running`} aria-hidden="true">
      {count}
    </span>
  ) : null;
}

function Views({ place, onMenu }: { place: Place; onMenu: () => void }) {
  const { workspace, tree } = place;
  const shown = views.find((view) => view.id === route.value.view)?.id ?? "terminal";
  const visited = useRef(new Set<string>()).current.add(shown);
  const title = workspace.name + (tree === "main" ? "" : ` / ${tree}`);
  const gone = workspace.trees.value?.some((each) => each.name === tree) === false;
  useEffect(() => {
    document.title = `${title} · sandhub`;
  }, [title]);
  useEffect(() => {
    // Cells that a reload has interrupted go on, whichever view and tree are shown.
    const places = workspace.trees.value?.map(({ name }) => workspace.place(name)) ?? [];
    for (const each of places.filter((other) => stashedPaths("notebook", other).length > 0)) {
      import("../notebook/notebook").then(({ notebooks }) => notebooks.all(each), report);
    }
  }, [workspace.trees.value]);
  return (
    <>
      <header class="top">
        <div class="narrow-only">
          <Button icon="menu" label="Workspaces" onClick={onMenu} />
        </div>
        <div class="view-tabs" role="tablist" aria-label="Views" onKeyDown={moveAmongTabs}>
          {views.map(({ id, title, icon }, i) => (
            <button
              key={id}
              id={`tab-${id}`}
              role="tab"
              title={`${title} (Alt+Shift+${i + 1})`}
              aria-label={title}
              aria-selected={id === shown}
              aria-controls={`view-${id}`}
              tabIndex={id === shown ? 0 : -1}
              onClick={() => go({ view: id })}
            >
              <Icon name={icon} />
              <span class="title">{title}</span>
              <Count view={id} workspace={workspace} />
            </button>
          ))}
        </div>
        <h1>{title}</h1>
        <div class="narrow-only">
          <Connection />
        </div>
      </header>
      {gone ? (
        <Empty icon="tree" title={`There is no tree ${tree}`}>
          <p>It may have been deleted.</p>
          <Rescue workspace={workspace.id} tree={tree} />
          <Button look="primary" onClick={() => goTo(workspace.id)}>
            Go to main
          </Button>
        </Empty>
      ) : (
        views.map(({ id, View }) => (
          <section key={id} id={`view-${id}`} class="view" role="tabpanel" aria-labelledby={`tab-${id}`} hidden={id !== shown}>
            {visited.has(id) && <View place={place} active={id === shown} />}
          </section>
        ))
      )}
    </>
  );
}
