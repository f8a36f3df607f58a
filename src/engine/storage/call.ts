// The script's top level runs anew for each call, so a module's variables are that call's state.
import type { Call } from "../wire/call.ts";

export const call = cmsgpack.unpack(ARGV[0]!) as Call;

const time = redis.call("TIME") as [string, string];
const redisNow = tonumber(time[0])! * 1000 + Math.floor(tonumber(time[1])! / 1000);

export const now = call.clock?.nowMs ?? redisNow;
/** The time by which outages are measured. Setting a test's clock forward is not one. */
export const wallNow = redisNow + (call.clock?.outageMs ?? 0);

export const poolKey = KEYS[0]!;
/** Every key of the pool begins so, and thereby shares its hash slot. */
export const keyPrefix = `${poolKey}:`;
