// An execution bot runs ordinary tasks, a control bot those with `runsOn: "control"`, and a hybrid both.
import type { Bot } from "../fleet/bot.ts";
import type { Ask } from "../queues/lane.ts";
import type { Task } from "../tasks/task.ts";
import type { Case, Obstacle, Policy } from "./policy.ts";

export class Roles implements Policy {
  laneKey({ options }: Task): string {
    return options.runsOnControl ? "\tcontrol" : "";
  }

  rulesOut({ role }: Bot, { options }: Ask): Obstacle | undefined {
    return role === (options.runsOnControl ? "execution" : "control") ? "wrong_role" : undefined;
  }

  explain({ ask }: Case): string {
    return ask.options.runsOnControl
      ? 'It runs on control, and no live bot that meets its needs has the role "control" or "hybrid": start one that does.'
      : 'The live bots that meet its needs have the role "control", which runs only control tasks: start an execution or hybrid bot.';
  }
}
