/** Times in a queue are counted in buckets that are each a tenth wider than the last. */
const GROWTH = 1.1;
const LOG_GROWTH = Math.log(GROWTH);

export function waitBucket(ms: number): number {
  return Math.floor(Math.log(ms + 1) / LOG_GROWTH + 0.5);
}

/** The time in the middle of a bucket. */
export function waitOfBucket(bucket: number): number {
  return GROWTH ** bucket - 1;
}
