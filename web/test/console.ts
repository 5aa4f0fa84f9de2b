// The console in a real Chromium. Importing this gives a test file a hub and a browser of its own.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import path from "node:path";
import { after, before, test, type TestContext } from "node:test";
import { setTimeout } from "node:timers/promises";
import { chromium, type Browser, type BrowserContextOptions, type Locator, type Page } from "playwright-core";
import type { ToolTable } from "sandhub/wire";
import { Hub, token } from "./hub";

/** How long a test waits for anything. It is no measure of speed. */
const patienceMs = Number(process.env.PATIENCE_MS ?? 60_000);

export const hub = new Hub();
let browser: Browser | undefined;
let made = 0;

function findProgram(...names: string[]): string {
  const dirs = (process.env.PATH ?? "").split(path.delimiter);
  const found = names.flatMap((name) => dirs.map((dir) => path.join(dir, name))).find(existsSync);
  return found ?? assert.fail(`these tests need ${names.join(" or ")} on PATH`);
}

before(async () => {
  await hub.start();
  const executablePath = findProgram("chromium", "chromium-browser", "google-chrome");
  browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
});

after(async () => {
  await browser?.close();
  await hub.remove();
});

/** Tries a check until it no longer throws. */
export async function eventually(check: () => unknown): Promise<void> {
  for (const deadline = Date.now() + patienceMs; ;) {
    try {
      await check();
      return;
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await setTimeout(25);
  }
}

/** Waits until an element shows text. */
export function shows(where: Locator, text: string | RegExp): Promise<void> {
  return eventually(async () => {
    const shown = (await where.innerText()).replaceAll("\u00a0", " ");
    if (typeof text !== "string") assert.match(shown, text);
    else assert.ok(shown.includes(text), `${JSON.stringify(text)} is not in:\n${shown.slice(-3000)}`);
  });
}

export const button = (where: Page | Locator, name: string): Locator => where.getByRole("button", { name, exact: true });
export const showView = (page: Page, name: string): Promise<void> => page.getByRole("tab", { name, exact: true }).click();
export const screenOf = (page: Page): Locator => page.locator(".screen:visible .xterm-rows");

/** Answers the dialog that is open, and waits until it has closed. */
export async function answer(page: Page, action: string, text?: string): Promise<void> {
  const dialog = page.getByRole("dialog");
  if (text !== undefined) await dialog.getByRole("textbox").fill(text);
  await button(dialog, action).click();
  await dialog.waitFor({ state: "detached" });
}

/** One test's workspace, and the pages that it opens. */
export class Scene {
  readonly workspace = `test-${++made}`;
  /** Exceptions, breaches of the policy, and requests to another host. Any of them fails the test. */
  readonly faults: string[] = [];

  constructor(readonly t: TestContext) {}

  /** A call from another client. */
  call<T extends keyof ToolTable>(tool: T, input: ToolTable[T]["input"]) {
    return hub.call(tool, input, this.workspace);
  }

  async read(file: string): Promise<Buffer> {
    return Buffer.from(
      await (await hub.fetch(`/v1/workspaces/${this.workspace}/files/${encodeURIComponent(file)}`)).arrayBuffer(),
    );
  }

  /** A page in a browser of its own. */
  async blank(options: BrowserContextOptions = {}): Promise<Page> {
    assert.ok(browser);
    const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
    this.t.after(() => context.close());
    context.setDefaultTimeout(patienceMs);
    const page = await context.newPage();
    page.on("pageerror", (error) => this.faults.push(error.stack ?? error.message));
    page.on("dialog", (dialog) => void (dialog.type() === "beforeunload" ? dialog.accept() : dialog.dismiss()));
    page.on("console", (message) => {
      if (/Content.Security.Policy|Trusted/.test(message.text()) && !message.location().url.endsWith("/frame.html"))
        this.faults.push(message.text());
    });
    page.on("request", (request) => {
      if (/^http/.test(request.url()) && new URL(request.url()).hostname !== "127.0.0.1") this.faults.push(request.url());
    });
    return page;
  }

  async open(route: Record<string, string> = {}, options: BrowserContextOptions = {}): Promise<Page> {
    const page = await this.blank(options);
    await page.goto(
      `${options.baseURL ?? hub.url}/#${new URLSearchParams({ token, workspace: this.workspace, ...route }).toString()}`,
    );
    await page.getByRole("tablist", { name: "Views" }).waitFor();
    return page;
  }
}

export function scenario(name: string, run: (scene: Scene) => Promise<void>): void {
  test(name, async (t) => {
    const scene = new Scene(t);
    await hub.call("workspace_create", { name: scene.workspace });
    await run(scene);
    assert.deepEqual(scene.faults, []);
  });
}

/** Gives the workspace's kernels Debian's Python, with its matplotlib and pandas. */
export async function useSystemPython(scene: Scene): Promise<void> {
  const ran = await scene.call("exec", { cmd: "/usr/bin/python3 -m venv --system-site-packages --without-pip .venv" });
  assert.equal(ran.exit_code, 0, ran.stderr);
}

export const factsOf = (page: Page) => page.getByRole("region", { name: "This workspace" });
