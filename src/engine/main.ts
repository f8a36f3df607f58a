// One call: its writes, as a unit; then its reads; then the news for its server.
import { commit, settle } from "./commit.ts";
import { readHandlers, writeHandlers } from "./operations.ts";
import { readAhead } from "./read-ahead.ts";
import { gatherNews } from "./reads/news.ts";
import { unseenPage } from "./records/changes.ts";
import { closeMinuteIfOver } from "./records/minutes.ts";
import { earlierResults, isAbandoned, isRepeat } from "./records/outcome.ts";
import { existed, FORMAT, noteOutage, pool, storedFormat } from "./records/pool.ts";
import { attachments } from "./storage/attachments.ts";
import { mayBegin, spend } from "./storage/budget.ts";
import { call, now } from "./storage/call.ts";
import { writes } from "./storage/writes.ts";
import { examined } from "./transitions/claim.ts";
import { deleteStep } from "./transitions/delete-pool.ts";
import { deliver } from "./transitions/deliver.ts";
import { reportedRunMs } from "./transitions/finish.ts";
import { runJobs } from "./upkeep/jobs.ts";
import type { Answer, FailedRead, Reply } from "./wire/call.ts";
import type { Claimed } from "./wire/writes.ts";

function runWrites(results: unknown[]): void {
  readAhead();
  for (const at of $range(1, call.writes.length)) {
    if (at > 1 && (pool.deleting || !mayBegin())) break;
    const handler = writeHandlers[call.writes[at - 1]!];
    const result = handler(call.inputs[at - 1] as never, ARGV[call.attachments?.[at - 1] ?? -1]);
    spend(0.5);
    runJobs();
    results[at - 1] = result;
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
  if (isAbandoned) return answer([], []);
  unseenPage();
  if (existed) {
    noteOutage();
    if (call.writes.length > 0) closeMinuteIfOver();
  }

  let results: unknown[] = [];
  if (isRepeat) {
    results = earlierResults();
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
    commit(results);
  }

  for (const result of results as Claimed[]) {
    if (result.granted !== undefined) {
      result.deliveries = deliver(result);
      result.granted = undefined;
    }
  }
  return answer(results, pool.deleting ? [] : runReads());
}

export function main(): string[] {
  const reply = cmsgpack.pack(run());
  return [reply].concat(attachments);
}
