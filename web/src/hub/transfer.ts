// Whole files, over HTTP: unlike a message, these routes take any size.
import { errorInBody, UnreachableError } from "sandhub";
import { baseName, bytes } from "../format";
import { authorization, disconnected, hubError } from "./connection";
import type { Place } from "./workspace";

function addressOf(place: Place, path: string): string {
  // As one segment, since a browser would resolve ".." itself.
  return `v1/workspaces/${place.workspace.id}/files/${encodeURIComponent(path)}?tree=${encodeURIComponent(place.tree)}`;
}

async function get(address: string): Promise<Response> {
  const reply = await fetch(address, { headers: { Authorization: authorization() } }).catch(() => {
    throw disconnected();
  });
  if (!reply.ok) throw errorInBody(reply.status, await reply.text());
  return reply;
}

/** The top of the tree is "". */
export async function downloadAsZip(place: Place, dir: string): Promise<Blob> {
  return (await get(`${addressOf(place, dir || place.dir)}&archive=zip`)).blob();
}

/** A file above maxBytes is the error "limit", and is not fetched. */
export async function download(place: Place, path: string, maxBytes = Infinity): Promise<Blob> {
  const reply = await get(addressOf(place, path));
  const size = Number(reply.headers.get("Content-Length"));
  if (size > maxBytes) {
    await reply.body?.cancel();
    throw hubError(
      "limit",
      `${baseName(path)} has ${bytes(size)}, and the console opens up to ${bytes(maxBytes)}. Download it instead.`,
    );
  }
  return reply.blob();
}

interface UploadOptions {
  /** The version to replace, as for the tool write. */
  sha256?: string;
  onProgress?: (sent: number) => void;
  signal?: AbortSignal;
}

/** fetch reports no progress of what it sends. */
export function upload(place: Place, path: string, content: Blob, { sha256 = "", onProgress, signal }: UploadOptions) {
  return new Promise<void>((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("PUT", `${addressOf(place, path)}&sha256=${sha256}`);
    request.setRequestHeader("Authorization", authorization());
    request.upload.onprogress = (event) => onProgress?.(event.loaded);
    request.onerror = () => reject(new UnreachableError(`The upload of ${path} broke off, and changed nothing. Try again.`));
    request.onabort = () => reject(hubError("cancelled", "The upload was cancelled."));
    request.onload = () => {
      if (request.status === 200) resolve();
      else reject(errorInBody(request.status, request.responseText));
    };
    signal?.addEventListener("abort", () => request.abort());
    request.send(content);
  });
}

/** Hands content to the browser's downloads. A link to the hub would leave the token in their list. */
export function saveToDisk(name: string, content: Blob): void {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
