// The one modal question at a time: a confirmation, a name, or a short form.
import { signal, useSignal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { messageOf } from "../hub/connection";
import { Button } from "./controls";

interface Question {
  title: string;
  detail?: string;
  field?: { label: string; value?: string; optional?: boolean };
  /** What follows the field. run gets the values of its named controls. */
  more?: ComponentChildren;
  action: string;
  danger?: boolean;
  /** If it fails, the dialog shows why, and keeps what was typed. */
  run: (text: string, valueOf: (name: string) => string, closed: AbortSignal) => unknown;
}

const question = signal<Question | undefined>(undefined);

export function ask(asked: Question): void {
  question.value = asked;
}

export function Dialogs() {
  return question.value ? <Dialog key={question.value} asked={question.value} /> : null;
}

function Dialog({ asked }: { asked: Question }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const text = useSignal(asked.field?.value ?? "");
  const problem = useSignal("");
  const working = useSignal(false);
  const life = useRef(new AbortController()).current;
  useLayoutEffect(() => {
    dialog.current?.showModal();
    const input = asked.field && dialog.current?.querySelector("input");
    input?.setSelectionRange(input.value.lastIndexOf("/") + 1, input.value.replace(/(?<=[^/])\.\w+$/, "").length);
    return () => life.abort();
  }, []);

  async function submit(form: HTMLFormElement) {
    const values = new FormData(form);
    const valueOf = (name: string) => (values.get(name) as string | null) ?? "";
    problem.value = "";
    working.value = true;
    try {
      await asked.run(text.value.trim(), valueOf, life.signal);
      dialog.current?.close();
    } catch (error) {
      problem.value = messageOf(error);
    }
    working.value = false;
  }

  return (
    <dialog ref={dialog} aria-labelledby="question" onClose={() => question.peek() === asked && (question.value = undefined)}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          void submit(event.currentTarget);
        }}
      >
        <h2 id="question">{asked.title}</h2>
        {asked.detail && <p>{asked.detail}</p>}
        {asked.field && (
          <label class="field">
            {asked.field.label}
            <input
              required={!asked.field.optional}
              spellcheck={false}
              autocomplete="off"
              value={text}
              onInput={(event) => (text.value = event.currentTarget.value)}
            />
          </label>
        )}
        {asked.more}
        {problem.value && (
          <p class="problem" role="alert">
            {problem}
          </p>
        )}
        <footer>
          <Button look="outline" onClick={() => dialog.current?.close()}>
            Cancel
          </Button>
          <Button look={asked.danger ? "danger" : "primary"} disabled={working.value}>
            {asked.action}
          </Button>
        </footer>
      </form>
    </dialog>
  );
}
