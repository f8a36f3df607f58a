// Where a pool has a control cost, each attempt also takes capacity on a bot that controls it.
import { isHeldBy, roomToControl } from "../../rules/control.ts";
import type { Reservation } from "../../rules/policy.ts";
import { type Bot, bots, controllersKey, controllingKey, saveBot } from "../records/bot.ts";
import { settings } from "../records/pool.ts";
import type { AttemptNotes } from "../records/task.ts";
import { list } from "../storage/redis.ts";
import { find } from "../storage/table.ts";
import { membersOf } from "../storage/writes.ts";

const byStoredRoom: string[] = [];

/** The controller with the most room that this call has not changed. */
function roomiestUnchanged(outranking?: Reservation[]): string | undefined {
  for (let rank = 0; ; rank++) {
    const name = byStoredRoom[rank] ?? list("ZREVRANGE", controllersKey, rank, rank)[0];
    if (name === undefined) return undefined;
    byStoredRoom[rank] = name;
    if (bots.changed.get(name) === undefined && !isHeldBy(outranking, name)) return name;
  }
}

function roomiestController(outranking?: Reservation[]): Bot | undefined {
  const unchanged = roomiestUnchanged(outranking);
  let best = unchanged === undefined ? undefined : find(bots, unchanged);
  for (const [name] of bots.changed) {
    const bot = isHeldBy(outranking, name) ? undefined : find(bots, name);
    if (bot !== undefined && (best === undefined || roomToControl(bot) > roomToControl(best))) best = bot;
  }
  return best;
}

export function controllerRoom(outranking?: Reservation[]): number {
  const controller = roomiestController(outranking);
  return controller === undefined ? 0 : roomToControl(controller);
}

export function assignController(
  task: string,
  runner: Bot,
  outranking: Reservation[],
): AttemptNotes["controller"] {
  const cost = settings.policy.controlCost;
  const controller = runner.role === "execution" ? roomiestController(outranking)! : runner;
  controller.controlUsed += cost;
  membersOf(controllingKey(controller.name)).set(task, true);
  saveBot(controller);
  return { name: controller.name, since: controller.since, cost };
}

/** An attempt outlives its controller, so there may be nobody to give the capacity back to. */
export function freeController(task: string, held: NonNullable<AttemptNotes["controller"]>): void {
  const controller = find(bots, held.name);
  if (controller?.since !== held.since) return;
  controller.controlUsed -= held.cost;
  membersOf(controllingKey(controller.name)).set(task, false);
  saveBot(controller);
}
