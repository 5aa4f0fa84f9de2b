import assert from "node:assert/strict";
import { answer, button, eventually, factsOf, hub, scenario, shows } from "./console";

scenario("a snapshot is taken, restored and branched", async (scene) => {
  await scene.call("write", { path: "a.txt", content: "good" });
  const page = await scene.open({ view: "versions" });
  await button(page, "Take a snapshot").click();
  await answer(page, "Take", "good state");
  await scene.call("write", { path: "a.txt", content: "bad" });
  await button(page, "Restore good state").click();
  await answer(page, "Restore");
  assert.equal((await scene.read("a.txt")).toString(), "good");
  await button(page, "New workspace from good state").click();
  await answer(page, "Create", "branch");
  await page.getByRole("heading", { name: "branch", exact: true }).waitFor();
  assert.equal((await hub.call("exec", { cmd: "cat a.txt" }, "branch")).stdout, "good");
});

scenario("a tree's changes are shown side by side, and applied to main", async (scene) => {
  await scene.call("exec", { cmd: "printf 'same\\nold\\n' >a.txt; echo x >gone" });
  await scene.call("tree_create", { name: "trial" });
  await scene.call("exec", { tree: "trial", cmd: "sed -i s/old/new/ a.txt; rm gone; printf '\\0' >'ä b.bin'" });
  const page = await scene.open({ view: "versions" });
  await button(page, "Changes in trial").click();
  await shows(page.getByRole("region", { name: "a.txt" }).getByRole("row").last(), /2\s+old\s+2\s+new/);
  assert.deepEqual(await page.locator(".diff h3").allInnerTexts(), ["a.txt", "gone (deleted)", "ä b.bin (new)"]);
  await button(page, "Apply to main").click();
  await answer(page, "Apply");
  assert.equal((await scene.call("exec", { cmd: "cat a.txt; echo *" })).stdout, "same\nnew\na.txt ä b.bin\n");
});

scenario("limits, the network and the environment are changed", async (scene) => {
  await scene.call("workspace_update", { env: { KEPT: "1", GONE: "2" } });
  const page = await scene.open();
  await button(page, `Settings of ${scene.workspace}`).click();
  await page.getByLabel("Disk (MB)").fill("500");
  await page.getByRole("combobox", { name: "Network" }).selectOption("none");
  await eventually(async () => assert.equal(await page.getByRole("textbox", { name: "Environment" }).inputValue(), "GONE\nKEPT"));
  await page.getByRole("textbox", { name: "Environment" }).fill("KEPT\nNEW=a=b");
  await answer(page, "Save");
  await shows(factsOf(page), /Network\s+none/);
  assert.equal((await scene.call("workspace_info", {})).limits.disk_mb, 500);
  assert.equal((await scene.call("exec", { cmd: "echo $KEPT$GONE $NEW" })).stdout, "1 a=b\n");
});

scenario("a workspace is made on an image", async (scene) => {
  const page = await scene.open();
  await button(page, "New workspace").click();
  await page.getByRole("combobox", { name: "Start from" }).selectOption("image");
  await page.getByRole("combobox", { name: "Image", exact: true }).fill(await hub.saveImage());
  await answer(page, "Create", "on image");
  await shows(factsOf(page), /Image\s+docker-archive/);
  assert.equal((await hub.call("exec", { cmd: "echo /bin/*" }, "on image")).stdout, "/bin/sh /bin/sudo\n");
  await page.getByRole("tab", { name: "sh p1" }).waitFor();
});
