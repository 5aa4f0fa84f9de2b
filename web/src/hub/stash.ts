// What a page hands to the page that a reload makes of it.
import { savedToken } from "./connection";
import type { Place } from "./workspace";

const prefixOf = (kind: string, place: Place) => `sandhub.${kind}/${place.workspace.id}/${place.tree}/`;

/** Reports whether the value has fitted. The browser's question before a reload guards what has not. */
export function stash(kind: string, place: Place, path: string, value: unknown): boolean {
  try {
    if (savedToken()) sessionStorage.setItem(prefixOf(kind, place) + path, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

/** A stash is read once, so that a duplicate of the tab does not act on it too. */
export function unstash(kind: string, place: Place, path: string): unknown {
  const key = prefixOf(kind, place) + path;
  const text = sessionStorage.getItem(key);
  sessionStorage.removeItem(key);
  return text === null ? undefined : JSON.parse(text);
}

export function stashedPaths(kind: string, place: Place): string[] {
  const prefix = prefixOf(kind, place);
  return Object.keys(sessionStorage).flatMap((key) => (key.startsWith(prefix) ? key.slice(prefix.length) : []));
}
