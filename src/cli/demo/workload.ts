import type { MusterClient } from "../../client/client.ts";
import type { Outcome, TaskInput } from "../../protocol/index.ts";

/** What a simulated bot acts out: it prints the lines over that time, then reports the outcome. */
export interface Script {
  secs: number;
  outcome: Outcome;
  lines: string[];
}

const MINUTE_MS = 60_000;
const MISTAKE_AFTER_MS = 48 * MINUTE_MS;
/** The first commit after each of these minutes breaks a test on the main branch. */
const BROKEN_AT = [38, 51];
const TEST_SHARDS = 4;
const FAILING_SHARE = 0.03;
const PARTS =
  "core parser router cache auth storage search billing mailer images reports sync admin api".split(" ");

const around = (value: number): number => Math.round(value * (0.7 + Math.random() * 0.6));

function script(command: string, verb: string, secs: number, failingShare = 0): { demo: Script } {
  const fails = Math.random() < failingShare;
  const steps = PARTS.map(
    (part, index) => `[${String(index + 1).padStart(2)}/${PARTS.length}] ${verb} ${part} (${around(900)} ms)`,
  );
  const ending = fails ? "FAILED api: expected status 200, got 503" : "Done.";
  return {
    demo: {
      secs: around(secs),
      outcome: fails ? "failed" : "succeeded",
      lines: [`$ ${command}`, ...steps, ending],
    },
  };
}

/** What CI submits for one commit. */
function pipeline(commit: number, isBroken: boolean): TaskInput[] {
  const isMain = isBroken || commit % 4 === 0;
  const linux = { os: "linux" };
  const build = (os: string, secs: number, more: TaskInput): TaskInput => ({
    name: `build ${os}`,
    alias: `build-${os}`,
    dimensions: { os },
    payload: script("make build", "compiled", secs),
    ...more,
  });
  const shards = Array.from({ length: TEST_SHARDS }, (_, index) => ({
    name: `test ${index + 1}/${TEST_SHARDS}`,
    alias: `test-${index + 1}`,
    dimensions: { ...linux, docker: true },
    cost: 2,
    resources: { cpu: 4, memory_gb: 8 },
    dependsOn: ["build-linux"],
    payload: script(
      `make test SHARD=${index + 1}`,
      "passed",
      80,
      isBroken && index === 2 ? 1 : FAILING_SHARE,
    ),
  }));
  const tasks: TaskInput[] = [
    {
      name: "lint",
      alias: "lint",
      allowFailure: true,
      dimensions: linux,
      payload: script("make lint", "checked", 20, FAILING_SHARE),
    },
    build("linux", 50, {
      dimensions: { ...linux, cores: ">=8" },
      cost: 4,
      resources: { cpu: 8, memory_gb: 24 },
      outputs: ["dist"],
    }),
    build("macos", 110, { dimensions: { os: "macos", xcode: ">=16" } }),
    build("windows", 70, { cost: 2 }),
    ...shards,
  ];
  if (isMain)
    tasks.push(
      {
        name: "benchmark",
        dimensions: { gpu: "a100" },
        resources: { gpu: 1 },
        cost: 2,
        dependsOn: ["build-linux"],
        payload: script("make bench", "timed", 120),
      },
      {
        name: "deploy staging",
        dimensions: linux,
        dependsOn: shards.map(({ alias }) => alias),
        concurrency: { key: "staging" },
        payload: script("make deploy", "rolled out", 40),
      },
    );
  const tags: Record<string, string> = isMain ? { branch: "main" } : { pr: String(1200 + commit) };
  return tasks.map((task) => ({ ...task, tags, priority: isMain ? 50 : 100 }));
}

const MISTYPED: TaskInput = {
  name: "nightly backup",
  dimensions: { os: "linx" },
  tags: { schedule: "nightly" },
  payload: script("make backup", "saved", 30),
};

/** Commits that come in waves, and one task that no bot will ever take. */
export class Workload {
  readonly #client: MusterClient;
  readonly #startedMs: number;
  #nextCommitMs: number;
  #commits = 0;
  #hasErred = false;
  #broken = 0;

  constructor(client: MusterClient, nowMs: number) {
    this.#client = client;
    this.#startedMs = this.#nextCommitMs = nowMs;
  }

  async step(nowMs: number): Promise<void> {
    const elapsedMs = nowMs - this.#startedMs;
    if (elapsedMs >= MISTAKE_AFTER_MS && !this.#hasErred) {
      this.#hasErred = true;
      await this.#client.submit(MISTYPED);
    }
    if (nowMs < this.#nextCommitMs) return;
    const rush = Math.sin((2 * Math.PI * elapsedMs) / (26 * MINUTE_MS));
    // From now, not from when it was due: a laptop that wakes must not submit a night's commits.
    this.#nextCommitMs = Math.max(this.#nextCommitMs, nowMs - MINUTE_MS) + around(54_000 - 26_000 * rush);
    const isBroken = elapsedMs >= (BROKEN_AT[this.#broken] ?? Infinity) * MINUTE_MS;
    if (isBroken) this.#broken++;
    await this.#client.submitBatch(pipeline(++this.#commits, isBroken));
  }
}
