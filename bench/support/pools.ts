// Filling a pool, and waiting for it to settle.
import { setTimeout as sleep } from "node:timers/promises";
import { ask, type Json, repeat, type Target } from "./connection.ts";

/** Submits `count` tasks in batches, and returns their ids. */
export async function submitMany(
  target: Target,
  count: number,
  task: (n: number) => object,
  batch = 1000,
): Promise<string[]> {
  const replies: { id: string }[][] = [];
  await repeat(
    target,
    Math.ceil(count / batch),
    async (connection, at) => {
      const tasks = Array.from({ length: Math.min(batch, count - at * batch) }, (_, n) =>
        task(at * batch + n),
      );
      replies[at] = (await connection.post("/v1/tasks/batch", { tasks })).tasks;
    },
    2,
  );
  return replies.flat().map(({ id }) => id);
}

/** Registers bots that stay live for an hour. Each takes a task if there is one, unless its poll says otherwise. */
export async function enlist(
  target: Target,
  count: number,
  poll: (n: number) => object,
  pool = "default",
): Promise<void> {
  await ask(target, "PATCH", `/v1/pools/${pool}`, { botTimeoutSecs: 3600 });
  await repeat(target, count, (connection, n) =>
    connection.post("/v1/poll", { pool, bot: `bot-${n}`, waitSecs: 0, leaseSecs: 3600, ...poll(n) }),
  );
}

export async function untilCounts(
  target: Target,
  pool: string,
  isReached: (tasks: Json) => boolean,
): Promise<void> {
  while (!isReached((await ask(target, "GET", `/v1/stats?pool=${pool}`)).pools[0].tasks)) await sleep(100);
}
