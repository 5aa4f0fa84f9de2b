import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { answer, button, eventually, hub, scenario, screenOf, shows, type Scene } from "./console";
import { openRelay } from "./hub";

/** Asks the terminal what it is, and prints how many answers came before the next typed line. */
const query = String.raw`printf '\e[c'; read -rsd c; echo asked-$((1+1)); read -r rest; echo "extra=[$(printf %q "$rest")]"`;

async function openShell(scene: Scene, options = {}): Promise<Page> {
  const page = await scene.open({}, options);
  await shows(screenOf(page), "$");
  return page;
}

async function enter(page: Page, line: string) {
  await page.keyboard.insertText(line);
  await page.keyboard.press("Enter");
}

const sizeOf = async (scene: Scene) => {
  const { cols, rows } = await scene.call("process_screen", { id: "p1" });
  return { cols, rows };
};

scenario("a reload comes back to the same shell and the same screen", async (scene) => {
  const page = await openShell(scene);
  await page.keyboard.type("kept=$((6*7)); seq 100; echo answer-$kept\n");
  await shows(screenOf(page), /answer-42\n.*\$/);
  const before = await screenOf(page).innerText();
  await page.reload();
  await eventually(async () => assert.equal((await screenOf(page).innerText()).trim(), before.trim()));
  await enter(page, "echo again-$kept");
  await shows(screenOf(page), "again-42");
  assert.equal((await scene.call("process_list", {})).processes.length, 1);
  for (let i = 0; i < 3; i++) await page.keyboard.press("Shift+PageUp");
  await shows(screenOf(page), "seq 100");
});

scenario("a reload in vim draws its screen, after the log has wrapped", async (scene) => {
  await scene.call("write", { path: "poem.txt", content: "first line\nsecond line\n" });
  const page = await openShell(scene);
  await enter(page, "vim -u NONE -N poem.txt");
  await shows(screenOf(page), "second line");
  // Output that draws nothing pushes vim's own out of the log.
  await enter(
    page,
    String.raw`:call writefile([repeat("\e[m", 2000000)], "/dev/tty", "bS") | call setline(2, "wrapped " . 6 * 7)`,
  );
  await shows(screenOf(page), "wrapped 42");
  assert.ok((await scene.call("process_output", { id: "p1", max_bytes: 1 })).dropped > 0);
  await page.reload();
  await shows(screenOf(page), /^first line\s*\nwrapped 42\s*\n~/);
  await page.keyboard.press("ArrowDown");
  await page.keyboard.type("A!");
  await page.keyboard.press("Control+c");
  await enter(page, ":wq");
  await eventually(async () => assert.equal((await scene.read("poem.txt")).toString(), "first line\nwrapped 42!\n"));
});

scenario("a query is answered once, and not again in replay", async (scene) => {
  const page = await openShell(scene);
  await enter(page, query);
  await shows(screenOf(page), "asked-2");
  await page.reload();
  await shows(screenOf(page), "asked-2");
  await enter(page, "end");
  await shows(screenOf(page), "extra=[end]");
});

scenario("two browsers share a terminal, and only the one that types answers and sets the size", async (scene) => {
  const large = await openShell(scene);
  const whole = await sizeOf(scene);
  const small = await openShell(scene, { viewport: { width: 900, height: 500 } });
  await eventually(async () => assert.ok((await sizeOf(scene)).rows < whole.rows));
  await enter(small, "echo from-$((1+1))");
  await shows(screenOf(large), "from-2");
  await enter(large, "echo from-$((1+2))");
  await shows(screenOf(small), "from-3");
  await eventually(async () => assert.deepEqual(await sizeOf(scene), whole));
  await enter(large, query);
  await shows(screenOf(large), "asked-2");
  await shows(screenOf(small), "asked-2");
  await enter(small, "end");
  await shows(screenOf(large), "extra=[end]");
});

scenario("watching another client's terminal leaves its size alone", async (scene) => {
  await scene.call("exec", { cmd: "echo ready; cat", detach: true, pty: true, cols: 50, rows: 10 });
  const page = await scene.open();
  await shows(screenOf(page), "ready");
  await scene.call("process_write", { id: "p1", data: "typed elsewhere\n" });
  await shows(screenOf(page), "typed elsewhere");
  assert.deepEqual(await sizeOf(scene), { cols: 50, rows: 10 });
});

scenario("a lost connection comes back with what was printed meanwhile, once", async (scene) => {
  const relay = await openRelay(hub);
  scene.t.after(relay.close);
  const page = await openShell(scene, { baseURL: relay.url });
  await enter(page, "echo before-$((1+1))");
  await shows(screenOf(page), "before-2");
  relay.cut();
  await shows(page.getByRole("complementary").getByRole("status"), "Reconnecting");
  await scene.call("process_write", { id: "p1", data: "echo during-$((1+1))\n" });
  await scene.call("process_wait", { id: "p1", pattern: "during-2" });
  relay.mend();
  await shows(screenOf(page), "during-2");
  await enter(page, "echo after-$((1+1))");
  await shows(screenOf(page), "after-2");
  assert.deepEqual((await screenOf(page).innerText()).match(/\w+-2/g), ["before-2", "during-2", "after-2"]);
});

