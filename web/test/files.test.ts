import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import type { Page } from "playwright-core";
import { answer, button, eventually, scenario, shows, showView, type Scene } from "./console";

const entryOf = (page: Page, path: string) => page.getByRole("navigation", { name: "Files" }).getByTitle(path, { exact: true });
const editorOf = (page: Page) => page.getByRole("textbox", { name: /^Content of/ });
const holds = (scene: Scene, path: string, text: string) =>
  eventually(async () => assert.equal((await scene.read(path)).toString(), text));

async function append(page: Page, text: string) {
  await editorOf(page).click();
  await page.keyboard.press("Control+End");
  await page.keyboard.type(text);
}

scenario("an edit keeps the file's line ends and byte order mark", async (scene) => {
  const cases = [
    { path: "deep/windows.txt", content: "\ufeffone\r\ntwo", added: "\r\nthree" },
    { path: "deep/mixed 100% #?.txt", content: "one\r\ntwo\nlone\rend", added: "\nthree" },
  ];
  for (const { path, content } of cases) await scene.call("write", { path, content });
  const page = await scene.open({ view: "files" });
  await entryOf(page, "deep").click();
  for (const { path, content, added } of cases) {
    await entryOf(page, path).click();
    await page.getByRole("textbox", { name: `Content of ${path}` }).waitFor();
    await append(page, "\nthree");
    await page.keyboard.press("Control+s");
    await holds(scene, path, content + added);
  }
});

scenario("someone else's change is shown, and never overwritten unasked", async (scene) => {
  const theirs = (content: string) => scene.call("write", { path: "notes.txt", content });
  await theirs("first");
  const page = await scene.open({ view: "files", file: "notes.txt" });
  await shows(editorOf(page), "first");
  await theirs("second");
  await shows(editorOf(page), "second");

  await append(page, " mine");
  await theirs("third");
  await page.keyboard.press("Control+s");
  await shows(page.getByRole("alert"), "Someone else has changed notes.txt");
  await eventually(async () => assert.equal((await scene.call("history", { tool: "write" })).calls[0]?.error, "conflict"));
  await holds(scene, "notes.txt", "third");
  await button(page, "Save a copy").click();
  await answer(page, "Save");
  await holds(scene, "notes-copy.txt", "second mine");

  await entryOf(page, "notes.txt").click();
  await shows(editorOf(page), "third");
  await append(page, " mine");
  await theirs("fourth");
  await button(page, "Compare").click();
  await shows(page.locator(".diff del"), "fourth");
  await shows(page.locator(".diff ins"), "third mine");
  await button(page, "Take theirs").click();
  await shows(editorOf(page), /^fourth$/);
  await append(page, " mine");
  await theirs("fifth");
  await button(page, "Overwrite").click();
  await holds(scene, "notes.txt", "fourth mine");
});

scenario("an edit outlasts a visit to another file and another tree", async (scene) => {
  await scene.call("exec", { cmd: "echo a > a.txt; echo b > b.txt" });
  await scene.call("tree_create", { name: "other" });
  const page = await scene.open({ view: "files", file: "a.txt" });
  await append(page, "unsaved");
  await entryOf(page, "b.txt").click();
  await button(page, "other").click();
  await entryOf(page, "a.txt").click();
  await shows(editorOf(page), /^a\s*$/);
  await button(page, "main").click();
  await entryOf(page, "a.txt").click();
  await shows(editorOf(page), "unsaved");
});

scenario("a dropped file is uploaded with progress, and downloads the same", async (scene) => {
  await scene.call("exec", { cmd: "mkdir data" });
  const page = await scene.open({ view: "files" });
  const size = 20 << 20;
  const dataTransfer = await page.evaluateHandle((length) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([new Uint8Array(length).map((_, i) => i % 251)], "größe.bin"));
    return transfer;
  }, size);
  await entryOf(page, "data").waitFor();
  // The bar may be gone before a test could look for it, so the page notes it.
  const noted = await page.evaluateHandle(() => {
    const seen = { max: 0 };
    const note = () => (seen.max ||= document.querySelector<HTMLProgressElement>(".upload progress")?.max ?? 0);
    new MutationObserver(note).observe(document.body, { subtree: true, childList: true });
    return seen;
  });
  await entryOf(page, "data").dispatchEvent("drop", { dataTransfer });
  await entryOf(page, "data/größe.bin").click();
  assert.equal((await noted.jsonValue()).max, size);
  await page.getByText("Download it instead").waitFor();
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download").click()]);
  assert.ok((await readFile(await download.path())).equals(new Uint8Array(size).map((_, i) => i % 251)));
});

