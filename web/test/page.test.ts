import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { answer, button, eventually, factsOf, hub, scenario, screenOf, shows, showView } from "./console";
import { token } from "./hub";

const views = ["Terminal", "Notebook", "Activity", "Processes", "Files", "Versions"];
const connectionOf = (page: Page) => page.getByRole("complementary", { name: "Side bar" }).getByRole("status");

scenario("the first view is a working shell, within 250 KB, and the token leaves the address", async (scene) => {
  for (const address of [`/#token=${token}`, `/?token=${token}`]) {
    const page = await scene.blank();
    await page.goto(hub.url + address);
    await shows(screenOf(page), "$");
    assert.ok(!page.url().includes(token), page.url());
    const loaded = await page.evaluate(() =>
      performance
        .getEntries()
        .reduce((sum, entry) => sum + (entry instanceof PerformanceResourceTiming ? entry.transferSize : 0), 0),
    );
    scene.t.diagnostic(`the first view loads ${loaded} bytes`);
    assert.ok(loaded > 50_000 && loaded <= 250_000, `${loaded} bytes`);
  }
});

scenario("without a token the page asks for one, and says when it is wrong", async (scene) => {
  const page = await scene.blank();
  await page.goto(hub.url);
  await page.getByLabel("Token").fill("wrong");
  await page.keyboard.press("Enter");
  await shows(page.getByRole("alert"), "does not accept this token");
  await page.getByLabel("Token").fill(` ${token} `);
  await page.keyboard.press("Enter");
  await shows(connectionOf(page), "Connected");
  await button(page, "Sign out").click();
  await page.getByLabel("Token").waitFor();
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
});

for (const signal of ["SIGTERM", "SIGKILL"] as const) {
  scenario(`the page recovers from a restart of the hub after ${signal}, and keeps an edit made meanwhile`, async (scene) => {
    const page = await scene.open();
    await shows(screenOf(page), "$");
    await showView(page, "Notebook");
    const source = page.getByRole("textbox", { name: "Source of cell 1" });
    await source.waitFor();
    await hub.stop(signal);
    await shows(connectionOf(page), "Reconnecting");
    await source.fill("written = 'offline'");
    await page.getByText("Not saved").waitFor();
    await hub.start();
    await shows(connectionOf(page), "Connected");
    await page.getByText("Saved", { exact: true }).waitFor();
    assert.match((await scene.read("notebook.ipynb")).toString(), /written = 'offline'/);
    await showView(page, "Terminal");
    await shows(page.getByRole("tabpanel", { name: "Terminal p2" }), "$");
    await page.keyboard.type("echo back-$((1+1))\n");
    await shows(screenOf(page), "back-2");
  });
}

scenario("workspaces and trees are made, switched, stopped and deleted", async (scene) => {
  const page = await scene.open();
  await button(page, "New workspace").click();
  await page.getByRole("dialog").getByRole("textbox").fill(scene.workspace);
  await button(page, "Create").click();
  await shows(page.getByRole("dialog").getByRole("alert"), scene.workspace);
  await answer(page, "Create", "made here");
  await page.getByRole("heading", { name: "made here", exact: true }).waitFor();
  await shows(screenOf(page), "$");
  await shows(factsOf(page), (await scene.call("workspace_info", {})).sandbox);

  await button(page, "New tree").click();
  await answer(page, "Create", "side");
  await shows(page.getByRole("tabpanel", { name: "Terminal p2" }), "$");
  await page.keyboard.type("touch only-here\n");
  const listed = async (tree: string) =>
    (await hub.call("list", { workspace: "made here", tree })).entries.map((entry) => entry.path);
  await eventually(async () => assert.deepEqual(await listed("side"), ["only-here"]));
  assert.deepEqual(await listed("main"), []);
  await button(page, "Delete the tree side").click();
  await answer(page, "Delete");
  await button(page, "side").waitFor({ state: "detached" });

  await button(page, "Stop made here").click();
  await answer(page, "Stop");
  await page.getByText("made here is stopped").waitFor();
  await button(page, "Delete made here").click();
  await answer(page, "Delete");
  await page.getByRole("heading", { name: "default", exact: true }).waitFor();
  await assert.rejects(hub.call("workspace_info", { workspace: "made here" }));
});

scenario("no view wakes a workspace that another client has stopped", async (scene) => {
  await scene.call("exec", { cmd: "sleep 600", detach: true });
  await scene.call("kernel_run", { code: "x = 1" });
  const page = await scene.open();
  await shows(screenOf(page), "$");
  await showView(page, "Notebook");
  await page.getByRole("combobox", { name: "Kernel" }).selectOption("python");
  await shows(page.getByRole("complementary", { name: "Variables" }), "int");
  await scene.call("workspace_stop", {});
  await shows(factsOf(page), "stopped");
  for (const view of views) await showView(page, view);
  await page.reload();
  for (const view of views) await showView(page, view);
  await showView(page, "Files");
  await page.locator(".view:visible").getByText(`${scene.workspace} is stopped`).waitFor();
  assert.equal((await scene.call("history", { limit: 1 })).calls[0]?.tool, "workspace_stop");
  assert.equal((await scene.call("workspace_info", {})).state, "stopped");
  await button(page, "Start workspace").click();
  await shows(factsOf(page), "running");
});

