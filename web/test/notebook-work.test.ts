// Whatever happens around a notebook, what was typed and what was printed reach its file.
import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { joinLines } from "../src/notebook/ipynb";
import { cellOf, kernelOf, run, saved, sourceOf } from "./cells";
import { answer, button, eventually, hub, scenario, shows, showView, type Scene } from "./console";
import { openRelay } from "./hub";

const gated = "print('before')\nprint(open('gate').read())";
const openGate = (scene: Scene) => scene.call("exec", { cmd: "printf after >gate" });
const notebookOf = (...cells: object[]) => JSON.stringify({ nbformat: 4, nbformat_minor: 5, metadata: {}, cells });
const code = (id: string, source: string, more = {}) => ({ cell_type: "code", id, source, metadata: {}, outputs: [], ...more });

/** Waits until the file's cells have printed these texts. */
function printed(scene: Scene, texts: string[], path?: string) {
  return eventually(async () => {
    const { cells } = await saved(scene, path);
    assert.deepEqual(
      cells.map((cell) => (cell.outputs ?? []).map((output) => joinLines(output.text)).join("")),
      texts,
    );
  });
}

async function openWithGate(scene: Scene, options = {}): Promise<Page> {
  await scene.call("exec", { cmd: "mkfifo gate" });
  return scene.open({ view: "notebook" }, options);
}

scenario("a printing cell and a queued one go on after a reload, even in another view", async (scene) => {
  const page = await openWithGate(scene);
  await shows(await run(page, 1, `open('count', 'a').write('x')\n${gated}`), "before");
  await run(page, 2, "print('queued')");
  await showView(page, "Files");
  await page.reload();
  await openGate(scene);
  await printed(scene, ["before\nafter\n", "queued\n", ""]);
  assert.equal((await scene.read("count")).toString(), "x");
});

scenario("input() still waits after a reload, and an answered one does not ask again", async (scene) => {
  const page = await scene.open({ view: "notebook" });
  await run(page, 1, "print(input('First? ') + input('Second? '))");
  await page.getByLabel("First?").fill("a");
  await page.keyboard.press("Enter");
  await page.getByLabel("Second?").waitFor();
  await page.reload();
  await page.getByLabel("Second?").fill("b");
  await page.keyboard.press("Enter");
  await printed(scene, ["First? a\nSecond? b\nab\n", ""]);
});

scenario("a silent cell that runs has no old output in the file", async (scene) => {
  const old = { outputs: [{ output_type: "stream", name: "stdout", text: "old" }] };
  await scene.call("write", { path: "notebook.ipynb", content: notebookOf(code("a", "open('gate').read()", old)) });
  const page = await openWithGate(scene);
  await button(page, "Run all").click();
  await printed(scene, [""]);
  await openGate(scene);
  await shows(cellOf(page, 1), "'after'");
});

scenario("a fork and Atomic outlast a reload", async (scene) => {
  const page = await scene.open({ view: "notebook" });
  await shows(await run(page, 1, "n = 41\nn"), "41");
  await button(page, "Fork the kernel").click();
  await answer(page, "Fork", "trial");
  await page.getByRole("switch", { name: "Atomic" }).check();
  await page.reload();
  await shows(await run(page, 2, "n = 0\nraise ValueError"), "Rolled back");
  assert.equal(await kernelOf(page).inputValue(), "trial");
});

scenario("what is typed after the answer to input() reaches no cell", async (scene) => {
  const page = await scene.open({ view: "notebook" });
  await run(page, 1, "import getpass\nprint(len(getpass.getpass('Password: ')))");
  await page.getByLabel("Password:").fill("secret");
  await page.keyboard.press("Enter");
  await page.keyboard.type("hunter2");
  await printed(scene, ["Password: ········\n6\n", ""]);
  assert.ok(await cellOf(page, 2).evaluate((cell) => cell === document.activeElement));
  assert.doesNotMatch((await scene.read("notebook.ipynb")).toString(), /secret|hunter/);
});

scenario("a change of type, and a run while offline, lose no output and no attachment", async (scene) => {
  const relay = await openRelay(hub);
  scene.t.after(relay.close);
  const cells = [
    code("a", "print(1)", { execution_count: 1, outputs: [{ output_type: "stream", name: "stdout", text: "kept" }] }),
    { cell_type: "markdown", id: "b", metadata: {}, source: "text", attachments: { "a.png": { "image/png": "AA==" } } },
  ];
  await scene.call("write", { path: "notebook.ipynb", content: notebookOf(...cells) });
  const page = await scene.open({ view: "notebook" }, { baseURL: relay.url });
  await sourceOf(page, 1).click();
  for (const key of ["Escape", "m", "ArrowDown", "y"]) await page.keyboard.press(key);
  await eventually(async () =>
    assert.deepEqual(
      (await saved(scene)).cells.map((cell) => cell.cell_type),
      ["markdown", "code"],
    ),
  );
  for (const key of ["m", "z", "z", "z"]) await page.keyboard.press(key);
  await eventually(async () => assert.deepEqual((await saved(scene)).cells, cells));
  relay.cut();
  await page.getByText("The hub is out of reach").waitFor();
  await button(page, "Run all").click();
  await shows(cellOf(page, 1), /kept[^]*cannot be reached/);
});

