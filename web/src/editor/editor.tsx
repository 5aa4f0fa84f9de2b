import { closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { bracketMatching, indentOnInput, syntaxHighlighting } from "@codemirror/language";
import { Compartment, EditorState, Transaction, type ChangeSpec, type Extension } from "@codemirror/state";
import { EditorView, highlightSpecialChars, keymap } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";
import { diffLines } from "diff";
import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { readOnly } from "../hub/rights";
import { languageOf } from "./languages";

const looks = EditorView.theme({
  "&": { fontSize: "13px", color: "var(--text)" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.55" },
  ".cm-content": { padding: "8px 0", caretColor: "var(--text)" },
  ".cm-line": { padding: "0 12px" },
  ".cm-placeholder": { color: "var(--faint)" },
  ".cm-gutters": { border: "none", backgroundColor: "var(--page)", color: "var(--faint)", paddingLeft: "8px" },
  ".cm-activeLine": { backgroundColor: "var(--hover)" },
  ".cm-panels": { backgroundColor: "var(--panel)", color: "var(--text)", borderColor: "var(--line)" },
  ".cm-button, .cm-textfield": {
    background: "var(--page)",
    border: "1px solid var(--edge)",
    borderRadius: "4px",
    fontSize: "12px",
  },
  ".cm-panel [type=checkbox]": { height: "auto", verticalAlign: "middle" },
  ".cm-searchMatch, .cm-searchMatch-selected": { backgroundColor: "var(--selection)" },
  ".cm-tooltip": { border: "1px solid var(--edge)", borderRadius: "6px", backgroundColor: "var(--raised)", overflow: "hidden" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul": { fontFamily: "var(--mono)" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul > li": { padding: "3px 10px" },
  ".cm-tooltip-autocomplete ul li[aria-selected]": { background: "var(--selection)", color: "var(--text)" },
});

const common = [
  looks,
  EditorView.cspNonce.of(document.querySelector("script")?.nonce ?? ""),
  // A stray carriage return stays in the text, and is shown, rather than becoming a line's end.
  EditorState.lineSeparator.of("\n"),
  EditorView.clipboardInputFilter.of((text) => text.replaceAll("\r\n", "\n")),
  highlightSpecialChars(),
  history(),
  indentOnInput(),
  bracketMatching(),
  closeBrackets(),
  syntaxHighlighting(classHighlighter),
  keymap.of([...closeBracketsKeymap, ...defaultKeymap, ...historyKeymap, indentWithTab]),
];

/** Leaves the lines that are the same alone, so that the cursor and the scroll position stay with them. */
function changesBetween(before: string, after: string): ChangeSpec {
  const parts = diffLines(before, after, { timeout: 200 });
  if (!parts) return { from: 0, to: before.length, insert: after };
  const changes: ChangeSpec[] = [];
  let at = 0;
  for (const { added, removed, value } of parts) {
    if (added) changes.push({ from: at, insert: value });
    if (removed) changes.push({ from: at, to: at + value.length });
    if (!added) at += value.length;
  }
  return changes;
}

interface EditorProps {
  text: string;
  language: string;
  label: string;
  onChange: (text: string) => void;
  /** Read once. Its keys come before the common ones. */
  extensions: () => Extension;
  view?: RefObject<EditorView | null>;
}

export function Editor(props: EditorProps) {
  const host = useRef<HTMLDivElement>(null);
  const own = useRef<EditorView>(null);
  const view = props.view ?? own;
  const latest = useRef(props);
  const held = useRef(props.text);
  const settings = useRef(new Compartment()).current;
  const locked = readOnly.value;
  const settingsNow = () => [
    languageOf(props.language),
    EditorView.contentAttributes.of({ "aria-label": props.label }),
    EditorState.readOnly.of(locked),
  ];
  latest.current = props;

  useLayoutEffect(() => {
    const listener = EditorView.updateListener.of((update) => {
      if (update.docChanged && !update.transactions.some((change) => change.annotation(Transaction.remote))) {
        latest.current.onChange((held.current = update.state.doc.toString()));
      }
    });
    const extensions = [props.extensions(), common, settings.of(settingsNow()), listener];
    const editor = (view.current = new EditorView({ doc: props.text, extensions, parent: host.current ?? undefined }));
    return () => {
      view.current = null;
      editor.destroy();
    };
  }, []);
  useEffect(
    () => view.current?.dispatch({ effects: settings.reconfigure(settingsNow()) }),
    [props.language, props.label, locked],
  );
  useLayoutEffect(() => {
    const editor = view.current;
    if (!editor || props.text === held.current) return;
    const changes = editor.state.changes(changesBetween(held.current, props.text));
    editor.dispatch({
      changes,
      effects: editor.scrollSnapshot().map(changes),
      annotations: [Transaction.remote.of(true), Transaction.addToHistory.of(false)],
    });
    held.current = props.text;
  }, [props.text]);
  return <div ref={host} class="editor" />;
}
