// A task goes only to a bot that can be trusted with it. One that would ignore its secrets or files must not run it
// without them, and one that can read the admin token would make any task an admin.
import { isAdminsOwn } from "../actor.ts";
import type { Bot } from "../fleet/bot.ts";
import { botNames } from "../insight/words.ts";
import type { Ask } from "../queues/lane.ts";
import { NONE, type Task, type TaskOptions } from "../tasks/task.ts";
import type { Case, Obstacle, Policy } from "./policy.ts";

export const GUEST_KEY = "\tguest";

const usesFiles = ({ inputs, outputs, caches, takesFiles }: Readonly<TaskOptions>): boolean =>
  (inputs ?? outputs ?? caches ?? takesFiles) !== undefined;

function unhandled({ handles }: Bot, options: Readonly<TaskOptions>): "secrets" | "files" | undefined {
  if (options === NONE) return undefined;
  if (options.secrets && !handles.includes("secrets")) return "secrets";
  return usesFiles(options) && !handles.includes("files") ? "files" : undefined;
}

export class Trust implements Policy {
  laneKey(task: Task): string {
    const { options } = task;
    return (
      (options.secrets ? "\tsecrets" : "") +
      (usesFiles(options) ? "\tfiles" : "") +
      (isAdminsOwn(task) ? "" : GUEST_KEY)
    );
  }

  rulesOut(bot: Bot, { options, isAdminsOwn }: Ask): Obstacle | undefined {
    return (bot.adminOnly && !isAdminsOwn) || unhandled(bot, options) ? "unsuited" : undefined;
  }

  explain({ bots, ask }: Case): string {
    const lack = unhandled(bots[0]!, ask.options);
    const alike = bots.filter((bot) => unhandled(bot, ask.options) === lack);
    if (lack)
      return `It has ${lack}, and no live bot that meets its needs (${botNames(alike)}) says that it handles them: upgrade "muster bot" there, or have a bot of your own poll with "handles": ["${lack}"].`;
    return `The live bots that meet its needs (${botNames(alike)}) can read the server's admin token, so they run only the admin's own tasks: run the bot as a user of its own, who cannot read the server's data directory, with a token from "muster token create bots --role bot".`;
  }
}
