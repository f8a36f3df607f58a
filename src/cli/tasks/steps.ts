import type { MusterClient } from "../../client/client.ts";
import { isFinal } from "../../client/output-follow.ts";
import { latestVersion, taskIfKept } from "../../client/versions.ts";
import type { Task } from "../../protocol/index.ts";

const CONNECTIONS = 32;
/** A wait is cut this short, so that a change from queued to running shows too. */
const LOOK_SECS = 2;

export const isAllowedFailure = ({ state, allowFailure }: Task): boolean =>
  allowFailure && (state === "failed" || state === "expired");

/** Watches some steps of a pipeline, each by its latest version. */
export class Steps {
  readonly #client: MusterClient;
  /** The latest version seen, for each id that was given. */
  readonly #seen: Map<string, Task | undefined>;
  readonly #ended = new Set<string>();
  /** The given ids whose steps are not known to have ended. */
  readonly #open: Set<string>;

  constructor(client: MusterClient, ids: string[]) {
    this.#client = client;
    this.#seen = new Map(ids.map((id) => [id, undefined]));
    this.#open = new Set(ids);
  }

  /** Those seen so far, in the order given. Two versions of one step count once. */
  get tasks(): Task[] {
    const byId = new Map<string, Task>();
    for (const task of this.#seen.values())
      if (task && !(byId.has(task.id) && isFinal(byId.get(task.id)!.state))) byId.set(task.id, task);
    return [...byId.values()];
  }

  get haveEnded(): boolean {
    return this.#open.size === 0;
  }

  get unseen(): number {
    return [...this.#seen.values()].filter((task) => !task).length;
  }

  /** Calls `onLook` with each task that it reads, and says if that is the first news of its end. */
  async untilEnded(signal: AbortSignal, onLook: (task: Task, hasJustEnded: boolean) => void): Promise<void> {
    // While one step is waited for, another that had ended may be retried.
    let hasWaited;
    do hasWaited = await this.#round(signal, onLook);
    while (hasWaited && this.#seen.size > 1);
  }

  /** Looks at each step in turn, a few at a time, until all are final. Returns whether any was not. */
  async #round(signal: AbortSignal, onLook: (task: Task, hasJustEnded: boolean) => void): Promise<boolean> {
    const turns = [...this.#seen.keys()];
    let hasWaited = false;
    const takeTurns = async (): Promise<void> => {
      for (let id = turns.shift(); id; id = turns.shift()) {
        // The more tasks are in line, the less time each gets.
        const waitSecs = Math.max(LOOK_SECS / Math.ceil((turns.length + 1) / CONNECTIONS), 0.25);
        const task = await latestVersion(this.#client, await this.#look(id, waitSecs, signal), { signal });
        this.#seen.set(id, task);
        if (isFinal(task.state)) this.#open.delete(id);
        else this.#open.add(id);
        const hasJustEnded = isFinal(task.state) && !this.#ended.has(task.id);
        if (hasJustEnded) this.#ended.add(task.id);
        onLook(task, hasJustEnded);
        if (isFinal(task.state)) continue;
        hasWaited = true;
        turns.push(id);
      }
    };
    await Promise.all(Array.from({ length: CONNECTIONS }, takeTurns));
    return hasWaited;
  }

  async #look(id: string, waitSecs: number, signal: AbortSignal): Promise<Task> {
    const last = this.#seen.get(id);
    if (!last) return this.#client.getTask(id, {}, { signal });
    if (!isFinal(last.state)) return this.#client.getTask(last.id, { waitSecs }, { signal });
    return (await taskIfKept(this.#client, last.id, { signal })) ?? last;
  }
}
