// What the page shows, kept in the address so that a reload, a copied link, Back and Forward come back to it.
import { signal } from "@preact/signals";

const keys = ["workspace", "tree", "view", "terminal", "notebook", "process", "file", "changes"] as const;

export type Route = Partial<Record<(typeof keys)[number], string>>;

export const route = signal<Route>({});

function addressOf(shown: Route): string {
  const pairs = keys.flatMap((key) => (shown[key] ? [[key, shown[key]]] : []));
  return location.pathname + (pairs.length > 0 ? `#${new URLSearchParams(pairs).toString()}` : "");
}

/** Changes part of the route, as a step that Back undoes. An undefined value takes its key away. */
export function go(change: Route): void {
  if (addressOf({ ...route.peek(), ...change }) !== addressOf(route.peek())) history.pushState(null, "");
  pin(change);
}

/** Notes what the page has chosen by itself, so that nothing newer takes its place. It makes no step. */
export function pin(change: Route): void {
  route.value = { ...route.peek(), ...change };
  history.replaceState(null, "", addressOf(route.peek()));
}

/** Moves to another workspace or tree, and stays in the same view. */
export function goTo(workspace: string | undefined, tree?: string, more: Route = {}): void {
  go({ ...Object.fromEntries(keys.map((key) => [key, undefined])), view: route.peek().view, workspace, tree, ...more });
}

/** Takes the route from the address, and returns the token that it held, which it no longer does. */
export function readAddress(): string | null {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const token = fragment.get("token") ?? new URLSearchParams(location.search).get("token");
  pin(Object.fromEntries(keys.map((key) => [key, fragment.get(key) ?? undefined])));
  return token;
}
