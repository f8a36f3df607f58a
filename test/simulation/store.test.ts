// The simulation proves nothing unless its store answers as Redis and the real scripts do.
import { pino } from "pino";
import { expect, onTestFinished, test, vi } from "vitest";
import { connectRedis } from "../../src/store/connection.ts";
import type { Command } from "../../src/store/link.ts";
import { RedisLink } from "../../src/store/redis-link.ts";
import { startRedis } from "../support/redis.ts";
import { PLAYS } from "./plays.ts";
import { Store } from "./world/store.ts";

/** Redis promises no order for these. */
const isUnordered = ([name]: Command) => name === "HSCAN" || name === "SMEMBERS";

test("Redis, given the calls of simulated scenarios, answers each as the simulated store did", async () => {
  const redis = await startRedis();
  const connection = await connectRedis({ url: redis.url, log: pino({ enabled: false }) });
  const link = new RedisLink(connection, "muster");
  onTestFinished(async () => {
    link.close();
    await connection.close();
    await redis.stop();
  });
  const [takeLead, call, rollBack] = [
    vi.spyOn(Store.prototype, "takeLead"),
    vi.spyOn(Store.prototype, "call"),
    vi.spyOn(Store.prototype, "rollBack"),
  ];
  let [calls, refusals] = [0, 0];

  for (let seed = 1; seed <= 500 && refusals < 2; seed++) {
    vi.clearAllMocks();
    const { store } = await PLAYS[seed <= 4 ? "storm" : "crowd"]({ seed });
    const hasRefusal = call.mock.results.some(({ value }) => !value);
    if (rollBack.mock.contexts.includes(store) || !(hasRefusal || seed <= 8)) continue;
    const steps = [
      ...takeLead.mock.calls.map((args, at) => ({
        order: takeLead.mock.invocationCallOrder[at]!,
        async replay() {
          const fields = (answer?: { reply: object }) =>
            answer &&
            Object.entries(answer.reply)
              .map(([name, value]) => `${name} ${value.split(" ")[0]}`)
              .sort();
          expect(fields(await link.takeLead(...args))).toEqual(fields(takeLead.mock.results[at]!.value));
        },
      })),
      ...call.mock.calls.map((args, at) => ({
        order: call.mock.invocationCallOrder[at]!,
        async replay() {
          const replies = (answer?: { reply: unknown[] }) =>
            answer?.reply.filter((_, read) => !isUnordered(args[4][read]!));
          const real = replies(await link.call(...args));
          expect(real).toEqual(replies(call.mock.results[at]!.value));
          if (real) calls++;
          else refusals++;
        },
      })),
    ];
    await redis.call("FLUSHALL");
    for (const { replay } of steps.sort((left, right) => left.order - right.order)) await replay();
  }
  expect(calls).toBeGreaterThan(200);
  expect(refusals).toBeGreaterThanOrEqual(2);
});
