// Prints the times of a cell, in nanoseconds, through the library and through a bare WebSocket in turn.
import assert from "node:assert/strict";
import { once } from "node:events";
import { Hub } from "sandhub";
import WebSocket from "ws";

const hub = await Hub.connect();
const box = await hub.workspace();
const socket = new WebSocket(`${hub.url}/v1/ws?token=${process.env.SANDHUB_TOKEN}`);
await once(socket, "open");

const library = async () => (await box.run("1+1")).value;
async function bare() {
  socket.send(JSON.stringify({ id: 1, tool: "kernel_run", arguments: { code: "1+1" } }));
  return JSON.parse(String(await once(socket, "message").then(([frame]) => frame))).result.value;
}

const times = new Map([library, bare].map((contender) => [contender, /** @type {number[]} */ ([])]));
for (let round = 0; round < 30; round++) {
  for (const [contender, taken] of times) {
    for (let i = 0; i < 100; i++) {
      const began = process.hrtime.bigint();
      assert.equal(await contender(), "2");
      if (round > 0) taken.push(Number(process.hrtime.bigint() - began));
    }
  }
}
console.log(JSON.stringify([...times.values()]));
socket.close();
await hub.close();
