// A bot that matches many queues is served by shortcuts, none of which may change the order.
import { expect } from "vitest";
import { it, times } from "./pool.ts";

it.for([
  { queues: 150, each: 60, stranded: 0 },
  { queues: 150, each: 60, stranded: 90 },
  { queues: 700, each: 600, stranded: 0 },
  { queues: 700, each: 600, stranded: 150 },
])(
  "each of many bots gets its best task, with $each of $queues queues each and $stranded stranded ahead",
  async ({ queues, each, stranded }, { pool }) => {
    await pool.fill(stranded, (n) => ({ priority: 0, dimensions: { nobody: n } }));
    const queueOf = (n: number) => (n * 37) % queues;
    const priorityOf = (n: number) => 1 + ((n * 13) % 5);
    const ids = await pool.fill(900, (n) => ({
      priority: priorityOf(n),
      dimensions: { from: `<=${queueOf(n)}`, to: `>${queueOf(n)}` },
    }));
    const firstOf = (bot: number) => Math.floor((bot * (queues - each)) / 11);

    const work = async (bot: number) => {
      const dimensions = { from: firstOf(bot), to: firstOf(bot) + each };
      for (let round = 0; round < 10; round++)
        await pool.poll(`${bot}`, { dimensions, capacity: 100, maxTasks: 1 + (bot % 3) });
    };
    await Promise.all(times(12, work));

    const waiting = times(900, (n) => n).sort(
      (left, right) => priorityOf(left) - priorityOf(right) || left - right,
    );
    const placements = (await pool.list("history")).reverse();
    expect(placements).toHaveLength(240);
    for (const { bot, task } of placements) {
      const best = waiting.findIndex((n) => queueOf(n) >= firstOf(+bot) && queueOf(n) < firstOf(+bot) + each);
      expect(task).toBe(ids[waiting.splice(best, 1)[0]!]);
    }
  },
);
