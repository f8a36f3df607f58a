// What a queued task adds to Redis's memory, payload included.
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
import { redisInfo, startMuster, startPeer, type System, usingAll } from "../support/systems.ts";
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

export async function memory(): Promise<void> {
  const rounds = await usingAll([startMuster, () => startPeer("bullmq")], (systems) =>
    inTurns(systems.map((system) => () => bytesPerTask(system))),
  );
  const [muster, bullmq] = rounds.map(median);
  printTable("Redis memory for a queued task", [
    ["Muster", "BullMQ", ...TARGET_COLUMNS],
    [`${whole(muster!)} bytes`, `${whole(bullmq!)} bytes`, ...atMost(muster! / bullmq!, 0.55, times)],
  ]);
}
