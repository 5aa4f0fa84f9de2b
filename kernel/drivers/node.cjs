// The JavaScript driver. Cells run on the main thread, through the inspector, whose REPL mode allows
// top-level await and redeclaring a name. A second thread owns the control socket.
"use strict";
const inspector = require("node:inspector");
const { createRequire } = require("node:module");
const path = require("node:path");
const util = require("node:util");
const { Worker } = require("node:worker_threads");
const { endOverride, override, setVariables } = require("./node-environment.cjs");
const { removeTypes, rewriteImports, unfinished } = require("./node-syntax.cjs");

/** @typedef {{op: string, code?: string, cursor?: number, count?: number, typescript?: boolean, value_data?: boolean, env?: Record<string, string | null>}} Request */
/** @typedef {Record<string, unknown>} Outcome */

const MAX_TEXT = 100_000;
const MAX_DISPLAY = 4 << 20;
const session = new inspector.Session();
const relay = new Worker(path.join(__dirname, "node-relay.cjs"));
const scope = /** @type {Record<string | symbol, unknown>} */ (globalThis);
/** @type {{timers: Set<NodeJS.Timeout>} | null} */
let current = null;

const post = /** @type {(method: string, params: object) => Promise<any>} */ (util.promisify(session.post.bind(session)));

/** @param {Outcome} message */
const send = (message) => relay.postMessage({ line: JSON.stringify(message), last: message.type === "done" });

/** @param {string} text */
function shorten(text) {
  if (text.length <= MAX_TEXT) return text;
  const head = MAX_TEXT / 2;
  const tail = -MAX_TEXT / 4;
  return `${text.slice(0, head)}\n[... ${Buffer.byteLength(text.slice(head, tail))} bytes cut ...]\n${text.slice(tail)}`;
}

/**
 * Turns an inspector's remote object into the value itself. The value is wrapped in an array, so that a promise is not awaited.
 * @param {inspector.Runtime.RemoteObject} remote
 * @returns {Promise<[unknown]>}
 */
async function box({ objectId, value, unserializableValue }) {
  const holder = await post("Runtime.evaluate", { expression: "globalThis", objectGroup: "cell" });
  await post("Runtime.callFunctionOn", {
    objectId: holder.result.objectId,
    functionDeclaration: "function (value) { this.__sandhub = [value] }",
    arguments: [{ objectId, value, unserializableValue }],
  });
  const boxed = /** @type {[unknown]} */ (scope.__sandhub);
  delete scope.__sandhub;
  return boxed;
}

/**
 * @param {unknown} error
 * @param {string} cell
 * @param {number} reported the line that the inspector gives
 */
function describe(error, cell, reported) {
  if (!util.types.isNativeError(error)) {
    const text = shorten(util.inspect(error));
    return { name: "Error", message: text, traceback: `Uncaught ${text}`, line: reported };
  }
  const lines = String(error.stack).split("\n");
  const own = lines.filter((line) => !/^\s+at /.test(line) || !(line.includes(__dirname) || /node:(in|events)/.test(line)));
  const place = new RegExp(`${cell}:(\\d+)`).exec(own.join("\n"));
  const line = place ? Number(place[1]) : reported;
  const redeclared = error.name === "SyntaxError" && /has already been declared/.test(error.message);
  const message = shorten(String(error.message)) + (redeclared ? "; a later cell can declare it again only with the same keyword" : "");
  return { name: String(error.name), message, traceback: shorten(own.join("\n")), line };
}

/** @type {Record<string, (request: Required<Request>) => Promise<Outcome>>} */
const handlers = {
  async run({ code, count, typescript, value_data }) {
    const cell = `cell-${count}`;
    const expression = `${rewriteImports(typescript ? removeTypes(code) : code)}\n//# sourceURL=${cell}`;
    const ran = await post("Runtime.evaluate", { expression, replMode: true, awaitPromise: true, objectGroup: "cell" });
    let [value] = await box(ran.result);
    if (ran.exceptionDetails) return { status: "error", error: describe(value, cell, ran.exceptionDetails.lineNumber + 1) };
    try {
      if (util.types.isPromise(value)) value = await value;
    } catch (error) {
      return { status: "error", error: describe(error, cell, 0) };
    }
    if (value_data && value !== undefined) showWhole(value);
    return { status: "ok", value: value === undefined ? undefined : shorten(util.inspect(value)) };
  },

  async variables() {
    const variables = [];
    const own = (await names()).filter((name) => !predefined.has(name));
    for (const name of own.slice(0, 2000)) {
      const [value] = await lookUp(name);
      const type = typeof value === "object" ? (value?.constructor?.name ?? "null") : typeof value;
      const summary = util.inspect(value, { depth: 0, maxArrayLength: 6, breakLength: Infinity }).slice(0, 200);
      variables.push({ name, type, summary });
    }
    return { answer: { variables, truncated: own.length > 2000 } };
  },

  async complete({ code, cursor }) {
    const before = [...code].slice(0, cursor).join("").slice(-500);
    const [, owner, stem = ""] = /(?:([\p{L}\d_$.]+)\.)?([\p{L}\d_$]*)$/u.exec(before) ?? [];
    const found = owner ? [] : await names();
    for (let [value] = owner ? await lookUp(owner) : []; value != null; value = Object.getPrototypeOf(value)) {
      const indexed = typeof value === "string" || ArrayBuffer.isView(value) || (Array.isArray(value) && value.length > 0);
      if (!indexed) found.push(...Object.getOwnPropertyNames(value).filter((name) => name.startsWith(stem)).slice(0, 10_000));
    }
    const matches = [...new Set(found)].filter((name) => name.startsWith(stem)).sort();
    const truncated = matches.length > 2000;
    return { answer: { matches: matches.slice(0, 2000), start: cursor - [...stem].length, end: cursor, truncated } };
  },

  async inspect({ code, cursor }) {
    const characters = [...code];
    const before = /[\p{L}\d_$.]*$/u.exec(characters.slice(0, cursor).join("").slice(-500));
    const after = /^[\p{L}\d_$]*/u.exec(characters.slice(cursor).join(""));
    const [value] = await lookUp(`${before?.[0]}${after?.[0]}`);
    const text = typeof value === "function" ? String(value) : value === undefined ? "" : util.inspect(value);
    return { answer: { text: shorten(text) } };
  },

  async unfinished({ code }) {
    return { answer: unfinished(code) };
  },
};

