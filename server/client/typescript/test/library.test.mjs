import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { mkdtemp } from "node:fs/promises";
import { after, test } from "node:test";
import * as sandhub from "sandhub";
import tar from "tar-stream";
import { Readable } from "node:stream";
import { localFiles } from "../dist/node-files.js";
import { openRelay, startHub } from "./harness.mjs";

const { Hub } = sandhub;
const local = await startHub();
const hub = await Hub.connect({ dataDir: local.dataDir });
after(() => hub.close().then(local.remove));

/** It prints once it holds the lock, and keeps that until it is killed. */
const holdLock = "flock lock sh -c 'echo held; exec sleep 1000'";

/**
 * @param {import("node:test").TestContext} t
 * @param {sandhub.Workspace} box
 * @param {sandhub.HubOptions} [options]
 */
async function throughRelay(t, box, options) {
  const relay = await openRelay(local.url);
  const other = await Hub.connect({ url: relay.url, token: local.token, ...options });
  t.after(() => other.close().then(relay.close));
  return { relay, other, far: await other.workspace(box.id) };
}

test("disposal deletes only what was created", async () => {
  const made = await hub.createWorkspace({ labels: { test: "disposal" } });
  const found = [];
  for await (const each of hub.workspaces({ labels: { test: "disposal" } })) found.push(each);
  await found[0]?.[Symbol.asyncDispose]();
  assert.deepEqual([found.length, (await made.refresh()).labels], [1, { test: "disposal" }]);
  await made[Symbol.asyncDispose]();
  await assert.rejects(made.exec("true"), sandhub.NotFoundError);
});

test("a value that is missing changes nothing, and finds nothing", async () => {
  const box = await hub.createWorkspace();
  const missing = /** @type {string} */ (/** @type {unknown} */ (undefined));
  await box.files.write("kept", "old");
  await assert.rejects(box.files.write("kept", missing), { name: "InvalidError" });
  await assert.rejects(hub.workspaces({ labels: { user: missing } }).next(), /no value/);
  assert.equal(await box.files.read("kept"), "old");
});

test("a call waits for its callbacks, which run in order", async () => {
  const box = await hub.createWorkspace();
  let seen = "";
  let delay = 300;
  const later = () => new Promise((resolve) => setTimeout(resolve, (delay /= 3)));
  await box.exec("echo 1; sleep 0.01; echo 2; sleep 0.01; echo 3", { onStdout: (text) => later().then(() => (seen += text)) });
  assert.equal(seen, "1\n2\n3\n");
  delay = 300;
  await assert.rejects(box.exec("echo a", { onStdout: () => later().then(() => Promise.reject(Error("late"))) }), /late/);
});

test("the local token goes to no other address", async (t) => {
  const killed = await startHub();
  t.after(killed.remove);
  await killed.stop("SIGKILL");
  await assert.rejects(Hub.connect({ url: killed.url, dataDir: local.dataDir }), /needs a token/);
  await assert.rejects(Hub.connect({ dataDir: killed.dataDir }), /no hub is running/);
  await assert.rejects(Hub.connect({ url: killed.url, token: "token" }), sandhub.UnreachableError);
  await assert.rejects(Hub.connect({ url: local.url, token: "wrong" }), sandhub.UnauthorizedError);
});

test("commands and cells", async () => {
  const box = await hub.createWorkspace();
  let seen = "";
  const ran = await box.exec(String.raw`printf '\xc3'; sleep 0.1; printf '\xa9\xc3'; exit 3`, {
    onStdout: (text) => (seen += text),
  });
  assert.deepEqual([ran.exit_code, ran.stdout, seen], [3, "é\ufffd", "é\ufffd"]);
  assert.match((await box.tools.exec({ cmd: "true", detach: true })).id, /^p/);
  assert.equal((await box.tools.exec({ cmd: "true" })).exit_code, 0);
  // @ts-expect-error an early answer has no exit code
  assert.equal((await box.tools.exec({ cmd: "sleep 1000", answer_after_ms: 3000 })).exit_code, undefined);
  // @ts-expect-error the name is wrong
  await assert.rejects(box.exec("true", { timeout: 1 }), /timeout_ms/);
  await assert.rejects(box.exec("true", { stdin: "é".repeat(9 << 20) }), sandhub.LimitError);

  /** @type {unknown[]} */
  const shown = [];
  const cell = await box.run("display(1); input('?')", {
    onDisplay: ({ data }) => shown.push(data),
    onInput: async () => "typed",
  });
  assert.deepEqual([cell.value, shown], ["'typed'", [cell.outputs[0]?.data]]);
  await box.run("x = 0");
  const snapshot = await box.snapshot();
  const counts = await Promise.all(Array.from({ length: 20 }, () => box.run("x += 1; x")));
  assert.ok(counts.every(({ value }, i) => value === String(i + 1)));
  await box.restore(snapshot);
  assert.equal((await box.runStream("print(1); x").result()).value, "0");
});

