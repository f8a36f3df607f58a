// A poll reports results, registers its bot and claims, in that order.
import { endCoolingIfOver } from "../policies/cooling.ts";
import { enrolBot } from "../policies/groups.ts";
import { type Bot, bots, markSeen } from "../records/bot.ts";
import { tasks } from "../records/task.ts";
import { spend } from "../storage/budget.ts";
import { now } from "../storage/call.ts";
import { find, prefetch } from "../storage/table.ts";
import { runJobs } from "../upkeep/jobs.ts";
import type { Claim, Claimed, Finish, Poll, Refusal } from "../wire/writes.ts";
import { claimTasks } from "./claim.ts";
import { takeReport } from "./finish.ts";
import { releaseTask } from "./lease.ts";
import { register, wasReplaced, startSession } from "./register.ts";
import { endEachAttempt, forgetBot } from "./remove-bot.ts";

function takeReports(reports: Finish[]): boolean[] {
  if (reports.length > 1) {
    prefetch(
      tasks,
      reports.map((report) => report.task),
    );
  }
  return reports.map((report) => takeReport(report) !== undefined);
}

function ask(bot: Bot, input: Claim): Claimed {
  spend(1);
  markSeen(bot);
  if (bot.coolingOff) endCoolingIfOver(bot);
  enrolBot(bot);
  // What its reports have freed may be its next task.
  runJobs();
  const claimed = claimTasks(bot, input);
  if (input.maxTasks > 0) bot.parkedUntil = claimed.grants === undefined ? now + input.waitMs : 0;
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
  const accepted = input.finished === undefined ? undefined : takeReports(input.finished);
  const claimed = serve(known, input);
  claimed.accepted = accepted;
  return claimed;
}

/** A parked poll asks again. It does not register: a later poll may have said more recent things. */
export function claim(input: Claim): Claimed | Refusal {
  const bot = find(bots, input.bot);
  if (bot === undefined) return { gone: true };
  return wasReplaced(bot, input.session) ? { refused: "bot_replaced" } : ask(bot, input);
}
