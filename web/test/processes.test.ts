import assert from "node:assert/strict";
import { button, eventually, scenario, shows } from "./console";

scenario("a process is started, followed, written to and killed", async (scene) => {
  const page = await scene.open({ view: "processes" });
  await page.getByText("No process is running").waitFor();
  await page.getByRole("textbox", { name: "Command" }).fill('while read -r line; do echo "got $line"; done');
  await button(page, "Start").click();
  await page.getByRole("textbox", { name: "Standard input" }).fill("a line");
  await page.keyboard.press("Enter");
  await shows(page.getByRole("log"), "got a line");
  await button(page, "Kill").click();
  await shows(page.getByRole("list", { name: "Processes" }), "killed by TERM");
  assert.equal((await scene.call("process_list", {})).processes[0]?.running, false);
});

scenario("a port is a link that reaches its server", async (scene) => {
  await scene.call("write", { path: "index.html", content: "<h1>served from the sandbox</h1>" });
  const page = await scene.open({ view: "processes" });
  await scene.call("exec", { cmd: "python3 -m http.server --bind 127.0.0.1 8123", detach: true });
  const link = page.getByRole("link", { name: "8123" });
  const [opened] = await Promise.all([page.context().waitForEvent("page"), link.click()]);
  await opened.getByRole("heading", { name: "served from the sandbox" }).waitFor();
  assert.equal(await opened.evaluate(() => window.opener === null), true);
  await scene.call("process_kill", { id: "p1" });
  await eventually(async () => assert.equal(await link.count(), 0));
});

scenario("a server that a job has left in the background gets its link", async (scene) => {
  const page = await scene.open({ view: "processes" });
  await page.getByText("No process is running").waitFor();
  await eventually(async () => assert.ok((await scene.call("history", { tool: "port_list" })).calls.length));
  await scene.call("exec", { cmd: "python3 -m http.server --bind 127.0.0.1 8124 >/dev/null 2>&1 &" });
  await page.getByRole("link", { name: "8124" }).waitFor();
});
