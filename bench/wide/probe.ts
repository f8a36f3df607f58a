// Times single requests to one Muster, with what each costs the server and Redis.
import type { Bystander } from "../support/bystander.ts";
import { ask, type Json } from "../support/connection.ts";
import { line, ROUNDS, timeMs, whole } from "../support/figures.ts";
import { cpuSecs, type System } from "../support/systems.ts";

export const PROBE_COLUMNS = [
  "Request",
  "ms",
  "Server's CPU, ms",
  "Redis's CPU, ms",
  "Another pool's slowest request, ms",
];

export class Probe {
  readonly muster: System;
  readonly rows: string[][] = [];
  readonly #bystander: Bystander;

  constructor(muster: System, bystander: Bystander) {
    this.muster = muster;
    this.#bystander = bystander;
  }

  /** Each figure is the lowest of its repeats, which other load on the machine cannot flatter. */
  async time<T>(name: string, work: (round: number) => Promise<T>, repeats = ROUNDS): Promise<T[]> {
    const results: T[] = [];
    let lowest: number[] = [];
    for (let round = 0; round < repeats; round++) {
      await this.#bystander.longestMs();
      const before = await cpuSecs(this.muster);
      const ms = await timeMs(async () => results.push(await work(round)));
      const after = await cpuSecs(this.muster);
      const cpuMs = [after.server - before.server, after.redis - before.redis].map((secs) => secs * 1000);
      const figures = [ms, ...cpuMs, await this.#bystander.longestMs()];
      lowest = figures.map((figure, at) => Math.min(figure, lowest[at] ?? figure));
    }
    this.rows.push([name, ...lowest.map(whole)]);
    console.log(line(this.rows.at(-1)!));
    return results;
  }

  async once<T>(name: string, work: () => Promise<T>): Promise<T> {
    return (await this.time(name, work, 1))[0]!;
  }

  /** A route such as "GET /v1/tasks/{}". Each round puts the next of `subjects` in the braces, and so uses it up. */
  route(route: string, body?: object, subjects: string[] = [], note = ""): Promise<Json[]> {
    const [method, path] = route.split(" ");
    const send = (round: number): Promise<Json> =>
      ask(this.muster, method!, path!.replace("{}", subjects[round % subjects.length]!), body);
    return this.time(`\`${route}\`${note && `, ${note}`}`, send);
  }

  poll(note: string, request: object): Promise<Json[]> {
    return this.route("POST /v1/poll", { bot: "probe", capacity: 10_000, waitSecs: 0, ...request }, [], note);
  }

  /** What a dashboard and an autoscaler ask, and the questions about one task. */
  async questions(task: object): Promise<void> {
    const ids = (await this.route("POST /v1/tasks", task)).map(({ id }) => id);
    await this.route("GET /v1/tasks/{}/explain", undefined, ids);
    await this.route("POST /v1/tasks/dry-run", task);
    for (const path of ["stats", "queues", "queues?stranded=true", "bots", "tasks", "backlog?bot=bot-0"])
      await this.route(`GET /v1/${path}`);
    await this.route("GET /metrics");
  }
}
