// Tasks a second from submit to finish. Each connection submits, then polls; each poll finishes what its bot
// last took and takes as many more. A standing backlog keeps the queue's depth steady.
import { type Connection, withConnections } from "./connection.ts";
import { type Shape, taskJson } from "./shapes.ts";
import type { System } from "./systems.ts";

export interface Mode {
  name: string;
  connections: number;
  /** Tasks in one submit, and in one poll. */
  tasksIn: number;
  tasksOut: number;
}

export const SINGLY: Mode = { name: "one task a request", connections: 100, tasksIn: 1, tasksOut: 1 };
export const BATCHES: Mode = { name: "batches", connections: 8, tasksIn: 100, tasksOut: 50 };

export const BACKLOG = 10_000;

export interface Run {
  tasks: number;
  rate: number;
}

/** One connection's side of the work. */
export interface Hand {
  submit(count: number): Promise<unknown>;
  /** Finishes what was last taken, and takes up to `most`. */
  poll(most: number): Promise<{ finished: number; taken: number }>;
}

/** Returns how many tasks were finished, and how many a second. */
export async function drive(hands: Hand[], { tasksIn, tasksOut }: Mode, secs: number): Promise<Run> {
  const startedAt = performance.now();
  let tasks = 0;
  const work = async (hand: Hand): Promise<void> => {
    // A poll that comes back short is made up for, so that the backlog does not drift.
    for (let owed = 0; owed > 0 || performance.now() < startedAt + secs * 1000;) {
      if (owed <= 0) {
        await hand.submit(tasksIn);
        owed += tasksIn;
      }
      const { finished, taken } = await hand.poll(tasksOut);
      tasks += finished;
      owed -= Math.max(taken, 1);
    }
  };
  await Promise.all(hands.map(work));
  return { tasks, rate: (tasks * 1000) / (performance.now() - startedAt) };
}

export class Workload {
  readonly target: System;
  readonly #shape: Shape;
  /** The leases that each bot holds. They are kept from one round to the next. */
  readonly #held = new Map<number, string[]>();
  #submitted = 0;
  #turns = 0;

  constructor(target: System, shape: Shape) {
    this.target = target;
    this.#shape = shape;
  }

  async preload(backlog: number): Promise<this> {
    const end = this.#submitted + backlog;
    const load = async (connections: Connection[]): Promise<void> => {
      const { settings } = this.#shape;
      if (settings) await connections[0]!.send("PATCH", "/v1/pools/default", JSON.stringify(settings));
      const fill = async (connection: Connection): Promise<void> => {
        while (this.#submitted < end) await this.#submit(connection, Math.min(1000, end - this.#submitted));
      };
      await Promise.all(connections.map(fill));
    };
    await withConnections(this.target, 2, load);
    return this;
  }

  run(mode: Mode, secs: number): Promise<Run> {
    const busy = new Set<number>();
    const handOf = (connection: Connection, own: number): Hand => ({
      submit: (count) => this.#submit(connection, count),
      poll: async (most) => {
        const bot = this.#nextBot(own, busy);
        busy.add(bot);
        const counts = await this.#poll(connection, bot, most);
        busy.delete(bot);
        return counts;
      },
    });
    return withConnections(this.target, mode.connections, (connections) =>
      drive(connections.map(handOf), mode, secs),
    );
  }

  #nextBot(own: number, busy: Set<number>): number {
    const { bots } = this.#shape;
    if (bots === undefined) return own;
    while (busy.has(this.#turns % bots)) this.#turns++;
    return this.#turns++ % bots;
  }

  async #submit(connection: Connection, count: number): Promise<void> {
    const tasks = Array.from({ length: count }, () => taskJson(this.#shape, this.#submitted++));
    await (count === 1
      ? connection.post("/v1/tasks", tasks[0]!)
      : connection.post("/v1/tasks/batch", `{"tasks":[${tasks.join()}]}`));
  }

  async #poll(
    connection: Connection,
    bot: number,
    most: number,
  ): Promise<{ finished: number; taken: number }> {
    const finished = (this.#held.get(bot) ?? []).map((lease) => `{"lease":"${lease}","outcome":"succeeded"}`);
    const size = most === 1 ? "" : `,"capacity":${most},"maxTasks":${most}`;
    const body = `{"bot":"bot-${bot}",${this.#shape.bot(bot)},"waitSecs":0${size},"finished":[${finished.join()}]}`;
    const reply = await connection.post("/v1/poll", body);
    if (!reply.finished.every((verdict: { accepted: boolean }) => verdict.accepted))
      throw new Error("A finish was refused.");
    this.#held.set(
      bot,
      reply.tasks.map((task: { lease: string }) => task.lease),
    );
    return { finished: finished.length, taken: reply.tasks.length };
  }
}