scenario("tabs open and close, and a terminal follows the window's size", async (scene) => {
  const page = await openShell(scene);
  const whole = await sizeOf(scene);
  await page.setViewportSize({ width: 1000, height: 500 });
  await eventually(async () => assert.ok((await sizeOf(scene)).cols < whole.cols));
  await enter(page, "echo one-$((0+1))");
  await button(page, "New terminal").click();
  await shows(page.getByRole("tabpanel", { name: "Terminal p2" }), "$");
  await enter(page, "exit 3");
  await shows(page.locator(".banner"), "exit code 3");
  await button(page, "Close").click();
  await shows(screenOf(page), "one-1");
  await button(page, "Close terminal p1").click();
  await page.getByText("No terminal is open").waitFor();
  await eventually(async () => assert.ok((await scene.call("process_list", {})).processes.every((process) => !process.running)));
});

scenario("text is copied and pasted, and an address is a link", async (scene) => {
  const page = await openShell(scene, { permissions: ["clipboard-read", "clipboard-write"] });
  await enter(page, `clear; echo word$((6*7)); echo ${hub.url}/healthz`);
  await shows(screenOf(page), /^word42/);
  const middleOfRow = async (row: number) => {
    const box = await screenOf(page).locator("> div").nth(row).boundingBox();
    assert.ok(box);
    return [box.x + 20, box.y + box.height / 2] as const;
  };
  await page.mouse.dblclick(...(await middleOfRow(0)));
  await page.keyboard.press("Control+c");
  await page.keyboard.type("echo pasted-");
  await page.keyboard.press("Control+Shift+v");
  await shows(screenOf(page), "pasted-word42");

  await page.mouse.move(...(await middleOfRow(1)));
  await page.locator(".xterm-cursor-pointer").waitFor();
  const [opened] = await Promise.all([page.context().waitForEvent("page"), page.mouse.click(...(await middleOfRow(1)))]);
  await opened.waitForURL(`${hub.url}/healthz`);
  assert.equal(await opened.evaluate(() => window.opener === null), true);
});

scenario("another client's new terminal gets only a tab", async (scene) => {
  await scene.call("exec", { cmd: ["bash"], detach: true, pty: true });
  const page = await scene.open();
  await shows(screenOf(page), /[$#]/);
  await page.keyboard.type("echo mine-");
  await scene.call("exec", { cmd: ["cat"], detach: true, pty: true });
  await page.getByRole("tab", { name: "cat p2" }).waitFor();
  await enter(page, "$((1+1))");
  await shows(page.getByRole("tabpanel", { name: "Terminal p1" }), "mine-2");
});

scenario("a tab names its program, and closing an editor needs an answer", async (scene) => {
  const page = await openShell(scene);
  await enter(page, "vim -u NONE");
  await page.getByRole("tab", { name: "vim p1" }).waitFor();
  await button(page, "Close terminal p1").click();
  await shows(page.getByRole("dialog"), "It is running vim");
  await answer(page, "Cancel");
  assert.equal((await scene.call("process_list", {})).processes[0]?.foreground, "vim");
  await scene.call("process_write", { id: "p1", data: "\x1a" });
  await page.getByRole("tab", { name: "bash p1" }).waitFor();
  await button(page, "Close terminal p1").click();
  await shows(page.getByRole("dialog"), "It is running a job");
  await answer(page, "Close");
  await page.getByText("No terminal is open").waitFor();
});

scenario("a swipe scrolls the terminal", async (scene) => {
  const page = await openShell(scene, { hasTouch: true, viewport: { width: 380, height: 700 } });
  await enter(page, "seq -f 'row%g' 60");
  await shows(screenOf(page), "row60");
  const device = await page.context().newCDPSession(page);
  for (const [type, y] of [
    ["touchStart", 150],
    ["touchMove", 400],
    ["touchMove", 650],
  ] as const) {
    await device.send("Input.dispatchTouchEvent", { type, touchPoints: [{ x: 150, y }] });
  }
  await shows(screenOf(page), /row5\s/);
});

scenario("another client's terminal does not get the keys of one that has ended", async (scene) => {
  const page = await openShell(scene);
  await scene.call("exec", { cmd: "echo theirs; cat", detach: true, pty: true });
  await page.getByRole("tab", { name: /p2$/ }).waitFor();
  await enter(page, "exit");
  await shows(screenOf(page), "theirs");
  assert.equal(await page.locator(".xterm :focus").count(), 0);
});
