// BullMQ with no HTTP: this process calls it directly.
import type { Contestant } from "../support/contestant.ts";
import { PAYLOAD, priorityOf } from "../support/shapes.ts";
import { startDurableRedis } from "../support/systems.ts";
import { BACKLOG, drive, type Hand, type Mode } from "../support/workload.ts";
import { bullmqStore } from "./bullmq-store.ts";
import type { Poll, Task } from "./routes.ts";

export async function startBullmqLibrary(mode: Mode): Promise<Contestant> {
  const redis = await startDurableRedis();
  const store = bullmqStore(redis.socket);
  const payload = JSON.parse(PAYLOAD);
  let submitted = 0;
  const task = (): Task => ({ dimensions: {}, priority: priorityOf(submitted++), payload });

  function newHand(): Hand {
    let held: Poll["finished"] = [];
    return {
      submit: (count) =>
        count === 1 ? store.submit(task()) : store.submitAll(Array.from({ length: count }, task)),
      async poll(maxTasks) {
        const finished = held;
        const tasks = await store.poll({ bot: "", dimensions: {}, waitSecs: 0, maxTasks, finished });
        held = tasks.map(({ lease }) => ({ lease, outcome: "succeeded" }));
        return { finished: finished.length, taken: held.length };
      },
    };
  }

  const hands = Array.from({ length: mode.connections }, newHand);
  await hands[0]!.submit(BACKLOG);
  return {
    pid: process.pid,
    redis,
    run: (secs) => drive(hands, mode, secs),
    stop: () => store.close().then(redis.stop),
  };
}
