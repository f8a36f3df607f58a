// The mirror knows which queues and lanes there are. How many tasks each has is read from the engine.
import type { QueueCounts } from "../../engine/wire/reads.ts";
import type { Lane } from "../mirror/types.ts";
import type { Pool } from "../pool.ts";
import { readAll } from "./read-all.ts";

export function countQueues({ channel }: Pool, all: string[], oldest: boolean): Promise<QueueCounts[]> {
  return readAll(all, (hashes) => channel.read("queues", { hashes, oldest }));
}

export function sizesOfLanes({ channel }: Pool, all: Lane[]): Promise<number[]> {
  const ids = all.map((lane) => lane.id);
  return readAll(ids, (lanes) => channel.read("laneSizes", { lanes }));
}
