// Bots that wait on long polls, and how soon a task reaches one of them.
import { setTimeout as sleep } from "node:timers/promises";
import { type Connection, openConnections, type Target, withConnections } from "./connection.ts";
import { ONE_QUEUE, taskJson } from "./shapes.ts";

/** Long enough for the last bot to have reported and parked again. */
const PAUSE_MS = 3;
const WAVE = 400;

export class ParkedFleet {
  readonly #target: Target;
  readonly #connections: Connection[] = [];
  #received?: (at: number) => void;

  constructor(target: Target) {
    this.#target = target;
  }

  /** In waves, since a server closes a connection that is slow to send its first request. */
  async park(bots: number): Promise<this> {
    while (this.#connections.length < bots) {
      for (const connection of await openConnections(
        this.#target,
        Math.min(WAVE, bots - this.#connections.length),
      ))
        void this.#work(connection, this.#connections.push(connection));
    }
    return this;
  }

  /** Submits one task at a time, and gives the milliseconds from sending each to a bot's having it. */
  dispatchFor(secs: number): Promise<number[]> {
    return withConnections(this.#target, 1, async ([connection]) => {
      const times: number[] = [];
      for (const end = performance.now() + secs * 1000; performance.now() < end; await sleep(PAUSE_MS)) {
        const received = new Promise<number>((resolve) => (this.#received = resolve));
        const sentAt = performance.now();
        await connection!.post("/v1/tasks", taskJson(ONE_QUEUE, times.length));
        times.push((await received) - sentAt);
      }
      return times;
    });
  }

  close(): void {
    this.#connections.forEach((connection) => connection.close());
  }

  async #work(connection: Connection, bot: number): Promise<never> {
    for (let finished: object[] = []; ;) {
      const { tasks } = await connection.post("/v1/poll", {
        bot: `bot-${bot}`,
        dimensions: { os: "linux" },
        waitSecs: 300,
        finished,
      });
      if (tasks.length > 0) this.#received!(performance.now());
      finished = tasks.map(({ lease }: { lease: string }) => ({ lease, outcome: "succeeded" }));
    }
  }
}
