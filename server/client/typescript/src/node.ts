import { readFile, stat } from "node:fs/promises";
import { homedir } from "node:os";
import path from "node:path";
import { text } from "node:stream/consumers";
import WebSocket from "ws";
import { errorInBody, type SandhubError, UnreachableError } from "./errors.js";
import { type Platform, socketUrl } from "./platform.js";

const read = (file: string) => readFile(file, "utf8").catch(() => "");

/** Node cannot test a lock, so this looks in Linux's list of them. */
async function isLocked(file: string): Promise<boolean> {
  const status = await stat(file, { bigint: true }).catch(() => undefined);
  return !!status && new RegExp(`^\\d+: FLOCK +\\w+ +WRITE .*:${String(status.ino)} `, "m").test(await read("/proc/locks"));
}

function variable(name: string): string | undefined {
  const value = process.env[name];
  return value === "" ? undefined : value;
}

export const platform: Platform = {
  variable,
  localFiles: async () => (await import("./node-files.js")).localFiles,

  async localHub(given) {
    const dataHome = variable("XDG_DATA_HOME") ?? "";
    const usual = path.join(path.isAbsolute(dataHome) ? dataHome : path.join(homedir(), ".local/share"), "sandhub");
    const dir = (given ?? variable("SANDHUB_DATA_DIR") ?? usual).replace(/^~(?=\/)/, homedir);
    const url = await read(path.join(dir, "url"));
    // A killed hub leaves its address behind. Another program may listen there now, and must not get the token.
    if (url.endsWith("\n") && (await isLocked(path.join(dir, "lock")))) {
      return { url: url.trim(), token: await read(path.join(dir, "token")) };
    }
    return `no hub is running on ${dir}; start one with "sandhub serve", or name one with SANDHUB_URL and SANDHUB_TOKEN`;
  },

  dial(address, listeners) {
    const headers = { Authorization: `Bearer ${address.token}` };
    const socket = new WebSocket(socketUrl(address), { headers, perMessageDeflate: false, handshakeTimeout: 10_000 });
    const unreachable = (cause: string) => new UnreachableError(`cannot reach the hub at ${address.url}: ${cause}`);
    let why: SandhubError | undefined;
    let closed = false;
    socket.on("open", () => listeners.open());
    socket.on("message", (frame: Buffer, binary) => closed || listeners.message(binary ? frame : frame.toString()));
    socket.on("error", (error: NodeJS.ErrnoException) => (why ??= unreachable(error.message || String(error.code))));
    socket.on("close", () => closed || listeners.close(why ?? unreachable("the connection broke")));
    socket.on("unexpected-response", (_, response) => {
      const refuse = (body: string) => {
        why = errorInBody(response.statusCode ?? 0, body);
        socket.terminate();
      };
      text(response).then(refuse, () => refuse(""));
    });
    return {
      send: (message) => socket.send(message),
      close() {
        closed = true;
        socket.terminate();
      },
      setPaused: (paused) => (paused ? socket.pause() : socket.resume()),
      unsent: () => socket.bufferedAmount,
    };
  },
};
