// Bots that do what `muster bot` does, in no time: poll while they have room, run, stop when told, and report.
import { SortedList } from "../core/collections/sorted-list.ts";
import type { Poll } from "../core/fleet/claim.ts";
import { askForTasks, type PollInput, stillGranted } from "../core/fleet/polling.ts";
import { register } from "../core/fleet/registration.ts";
import type { Pool } from "../core/pool.ts";
import { heartbeat, stopFor, takeReport } from "../core/tasks/leases.ts";
import type { Task } from "../core/tasks/task.ts";
import { LIMITS } from "../protocol/index.ts";
import type { PlannedBot } from "./scenario.ts";

/** No simulated bot is lost, so none need send heartbeats. */
const LEASE_MS = 2 ** 42;

interface Worker {
  input: PollInput;
  /** Its latest poll, until the tasks of that have been started. */
  poll: Poll | undefined;
  isDue: boolean;
  hasLeft: boolean;
}

interface Run {
  task: Task;
  worker: Worker;
  secret: string;
  endsAt: number;
  order: number;
}

export class Bots {
  readonly #pool: Pool;
  readonly #runMsOf: (task: Task) => number;
  readonly #workers = new Map<PlannedBot, Worker>();
  readonly #runs = new Map<Task, Run>();
  readonly #byEnd = new SortedList<Run>(
    (left, right) => left.endsAt - right.endsAt || left.order - right.order,
  );
  /** Those that have something to do now. */
  #due: Worker[] = [];
  #serial = 0;

  constructor(pool: Pool, runMsOf: (task: Task) => number) {
    this.#pool = pool;
    this.#runMsOf = runMsOf;
  }

  get nextEndAt(): number {
    return this.#byEnd.first?.endsAt ?? Infinity;
  }

  get haveNothingToDo(): boolean {
    return this.#due.length === 0;
  }

  join(planned: PlannedBot): void {
    const { registration } = planned;
    const maxTasks = registration.capacity === undefined ? 1 : LIMITS.pollTasks;
    // A spread would give each bot's input a shape of its own, which makes every poll slow.
    const input = Object.assign(
      { maxTasks, secret: "", leaseMs: LEASE_MS, reports: [], leave: false },
      registration,
    );
    const worker: Worker = { input, poll: undefined, isDue: false, hasLeft: false };
    this.#workers.set(planned, worker);
    register(this.#pool, input);
    this.#wake(worker);
  }

  /** It finishes what it runs. */
  leave(planned: PlannedBot): void {
    const worker = this.#workers.get(planned)!;
    worker.hasLeft = true;
    register(this.#pool, { ...worker.input, unhealthy: "It has left." });
    if (worker.poll) this.#pool.parking.unpark(worker.poll);
  }

  finishDue(): void {
    while (this.nextEndAt <= this.#pool.now) this.#finish(this.#byEnd.first!);
  }

  /** Call it for a running task that has changed. */
  stopIfAsked(task: Task): void {
    const run = this.#runs.get(task);
    if (!run || !stopFor(this.#pool, task)) return;
    heartbeat(this.#pool, { id: task.id, secret: run.secret });
    this.#finish(run);
  }

  poll(): void {
    const due = this.#due;
    this.#due = [];
    for (const worker of due) {
      worker.isDue = false;
      if (!worker.poll?.wake) this.#keepPolling(worker);
    }
  }

  #keepPolling(worker: Worker): void {
    const pool = this.#pool;
    const { input } = worker;
    for (;;) {
      if (worker.poll) for (const task of stillGranted(worker.poll)) this.#start(worker, task);
      worker.poll = undefined;
      if (worker.hasLeft) return this.#goOfflineIfDone(worker);
      // One that runs a task at a time asks again when that has ended.
      if (input.capacity === undefined && pool.fleet.bots.get(input.bot)!.tasks.size > 0) return;
      input.secret = String(++this.#serial);
      pool.work = 0;
      const poll = askForTasks(pool, input, false);
      if (typeof poll === "string") continue;
      worker.poll = poll;
      if (poll.granted.length === 0) return pool.parking.park(poll, () => this.#wake(worker));
    }
  }

  #goOfflineIfDone({ input }: Worker): void {
    if (this.#pool.fleet.bots.get(input.bot)?.tasks.size === 0)
      askForTasks(this.#pool, { ...input, leave: true }, false);
  }

  #start(worker: Worker, task: Task): void {
    const endsAt = this.#pool.now + this.#runMsOf(task);
    const run = { task, worker, secret: worker.input.secret, endsAt, order: ++this.#serial };
    this.#runs.set(task, run);
    this.#byEnd.add(run);
  }

  #finish(run: Run): void {
    const { task, worker, secret } = run;
    this.#runs.delete(task);
    this.#byEnd.delete(run);
    takeReport(this.#pool, { id: task.id, secret, outcome: "succeeded" });
    this.#wake(worker);
  }

  #wake(worker: Worker): void {
    if (!worker.isDue) this.#due.push(worker);
    worker.isDue = true;
  }
}
