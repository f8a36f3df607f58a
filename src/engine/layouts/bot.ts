// How a bot is packed, in the manner of a task.
import type { Role } from "../../rules/policy.ts";
import type { Bot, BotNotes } from "../records/bot.ts";

/**
 * kind, role, session, held, live, capacity (-1 for none), running, used, controlUsed, since, lastSeenAt,
 * parkedUntil, leasedUntil, attemptsDueAt, checkAt, groupsRevision, groups (a byte each), notes.
 */
const BOT = "<c16sssBdddddddddddBc0I4c0";

// prettier-ignore
type Fields = [
  string, Role, string, string, number, number, number, number, number, number, number,
  number, number, number, number, number, string, string,
];

/** Shared by all that are in no group. A list of groups is replaced, never changed. */
export const NO_GROUPS: number[] = [];

export function packGroups(groups: number[]): string {
  return groups.length === 0 ? "" : string.char(...groups);
}

export function unpackGroups(packed: string): number[] {
  return packed === "" ? NO_GROUPS : string.byte(packed, 1, -1);
}

export function encodeBot(bot: Bot): string {
  const notes = next(bot.notes) === undefined ? "" : cmsgpack.pack(bot.notes);
  // prettier-ignore
  return struct.pack(
    BOT, bot.kind, bot.role, bot.session ?? "", bot.held, bot.live ? 1 : 0, bot.capacity ?? -1, bot.running,
    bot.used, bot.controlUsed, bot.since, bot.lastSeenAt, bot.parkedUntil, bot.leasedUntil, bot.attemptsDueAt,
    bot.checkAt, bot.groupsRevision, bot.groups.length, packGroups(bot.groups), notes.length, notes,
  );
}

export function decodeBot(packed: string, name: string): Bot {
  // prettier-ignore
  const [
    kind, role, session, held, live, capacity, running, used, controlUsed, since, lastSeenAt, parkedUntil,
    leasedUntil, attemptsDueAt, checkAt, groupsRevision, groups, packedNotes,
  ] = struct.unpack<Fields>(BOT, packed);
  const notes = packedNotes === "" ? {} : (cmsgpack.unpack(packedNotes) as BotNotes);
  return {
    name,
    kind,
    role,
    session: session === "" ? undefined : session,
    held,
    live: live === 1,
    capacity: capacity < 0 ? undefined : capacity,
    running,
    used,
    controlUsed,
    since,
    lastSeenAt,
    parkedUntil,
    leasedUntil,
    attemptsDueAt,
    checkAt,
    groupsRevision,
    groups: unpackGroups(groups),
    notes,
    draining: notes.drain !== undefined || notes.unhealthy !== undefined,
    coolingOff: notes.coolingUntil !== undefined,
    wasRunning: running,
    wasUsed: used,
    wasControlUsed: controlUsed,
  };
}
