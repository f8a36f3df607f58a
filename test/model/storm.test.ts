// The model takes one step at a time. Here many operations, some of them large, share each commit,
// so that they meet each other's unwritten changes and outlast their slices. The audit is the judge.
import fc from "fast-check";
import { Redis } from "ioredis";
import { afterAll, beforeAll, expect, test } from "vitest";
import * as dispatch from "../../src/pools/index.ts";
import { PoolPatch, Problem } from "../../src/protocol/index.ts";
import { type Muster, startMuster } from "../support/api.ts";
import { auditPool } from "../support/audit.ts";
import { type Scenario, scenarios } from "./operations.ts";
import { storm } from "./storm.ts";

const seed = Number(process.env.MODEL_SEED ?? 1);
const numRuns = Number(process.env.MODEL_RUNS ?? 4);
const BURST = 20;

let muster: Muster;
let schedulers: dispatch.Scheduler[];
let client: Redis;
let pools = 0;

beforeAll(async () => {
  muster = await startMuster();
  schedulers = [muster.scheduler, (await muster.addServer()).scheduler];
  client = new Redis(muster.redis.socket);
});

afterAll(async () => {
  client.disconnect();
  await muster.close();
});

function expectRefusal(error: unknown) {
  if (!(error instanceof Problem) || error.code === "store_unavailable") throw error;
}

async function tick(pool: string) {
  for (const scheduler of schedulers) await scheduler.tick(pool);
}

async function weather({ settings, fleet, operations }: Scenario, scale: number) {
  const pool = `p${++pools}`;
  const { perform, hangUp } = storm(pool, fleet, scale, muster.clock);
  const parked: Promise<unknown>[] = [];
  await dispatch.patchPool(muster.scheduler, pool, PoolPatch.parse(settings));
  try {
    for (let from = 0; from < operations.length; from += BURST) {
      const burst = operations.slice(from, from + BURST).map((operation) => {
        const answer = perform(schedulers[operation.server]!, operation).catch(expectRefusal);
        return operation.do === "park" ? parked.push(answer) : answer;
      });
      await Promise.all(burst);
      await tick(pool);
      await auditPool(client, "muster", pool);
    }
  } finally {
    hangUp();
    await Promise.all(parked);
  }

  // Every task can be brought to an end, and then nothing is left behind.
  await dispatch.cancelTasks(muster.scheduler, { pool, tags: { every: "one" }, running: true });
  muster.clock.nowMs += 60_000;
  await tick(pool);
  await auditPool(client, "muster", pool);
  await dispatch.deletePool(muster.scheduler, pool);
  expect(await client.keys(`muster:{${pool}}:*`)).toEqual([]);
}

const everything = scenarios({ policies: true, pipelines: true, parking: true });

test.each([
  [1, 3 * numRuns],
  [200, Math.ceil(numRuns / 4)],
])(
  "operations that share calls leave the pool sound, at %i times their size",
  { timeout: numRuns * 60_000 },
  (scale, runs) =>
    fc.assert(
      fc.asyncProperty(everything, (scenario) => weather(scenario, scale)),
      { seed, numRuns: runs, unbiased: true, endOnFailure: true },
    ),
);