scenario("neither an upload nor a new file replaces one unasked", async (scene) => {
  await scene.call("write", { path: "kept.txt", content: "old" });
  const page = await scene.open({ view: "files" });
  await button(page, "New file").click();
  await page.getByRole("dialog").getByRole("textbox").fill("kept.txt");
  await button(page, "Create").click();
  await shows(page.getByRole("dialog"), "exists already");
  await answer(page, "Cancel");
  await page
    .getByLabel("Files to upload")
    .setInputFiles({ name: "kept.txt", mimeType: "text/plain", buffer: Buffer.from("new") });
  await shows(page.getByRole("dialog"), "Replace this file?");
  await holds(scene, "kept.txt", "old");
  await answer(page, "Replace");
  await holds(scene, "kept.txt", "new");
});

scenario("a file is made, renamed and deleted, and one that is not UTF-8 cannot be edited", async (scene) => {
  const page = await scene.open({ view: "files" });
  await button(page, "New file").click();
  await answer(page, "Create", "src/new.py");
  await button(page, "Rename src/new.py").click();
  await answer(page, "Rename", "renamed.py");
  await entryOf(page, "renamed.py").waitFor();
  await button(page, "Delete renamed.py").click();
  await answer(page, "Delete");
  await entryOf(page, "renamed.py").waitFor({ state: "detached" });
  await scene.call("exec", { cmd: String.raw`printf 'caf\xe9' > latin.txt` });
  await entryOf(page, "latin.txt").click();
  await page.getByText("This file is not UTF-8 text").waitFor();
  assert.equal(await editorOf(page).count(), 0);
});

scenario("ignored files are followed too", async (scene) => {
  await scene.call("exec", { cmd: "printf '.env\\n*.log\\n' >.gitignore; echo old >.env; mkfifo go" });
  await scene.call("exec", { cmd: "cat go; echo newer >.env; sleep 600", detach: true });
  const page = await scene.open({ view: "files", file: ".env" });
  await shows(editorOf(page), "old");
  await scene.call("exec", { cmd: "touch run.log" });
  await entryOf(page, "run.log").waitFor();
  await scene.call("exec", { cmd: ": >go" });
  await shows(editorOf(page), "newer");
});

scenario("a tree that is made again is followed again", async (scene) => {
  await scene.call("write", { path: "a.txt", content: "first" });
  await scene.call("tree_create", { name: "t" });
  const page = await scene.open({ view: "files", tree: "t", file: "a.txt" });
  await shows(editorOf(page), "first");
  await scene.call("tree_delete", { name: "t" });
  await scene.call("tree_create", { name: "t" });
  await scene.call("exec", { tree: "t", cmd: "while :; do echo $((++n)) >a.txt; sleep 0.2; done", detach: true });
  await shows(editorOf(page), /^\d\d/);
});

scenario("a warning comes when a file's directory moves, and each goes with its cause", async (scene) => {
  await scene.call("write", { path: "src/a.txt", content: "first" });
  const page = await scene.open({ view: "files", file: "src/a.txt" });
  await append(page, " mine");
  for (const [away, warning, back] of [
    ["mv src lib", "moved or deleted", "mv lib src"],
    ["printf other >src/a.txt", "Someone else has changed", "printf first >src/a.txt"],
  ] as const) {
    await scene.call("exec", { cmd: away });
    await shows(page.locator(".banner"), warning);
    await scene.call("exec", { cmd: back });
    await page.locator(".banner").waitFor({ state: "detached" });
  }
  await shows(editorOf(page), "first mine");
});

scenario("a change from outside leaves the cursor and the scroll position", async (scene) => {
  await scene.call("exec", { cmd: "seq -f 'line %g' 500 >long.txt" });
  const page = await scene.open({ view: "files", file: "long.txt" });
  await editorOf(page).click();
  await page.keyboard.press("Control+End");
  for (let i = 0; i < 3; i++) await page.keyboard.press("ArrowUp");
  const line = page.getByText("line 498", { exact: true });
  const before = await line.boundingBox();
  await scene.call("exec", { cmd: "sed -i -e '1s/^/new\\nlines\\n/' -e '$s/$/ changed/' long.txt" });
  await shows(editorOf(page), "500 changed");
  await eventually(async () => assert.ok(Math.abs(((await line.boundingBox())?.y ?? 0) - (before?.y ?? 0)) < 2));
  await page.keyboard.type("here ");
  await shows(editorOf(page), "here line 498");
});

