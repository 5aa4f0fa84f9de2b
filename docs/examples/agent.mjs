// A streaming agent loop. Needs SANDHUB_URL and SANDHUB_TOKEN, and Node 22, or Node 20 with
// --experimental-websocket.
import { on, once } from "node:events";

/** @typedef {{ result?: { success?: boolean }, error?: { message: string } }} Answer */

/**
 * Stands in for a model: gives the next call from the answers so far.
 * @param {Answer[]} answers
 * @returns {{ tool: string, arguments: object } | undefined}
 */
function decide(answers) {
  if (answers.length === 0) {
    return { tool: "exec", arguments: { cmd: "for n in 1 2 3; do echo $n; done | tee numbers", stream: true } };
  }
  if (answers.length === 1 && answers[0].result?.success) {
    return { tool: "kernel_run", arguments: { code: "print('sum', sum(map(int, open('numbers'))))", stream: true } };
  }
  return undefined;
}

const url = new URL(`${process.env.SANDHUB_URL?.replace("http", "ws")}/v1/ws`);
url.searchParams.set("token", process.env.SANDHUB_TOKEN ?? "");
const hub = new WebSocket(url);
const messages = on(hub, "message");
hub.onerror = hub.onclose = () => {
  throw new Error("no connection to the hub; check SANDHUB_URL and SANDHUB_TOKEN");
};
await once(hub, "open");

/** @type {Answer[]} */
const answers = [];
for (let call; (call = decide(answers)); ) {
  hub.send(JSON.stringify({ id: answers.length, ...call }));
  let message;
  do {
    message = JSON.parse((await messages.next()).value[0].data);
    if (message.event === "output") process.stdout.write(message.data);
  } while (message.event);
  if (message.error) console.log("error:", message.error.message);
  answers.push(message);
}
hub.onerror = hub.onclose = null;
hub.close();
