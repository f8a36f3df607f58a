// Events, placements, dry runs and minutes.
import type { EventRun, Minute } from "../../../core/changes.ts";
import type { TaskReason, TaskState } from "../../../protocol/index.ts";
import type { LogName } from "../../pool/keys.ts";
import { chunksBySize, chunksOf } from "../../pool/reads.ts";
import { logEntry } from "../../pool/writes.ts";
import { type Migration, Step } from "../migration.ts";
import { decodeOldPlacement, decodeOldTask, unpack } from "./layouts.ts";

const ENTRIES_AT_ONCE = 200;
const EVENTS_AT_ONCE = 2000;

/** `facts` lists tasks. Before each run of them with the same news: the count of attempts, the state, the bot. */
type OldEntry = [at: number, count: number, facts: (string | number)[], erasedLabels: Record<string, string>];
type OldMinute = Omit<Minute, "waits"> & { waits: [bucket: number, count: number][] };

/** One event a run. Format 2 took the reason from the task, and kept the label of one that was erased. */
function eventsOf([at, , facts, erasedLabels]: OldEntry): EventRun[] {
  const events: EventRun[] = [];
  for (let place = 0, run = 0; place < facts.length; place++) {
    if (typeof facts[place] === "number") [run, place] = [place, place + 3];
    const [attempt, state, bot] = facts.slice(run, run + 3) as [number, TaskState, string];
    const task = facts[place] as string;
    const reason = state === "canceled" && task in erasedLabels ? "requested" : null;
    const isWaiting = state === "blocked" || state === "queued";
    events.push([at, state, reason, attempt, isWaiting ? null : bot || null, [task]]);
  }
  return events;
}

function joinRuns(events: EventRun[]): EventRun[] {
  const runs: EventRun[] = [];
  for (const event of events) {
    const run = runs.at(-1);
    if (run?.every((field, at) => at === 5 || field === event[at])) run[5].push(...event[5]);
    else runs.push(event);
  }
  return runs;
}

function reasonIn(id: string, record: Buffer): TaskReason | undefined {
  try {
    return decodeOldTask(id, record).notes.reason;
  } catch {
    // The task is set aside when its own turn comes.
    return undefined;
  }
}

async function addReasons(migration: Migration, events: EventRun[]): Promise<void> {
  const ends = events.filter(([, state]) => state !== "blocked" && state !== "queued" && state !== "running");
  for (const some of chunksOf(ends)) {
    const ids = some.map((event) => event[5][0]!);
    for (const [at, record] of (await migration.binaryFields("tasks", ids)).entries())
      if (record) some[at]![2] = reasonIn(ids[at]!, record) ?? null;
  }
}

/** Each entry keeps its id, so readers' cursors hold. It needs the old tasks. */
export async function migrateEvents(migration: Migration): Promise<void> {
  const key = migration.key("events");
  for (;;) {
    const stored = await migration.bytes<[Buffer, Buffer[]][]>(
      "XRANGE",
      key,
      "-",
      "+",
      "COUNT",
      String(ENTRIES_AT_ONCE),
    );
    if (stored.length === 0) return;
    const all = stored.map(([id, [, entry]]) => ({ id: String(id), entry: unpack<OldEntry>(entry!) }));
    const [some] = chunksBySize(all, ({ entry }) => entry[1], EVENTS_AT_ONCE);
    const entries = some!.map(({ id, entry }) => ({ last: parseInt(id), events: eventsOf(entry) }));
    await addReasons(
      migration,
      entries.flatMap(({ events }) => events),
    );
    const step = new Step();
    for (const { last, events } of entries)
      step.commands.push(logEntry(migration.leader.keys, "events", last, joinRuns(events)));
    step.add(
      "XDEL",
      key,
      some!.map(({ id }) => id),
    );
    migration.commit(step);
  }
}

function decodeOldMinute(bytes: Buffer): Minute {
  const minute = unpack<OldMinute>(bytes);
  return { ...minute, waits: Object.fromEntries(minute.waits) };
}

const LISTS: [string, LogName, (bytes: Buffer) => unknown][] = [
  ["history", "history", decodeOldPlacement],
  ["dry-runs", "dryRuns", decodeOldPlacement],
  ["minutes", "minutes", decodeOldMinute],
];

/** These were short lists, newest first. */
export async function migrateLists(migration: Migration): Promise<void> {
  const { keys, pool } = migration.leader;
  for (const [name, log, decode] of LISTS) {
    const items = await migration.bytes<Buffer[]>("LRANGE", migration.key(name), "0", "-1");
    if (items.length === 0) continue;
    const step = new Step();
    for (const item of items.reverse())
      step.commands.push(logEntry(keys, log, ++pool.totals.logged[log], [decode(item)]));
    step.unlinked.push(migration.key(name));
    migration.commit(step);
  }
}
