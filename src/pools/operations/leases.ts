import { leaseLost } from "../../core/refusals.ts";
import * as leases from "../../core/tasks/leases.ts";
import { toMs } from "../../core/units.ts";
import {
  type FinishReply,
  type FinishRequest,
  formatTaskId,
  type HeartbeatReply,
  type HeartbeatRequest,
  type LeaseRef,
  type TaskStatus,
} from "../../protocol/index.ts";
import { type Caller, defineOperation } from "../request.ts";
import type { Scheduler } from "../scheduler.ts";

const beating = defineOperation(
  "heartbeat",
  async (leader, lease: leases.Lease, request): Promise<HeartbeatReply> => {
    const beat = (): ReturnType<typeof leases.heartbeat> =>
      leader.step((pool) => leases.heartbeat(pool, lease));
    const hasNews = (): boolean => {
      const task = leases.leasedTask(leader.pool, lease);
      return !task || leases.stopFor(leader.pool, task) !== undefined;
    };
    const { stop, leaseMs } = beat();
    if (stop || request.waitMs === 0) return { stop: stop ?? null };
    await leader.waits.until(request, lease.id, hasNews, Math.min(request.waitMs, leaseMs / 2));
    return { stop: (hasNews() && !request.gone && beat().stop) || null };
  },
);

export const heartbeat = (
  scheduler: Scheduler,
  { pool, id, secret }: LeaseRef,
  { waitSecs }: HeartbeatRequest,
  caller: Caller,
): Promise<HeartbeatReply> =>
  scheduler.run(pool, beating, { id, secret }, { caller, waitMs: toMs(waitSecs) });

const finishing = defineOperation("finish", (leader, report: leases.Report) =>
  leader.lookups.withTask(report.id, () =>
    leader.step((pool) => {
      const task = leases.takeReport(pool, report);
      if (!task) throw leaseLost();
      return task.state;
    }),
  ),
);

export const reportOf = (
  { id, secret }: LeaseRef,
  { outcome, result, resultDropped, files }: FinishRequest,
): leases.Report => ({
  id,
  secret,
  outcome,
  result,
  resultDropped,
  files,
});

export async function finish(
  scheduler: Scheduler,
  lease: LeaseRef,
  report: FinishRequest,
): Promise<FinishReply> {
  const state = await scheduler.run(lease.pool, finishing, reportOf(lease, report), {
    bytes: report.result?.length,
  });
  return { id: formatTaskId(lease.pool, lease.id), state, warning: report.resultDropped };
}

const releasing = defineOperation(
  "release",
  (leader, lease: leases.Lease) => leader.step((pool) => leases.release(pool, lease).state),
  {
    isRepeatable: () => false,
  },
);

export async function release(scheduler: Scheduler, { pool, id, secret }: LeaseRef): Promise<TaskStatus> {
  return { id: formatTaskId(pool, id), state: await scheduler.run(pool, releasing, { id, secret }) };
}