scenario("the edits of a file that is deleted outside are announced, and outlast a reload", async (scene) => {
  await scene.call("exec", { cmd: "printf a >a.txt; printf b >b.txt" });
  const page = await scene.open({ view: "files", file: "a.txt" });
  await append(page, " mine");
  await entryOf(page, "b.txt").click();
  await scene.call("remove", { path: "a.txt" });
  await shows(page.getByRole("alert"), "a.txt was moved or deleted");
  await page.reload();
  await page.getByRole("navigation", { name: "Not saved" }).getByRole("button").click();
  await button(page, "Put it back").click();
  await holds(scene, "a.txt", "a mine");
});

scenario("a path has one spelling, so an upload asks before it replaces", async (scene) => {
  await scene.call("write", { path: "kept.txt", content: "old" });
  const page = await scene.open({ view: "files" });
  await button(page, "New file").click();
  await answer(page, "Create", "./dot.txt");
  await page.getByRole("textbox", { name: "Content of dot.txt" }).waitFor();
  await page
    .getByLabel("Files to upload")
    .setInputFiles({ name: "kept.txt", mimeType: "text/plain", buffer: Buffer.from("new") });
  await shows(page.getByRole("dialog"), "Replace this file?");
  await holds(scene, "kept.txt", "old");
});

scenario("an upload past the disk limit is refused, and nothing else happens", async (scene) => {
  await scene.call("workspace_update", { limits: { disk_mb: 4 } });
  await scene.call("exec", { cmd: "sleep 600", detach: true });
  const page = await scene.open({ view: "files" });
  await page
    .getByLabel("Files to upload")
    .setInputFiles({ name: "large", mimeType: "text/plain", buffer: Buffer.alloc(20 << 20, 1) });
  await shows(page.getByRole("alert"), /disk limit of 4 MB.*raise the limit in the workspace's settings/);
  assert.deepEqual((await scene.call("list", {})).entries, []);
  assert.deepEqual(
    (await scene.call("process_list", {})).processes.map((p) => [p.running, p.restarts]),
    [[true, 0]],
  );
});

scenario("a folder is made and downloaded, an edit is discarded, and Back returns", async (scene) => {
  await scene.call("write", { path: "a.txt", content: "first" });
  const page = await scene.open({ view: "files" });
  await button(page, "New folder").click();
  await answer(page, "Create", "made");
  await scene.call("write", { path: "made/inside.txt", content: "x" });
  for (const dir of ["made", ""]) {
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      button(page, `Download ./${dir} as a zip file`).click(),
    ]);
    assert.match((await readFile(await download.path())).toString("latin1"), /^PK[^]*inside\.txt/);
    await entryOf(page, "a.txt").click();
  }
  await append(page, " mine");
  await button(page, "Discard").click();
  await answer(page, "Discard");
  await shows(editorOf(page), /^first$/);
  await showView(page, "Activity");
  await page.goBack();
  await editorOf(page).waitFor();
  await page.goBack();
  await page.getByText("No file is open").waitFor();
  await page.goForward();
  await editorOf(page).waitFor();
  await scene.call("workspace_stop", {});
  await button(page, "Start workspace").click();
  await page.locator(".banner").waitFor({ state: "detached" });
});

scenario("edits in a tree that is deleted elsewhere can be downloaded", async (scene) => {
  await scene.call("write", { path: "a.txt", content: "first" });
  await scene.call("tree_create", { name: "t" });
  const page = await scene.open({ view: "files", tree: "t", file: "a.txt" });
  await append(page, " mine");
  await scene.call("tree_delete", { name: "t" });
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download your unsaved a.txt").click()]);
  assert.equal(await readFile(await download.path(), "utf8"), "first mine");
});

scenario("lines that are inserted above, from outside, do not move the middle of a file", async (scene) => {
  await scene.call("exec", { cmd: "seq -f 'line %g' 500 >long.txt" });
  const page = await scene.open({ view: "files", file: "long.txt" });
  await shows(editorOf(page), "line 1");
  await page.locator(".file-pane .cm-scroller").evaluate((scroller) => scroller.scrollTo(0, scroller.scrollHeight / 2));
  const line = page.getByText("line 260", { exact: true });
  await line.click();
  const before = await line.boundingBox();
  await scene.call("exec", { cmd: "sed -i -e '1s/^/new\\nlines\\n/' -e '261s/$/ changed/' long.txt" });
  await shows(editorOf(page), "261 changed");
  await eventually(async () => assert.ok(Math.abs(((await line.boundingBox())?.y ?? 0) - (before?.y ?? 0)) < 2));
});
