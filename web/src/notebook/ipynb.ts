// Jupyter's file format, version 4. Whatever a file holds beyond what is edited is written back as it was read.
import { randomId } from "../format";

export type Json = Record<string, unknown>;
/** The format lets text be a string, or a list of its lines. */
type Lines = string | string[];

export interface StoredCell extends Json {
  cell_type: string;
  source?: Lines;
  outputs?: Json[];
}

export interface StoredNotebook extends Json {
  cells: StoredCell[];
}

/** How a file's text is laid out, so that a save makes a small diff. */
export interface Layout {
  indent: string;
  newline: string;
  ending: string;
}

export const jupyterLayout: Layout = { indent: " ", newline: "\n", ending: "\n" };

export const isObject = (value: unknown): value is Json => typeof value === "object" && value !== null && !Array.isArray(value);
const isLines = (value: unknown): value is Lines =>
  typeof value === "string" || (Array.isArray(value) && value.every((line) => typeof line === "string"));

export const joinLines = (text: unknown): string => (isLines(text) ? [text].flat().join("") : "");
export const splitLines = (text: string): string[] => text.match(/[^\n]*\n|[^\n]+/g) ?? [];

// JavaScript would turn 1.0 into 1, round a long integer, refuse Python's NaN, and move keys such as "2"
// to the front. Each is held as a string that starts with a mark which no file can guess.
const mark = `\ue000${randomId()}`;
const markedNumber = new RegExp(`"${mark}#([^"]+)"`, "g");

/** Where the string that opens at start ends. A regular expression runs out of stack on a long one. */
function endOfString(text: string, start: number): number {
  for (let quote = text.indexOf('"', start + 1); quote >= 0; quote = text.indexOf('"', quote + 1)) {
    let slashes = 0;
    while (text[quote - 1 - slashes] === "\\") slashes++;
    if (slashes % 2 === 0) return quote + 1;
  }
  return text.length;
}

/** Rewrites the numbers and the strings of JSON text. */
function mapTokens(text: string, change: (token: string, end: number) => string): string {
  const tokens = /"|-?(?:(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|Infinity)|NaN/g;
  let [result, done] = ["", 0];
  for (let found; (found = tokens.exec(text));) {
    const end = found[0] === '"' ? endOfString(text, found.index) : tokens.lastIndex;
    result += text.slice(done, found.index) + change(text.slice(found.index, end), end);
    done = tokens.lastIndex = end;
  }
  return result + text.slice(done);
}

function parse(text: string): unknown {
  const colon = /\s*:/y;
  const marked = mapTokens(text, (token, end) => {
    colon.lastIndex = end;
    if (colon.test(text)) return /^"\d+"$/.test(token) ? `"${mark}${token.slice(1)}` : token;
    return token.startsWith('"') || JSON.stringify(Number(token)) === token ? token : `"${mark}#${token}"`;
  });
  try {
    return JSON.parse(marked);
  } catch {
    // The same text without marks, so that the error's position is the file's own.
    return JSON.parse(mapTokens(text, (token) => (/^-?[IN]/.test(token) ? "0".padEnd(token.length) : token)));
  }
}

/** JSON.stringify for anything that came from a notebook. */
export function stringify(value: unknown, indent: string): string {
  return JSON.stringify(value, null, indent).replace(markedNumber, "$1").replaceAll(mark, "");
}

/** Throws an error that names the fault, for what is not a notebook. */
export function readNotebook(content: Uint8Array): { notebook: StoredNotebook; layout: Layout } {
  let text: string;
  let value: unknown;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(content);
  } catch {
    throw new Error("It is not UTF-8, as a notebook must be. Save it again as UTF-8.");
  }
  if (text.trim() === "") return { notebook: newNotebook(), layout: jupyterLayout };
  try {
    value = parse(text);
  } catch (cause) {
    const conflict = /^<{7} /m.test(text) ? " It holds the markers of a merge conflict." : "";
    throw new Error(`It is not valid JSON: ${(cause as Error).message}.${conflict} Mend it as text in Files.`, { cause });
  }
  if (!isObject(value) || typeof value.nbformat !== "number")
    throw new Error('It is JSON, but no notebook: it needs an "nbformat" that is a whole number, such as 4.');
  if (value.nbformat !== 4) {
    throw new Error(
      `It has format ${value.nbformat}, and the console reads format 4. Convert it with: jupyter nbconvert --to notebook`,
    );
  }
  if (!Array.isArray(value.cells)) throw new Error('It has no list of "cells". Mend it as text in Files.');
  value.cells.forEach((cell: unknown, i) => {
    const fault = faultOf(cell);
    if (fault) throw new Error(`Cell ${i + 1} ${fault}. Mend it as text in Files.`);
  });
  const layout = {
    indent: /^\s*\{\r?\n([ \t]+)/.exec(text)?.[1] ?? "",
    newline: text.includes("\r\n") ? "\r\n" : "\n",
    ending: text.slice(text.trimEnd().length),
  };
  return { notebook: value as StoredNotebook, layout };
}

function faultOf(cell: unknown): string | undefined {
  if (!isObject(cell) || typeof cell.cell_type !== "string") return 'has no "cell_type"';
  if (cell.source !== undefined && !isLines(cell.source)) return 'has a "source" that is not text';
  if (cell.outputs !== undefined && !(Array.isArray(cell.outputs) && cell.outputs.every(isObject)))
    return 'has "outputs" that are not a list of objects';
  return undefined;
}

export function writeNotebook(notebook: StoredNotebook, { indent, newline, ending }: Layout): string {
  return stringify(notebook, indent).replaceAll("\n", newline) + ending;
}

export function kernelspec(language: string): Json {
  if (language === "python") return { display_name: "Python 3", language, name: "python3" };
  return { display_name: language, language, name: language };
}

export function newNotebook(): StoredNotebook {
  return { cells: [], metadata: { kernelspec: kernelspec("python") }, nbformat: 4, nbformat_minor: 5 };
}

/** Cells have ids from format 4.5, and must not before it. */
export function newCell(notebook: StoredNotebook): StoredCell {
  const id = Number(notebook.nbformat_minor) >= 5 ? { id: randomId() } : {};
  return { cell_type: "code", execution_count: null, ...id, metadata: {}, outputs: [], source: [] };
}

/** The hub's name for the language that a notebook asks for. */
export function languageOf(notebook: StoredNotebook): string {
  const metadata = isObject(notebook.metadata) ? notebook.metadata : {};
  const { name, language } = isObject(metadata.kernelspec) ? metadata.kernelspec : {};
  const builtIn = ["python", "javascript", "bash"].find((known) =>
    joinLines(language ?? name)
      .toLowerCase()
      .startsWith(known),
  );
  return builtIn ?? (joinLines(name) || "python");
}
