// Reads JavaScript, and prints its syntax error if it parses neither as CommonJS nor as a module. It runs nothing.
"use strict";
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");

const source = fs.readFileSync(0);
/** @type {{line: number, text: string}[]} */
const problems = [];
for (const type of ["commonjs", "module"]) {
  const { status, stderr } = spawnSync(process.execPath, ["--check", `--input-type=${type}`], { input: source, encoding: "utf8" });
  const [, line] = /^\[stdin\]:(\d+)/m.exec(stderr) ?? [];
  if (status === 0 || !line) process.exit(0);
  problems.push({ line: Number(line), text: /^\w*Error: .*/m.exec(stderr)?.[0] ?? "" });
}
// The module type that parsed further is probably the intended one.
const [best] = problems.sort((a, b) => b.line - a.line);
console.log(`line ${best?.line}: ${best?.text}`);
