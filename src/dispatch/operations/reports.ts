// The results that come with a poll. Each is judged alone.
import type { Finish, Poll } from "../../engine/wire/writes.ts";
import {
  type FinishedEntry,
  type FinishedVerdict,
  type FinishRequest,
  type JsonText,
  type LeaseRef,
  parseLease,
  type PollRequest,
  Problem,
} from "../../protocol/index.ts";
import type { Scheduler } from "../scheduler.ts";

export interface Reports {
  /** Those for the poll's own pool, which go with it. */
  here: Required<Pick<Poll, "finished">> & Pick<Poll, "dropped">;
  count: number;
  bytes: number;
  /** For each entry, the pool of its lease: empty for the poll's own, and absent if it is no lease at all. */
  pools: (string | undefined)[];
  /** Whether each of those for other pools was accepted. */
  elsewhere?: Promise<boolean[]>;
}

export function finishOf(
  { id, secret }: LeaseRef,
  { outcome, result, resultDropped }: FinishRequest,
): Finish {
  const finish: Finish = { task: id, secret, outcome };
  if (result !== undefined) finish.result = result;
  if (resultDropped !== undefined) finish.resultDropped = resultDropped;
  return finish;
}

function refusedAsLost(error: unknown): false {
  if (error instanceof Problem && error.code === "lease_lost") return false;
  throw error;
}

export function sortReports(scheduler: Scheduler, { pool, finished }: PollRequest): Reports {
  const reports: Reports = { here: { finished: [] }, count: 0, bytes: 0, pools: [] };
  const elsewhere: Promise<boolean>[] = [];
  for (const entry of finished) {
    const lease = parseLease(entry.lease);
    reports.pools.push(lease?.pool === pool ? "" : lease?.pool);
    if (lease?.pool === pool) {
      reports.here.finished.push(lease.id, lease.secret, entry.outcome, entry.result ?? "");
      if (entry.resultDropped !== undefined)
        (reports.here.dropped ??= [])[reports.count] = entry.resultDropped;
      reports.count++;
      reports.bytes += entry.result?.length ?? 0;
    } else if (lease) {
      const { channel } = scheduler.pool(lease.pool);
      elsewhere.push(
        channel.write("finish", finishOf(lease, entry), { urgent: true }).then(() => true, refusedAsLost),
      );
    }
  }
  if (elsewhere.length > 0) reports.elsewhere = Promise.all(elsewhere);
  return reports;
}

export function verdictsJson(
  entries: FinishedEntry[],
  { pools }: Reports,
  lostHere: number[] = [],
  elsewhere: boolean[] = [],
): JsonText {
  let [nextHere, nextElsewhere] = [0, 0];
  const verdicts = entries.map(({ lease, resultDropped }, at): FinishedVerdict => {
    const pool = pools[at];
    const accepted =
      pool !== undefined && (pool === "" ? !lostHere.includes(nextHere++) : elsewhere[nextElsewhere++]!);
    return {
      lease,
      accepted,
      code: accepted ? null : "lease_lost",
      warning: accepted ? resultDropped : undefined,
    };
  });
  return JSON.stringify(verdicts).slice(1, -1);
}
