// A new start of a bot makes the server hand out the tasks and the keys of the start before. So on one
// machine the newer first ends the older's work. They find each other by variables in the process table,
// which unlike a lock file never go stale, and which another user cannot read.
import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { DEFAULT_POOL } from "../protocol/limits.ts";
import { normalizeName } from "../protocol/names.ts";
import { listProcesses, type ProcessEntry } from "./process-table.ts";
import { ProcessTree, signalProcess } from "./process-tree.ts";

/** Tells a bot that a newer one waits for its name. */
export const REPLACED_SIGNAL = "SIGUSR2";
const CHECK_EVERY_MS = 100;

/** The other starts on this machine of one bot of one pool and server. */
export class Namesakes {
  /** The same for each start. */
  readonly identity: string;
  /** For the bot's guard, which lives until the bot's work has ended, even if the bot is killed. */
  readonly guardEnv: NodeJS.ProcessEnv;
  /** For the bot's commands. */
  readonly taskEnv: NodeJS.ProcessEnv;
  readonly #guardMarker: string;
  readonly #taskMarker: string;

  constructor(url: string, pool: string | null | undefined, bot: string) {
    const server = url.replace(/\/\/(127\.0\.0\.1|\[::1\])(?=[:/]|$)/, "//localhost");
    this.identity = JSON.stringify([server, normalizeName(pool ?? DEFAULT_POOL), normalizeName(bot)]);
    const digest = createHash("sha256").update(this.identity).digest("hex").slice(0, 24);
    this.#guardMarker = `MUSTER_GUARD_${digest}`;
    this.#taskMarker = `MUSTER_TREE_${digest}`;
    this.guardEnv = { [this.#guardMarker]: "1", [this.#markerOfBot(process.pid)]: "1" };
    this.taskEnv = { [this.#taskMarker]: "1" };
  }

  /** The guards that started before ours. */
  olderThan(guardPid: number | undefined): ProcessEntry[] {
    const guards = listProcesses().filter((entry) => entry.hasVariable(this.#guardMarker));
    guards.sort((left, right) => left.startedAt - right.startedAt || left.pid - right.pid);
    const ours = guards.findIndex(({ pid }) => pid === guardPid);
    return ours < 0 ? guards : guards.slice(0, ours);
  }

  /** Has those guards' bots stop, and waits until their work has ended or the signal is aborted. */
  async displace(guards: ProcessEntry[], signal: AbortSignal): Promise<void> {
    // The guard of a bot that has died has a stranger for its parent.
    for (const { parent, hasVariable } of guards)
      if (hasVariable(this.#markerOfBot(parent))) signalProcess(parent, REPLACED_SIGNAL);
    const awaited = new Set(guards.map(({ identity }) => identity));
    while (!signal.aborted && listProcesses().some(({ identity }) => awaited.has(identity)))
      await sleep(CHECK_EVERY_MS);
  }

  /** Ends the commands of a bot that was killed together with its guard. */
  async endOrphans(graceSecs: number): Promise<void> {
    // A bot that such a command has started would end itself.
    if (!process.env[this.#taskMarker]) await new ProcessTree(undefined, this.#taskMarker).stop(graceSecs);
  }

  #markerOfBot(pid: number): string {
    return `${this.#guardMarker}_${pid}`;
  }
}