scenario("a running cell that is edited and run again is queued", async (scene) => {
  const page = await openWithGate(scene);
  await shows(await run(page, 1, gated), "before");
  await sourceOf(page, 1).fill("print('edited')");
  await page.keyboard.press("Shift+Enter");
  await openGate(scene);
  await printed(scene, ["edited\n", ""]);
  await shows(cellOf(page, 1), "[2]");
});

/** Leaves a cell running in a notebook that has an edit, and that someone else has replaced. */
async function runInConflict(scene: Scene): Promise<Page> {
  const relay = await openRelay(hub);
  scene.t.after(relay.close);
  const page = await openWithGate(scene, { baseURL: relay.url });
  await shows(await run(page, 1, gated), "before");
  await page.getByText("Saved", { exact: true }).waitFor();
  relay.cut();
  await sourceOf(page, 2).fill("mine");
  await scene.call("write", { path: "notebook.ipynb", content: notebookOf(code("t", "theirs")) });
  relay.mend();
  await page.getByText("Someone else has changed").waitFor();
  return page;
}

scenario("a copy that is saved while a cell runs gets the rest, and the original opens", async (scene) => {
  const page = await runInConflict(scene);
  await button(page, "Save a copy").click();
  await answer(page, "Save");
  await openGate(scene);
  await printed(scene, ["before\nafter\n", ""], "notebook-copy.ipynb");
  await page.getByRole("combobox", { name: "Notebook" }).selectOption("notebook.ipynb");
  await shows(sourceOf(page, 1), "theirs");
});

scenario("their version, taken while a cell runs, keeps that cell", async (scene) => {
  const page = await runInConflict(scene);
  await button(page, "Take theirs").click();
  await shows(sourceOf(page, 2), "theirs");
  await openGate(scene);
  await printed(scene, ["before\nafter\n", ""]);
});

scenario("a change from outside leaves the focus and the scroll position", async (scene) => {
  const write = (last: string) => {
    const cells = Array.from({ length: 60 }, (_, i) => code(`c${i}`, i === 59 ? last : `x = ${i}`));
    return scene.call("write", { path: "notebook.ipynb", content: notebookOf(...cells) });
  };
  await write("old");
  const page = await scene.open({ view: "notebook" });
  await cellOf(page, 57).scrollIntoViewIfNeeded();
  await sourceOf(page, 57).click();
  const before = await cellOf(page, 57).boundingBox();
  await write("new");
  await shows(cellOf(page, 60), "new");
  assert.deepEqual(await cellOf(page, 57).boundingBox(), before);
  await page.keyboard.type("7");
  await shows(sourceOf(page, 57), "x = 567");
});

scenario("a prompt keeps the keyboard: after a visit to another view, and with Shift-Enter", async (scene) => {
  const page = await scene.open({ view: "notebook" });
  await run(page, 1, "print(input('Word? '))");
  await page.getByLabel("Word?").waitFor();
  await showView(page, "Activity");
  await showView(page, "Notebook");
  await page.keyboard.type("typed");
  await page.keyboard.press("Shift+Enter");
  await printed(scene, ["Word? typed\ntyped\n", ""]);
  await shows(cellOf(page, 1), "[1]");
});

scenario("the queue of a notebook that is too large to stash goes on after a reload", async (scene) => {
  const cells = [code("a", gated), code("b", "print('queued')", { metadata: { ballast: "x".repeat(6 << 20) } })];
  await scene.call("write", { path: "notebook.ipynb", content: notebookOf(...cells) });
  const page = await openWithGate(scene);
  await button(page, "Run all").click();
  await shows(cellOf(page, 1).locator(".outputs"), "before");
  await page.reload();
  await openGate(scene);
  await printed(scene, ["before\nafter\n", "queued\n"]);
});

scenario("a queued cell that is corrected outside does not run its old code", async (scene) => {
  const write = (second: string) =>
    scene.call("write", { path: "notebook.ipynb", content: notebookOf(code("a", gated), code("b", second)) });
  await write("print('old')");
  const page = await openWithGate(scene);
  await button(page, "Run all").click();
  await shows(cellOf(page, 1).locator(".outputs"), "before");
  await page.getByText("Saved", { exact: true }).waitFor();
  await write("print('new')");
  await shows(cellOf(page, 2), /new[^]*did not run/);
  await openGate(scene);
  await printed(scene, ["before\nafter\n", ""]);
});

scenario("stopping a cell that waits behind an agent's leaves the agent's alone", async (scene) => {
  const page = await openWithGate(scene);
  const agents = scene.call("kernel_run", { code: "open('gate').read()" });
  await eventually(async () => assert.ok((await scene.call("history", { tool: "kernel_run" })).calls[0]?.process));
  await kernelOf(page).selectOption("python");
  const outputs = await run(page, 1, "mine = 1");
  await button(page, "Interrupt").click();
  await shows(outputs, "cancelled");
  await eventually(async () => assert.equal((await scene.call("history", { tool: "kernel_run" })).calls[0]?.error, "cancelled"));
  await openGate(scene);
  assert.equal((await agents).status, "ok");
  assert.equal((await scene.call("kernel_run", { code: "mine" })).error?.name, "NameError");
});