test("more calls than a session allows run at once", async () => {
  const box = await hub.createWorkspace();
  const process = await box.start("cat; exit 4");
  const waits = Array.from({ length: 600 }, () => process.wait());
  void process.write(new Uint8Array(200_000).fill(97));
  void process.write("end");
  await process.closeStdin();
  assert.ok(
    (await Promise.all(waits)).every(
      ({ exit_code, output }) => exit_code === 4 && output?.stdout === `${"a".repeat(200_000)}end`,
    ),
  );
  await assert.rejects(process.waitFor({ pattern: "never" }), sandhub.NotReadyError);
});

test("a slow reader slows its command, and loses nothing", async () => {
  const box = await hub.createWorkspace();
  const stream = box.execStream("head -c 90000000 /dev/zero; touch done");
  await stream.backedUp;
  assert.equal(await box.files.exists("done"), false);
  let size = 0;
  for await (const { bytes } of stream) size += bytes.length;
  assert.deepEqual([size, (await stream.result()).success], [90_000_000, true]);
});

test("each way to cancel kills the job", async (t) => {
  const box = await hub.createWorkspace();
  const { relay, other, far } = await throughRelay(t, box);
  const isFree = async () => assert.ok((await box.exec("flock lock true")).success);
  for await (const { data } of box.execStream(holdLock)) if (data) break;
  await isFree();
  await assert.rejects(box.exec(holdLock, { onStdout: () => Promise.reject(new Error("mine")) }), /mine/);
  await isFree();
  const abort = new AbortController();
  const cutAndAbort = () => {
    relay.cut();
    abort.abort();
  };
  await assert.rejects(far.exec(holdLock, { signal: abort.signal, onStdout: cutAndAbort }), { name: "AbortError" });
  await isFree();
  await assert.rejects(far.exec(holdLock, { onStdout: () => other.close() }), sandhub.CancelledError);
  await isFree();
});

test("a silent connection is replaced, and a lost one reported", async (t) => {
  const box = await hub.createWorkspace();
  const { relay, far } = await throughRelay(t, box, { silenceMs: 200 });
  relay.silence();
  assert.equal((await far.exec("echo once >>runs; sleep 1; cat runs")).stdout, "once\n");
  const impatient = await throughRelay(t, box, { patienceMs: 0 });
  impatient.relay.close();
  await assert.rejects(impatient.far.refresh(), sandhub.UnreachableError);
});

test("a feed misses nothing, and reports a break", async (t) => {
  const box = await hub.createWorkspace();
  const { relay, far } = await throughRelay(t, box);
  const changes = await far.files.watch();
  await box.files.mkdir("new");
  const seen = [];
  for await (const { op } of changes) {
    seen.push(op);
    if (op === "overflow") await changes.close();
    relay.cut();
  }
  assert.deepEqual([seen[0], seen.at(-1)], ["create", "overflow"]);
  await assert.rejects(
    box.files.watch("../outside").then((feed) => feed.result()),
    sandhub.OutsideWorkspaceError,
  );
});

