import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { InvalidArgumentError, Sandbox, TimeoutError } from "@e2b/code-interpreter";
import { create, eventually, sh } from "./helpers.js";

test("a command has its directory, its variables and the user's profile", async (t) => {
  const box = await create(t);
  await box.files.write("~/.profile", "export FROM_PROFILE=yes");
  assert.equal(await sh(box, "echo $PWD $A $FROM_PROFILE ${BASH_ENV-unset}", { cwd: "/tmp", envs: { A: "é" } }), "/tmp é yes unset\n");
  await assert.rejects(sh(box, "echo why >&2; exit 3"), { exitCode: 3, stderr: "why\n", error: "exit status 3" });
  await assert.rejects(sh(box, "true", { cwd: "missing" }), InvalidArgumentError);
  await assert.rejects(sh(box, "true", { user: "nobody" }), /only one user/);
});

test("a slow reader gets all of a large output", async (t) => {
  const box = await create(t);
  let delay = 1000;
  const onStdout = () => sleep(delay).then(() => (delay = 0));
  const lines = (await sh(box, "seq 3000000", { onStdout, timeoutMs: 0 })).split("\n");
  assert.equal(lines.findIndex((line, i) => Number(line) !== i + 1), 3_000_000);
});

test("a command lasts as long as its output", async (t) => {
  const box = await create(t);
  assert.equal(await sh(box, "exec > >(sleep 0.2; tee log) 2>&1; echo late"), "late\n");
  assert.equal(await sh(box, "sleep 1000 >/dev/null 2>&1 & echo early"), "early\n");
  const holder = await box.commands.run("sleep 1000 &", { background: true });
  await eventually(async () => (await sh(box, `kill -0 ${holder.pid} || echo gone`)) === "gone\n");
  assert.equal(await holder.kill(), true);
  await holder.wait();
});

test("many commands run at once", async (t) => {
  const box = await create(t);
  const numbers = [...Array(50).keys()];
  const run = (n) => sh(box, `touch ${n}; until set -- *; [ $# = 50 ]; do sleep 0.2; done; echo ${n}`, { timeoutMs: 3_600_000 });
  assert.deepEqual((await Promise.all(numbers.map(run))).map(Number), numbers);
});

test("a command outlives its client, and another can follow it", async (t) => {
  const box = await create(t);
  const started = await box.commands.run("read line; echo $$ $line", { background: true, stdin: true });
  await started.disconnect();
  const other = await Sandbox.connect(box.sandboxId);
  assert.deepEqual((await other.commands.list()).map((each) => [each.pid, each.args[2]]), [[started.pid, "read line; echo $$ $line"]]);
  const followed = await other.commands.connect(started.pid);
  await followed.sendStdin("typed\n");
  assert.equal((await followed.wait()).stdout, `${started.pid} typed\n`);
  assert.deepEqual(await other.commands.list(), []);
});

test("a kill and a timeout end a command", async (t) => {
  const box = await create(t);
  const killed = await box.commands.run("sleep 1000", { background: true });
  assert.equal(await killed.kill(), true);
  await assert.rejects(killed.wait(), { exitCode: -1 });
  assert.equal(await killed.kill(), false);
  await assert.rejects(sh(box, "sleep 1000", { timeoutMs: 500 }), TimeoutError);
  await eventually(async () => (await box.commands.list()).length === 0);
});

test("a terminal takes keys and a new size", async (t) => {
  const box = await create(t);
  let shown = "";
  await box.files.write(".profile", "export FROM_PROFILE=yes");
  const shell = await box.pty.create({ cols: 80, rows: 24, onData: (data) => (shown += Buffer.from(data)) });
  await box.pty.resize(shell.pid, { cols: 111, rows: 33 });
  await box.pty.sendInput(shell.pid, Buffer.from("echo $(stty size) $FROM_PROFILE; exit\n"));
  await shell.wait();
  assert.match(shown, /33 111 yes/);
});
