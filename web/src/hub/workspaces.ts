// The list of workspaces, and which of them the page shows.
import { batch, computed, effect, signal } from "@preact/signals";
import { coalesce } from "../coalesce";
import { goTo, pin, route } from "../route";
import { report } from "../ui/notices";
import { call, hasCode, status } from "./connection";
import { learnRights } from "./rights";
import type * as wire from "sandhub/wire";
import { Workspace } from "./workspace";

const pollMs = 3000;
const pageSize = 100;
const known = new Map<string, Workspace>();
let wakeChosen = false;
let listings = 0;

/** In `text`, a word such as user=a is a label, and the rest is searched for. */
export const filter = signal<{ text: string; state?: wire.WorkspaceFilter["state"]; limit: number }>({
  text: "",
  limit: pageSize,
});

/** The first workspaces that pass the filter. Undefined until the hub has first answered. */
export const listed = signal<{ workspaces: Workspace[]; more: boolean } | undefined>(undefined);

/** The latest workspace that a route has named, which may be beyond the list. `name` is undefined for a route that names none. */
const lookedUp = signal<{ name?: string; found?: Workspace } | undefined>(undefined);

const isNamed = (workspace: Workspace | undefined, name = "default") =>
  workspace?.id === name || workspace?.info.peek().name === name;

/** Undefined if the route names a workspace that is gone. No other takes its place, or it would get what is typed. */
export const chosen = computed(() => {
  const name = route.value.workspace;
  const last = lookedUp.value;
  if (last && (last.name === name || isNamed(last.found, name))) return last.found;
  return listed.value?.workspaces.find((each) => isNamed(each, name));
});

/** The hub has said that the route's workspace does not exist. */
export const isMissing = computed(() => !chosen.value && !!lookedUp.value && lookedUp.value.name === route.value.workspace);

export function narrow(change: { text?: string; state?: wire.WorkspaceFilter["state"] }): void {
  filter.value = { ...filter.peek(), ...change, limit: pageSize };
}

export function showMore(): void {
  filter.value = { ...filter.peek(), limit: filter.peek().limit + pageSize };
}

/** Someone who has just signed in wants to work, so their workspace starts unasked. */
export function wakeOnArrival(): void {
  wakeChosen = true;
}

function adopt(info: wire.Workspace): Workspace {
  const workspace = known.get(info.id) ?? new Workspace(info);
  known.set(info.id, workspace);
  workspace.describe(info);
  return workspace;
}

/** The name that a workspace had, even if it is gone. */
export const nameOf = (id: string): string => known.get(id)?.name ?? id;

function query(): wire.WorkspaceFilter {
  const { text, state, limit } = filter.peek();
  const words = text.split(/\s+/).filter(Boolean);
  const isLabel = (word: string) => word.indexOf("=") > 0;
  const labels = words
    .filter(isLabel)
    .map((word) => [word.slice(0, word.indexOf("=")), word.slice(word.indexOf("=") + 1)] as const);
  return { labels: Object.fromEntries(labels), search: words.filter((word) => !isLabel(word)).join(" "), state, limit };
}

async function lookUp(workspace?: string): Promise<wire.Workspace | undefined> {
  try {
    return await call("workspace_info", { workspace });
  } catch (error) {
    if (hasCode(error, "not_found", "forbidden")) return undefined;
    throw error;
  }
}

export async function listWorkspaces(): Promise<void> {
  const listing = ++listings;
  const name = route.peek().workspace;
  const page = await call("workspace_list", query());
  const own = page.workspaces.find((info) => [info.id, info.name].includes(name ?? "default")) ?? (await lookUp(name));
  if (listing !== listings) return;
  batch(() => {
    listed.value = { workspaces: page.workspaces.map(adopt), more: page.next !== undefined };
    lookedUp.value = { name, found: own && adopt(own) };
  });
}

/** Shows a workspace that has just been made. */
export function goToNew(info: wire.Workspace): Workspace {
  const found = adopt(info);
  listings++;
  batch(() => {
    lookedUp.value = { name: info.id, found };
    goTo(info.id);
  });
  return found;
}

const refresh = coalesce(async () => {
  try {
    await listWorkspaces();
  } catch {
    return; // the connection's state is on show, and the next poll tries again
  }
  if (wakeChosen) chosen.peek()?.start().catch(report);
  wakeChosen = false;
}, 0);

/** Keeps the list current, and follows the chosen workspace. None of this keeps a workspace awake. */
export function followWorkspaces(): void {
  const poll = () => {
    if (!document.hidden && status.peek() === "online") refresh();
  };
  setInterval(poll, pollMs);
  document.addEventListener("visibilitychange", poll);
  status.subscribe((now) => {
    if (now === "online") void learnRights().then(refresh, refresh);
    // A restart of the hub stops every workspace. The one that was in use comes back.
    else if (chosen.peek()?.running.peek()) wakeChosen = true;
    if (now !== "online") for (const workspace of known.values()) workspace.doubt();
  });
  filter.subscribe(poll);
  computed(() => route.value.workspace).subscribe(poll);
  effect(() => {
    if (chosen.value && chosen.value.id !== route.value.workspace) pin({ workspace: chosen.value.id });
  });
  effect(() => {
    if (status.value !== "online" || !chosen.value) return;
    const following = new AbortController();
    chosen.value.follow(following.signal).catch(() => {
      if (!following.signal.aborted) refresh(); // it may have been deleted
    });
    return () => following.abort();
  });
}
