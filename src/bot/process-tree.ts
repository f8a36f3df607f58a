import { setTimeout as sleep } from "node:timers/promises";
import { type ProcessEntry, processesSince } from "./process-table.ts";

const CHECK_EVERY_MS = 25;
/** A process stuck in the kernel, or one of another user, survives even SIGKILL. */
const GIVE_UP_AFTER_MS = 5000;

function signalAll(pids: number[], signal: NodeJS.Signals): void {
  for (const pid of pids) {
    try {
      process.kill(pid, signal);
    } catch {
      // It has ended by itself, or is not ours to end.
    }
  }
}

/**
 * Everything that a command started. A process belongs if it is in the command's session, has the
 * command's marker in its environment, or descends from one that belongs. So a daemon is still found
 * after it has left both its parent and its session.
 */
export class ProcessTree {
  readonly #root: number;
  readonly #marker: string;
  readonly #list: () => ProcessEntry[];
  readonly #known = new Set<string>();

  constructor(root: number, marker: string, list = processesSince(root)) {
    this.#root = root;
    this.#marker = marker;
    this.#list = list;
  }

  /** SIGTERM, then SIGKILL for whatever is left after the grace period. Returns the pids that survived. */
  async end(graceSecs: number): Promise<number[]> {
    let alive = this.#members();
    signalAll(alive, "SIGTERM");
    const killAt = performance.now() + graceSecs * 1000;
    while (alive.length > 0 && performance.now() < killAt + GIVE_UP_AFTER_MS) {
      await sleep(CHECK_EVERY_MS);
      alive = this.#members();
      if (performance.now() >= killAt) signalAll(alive, "SIGKILL");
    }
    return alive;
  }

  #members(): number[] {
    const all = this.#list();
    const members = new Set(all.filter((entry) => this.#belongs(entry)));
    for (const member of members) {
      this.#known.add(member.identity);
      for (const entry of all) if (entry.parent === member.pid) members.add(entry);
    }
    return Array.from(members, ({ pid }) => pid);
  }

  #belongs(entry: ProcessEntry): boolean {
    return entry.leader === this.#root || this.#known.has(entry.identity) || entry.hasVariable(this.#marker);
  }
}
