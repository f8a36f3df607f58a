// What this server's latest call answered, kept in case the server sends it again. It holds no payload.
import { call, now } from "../storage/call.ts";
import { lastOutcome, outcomeField } from "./pool.ts";
import { setTimer, TIMER } from "./timers.ts";

/** The call's sequence number and when to forget it. The results follow, and are unpacked only for a replay. */
const HEADER = "<dd";
const KEPT_MS = 3_600_000;

const [sequence, storedForgetAt, resultsFrom] = struct.unpack<[number, number]>(
  HEADER,
  lastOutcome ?? struct.pack(HEADER, 0, 0),
);

export const lastSequence = sequence;

export function lastResults(): unknown[] {
  return cmsgpack.unpack(string.sub(lastOutcome!, resultsFrom)) as unknown[];
}

/** Call it before the timers are flushed. */
export function packOutcome(results: unknown[]): string {
  let forgetAt = storedForgetAt;
  if (forgetAt < now + KEPT_MS / 2) {
    forgetAt = now + KEPT_MS;
    setTimer(TIMER.server, outcomeField, forgetAt);
  }
  return struct.pack(HEADER, call.sequence, forgetAt) + cmsgpack.pack(results);
}
