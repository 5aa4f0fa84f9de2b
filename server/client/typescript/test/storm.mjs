// This library's side of TestAStormOfFaults: it runs each line, and prints what came of that.
import { createInterface } from "node:readline";
import { Hub, SandhubError } from "sandhub";

const hub = await Hub.connect();
const box = await hub.workspace();
console.log("{}");
for await (const line of createInterface(process.stdin)) {
  let streamed = "";
  try {
    const { stdout } = await box.exec(line, { onStdout: (text) => (streamed += text) });
    console.log(JSON.stringify({ result: stdout, streamed }));
  } catch (error) {
    if (!(error instanceof SandhubError)) throw error;
    console.log(JSON.stringify({ error: error.code, streamed }));
  }
}
await hub.close();
