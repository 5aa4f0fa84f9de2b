import Anser from "anser";

/** Colours cost an element each. Beyond this many, text is shown plain. */
const maxSpans = 4000;
const names = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];
/** Every escape sequence but those that set a style. */
const notStyle =
  /\x1b(\][^\x07\x1b\n]*(\x07|\x1b\\)?|\[(?![\d;]*m)[0-?]*[ -/]*[@-~]|[ -/]+[0-~]|[0-Z\\^-~])|[\x00-\x08\x0e\x0f]/g;

/** Leaves only the last state of each line that was rewritten with a carriage return. */
export function settle(text: string): string {
  if (!text.includes("\r")) return text;
  return text
    .split("\n")
    .map((line) => line.split("\r").findLast(Boolean) ?? "")
    .join("\n");
}

function colour(name: string | null, exact: string | null): string | undefined {
  if (!name) return undefined;
  if (name === "ansi-truecolor") return `rgb(${exact ?? ""})`;
  const index = Number(/^ansi-palette-(\d+)$/.exec(name)?.[1]);
  if (Number.isNaN(index)) return `var(--ansi-${names.indexOf(name.replace(/.*-/, "")) + (name.includes("bright") ? 8 : 0)})`;
  const level = (step: number) => (step % 6 === 0 ? 0 : 55 + 40 * (step % 6));
  const levels = [36, 6, 1].map((unit) => (index >= 232 ? 8 + 10 * (index - 232) : level(Math.floor((index - 16) / unit))));
  return `rgb(${levels.join()})`;
}

/** Text with a terminal's colours. It only ever makes text nodes and spans. */
export function Ansi({ text }: { text: string }) {
  const styled = settle(text).replace(notStyle, "");
  if (!styled.includes("\x1b")) return <>{styled}</>;
  const parts = Anser.ansiToJson(styled, { use_classes: true, remove_empty: true });
  if (parts.length > maxSpans) return <>{parts.map((part) => part.content).join("")}</>;
  return (
    <>
      {parts.map((part) => (
        <span
          class={part.decorations.map((decoration) => `ansi-${decoration}`).join(" ")}
          style={{ color: colour(part.fg, part.fg_truecolor), backgroundColor: colour(part.bg, part.bg_truecolor) }}
        >
          {part.content}
        </span>
      ))}
    </>
  );
}
