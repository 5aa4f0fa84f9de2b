// What the page shows, kept in the address so that a reload or a copied link comes back to it.
import { signal } from "@preact/signals";

const keys = ["workspace", "tree", "view", "terminal", "notebook", "process", "file"] as const;

export type Route = Partial<Record<(typeof keys)[number], string>>;

export const route = signal<Route>({});

/** Changes part of the route. An undefined value takes its key away. */
export function go(change: Route): void {
  route.value = { ...route.peek(), ...change };
  const pairs = keys.flatMap((key) => (route.peek()[key] ? [[key, route.peek()[key] ?? ""]] : []));
  history.replaceState(null, "", location.pathname + (pairs.length > 0 ? `#${new URLSearchParams(pairs).toString()}` : ""));
}

/** Moves to another workspace or tree, and stays in the same view. */
export function goTo(workspace: string | undefined, tree?: string): void {
  go({ workspace, tree, terminal: undefined, notebook: undefined, process: undefined, file: undefined });
}

/** Takes the route from the address, and returns the token that it held, which it no longer does. */
export function readAddress(): string | null {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const token = fragment.get("token") ?? new URLSearchParams(location.search).get("token");
  go(Object.fromEntries(keys.map((key) => [key, fragment.get(key) ?? undefined])));
  return token;
}
