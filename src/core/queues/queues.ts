// A pool's queues, and the place of each queued task in them.
import { isAdminsOwn } from "../actor.ts";
import type { Placement } from "../changes.ts";
import type { Sliced } from "../collections/sliced.ts";
import type { Pool } from "../pool.ts";
import { countQueue } from "../sizes.ts";
import { costOf, needsOf, type Task } from "../tasks/task.ts";
import { Timer } from "../timers.ts";
import { MINUTE_MS } from "../units.ts";
import { LaneIndex } from "./lane-index.ts";
import { type Ask, Lane } from "./lane.ts";
import { pairOf } from "./needs.ts";
import { Queue, type QueueRecord, SAMPLES_KEPT } from "./queue.ts";
import { queueNumber } from "./queue-number.ts";

/** An empty queue is kept this long, for its samples. */
const LINGER_MS = 10 * MINUTE_MS;

export class Queues {
  readonly index = new LaneIndex();
  /** How many have a queued or running task. */
  active = 0;
  /** What `prepare` gave, for the length of one step. */
  prepared: Map<string, Queue> | undefined;
  readonly #pool: Pool;
  readonly #byHash = new Map<string, Queue>();
  /** How many queues name each value. The rarest of a queue's is the one to file it under. */
  readonly #mentions = new Map<string, number>();
  /** Those whose samples have changed. These are only figures, so they are saved a few at a time. */
  readonly #unsaved = new Set<Queue>();
  /** How many tasks of each priority are queued. */
  readonly #byPriority = new Int32Array(256);

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  get size(): number {
    return this.#byHash.size;
  }

  get(hash: string): Queue | undefined {
    return this.#byHash.get(hash);
  }

