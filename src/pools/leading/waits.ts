// Requests that wait on the leader for something to happen.
import type { Changes } from "../../core/changes.ts";
import { MultiMap } from "../../core/collections/multimap.ts";
import { ignore } from "../host.ts";
import type { Request } from "../request.ts";
import type { Leader } from "./leader.ts";

/** The topic of a pool's events. Other topics are task ids. */
export const EVENTS = "events";

export class Waits {
  /** Nothing tells a pool that does not exist of its creation, so waits on one are short. */
  longestMs = Infinity;
  readonly #leader: Leader;
  readonly #byTopic = new MultiMap<string, () => void>();
  readonly #interrupts = new Set<(error: unknown) => void>();

  constructor(leader: Leader) {
    this.#leader = leader;
  }

  get size(): number {
    return this.#interrupts.size;
  }

  /**
   * Resolves once the function given to `begin` is called, the time is up or the caller has gone. `patch` is as
   * for `Request.onWaiting`.
   */
  async for(request: Request, ms: number, begin: (wake: () => void) => void, patch?: object): Promise<void> {
    const leader = this.#leader;
    let isOver = false;
    let wake!: () => void;
    let interrupt!: (error: unknown) => void;
    const over = new Promise<void>((resolve, reject) => {
      wake = () => ((isOver = true), resolve());
      interrupt = reject;
    });
    // If `begin` throws, nothing waits for it.
    over.catch(ignore);
    const timer = setTimeout(wake, Math.min(ms, this.longestMs));
    this.#interrupts.add(interrupt);
    leader.active--;
    try {
      begin(wake);
      Promise.resolve(leader.commits.safe(leader.commits.calls)).then(
        () => isOver || request.onWaiting(wake, patch),
        interrupt,
      );
      await over;
    } finally {
      isOver = true;
      leader.active++;
      clearTimeout(timer);
      this.#interrupts.delete(interrupt);
    }
  }

  /** Waits until `isDone`, which is asked again at each signal of the topic. */
  async until(request: Request, topic: string, isDone: () => boolean, ms = request.waitMs): Promise<void> {
    if (ms <= 0 || isDone()) return;
    let listener!: () => void;
    await this.for(request, ms, (wake) =>
      this.#byTopic.add(topic, (listener = () => isDone() && wake())),
    ).finally(() => this.#byTopic.remove(topic, listener));
  }

  /** The same for a read of a task or of its output, which shows that somebody still wants the task. */
  async follow(request: Request, task: string, isDone: () => boolean): Promise<void> {
    const count = (change: 1 | -1): void =>
      this.#leader.readTime().policies.following.countRead(task, change);
    count(1);
    await this.until(request, task, isDone).finally(() => count(-1));
  }

  signal({ tasks, erased, events }: Changes): void {
    if (this.#byTopic.size === 0) return;
    const topics = [...tasks, ...erased].map(({ id }) => id);
    if (events.length > 0) topics.push(EVENTS);
    for (const topic of topics) for (const listener of this.#byTopic.of(topic)) listener();
  }

  interrupt(error: unknown): void {
    for (const interrupt of this.#interrupts) interrupt(error);
  }
}
