import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { cellOf, kernelOf, run, saved, sourceOf } from "./cells";
import { answer, button, eventually, factsOf, hub, scenario, shows, useSystemPython } from "./console";
import { openRelay } from "./hub";

scenario("cells plot and show tables, and are saved as Jupyter's are", async (scene) => {
  await useSystemPython(scene);
  const page = await scene.open({ view: "notebook" });
  const plot = await run(page, 1, "import matplotlib.pyplot as plt\nprint('drawing')\nplt.plot([1, 4, 9]);");
  await eventually(async () =>
    assert.ok(await plot.getByRole("img").evaluate((image: HTMLImageElement) => image.naturalWidth > 100)),
  );
  const table = await run(page, 2, "import pandas\nframe = pandas.DataFrame({'city': ['Oslo', 'Lima']})\nframe");
  await table.frameLocator("iframe").getByRole("cell", { name: "Lima" }).waitFor();
  await shows(page.getByRole("complementary", { name: "Variables" }), /frame\s+DataFrame/);
  await eventually(async () => {
    const kinds = (await saved(scene)).cells.map((cell) => cell.outputs?.map((output) => output.output_type));
    assert.deepEqual(kinds, [["stream", "display_data"], ["execute_result"], []]);
  });
  await page.reload();
  await plot.getByRole("img").waitFor();
});

scenario("an error is marked at its line, and ends the queue", async (scene) => {
  const page = await scene.open({ view: "notebook" });
  await shows(await run(page, 1, "a = 1\nb = a / 0\nc = 3"), "ZeroDivisionError");
  await shows(page.locator(".error-line"), /^b = a \/ 0$/);
  await sourceOf(page, 2).fill("open('ran', 'w')");
  await button(page, "Run all").click();
  await shows(cellOf(page, 1), "[2]");
  await shows(cellOf(page, 2), "[ ]");
  assert.equal((await scene.call("read", { paths: ["ran"] })).files[0]?.error?.code, "not_found");
});

scenario("output streams, input() is answered, and a cell is interrupted", async (scene) => {
  const page = await scene.open({ view: "notebook" });
  const outputs = await run(page, 1, "import time\nprint('hello', input('Name? '))\ntime.sleep(600)");
  await page.getByLabel("Name?").fill("wörld");
  await page.keyboard.press("Enter");
  await shows(outputs, "Name? wörld\nhello wörld");
  await button(page, "Interrupt").click();
  await shows(outputs, "KeyboardInterrupt");
});

scenario("the list of variables does not revive a kernel that has died", async (scene) => {
  const page = await scene.open({ view: "notebook" });
  const variables = page.getByRole("complementary", { name: "Variables" });
  await run(page, 1, "import os; answer = 42");
  await shows(variables, "answer");
  await run(page, 2, "os._exit(1)");
  await shows(variables, "None yet");
  await shows(page.getByRole("status", { name: "State of the kernel" }), "dead");
  assert.equal((await scene.call("kernel_list", {})).kernels[0]?.state, "dead");
});

scenario("Tab completes from the kernel, also after characters of two units", async (scene) => {
  const page = await scene.open({ view: "notebook" });
  await shows(await run(page, 1, "marmalade = 7\nmarmalade"), "7");
  await page.keyboard.insertText("'🙂🙂', marm");
  await page.keyboard.press("Tab");
  await page.getByRole("option", { name: "marmalade" }).waitFor();
  await page.keyboard.press("Tab");
  await shows(sourceOf(page, 2), /^'🙂🙂', marmalade$/);
});

