// Writes out everything that a call's operations have changed.
import { settleReservations } from "./policies/reservations.ts";
import { settleBots } from "./records/bot.ts";
import { changesOfThisCall, flushChanges } from "./records/changes.ts";
import { flushEvents } from "./records/events.ts";
import { flushHistory } from "./records/history.ts";
import { settleLanes } from "./records/lanes.ts";
import { packOutcome } from "./records/outcome.ts";
import { FORMAT, pool, settings } from "./records/pool.ts";
import { settleQueues } from "./records/queue.ts";
import { call, poolKey } from "./storage/call.ts";
import { flushTables } from "./storage/table.ts";
import { flushWrites } from "./storage/writes.ts";
import { attempts } from "./transitions/attempt.ts";
import { postponeJobs } from "./upkeep/jobs.ts";

/** Derives the indexes from the records. Like the operations, it only buffers, and so may still fail. */
export function settle(): void {
  postponeJobs();
  settleReservations(attempts.ended);
  settleLanes();
  settleQueues();
  settleBots();
}

export function commit(results: unknown[]): void {
  const outcome = packOutcome(results);
  flushHistory();
  flushTables();
  flushWrites();
  flushChanges();
  const hadEvents = flushEvents();
  redis.call("HSET", poolKey, "state", cmsgpack.pack(pool), ...outcome);
  if (settings.changed)
    redis.call("HSET", poolKey, "format", FORMAT, "policy", cmsgpack.pack(settings.policy));
  if (hadEvents || changesOfThisCall().length > 0) redis.call("PUBLISH", call.announce[0], call.announce[1]);
}
