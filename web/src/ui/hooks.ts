import { useSignal } from "@preact/signals";
import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import type { Place } from "../hub/workspace";

/** While enabled, runs a task whose signal is aborted once it is out of date. */
export function useTask(enabled: boolean, task: (signal: AbortSignal) => void, inputs: unknown[]): void {
  useEffect(() => {
    if (!enabled) return;
    const life = new AbortController();
    task(life.signal);
    return () => life.abort();
  }, [enabled, ...inputs]);
}

/** Calls onChange now, and at each change beneath path, while enabled and the workspace runs. */
export function useWatch(place: Place, path: string, enabled: boolean, onChange: (changed?: string) => void): void {
  const latest = useRef(onChange);
  latest.current = onChange;
  useTask(
    enabled && place.workspace.ready.value,
    (signal) => {
      const onEvent = (event: { event: string; path?: string; op?: string }) =>
        latest.current(event.op === "overflow" ? undefined : event.path);
      // Without a watch, views are still read whenever they are shown, and a save still checks its version.
      place.call("watch", { path: path || undefined }, { signal, onEvent }).catch(() => undefined);
      latest.current();
    },
    // A watch ends with its tree, and another tree can take the name.
    [place, path, place.workspace.trees.value?.find((tree) => tree.name === place.tree)?.created_at],
  );
}

/** The time, which moves on while ticking. */
export function useNow(ticking: boolean): number {
  const now = useSignal(Date.now());
  useEffect(() => {
    if (!ticking) return;
    const timer = setInterval(() => (now.value = Date.now()), 200);
    return () => clearInterval(timer);
  }, [ticking, now]);
  return now.value;
}

/** Keeps an element scrolled to its end as it grows, unless the person has scrolled away. */
export function useFollowEnd<E extends HTMLElement>() {
  const ref = useRef<E>(null);
  const following = useRef(true);
  const lastTop = useRef(0);
  useLayoutEffect(() => {
    if (ref.current && following.current) ref.current.scrollTop = ref.current.scrollHeight;
    lastTop.current = ref.current?.scrollTop ?? 0;
  });
  function onScroll() {
    const box = ref.current;
    if (!box) return;
    if (box.scrollHeight - box.scrollTop - box.clientHeight < 8) following.current = true;
    else if (box.scrollTop < lastTop.current) following.current = false;
    lastTop.current = box.scrollTop;
  }
  return { ref, onScroll, release: () => (following.current = false) };
}

/** Whether an element has ever been near the part on show. Editors and frames wait for that: a notebook can have hundreds. */
export function useNear(ref: RefObject<Element | null>): boolean {
  const near = useSignal(false);
  useLayoutEffect(() => {
    const options = { root: ref.current?.closest(".scroller"), rootMargin: "1200px" };
    const observer = new IntersectionObserver(
      (entries) => (near.value ||= entries.some((entry) => entry.isIntersecting)),
      options,
    );
    if (ref.current) observer.observe(ref.current);
    return () => observer.disconnect();
  }, []);
  return near.value;
}
