import type { MusterClient } from "../../client/client.ts";
import { MusterError } from "../../client/error.ts";
import type { LeasedTask, Outcome, PollInput } from "../../protocol/index.ts";
import type { Script } from "./workload.ts";

type Machine = Pick<PollInput, "bot" | "dimensions" | "capacity" | "resources" | "onlyFor" | "unhealthy">;

const several = (count: number, name: string, machine: Omit<Machine, "bot">): Machine[] =>
  Array.from({ length: count }, (_, index) => ({ bot: `${name}-0${index + 1}`, ...machine }));

const LINUX = { os: ["linux", "ubuntu-24.04"], arch: "x64", docker: true };
const MACHINES: Machine[] = [
  ...several(4, "linux", {
    dimensions: { ...LINUX, cores: 16 },
    capacity: 8,
    resources: { cpu: 16, memory_gb: 64 },
  }),
  ...several(3, "mac", { dimensions: { os: "macos", arch: "arm64", xcode: "16.2" } }),
  ...several(3, "windows", { dimensions: { os: "windows", arch: "x64" }, capacity: 2 }),
  {
    bot: "gpu-01",
    dimensions: { ...LINUX, gpu: "a100" },
    capacity: 4,
    resources: { gpu: ["0", "1"] },
    onlyFor: ["gpu"],
  },
  { bot: "mac-04", dimensions: { os: "macos", arch: "arm64", xcode: "15.4" }, unhealthy: "updating Xcode" },
];

const BROKEN_BOT = "windows-03";
const BROKEN: Script = {
  secs: 2,
  outcome: "bot_error",
  lines: ["Checking out the source", "error: no space left on device"],
};
/** For a task that the user submits. */
const UNSCRIPTED: Script = {
  secs: 3,
  outcome: "succeeded",
  lines: ["This is a simulated bot: it ran nothing."],
};

interface Run {
  lease: string;
  script: Script;
  startedMs: number;
  linesSent: number;
  files?: string;
}

/** The user may cancel a task or remove a bot at any moment, and the demo goes on. */
function ignoreRefusal(error: unknown): undefined {
  if (!(error instanceof MusterError)) throw error;
}

class SimulatedBot {
  readonly #client: MusterClient;
  readonly #machine: Machine;
  readonly #built: string;
  readonly #runs = new Set<Run>();

  constructor(client: MusterClient, machine: Machine, built: string) {
    this.#client = client;
    this.#built = built;
    this.#machine = machine;
  }

  async step(nowMs: number, isLive: boolean): Promise<void> {
    const reports = await Promise.all([...this.#runs].map((run) => this.#advance(run, nowMs, isLive)));
    const finished = reports.filter((report) => report !== undefined);
    const poll: PollInput = {
      ...this.#machine,
      handles: ["files"],
      finished,
      maxTasks: 4,
      waitSecs: 0,
      leaseSecs: 3600,
    };
    const { tasks = [] } = (await this.#client.poll(poll).catch(ignoreRefusal)) ?? {};
    for (const task of tasks)
      this.#runs.add({
        lease: task.lease,
        script: this.#scriptOf(task),
        startedMs: nowMs,
        linesSent: 0,
        files: task.outputs && this.#built,
      });
  }

  #scriptOf({ payload }: LeasedTask): Script {
    if (this.#machine.bot === BROKEN_BOT) return BROKEN;
    return (payload as { demo?: Script } | null)?.demo ?? UNSCRIPTED;
  }

  /** Resolves with its report once it has ended. Nobody watches the past, so there it sends only what it must. */
  async #advance(
    run: Run,
    nowMs: number,
    isLive: boolean,
  ): Promise<{ lease: string; outcome: Outcome; result: unknown; files?: string } | undefined> {
    const { lease, script } = run;
    const progress = Math.min((nowMs - run.startedMs) / 1000 / script.secs, 1);
    const due = script.lines.slice(run.linesSent, Math.floor(progress * script.lines.length));
    if (due.length > 0 && (isLive || progress === 1)) {
      run.linesSent += due.length;
      await this.#client.appendOutput(lease, Buffer.from(`${due.join("\n")}\n`)).catch(ignoreRefusal);
    }
    const isStopped = isLive && (await this.#client.heartbeat(lease).catch(ignoreRefusal))?.stop !== null;
    if (progress < 1 && !isStopped) return undefined;
    this.#runs.delete(run);
    const outcome = isStopped ? "failed" : script.outcome;
    return {
      lease,
      outcome,
      files: outcome === "succeeded" ? run.files : undefined,
      result: { exitCode: outcome === "succeeded" ? 0 : 1 },
    };
  }
}

/** Bots that act out each task's script through the public API, a step at a time. */
export class Fleet {
  readonly #bots: SimulatedBot[];

  /** `built` is the manifest of the files that a task with outputs leaves. */
  constructor(client: MusterClient, built: string) {
    this.#bots = MACHINES.map((machine) => new SimulatedBot(client, machine, built));
  }

  async step(nowMs: number, isLive: boolean): Promise<void> {
    await Promise.all(this.#bots.map((bot) => bot.step(nowMs, isLive)));
  }
}
