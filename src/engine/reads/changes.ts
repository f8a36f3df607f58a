// What a server needs to keep its mirror true: the present state of whatever has changed, or of everything.
import { bots, profiles } from "../records/bot.ts";
import { CHANGE } from "../records/changes.ts";
import { headOf, laneKey, loadHeads, storedHeads, traitsOf } from "../records/lanes.ts";
import { pool } from "../records/pool.ts";
import { queueNeeds } from "../records/queue.ts";
import { tasks } from "../records/task.ts";
import { readText } from "../records/texts.ts";
import { spend } from "../storage/budget.ts";
import { call, poolKey } from "../storage/call.ts";
import { count, list, scan, text } from "../storage/redis.ts";
import { find } from "../storage/table.ts";
import type { BotState, Changes, LaneState } from "../wire/call.ts";
import type { Reads } from "../wire/reads.ts";

function openedLaneState(id: string): LaneState {
  const head = headOf(id);
  if (head === false) return [id, head];
  const size = call.hasParkedPolls ? count("ZCARD", laneKey(id)) : 1;
  if (traitsOf(id).prefer === undefined) return [id, head, size];
  const [task] = list("ZRANGE", laneKey(id), 0, 0);
  return [id, head, size, readText(find(tasks, task!)!.options.prefer!.wishes)];
}

function botState(name: string, withProfile: boolean): BotState | undefined {
  const bot = find(bots, name);
  if (bot === undefined) return undefined;
  const { kind, role, capacity, running, used, controlUsed, live, draining, coolingOff } = bot;
  // prettier-ignore
  return {
    name, kind, role, capacity, running, used, controlUsed, live, draining, coolingOff,
    groups: bot.groupsRevision === pool.groupsRevision ? bot.groups : [],
    session: bot.session,
    excuse: bot.notes.drain?.reason ?? bot.notes.unhealthy,
    coolingUntil: bot.notes.coolingUntil,
    profile: withProfile ? find(profiles, name) : undefined,
  };
}

/** Call it after the call's writes are flushed. */
export function describeChanges(entries: string[]): Changes {
  const changes: Changes = { queues: [], lanes: [], bots: [], goneBots: [], tasks: [] };
  const seen = new LuaSet<string>();
  for (const entry of entries) {
    if (!seen.has(entry)) {
      seen.add(entry);
      const kind = string.sub(entry, 1, 1);
      const subject = string.sub(entry, 2);
      if (kind === CHANGE.lane) changes.lanes.push([subject, headOf(subject)]);
      else if (kind === CHANGE.openedLane) changes.lanes.push(openedLaneState(subject));
      else if (kind === CHANGE.queue)
        changes.queues.push({ hash: subject, needs: find(queueNeeds, subject) });
      else if (kind === CHANGE.task) changes.tasks.push(subject);
      else if (kind === CHANGE.gates) changes.gates = pool.gates;
      else if (kind === CHANGE.settings) {
        changes.settings = { revision: pool.revision, text: text("HGET", poolKey, "settings") };
        changes.gates = pool.gates;
      } else {
        const bot = botState(subject, kind === CHANGE.botAndProfile);
        if (bot === undefined) changes.goneBots.push(subject);
        else changes.bots.push(bot);
      }
    }
  }
  return changes;
}

export function snapshot({ part, cursor }: Reads["snapshot"][0]): Reads["snapshot"][1] {
  const key = { queues: queueNeeds.key, lanes: storedHeads.key, bots: bots.key }[part];
  const step = scan(key, cursor);
  const kind = { queues: CHANGE.queue, lanes: CHANGE.openedLane, bots: CHANGE.botAndProfile }[part];
  if (part === "lanes") loadHeads(step.names);
  spend(step.names.length);
  return { changes: describeChanges(step.names.map((name) => kind + name)), cursor: step.cursor };
}