scenario("atomic cells roll back, a fork leaves the original alone, and a restart forgets", async (scene) => {
  const page = await scene.open({ view: "notebook" });
  await shows(await run(page, 1, "n = 41\nn"), "41");
  const kernel = await kernelOf(page).inputValue();
  await page.getByRole("switch", { name: "Atomic" }).check();
  await shows(await run(page, 2, "n = 0\nraise ValueError"), "Rolled back");
  await button(page, "Fork the kernel").click();
  await answer(page, "Fork", "trial");
  await shows(await run(page, 3, "n += 1\nn"), "42");
  assert.equal((await scene.call("kernel_run", { kernel, code: "n" })).value, "41");
  await button(page, "Restart the kernel").click();
  await answer(page, "Restart");
  await shows(await run(page, 4, "n"), "NameError");
  await kernelOf(page).selectOption(kernel);
  await shows(await run(page, 5, "n"), "41");
});

scenario("a cell runs once, and loses no output, across a lost connection", async (scene) => {
  const relay = await openRelay(hub);
  scene.t.after(relay.close);
  await scene.call("exec", { cmd: "mkfifo gate" });
  const page = await scene.open({ view: "notebook" }, { baseURL: relay.url });
  const outputs = await run(page, 1, "print('before')\nprint(open('gate').read())");
  await shows(outputs, "before");
  relay.cut();
  await scene.call("exec", { cmd: "printf during > gate" });
  relay.mend();
  await shows(cellOf(page, 1), "[1]");
  await shows(outputs, /^before\nduring\n?$/);
  await eventually(async () => assert.deepEqual((await saved(scene)).cells[0]?.outputs?.[0]?.text, ["before\n", "during\n"]));
});

scenario("a notebook from Jupyter opens, and a save changes only what was edited", async (scene) => {
  const original = await readFile("test/jupyter.ipynb", "utf8");
  await scene.call("write", { path: "analysis/jupyter.ipynb", content: original });
  const page = await scene.open({ view: "notebook" });
  await page.getByRole("heading", { name: "Größen" }).waitFor();
  await eventually(async () =>
    assert.equal(await page.getByAltText("dot").evaluate((image: HTMLImageElement) => image.naturalWidth), 1),
  );
  await shows(cellOf(page, 2), "9007199254740993");
  await sourceOf(page, 2).click();
  await page.keyboard.press("Control+End");
  await page.keyboard.insertText(" # edited");
  const expected = original.replace('"show(sizes)"', '"show(sizes) # edited"');
  assert.notEqual(expected, original);
  await eventually(async () => assert.equal((await scene.read("analysis/jupyter.ipynb")).toString(), expected));
});

scenario("a damaged notebook is explained, and left as it is", async (scene) => {
  await scene.call("write", { path: "broken.ipynb", content: '{"cells": [' });
  const page = await scene.open({ view: "notebook" });
  await shows(page.locator(".view:visible .empty"), /broken.ipynb cannot be opened[^]*not valid JSON/);
  await button(page, "Open as text").click();
  await shows(page.getByRole("textbox", { name: "Content of broken.ipynb" }), '{"cells": [');
});

scenario("cells are added, converted, moved, deleted and restored from the keyboard", async (scene) => {
  const page = await scene.open({ view: "notebook" });
  const cells = async () => (await saved(scene)).cells.map((cell) => `${cell.cell_type} ${String(cell.source)}`);
  const press = async (...keys: string[]) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await sourceOf(page, 1).fill("first");
  await press("Escape", "b", "Enter");
  await page.keyboard.insertText("# Title");
  await press("Escape", "m", "Control+Enter");
  await page.getByRole("heading", { name: "Title" }).waitFor();
  await button(page, "Move up").click();
  await eventually(async () => assert.deepEqual(await cells(), ["markdown # Title", "code first"]));
  await press("ArrowDown", "d", "d");
  await eventually(async () => assert.deepEqual(await cells(), ["markdown # Title"]));
  await press("z");
  await eventually(async () => assert.deepEqual(await cells(), ["markdown # Title", "code first"]));
});

