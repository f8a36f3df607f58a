// The hashes of small records, with the keys that went with each record.
import type { EventRun } from "../../../core/changes.ts";
import { type QueueRecord, SAMPLES_KEPT } from "../../../core/queues/queue.ts";
import { idempotencyRecord, type Remembered } from "../../../core/tasks/idempotency.ts";
import type { TaskReason, TaskState } from "../../../protocol/index.ts";
import { bytesOfNotice, type Notice } from "../../pool/writes.ts";
import type { Migration } from "../migration.ts";
import { decodeOldBot, decodeOldOwner, decodeOldPlacement, unpack } from "./layouts.ts";

/** Records in a step: of those that hold users' text, and of the others. */
const LARGE = 100;
const SMALL = 1000;

const LINES_OF_A_KEY = ["unadmitted", "ready", "unstarted", "started", "admitted"];

interface OldNotice {
  at: number;
  state: TaskState;
  reason?: TaskReason;
  attempt: number;
  bot?: string;
  label: string;
  tries: number;
}

/** Lanes and the lines for concurrency keys only repeated what the tasks say. */
export async function dropIndexes(migration: Migration): Promise<void> {
  await migration.drain("head-numbers", SMALL, ({ unlinked }, lanes) => {
    for (const lane of lanes.keys()) unlinked.push(migration.key(`lane:${lane}`));
  });
  await migration.drain("keys", SMALL, ({ unlinked }, keys) => {
    for (const key of keys.keys())
      unlinked.push(...LINES_OF_A_KEY.map((line) => migration.key(`${line}:${key}`)));
  });
}

export function migrateBots(migration: Migration): Promise<void> {
  return migration.drain("bots", LARGE, async (step, bots) => {
    const names = [...bots.keys()];
    const profiles = await migration.leader.reads.fields(migration.key("profiles"), names);
    for (const [at, name] of names.entries()) {
      step.changes.save("bot", name, decodeOldBot(bots.get(name)!, profiles[at]!));
      step.unlinked.push(migration.key(`held:${name}`), migration.key(`controlling:${name}`));
    }
    step.add("HDEL", migration.key("profiles"), names);
  });
}

export function migrateQueues(migration: Migration): Promise<void> {
  return migration.drain("queues", LARGE, async (step, queues) => {
    const hashes = [...queues.keys()];
    const [needs, ...lists] = (await migration.leader.commits.readBytes(
      ["HMGET", migration.key("needs"), ...hashes],
      ...hashes.map((hash) => ["LRANGE", migration.key(`samples:${hash}`), "0", String(SAMPLES_KEPT - 1)]),
    )) as Buffer[][];
    for (const [at, hash] of hashes.entries()) {
      const samples = lists[at]!.map(decodeOldPlacement).reverse();
      step.changes.save("queue", hash, {
        needs: String(needs![at]),
        samples,
        emptiedAt: 0,
      } satisfies QueueRecord);
      step.unlinked.push(migration.key(`samples:${hash}`), migration.key(`ages:${hash}`));
    }
    step.add("HDEL", migration.key("needs"), hashes);
  });
}

export function migrateOwners(migration: Migration): Promise<void> {
  return migration.drain("owners", SMALL, ({ changes }, owners) => {
    for (const [name, packed] of owners) changes.save("owner", name, decodeOldOwner(packed));
  });
}

export function migrateIdempotencyKeys(migration: Migration): Promise<void> {
  return migration.drain("idempotency", LARGE, ({ changes }, requests) => {
    for (const [key, packed] of requests) {
      const { erased, ...request } = unpack<Remembered>(packed);
      changes.archived.set(idempotencyRecord(key), Array.isArray(erased) ? request : { ...request, erased });
    }
  });
}

/** The outbox, which says when each is due, stays as it is. */
export function migrateNotices(migration: Migration): Promise<void> {
  const { pool, keys } = migration.leader;
  return migration.drain("notices", LARGE, (step, notices) => {
    const pairs = [...notices].flatMap(([task, packed]) => {
      const { at, state, reason = null, attempt, bot = null, label, tries } = unpack<OldNotice>(packed);
      const event: EventRun = [at, state, reason, attempt, bot, [task]];
      const notice: Notice = { event, label, tries };
      pool.totals.bytes.notices += bytesOfNotice(notice);
      return [task, JSON.stringify(notice)];
    });
    step.add("HSET", keys.notices, pairs);
  });
}
