// Builds src/ into ../static/. The same source and lock file always give the same bytes.
import { build } from "esbuild";
import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import path from "node:path";

const root = import.meta.dirname;
const out = path.join(root, "../static");

/**
 * xterm.js has no setting for a nonce, and writes style attributes. Without these two changes the
 * console's policy would have to allow every inline style.
 * @type {import("esbuild").Plugin}
 */
const xtermUnderPolicy = {
  name: "xterm-under-policy",
  setup(builder) {
    builder.onLoad({ filter: /@xterm[\\/]xterm[\\/]lib[\\/]xterm\.mjs$/ }, async (file) => {
      let contents = await readFile(file.path, "utf8");
      for (const [pattern, replacement] of /** @type {const} */ ([
        [/[\w.]+\.createElement\("style"\)/g, 'Object.assign($&,{nonce:document.querySelector("script").nonce})'],
        [/(\w+)\.setAttribute\("style",(`[^`]*`)\)/g, "$1.style.cssText=$2"],
      ])) {
        if (!contents.match(pattern)) throw new Error(`xterm.js no longer holds ${pattern}; see how it makes styles now`);
        contents = contents.replace(pattern, replacement);
      }
      return { contents };
    });
  },
};

/**
 * KaTeX also writes style attributes. It has each font in three formats, of which every browser reads the first.
 * @type {import("esbuild").Plugin}
 */
const katexUnderPolicy = {
  name: "katex-under-policy",
  setup(builder) {
    builder.onLoad({ filter: /katex\.mjs$/ }, async (file) => {
      const source = await readFile(file.path, "utf8");
      const pattern = /node\.setAttribute\(attr, this\.attributes\[attr\]\)/g;
      if (!source.match(pattern)) throw new Error(`KaTeX no longer holds ${pattern}; see how it makes styles now`);
      return { contents: source.replace(pattern, 'attr === "style" ? (node.style.cssText = this.attributes[attr]) : $&') };
    });
    builder.onLoad({ filter: /katex\.css$/ }, async (file) => {
      const source = await readFile(file.path, "utf8");
      return { contents: source.replace(/, ?url\([^)]+\) format\("(woff|truetype)"\)/g, ""), loader: "css" };
    });
  },
};

/** @param {string[]} inputs */
async function notices(inputs) {
  const packages = new Set(inputs.flatMap((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []));
  let text = "The sandhub console includes these libraries.\n";
  for (const name of [...packages].sort()) {
    const dir = path.join(root, name);
    const licence = (await readdir(dir)).sort().find((file) => /^licen[cs]e/i.test(file));
    if (!licence) throw new Error(`${name} has no licence file, so it cannot be bundled`);
    const about = JSON.parse(await readFile(path.join(dir, "package.json"), "utf8"));
    text += `\n${"=".repeat(78)}\n${about.name} ${about.version}\n\n${(await readFile(path.join(dir, licence), "utf8")).trim()}\n`;
  }
  return text.replaceAll("\r", "");
}

const common = /** @type {const} */ ({ absWorkingDir: root, bundle: true, minify: true, target: "es2022", logLevel: "warning" });

await rm(path.join(out, "assets"), { recursive: true, force: true });
const { metafile } = await build({
  ...common,
  entryPoints: { console: "src/main.tsx", style: "src/styles/index.css", icon: "src/icon.svg" },
  outdir: path.join(out, "assets"),
  entryNames: "[name]-[hash]",
  chunkNames: "[name]-[hash]",
  format: "esm",
  splitting: true,
  conditions: ["sandhub-source"],
  metafile: true,
  loader: { ".svg": "copy", ".woff2": "file" },
  legalComments: "none",
  banner: { js: "/*! Licences: ../licenses.txt */" },
  plugins: [xtermUnderPolicy, katexUnderPolicy],
});
const frame = await build({ ...common, entryPoints: ["src/output/frame.ts"], write: false });

const assets = Object.keys(metafile.outputs).map((file) => `assets/${path.basename(file)}`);
const index = await readFile(path.join(root, "src/index.html"), "utf8");
await writeFile(
  path.join(out, "index.html"),
  index.replace(/assets\/(\w+)\.\w+/g, (_, name) => assets.find((asset) => asset.startsWith(`assets/${name}-`)) ?? ""),
);
const page = await readFile(path.join(root, "src/output/frame.html"), "utf8");
await writeFile(
  path.join(out, "frame.html"),
  page.replace("/* frame.ts */", () => frame.outputFiles.map((file) => file.text.trim()).join("")),
);
await writeFile(path.join(out, "licenses.txt"), await notices(Object.keys(metafile.inputs)));
