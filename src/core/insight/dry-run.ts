// Explains a request as if it had just been submitted.
import { type DryRun, type Explanation, formatTaskId } from "../../protocol/index.ts";
import { type Actor, submitterText } from "../actor.ts";
import type { Sliced } from "../collections/sliced.ts";
import { bestFirst, type Candidate, wishesOf } from "../fleet/placement.ts";
import { hasMatchingBot } from "../fleet/survey.ts";
import type { Pool } from "../pool.ts";
import { nextTicket } from "../queues/queue-number.ts";
import type { Draft } from "../tasks/drafts.ts";
import { checkDraft, pricedOptions } from "../tasks/submit.ts";
import { fallbackOf, note, Task } from "../tasks/task.ts";
import { hasFailed, latestVersion } from "../tasks/versions.ts";
import { toAmount } from "../units.ts";
import type { Diagnosis } from "./diagnose.ts";
import { excludedBots } from "./excluded.ts";
import { blockageOf, explainBlockage, explainQueued } from "./explain.ts";
import { resourcesOf } from "./resources.ts";
import { continued } from "./words.ts";

const MOST_CANDIDATES = 100;

/** The task that a draft would make, which the pool knows nothing of. */
function imagine(pool: Pool, draft: Draft, by: Actor): Task {
  const { queue, needs, priority, front, label } = draft;
  const dependsOn = draft.dependsOn?.map((id) => latestVersion(pool, id as string)!.id);
  const task = Object.assign(new Task(), {
    state: "queued",
    queue,
    needs,
    priority,
    label,
    ticket: nextTicket(pool),
  });
  const takesFiles = dependsOn?.some((id) => pool.find(id)!.options.outputs) || undefined;
  task.options = {
    ...pricedOptions(pool, draft),
    dependsOn,
    takesFiles,
    owner: by.limits.owner ?? draft.options?.owner,
  };
  task.submitter = submitterText(by);
  note(task, { front: front && pool.totals.front + 1, readyAt: pool.now + (task.options.delayMs ?? 0) });
  return task;
}

/** Moves it to the first step that it would stay on. Returns false if there is none, and it would expire. */
function skipAhead(pool: Pool, task: Task): boolean {
  for (let step = 1; ; step++) {
    const waitsForBot = (fallbackOf(task) ?? task.options).waitForBot !== false;
    if (waitsForBot || hasMatchingBot(pool, pool.queues.askOf(task))) return true;
    const next = task.options.fallbacks?.[step - 1];
    if (!next) return false;
    note(task, { step });
    task.queue = next.queue;
  }
}

/** What would keep the task out of its queue. */
function* keptOut(pool: Pool, task: Task): Sliced<Partial<Explanation> | undefined> {
  const failed = task.options.runIfEnded
    ? undefined
    : task.options.dependsOn?.find((id) => hasFailed(pool.find(id)!));
  if (failed) {
    const message = `It would be canceled at once, since its dependency ${formatTaskId(pool.name, failed)} did not succeed: retry that first, or set runIf to "ended".`;
    return { reason: "not_waiting", message };
  }
  const blockage = blockageOf(pool, task);
  return blockage && (yield* explainBlockage(pool, blockage, true));
}

function candidatesOf(pool: Pool, task: Task, { ask, found }: Diagnosis): DryRun["candidates"] {
  const ready = (found.get("ready") ?? []).map((bot): Candidate => {
    const polls = [...pool.parking.pollsOf(bot.name)];
    const parked = polls.find((poll) => poll.wanted.task === undefined && poll.serves(ask));
    return parked ?? { bot, profile: bot.profile, arrival: Infinity };
  });
  return bestFirst(pool, ask, wishesOf(task.options), ready)
    .slice(0, MOST_CANDIDATES)
    .map(({ bot }) => ({
      bot: bot.name,
      capacity: bot.capacity === undefined ? null : toAmount(bot.capacity),
      used: toAmount(bot.used + bot.controlUsed),
      resources: resourcesOf(bot),
    }));
}

/** It refuses what a submit would. The archive must have the tasks that the draft depends on. */
export function* dryRun(pool: Pool, draft: Draft, by: Actor): Sliced<Omit<DryRun, "id">> {
  checkDraft(pool, draft, by);
  const task = imagine(pool, draft, by);
  const outside = yield* keptOut(pool, task);
  const stays = skipAhead(pool, task);
  const [explanation, diagnosis] = yield* explainQueued(pool, task, !stays);
  const { step } = task.notes;
  if (!stays) explanation.message = `It would expire at once, since ${continued(explanation.message)}`;
  else if (step)
    explanation.message = `It would skip to fallback ${step}, where ${continued(explanation.message)}`;
  const candidates = candidatesOf(pool, task, diagnosis);
  return { ...explanation, ...outside, candidates, ...(yield* excludedBots(pool, diagnosis.ask)) };
}
