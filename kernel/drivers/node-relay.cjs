// The JavaScript driver's second thread. It holds the control socket, so it hears of an interrupt
// while the main thread is busy, and can break into a loop there.
"use strict";
const inspector = require("node:inspector");
const net = require("node:net");
const readline = require("node:readline");
const { parentPort } = require("node:worker_threads");

const PATIENCE_MS = 200;
const control = new net.Socket({ fd: 3 });
const session = new inspector.Session();
let connected = false;
let busy = false;
/** @type {NodeJS.Timeout | undefined} */
let insisting;

function insist() {
  if (!connected) session.connectToMainThread();
  connected = true;
  session.post("Runtime.terminateExecution", () => {
    if (busy && insisting) parentPort?.postMessage({ op: "interrupt" });
  });
}

parentPort?.on("message", (/** @type {{line: string, last: boolean}} */ { line, last }) => {
  if (last) {
    // A cell that was waiting for a child fails when the signal ends the child.
    if (insisting) line = line.replace('"status":"error"', '"status":"interrupted"');
    clearInterval(insisting);
    [busy, insisting] = [false, undefined];
    if (connected) session.disconnect();
    connected = false;
  }
  control.write(line + "\n");
});

readline.createInterface({ input: control }).on("line", (line) => {
  const request = JSON.parse(line);
  if (request.op !== "interrupt") busy = true;
  else if (busy) insisting ??= setInterval(insist, PATIENCE_MS);
  else return;
  parentPort?.postMessage(request);
});
control.on("close", () => process.exit(0));
