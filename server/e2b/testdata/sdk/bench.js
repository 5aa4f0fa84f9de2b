// Prints the times of a new sandbox and its first command, in nanoseconds, through E2B's SDK and through sandhub's library in turn.
import assert from "node:assert/strict";
import { Sandbox } from "e2b";
import { Hub } from "../../../client/typescript/dist/index.js";

const hub = await Hub.connect();

async function sdk() {
  const box = await Sandbox.create();
  return [await box.commands.run("echo 1"), () => box.kill()];
}

async function library() {
  const box = await hub.createWorkspace();
  return [await box.exec("echo 1"), () => box.delete()];
}

const times = new Map([sdk, library].map((contender) => [contender, []]));
for (let round = 0; round < 110; round++) {
  for (const [contender, taken] of times) {
    const began = process.hrtime.bigint();
    const [ran, remove] = await contender();
    if (round >= 10) taken.push(Number(process.hrtime.bigint() - began));
    assert.equal(ran.stdout, "1\n");
    await remove();
  }
}
console.log(JSON.stringify([...times.values()]));
await hub.close();
