// Plays scenarios, each in a pool of its own, on two servers that share a Redis.
import { deepStrictEqual, strictEqual } from "node:assert";
import { Redis } from "ioredis";
import { startMuster, type TestServer } from "../support/api.ts";
import { auditPool } from "../support/audit.ts";
import type { Scenario } from "./operations.ts";
import { configure, perform } from "./perform.ts";
import { type ModelServer, Run } from "./run.ts";

async function checkTotals({ name, model, server }: Run) {
  const [stats] = (await server.send("GET", `/v1/stats?pool=${name}`)).body.pools;
  const counts = ["blocked", "queued", "running"].map((state) => [state, model.inState(state).length]);
  deepStrictEqual(stats.tasks, { ...Object.fromEntries(counts), ...model.totals });
}

async function deletePool(run: Run) {
  const { name, server } = run;
  for (const bot of run.parked.keys()) await run.hangUp(bot);
  await server.send("POST", "/v1/tasks/cancel", { pool: name, tags: { every: "one" }, running: true });
  const { items } = (await server.send("GET", `/v1/tasks?pool=${name}&state=running`)).body;
  await Promise.all(
    items.map(({ id }: { id: string }) => server.send("POST", `/v1/tasks/${id}/cancel`, { force: true })),
  );
  return server.send("DELETE", `/v1/pools/${name}`);
}

const faceOf = ({ send, scheduler }: TestServer, name: string): ModelServer => ({
  name,
  send,
  tick: (pool) => scheduler.tick(pool),
  catchUp: (pool) => scheduler.gateway(pool).leader?.upkeep.catchUp(),
  parkedPolls: () => scheduler.parkedPolls,
});

export async function startStage() {
  const muster = await startMuster();
  const servers = [faceOf(muster, "s0"), faceOf(await muster.addServer(), "s1")];
  const client = new Redis(muster.redis.socket);
  let pools = 0;

  async function play({ settings, fleet, operations }: Scenario) {
    const trace: string[] = [];
    const run = new Run(`p${++pools}`, fleet, servers, muster.clock, (line) => trace.push(line));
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
      throw new Error(`After:\n${trace.join("\n")}`, { cause: error });
    }
    strictEqual((await deletePool(run)).status, 204);
    deepStrictEqual(await client.keys(`muster:{${run.name}}:*`), []);
  }

  return { play, close: () => (client.disconnect(), muster.close()) };
}
