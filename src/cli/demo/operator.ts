import type { MusterClient } from "../../client/client.ts";

const MINUTE_MS = 60_000;

export async function brokenTestOnMain(client: MusterClient): Promise<string | undefined> {
  const { items } = await client.listTasks({ state: "failed", tags: { branch: "main" } });
  return items.find(({ alias }) => alias?.startsWith("test"))?.id;
}

/** Each at its minute of the demo's past, so that there is an audit log, a canceller and a retried step to see. */
const DEEDS: [minute: number, act: (client: MusterClient) => Promise<unknown>][] = [
  [
    0,
    (client) =>
      client.patchPool("default", {
        groups: {
          "xcode-licences": { dimensions: { os: "macos" }, maxRunning: 4 },
          "test-database": { dimensions: { docker: true }, of: "tasks", budget: 28 },
        },
      }),
  ],
  [22, (client) => client.drainBot("linux-04", { reason: "kernel update" })],
  [26, (client) => client.resumeBot("linux-04")],
  [
    46,
    async (client) => {
      const failed = await brokenTestOnMain(client);
      if (failed) await client.retryTask(failed, { dependents: true });
    },
  ],
  [
    56,
    async (client) => {
      const { items } = await client.listTasks({ limit: 30 });
      const pr = items.find(({ tags }) => tags.pr)?.tags.pr;
      if (pr)
        await client.cancelTasks({ tags: { pr }, running: true, reason: "The pull request was closed." });
    },
  ],
];

/** Somebody who looks after the fleet. */
export class Operator {
  readonly #client: MusterClient;
  readonly #startedMs: number;
  readonly #toDo = [...DEEDS];

  constructor(client: MusterClient, nowMs: number) {
    this.#client = client;
    this.#startedMs = nowMs;
  }

  async step(nowMs: number): Promise<void> {
    const [minute = Infinity, act] = this.#toDo[0] ?? [];
    if (nowMs < this.#startedMs + minute * MINUTE_MS) return;
    this.#toDo.shift();
    await act!(this.#client);
  }
}
