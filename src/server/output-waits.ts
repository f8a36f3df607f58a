// A wait for output ends in a read of up to 4 MiB, and a wait is too long to keep a turn for. So those who
// wait at the same place share one wait, and with it one read.
import { type Caller, readOutput, type Scheduler } from "../pools/index.ts";
import { LIMITS, type ReadOutputQuery, type Ref } from "../protocol/index.ts";
import type { Call } from "./call.ts";

type Output = Awaited<ReturnType<typeof readOutput>>;
type Follower = (ending?: Promise<Output>) => void;

const waitsOf = new WeakMap<Scheduler, Map<string, SharedWait>>();

/** It is gone once its last follower is. */
class SharedWait implements Caller {
  readonly #followers = new Set<Follower>();
  readonly #goneListeners: (() => void)[] = [];
  gone = false;

  onGone(listener: () => void): void {
    if (this.gone) queueMicrotask(listener);
    else this.#goneListeners.push(listener);
  }

  /** Undefined if the time is up, or the caller gone, first. */
  join(caller: Caller, waitMs: number): Promise<Output | undefined> {
    return new Promise((resolve) => {
      const leave: Follower = (ending) => {
        if (!this.#followers.delete(leave)) return;
        clearTimeout(timer);
        resolve(ending);
        this.gone = this.#followers.size === 0;
        if (this.gone) for (const listener of this.#goneListeners.splice(0)) listener();
      };
      const timer = setTimeout(leave, waitMs);
      this.#followers.add(leave);
      caller.onGone(() => leave());
    });
  }

  endWith(read: Promise<Output>): void {
    const tell = (): void => this.#followers.forEach((leave) => leave(read));
    read.then(tell, tell);
  }
}

function sharedWait(scheduler: Scheduler, task: Ref, query: ReadOutputQuery): SharedWait {
  const waits = waitsOf.get(scheduler) ?? new Map<string, SharedWait>();
  waitsOf.set(scheduler, waits);
  const place = [task.pool, task.id, query.attempt, query.offset].join();
  if (waits.has(place)) return waits.get(place)!;
  const wait = new SharedWait();
  waits.set(place, wait);
  wait.onGone(() => waits.delete(place));
  wait.endWith(readOutput(scheduler, task, { ...query, waitSecs: LIMITS.waitSecs }, wait));
  return wait;
}

export async function followOutput(call: Call<ReadOutputQuery>): Promise<Output> {
  const { scheduler, query, services } = call;
  const task = call.task();
  const endMs = performance.now() + query.waitSecs * 1000;
  const readNow = (): Promise<Output> =>
    call.inTurn(() => readOutput(scheduler, task, { ...query, waitSecs: 0 }, call));
  const isNews = ({ complete, bytes, offset }: Output): boolean =>
    complete || bytes.length > 0 || offset < query.offset;

  let output = await readNow();
  while (!isNews(output) && performance.now() < endMs && !call.gone && !services.load.closing) {
    const news = await sharedWait(scheduler, task, query).join(call, endMs - performance.now());
    if (!news) return call.gone ? output : readNow();
    output = news;
  }
  return output;
}
