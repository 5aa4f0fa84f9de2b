// A real hub in a process of its own, and another client of it.
import assert from "node:assert/strict";
import { execFile, spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { chmod, mkdtemp, rm } from "node:fs/promises";
import net from "node:net";
import { tmpdir } from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import type { ToolTable } from "sandhub/wire";

export const token = "test-token-0123456789";

export class Hub {
  url = "";
  #dir = "";
  #process?: ChildProcess;

  /** More flags for the next start. */
  flags: string[] = [];

  /** After a stop, it comes back with the same data at the same address. */
  async start(): Promise<void> {
    this.#dir ||= await mkdtemp(path.join(tmpdir(), "sandhub-console-"));
    await chmod(this.#dir, 0o755); // sandboxes run as other users
    const listen = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const args = ["serve", "--listen", listen, "--data-dir", path.join(this.#dir, "data"), "--token", token, ...this.flags];
    const child = (this.#process = spawn(process.env.SANDHUB_BINARY ?? "", args, { stdio: ["ignore", "pipe", "pipe"] }));
    let log = "";
    child.stderr.on("data", (data: Buffer) => (log = (log + data.toString()).slice(-2000)));
    const [line] = (await Promise.race([once(createInterface(child.stdout), "line"), once(child, "close")])) as unknown[];
    this.url = /http:\/\/[\d.:]+/.exec(String(line))?.[0] ?? assert.fail(`the hub did not start: ${log}`);
  }

  async stop(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    if (this.#process?.kill(signal)) await once(this.#process, "exit");
  }

  async remove(): Promise<void> {
    await this.stop();
    await rm(this.#dir, { recursive: true, force: true });
  }

  /** Makes an image with only a shell, and returns its reference. */
  async saveImage(): Promise<string> {
    const script = `mkdir bin; cp "$(command -v busybox)" bin/sh; tar cf layer.tar bin
      printf '{"os": "linux", "config": {"Env": ["PATH=/bin"]}, "rootfs": {"type": "layers", "diff_ids": ["sha256:%s"]}}' $(sha256sum <layer.tar | cut -c-64) >config.json
      echo '[{"Config": "config.json", "Layers": ["layer.tar"]}]' >manifest.json
      tar cf image.tar manifest.json config.json layer.tar`;
    await promisify(execFile)("sh", ["-ec", script], { cwd: this.#dir });
    return `docker-archive:${this.#dir}/image.tar`;
  }

  async call<T extends keyof ToolTable>(
    tool: T,
    input: ToolTable[T]["input"],
    workspace?: string,
  ): Promise<ToolTable[T]["output"]> {
    const reply = await this.fetch(
      `/v1/tools/${tool}${workspace ? `?workspace=${workspace}` : ""}`,
      "POST",
      JSON.stringify(input),
    );
    const { result, error } = (await reply.json()) as { result: ToolTable[T]["output"]; error?: { message: string } };
    if (error) throw new Error(`${tool}: ${error.message}`);
    return result;
  }

  fetch(route: string, method = "GET", body?: BodyInit): Promise<Response> {
    return fetch(this.url + route, { method, body, headers: { Authorization: `Bearer ${token}`, Connection: "close" } });
  }
}

/** A way to a hub that can be cut, as a network can, while the hub lives on. */
export async function openRelay(hub: Hub) {
  const sockets = new Set<net.Socket>();
  let passing = true;
  const server = net.createServer((client) => {
    if (!passing) {
      client.destroy();
      return;
    }
    const upstream = net.connect(Number(new URL(hub.url).port), "127.0.0.1");
    for (const socket of [client, upstream])
      sockets.add(socket.on("error", () => [client, upstream].map((end) => end.destroy())));
    client.pipe(upstream).pipe(client);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cut = () => {
    passing = false;
    for (const socket of sockets) socket.destroy();
  };
  return {
    url: `http://127.0.0.1:${(server.address() as net.AddressInfo).port}`,
    cut,
    mend: () => (passing = true),
    close: () => {
      cut();
      server.close();
    },
  };
}
