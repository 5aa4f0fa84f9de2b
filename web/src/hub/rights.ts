// What the page's token may do.
import { computed, signal } from "@preact/signals";
import { call, type Tool } from "./connection";

const offered = signal<ReadonlySet<string> | undefined>(undefined);

/** Until the hub has said otherwise, everything is allowed. */
export const may = (tool: Tool): boolean => offered.value?.has(tool) ?? true;
export const readOnly = computed(() => !may("write"));

export async function learnRights(): Promise<void> {
  const { tools } = await call("tools", {});
  offered.value = new Set(tools.map((tool) => tool.name));
}