  all(): Queue[] {
    return [...this.#byHash.values()];
  }

  /** Whether a task of this priority or a better one is queued. */
  hasQueuedFrom(priority: number): boolean {
    for (let at = priority; at >= 0; at--) if (this.#byPriority[at]! > 0) return true;
    return false;
  }

  /** The queue with these needs, whether or not the pool has it. */
  imagine(hash: string, needs: string): Queue {
    return this.#byHash.get(hash) ?? this.prepared?.get(hash) ?? new Queue(hash, needs);
  }

  /** Reads the needs of a large request's new queues, which would take too long within its step. */
  *prepare(drafts: { queue: string; needs: string }[]): Sliced<Map<string, Queue>> {
    const prepared = new Map<string, Queue>();
    for (const { queue, needs } of drafts) {
      if (!this.#byHash.has(queue) && !prepared.has(queue)) prepared.set(queue, new Queue(queue, needs));
      yield;
    }
    return prepared;
  }

  /** The place that a task has, or would have if it were queued now. */
  askOf(task: Task, queue = this.imagine(task.queue, needsOf(task))): Ask {
    const { policies } = this.#pool;
    return {
      queue,
      key: policies.laneKeyOf(task),
      cost: costOf(task),
      options: task.options,
      isAdminsOwn: isAdminsOwn(task),
      avoid: task.notes.avoid?.bot,
      owner: policies.fairShare.ownerOf(task),
      number: queueNumber(this.#pool, task.priority, task.ticket, task.notes.front),
      ticket: task.ticket,
      task,
    };
  }

  add(task: Task): void {
    const pool = this.#pool;
    const queue = this.#queueOf(task);
    task.number = queueNumber(pool, task.priority, task.ticket, task.notes.front);
    const known = queue.lanes.get(pool.policies.laneKeyOf(task));
    const lane = (task.lane = known ?? new Lane(this.askOf(task, queue)));
    lane.tasks.add(task);
    this.#count(queue, 1, 0);
    this.#byPriority[task.priority]!++;
    if (!known) {
      queue.lanes.set(lane.key, lane);
      this.index.add(lane);
      pool.policies.laneOpened(lane);
    } else if (lane.tasks.first === task) this.#renumber(lane);
    pool.parking.taskQueued(task);
    for (const policy of pool.policies.with.queued) policy.queued(task);
  }

  /** A task that was set aside is in no lane. */
  remove(task: Task): void {
    const { lane } = task;
    if (!lane) return;
    const wasFirst = lane.tasks.first === task;
    lane.tasks.delete(task);
    task.lane = undefined;
    this.#count(lane.queue, -1, 0);
    this.#byPriority[task.priority]!--;
    if (lane.tasks.size === 0) {
      lane.queue.lanes.delete(lane.key);
      this.index.remove(lane);
      this.#pool.policies.laneClosed(lane);
    } else if (wasFirst) this.#renumber(lane);
  }

  countRunning(task: Task, change: 1 | -1): void {
    const queue = this.#queueOf(task);
    this.#count(queue, 0, change);
    queue.used += costOf(task) * change;
  }

  addSample(queue: Queue, placement: Placement): void {
    if (queue.samples.push(placement) === 2 * SAMPLES_KEPT) queue.samples = queue.samples.slice(SAMPLES_KEPT);
    this.#unsaved.add(queue);
  }

  saveSamples(most: number): void {
    for (const queue of this.#unsaved) {
      if (most-- === 0) return;
      this.#unsaved.delete(queue);
      this.#pool.changes.save("queue", queue.hash, queue);
    }
  }

  /** For when memory is short, or a pool has far more empty queues than it may have active ones. */
  forgetEmpty(): void {
    for (const queue of this.#byHash.values())
      if (!queue.isActive && !this.#pool.isSliceOver) this.#forget(queue);
  }

  restore(hash: string, { needs, samples, emptiedAt }: QueueRecord): void {
    const queue = this.#keep(new Queue(hash, needs));
    queue.samples = samples;
    this.#linger(queue, emptiedAt || this.#pool.now);
  }

  #renumber(lane: Lane): void {
    this.index.renumber(lane);
    this.#pool.policies.reservations.laneRenumbered(lane);
  }

  #queueOf(task: Task): Queue {
    const known = this.#byHash.get(task.queue);
    if (known) return known;
    const queue = this.#keep(this.imagine(task.queue, needsOf(task)));
    this.#pool.changes.save("queue", queue.hash, queue);
    this.#pool.work += 5;
    return queue;
  }

  #keep(queue: Queue): Queue {
    const { needs } = queue;
    queue.filedUnder =
      needs.names?.map((name) => pairOf("id", name)) ?? needs.rarest((pair) => this.#mentions.get(pair) ?? 0);
    this.#mention(queue, 1);
    this.#byHash.set(queue.hash, queue);
    countQueue(this.#pool, queue, 1);
    return queue;
  }

  #mention({ needs }: Queue, change: 1 | -1): void {
    for (const pair of needs.choices.flat()) {
      const count = (this.#mentions.get(pair) ?? 0) + change;
      if (count > 0) this.#mentions.set(pair, count);
      else this.#mentions.delete(pair);
    }
  }

  #count(queue: Queue, queued: number, running: number): void {
    if (!queue.isActive) this.active++;
    queue.queued += queued;
    queue.running += running;
    if (queue.isActive) queue.emptiedAt = 0;
    else {
      this.active--;
      this.#linger(queue, this.#pool.now);
    }
  }

  #linger(queue: Queue, since: number): void {
    queue.emptiedAt = since;
    queue.timer ??= new Timer(`queue ${queue.hash}`, () => this.#forgetIfEmpty(queue));
    this.#pool.timers.fireBy(queue.timer, since + LINGER_MS);
  }

  #forgetIfEmpty(queue: Queue): void {
    if (queue.isActive) return;
    if (queue.emptiedAt + LINGER_MS > this.#pool.now) return this.#linger(queue, queue.emptiedAt);
    this.#forget(queue);
  }

  #forget(queue: Queue): void {
    this.#pool.timers.clear(queue.timer!);
    countQueue(this.#pool, queue, -1);
    this.#pool.work += 0.5;
    this.#byHash.delete(queue.hash);
    this.#unsaved.delete(queue);
    this.#mention(queue, -1);
    this.#pool.changes.delete("queue", queue.hash);
  }
}
