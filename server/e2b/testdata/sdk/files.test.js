import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";
import { FileNotFoundError } from "@e2b/code-interpreter";
import { create, eventually, sh } from "./helpers.js";

test("each way to write gives the same bytes", async (t) => {
  const box = await create(t);
  const bytes = randomBytes(20 << 20);
  await box.files.write("form", new Blob([bytes]));
  await box.files.write("/tmp/stream", new Blob([bytes]).stream());
  await box.files.write("gzip", new Blob([bytes]), { gzip: true });
  for (const path of ["form", "/tmp/stream", "gzip"]) assert.ok(bytes.equals(await box.files.read(path, { format: "bytes", gzip: true })));
  const names = ["empty", 'a dir/é "q";%41.txt', "back\\slash", "line\nend", "~name"];
  const written = await box.files.write(names.map((path, i) => ({ path, data: "x".repeat(i) })));
  assert.deepEqual(written.map((each) => each.path), names.map((name) => "/home/user/" + name));
  for (const [i, name] of names.entries()) assert.equal(await box.files.read(name), "x".repeat(i));
  await assert.rejects(box.files.read("missing"), FileNotFoundError);
  await assert.rejects(box.files.write("/usr/file", new Blob([bytes])), /read-only/);
});

test("a list has everything, under the path that was given", async (t) => {
  const box = await create(t);
  await sh(box, "mkdir -p app/.git; echo '*' >app/.gitignore; touch app/.git/HEAD; chmod 750 app/.git; ln -s .gitignore app/link; ln -s app alias");
  const entries = await box.files.list("alias", { depth: 2 });
  assert.deepEqual(
    entries.map((each) => [each.path, each.permissions, each.owner, each.symlinkTarget]),
    [
      ["/home/user/alias/.git", "drwxr-x---", "user", undefined],
      ["/home/user/alias/.git/HEAD", "-rw-r--r--", "user", undefined],
      ["/home/user/alias/.gitignore", "-rw-r--r--", "user", undefined],
      ["/home/user/alias/link", "lrwxrwxrwx", "user", "/home/user/app/.gitignore"],
    ],
  );
  await sh(box, "mkdir /tmp/many; cd /tmp/many; seq -f '%0200g' 15000 | xargs touch");
  assert.equal(new Set((await box.files.list("/tmp/many")).map((each) => each.path)).size, 15_000);
  assert.ok((await box.files.list("/")).some((each) => each.path === "/home"));
});

test("files are made, moved and removed, with their metadata", async (t) => {
  const box = await create(t);
  assert.deepEqual([await box.files.makeDir("a/b"), await box.files.makeDir("a/b")], [true, false]);
  await box.files.write("a/b/file", "1", { metadata: { author: "a" } });
  await assert.rejects(box.files.makeDir("a/b/file"));
  assert.deepEqual((await box.files.rename("a/b/file", "moved")).metadata, { author: "a" });
  await box.runCode("import os; os.setxattr('moved', 'user.other', b'kept')");
  await box.files.write("moved", "2");
  assert.equal((await box.runCode("os.listxattr('moved')")).text, "['user.other']");
  await box.files.remove("a");
  await box.files.remove("a");
  assert.equal(await box.files.exists("a"), false);
  await box.files.rename("moved", "/tmp/moved");
  assert.equal(await box.files.read("/tmp/moved"), "2");
});

test("a watch reports each kind of change, at the depth asked for", async (t) => {
  const box = await create(t);
  await box.files.write([{ path: "w/old", data: "1" }, { path: "w/.gitignore", data: "*" }, { path: "w/deep/old", data: "1" }]);
  const shallow = [];
  const deep = [];
  await box.files.watchDir("w", (event) => shallow.push(`${event.type} ${event.name}`));
  await box.files.watchDir("w", (event) => deep.push(`${event.type} ${event.name} ${event.entry?.size}`), { recursive: true, includeEntry: true });
  await box.files.write("w/old", "2");
  await box.files.write("w/new", "2");
  await box.files.write("w/deep/old", "22");
  await sh(box, "cd w; chmod +x new; mv new moved; rm moved");
  await eventually(() => shallow.includes("remove moved") && deep.includes("write deep/old 2"));
  assert.deepEqual(shallow, ["write old", "create new", "write new", "chmod new", "rename new", "create moved", "remove moved"]);
});

test("a signed address allows one thing, until it expires", async (t) => {
  const box = await create(t);
  const other = await create(t);
  await other.files.write("file", "other's");
  const form = new FormData();
  form.append("file", new Blob(["<script>"]), "/tmp/elsewhere");
  assert.equal((await fetch(await box.uploadUrl("file"), { method: "POST", body: form })).status, 200);
  const address = await box.downloadUrl("file", { useSignatureExpiration: 600 });
  const reply = await fetch(address);
  assert.deepEqual([await reply.text(), reply.headers.get("Content-Type")], ["<script>", "application/octet-stream"]);
  const refused = [
    fetch(address, { method: "POST", body: "new" }),
    fetch(address.replace("path=file", "path=.profile")),
    fetch(address.replace(/signature_expiration=\d+/, "")),
    fetch(address.replace(/signature=[^&]*/, "")),
    fetch(await box.downloadUrl("file", { useSignatureExpiration: -5 })),
  ];
  assert.deepEqual((await Promise.all(refused)).map((each) => each.status), [401, 401, 401, 401, 401]);
});
