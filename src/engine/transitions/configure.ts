import { CHANGE, logChange } from "../records/changes.ts";
import { pool, settings } from "../records/pool.ts";
import { needTickAt, requestJob, TIMER } from "../records/timers.ts";
import { now, poolKey } from "../storage/call.ts";
import { defer } from "../storage/writes.ts";
import type { Refusal, Writes } from "../wire/writes.ts";

/** The server has merged a patch into the settings of `revision`, and starts over if those are outdated. */
export function configure(input: Writes["configure"][0]): Writes["configure"][1] | Refusal {
  const { policy, regroup } = input;
  const before = settings.policy;
  if (input.revision !== pool.revision) return { outdated: true };
  // Queue numbers and lanes depend on these, and a task that waits outside a queue has neither yet.
  if ((policy.order !== before.order || policy.agingMs !== before.agingMs) && pool.tasks.queued > 0) {
    return { refused: "tasks_queued", subject: pool.tasks.queued };
  }

  settings.policy = policy;
  settings.changed = true;
  pool.revision++;
  defer("HSET", poolKey, "settings", input.settings);
  pool.gates.reservations = [];
  if (regroup) {
    pool.groupsRevision++;
    pool.gates.usage = policy.groups.map(() => ({ running: 0, used: 0 }));
  }
  if (regroup || policy.botTimeoutMs < before.botTimeoutMs) {
    pool.sweep = { part: "bots", cursor: "0", holdsClaims: regroup || pool.sweep?.holdsClaims === true };
    requestJob(TIMER.sweep, "");
  }
  logChange(CHANGE.settings, "");
  needTickAt(now);
  return {};
}
