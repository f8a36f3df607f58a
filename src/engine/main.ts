// One call: its writes, as a unit; then its reads; then the news for its server.
import { commit, type Outcome, settle } from "./commit.ts";
import { readHandlers, writeHandlers } from "./operations.ts";
import { gatherNews } from "./reads/news.ts";
import { unseenPage } from "./records/changes.ts";
import { closeMinuteIfOver } from "./records/minutes.ts";
import { existed, FORMAT, lastOutcome, pool, storedFormat } from "./records/pool.ts";
import { attachments } from "./storage/attachments.ts";
import { mayBegin, spend } from "./storage/budget.ts";
import { call, now } from "./storage/call.ts";
import { writes } from "./storage/writes.ts";
import { examined } from "./transitions/claim.ts";
import { deleteStep } from "./transitions/delete-pool.ts";
import { deliver } from "./transitions/deliver.ts";
import { reportedRunMs } from "./transitions/finish.ts";
import { runJobs } from "./upkeep/jobs.ts";
import { noteOutage } from "./upkeep/tick.ts";
import type { Answer, FailedRead, Reply } from "./wire/call.ts";
import type { Claimed } from "./wire/writes.ts";

function runWrites(results: unknown[]): void {
  for (const [name, input, attachment] of call.writes) {
    if (results.length > 0 && (pool.deleting || !mayBegin())) break;
    spend(0.5);
    const result = writeHandlers[name](
      input as never,
      attachment === undefined ? undefined : ARGV[attachment],
    );
    runJobs();
    results.push(result);
  }
}

/** The first always runs, so that a flood of writes cannot starve them. */
function runReads(): unknown[] {
  const results: unknown[] = [];
  for (const [name, input] of call.reads) {
    if (results.length > 0 && !mayBegin()) break;
    const [succeeded, result] = pcall<never, unknown>(readHandlers[name], input as never);
    results.push(succeeded ? result : ({ failure: tostring(result) } satisfies FailedRead));
  }
  return results;
}

function answer(results: unknown[], reads: unknown[]): Answer {
  return {
    now,
    writes: results,
    reads,
    wrote: writes.pending,
    lanesExamined: examined.lanes,
    runMs: reportedRunMs,
    news: gatherNews(),
  };
}

/** Runs none of the operations. The server sends them again, with the defaults for a new pool. */
function poolIsMissing(): Answer {
  const news = { version: 0, reset: true, lastEvent: 0, active: false, noticesPending: false } as const;
  return { now, writes: [], reads: [], wrote: false, lanesExamined: 0, runMs: [], news };
}

function run(): Reply {
  if (storedFormat !== undefined && storedFormat !== FORMAT) return { storedFormat };
  if (!existed && call.defaults === undefined) return poolIsMissing();
  const last = lastOutcome === undefined ? undefined : (cmsgpack.unpack(lastOutcome) as Outcome);
  // The server gave up on this call and has made a later one.
  if (last !== undefined && call.sequence < last[0]) return answer([], []);
  unseenPage();
  if (existed) {
    noteOutage();
    if (call.writes.length > 0) closeMinuteIfOver();
  }

  let results: unknown[] = [];
  if (call.sequence === last?.[0]) {
    results = last[2];
    writes.pending = true;
  } else if (pool.deleting) {
    if (deleteStep()) return poolIsMissing();
    runJobs();
  } else {
    const [succeeded, failure] = pcall(runWrites, results);
    if (!succeeded) return { crashed: results.length, message: tostring(failure) };
  }
  if (writes.pending) {
    settle();
    commit(results, last);
  }

  for (const result of results as Claimed[]) {
    if (result.grants !== undefined) {
      result.deliveries = deliver(result.grants);
      result.grants = undefined;
    }
  }
  return answer(results, pool.deleting ? [] : runReads());
}

export function main(): string[] {
  const reply = cmsgpack.pack(run());
  return [reply].concat(attachments);
}
