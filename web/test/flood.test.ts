// Nothing here is timed. The figures that it reports are those of docs/console.md.
import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { button, eventually, scenario, screenOf, shows, type Scene } from "./console";

const line = "0123456789".repeat(7);
const flood = `yes ${line} | head -c 100000000; echo; echo end-$((1+1))`;

/** Runs a flood, and checks that the page has kept only a small part of it. */
async function measure(scene: Scene, page: Page, run: () => Promise<void>) {
  const pauses = await page.evaluateHandle(() => {
    const seen = { longest: 0, last: performance.now() };
    const frame = () => {
      seen.longest = Math.max(seen.longest, performance.now() - seen.last);
      seen.last = performance.now();
      requestAnimationFrame(frame);
    };
    frame();
    return seen;
  });
  const began = performance.now();
  await run();
  const took = performance.now() - began;
  const { longest } = await pauses.jsonValue();
  await page.requestGC();
  const { usedSize } = await (await page.context().newCDPSession(page)).send("Runtime.getHeapUsage");
  scene.t.diagnostic(
    `${(took / 1000).toFixed(1)} s in all, at most ${longest.toFixed(0)} ms between frames, ${(usedSize / 1e6).toFixed(0)} MB of heap after`,
  );
  assert.ok(usedSize < 50e6, `${usedSize} bytes of heap`);
  assert.ok((await page.evaluate(() => document.body.textContent.length)) < 500_000);
}

scenario("100 MB in a terminal", async (scene) => {
  const page = await scene.open();
  await shows(screenOf(page), "$");
  await measure(scene, page, async () => {
    await page.keyboard.insertText(flood);
    await page.keyboard.press("Enter");
    await shows(screenOf(page), "end-2");
  });
});

scenario("Ctrl-C ends an endless flood, and the shell is back", async (scene) => {
  const page = await scene.open();
  await shows(screenOf(page), "$");
  await page.keyboard.type(`yes ${line}\n`);
  await eventually(async () => assert.ok((await scene.call("process_output", { id: "p1", max_bytes: 1 })).dropped > 20e6));
  const began = performance.now();
  await page.keyboard.press("Control+c");
  await shows(screenOf(page), /\$\s*$/);
  scene.t.diagnostic(`the prompt is back ${(performance.now() - began).toFixed(0)} ms after Ctrl-C`);
  await page.keyboard.type("echo back-$((1+1))\n");
  await shows(screenOf(page), "back-2");
});

scenario("100 MB from a cell", async (scene) => {
  const page = await scene.open({ view: "notebook" });
  await page.getByRole("textbox", { name: "Source of cell 1" }).fill(`import os; os.system('${flood}');`);
  await measure(scene, page, async () => {
    await button(page, "Run all").click();
    await shows(page.locator(".outputs"), "end-2");
  });
  await page.getByText("Saved", { exact: true }).waitFor();
  assert.match((await scene.read("notebook.ipynb")).toString(), /\[\.\.\. 99\d{6} characters cut \.\.\.\]/);
});

scenario("100 MB from another client's job", async (scene) => {
  const page = await scene.open({ view: "activity" });
  const job = scene.call("exec", { cmd: `mkfifo gate; echo ready; cat gate; ${flood}; cat gate` });
  await shows(page.getByRole("log"), "ready");
  await measure(scene, page, async () => {
    await scene.call("exec", { cmd: ": > gate" });
    await shows(page.getByRole("log").filter({ hasText: "ready" }), "end-2");
  });
  await page.getByRole("button", { name: /in between/ }).click();
  await page.getByText(/MB no longer kept/).waitFor();
  await scene.call("exec", { cmd: ": > gate" });
  assert.equal((await job).exit_code, 0);
});

scenario("a loop of rich outputs keeps the first and the last", async (scene) => {
  const page = await scene.open({ view: "notebook" });
  const code = "class Note(int):\n    def _repr_markdown_(self): return f'note {self}.'\nfor i in range(2000): display(Note(i))";
  await page.getByRole("textbox", { name: "Source of cell 1" }).fill(code);
  await button(page, "Run all").click();
  await shows(page.locator(".outputs"), /^note 0\.[^]*1500 outputs cut[^]*note 1999\.$/);
});
