import type { TaskRequest } from "../../protocol/index.ts";
import type { Dimensions } from "../../rules/match.ts";
import { type Ask, COST_UNIT } from "../../rules/policy.ts";
import { spell } from "../digest.ts";
import type { Mirror } from "../mirror/mirror.ts";
import type { Queue } from "../mirror/types.ts";
import { toUnits } from "../units.ts";

/** How the rules would see a request, at the step with these needs. */
export function askOfRequest(
  mirror: Mirror,
  task: TaskRequest,
  needs: Dimensions,
): { queue: Queue; ask: Ask } {
  const queue = mirror.matching.queueFor(spell(needs).digest, needs);
  const cost =
    task.cost === undefined ? (mirror.policy.costs[task.kind ?? ""] ?? COST_UNIT) : toUnits(task.cost);
  return { queue, ask: mirror.askOf(queue, { cost, runsOnControl: task.runsOn === "control" }) };
}
