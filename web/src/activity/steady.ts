// Keeps the list still while someone aims at it, so that a click meets the row that they saw.
import { useSignal } from "@preact/signals";
import { useRef } from "preact/hooks";
import { order, type Entry } from "./feed";

/** How long the list waits after the pointer has last moved. */
const restMs = 1500;

/** It holds while the pointer moves over the list, or rests in the column of the Stop buttons. */
export function useHold() {
  const held = useSignal(false);
  const timer = useRef<ReturnType<typeof setTimeout> | undefined>(undefined);
  function onPointerMove({ target }: PointerEvent) {
    held.value = true;
    clearTimeout(timer.current);
    if (!(target as Element).closest(".action")) timer.current = setTimeout(() => (held.value = false), restMs);
  }
  return { held: held.value, handlers: { onPointerMove, onPointerLeave: () => (held.value = false) } };
}

/** While held, the rows keep their order, and get only their new states and the earlier calls. */
export function useSteady(entries: Entry[], held: boolean): Entry[] {
  const shown = useRef(entries);
  if (!held || shown.current.length === 0) return (shown.current = entries);
  const latest = new Map(entries.map((entry) => [entry.started_at, entry]));
  const oldest = shown.current.map((entry) => order(entry.started_at)).reduce((a, b) => (a < b ? a : b));
  const earlier = entries.filter((entry) => order(entry.started_at) < oldest);
  return (shown.current = [...shown.current.map((entry) => latest.get(entry.started_at) ?? entry), ...earlier]);
}
