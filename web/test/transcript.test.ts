import assert from "node:assert/strict";
import { test } from "node:test";
import { Transcript, type Run, type Stream } from "../src/output/transcript";
import { seeded } from "./random";

const streams = ["stdout", "stderr"] as const;
const textOf = (runs: (Run | number)[], stream: Stream) =>
  runs.map((run) => (typeof run === "object" && run.stream === stream ? run.text : "")).join("");

test("a transcript stays within its budget, and with its cuts revealed is the whole output", () => {
  for (let seed = 0; seed < 1000; seed++) {
    const { below, pick, several } = seeded(seed);
    const make = () => Buffer.from(several(150, () => pick(["a", "b", "\n", "é", "🙂"])).join(""));
    const output = { stdout: make(), stderr: make() };
    const [head, tail] = [
      { bytes: 1 + below(60), lines: 1 + below(9) },
      { bytes: 1 + below(60), lines: 1 + below(9) },
    ];
    const transcript = new Transcript(head, tail);
    for (let open; (open = streams.filter((stream) => transcript.next[stream] < output[stream].length)).length > 0;) {
      const stream = pick(open);
      const offset = transcript.next[stream];
      transcript.add({ stream, offset, bytes: output[stream].subarray(offset, offset + 1 + below(40)) });
      if (below(4) === 0) transcript.cuts();
    }
    const shown = transcript.text();
    const kept = streams.map((stream) => textOf([...shown.head, ...shown.tail], stream)).join("");
    assert.ok(Buffer.byteLength(kept) <= head.bytes + tail.bytes && !kept.includes("\ufffd"), `seed ${seed}: ${kept}`);
    for (let cut; (cut = transcript.cuts()[0]);) {
      transcript.reveal({
        stream: cut.stream,
        offset: cut.from,
        bytes: output[cut.stream].subarray(cut.from, Math.min(cut.to, cut.from + 1 + below(50))),
      });
    }
    for (const stream of streams) assert.equal(textOf(transcript.text().head, stream), output[stream].toString(), `seed ${seed}`);
  }
});

test("bytes that were missed are a cut, and those that are gone are counted", () => {
  const transcript = new Transcript({ bytes: 100, lines: 100 }, { bytes: 100, lines: 100 });
  transcript.add({ stream: "stdout", offset: 0, bytes: Buffer.from("ab") });
  transcript.add({ stream: "stdout", offset: 10, bytes: Buffer.from("yz") });
  assert.deepEqual(transcript.cuts(), [{ stream: "stdout", from: 2, to: 10 }]);
  transcript.reveal({ stream: "stdout", offset: 9, bytes: Buffer.from("x") });
  assert.deepEqual(transcript.text().head, [{ stream: "stdout", text: "ab" }, 7, { stream: "stdout", text: "xyz" }]);
});
