import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { build } from "esbuild";
import type * as sandhub from "sandhub";
import { button, eventually, factsOf, hub, scenario, shows } from "./console";
import { token } from "./hub";

scenario("the side bar filters many workspaces, and keeps the one on show", async (scene) => {
  for (let n = 0; n < 130; n++) await hub.call("workspace_create", { name: `chat-${n}`, labels: { user: `u${n % 10}` } });
  const last = await hub.call("workspace_create", { name: "last", labels: { plan: "free" }, delete_after_ms: 7_200_000 });
  const page = await scene.open({ workspace: "last" });
  const names = page.getByRole("list", { name: "Workspaces" }).locator(".workspace > .row .name");
  const lists = (wanted: string[]) => eventually(async () => assert.deepEqual(await names.allInnerTexts(), wanted));
  await shows(factsOf(page), /plan=free\s+Deleted\s+after 2 hours idle/);
  assert.equal(await names.count(), 101);
  await button(page, "Show more").click();
  await eventually(async () => assert.equal(await names.count(), 133));

  const filter = page.getByRole("searchbox", { name: "Filter the workspaces" });
  await filter.fill("user=u7 CHAT-12");
  await lists(["last", "chat-127"]);
  await names.last().click();
  await shows(page.getByRole("heading", { level: 1 }), "chat-127");
  await lists(["chat-127"]);
  await page.goBack();
  await shows(page.getByRole("heading", { level: 1 }), "last");
  await filter.fill("");
  await hub.call("exec", { cmd: "true" }, "chat-5");
  await page.getByRole("combobox", { name: "State of the workspaces" }).selectOption("running");
  await lists(["chat-5", "last"]);
  await hub.call("workspace_delete", { workspace: last.id });
  await shows(page.locator("main"), "There is no workspace last");
});

scenario("the library works in a page of an allowed origin", async (scene) => {
  const bundled = await build({
    entryPoints: ["../server/client/typescript/src/index.ts"],
    conditions: ["sandhub-source"],
    bundle: true,
    globalName: "library",
    write: false,
  });
  const site = createServer((_, response) =>
    response.end(`<!doctype html><script>${bundled.outputFiles[0]?.text ?? ""}</script>`),
  );
  scene.t.after(() => site.close().closeAllConnections());
  await once(site.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${(site.address() as AddressInfo).port}`;
  const scoped = (await scene.call("token_create", {})).token ?? "";
  const page = await scene.blank();
  await page.goto(origin);
  const use = (given: string) =>
    page.evaluate(
      async (options) => {
        const { Hub } = (globalThis as unknown as { library: typeof sandhub }).library;
        const box = await (await Hub.connect(options)).workspace();
        await box.files.write("dir/n", new Blob(["21"]));
        await box.files.writeArchive("copy", "tar", await (await box.files.openArchive("dir", "tar")).blob());
        const part = await box.files.open("copy/n", { range: "bytes=1-" });
        const seen = [part.headers.get("Content-Range"), await part.text()];
        for await (const { data } of box.execStream("cat copy/n")) seen.push(data);
        return seen;
      },
      { url: hub.url, token: given },
    );
  await assert.rejects(use(scoped), /--allow-origin/);
  await hub.stop();
  hub.flags = ["--allow-origin", origin];
  await hub.start();
  assert.deepEqual(await use(scoped), ["bytes 1-1/2", "1", "21"]);
  await assert.rejects(use(token), /admin token/);
});
