// What a queued task adds to the memory of Redis and of its leader, payload included.
import { fileURLToPath } from "node:url";
import { outputMatching } from "../../test/support/process.ts";
import {
  atMost,
  inTurns,
  median,
  printTable,
  sized,
  TARGET_COLUMNS,
  times,
  whole,
} from "../support/figures.ts";
import { ONE_QUEUE } from "../support/shapes.ts";
import { redisInfo, startMuster, startPeer, type System, using, usingAll } from "../support/systems.ts";
import { Workload } from "../support/workload.ts";

const TASKS = sized(20_000);

async function bytesPerTask(system: System): Promise<number> {
  const dataBytes = async (): Promise<number> =>
    (await redisInfo(system.redis, "used_memory")) -
    (await redisInfo(system.redis, "mem_clients_normal")) -
    (await redisInfo(system.redis, "mem_aof_buffer"));
  const before = await dataBytes();
  await new Workload(system, ONE_QUEUE).preload(TASKS);
  return ((await dataBytes()) - before) / TASKS;
}

function leaderBytesPerTask(): Promise<number> {
  const reporter = fileURLToPath(new URL("../support/report-heap.js", import.meta.url));
  const tasks = TASKS * 10;
  return using(startMuster({ NODE_OPTIONS: `--expose-gc --import ${reporter}` }), async (muster) => {
    const workload = new Workload(muster, ONE_QUEUE);
    const heapWithMore = async (more: number): Promise<number> => {
      await workload.preload(more);
      const report = outputMatching(muster.child, /heap (\d+) bytes/);
      muster.child.kill("SIGUSR2");
      return Number((await report)[1]);
    };
    const before = await heapWithMore(TASKS);
    return ((await heapWithMore(tasks)) - before) / tasks;
  });
}

export async function memory(): Promise<void> {
  const rounds = await usingAll([startMuster, () => startPeer("bullmq")], (systems) =>
    inTurns(systems.map((system) => () => bytesPerTask(system))),
  );
  const [muster, bullmq] = rounds.map(median);
  const bytes = (value: number): string => `${whole(value)} bytes`;
  printTable("Memory for a queued task", [
    ["Where", ...TARGET_COLUMNS],
    [
      `In Redis: ${bytes(muster!)}, against BullMQ's ${whole(bullmq!)}`,
      ...atMost(muster! / bullmq!, 0.55, times),
    ],
    ["In its leader's heap", ...atMost(await leaderBytesPerTask(), 600, bytes)],
  ]);
}
