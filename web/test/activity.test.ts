import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { button, eventually, hub, scenario, shows, useSystemPython } from "./console";
import { token } from "./hub";

const rowOf = (page: Page, text: string) =>
  page.getByRole("list", { name: "Calls" }).getByRole("listitem").filter({ hasText: text });

scenario("another client's job appears with its output, and is stopped", async (scene) => {
  const page = await scene.open({ view: "activity" });
  await page.getByText("No job or cell has run here yet").waitFor();
  const job = scene.call("exec", { cmd: "echo step-$((1+1)); sleep 600" });
  const row = rowOf(page, "sleep 600");
  await shows(row.getByRole("log"), "step-2");
  await shows(row, "running");
  await row.getByRole("button", { name: /^Stop j/ }).click();
  assert.equal((await job).signal, "TERM");
  await shows(row, "exit 143");
  assert.equal(await row.getByRole("button", { name: /^Stop/ }).count(), 0);
});

scenario("a history that was read just before a job began does not hide its output", async (scene) => {
  const page = await scene.blank();
  const held: (() => void)[] = [];
  await page.routeWebSocket(/\/v1\/ws/, (socket) => {
    const server = socket.connectToServer();
    socket.onMessage((message) => {
      if (message.includes('"history"')) held.push(() => server.send(message));
      else server.send(message);
    });
    // While its sandbox starts, a call is in the history, but has no process yet.
    server.onMessage((message) => {
      socket.send(message.includes('"calls":') ? String(message).replace(/"process":"j2",?/, "") : message);
    });
  });
  await scene.call("exec", { cmd: "echo earlier" });
  await page.goto(`${hub.url}/#token=${token}&workspace=${scene.workspace}&view=activity`);
  const job = scene.call("exec", { cmd: "echo step-$((1+1)); sleep 600" });
  const row = rowOf(page, "sleep 600");
  await shows(row.getByRole("log"), "step-2");
  await eventually(() => assert.equal(held.length, 1));
  held[0]?.();
  await rowOf(page, "echo earlier").waitFor();
  await shows(row.getByRole("log"), "step-2");
  await button(row, "Stop j2").click();
  assert.equal((await job).signal, "TERM");
});

scenario("a cell that began before the page opened shows its code, and is stopped", async (scene) => {
  await scene.call("exec", { cmd: "mkfifo began" });
  const cell = scene.call("kernel_run", { code: "import time\nopen('began', 'w').close()\nprint(6 * 7)\ntime.sleep(600)" });
  await scene.call("exec", { cmd: "cat began" });
  const row = rowOf(await scene.open({ view: "activity" }), "kernel_run");
  await shows(row, "time.sleep(600)");
  await shows(row.getByRole("log"), "42");
  await row.getByRole("button", { name: /^Stop c/ }).click();
  assert.equal((await cell).status, "interrupted");
  await shows(row, "interrupted");
});

scenario("output that someone reads stays when its cell ends, and the traceback follows it", async (scene) => {
  await scene.call("exec", { cmd: "mkfifo gate" });
  const page = await scene.open({ view: "activity" });
  const cell = scene.call("kernel_run", { code: "print(6 * 7, flush=True)\nopen('gate').read()\n1 / 0" });
  const row = rowOf(page, "kernel_run");
  const log = row.getByRole("log", { name: /^Output of/ });
  await shows(log, "42");
  await log.click();
  await scene.call("exec", { cmd: ": > gate" });
  await cell;
  const rest = row.getByRole("log", { name: "Answer" });
  await shows(rest, "ZeroDivisionError");
  assert.equal(await log.count(), 1);
  assert.doesNotMatch(await rest.innerText(), /^42$/m);
});

scenario("cut output offers its middle, and is then whole", async (scene) => {
  await scene.call("exec", { cmd: "seq -f 'é%g' 30000", tail: 1 });
  const page = await scene.open({ view: "activity" });
  await rowOf(page, "seq").getByRole("button").click();
  await button(page, "Look for what was cut").click();
  const log = page.getByRole("log", { name: /^Output of/ });
  await shows(log, "é30000");
  assert.doesNotMatch(await log.innerText(), /é15000\n/);
  await log.getByRole("button", { name: /^Show more of/ }).click();
  await log.getByRole("button", { name: /^Show the/ }).click();
  const whole = Array.from({ length: 30000 }, (_, i) => `é${i + 1}\n`).join("");
  await eventually(async () => assert.ok((await log.textContent()) === whole));
});

