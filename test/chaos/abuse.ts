// One pool that keeps inside the documented limits, and grows in every way that a pool can.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { HttpApi } from "../production/http.ts";

const pool = "abusive";
const filler = (bytes: number) => "x".repeat(bytes);

/** Resolves at `endsAt` with how often each status came. Refusals are expected, and do not slow it. */
export async function abuse(apis: HttpApi[], endsAt: number) {
  const statuses: Record<string, number> = {};
  let serial = 0;
  async function send(path: string, json: unknown) {
    const { status, body } = await apis[serial++ % apis.length]!.call("POST", `/v1${path}`, json);
    const name = status < 300 ? "accepted" : `${status} ${body.code}`;
    statuses[name] = (statuses[name] ?? 0) + 1;
    return status < 300 ? body : undefined;
  }
  const unique = () => {
    const name = `n${serial++}`;
    return { pool, owner: name, idempotencyKey: name, tags: { name }, concurrency: { key: name } };
  };

  const backlog = () => {
    const task = (_: unknown, at: number) => ({
      ...unique(),
      dimensions: { wants: `${serial}` },
      payload: filler(at % 2 === 0 ? 100 : 100_000),
      queueTimeoutSecs: 30,
    });
    return send("/tasks/batch", { tasks: Array.from({ length: 10 }, task) });
  };
  const bots = () => {
    const dimensions = Object.fromEntries(
      Array.from({ length: 30 }, (_, at) => [`k${at}`, filler(100) + serial]),
    );
    return send("/poll", { pool, bot: `bot-${serial}`, dimensions, maxTasks: 0, waitSecs: 0 });
  };
  async function logs() {
    await send("/tasks", unique());
    for (const { lease } of (await send("/poll", { pool, bot: "logger", waitSecs: 0 }))?.tasks ?? []) {
      await send(`/leases/${lease}/output`, filler(500_000));
      await send(`/leases/${lease}/finish`, { outcome: "succeeded", result: filler(16_000) });
    }
  }

  const hanging = createServer(() => {}).listen(0, "127.0.0.1");
  await once(hanging, "listening");
  const webhook = { url: `http://127.0.0.1:${(hanging.address() as AddressInfo).port}/`, secret: filler(32) };
  // A short retention keeps making room, so the pool is at the ceiling with ever new tasks.
  await apis[0]!.ok("PATCH", `/v1/pools/${pool}`, { webhook, retentionSecs: 60 });
  await Promise.all(
    [backlog, bots, logs].map(async (grow) => {
      while (Date.now() < endsAt) await Promise.all([grow(), sleep(50)]);
    }),
  );
  hanging.close().closeAllConnections();
  return statuses;
}
