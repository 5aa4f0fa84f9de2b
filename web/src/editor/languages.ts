import { javascript } from "@codemirror/lang-javascript";
import { python } from "@codemirror/lang-python";
import { indentUnit, StreamLanguage } from "@codemirror/language";
import { cpp } from "@codemirror/legacy-modes/mode/clike";
import { diff } from "@codemirror/legacy-modes/mode/diff";
import { go } from "@codemirror/legacy-modes/mode/go";
import { rust } from "@codemirror/legacy-modes/mode/rust";
import { shell } from "@codemirror/legacy-modes/mode/shell";
import { toml } from "@codemirror/legacy-modes/mode/toml";
import { html } from "@codemirror/legacy-modes/mode/xml";
import { yaml } from "@codemirror/legacy-modes/mode/yaml";
import type { Extension } from "@codemirror/state";

const languages: [names: string, make: () => Extension][] = [
  ["python py pyi", () => [python(), indentUnit.of("    ")]],
  ["javascript js mjs cjs jsx json ipynb", () => javascript({ jsx: true })],
  ["typescript ts tsx", () => javascript({ jsx: true, typescript: true })],
  ["bash sh", () => StreamLanguage.define(shell)],
  ["go", () => [StreamLanguage.define(go), indentUnit.of("\t")]],
  ["rust rs", () => [StreamLanguage.define(rust), indentUnit.of("    ")]],
  ["c h cc cpp hpp", () => StreamLanguage.define(cpp)],
  ["html xml svg", () => StreamLanguage.define(html)],
  ["yaml yml", () => StreamLanguage.define(yaml)],
  ["toml", () => StreamLanguage.define(toml)],
  ["diff patch", () => StreamLanguage.define(diff)],
  ["makefile mk", () => indentUnit.of("\t")],
];

/** Takes a language's name or a file's extension. What it does not know is plain text. */
export function languageOf(name: string): Extension {
  return languages.find(([names]) => names.split(" ").includes(name.toLowerCase()))?.[1]() ?? [];
}