/** @param {unknown} value that of the cell */
function showWhole(value) {
  const breakLength = typeof value === "string" ? Infinity : 128;
  const data = { "text/plain": util.inspect(value, { maxStringLength: Infinity, breakLength }) };
  if (Buffer.byteLength(JSON.stringify(data)) > MAX_DISPLAY) console.error("The value is cut: it is above 4 MiB. Save it to a file.");
  else send({ type: "display", data, metadata: {}, is_value: true });
}

/** @returns {Promise<string[]>} */
async function names() {
  const lexical = await post("Runtime.globalLexicalScopeNames", {});
  return [...new Set([...lexical.names, ...Object.getOwnPropertyNames(globalThis)])].sort();
}

/** @param {string} expression a name, or names joined by dots */
async function lookUp(expression) {
  const found = await post("Runtime.evaluate", { expression, silent: true, objectGroup: "cell" });
  return found.exceptionDetails ? [] : box(found.result);
}

/** @param {Outcome} outcome */
function finish(outcome) {
  current = null;
  session.post("Runtime.releaseObjectGroup", { objectGroup: "cell" });
  send({ type: "done", ...outcome });
}

/** @param {Request} request */
async function handle(request) {
  if (request.op === "interrupt") {
    // A cell that awaits cannot be stopped, only abandoned. Clearing its timers usually keeps it from resuming.
    current?.timers.forEach(clearTimeout);
    if (current) finish({ status: "interrupted" });
    return;
  }
  if (request.op === "environment") return setVariables(request.env ?? {});
  if (request.op === "override") return override(request.env ?? {});
  if (request.op === "end_override") return endOverride();
  const thisRequest = { timers: new Set() };
  current = thisRequest;
  try {
    const outcome = await handlers[request.op]?.({ code: "", cursor: 0, count: 0, typescript: false, value_data: false, env: {}, ...request });
    if (current === thisRequest) finish(outcome ?? {});
  } catch (error) {
    const stopped = /terminated/.test(String(error));
    if (current === thisRequest && !stopped) finish({ status: "error", error: describe(error, "cell", 0) });
  }
}

/**
 * Shows rich output: display({"text/html": "<b>hi</b>"}), or any other value as text.
 * @param {unknown} value
 */
function display(value) {
  const entries = value && typeof value === "object" ? Object.entries(value) : [];
  const rich = entries.length > 0 && entries.every(([mime]) => /^\w+\/[\w.+-]+$/.test(mime));
  const forms = entries.map(([mime, form]) => [mime, form instanceof Uint8Array ? Buffer.from(form).toString("base64") : form]);
  const data = rich ? Object.fromEntries(forms) : { "text/plain": shorten(util.inspect(value)) };
  if (Buffer.byteLength(JSON.stringify(data)) > MAX_DISPLAY) throw new RangeError("the output is above 4 MiB; save it to a file");
  send({ type: "display", data, metadata: {} });
}

// A fake module in the working directory makes require and import resolve names from there.
const anchor = new (require("node:module").Module)("cell");
const anchorPath = path.join(process.cwd(), "cell.cjs");
Object.assign(anchor, { filename: anchorPath });
/** @type {any} */ (anchor)._compile("module.exports = (name, options) => import(name, options)", anchorPath);
Object.assign(globalThis, {
  require: createRequire(anchorPath),
  $mport: anchor.exports,
  display,
  setTimeout: new Proxy(setTimeout, {
    apply(target, self, args) {
      const timer = Reflect.apply(target, self, args);
      if (current && current.timers.size < 10_000) current.timers.add(timer);
      return timer;
    },
  }),
});
const predefined = new Set(Object.getOwnPropertyNames(globalThis));

for (const stream of [process.stdout, process.stderr]) /** @type {any} */ (stream)._handle?.setBlocking(true);
process.on("uncaughtException", (error) => console.error("Uncaught", error));
process.on("unhandledRejection", (error) => console.error("Unhandled rejection:", error));
process.on("SIGINT", () => {}); // it is meant for the cell's children
session.connect();
relay.on("message", handle);
relay.on("exit", () => process.exit(0));
send({ type: "ready" });
