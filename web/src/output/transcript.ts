export type Stream = "stdout" | "stderr";

/** Bytes of a stream, from an offset. */
export interface Piece {
  stream: Stream;
  offset: number;
  bytes: Uint8Array;
}

export interface Budget {
  bytes: number;
  lines: number;
}

/** Text in the order in which it came. */
export interface Run {
  stream: Stream;
  text: string;
}

const streams = ["stdout", "stderr"] as const;
const continues = (byte = 0) => (byte & 0xc0) === 0x80;

/** How many bytes at one end of bytes fit in a budget, which it takes them from. It splits no character. */
function spend(bytes: Uint8Array, budget: Budget, end: "start" | "end"): number {
  const at = (count: number) => bytes[end === "start" ? count : bytes.length - 1 - count];
  let count = 0;
  for (; count < bytes.length && budget.bytes > 0 && budget.lines > 0; count++, budget.bytes--) {
    if (at(count) === 10 && --budget.lines === 0 && end === "end") break;
  }
  while (count > 0 && count < bytes.length && continues(bytes[end === "start" ? count : bytes.length - count])) count--;
  return count;
}

/**
 * The head and the tail of a process's output. Whatever the process writes, it stays small enough to
 * draw. What lies between them is known by its offsets, so that it can be fetched.
 */
export class Transcript {
  /** Where each stream has been read to. */
  readonly next = { stdout: 0, stderr: 0 };
  readonly #head: (Piece | { lost: number })[] = [];
  readonly #headEnd = { stdout: 0, stderr: 0 };
  readonly #headRoom: Budget;
  #tail: Piece[] = [];
  #untrimmed = 0;

  constructor(
    head: Budget,
    private readonly tailRoom: Budget,
  ) {
    this.#headRoom = { ...head };
  }

  add({ stream, offset, bytes }: Piece): void {
    if (offset > this.next[stream]) {
      // Bytes were missed, so what came before them belongs to the middle.
      this.#tail = this.#tail.filter((piece) => piece.stream !== stream);
      this.#headRoom.bytes = 0;
    }
    this.next[stream] = offset + bytes.length;
    const taken = spend(bytes, this.#headRoom, "start");
    if (taken > 0) this.reveal({ stream, offset, bytes: bytes.subarray(0, taken) });
    if (taken < bytes.length) this.#tail.push({ stream, offset: offset + taken, bytes: bytes.subarray(taken) });
    if ((this.#untrimmed += bytes.length) > 16 * this.tailRoom.bytes) this.#trim();
  }

  #trim() {
    const room = { ...this.tailRoom };
    const kept: Piece[] = [];
    for (const { stream, offset, bytes } of this.#tail.toReversed()) {
      const dropped = bytes.length - spend(bytes, room, "end");
      if (dropped < bytes.length) kept.push({ stream, offset: offset + dropped, bytes: bytes.subarray(dropped) });
      if (dropped > 0) break;
    }
    // After a cut, a stream resumes at the start of a character.
    const resumed = new Set<Stream>();
    this.#tail = kept.reverse().flatMap(({ stream, offset, bytes }) => {
      const skip = resumed.has(stream) || offset === this.#headEnd[stream] ? 0 : bytes.findIndex((byte) => !continues(byte));
      if (skip < 0) return [];
      resumed.add(stream);
      return { stream, offset: offset + skip, bytes: bytes.subarray(skip) };
    });
    this.#untrimmed = 0;
  }

  /** The bytes of each stream that lie between the head and the tail. */
  cuts(): { stream: Stream; from: number; to: number }[] {
    this.#trim();
    return streams
      .map((stream) => ({
        stream,
        from: this.#headEnd[stream],
        to: this.#tail.find((piece) => piece.stream === stream)?.offset ?? this.next[stream],
      }))
      .filter(({ from, to }) => to > from);
  }

  /** Adds to the head, from a cut. A piece that starts after the head's end says that the bytes before it are gone. */
  reveal(piece: Piece): void {
    const lost = piece.offset - this.#headEnd[piece.stream];
    if (lost > 0) this.#head.push({ lost });
    this.#head.push(piece);
    this.#headEnd[piece.stream] = piece.offset + piece.bytes.length;
  }

  /** A number stands for so many bytes that the hub no longer keeps. With nothing cut, all is in the head. */
  text(): { head: (Run | number)[]; tail: (Run | number)[] } {
    const cuts = this.cuts();
    const decoders = { stdout: new TextDecoder(), stderr: new TextDecoder() };
    if (cuts.length === 0) return { head: decode([...this.#head, ...this.#tail], decoders), tail: [] };
    const head = decode(this.#head, decoders);
    for (const { stream } of cuts) decoders[stream] = new TextDecoder();
    return { head, tail: decode(this.#tail, decoders) };
  }
}

function decode(
  pieces: (Piece | { lost: number })[],
  decoders: Record<Stream, InstanceType<typeof TextDecoder>>,
): (Run | number)[] {
  const runs: (Run | number)[] = [];
  for (const piece of pieces) {
    const last = runs.at(-1);
    if ("lost" in piece) {
      runs.push(piece.lost);
      continue;
    }
    const text = decoders[piece.stream].decode(piece.bytes, { stream: true });
    if (typeof last === "object" && last.stream === piece.stream) last.text += text;
    else if (text) runs.push({ stream: piece.stream, text });
  }
  return runs;
}
