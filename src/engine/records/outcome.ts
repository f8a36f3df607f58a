// What this server's two latest calls answered, kept in case it sends them again. It holds no payload.
import { call, now, poolKey } from "../storage/call.ts";
import { text } from "../storage/redis.ts";
import { callsField, storedCalls } from "./pool.ts";
import { setTimer, TIMER } from "./timers.ts";

/** The oldest call that the server awaits, when to forget the server, and the latest even and odd calls to write. */
const LAYOUT = "<dddd";
const KEPT_MS = 3_600_000;

const [oldest, storedForgetAt, even, odd] = struct.unpack<[number, number, number, number]>(
  LAYOUT,
  storedCalls ?? struct.pack(LAYOUT, 0, 0, 0, 0),
);
const isEven = Math.floor(call.sequence / 2) * 2 === call.sequence;
const resultsField = `${callsField}:${isEven ? "even" : "odd"}`;

export const isAbandoned = call.sequence < oldest;
export const isRepeat = call.sequence === (isEven ? even : odd);

export function earlierResults(): unknown[] {
  return cmsgpack.unpack(text("HGET", poolKey, resultsField)!) as unknown[];
}

export function fieldsOfServer(field: string): string[] {
  return [field, `${field}:even`, `${field}:odd`];
}

/** Fields of the pool's own key, with their values. Call it before the timers are flushed. */
export function packOutcome(results: unknown[]): string[] {
  let forgetAt = storedForgetAt;
  if (forgetAt < now + KEPT_MS / 2) {
    forgetAt = now + KEPT_MS;
    setTimer(TIMER.server, callsField, forgetAt);
  }
  const { sequence } = call;
  const calls = struct.pack(
    LAYOUT,
    Math.max(oldest, call.oldest),
    forgetAt,
    isEven ? sequence : even,
    isEven ? odd : sequence,
  );
  return [callsField, calls, resultsField, cmsgpack.pack(results)];
}
