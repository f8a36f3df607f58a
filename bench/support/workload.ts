// Tasks a second from submit to finish. Each connection submits, then polls; each poll finishes what its bot
// last took and takes as many more. A standing backlog keeps the queue's depth steady.
import { type Connection, type Target, withConnections } from "./connection.ts";
import { type Shape, taskJson } from "./shapes.ts";

export interface Mode {
  name: string;
  connections: number;
  /** Tasks in one submit, and in one poll. */
  tasksIn: number;
  tasksOut: number;
}

export const SINGLY: Mode = { name: "one task a request", connections: 100, tasksIn: 1, tasksOut: 1 };
export const BATCHES: Mode = { name: "batches", connections: 8, tasksIn: 100, tasksOut: 50 };

export class Workload {
  readonly target: Target;
  readonly #shape: Shape;
  /** The leases that each bot holds. They are kept from one round to the next. */
  readonly #held = new Map<number, string[]>();
  #submitted = 0;
  #turns = 0;

  constructor(target: Target, shape: Shape) {
    this.target = target;
    this.#shape = shape;
  }

  async preload(backlog: number): Promise<this> {
    const end = this.#submitted + backlog;
    await withConnections(this.target, 2, async (connections) => {
      const { settings } = this.#shape;
      if (settings) await connections[0]!.send("PATCH", "/v1/pools/default", JSON.stringify(settings));
      const fill = async (connection: Connection): Promise<void> => {
        while (this.#submitted < end) await this.#submit(connection, Math.min(1000, end - this.#submitted));
      };
      await Promise.all(connections.map(fill));
    });
    return this;
  }

  /** Returns how many tasks were finished, and how many a second. */
  run(mode: Mode, secs: number): Promise<{ tasks: number; rate: number }> {
    return withConnections(this.target, mode.connections, async (connections) => {
      const startedAt = performance.now();
      const busy = new Set<number>();
      let tasks = 0;
      const work = async (connection: Connection, own: number): Promise<void> => {
        // A poll that comes back short is made up for, so that the backlog does not drift.
        for (let owed = 0; performance.now() < startedAt + secs * 1000; ) {
          if (owed <= 0) owed += await this.#submit(connection, mode.tasksIn);
          const bot = this.#nextBot(own, busy);
          busy.add(bot);
          const { finished, taken } = await this.#poll(connection, bot, mode.tasksOut);
          busy.delete(bot);
          tasks += finished;
          owed -= Math.max(taken, 1);
        }
      };
      await Promise.all(connections.map(work));
      return { tasks, rate: (tasks * 1000) / (performance.now() - startedAt) };
    });
  }

  #nextBot(own: number, busy: Set<number>): number {
    const { bots } = this.#shape;
    if (bots === undefined) return own;
    while (busy.has(this.#turns % bots)) this.#turns++;
    return this.#turns++ % bots;
  }

  async #submit(connection: Connection, count: number): Promise<number> {
    const tasks = Array.from({ length: count }, () => taskJson(this.#shape, this.#submitted++));
    await (count === 1 ? connection.post("/v1/tasks", tasks[0]!) : connection.post("/v1/tasks/batch", `{"tasks":[${tasks.join()}]}`));
    return count;
  }

  async #poll(connection: Connection, bot: number, most: number): Promise<{ finished: number; taken: number }> {
    const finished = (this.#held.get(bot) ?? []).map((lease) => `{"lease":"${lease}","outcome":"succeeded"}`);
    const size = most === 1 ? "" : `,"capacity":${most},"maxTasks":${most}`;
    const body = `{"bot":"bot-${bot}",${this.#shape.bot(bot)},"waitSecs":0${size},"finished":[${finished.join()}]}`;
    const reply = await connection.post("/v1/poll", body);
    if (!reply.finished.every((verdict: { accepted: boolean }) => verdict.accepted)) throw new Error("A finish was refused.");
    this.#held.set(bot, reply.tasks.map((task: { lease: string }) => task.lease));
    return { finished: finished.length, taken: reply.tasks.length };
  }
}
