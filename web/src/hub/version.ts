// Reading and writing a file without overwriting someone else's change.
import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex } from "@noble/hashes/utils.js";
import { randomId } from "../format";
import { hubError } from "./connection";
import { download, upload } from "./transfer";
import type { Place } from "./workspace";

/** Text up to this length fits in a message, however it is escaped. */
const messageRoom = 2 << 20;

/** crypto.subtle is missing from a page that came over plain HTTP. */
const versionOf = (content: Uint8Array) => bytesToHex(sha256(content));
export const versionOfText = (text: string): string => versionOf(new TextEncoder().encode(text));

export async function readVersion(place: Place, path: string, maxBytes: number) {
  const content = new Uint8Array(await (await download(place, path, maxBytes)).arrayBuffer());
  return { content, version: versionOf(content) };
}

/** Undefined if there is no such file. */
export async function currentVersion(place: Place, path: string): Promise<string | undefined> {
  const [file] = (await place.call("read", { paths: [path], limit: 1 })).files;
  if (file?.error && file.error.code !== "not_found") throw hubError(file.error.code, file.error.message);
  return file?.error ? undefined : file?.sha256;
}

/**
 * Replaces the version that is expected, or with undefined, makes a new file, and returns the version
 * written. Anything else at the path is the error "conflict".
 */
export async function writeVersion(place: Place, path: string, text: string, expected: string | undefined): Promise<string> {
  const content = new TextEncoder().encode(text);
  const over = { sha256: expected ?? "none" };
  if (text.length > messageRoom) await upload(place, path, new Blob([content]), over);
  // If its answer were lost with the connection, the next save would take this one for someone else's.
  else await place.call("write", { path, content: text, ...over }, { key: randomId() });
  return versionOf(content);
}
