import assert from "node:assert/strict";
import { test } from "node:test";
import { AuthenticationError, Sandbox, SandboxNotFoundError, Template, TimeoutError, Volume } from "@e2b/code-interpreter";
import { create, eventually, sh, visit } from "./helpers.js";

const stateOf = async (box) => (await box.getInfo()).state;

const echoHeaders = `python -c '
import http.server as h
class Echo(h.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200); self.end_headers(); self.wfile.write(str(self.headers).encode())
h.HTTPServer(("127.0.0.1", 8000), Echo).serve_forever()'`;

test("a sandbox has a user with a home, and ends with a kill", async (t) => {
  const box = await create(t, { envs: { GREETING: "hello" }, metadata: { app: "a" } });
  assert.equal(await sh(box, "echo $GREETING $(whoami) ~ $PWD $(sudo python -c 'print(1)')"), "hello user /home/user /home/user 1\n");
  const info = await box.getInfo();
  assert.deepEqual([info.metadata, info.state, info.endAt - info.startedAt], [{ app: "a" }, "running", 300_000]);
  const command = await box.commands.run("sleep 1000", { background: true });
  assert.deepEqual([await box.kill(), await box.kill(), await box.isRunning()], [true, false, false]);
  await assert.rejects(command.wait(), TimeoutError);
  await assert.rejects(Sandbox.connect(box.sandboxId), SandboxNotFoundError);
  await assert.rejects(Sandbox.create({ apiKey: "e2b_" + "0".repeat(40) }), AuthenticationError);
});

test("a list filters by any metadata, and its pages survive a kill", async (t) => {
  const metadata = { "a b&c=%": "ü+ &=%41", long: "x".repeat(2000) };
  const ids = [];
  for (let i = 0; i < 5; i++) ids.push((await create(t, { metadata })).sandboxId);
  await create(t, { metadata: { "a b&c=%": "other" } });
  await Sandbox.pause(ids[0]);
  const seen = [];
  for (const pages = Sandbox.list({ query: { metadata, state: ["running"] }, limit: 2 }); pages.hasNext; ) {
    seen.push(...(await pages.nextItems()).map((each) => each.sandboxId));
    await Sandbox.kill(seen.at(-1));
  }
  assert.deepEqual(seen, ids.slice(1).reverse());
});

test("a timeout kills or pauses, and connect only extends it", async (t) => {
  const killed = await create(t);
  const paused = await create(t, { lifecycle: { onTimeout: "pause" } });
  const { endAt } = await killed.getInfo();
  await killed.connect({ timeoutMs: 1000 });
  assert.deepEqual((await killed.getInfo()).endAt, endAt);
  await paused.runCode("kept = 7");
  await Promise.all([killed.setTimeout(1000), paused.setTimeout(1000)]);
  await eventually(async () => !(await killed.isRunning()) && (await stateOf(paused)) === "paused");
  await assert.rejects(killed.getInfo(), SandboxNotFoundError);
  await assert.rejects(paused.files.read("a"), /paused/);
  await paused.connect();
  assert.equal((await paused.runCode("kept")).text, "7");
});

test("a pause keeps processes, unless it drops the memory", async (t) => {
  const box = await create(t);
  const cat = await box.commands.run("cat", { background: true, stdin: true, timeoutMs: 0 });
  await box.runCode("kept = 7; open('file', 'w').write('8')");
  assert.deepEqual([await box.pause(), await box.pause()], [true, false]);
  await box.connect();
  await cat.sendStdin("alive");
  await cat.closeStdin();
  assert.equal((await cat.wait()).stdout, "alive");
  await box.pause({ keepMemory: false });
  await box.connect();
  assert.deepEqual([(await box.runCode("kept")).error.name, await box.files.read("file")], ["NameError", "8"]);
});

test("snapshots and forks have the files, the variables and the contexts", async (t) => {
  const box = await create(t, { envs: { A: "1" } });
  await box.files.write("src/version", "one");
  const context = await box.createCodeContext({ cwd: "src" });
  await box.runCode("kept = 7", { context });
  const first = await box.createSnapshot({ name: "prepared" });
  await box.files.write("src/version", "two");
  await box.createSnapshot({ name: "prepared" });
  const copies = [await create(t, { template: first.snapshotId }), await create(t, { template: "prepared" }), ...(await box.fork())];
  assert.equal((await box.listSnapshots().nextItems()).length, 2);
  assert.deepEqual([await Sandbox.deleteSnapshot("prepared"), await Sandbox.deleteSnapshot(first.snapshotId)], [true, false]);
  const seen = [];
  for (const copy of copies) seen.push((await copy.runCode("import os; f\"{kept} {os.environ['A']} {open('version').read()}\"", { context })).text);
  assert.deepEqual(seen, ["7 1 one", "7 1 two", "7 1 two"]);
  await copies[2].kill();
});

test("a host reaches its port, and wakes a sandbox that asks for that", async (t) => {
  const box = await create(t, { lifecycle: { onTimeout: "pause", autoResume: true }, network: { maskRequestHost: "masked:${PORT}" } });
  await box.commands.run(echoHeaders, { background: true, timeoutMs: 0 });
  const host = box.getHost(8000);
  await eventually(async () => (await visit(host)).status === 200);
  await box.pause();
  assert.match((await visit(host)).body, /^Host: masked:8000$/m);
  assert.equal(await stateOf(box), "running");
  assert.equal((await visit(host.replace(/.{4}\./, "zzzz."))).status, 502);
  assert.match((await visit(box.getHost(47128))).body, /nothing in the sandbox listens/);
});

test("a port that is not public needs the token, which its server never sees", async (t) => {
  const box = await create(t, { network: { allowPublicTraffic: false } });
  await box.commands.run(echoHeaders, { background: true, timeoutMs: 0 });
  const withToken = () => visit(box.getHost(8000), { "e2b-traffic-access-token": box.trafficAccessToken });
  await eventually(async () => (await withToken()).status === 200);
  assert.ok(!(await withToken()).body.includes(box.trafficAccessToken));
  assert.equal((await visit(box.getHost(8000))).status, 403);
  const [fork] = await box.fork();
  assert.equal((await visit(fork.getHost(8000))).status, 403);
  await fork.kill();
});

test("metrics show what is used", async (t) => {
  const box = await create(t);
  await sh(box, "head -c 30000000 /dev/urandom >large");
  await eventually(async () => (await box.getMetrics()).at(-1).diskUsed > 29e6);
  assert.equal((await box.getMetrics())[0].memTotal, (await box.getInfo()).memoryMB * 2 ** 20);
  assert.deepEqual(await box.getMetrics({ end: new Date(1000) }), []);
});

test("what is not supported is refused by name", async () => {
  await assert.rejects(Sandbox.create("unknown"), /no template "unknown"/);
  await assert.rejects(Sandbox.create({ volumeMounts: { "/data": "shared" } }), /no volumes/);
  await assert.rejects(Sandbox.create({ network: { egressProxy: { address: "proxy.test:1080" } } }), /egressProxy/);
  await assert.rejects(Sandbox.create({ network: { rules: { "a.test": [{ transform: { headers: { A: "b" } } }] } } }), /rules/);
  await assert.rejects(Sandbox.create({ network: { denyOut: ["a.test"] } }), /no address and no range/);
  await assert.rejects(Volume.create("shared"), /no volumes/);
  await assert.rejects(Template.build(Template().fromBaseImage(), "mine"), /does not build/);
});
