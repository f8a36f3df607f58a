// Requests that arrive in one turn of the event loop are handled one after another at its end. With no system
// calls between them, the processor's caches stay warm, and each takes far less time.
import { executionAsyncResource } from "node:async_hooks";

let gathered: Promise<void> | undefined;

export const withOthersOfThisTurn = (): Promise<void> =>
  (gathered ??= new Promise((resolve) =>
    setImmediate(() => {
      gathered = undefined;
      resolve();
    }),
  ));

/** Node's streams queue many ticks. Unless one stays alive, a collection forgets their shape, and each gets slow. */
export const keptTicks: object[] = [];
process.nextTick(() => keptTicks.push(executionAsyncResource()));
