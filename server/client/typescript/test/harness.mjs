// A real hub for the tests, and a way to it that can fail. SANDHUB_BINARY names the program.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmod, mkdtemp, readFile, rm } from "node:fs/promises";
import net from "node:net";
import { tmpdir } from "node:os";
import { createInterface } from "node:readline";

export async function startHub() {
  const dir = await mkdtemp(`${tmpdir()}/sandhub-library-`);
  await chmod(dir, 0o755); // sandboxes may run as other users
  const dataDir = `${dir}/data`;
  const args = ["serve", "--listen", "127.0.0.1:0", "--data-dir", dataDir];
  const child = spawn(process.env.SANDHUB_BINARY ?? "", args, { stdio: ["ignore", "pipe", "ignore"] });
  const [banner] = await once(createInterface(child.stdout), "line");
  /** @param {NodeJS.Signals} signal */
  const stop = async (signal) => child.kill(signal) && once(child, "exit");
  return {
    dir,
    dataDir,
    url: /http:\/\/[\d.:]+/.exec(banner)?.[0] ?? "",
    token: await readFile(`${dataDir}/token`, "utf8"),
    stop,
    remove: () => stop("SIGTERM").then(() => rm(dir, { recursive: true, force: true })),
  };
}

/**
 * `left` is how many bytes each new connection passes to its client.
 * @param {string} url
 */
export async function openRelay(url) {
  /** @type {net.Socket[]} */
  const sockets = [];
  const server = net.createServer((client) => {
    const hub = net.connect(Number(new URL(url).port), "127.0.0.1");
    const end = () => [client, hub].map((socket) => socket.destroy());
    let left = relay.left;
    sockets.push(client.on("error", end).on("close", end), hub.on("error", end));
    hub.on("data", (data) => (left -= data.length) < 0 && end());
    client.pipe(hub).pipe(client);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const relay = {
    url: `http://127.0.0.1:${/** @type {net.AddressInfo} */ (server.address()).port}`,
    left: Infinity,
    silence: () => sockets.forEach((socket) => socket.unpipe()),
    cut: () => sockets.forEach((socket) => socket.destroy()),
    close() {
      relay.cut();
      server.close();
    },
  };
  return relay;
}
