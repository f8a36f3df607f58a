import {
  type FinishReply,
  type FinishRequest,
  formatTaskId,
  type HeartbeatReply,
  type HeartbeatRequest,
  type LeaseRef,
  type TaskStatus,
} from "../../protocol/index.ts";
import type { Scheduler } from "../scheduler.ts";
import { toMs } from "../units.ts";
import type { Caller } from "../waits.ts";
import { finishOf } from "./reports.ts";

export async function heartbeat(
  scheduler: Scheduler,
  { pool, id, secret }: LeaseRef,
  { waitSecs }: HeartbeatRequest,
  caller: Caller,
): Promise<HeartbeatReply> {
  const { channel, waits } = scheduler.pool(pool);
  const beat = (): Promise<{ stop?: HeartbeatReply["stop"]; leaseMs: number }> =>
    channel.write("heartbeat", { task: id, secret, watch: waitSecs > 0 }, { urgent: true });
  if (waitSecs === 0) return { stop: (await beat()).stop ?? null };

  let limited = false;
  return waits.until<HeartbeatReply>(id, toMs(waitSecs), caller, async (limitWait) => {
    const { stop = null, leaseMs } = await beat();
    if (!limited) limitWait(leaseMs / 2);
    limited = true;
    return [{ stop }, stop !== null];
  });
}

export async function finish(
  scheduler: Scheduler,
  lease: LeaseRef,
  report: FinishRequest,
): Promise<FinishReply> {
  const { channel } = scheduler.pool(lease.pool);
  const { state } = await channel.write("finish", finishOf(lease, report), {
    urgent: true,
    bytes: report.result?.length,
  });
  return { id: formatTaskId(lease.pool, lease.id), state, warning: report.resultDropped };
}

export async function release(scheduler: Scheduler, { pool, id, secret }: LeaseRef): Promise<TaskStatus> {
  const { state } = await scheduler
    .pool(pool)
    .channel.write("release", { task: id, secret }, { urgent: true });
  return { id: formatTaskId(pool, id), state };
}
