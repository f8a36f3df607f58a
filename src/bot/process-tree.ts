import { setTimeout as sleep } from "node:timers/promises";
import { type ProcessEntry, processesSince } from "./process-table.ts";

const CHECK_EVERY_MS = 25;
/** A process stuck in the kernel, or one of another user, survives even SIGKILL. */
const GIVE_UP_AFTER_MS = 5000;
/** A log filter that a script starts just before its exit needs a moment to become one. */
const SETTLE_MS = 250;
/** How long a log filter has to pass on its backlog, once nothing writes to it. */
const DRAIN_AFTER_EXIT_MS = 5000;
const DRAIN_AFTER_STOP_MS = 1000;

export function signalProcess(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has ended by itself, or is not ours to end.
  }
}

/**
 * Everything that a command started. A process belongs if it is in the command's session, has the
 * command's marker in its environment, or descends from one that belongs. So a daemon is still found
 * after it has left both its parent and its session.
 *
 * It is ended from upstream down. A process that reads a pipe may be a log filter such as `tee`: to end
 * it first would lose the last lines, and kill its writer's clean-up with SIGPIPE.
 */
export class ProcessTree {
  readonly #root: number | undefined;
  readonly #marker: string;
  readonly #list: () => ProcessEntry[];
  readonly #known = new Set<string>();

  constructor(root: number | undefined, marker: string, list = processesSince(root)) {
    this.#root = root;
    this.#marker = marker;
    this.#list = list;
  }

  /** Ends a command that still runs. Returns the pids that survived. */
  stop(graceSecs: number): Promise<number[]> {
    const graceMs = graceSecs * 1000;
    return this.#end(this.#members(), graceMs, Math.min(DRAIN_AFTER_STOP_MS, graceMs / 2), 0);
  }

  /** Ends what a command has left behind at its exit. Returns the pids that survived. */
  async sweep(graceSecs: number): Promise<number[]> {
    let alive = this.#members();
    for (let waited = 0; alive.length > 0 && waited < SETTLE_MS; waited += CHECK_EVERY_MS) {
      await sleep(CHECK_EVERY_MS);
      alive = this.#members();
    }
    const graceMs = graceSecs * 1000;
    const drainMs = Math.max(DRAIN_AFTER_EXIT_MS, graceMs / 2);
    return this.#end(alive, graceMs, drainMs, drainMs);
  }

  /**
   * SIGTERM, then SIGKILL for whatever is left after the grace period. A reader of a pipe is spared until
   * `drainMs` after its last writer has gone, or for `firstDrainMs` if they have gone already.
   */
  async #end(
    alive: ProcessEntry[],
    graceMs: number,
    drainMs: number,
    firstDrainMs: number,
  ): Promise<number[]> {
    const startedAt = performance.now();
    const killAt = startedAt + graceMs;
    const sparingEndsAt = killAt + drainMs;
    const owedTerm = new Set(alive.map(({ pid }) => pid));
    const seen = new Set(owedTerm);
    const drainedAt = new Map<string, number>();

    for (let now = startedAt; alive.length > 0 && now < sparingEndsAt + GIVE_UP_AFTER_MS;) {
      for (const pipe of alive.flatMap((entry) => entry.outputs())) drainedAt.set(pipe, now + drainMs);
      // What a process starts after its SIGTERM is its clean-up, and gets none.
      for (const { pid, parent } of alive) {
        if (!seen.has(pid) && owedTerm.has(parent)) owedTerm.add(pid);
        seen.add(pid);
      }
      for (const { pid, inputPipe } of alive) {
        const pipe = inputPipe();
        const sparedUntil = pipe ? (drainedAt.get(pipe) ?? startedAt + firstDrainMs) : 0;
        if (now < Math.min(sparedUntil, sparingEndsAt)) continue;
        if (owedTerm.delete(pid)) signalProcess(pid, "SIGTERM");
        else if (now >= killAt) signalProcess(pid, "SIGKILL");
      }
      await sleep(CHECK_EVERY_MS);
      alive = this.#members();
      now = performance.now();
    }
    return alive.map(({ pid }) => pid);
  }

  #members(): ProcessEntry[] {
    const all = this.#list();
    const members = new Set(all.filter((entry) => this.#belongs(entry)));
    for (const member of members) {
      this.#known.add(member.identity);
      for (const entry of all) if (entry.parent === member.pid) members.add(entry);
    }
    return [...members];
  }

  #belongs(entry: ProcessEntry): boolean {
    return entry.leader === this.#root || this.#known.has(entry.identity) || entry.hasVariable(this.#marker);
  }
}
