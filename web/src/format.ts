export function bytes(count: number): string {
  const units = ["B", "KB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), units.length - 1);
  const value = count / 1024 ** power;
  return `${value.toFixed(power > 0 && value < 10 ? 1 : 0)} ${units[power] ?? ""}`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  return minutes < 60 ? `${minutes} min ${Math.floor(ms / 1000) % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const dayOfYear = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const wholeTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long", hourCycle: "h23" });

export const fullTime = (time: string): string => wholeTime.format(new Date(time));

/** A time of day, with its day unless that is today. */
export function moment(time: string): string {
  const date = new Date(time);
  const day = date.toDateString() === new Date().toDateString() ? "" : `${dayOfYear.format(date)} `;
  return day + timeOfDay.format(date);
}

const quote = (word: string) => (/^[\w./=:@%+,-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** A command as one would type it in a shell. */
export const commandLine = (cmd: string | string[]): string => (typeof cmd === "string" ? cmd : cmd.map(quote).join(" "));

export const baseName = (path: string): string => path.slice(path.lastIndexOf("/") + 1);
export const parentOf = (path: string): string => path.slice(0, Math.max(path.lastIndexOf("/"), 0));
/** Whether path is dir, or lies beneath it. */
export const isUnder = (path: string, dir: string): boolean => `${path}/`.startsWith(`${dir}/`);
export const within = (dir: string, name: string): string => (dir ? `${dir}/${name}` : name);

/** The one spelling of a path, as lists give it. A path that leads out of the tree stays so, for the hub to refuse. */
export function normalPath(path: string, treeDir = ""): string {
  const inside = treeDir !== "" && isUnder(path, treeDir);
  const names: string[] = [];
  for (const name of path.slice(inside ? treeDir.length : 0).split("/")) {
    if (name === ".." && names.length > 0 && names.at(-1) !== "..") names.pop();
    else if (name !== "" && name !== ".") names.push(name);
  }
  return (path.startsWith("/") && !inside ? "/" : "") + names.join("/");
}

export function fromBase64(text: string): Uint8Array {
  const characters = atob(text);
  return new Uint8Array(characters.length).map((_, i) => characters.charCodeAt(i));
}

/** crypto.randomUUID is missing from a page that came over plain HTTP. */
export function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