test("files and directories come back as they were", async (t) => {
  const box = await hub.createWorkspace();
  const { files } = box;
  await files.write("dir/a b%?#.txt", new Blob(["é0123"]), { mode: 0o600 });
  assert.deepEqual([await files.read("dir/a b%?#.txt"), (await files.stat("dir/a b%?#.txt")).mode], ["é0123", "600"]);
  assert.equal(await (await files.open("dir/a b%?#.txt", { range: "bytes=3-4" })).text(), "12");
  assert.equal((await files.list(".", { depth: Infinity })).length, 2);
  await assert.rejects(files.read("missing"), sandhub.NotFoundError);
  await assert.rejects(files.upload("missing"), { code: "ENOENT" });

  const cwd = await mkdtemp(`${local.dir}/files-`);
  execSync("mkdir -p src/.git src/empty src/$(seq -s _ 60); cd src; seq 900000 >é; : >run; chmod 700 run; ln -s /nowhere link", {
    cwd,
  });
  await files.upload(`${cwd}/src`);
  await assert.rejects(files.upload(`${cwd}/src`, "../outside"), sandhub.OutsideWorkspaceError);
  await box.exec("ln src/run src/hard");
  for (let i = 0; i < 2; i++) await files.download("src", `${cwd}/deep/back`);
  await files.upload(`${cwd}/src/run`, "one");
  await files.download("one", `${cwd}/one`);
  await files.download(".", `${cwd}/all`);
  execSync("touch src/hard; diff -r --no-dereference src deep/back && test -x deep/back/run && test -x one && test -x all/one", {
    cwd,
  });

  const { relay, far } = await throughRelay(t, box);
  relay.left = 3_000_000;
  for (const remote of ["src", "src/é"])
    await assert.rejects(far.files.download(remote, `${cwd}/deep/partial`), sandhub.UnreachableError);
  assert.deepEqual(readdirSync(`${cwd}/deep`), ["back"]);
});

test("a transfer renames no file whose name is not UTF-8", async () => {
  const box = await hub.createWorkspace();
  const cwd = await mkdtemp(`${local.dir}/names-`);
  const make = String.raw`mkdir file link; touch "file/$(printf 'caf\351')"; ln -s "$(printf 'caf\351')" link/a`;
  execSync(make, { cwd });
  await box.exec(make);
  const refusal = { code: "invalid", message: /is not UTF-8/ };
  for (const dir of ["file", "link"]) {
    await assert.rejects(box.files.upload(`${cwd}/${dir}`, "copy"), refusal);
    await assert.rejects(box.files.download(dir, `${cwd}/copy`), refusal);
  }
  assert.deepEqual([readdirSync(cwd), await box.files.exists("copy")], [["file", "link"], false]);
});

test("an archive writes nothing outside", async () => {
  const cwd = await mkdtemp(`${local.dir}/archives-`);
  execSync("mkdir outside into; ln -s ../outside into/old", { cwd });
  /** @type {[name: string, type?: "symlink" | "link" | "directory", linkname?: string][][]} */
  const archives = [
    [["../../outside/a"]],
    [[`${cwd}/outside/a`]],
    [["a", "symlink", `${cwd}/outside`], ["a/b"]],
    [["a", "symlink", `${cwd}/outside/a`], ["a"]],
    [["a", "link", "../old"]],
    [["first"], ["old", "directory"], ["old/a"]],
  ];
  for (const entries of archives) {
    const archive = tar.pack();
    for (const [name, type = "file", linkname] of entries) archive.entry({ name, type, linkname }, "");
    archive.finalize();
    await assert.rejects(localFiles.writeDirectory(`${cwd}/into`, /** @type {any} */ (Readable.toWeb(Readable.from(archive)))));
    assert.deepEqual([readdirSync(`${cwd}/outside`), readdirSync(`${cwd}/into`)], [[], ["old"]]);
  }
});

test("a model's calls", async () => {
  const box = await hub.createWorkspace();
  assert.equal((await box.modelTools("anthropic"))[0]?.input_schema.type, "object");
  await box.files.write("dot.gif", Buffer.from("47494638396101000100800000ffffff0000002c00000000010001000002024401003b", "hex"));
  const { content } = await box.runToolCall({ type: "tool_use", id: "1", name: "read", input: { paths: ["dot.gif"] } });
  assert.deepEqual(
    content.map(({ type }) => type),
    ["text", "image"],
  );
  const { output } = await box.runToolCall({ type: "function_call", call_id: "2", name: "token_create", arguments: "{}" });
  assert.match(String(output), /unknown_tool/);
});
