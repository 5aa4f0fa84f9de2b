import assert from "node:assert/strict";
import { test } from "node:test";
import { create } from "./helpers.js";

test("output is streamed, and whole", async (t) => {
  const box = await create(t);
  const code = `
      import os, time
      print("waiting")
      while not os.path.exists("go"): time.sleep(0.01)
      print("é😀" * 500_000)
      "done"`;
  let isFirst = true;
  const onStdout = () => isFirst && ((isFirst = false), box.files.write("go", ""));
  const ran = await box.runCode(code, { onStdout });
  assert.ok(ran.logs.stdout.join("") === "waiting\n" + "é😀".repeat(500_000) + "\n");
  assert.deepEqual([ran.text, ran.executionCount], ["done", 1]);
});

test("results have each format, and one is the main one", async (t) => {
  const box = await create(t);
  const forms = { "text/plain": "t", "text/html": "h", "text/markdown": "m", "image/svg+xml": "s", "application/json": { a: 1 }, "x/own": "o" };
  const { results } = await box.runCode(`
import matplotlib.pyplot as plt, pandas, PIL.Image
display(${JSON.stringify(forms)}, raw=True)
plt.plot([1, 2]); plt.show()
PIL.Image.new("RGB", (2, 2)).show()
pandas.DataFrame({"a": [1, 2], "b": ["x", None]})`);
  const [own, plot, picture, table] = results;
  assert.deepEqual([own.text, own.html, own.markdown, own.svg, own.json, own.extra], ["t", "h", "m", "s", { a: 1 }, { "x/own": "o" }]);
  assert.ok(plot.png.startsWith("iVBOR") && picture.png.startsWith("iVBOR") && plot.chart === undefined);
  assert.deepEqual(table.data, { a: [1, 2], b: ["x", null] });
  assert.deepEqual(results.map((each) => each.isMainResult), [false, false, false, true]);
});

test("a value comes whole, and a list or a dict as JSON too", async (t) => {
  const box = await create(t);
  for (const [language, code] of [["python", "'x' * 1_000_000"], ["js", "'x'.repeat(1e6)"]]) {
    assert.ok((await box.runCode(code, { language })).text === "x".repeat(1e6));
  }
  assert.deepEqual((await box.runCode("{'a': [1, None]}")).results.map((each) => each.json), [{ a: [1, null] }]);
  const { results, logs } = await box.runCode("[print]");
  assert.deepEqual([results[0].text, results[0].json, logs.stderr], ["[<built-in function print>]", undefined, []]);
  assert.match((await box.runCode("'x' * 5_000_000")).logs.stderr[0], /above 4 MiB/);
});

test("a failure is an error, and a lost state is reported", async (t) => {
  const box = await create(t);
  const { error } = await box.runCode("kept = 1\n1 / 0");
  assert.deepEqual([error.name, error.value, error.traceback.includes("1 / 0")], ["ZeroDivisionError", "division by zero", true]);
  await assert.rejects(box.runCode("import time; time.sleep(1000)", { timeoutMs: 500 }), /timed out/);
  assert.equal((await box.runCode("kept")).text, "1");
  assert.equal((await box.runCode("import os; os._exit(1)")).error.name, "ContextDied");
  assert.match((await box.runCode("1")).logs.stderr[0], /earlier state is gone/);
  assert.equal((await box.runCode("(exit 4)", { language: "bash" })).error.value.includes("4"), true);
  assert.match((await box.runCode("1", { language: "cobol" })).error.value, /no language "cobol"/);
  await assert.rejects(box.createCodeContext({ language: "cobol" }), /no language/);
  const endless = box.runCode("print(1); import time; time.sleep(1000)", { onStdout: () => box.kill() });
  await assert.rejects(endless, /sandbox was killed/);
});

const placeIn = {
  python: "import os; print(os.getcwd(), os.environ.get('A', '-'))",
  js: "console.log(process.cwd(), process.env.A ?? '-')",
  ts: "const a: string = process.env.A ?? '-'; console.log(process.cwd(), a)",
  bash: "echo $PWD ${A--}",
  r: "cat(getwd(), Sys.getenv('A', '-'), '\\n')",
};

for (const [language, code] of Object.entries(placeIn)) {
  test(`${language} has its context's directory, and a cell's variables`, async (t) => {
    const box = await create(t);
    const place = async (options) => (await box.runCode(code, options)).logs.stdout.join("").trim();
    const context = await box.createCodeContext({ language, cwd: "/tmp" });
    assert.deepEqual([await place({ context, envs: { A: "a" } }), await place({ context }), await place({ language })], ["/tmp a", "/tmp -", "/home/user -"]);
    await box.restartCodeContext(context);
    assert.equal(await place({ context }), "/tmp -");
    await box.removeCodeContext(context);
    assert.deepEqual((await box.listCodeContexts()).map((each) => each.language), ["python", "javascript"]);
    await assert.rejects(place({ context }), /no context/);
  });
}
