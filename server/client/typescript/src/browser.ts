import { errorInBody, InvalidError, type SandhubError, UnreachableError } from "./errors.js";
import { type Address, type Platform, socketUrl } from "./platform.js";

/** A browser hides why a WebSocket was refused, so this asks over HTTP. Only a POST is sure to carry the page's origin. */
async function diagnose({ url, token }: Address): Promise<SandhubError> {
  try {
    const request = { method: "POST", body: '{"limit":1}', signal: AbortSignal.timeout(5000) };
    const reply = await fetch(`${url}/v1/tools/workspace_list?token=${encodeURIComponent(token)}`, request);
    if (!reply.ok) return errorInBody(reply.status, await reply.text());
    return new UnreachableError(`the hub at ${url} answers, but no WebSocket reaches it; check the proxy in between`);
  } catch {
    return new UnreachableError(`cannot reach the hub at ${url}; it may be down, or lack --allow-origin for this page`);
  }
}

export const platform: Platform = {
  variable: () => undefined,
  localHub: () => Promise.resolve("a page cannot find a hub by itself; give url and token"),
  localFiles: () => Promise.reject(new InvalidError("a page has no local paths; use write, open, writeArchive and openArchive")),

  dial(address, listeners) {
    const socket = new WebSocket(`${socketUrl(address)}&token=${encodeURIComponent(address.token)}`);
    let opened = false;
    let closed = false;
    socket.binaryType = "arraybuffer";
    socket.onopen = () => {
      opened = true;
      listeners.open();
    };
    socket.onmessage = ({ data }: MessageEvent<string | ArrayBuffer>) => {
      listeners.message(typeof data === "string" ? data : new Uint8Array(data));
    };
    socket.onclose = async () => {
      const why = opened ? new UnreachableError(`the connection to the hub at ${address.url} broke`) : await diagnose(address);
      if (!closed) listeners.close(why);
    };
    return {
      send: (text) => socket.send(text),
      close() {
        closed = true;
        socket.onopen = socket.onmessage = socket.onclose = null;
        socket.close();
      },
      setPaused: () => undefined,
      unsent: () => socket.bufferedAmount,
    };
  },
};