scenario("earlier calls come from the history, a page at a time, without the reads", async (scene) => {
  await scene.call("exec", { cmd: "echo oldest" });
  for (let i = 0; i < 110; i++) await scene.call("write", { path: `file-${i}`, content: "" });
  await scene.call("grep", { pattern: "needle" });
  const page = await scene.open({ view: "activity" });
  await rowOf(page, "file-109").waitFor();
  assert.deepEqual([await rowOf(page, "oldest").count(), await rowOf(page, "needle").count()], [0, 0]);
  await button(page, "Earlier calls").click();
  await rowOf(page, "oldest").waitFor();
  assert.equal(await rowOf(page, "file-").count(), 110);
  await page.getByRole("switch", { name: "Reads and keystrokes" }).check();
  await page.getByRole("searchbox", { name: "Search the calls" }).fill("needle");
  await eventually(async () => assert.match((await rowOf(page, "").allInnerTexts()).join("|"), /^[^|]*grep[^|]*$/));
});

scenario("a job that a crash of the hub cut off is no success", async (scene) => {
  const row = rowOf(await scene.open({ view: "activity" }), "sleep 600");
  const job = assert.rejects(scene.call("exec", { cmd: "sleep 600" }));
  await shows(row, "running");
  await hub.stop("SIGKILL");
  await job;
  await hub.start();
  await shows(row, "unavailable");
});

scenario("plots, values, tracebacks, diffs and refusals are shown, also after a restart", async (scene) => {
  await useSystemPython(scene);
  await scene.call("write", { path: "a.txt", content: "one\n" });
  await scene.call("edit", { files: [{ path: "a.txt", edits: [{ old: "one", new: "two" }] }] });
  await scene.call("kernel_run", { code: "import matplotlib.pyplot as plt\nplt.plot([1, 2]); 6 * 7" });
  await scene.call("kernel_run", { code: "1 / 0" });
  await scene.call("exec", { cmd: ["echo", "it's $HOME"] });
  await assert.rejects(scene.call("remove", { path: "../outside" }));
  await hub.stop();
  await hub.start();
  const page = await scene.open({ view: "activity" });
  async function unfold(text: string) {
    await rowOf(page, text).locator(".summary").click();
    return rowOf(page, text).locator(".detail");
  }
  await shows((await unfold("edit")).locator("ins"), "two");
  const plot = await unfold("matplotlib");
  await shows(plot, /^42$/m);
  await plot.getByRole("img").waitFor();
  await shows(await unfold("1 / 0"), "ZeroDivisionError");
  await shows(await unfold("$HOME"), "echo 'it'\\''s $HOME'");
  await shows((await unfold("../outside")).locator(".problem"), "outside");
  await page.getByRole("switch", { name: "Only failures" }).check();
  await eventually(async () => assert.deepEqual(await page.locator(".call .tool").allInnerTexts(), ["remove", "kernel_run"]));
});

scenario("running calls are on top, and no row moves under the pointer", async (scene) => {
  const first = scene.call("exec", { cmd: "sleep 601" });
  const page = await scene.open({ view: "activity" });
  const stop = rowOf(page, "sleep 601").getByRole("button", { name: /^Stop/ });
  await stop.waitFor();
  await scene.call("write", { path: "newer", content: "" });
  await rowOf(page, "newer").waitFor();
  await shows(rowOf(page, "").first(), "sleep 601");
  await stop.hover();
  const second = scene.call("exec", { cmd: "seq 50; sleep 602" });
  await shows(page.locator(".count.activity"), "2");
  await page.mouse.down();
  await page.mouse.up();
  assert.equal((await first).signal, "TERM");
  await shows(rowOf(page, "").first(), /sleep 601[^]*exit 143/);
  await page.mouse.move(0, 0);
  await shows(rowOf(page, "").first(), /sleep 602[^]*running/);
  await rowOf(page, "sleep 602").getByRole("button", { name: /^Stop/ }).click();
  await second;
});
