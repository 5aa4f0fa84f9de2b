// Changes to text, side by side.
import { useSignal } from "@preact/signals";
import { parsePatch, structuredPatch, type StructuredPatch, type StructuredPatchHunk } from "diff";
import { useMemo } from "preact/hooks";

const pageOfRows = 300;
const pageOfFiles = 30;
const longestLine = 2000;

interface Line {
  number: number;
  text: string;
  kind: "same" | "removed" | "added";
}

/** Neither line stands for what lies between two hunks. */
type Row = [Line?, Line?];

function rowsOf({ lines, oldStart, newStart }: StructuredPatchHunk): Row[] {
  const rows: Row[] = [];
  let unpaired = 0; // the first row of removed lines that has no added one beside it
  for (const line of lines) {
    const text = line.length > longestLine ? `${line.slice(1, longestLine)}…` : line.slice(1);
    if (line.startsWith("-")) {
      rows.push([{ number: oldStart++, text, kind: "removed" }]);
    } else if (line.startsWith("+")) {
      rows[unpaired] = [rows[unpaired]?.[0], { number: newStart++, text, kind: "added" }];
      unpaired++;
    } else if (!line.startsWith("\\")) {
      unpaired = rows.push([
        { number: oldStart++, text, kind: "same" },
        { number: newStart++, text, kind: "same" },
      ]);
    }
  }
  return rows;
}

function Side({ line }: { line?: Line }) {
  const Mark = ({ same: "span", removed: "del", added: "ins" } as const)[line?.kind ?? "same"];
  return (
    <>
      <td class={`line-number ${line?.kind ?? ""}`}>{line?.number}</td>
      <td class={line?.kind}>
        <Mark>{line?.text}</Mark>
      </td>
    </>
  );
}

function Changes({ title, hunks, otherwise }: { title: string; hunks: StructuredPatchHunk[]; otherwise: string }) {
  const room = useSignal(pageOfRows);
  const rows = useMemo(() => hunks.flatMap((hunk, i): Row[] => [...(i > 0 ? [[] as Row] : []), ...rowsOf(hunk)]), [hunks]);
  return (
    <section class="diff" aria-label={title}>
      <h3>{title}</h3>
      {rows.length === 0 && <p class="faint">{otherwise}</p>}
      <table>
        <tbody>
          {rows.slice(0, room.value).map(([before, after]) => (
            <tr class={(before ?? after) ? "" : "between"}>
              <Side line={before} />
              <Side line={after} />
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > room.value && (
        <button class="cut" onClick={() => (room.value *= 4)}>
          Show more of the {(rows.length - room.value).toLocaleString()} other lines
        </button>
      )}
    </section>
  );
}

function titleOf({ oldFileName = "", newFileName = "", isCreate, isDelete }: StructuredPatch): string {
  const name = (isDelete ? oldFileName : newFileName).replace(/^[ab]\//, "");
  return name + (isCreate ? " (new)" : isDelete ? " (deleted)" : "");
}

function filesOf(patch: string): StructuredPatch[] | undefined {
  try {
    return parsePatch(patch);
  } catch {
    return undefined; // the hub has cut it
  }
}

export function Patch({ text }: { text: string }) {
  const room = useSignal(pageOfFiles);
  const files = useMemo(() => filesOf(text), [text]);
  if (!files) return <pre class="text">{text}</pre>;
  return (
    <>
      {files.slice(0, room.value).map((file) => {
        const mode =
          file.oldMode && file.newMode ? `Its mode goes from ${file.oldMode} to ${file.newMode}.` : "It has no lines to show.";
        return <Changes key={titleOf(file)} title={titleOf(file)} hunks={file.hunks} otherwise={mode} />;
      })}
      {files.length > room.value && (
        <button class="cut" onClick={() => (room.value *= 4)}>
          Show more of the {files.length - room.value} other files
        </button>
      )}
    </>
  );
}

export function Comparison({ title, before, after }: { title: string; before: string; after: string }) {
  const patch = useMemo(() => structuredPatch("", "", before, after, "", "", { timeout: 1000 }), [before, after]);
  return (
    <Changes
      title={title}
      hunks={patch?.hunks ?? []}
      otherwise={patch ? "They are the same." : "They differ too much to compare."}
    />
  );
}
