// One call: its writes, as a unit; then its reads; then the news for its server.
import { commit, settle } from "./commit.ts";
import type * as operations from "./operations.ts";
import { gatherNews } from "./reads/news.ts";
import { unseenPage } from "./records/changes.ts";
import { closeMinuteIfOver } from "./records/minutes.ts";
import { lastResults, lastSequence } from "./records/outcome.ts";
import { existed, FORMAT, noteOutage, pool, storedFormat } from "./records/pool.ts";
import { attachments } from "./storage/attachments.ts";
import { mayBegin, spend } from "./storage/budget.ts";
import { call, now } from "./storage/call.ts";
import { writes } from "./storage/writes.ts";
import { examined } from "./transitions/claim.ts";
import type * as deletion from "./transitions/delete-pool.ts";
import { deliver } from "./transitions/deliver.ts";
import { finish, reportedRunMs } from "./transitions/finish.ts";
import { claim, poll } from "./transitions/poll.ts";
import { submit } from "./transitions/submit.ts";
import { runJobs } from "./upkeep/jobs.ts";
import type { Answer, FailedRead, Reply } from "./wire/call.ts";
import type { Claimed } from "./wire/writes.ts";

/** Most calls hold only these, and are spared the loading of the rest. */
const commonWrites: Partial<typeof operations.writeHandlers> = { submit, poll, claim, finish };

function allOperations(): typeof operations {
  return require("./operations") as typeof operations;
}

function runWrites(results: unknown[]): void {
  for (const at of $range(1, call.writes.length)) {
    if (at > 1 && (pool.deleting || !mayBegin())) break;
    const operation = call.writes[at - 1]!;
    const handler = commonWrites[operation[0]] ?? allOperations().writeHandlers[operation[0]];
    const result = handler(operation[1] as never, ARGV[operation[2] ?? -1]);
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
    const [succeeded, result] = pcall<never, unknown>(allOperations().readHandlers[name], input as never);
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
  // The server gave up on this call and has made a later one.
  if (call.sequence < lastSequence) return answer([], []);
  unseenPage();
  if (existed) {
    noteOutage();
    if (call.writes.length > 0) closeMinuteIfOver();
  }

  let results: unknown[] = [];
  if (call.sequence === lastSequence) {
    results = lastResults();
    writes.pending = true;
  } else if (pool.deleting) {
    if ((require("./transitions/delete-pool") as typeof deletion).deleteStep()) return poolIsMissing();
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
