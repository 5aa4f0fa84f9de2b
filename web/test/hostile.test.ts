import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { button, eventually, hub, scenario, screenOf, shows, showView, type Scene } from "./console";

/** It has no slash, so that it can be a name. */
const markup = "<img src=x onerror=ran=1><script>ran=1";

async function assertInert(page: Page) {
  assert.equal(await page.locator("body script, img[src=x]").count(), 0);
  assert.equal(await page.evaluate(() => "ran" in window), false);
}

async function openNotebook(scene: Scene, cells: object[]) {
  await scene.call("write", {
    path: "hostile.ipynb",
    content: JSON.stringify({ nbformat: 4, nbformat_minor: 4, metadata: {}, cells }),
  });
  return scene.open({ view: "notebook" });
}

scenario("markup in output and in names stays text in every view", async (scene) => {
  await hub.call("workspace_create", { name: markup });
  await scene.call("write", { path: markup, content: markup });
  await scene.call("exec", { cmd: `echo '${markup}'; cat`, detach: true });
  const page = await openNotebook(scene, [
    { cell_type: "markdown", source: `${markup}\n\n[link](javascript:ran=1)` },
    { cell_type: "code", source: `text = '${markup}'\nprint('\\x1b[31m' + text)\nraise ValueError(text)` },
  ]);
  await shows(page.getByRole("list", { name: "Workspaces" }), markup);
  await button(page, "Run all").click();
  for (const part of [".markdown", ".stdout", ".traceback", ".variables"]) await shows(page.locator(part), markup);

  await showView(page, "Terminal");
  await shows(screenOf(page), "$");
  await page.keyboard.type("cat ./\\<*\n");
  await shows(screenOf(page), markup);
  await showView(page, "Activity");
  await shows(page.getByRole("list", { name: "Calls" }), markup);
  await showView(page, "Processes");
  await shows(page.getByRole("log"), markup);
  await showView(page, "Files");
  await page.getByRole("navigation").getByText(markup).click();
  await shows(page.getByRole("textbox", { name: `Content of ${markup}` }), markup);
  await assertInert(page);
});

scenario("HTML output has no origin, runs no script, and loads nothing", async (scene) => {
  const probe = `${hub.url}/healthz?probe`;
  const html = `<script>ran=1</script><img src="${probe}" onerror="ran=1"><meta http-equiv="refresh" content="0;url=${probe}">
    <style>@import "${probe}";</style><iframe src="${probe}"></iframe><a href="javascript:ran=1">shown</a>`;
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><script>ran=1</script><image href="${probe}"/></svg>`;
  const outputs = [{ "text/html": html }, { "image/svg+xml": svg }].map((data) => ({ output_type: "display_data", data }));
  const page = await openNotebook(scene, [
    { cell_type: "markdown", source: `![picture](${probe}) [link](javascript:ran=1)` },
    { cell_type: "code", source: "", outputs },
  ]);
  const answered: string[] = [];
  page.on("response", (response) => answered.push(response.url()));
  await page.reload();
  await page.frameLocator("iframe").getByText("shown").click();
  const frame = page.frames().find((each) => each.url().endsWith("/frame.html"));
  assert.ok(frame);
  await eventually(async () => assert.ok(await frame.evaluate(() => document.images[0]?.complete)));
  assert.deepEqual(await frame.evaluate(() => [origin, "ran" in window]), ["null", false]);
  await assert.rejects(
    frame.evaluate(() => parent.sessionStorage.length),
    /SecurityError/,
  );
  assert.deepEqual(await page.locator(".markdown a").evaluateAll((links) => links.map((link) => link.getAttribute("href"))), [
    probe,
  ]);
  assert.deepEqual(
    answered.filter((url) => url.includes("probe")),
    [],
  );
  await assertInert(page);
});