scenario("a long notebook makes editors and frames only where it is read", async (scene) => {
  const cells = Array.from({ length: 300 }, (_, i) => ({
    cell_type: "code",
    source: `x = ${i}`,
    outputs: [{ output_type: "display_data", data: { "text/html": `<b>row ${i}</b>` } }],
  }));
  await scene.call("write", { path: "long.ipynb", content: JSON.stringify({ nbformat: 4, cells }) });
  const page = await scene.open({ view: "notebook" });
  await cellOf(page, 300).scrollIntoViewIfNeeded();
  await cellOf(page, 300).frameLocator("iframe").getByText("row 299").waitFor();
  await shows(sourceOf(page, 300), "x = 299");
  assert.ok((await page.locator(".cm-editor, iframe").count()) < 300);
});

scenario("a pause is shown, and a stop says what it lost", async (scene) => {
  await scene.call("kernel_run", { code: "kept = 41; numbers = (n for n in [7, 8])" });
  const page = await scene.open({ view: "notebook" });
  const variables = page.getByRole("complementary", { name: "Variables" });
  await kernelOf(page).selectOption("python");
  await shows(variables, "kept"); // the page's question would end a pause
  await scene.call("workspace_pause", {});
  await shows(factsOf(page), "paused");
  await scene.call("workspace_stop", {});
  await shows(factsOf(page), "stopped");
  await scene.call("exec", { cmd: "true" });
  await shows(variables, "They are saved");
  await shows(await run(page, 1, "kept + 1"), "42");
  await shows(cellOf(page, 1), "These could not be kept: numbers.");
});

scenario("a later cell updates an earlier cell's display", async (scene) => {
  const page = await scene.open({ view: "notebook" });
  await shows(await run(page, 1, "progress = display('a' * 3, display_id=True)"), "aaa");
  await shows(await run(page, 2, "progress.update('b' * 3); print('sent')"), /^sent\n?$/);
  await shows(cellOf(page, 1), "bbb");
  await eventually(async () => assert.match(JSON.stringify((await saved(scene)).cells[0]?.outputs), /bbb/));
});

scenario("each notebook has a kernel of its own, and an agent's can be chosen", async (scene) => {
  await scene.call("kernel_run", { code: "whose = 'agent'" });
  const page = await scene.open({ view: "notebook" });
  await shows(await run(page, 1, "print(dir().count('whose')); whose = 'first'"), "0");
  await button(page, "New notebook").click();
  await answer(page, "Create", "./second");
  await shows(sourceOf(page, 1), /^(?!print)/);
  await shows(await run(page, 1, "whose"), "NameError");
  await kernelOf(page).selectOption("python");
  await shows(await run(page, 2, "whose"), "'agent'");
});

scenario("Markdown has formulas, entities and images of the tree", async (scene) => {
  await scene.call("write", {
    path: "docs/my dot.svg",
    content: '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>',
  });
  const source = "$a*b*c$ at 5&deg;, for $3 or $4\n\n$$\n\\frac{1}{2}\n- \\vec{x}\n$$\n\n![dot](my%20dot.svg) `&deg;`";
  await scene.call("write", {
    path: "docs/a.ipynb",
    content: JSON.stringify({ nbformat: 4, cells: [{ cell_type: "markdown", source }] }),
  });
  const page = await scene.open({ view: "notebook" });
  await page.locator(".katex-display .mfrac").waitFor();
  assert.equal(await page.locator("math mrow").first().textContent(), "a∗b∗c");
  await shows(cellOf(page, 1), /at 5°, for \$3 or \$4[^]*&deg;/);
  await eventually(async () =>
    assert.equal(await page.getByAltText("dot").evaluate((image: HTMLImageElement) => image.naturalWidth), 7),
  );
});

scenario("stdout and stderr keep their order, and a restart is not called a death", async (scene) => {
  const page = await scene.open({ view: "notebook" });
  const outputs = await run(
    page,
    1,
    "import sys, time\nfor n in range(6): print(n, file=[sys.stdout, sys.stderr][n % 2])\ntime.sleep(600)",
  );
  await shows(outputs, /^0\s+1\s+2\s+3\s+4\s+5\s*$/);
  await button(page, "Restart the kernel").click();
  await answer(page, "Restart");
  await shows(outputs, "The kernel was restarted.");
});
