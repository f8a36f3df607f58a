// After any commit, a pool that is loaded from the store must equal the one that its leader had in memory,
// and must pass the audit.
import { deepStrictEqual } from "node:assert";
import { Pool } from "../../src/core/pool.ts";
import { resume } from "../../src/core/restore.ts";
import { isSettled } from "../../src/core/settle.ts";
import type { Task } from "../../src/core/tasks/task.ts";
import { DEFAULT_POOL_SETTINGS } from "../../src/protocol/index.ts";
import { loadPool } from "../../src/store/pool/load.ts";
import { Reads } from "../../src/store/pool/reads.ts";
import { auditPool } from "../support/audit.ts";
import type { Store } from "./world/store.ts";
import { KEYS, POOL, type World } from "./world/world.ts";

/** Pointers, what a new leader sets afresh, and what is stored only now and then. */
const NOT_STORED = new Set([
  "page",
  "lane",
  "number",
  "leaseUntil",
  "isKnownToBot",
  "lastSeenAt",
  "outcomes",
  "peakQueued",
]);
const idsOf = (tasks: Iterable<Task> = []) => [...tasks].map(({ id }) => id).sort();
const byName = <T>(items: Iterable<T>, entry: (item: T) => [string, unknown]) =>
  Object.fromEntries([...items].map(entry));

function describeTask({ policies }: Pool, task: Task) {
  const blockages =
    task.state === "blocked" ? policies.with.whyBlocked.map((each) => each.whyBlocked(task)) : [];
  const waitsFor = blockages.map((each) => each && [each.reason, each.blockedBy?.toSorted(), each.ahead]);
  return { ...task, place: task.lane && [task.lane.key, task.number], waitsFor };
}

function describe(pool: Pool) {
  const { settings, totals, heapBytes, fleet, queues, policies } = pool;
  const pages = pool.pages.from(undefined, Infinity).filter((page) => !page.isEmpty);
  const tasks = pages.flatMap((page) => page.tasks.filter((task) => task !== undefined));
  const description = {
    settings,
    totals,
    heapBytes,
    counts: [fleet.liveCount, queues.active],
    pages: byName(pages, ({ name, ended }) => [name, ended]),
    tasks: byName(tasks, (task) => [task.id, describeTask(pool, task)]),
    bots: byName(fleet.bots.values(), (bot) => [
      bot.name,
      [
        bot,
        bot.used,
        bot.controlUsed,
        Object.fromEntries([...(bot.resourcesUsed ?? [])].sort()),
        idsOf(bot.tasks),
        idsOf(bot.controlled),
      ],
    ]),
    queues: byName(queues.all(), ({ hash, queued, running, used }) => [hash, [queued, running, used]]),
    groups: byName(policies.groups.all, ({ name, running, used }) => [name, [running, used]]),
  };
  return JSON.stringify(description, (key, value) => (NOT_STORED.has(key) ? undefined : value));
}

async function load({ data }: Store, now: number) {
  const [settings, totals] = data.run(["HMGET", KEYS.header, "settings", "totals"]) as string[];
  const pool = new Pool(
    POOL,
    { ...DEFAULT_POOL_SETTINGS, ...JSON.parse(settings!) },
    JSON.parse(totals!),
    now,
  );
  const rethrow = (_subject: string, error: unknown) => {
    throw error;
  };
  const reads = new Reads(async (...commands) => commands.map((each) => data.run(each)), KEYS, rethrow);
  Array.from(resume(pool, await loadPool(pool, reads, rethrow)));
  return pool;
}

/** As much of ioredis as the audit uses. */
function clientOf({ data }: Store) {
  const at = (key: string) => data.keys.get(key) as never;
  function type(key: string) {
    const value: unknown = at(key);
    if (value instanceof Map) return typeof value.values().next().value === "number" ? "zset" : "hash";
    if (Array.isArray(value)) return Array.isArray(value[0]) ? "stream" : "list";
    return value instanceof Set ? "set" : "string";
  }
  return {
    type,
    eval: (_script: string, _count: number, header: string) =>
      [...data.keys.keys()].filter((key) => key.startsWith(header)),
    hmget: (...args: string[]) => data.run(["HMGET", ...args]),
    hgetall: (key: string) => Object.fromEntries(at(key)),
    call: (_zrange: string, key: string) => data.ranked(key),
    smembers: (key: string) => [...(at(key) as Set<string>)],
    lrange: at,
    strlen: (key: string) => data.bytes(key).length,
    xrevrange: (key: string) => data.run(["XREVRANGE", key, "+", "-"]),
  } as unknown as Parameters<typeof auditPool>[0];
}

/** Samples this share of the commits. Returns the check, for the end of the scenario. */
export function sampleCommits(world: World, share: number) {
  const samples: { store: Store; now: number; inMemory: string }[] = [];
  world.onCommit = (token) => {
    if (!world.random.chance(share)) return undefined;
    const server = world.listening.find(({ link }) => link.listeners.has(KEYS.channel(token)));
    const leader = server?.scheduler.gateway(POOL).leader;
    if (leader?.token !== token || !leader.isOpen || !isSettled(leader.pool)) return undefined;
    if (leader.pool.chores.afterReading.length > 0) return undefined;
    const sample = { now: leader.pool.now, inMemory: describe(leader.pool) };
    return (store) => samples.push({ ...sample, store: store.fork() });
  };
  return async () => {
    for (const { store, now, inMemory } of samples) {
      const loaded = describe(await load(store, now));
      if (loaded !== inMemory) deepStrictEqual(JSON.parse(loaded), JSON.parse(inMemory));
      await auditPool(clientOf(store), "muster", POOL);
    }
  };
}
