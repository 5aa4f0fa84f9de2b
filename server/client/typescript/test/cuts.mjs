// This library's side of TestAHundredCutsLoseAndRepeatNothing.
import { createInterface } from "node:readline";
import { Hub } from "sandhub";

const hub = await Hub.connect();
const box = await hub.workspace();
const echo = box.process("p1");
const printed = { stdout: "", stderr: "" };
const attached = echo.follow({ onStdout: (text) => (printed.stdout += text), onStderr: (text) => (printed.stderr += text) });
console.log();
for await (const line of createInterface(process.stdin)) {
  await echo.write(`${line}\n`);
  await box.exec("tee -a calls", { stdin: `${line}\n`, onStdout: (text) => process.stdout.write(text) });
}
await echo.closeStdin();
await attached;
console.log(JSON.stringify(printed));
await hub.close();
