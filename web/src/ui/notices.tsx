// Messages about something that the person asked for, and that failed.
import { signal } from "@preact/signals";
import { hasCode, messageOf } from "../hub/connection";
import { Button } from "./controls";

const notices = signal<string[]>([]);
const dismiss = (text: string) => (notices.value = notices.peek().filter((other) => other !== text));

export function report(problem: unknown): void {
  if (hasCode(problem, "cancelled")) return;
  const text = messageOf(problem);
  notices.value = [...dismiss(text).slice(-2), text];
  setTimeout(() => dismiss(text), 12_000);
}

/** Makes an event handler of work that can fail. */
export const attempt = (work: () => Promise<unknown>) => (): void => void work().catch(report);

export function Notices() {
  return (
    <div class="notices">
      {notices.value.map((text) => (
        <div key={text} class="notice" role="alert">
          <p>{text}</p>
          <Button icon="close" label="Dismiss" onClick={() => dismiss(text)} />
        </div>
      ))}
    </div>
  );
}
