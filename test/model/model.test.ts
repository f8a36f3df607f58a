// Random operations against two real servers and a plain model. MODEL_SEED and MODEL_RUNS search further.
import fc from "fast-check";
import { Redis } from "ioredis";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Muster, startMuster, type TestServer } from "../support/api.ts";
import { auditPool } from "../support/audit.ts";
import { type Features, type Scenario, scenarios } from "./operations.ts";
import { configure, perform } from "./perform.ts";
import { Run } from "./run.ts";

const seed = Number(process.env.MODEL_SEED ?? 1);
const numRuns = Number(process.env.MODEL_RUNS ?? 8);

let muster: Muster;
let second: TestServer;
let client: Redis;
let pools = 0;

beforeAll(async () => {
  muster = await startMuster();
  second = await muster.addServer();
  client = new Redis(muster.redis.socket);
});

afterAll(async () => {
  client.disconnect();
  await muster.close();
});

async function checkTotals({ name, model }: Run) {
  const [stats] = (await second.get(`/v1/stats?pool=${name}`)).body.pools;
  const counts = ["blocked", "queued", "running"].map((state) => [state, model.inState(state).length]);
  expect(stats.tasks).toEqual({ ...Object.fromEntries(counts), ...model.totals });
}

async function deletePool(run: Run) {
  for (const name of run.parked.keys()) await run.hangUp(name);
  const { items } = (await muster.get(`/v1/tasks?pool=${run.name}&limit=1000`)).body;
  await Promise.all(
    items.map(({ id }: { id: string }) => muster.post(`/v1/tasks/${id}/cancel`, { force: true })),
  );
  return muster.del(`/v1/pools/${run.name}`);
}

async function play({ settings, fleet, operations }: Scenario) {
  const run = new Run(`p${++pools}`, fleet, muster, second);
  try {
    await configure(run, settings);
    for (const operation of operations) {
      run.server = run.servers[operation.server]!;
      // No two operations share a millisecond, so neither do the deadlines that they set.
      await run.pass(1);
      await perform(run, operation);
      await run.settle();
      await run.compare();
    }
    await checkTotals(run);
    await auditPool(client, "muster", run.name);
  } catch (error) {
    await deletePool(run);
    throw new Error(`${run.trace.join("\n")}\n${(error as Error).message}`, { cause: error });
  }
  expect((await deletePool(run)).status).toBe(204);
  expect(await client.keys(`muster:{${run.name}}:*`)).toEqual([]);
}

test.each<[string, Features]>([
  ["plain tasks", {}],
  ["policies", { policies: true }],
  ["pipelines", { pipelines: true }],
  ["policies and pipelines", { policies: true, pipelines: true }],
  ["parked polls", { policies: true, pipelines: true, parking: true }],
])("the scheduler agrees with the model: %s", { timeout: numRuns * 30_000 }, (_name, features) =>
  fc.assert(fc.asyncProperty(scenarios(features), play), { seed, numRuns, endOnFailure: true }),
);
