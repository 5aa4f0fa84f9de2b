// The list of workspaces, and which of them the page shows.
import { batch, computed, effect, signal } from "@preact/signals";
import { coalesce } from "../coalesce";
import { pin, route } from "../route";
import { report } from "../ui/notices";
import { call, expectPromptly, status } from "./connection";
import { learnRights } from "./rights";
import type * as wire from "./wire";
import { Workspace } from "./workspace";

const pollMs = 3000;
const known = new Map<string, Workspace>();
let wakeChosen = false;

/** Undefined until the hub has first answered. */
export const workspaces = signal<Workspace[] | undefined>(undefined);

/** Undefined if the route names a workspace that is gone. No other takes its place, or it would get what is typed. */
export const chosen = computed(() => {
  const all = workspaces.value ?? [];
  const named = (name?: string) => all.find((each) => each.id === name || each.info.peek().name === name);
  return route.value.workspace ? named(route.value.workspace) : (named("default") ?? all[0]);
});

/** Someone who has just signed in wants to work, so their workspace starts unasked. */
export function wakeOnArrival(): void {
  wakeChosen = true;
}

function adopt(list: wire.Workspace[]) {
  batch(() => {
    const all = list.map((info) => {
      const workspace = known.get(info.id) ?? new Workspace(info);
      known.set(info.id, workspace);
      workspace.describe(info);
      return workspace;
    });
    const before = workspaces.peek();
    if (before?.length !== all.length || all.some((each, i) => each !== before[i])) workspaces.value = all;
  });
}

/** The name that a workspace had, even if it is gone. */
export const nameOf = (id: string): string => known.get(id)?.name ?? id;

export async function listWorkspaces(): Promise<void> {
  adopt((await expectPromptly(call("workspace_list", {}))).workspaces);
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
