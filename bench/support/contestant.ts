import type { TestRedis } from "../../test/support/redis.ts";
import type { System } from "./systems.ts";
import { ONE_QUEUE } from "./shapes.ts";
import { BACKLOG, type Mode, type Run, Workload } from "./workload.ts";

/** Anything whose rate is measured, with its backlog in place. */
export interface Contestant {
  /** The process that serves it. */
  pid: number;
  redis?: TestRedis;
  run(secs: number): Promise<Run>;
  stop(): Promise<void>;
}

export async function overHttp(
  starting: Promise<System>,
  mode: Mode,
  shape = ONE_QUEUE,
): Promise<Contestant> {
  const system = await starting;
  const workload = await new Workload(system, shape).preload(BACKLOG);
  return { ...system, run: (secs) => workload.run(mode, secs) };
}
