// Turns a pool of format 2 into one of the present format. The settings, long payloads and results, output, the
// outbox, and the lists of ended tasks and of dependents are the same in both.
import type { Totals } from "../../../core/totals.ts";
import { Migration, type Migrator, Step } from "../migration.ts";
import { unpack } from "./layouts.ts";
import { migrateEvents, migrateLists } from "./logs.ts";
import * as tables from "./tables.ts";
import { migrateTasks } from "./tasks.ts";

/** What a leader now works out for itself. */
const DERIVED = ["changes", "claims", "controllers", "depths", "erased", "heads", "timers", "unjudged"];
/** What steps read without emptying it. An empty stream stays too, and a pool being deleted left needs behind. */
const READ = ["holders", "events", "needs"];

type OldState = Pick<Totals, "createdAt" | "ticket" | "page" | "tasks" | "lostLeases" | "deleting"> & {
  fronts: number;
  placements: number;
  /** No bot has a higher number. */
  version: number;
  lastEvent: number;
  anonymous: { turn: number; servedAt: number };
  webhooks: Omit<Totals["webhooks"], "lastError"> & { lastError?: string };
  minute: Omit<Totals["minute"], "waits"> & { waits: Record<number, number> | number[] };
};

function totalsOf(state: OldState): Partial<Totals> {
  const { createdAt, ticket, page, tasks, lostLeases, deleting, webhooks } = state;
  const { at, endedBefore, waits } = state.minute;
  // Lua packed a map whose keys happened to run from 1 as a list.
  const buckets = Array.isArray(waits)
    ? Object.fromEntries(waits.map((count, place) => [place + 1, count]))
    : waits;
  return {
    createdAt,
    ticket,
    page,
    tasks,
    lostLeases,
    deleting,
    front: state.fronts,
    placement: state.placements,
    botNumber: state.version,
    logged: { events: state.lastEvent, history: 0, dryRuns: 0, minutes: 0 },
    webhooks: { lastError: null, ...webhooks },
    minute: { at, endedBefore, waits: buckets },
  };
}

async function migrateHeader(migration: Migration): Promise<void> {
  const { pool, keys, reads } = migration.leader;
  const packed = await migration.bytes<Buffer | null>("HGET", keys.header, "state");
  if (!packed) return;
  const calls = (await reads.one<string[]>("HKEYS", keys.header)).filter((field) =>
    field.startsWith("call:"),
  );
  const state = unpack<OldState>(packed);
  const { turn, servedAt } = state.anonymous;
  const step = new Step();
  Object.assign(pool.totals, totalsOf(state));
  if (servedAt > 0) step.changes.save("owner", "", [turn, servedAt]);
  step.unlinked.push(...DERIVED.map((name) => migration.key(name)));
  step.add("HDEL", keys.header, ["state", "policy", ...calls]);
  migration.commit(step);
}

/** Indexes go first, which frees the memory that the new records take beyond the old. */
const PARTS = [
  migrateHeader,
  tables.dropIndexes,
  migrateEvents,
  migrateLists,
  migrateTasks,
  tables.migrateBots,
  tables.migrateQueues,
  tables.migrateOwners,
  tables.migrateIdempotencyKeys,
  tables.migrateNotices,
];

/** Goes on from wherever an earlier leader stopped. */
export async function migrateFormat2(leader: Migrator): Promise<void> {
  const migration = new Migration(leader);
  for (const part of PARTS) await part(migration);
  const step = new Step();
  step.unlinked.push(...READ.map((name) => migration.key(name)));
  step.add("HDEL", leader.keys.header, ["migratingFrom"]);
  migration.commit(step);
  await leader.commits.next();
}
