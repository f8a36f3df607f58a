// Estimates of what a pool takes in Redis and in its leader's memory. They only have to be in proportion.
import type { Bot } from "./fleet/bot.ts";
import type { Pool } from "./pool.ts";
import type { Queue } from "./queues/queue.ts";
import { lengthOf, NONE, type Task, type TaskOptions } from "./tasks/task.ts";

const lengthOfList = (texts: string[] | undefined): number =>
  texts?.reduce((sum, text) => sum + text.length + 20, 0) ?? 0;

function bytesOfOptions(options: Readonly<TaskOptions>): number {
  if (options === NONE) return 0;
  const { fallbacks = [], prefer, dependsOn, idempotencyKey, concurrency, alias, owner } = options;
  return (
    fallbacks.reduce((sum, step) => sum + 100 + step.needs.length + lengthOf(step.payload), 40) +
    lengthOf(prefer?.wishes) +
    lengthOfList(dependsOn) +
    (idempotencyKey === undefined ? 0 : 160 + 2 * idempotencyKey.length) +
    (concurrency === undefined ? 0 : 200 + 2 * concurrency.key.length) +
    lengthOf(alias) +
    (options.resources?.reduce((sum, [name]) => sum + name.length + 80, 0) ?? 0) +
    (options.secrets?.length ?? 0) +
    lengthOfList(options.outputs) +
    lengthOfList(options.caches && Object.values(options.caches)) +
    lengthOf(owner)
  );
}

/** In Redis, but for its output. It goes by what never changes, and the result. */
export const bytesOfTask = ({ label, needs, payload, result, options }: Task): number =>
  280 + label.length + needs.length + lengthOf(payload) + lengthOf(result) + bytesOfOptions(options);

export const bytesOfBot = ({ name, profile }: Pick<Bot, "name"> & { profile: { text: string } }): number =>
  300 + name.length + profile.text.length;

/** Counts an unfinished task in, or out. */
export function countTask(pool: Pool, task: Task, change: 1 | -1): void {
  const bytes = bytesOfTask(task);
  if (task.options !== NONE) for (const policy of pool.policies.with.tracked) policy.tracked(task, change);
  pool.totals.bytes.live += bytes * change;
  pool.heapBytes += (bytes + 100 - (typeof task.payload === "number" ? task.payload : 0)) * change;
}

/** Call it while the fleet has the bot. Its profile, with the indexes of that, counts for one of its bots. */
export function countBot(pool: Pool, bot: Bot, change: 1 | -1): void {
  const { bots, pairs, text } = bot.profile;
  pool.totals.bytes.bots += bytesOfBot(bot) * change;
  pool.heapBytes += (1000 + (bots === 1 ? 300 * pairs.length + 3 * text.length : 0)) * change;
}

export function countQueue(pool: Pool, { text }: Queue, change: 1 | -1): void {
  pool.totals.bytes.live += (500 + text.length) * change;
  pool.heapBytes += (2500 + 20 * text.length) * change;
}

/** All that the pool takes in Redis. */
export function storeBytesOf({ totals: { bytes, logged }, policies }: Pool): number {
  const logs = 50 * Math.min(logged.events, 30_000) + 70 * Math.min(logged.history, 1000);
  return (
    bytes.live +
    bytes.bots +
    bytes.ended +
    bytes.output +
    bytes.notices +
    logs +
    100 * policies.fairShare.size
  );
}