scenario("the theme follows the system until one is chosen", async (scene) => {
  const page = await scene.open({}, { colorScheme: "dark" });
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const dark = await background();
  await button(page, "Use the light theme").click();
  await page.reload();
  await button(page, "Use the dark theme").waitFor();
  assert.deepEqual([dark, await background()], ["rgb(23, 24, 27)", "rgb(255, 255, 255)"]);
});

scenario("in a narrow window each view is reached by key, fits, and labels its controls", async (scene) => {
  await scene.call("exec", { cmd: `echo ${"long".repeat(80)} > file.txt` });
  const page = await scene.open({ file: "file.txt" }, { viewport: { width: 380, height: 700 } });
  await shows(screenOf(page), "$");
  for (const [i, content] of [".xterm", ".cell", ".call", ".live-output", ".cm-editor", ".empty"].entries()) {
    await page.keyboard.press(`Alt+Shift+Digit${i + 1}`);
    await page.getByRole("tabpanel", { name: views[i], exact: true }).locator(content).first().waitFor();
    const outside = await page
      .locator("main :is(button, input, select):visible")
      .evaluateAll((controls) =>
        controls.filter((control) => control.getBoundingClientRect().right > innerWidth).map((control) => control.outerHTML),
      );
    assert.deepEqual(outside, []);
    assert.doesNotMatch(
      await page.locator("body").ariaSnapshot(),
      /- (button|textbox|searchbox|combobox|switch|tab|link)(?! ")\b/,
    );
  }
  await button(page, "Workspaces").click();
  await button(page, scene.workspace).and(page.locator(":focus")).waitFor();
  await page.keyboard.press("Escape");
  await button(page, "New workspace").waitFor({ state: "hidden" });
});

scenario("a scoped token sees only its workspace, with what that uses", async (scene) => {
  const { token: scoped = "" } = await scene.call("token_create", { name: "builder" });
  const page = await scene.blank();
  await page.goto(`${hub.url}/#token=${scoped}`);
  await shows(screenOf(page), "$");
  assert.deepEqual(await page.locator(".workspace > .row .name").allInnerTexts(), [scene.workspace]);
  // What the host cannot measure is left out.
  const { usage } = await scene.call("workspace_info", {});
  await shows(factsOf(page), usage.memory_mb === undefined ? /^(?![^]*Memory)/ : /Memory\s+[\d.]+ [KM]B/);
  await shows(factsOf(page), usage.cpu_seconds === undefined ? /^(?![^]*CPU)/ : /CPU\s+\d+%/);
  assert.ok(await button(page, "New workspace").isDisabled());
});

scenario("a read-only token watches a terminal, cannot type, and is signed out when revoked", async (scene) => {
  await scene.call("exec", { cmd: ["bash"], detach: true, pty: true });
  const { id, token: watcher = "" } = await scene.call("token_create", { read_only: true });
  const page = await scene.open({ token: watcher });
  await scene.call("process_write", { id: "p1", data: "echo seen-$((1+1))\n" });
  await shows(screenOf(page), "seen-2");
  await page.getByText("read-only", { exact: true }).waitFor();
  await page.keyboard.type("x");
  for (const name of ["New terminal", "Close terminal p1", "New tree"]) assert.ok(await button(page, name).isDisabled(), name);
  await showView(page, "Files");
  assert.ok(await button(page, "New file").isDisabled());
  assert.equal(await page.getByRole("alert").count(), 0);
  await hub.call("token_revoke", { id });
  await page.getByText("does not accept this token").waitFor();
});

scenario("the arrow keys pass through the tabs without losing the focus to a view", async (scene) => {
  const page = await scene.open();
  await shows(screenOf(page), "$");
  await page.keyboard.press("Alt+Shift+Digit1");
  await page.keyboard.press("ArrowRight");
  await page.getByRole("textbox", { name: "Source of cell 1" }).waitFor();
  await page.keyboard.press("ArrowRight");
  await page.getByRole("searchbox", { name: "Search the calls" }).waitFor();
  await page.keyboard.press("Alt+Shift+Digit1");
  await page.keyboard.type("echo focused-$((1+1))\n");
  await shows(screenOf(page), "focused-2");
});

scenario("the page stays in its tree when another is deleted, and says when its workspace is gone", async (scene) => {
  for (const name of ["mine", "other"]) await scene.call("tree_create", { name });
  const page = await scene.open({ tree: "mine" });
  await button(page, "Delete the tree other").click();
  await answer(page, "Delete");
  await page.getByRole("heading", { name: `${scene.workspace} / mine` }).waitFor();
  await scene.call("workspace_stop", {});
  await page.reload();
  await button(page, "main").waitFor();
  await button(page, "Delete the tree mine").waitFor();
  await hub.call("workspace_delete", { workspace: scene.workspace });
  await page.getByText(`There is no workspace ${scene.workspace}`).waitFor();
  assert.equal(await page.locator(".xterm").count(), 0);
  await button(page, "Go to another").click();
  await page.getByRole("heading", { name: "default", exact: true }).waitFor();
});
