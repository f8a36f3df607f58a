// A poll reports results, registers its bot and claims, in that order.
import { endCoolingIfOver } from "../policies/cooling.ts";
import { enrolBot } from "../policies/groups.ts";
import { type Bot, bots, markSeen } from "../records/bot.ts";
import { spend } from "../storage/budget.ts";
import { now } from "../storage/call.ts";
import { find } from "../storage/table.ts";
import { runJobs } from "../upkeep/jobs.ts";
import type { Report } from "../wire/tasks.ts";
import type { Claim, Claimed, Poll, Refusal } from "../wire/writes.ts";
import { claimTasks } from "./claim.ts";
import { takeReport } from "./finish.ts";
import { releaseTask } from "./lease.ts";
import { register, wasReplaced, startSession } from "./register.ts";
import { endEachAttempt, forgetBot } from "./remove-bot.ts";

const FIELDS_EACH = 4;

/** Adds the tasks that a poll reports on. */
export function addReported(ids: string[], { finished }: Poll): void {
  if (finished !== undefined)
    for (const at of $range(1, finished.length, FIELDS_EACH)) ids.push(finished[at - 1]!);
}

/** Returns the places of those whose leases were lost, if any were. */
function takeReports(finished: string[], dropped: Poll["dropped"]): number[] | undefined {
  let lost: number[] | undefined;
  for (const place of $range(0, finished.length / FIELDS_EACH - 1)) {
    const at = place * FIELDS_EACH;
    const [task, secret, outcome, text] = [
      finished[at]!,
      finished[at + 1]!,
      finished[at + 2],
      finished[at + 3],
    ];
    const result = text === "" ? undefined : text;
    if (takeReport(task, secret, outcome as Report, result, dropped?.[place]) === undefined) {
      lost ??= [];
      lost.push(place);
    }
  }
  return lost;
}

function ask(bot: Bot, input: Claim): Claimed {
  spend(1);
  markSeen(bot);
  if (bot.coolingOff) endCoolingIfOver(bot);
  enrolBot(bot);
  // What its reports have freed may be its next task.
  runJobs();
  const claimed = claimTasks(bot, input);
  if (input.maxTasks > 0) bot.parkedUntil = claimed.granted === undefined ? now + input.waitMs : 0;
  return claimed;
}

function leavePool(bot: Bot | undefined): Claimed {
  if (bot !== undefined) {
    if (!endEachAttempt(bot, releaseTask)) return { again: true };
    forgetBot(bot);
  }
  return { gone: true };
}

function serve(known: Bot | undefined, input: Poll): Claimed {
  if (known !== undefined && !startSession(known, input.session)) return { again: true };
  return input.leave ? leavePool(known) : ask(register(known, input), input);
}

export function poll(input: Poll): Claimed | Refusal {
  const known = find(bots, input.bot);
  if (known !== undefined && wasReplaced(known, input.session)) return { refused: "bot_replaced" };
  const lost = input.finished === undefined ? undefined : takeReports(input.finished, input.dropped);
  const claimed = serve(known, input);
  if (lost !== undefined) claimed.lost = lost;
  return claimed;
}

/** A parked poll asks again. It does not register: a later poll may have said more recent things. */
export function claim(input: Claim): Claimed | Refusal {
  const bot = find(bots, input.bot);
  if (bot === undefined) return { gone: true };
  return wasReplaced(bot, input.session) ? { refused: "bot_replaced" } : ask(bot, input);
}
