// The hub's errors advise programs, in the names of tools and arguments. People need the names of controls.

const places: [RegExp, string][] = [
  [/^workspace_update$/, "the workspace's settings"],
  [/^(workspace|tree)_/, "the side bar"],
  [/^snapshot_/, "Versions"],
  [/^kernel_/, "the notebook's bar"],
  [/^process_/, "Processes"],
];
const limits: Record<string, string> = { disk_mb: "disk", memory_mb: "memory", tmp_mb: "/tmp" };
const mentionOfTool = /\b(with|see|call) ((?:workspace|tree|snapshot|kernel|process)_[a-z_]+)\b/g;
const adviceOnArguments = /; [^;]*\b(sha256|overwrite|recursive|anywhere|read_only)\b[^;]*$/;

export function forPeople(message: string): string {
  return message
    .replace(adviceOnArguments, "")
    .replace(/(?<=(?:its|'s) )(disk_mb|memory_mb|tmp_mb) of (\d+)/g, (_, name: string, size: string) => {
      return `${limits[name] ?? name} limit of ${size} MB`;
    })
    .replace(mentionOfTool, (_, verb: string, tool: string) => {
      const place = places.find(([pattern]) => pattern.test(tool))?.[1] ?? tool;
      return `${verb === "with" ? "in" : "see"} ${place}`;
    });
}
