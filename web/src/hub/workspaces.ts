// The list of workspaces, and which of them the page shows.
import { batch, computed, effect, signal } from "@preact/signals";
import { coalesce } from "../coalesce";
import { goTo, route } from "../route";
import { report } from "../ui/notices";
import { call, expectPromptly, status } from "./connection";
import type * as wire from "./wire";
import { Workspace } from "./workspace";

const pollMs = 3000;
const known = new Map<string, Workspace>();
let wakeChosen = false;

/** Undefined until the hub has first answered. */
export const workspaces = signal<Workspace[] | undefined>(undefined);

export const chosen = computed(() => {
  const all = workspaces.value ?? [];
  const named = (name?: string) => all.find((each) => each.id === name || each.info.peek().name === name);
  return named(route.value.workspace) ?? named("default") ?? all[0];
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

export async function listWorkspaces(): Promise<void> {
  adopt((await expectPromptly(call("workspace_list", {}))).workspaces);
}

const refresh = coalesce(async () => {
  try {
    await listWorkspaces();
  } catch {
    return; // the connection's state is on show, and the next poll tries again
  }
  const workspace = chosen.peek();
  const wanted = route.peek().workspace;
  if (wanted && wanted !== workspace?.id && wanted !== workspace?.info.peek().name) {
    report(`There is no workspace ${wanted} any more, or this token cannot see it.`);
    goTo(undefined);
  }
  if (wakeChosen) workspace?.start().catch(report);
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
    if (now === "online") refresh();
    // A restart of the hub stops every workspace. The one that was in use comes back.
    else if (chosen.peek()?.running.peek()) wakeChosen = true;
    if (now !== "online") for (const workspace of known.values()) workspace.doubt();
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
