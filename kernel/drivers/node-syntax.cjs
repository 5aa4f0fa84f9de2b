// Syntax analysis for the JavaScript driver. V8 is the only parser: a piece of text is code, and not
// a string or a comment, if replacing it with invalid syntax breaks the compilation.
"use strict";
const vm = require("node:vm");

/**
 * @param {string} source
 * @returns {Error | undefined}
 */
function syntaxError(source) {
  try {
    new vm.Script(source);
    return undefined;
  } catch (error) {
    return /** @type {Error} */ (error);
  }
}

/** @param {string} code */
const compiles = (code) => !syntaxError(`(async () => {${code}\n})`);

const DECLARATION =
  /(?<=^|;)[ \t]*import\s*(?:([\w$]+)\s*,?\s*)?(?:\*\s*as\s+([\w$]+)|(\{[^}]*\}))?\s*(?:from\s*)?("[^"\n]+"|'[^'\n]+')(?:[ \t]*(?:with|assert)\s*(\{[^}\n]*\}))?/gm;
const COMMENT = /\/\/.*|\/\*[^]*?\*\//g;

/**
 * Code run by the inspector cannot import, so each import becomes a call of $mport. Lines keep their numbers.
 * @param {string} code
 */
function rewriteImports(code) {
  if (!code.includes("import")) return code;
  if (!compiles(code)) {
    code = code.replace(DECLARATION, (whole, fallback, all, named, name, attributes) => {
      const from = attributes ? `${name}, {with: ${attributes}}` : name;
      const renamed = named?.replace(COMMENT, "").replace(/\s+as\s+/g, ": ");
      const patterns = [fallback && `{default: ${fallback}}`, all, renamed?.replace(/\s+/g, " ")];
      const bindings = patterns.filter(Boolean).map((pattern) => `${pattern} = await import(${from})`);
      return (bindings.length ? `const ${bindings.join(", ")}` : `await import(${from})`) + ";" + whole.replace(/[^\n]/g, "");
    });
  }
  return code.replace(/(?<![\w$.])import(?=\s*\()/g, (word, at) => {
    /** @param {string} text */
    const swapped = (text) => code.slice(0, at) + text + code.slice(at + word.length);
    return !compiles(swapped("@")) && compiles(swapped("[0]['x']")) ? "$mport" : word;
  });
}

/**
 * Returns whether code is valid so far, but incomplete.
 * @param {string} code
 */
function unfinished(code) {
  if (compiles(code)) return false;
  // The wrapper is left open, so the first error is at the very end unless the code has one of its own.
  const error = syntaxError(`async () => {${code}\n`);
  const line = Number(/:(\d+)\n/.exec(String(error?.stack))?.[1]);
  const message = String(error?.message);
  if (/end of input|Unterminated template/.test(message) || line > code.split("\n").length) return true;
  return ["*/", ")", ")}", "})"].some((end) => compiles(`${code}\n${end}`));
}

/**
 * Returns TypeScript with spaces in place of its types.
 * @param {string} code
 * @returns {string}
 */
function removeTypes(code) {
  const strip = /** @type {any} */ (require("node:module")).stripTypeScriptTypes;
  if (!strip) throw new Error(`TypeScript needs Node 22.13 or later, and the sandbox has ${process.version}`);
  const warn = process.emitWarning;
  process.emitWarning = () => {}; // it says that the function is experimental
  try {
    return strip(code);
  } finally {
    process.emitWarning = warn;
  }
}

module.exports = { removeTypes, rewriteImports, unfinished };
