import { createHash } from "node:crypto";

/** Choices that a seed fixes, so that a failure can be had again. */
export function seeded(seed: number) {
  let count = 0;
  const below = (limit: number) => createHash("sha256").update(`${seed} ${count++}`).digest().readUInt32LE() % limit;
  const pick = <T>(choices: readonly T[]) => choices[below(choices.length)] as T;
  const several = <T>(most: number, make: (index: number) => T) =>
    Array.from({ length: below(most + 1) }, (_, index) => make(index));
  return { below, pick, several };
}
