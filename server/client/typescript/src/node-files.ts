// Local files and directories, for uploads and downloads in Node.
import { randomUUID } from "node:crypto";
import { createWriteStream } from "node:fs";
import * as fs from "node:fs/promises";
import path from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import tar from "tar-stream";
import { ConflictError, InvalidError, OutsideWorkspaceError } from "./errors.js";
import type { Bytes, LocalFiles } from "./platform.js";

const scratchIn = (dir: string) => path.join(dir, `.sandhub-tmp-${randomUUID()}`);
const statusOf = (file: string, read = fs.lstat) => read(file).catch(() => undefined);

/** Node and tar-stream put U+FFFD in place of bytes that are not UTF-8, which would rename the file. */
function requireUTF8(name: string): string {
  if (!name.includes("\uFFFD")) return name;
  throw new InvalidError(
    `the name ${JSON.stringify(name)} is not UTF-8, so nothing was copied; rename it, or transfer an archive`,
  );
}

async function packInto(archive: tar.Pack, dir: string, prefix: string): Promise<void> {
  for (const base of (await fs.readdir(dir)).sort()) {
    const file = requireUTF8(path.join(dir, base));
    const status = await fs.lstat(file);
    const header = { name: prefix + base, mode: status.mode & 0o777, mtime: status.mtime };
    if (status.isDirectory()) {
      archive.entry({ ...header, type: "directory" });
      await packInto(archive, file, `${header.name}/`);
    } else if (status.isSymbolicLink()) {
      archive.entry({ ...header, type: "symlink", linkname: requireUTF8(await fs.readlink(file)) });
    } else if (status.isFile()) {
      const content = (await fs.open(file)).createReadStream();
      await pipeline(content, archive.entry({ ...header, size: status.size }));
    }
  }
}

async function extract(content: Bytes, staging: string): Promise<void> {
  // An entry can only go into a directory that this function has made, so nothing is written through a link.
  const directories = new Set(["."]);
  const files = new Set<string>();
  const archive = tar.extract();
  const add = async ({ name: given, type, mode, mtime, linkname }: tar.Header, bytes: Readable) => {
    const name = path.normalize(requireUTF8(given)).replace(/[/\\]$/, "");
    const file = path.join(staging, name);
    const original = type === "link" ? path.normalize(linkname) : "";
    if (!directories.has(path.dirname(name)) || name === ".." || (type === "link" && !files.has(original))) {
      throw new OutsideWorkspaceError(`the sandbox sent ${JSON.stringify(given)}, which is outside the destination`);
    }
    if (type === "file") {
      await pipeline(bytes, createWriteStream(file, { flags: "wx", mode: mode & 0o777 }));
      await fs.utimes(file, mtime, mtime);
      files.add(name);
      return;
    }
    bytes.resume();
    if (type === "symlink") await fs.symlink(requireUTF8(linkname), file);
    if (type === "link") await fs.link(path.join(staging, original), file);
    if (type === "directory") {
      await fs.mkdir(file, (mode & 0o777) | 0o700);
      directories.add(name);
    }
  };
  archive.on("entry", (header, bytes, next) => void add(header, Readable.from(bytes)).then(() => next(), next));
  await pipeline(Readable.from(content), archive);
}

/** Lists the renames that put source at target. */
async function* moves(source: string, target: string, present = statusOf(target)): AsyncGenerator<[string, string]> {
  const isDirectory = (await fs.lstat(source)).isDirectory();
  const status = await present;
  if (status && status.isDirectory() !== isDirectory) {
    throw new ConflictError(`${target} is in the way, so nothing was changed; remove it, or choose another destination`);
  }
  if (!status || !isDirectory) yield [source, target];
  else for (const base of await fs.readdir(source)) yield* moves(path.join(source, base), path.join(target, base));
}

export const localFiles: LocalFiles = {
  async read(local, send) {
    const status = await fs.stat(local);
    let content: Readable;
    let failure: unknown;
    if (status.isDirectory()) {
      const archive = tar.pack();
      content = Readable.from(archive, { objectMode: false });
      const fail = (error: unknown) => archive.destroy(error as Error);
      packInto(archive, local, "").then(() => archive.finalize(), fail);
    } else {
      content = (await fs.open(local)).createReadStream();
    }
    content.on("error", (error) => (failure ??= error));
    try {
      await send(Readable.toWeb(content) as Bytes, status.isDirectory() ? undefined : status.mode & 0o777);
    } catch (error) {
      const isLocal = failure instanceof InvalidError || (failure as NodeJS.ErrnoException | undefined)?.syscall;
      throw isLocal ? failure : error;
    } finally {
      content.destroy();
    }
  },

  async writeFile(local, content, mode) {
    const present = await statusOf(local, fs.stat);
    if (present?.isDirectory()) throw new InvalidError(`${local} is a directory; give the path of the new file`);
    await fs.mkdir(path.dirname(local), { recursive: true });
    const staged = scratchIn(path.dirname(local));
    try {
      await pipeline(Readable.from(content), createWriteStream(staged, { flags: "wx", mode: (present?.mode ?? mode) & 0o777 }));
      await fs.rename(staged, local);
    } finally {
      await fs.rm(staged, { force: true });
    }
  },

  async writeDirectory(local, archive) {
    const present = statusOf(local, fs.stat);
    const staging = scratchIn((await present)?.isDirectory() ? local : path.dirname(local));
    await fs.mkdir(staging, { recursive: true });
    try {
      await extract(archive, staging);
      const planned = [];
      for await (const move of moves(staging, local, present)) planned.push(move);
      for (const [source, target] of planned) await fs.rename(source, target);
    } finally {
      await fs.rm(staging, { recursive: true, force: true });
    }
  },
};
