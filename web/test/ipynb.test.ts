import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { joinLines, languageOf, newCell, newNotebook, readNotebook, splitLines, writeNotebook } from "../src/notebook/ipynb";
import { seeded } from "./random";

const sample = readFileSync("test/jupyter.ipynb", "utf8");
const fragments = ["a", "é", "🙂", '"', "\\", "\n", "\r", "\u2028", "\ue000", "1.0", "NaN", '":', "$&", "<script>", "7", " "];
const numbers = ["0", "-0", "1.0", "-2.50", "1e-07", "1E+400", "9007199254740993", "0.1", "42", "NaN", "-Infinity", "Infinity"];

function rewrite(text: string | Uint8Array): string {
  const { notebook, layout } = readNotebook(Buffer.from(text));
  return writeNotebook(notebook, layout);
}

/** A notebook as text, made without the code under test. */
function randomNotebook(seed: number): string {
  const { below, pick, several } = seeded(seed);
  const [indent, newline] = [pick([" ", "  ", "\t"]), pick(["\n", "\r\n"])];
  const text = () => several(5, () => pick(fragments)).join("");
  const block = (open: string, items: string[], close: string) =>
    items.length === 0 ? open + close : `${open}\n${indent}${items.join(",\n").replaceAll("\n", `\n${indent}`)}\n${close}`;
  const object = (fields: [string, string][]) =>
    block(
      "{",
      [...new Map(fields)].map(([key, item]) => `${JSON.stringify(key)}: ${item}`),
      "}",
    );
  const value = (depth: number): string =>
    pick([
      () => pick(numbers),
      () => JSON.stringify(text()),
      () => pick(["true", "false", "null"]),
      () =>
        block(
          "[",
          several(depth, () => value(depth - 1)),
          "]",
        ),
      () => object(several(depth, () => [pick([text(), String(below(20)), "__proto__"]), value(depth - 1)])),
    ])();
  const cell = () =>
    object([
      ["cell_type", pick(['"code"', '"markdown"', '"future"'])],
      ["metadata", value(3)],
      [
        "source",
        pick([
          JSON.stringify(text()),
          block(
            "[",
            several(3, () => JSON.stringify(text())),
            "]",
          ),
        ]),
      ],
    ]);
  const whole = object([
    ["cells", block("[", several(4, cell), "]")],
    ["metadata", value(4)],
    ["nbformat", "4"],
  ]);
  return (whole + pick(["", "\n"])).replaceAll("\n", newline);
}

test("any notebook is written back byte for byte", () => {
  assert.equal(rewrite(sample), sample);
  for (let seed = 0; seed < 1000; seed++) assert.equal(rewrite(randomNotebook(seed)), randomNotebook(seed), `seed ${seed}`);
});

test("a damaged notebook is refused with advice, or else keeps its meaning", () => {
  let refused = 0;
  for (let seed = 0; seed < 2000; seed++) {
    const { below, pick } = seeded(seed);
    const at = below(sample.length);
    const damaged = sample.slice(0, at) + pick(["", "1.0", '"', "\\", "}", ",", "null", "0"]) + sample.slice(at + below(12));
    let written: string;
    try {
      written = rewrite(damaged);
    } catch (error) {
      assert.match((error as Error).message, /^(It|Cell \d+) [^\ue000]+$/, `seed ${seed}`);
      refused++;
      continue;
    }
    assert.deepEqual(JSON.parse(written), JSON.parse(damaged), `seed ${seed}`);
  }
  assert.ok(refused > 100 && refused < 1900, `${refused} were refused`);
});

test("each refusal names its cause", () => {
  for (const [content, cause] of [
    [Buffer.from(`\ufeff${sample}`, "utf16le"), /not UTF-8/],
    [`{\n<<<<<<< HEAD\n}`, /merge conflict/],
    ['{"nbformat": 4, 1.0: 2, "cells": []}', /not valid JSON/],
    ["[]", /no notebook/],
    ['{"nbformat": 3, "worksheets": []}', /format 3.*nbconvert/],
    ['{"nbformat": 4, "cells": [{"cell_type": "code"}, {"cell_type": "code", "source": [1]}]}', /Cell 2 .*"source"/],
  ] as const) {
    assert.throws(() => rewrite(content), cause);
  }
});

test("a byte order mark, an empty file and a very long string are read", () => {
  assert.equal(rewrite(`\ufeff${sample}`), sample);
  assert.deepEqual(readNotebook(new Uint8Array()).notebook, newNotebook());
  const long = JSON.stringify({ nbformat: 4, cells: [{ cell_type: "raw", source: '\\"\n'.repeat(2_000_000) }] });
  assert.ok(rewrite(long) === long);
});

test("text is split into lines that end at their newline", () => {
  for (let seed = 0; seed < 500; seed++) {
    const { pick, several } = seeded(seed);
    const text = several(12, () => pick(fragments)).join("");
    assert.equal(joinLines(splitLines(text)), text, `seed ${seed}`);
    assert.ok(
      splitLines(text).every((line) => !line.slice(0, -1).includes("\n")),
      `seed ${seed}`,
    );
  }
});

test("new cells and kernels suit the notebook", () => {
  assert.deepEqual(
    [4, 5].map((nbformat_minor) => "id" in newCell({ cells: [], nbformat_minor })),
    [false, true],
  );
  const specs = [{ name: "conda-env", language: "Python" }, { name: "python3" }, { name: "ir", language: "R" }, undefined];
  assert.deepEqual(
    specs.map((kernelspec) => languageOf({ cells: [], metadata: { kernelspec } })),
    ["python", "python", "ir", "python"],
  );
});
