/**
 * Work that may take long. It yields wherever other requests may be let in, so what it has not yet looked at
 * may change.
 */
export type Sliced<Result> = Generator<void, Result, void>;

export function runWhole<Result>(work: Sliced<Result>): Result {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
  }
}
