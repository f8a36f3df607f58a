import type { Sliced } from "../core/collections/sliced.ts";
import { nextTurn } from "./host.ts";

const SLICE_MS = 5;
/** When sliced work must stop, in this turn of the event loop. */
let sliceEndsAt: number | undefined;

/** A request with more bytes than this is prepared in slices. */
export const LARGE_REQUEST_BYTES = 256 * 1024;

/** Runs long work, and lets other requests in between its slices. */
export async function inSlices<Result>(work: Sliced<Result>, beforeSlice?: () => void): Promise<Result> {
  for (;;) {
    beforeSlice?.();
    // The slice is shared, so that a request cannot get round it by asking for many small things.
    if (sliceEndsAt === undefined) setImmediate(() => (sliceEndsAt = undefined));
    sliceEndsAt ??= performance.now() + SLICE_MS;
    do {
      const step = work.next();
      if (step.done && performance.now() < sliceEndsAt) return step.value;
      if (step.done) return nextTurn().then(() => step.value);
    } while (performance.now() < sliceEndsAt);
    await nextTurn();
  }
}
