import http from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { Sandbox } from "@e2b/code-interpreter";

/** Returns a sandbox that is killed after the test. */
export async function create(t, options = {}) {
  const box = await Sandbox.create(options);
  t.after(() => box.kill());
  return box;
}

export const sh = async (box, script, options) => (await box.commands.run(script, options)).stdout;

export async function eventually(condition) {
  while (!(await condition())) await sleep(20);
}

/** Asks the hub itself for a host, since Node does not resolve names under localhost. */
export function visit(host, headers = {}) {
  return new Promise((resolve, reject) => {
    const request = http.get(process.env.E2B_API_URL, { headers: { ...headers, host }, agent: false }, async (reply) => {
      resolve({ status: reply.statusCode, body: (await reply.toArray()).join("") });
    });
    request.on("error", reject);
  });
}
