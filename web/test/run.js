// Runs the tests whose file names hold one of the arguments, or all. Node 20 reads no TypeScript, so they are bundled first.
import { build } from "esbuild";
import { execFileSync, spawnSync } from "node:child_process";
import { readdirSync, rmSync } from "node:fs";
import path from "node:path";

const web = path.dirname(import.meta.dirname);
const out = path.join(web, "node_modules/.cache/tests");
const wanted = process.argv.slice(2);
const names = readdirSync(import.meta.dirname).filter(
  (name) => name.endsWith(".test.ts") && (wanted.length === 0 || wanted.some((part) => name.includes(part))),
);
if (names.length === 0) throw new Error(`no test file's name holds ${wanted.join(" or ")}`);

rmSync(out, { recursive: true, force: true });
await build({
  entryPoints: names.map((name) => path.join(import.meta.dirname, name)),
  outdir: out,
  outExtension: { ".js": ".mjs" },
  bundle: true,
  platform: "node",
  format: "esm",
  packages: "external",
  sourcemap: "inline",
});
if (!process.env.SANDHUB_BINARY) {
  process.env.SANDHUB_BINARY = path.join(out, "sandhub");
  execFileSync("go", ["build", "-o", process.env.SANDHUB_BINARY, "."], { cwd: path.dirname(web), stdio: "inherit" });
}
const files = names.map((name) => path.join(out, name.replace(/ts$/, "mjs")));
const flags = ["--enable-source-maps", "--test", "--test-concurrency=1", "--test-reporter=spec"];
process.exitCode = spawnSync(process.execPath, [...flags, ...files], { cwd: web, stdio: "inherit" }).status ?? 1;
