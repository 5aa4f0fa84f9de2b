import { computed, signal } from "@preact/signals";

const key = "sandhub.theme";
const query = matchMedia("(prefers-color-scheme: dark)");
const system = signal(query.matches ? "dark" : "light");
const preferred = signal(localStorage.getItem(key));

export const theme = computed(() => preferred.value ?? system.value);

query.addEventListener("change", () => (system.value = query.matches ? "dark" : "light"));
theme.subscribe((now) => (document.documentElement.dataset.theme = now));

/** Choosing the system's theme goes back to following the system. */
export function toggleTheme(): void {
  const next = theme.peek() === "dark" ? "light" : "dark";
  preferred.value = next === system.peek() ? null : next;
  if (preferred.peek()) localStorage.setItem(key, next);
  else localStorage.removeItem(key);
}
