// Drives a hub with the official TypeScript client: "http URL TOKEN", or "stdio COMMAND ARGUMENTS...".
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";

const [kind, target, ...rest] = process.argv.slice(2);
const client = new Client({ name: "interop", version: "1" });
await client.connect(
  kind === "http"
    ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers: { Authorization: `Bearer ${rest[0]}` } } })
    : new StdioClientTransport({ command: target, args: rest }),
);

/**
 * @param {string} name
 * @param {Record<string, unknown>} args
 * @param {import("@modelcontextprotocol/sdk/shared/protocol.js").RequestOptions} [options]
 * @returns {Promise<any>}
 */
const call = (name, args, options) => client.callTool({ name, arguments: args }, undefined, options);

await client.ping();
const { tools } = await client.listTools();
assert.equal(tools.find((tool) => tool.name === "read")?.annotations?.readOnlyHint, true);
assert.equal(tools.find((tool) => tool.name === "exec")?.annotations?.readOnlyHint, false);

const ran = await call("exec", { cmd: "echo hello; exit 3" });
assert.equal(ran.content[0].text, "hello\n[exit code 3]");
assert.equal(ran.structuredContent.exit_code, 3);
assert.equal((await call("exec", { cmd: "true", timeout: 1 })).isError, true);

const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";
const plot = await call("kernel_run", { code: `display({"image/png": "${pixel}"}, raw=True)` });
assert.deepEqual(plot.content[1], { type: "image", mimeType: "image/png", data: pixel });
assert.equal(plot.structuredContent, undefined);

// The first report of progress cancels the call, once it holds a lock that only its end releases.
const abort = new AbortController();
const cancelWhenHeld = async () => {
  await call("exec", { cmd: "until [ -e held ]; do sleep 0.01; done" });
  abort.abort();
};
await assert.rejects(call("exec", { cmd: "flock lock sh -c 'touch held; sleep 600'", timeout_ms: 600000 }, { signal: abort.signal, onprogress: cancelWhenHeld }));
assert.equal((await call("exec", { cmd: "flock lock true" })).structuredContent.exit_code, 0);

const changed = new Promise((resolve) => client.setNotificationHandler(ToolListChangedNotificationSchema, resolve));
await call("skill_save", { name: "greet", description: "Greets.", cmd: 'echo "hi $who"', params: { who: "a name" } });
await changed;
assert.ok((await client.listTools()).tools.some((tool) => tool.name === "greet"));
assert.equal((await call("greet", { who: "$(you)" })).structuredContent.stdout, "hi $(you)\n");

await client.close();
console.log("passed");
