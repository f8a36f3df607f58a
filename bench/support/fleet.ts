// Bots that wait on long polls, and how soon a task reaches one of them.
import { setTimeout as sleep } from "node:timers/promises";
import { type Connection, openConnections, type Target } from "./connection.ts";
import { ONE_QUEUE, taskJson } from "./shapes.ts";

/** Long enough for the last bot to have reported and parked again. */
const PAUSE_MS = 3;

export class ParkedFleet {
  #connections: Connection[] = [];
  #received?: (at: number) => void;

  async park(target: Target, bots: number): Promise<this> {
    this.#connections = await openConnections(target, bots + 1);
    this.#connections.slice(1).forEach((connection, bot) => void this.#work(connection, bot));
    return this;
  }

  /** Submits one task at a time, and gives the milliseconds from sending each to a bot's having it. */
  async dispatchFor(secs: number): Promise<number[]> {
    const times: number[] = [];
    for (const end = performance.now() + secs * 1000; performance.now() < end; await sleep(PAUSE_MS)) {
      const received = new Promise<number>((resolve) => (this.#received = resolve));
      const sentAt = performance.now();
      await this.#connections[0]!.post("/v1/tasks", taskJson(ONE_QUEUE, times.length));
      times.push((await received) - sentAt);
    }
    return times;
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
