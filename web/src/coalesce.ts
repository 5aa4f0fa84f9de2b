/**
 * Returns a function that asks for work to be done after a pause. The work never overlaps itself,
 * and always starts once more after the last request. It must deal with its own failures.
 */
export function coalesce(work: () => Promise<void> | void, pauseMs: number): () => void {
  let asked = 0;
  let busy = false;
  async function run() {
    const served = asked;
    try {
      await work();
    } finally {
      busy = asked !== served;
      if (busy) setTimeout(() => void run(), pauseMs);
    }
  }
  return () => {
    asked++;
    if (!busy) setTimeout(() => void run(), pauseMs);
    busy = true;
  };
}
