// The JavaScript driver's second thread. It owns the control socket, so it receives an interrupt
// while the main thread is busy, and can terminate a loop there.
"use strict";
const inspector = require("node:inspector");
const net = require("node:net");
const readline = require("node:readline");
const { parentPort } = require("node:worker_threads");

const TERMINATE_AFTER_MS = 200;
const control = new net.Socket({ fd: 3 });
const session = new inspector.Session();
let connected = false;
let busy = false;
/** @type {NodeJS.Timeout | undefined} */
let terminateTimer;

function terminateCell() {
  if (!connected) session.connectToMainThread();
  connected = true;
  session.post("Runtime.terminateExecution", () => {
    if (busy && terminateTimer) parentPort?.postMessage({ op: "interrupt" });
  });
}

parentPort?.on("message", (/** @type {{line: string, last: boolean}} */ { line, last }) => {
  if (last) {
    // A cell that was waiting for a child fails when the signal ends the child.
    if (terminateTimer) line = line.replace('"status":"error"', '"status":"interrupted"');
    clearInterval(terminateTimer);
    busy = false;
    terminateTimer = undefined;
    if (connected) session.disconnect();
    connected = false;
  }
  control.write(line + "\n");
});

readline.createInterface({ input: control }).on("line", (line) => {
  const request = JSON.parse(line);
  if (request.op === "interrupt") {
    if (!busy) return;
    terminateTimer ??= setInterval(terminateCell, TERMINATE_AFTER_MS);
  } else if (!["environment", "override", "end_override"].includes(request.op)) {
    busy = true;
  }
  parentPort?.postMessage(request);
});
control.on("close", () => process.exit(0));
