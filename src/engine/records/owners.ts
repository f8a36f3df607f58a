// What each owner has running. It is counted in every pool, so that it is right at once when a pool turns fair.
import { now } from "../storage/call.ts";
import { defineTable, find, remove, save } from "../storage/table.ts";
import { type Owner, pool, settings } from "./pool.ts";
import { setTimer, TIMER } from "./timers.ts";

/** An owner that has run nothing for this long is as good as new. */
const FORGET_AFTER_MS = 3_600_000;
const LAYOUT = "<ddd";

export const owners = defineTable<Owner>(
  "owners",
  ({ used, turn, servedAt }) => struct.pack(LAYOUT, used, turn, servedAt),
  (packed) => {
    const [used, turn, servedAt] = struct.unpack<[number, number, number]>(LAYOUT, packed);
    return { used, turn, servedAt };
  },
);

/** In a fair pool, an owner's name for each attempt of its that this call has ended. */
export const relievedOwners: string[] = [];

/** The empty name is that of tasks without an owner. */
export function ownerNamed(name: string): Owner {
  if (name === "") return pool.anonymous;
  let owner = find(owners, name);
  if (owner === undefined) {
    owner = { used: 0, turn: 0, servedAt: 0 };
    owners.records.set(name, owner);
  }
  return owner;
}

export function chargeOwner(name: string, cost: number): void {
  const owner = ownerNamed(name);
  if (name !== "") {
    if (owner.servedAt === 0) setTimer(TIMER.owner, name, now + FORGET_AFTER_MS);
    save(owners, name, owner);
  }
  owner.used += cost;
  owner.servedAt = now;
  if (cost > 0) owner.turn = pool.placements;
  else if (settings.policy.order === "fair") relievedOwners.push(name);
}

export function forgetOwnerIfIdle(name: string): void {
  const owner = find(owners, name);
  if (owner === undefined) return;
  if (owner.used > 0 || owner.servedAt + FORGET_AFTER_MS > now)
    setTimer(TIMER.owner, name, now + FORGET_AFTER_MS);
  else remove(owners, name);
}
