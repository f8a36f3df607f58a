// Plays scenarios, each in a pool of its own, on two servers that share a Redis.
import { deepStrictEqual, strictEqual } from "node:assert";
import { Redis } from "ioredis";
import { startMuster } from "../support/api.ts";
import { auditPool } from "../support/audit.ts";
import type { Scenario } from "./operations.ts";
import { configure, perform } from "./perform.ts";
import { Run } from "./run.ts";

async function checkTotals({ name, model, server }: Run) {
  const [stats] = (await server.get(`/v1/stats?pool=${name}`)).body.pools;
  const counts = ["blocked", "queued", "running"].map((state) => [state, model.inState(state).length]);
  deepStrictEqual(stats.tasks, { ...Object.fromEntries(counts), ...model.totals });
}

async function deletePool(run: Run) {
  const { name, server } = run;
  for (const bot of run.parked.keys()) await run.hangUp(bot);
  await server.post("/v1/tasks/cancel", { pool: name, tags: { every: "one" }, running: true });
  const { items } = (await server.get(`/v1/tasks?pool=${name}&state=running`)).body;
  await Promise.all(
    items.map(({ id }: { id: string }) => server.post(`/v1/tasks/${id}/cancel`, { force: true })),
  );
  return server.del(`/v1/pools/${name}`);
}

export async function startStage() {
  const muster = await startMuster();
  const second = await muster.addServer();
  const client = new Redis(muster.redis.socket);
  let pools = 0;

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
      }
      await run.compare();
      await checkTotals(run);
      await auditPool(client, "muster", run.name);
    } catch (error) {
      await deletePool(run);
      throw new Error(`After:\n${run.trace.join("\n")}`, { cause: error });
    }
    strictEqual((await deletePool(run)).status, 204);
    deepStrictEqual(await client.keys(`muster:{${run.name}}:*`), []);
  }

  return { play, close: () => (client.disconnect(), muster.close()) };
}
