// One pool on each primary of a Cluster, each led by a server of its own, beside one such pool alone.
import { spawnServer } from "../../test/support/process.ts";
import { startCluster } from "../../test/support/redis-topologies.ts";
import { inTurns, median, printTable, ROUND_SECS, whole } from "../support/figures.ts";
import { ONE_QUEUE, type Shape } from "../support/shapes.ts";
import { type System, usingAll } from "../support/systems.ts";
import { BACKLOG, BATCHES, SINGLY, Workload } from "../support/workload.ts";

const inPool = (pool: string): Shape => ({
  name: pool,
  task: (n) => `"pool":"${pool}",${ONE_QUEUE.task(n)}`,
  bot: (n) => `"pool":"${pool}",${ONE_QUEUE.bot(n)}`,
});

export async function cluster(): Promise<void> {
  const { url, nodes, ownerOf, stop } = await startCluster({ replicas: false });
  const starters = nodes.map((redis) => async (): Promise<System & { workload: Workload }> => {
    await redis.call("CONFIG", "SET", "appendfsync", "always");
    let n = 0;
    while ((await ownerOf(Number(await redis.call("CLUSTER", "KEYSLOT", `pool-${n}`)))) !== redis) n++;
    const server = await spawnServer({ args: ["--redis", url, "--min-replicas", "0"] });
    const system = { ...server, redis, pid: server.child.pid!, stop: async () => void (await server.stop()) };
    return { ...system, workload: await new Workload(system, inPool(`pool-${n}`)).preload(BACKLOG) };
  });
  const rows = [["Requests", "One pool", "Three pools together"]];
  await usingAll(starters, async (all) => {
    for (const mode of [SINGLY, BATCHES]) {
      const rateOf = async (some: typeof all): Promise<number> => {
        const runs = await Promise.all(some.map(({ workload }) => workload.run(mode, ROUND_SECS)));
        return runs.reduce((sum, { rate }) => sum + rate, 0);
      };
      const rounds = await inTurns([() => rateOf(all.slice(0, 1)), () => rateOf(all)]);
      rows.push([mode.name, ...rounds.map((rates) => whole(median(rates)))]);
    }
  }).finally(stop);
  printTable("Tasks a second on a Cluster of three primaries, with all on this machine's cores", rows);
}
