// The model takes one step at a time. Here many operations, some of them large, share each commit,
// so that they meet each other's unwritten changes and outlast their slices. The audit is the judge.
import fc from "fast-check";
import { Redis } from "ioredis";
import { afterAll, beforeAll, expect, test } from "vitest";
import * as dispatch from "../../src/pools/index.ts";
import {
  BatchRequest,
  parseLease,
  parseTaskId,
  PollRequest,
  PoolPatch,
  Problem,
} from "../../src/protocol/index.ts";
import { type Muster, startMuster } from "../support/api.ts";
import { auditPool } from "../support/audit.ts";
import { type Draft, type Operation, type Scenario, scenarios } from "./operations.ts";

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

/** `scale` multiplies the tasks of a request and the room on a bot. */
function storm(pool: string, fleet: Scenario["fleet"], scale: number) {
  const ids: string[] = [];
  const leases: string[] = [];
  const hangUps: (() => void)[] = [];
  const caller = { gone: false, onGone: (listener: () => void) => void hangUps.push(listener) };
  const recent = (items: string[], place: number) => items.at(-1 - ((place * scale) % items.length));

  async function submit(scheduler: dispatch.Scheduler, drafts: Draft[]) {
    const concurrency = drafts.find((draft) => draft.concurrency)?.concurrency;
    const tasks = drafts.flatMap(({ after = [], ...draft }, at) =>
      Array.from({ length: scale }, (_, copy) => ({
        ...draft,
        pool,
        alias: `t${at}-${copy}`,
        tags: { ...draft.tags, every: "one" },
        concurrency: draft.concurrency && concurrency,
        dependsOn: after.flatMap((place) => (place < at ? `t${place}-0` : (recent(ids, place) ?? []))),
      })),
    );
    const reply = await dispatch.submitTasks(scheduler, pool, BatchRequest.parse({ tasks }).tasks);
    ids.push(...reply.tasks.map(({ id }) => id));
  }

  async function poll(scheduler: dispatch.Scheduler, bot: number, fields: object) {
    const { capacity, ...registration } = fleet[bot % fleet.length]!;
    const request = {
      pool,
      bot: `b${bot}`,
      ...registration,
      capacity: capacity && capacity * scale,
      leaseSecs: 10,
      waitSecs: 0,
    };
    const reply = await dispatch.poll(scheduler, PollRequest.parse({ ...request, ...fields }), caller);
    leases.push(...JSON.parse(reply).tasks.map(({ lease }: { lease: string }) => lease));
  }

  async function perform(operation: Operation): Promise<unknown> {
    const scheduler = schedulers[operation.server]!;
    const task = parseTaskId(
      ("task" in operation && recent(ids, operation.task)) || `${pool}-${"0".repeat(13)}`,
    )!;
    const lease = parseLease(
      ("lease" in operation && recent(leases, operation.lease)) || `${pool}-${task.id}-${"0".repeat(20)}`,
    )!;
    const bot = "bot" in operation ? operation.bot % 6 : 0;
    switch (operation.do) {
      case "submit":
        return submit(scheduler, operation.drafts);
      case "poll": {
        const { claimId, session, maxTasks } = operation;
        const finished = operation.finished.flatMap(({ lease: place, outcome }) =>
          leases
            .slice(-(place + 1) * scale)
            .slice(0, scale)
            .map((held) => ({ lease: held, outcome })),
        );
        return poll(scheduler, bot, { claimId, session, finished, maxTasks: maxTasks * scale });
      }
      case "park":
        return poll(scheduler, bot, { waitSecs: 300, maxTasks: operation.maxTasks * scale });
      case "change":
        return poll(scheduler, bot, operation.to);
      case "leave":
        return poll(scheduler, bot, { leave: true });
      case "drain":
        return dispatch.drainBot(scheduler, pool, `b${bot}`, { by: "test" });
      case "resume":
        return dispatch.resumeBot(scheduler, pool, `b${bot}`);
      case "removeBot":
        return dispatch.removeBot(scheduler, pool, `b${bot}`);
      case "finish":
        return dispatch.finish(scheduler, lease, operation);
      case "heartbeat":
        return dispatch.heartbeat(scheduler, lease, { waitSecs: 0 }, caller);
      case "release":
        return dispatch.release(scheduler, lease);
      case "output":
        return dispatch.appendOutput(scheduler, lease, { skip: false }, Buffer.alloc(400));
      case "cancel":
        return dispatch.cancelTask(scheduler, task, operation);
      case "cancelTagged":
        return dispatch.cancelTasks(scheduler, { pool, tags: { pr: "1" }, running: operation.running });
      case "move":
        return dispatch.moveTask(scheduler, task, operation);
      case "delete":
        return dispatch.deleteTask(scheduler, task);
      case "explain":
        return dispatch.explainTask(scheduler, task);
      case "configure":
        return dispatch.patchPool(scheduler, pool, PoolPatch.parse(operation.patch));
      case "wait":
        muster.clock.nowMs += operation.secs * 1000;
        return scheduler.tick(pool);
      case "retry":
        return dispatch.retryTask(scheduler, task, {
          dependents: operation.dependents,
          force: operation.force,
        });
      default:
        return dispatch.retryTask(scheduler, parseTaskId(ids[0] ?? "") ?? task, {
          dependents: true,
          force: false,
        });
    }
  }

  function hangUp() {
    caller.gone = true;
    for (const listener of hangUps) listener();
  }

  return { perform, hangUp };
}

async function tick(pool: string) {
  for (const scheduler of schedulers) await scheduler.tick(pool);
}

async function weather({ settings, fleet, operations }: Scenario, scale: number) {
  const pool = `p${++pools}`;
  const { perform, hangUp } = storm(pool, fleet, scale);
  const parked: Promise<unknown>[] = [];
  await dispatch.patchPool(muster.scheduler, pool, PoolPatch.parse(settings));
  try {
    for (let from = 0; from < operations.length; from += BURST) {
      const burst = operations.slice(from, from + BURST).map((operation) => {
        const answer = perform(operation).catch(expectRefusal);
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
