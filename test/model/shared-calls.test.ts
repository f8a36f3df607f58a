// Operations that share a commit must give what they would give one after another.
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import * as dispatch from "../../src/pools/index.ts";
import { BatchRequest, parseLease, PollRequest, PoolPatch } from "../../src/protocol/index.ts";
import { type Muster, startMuster } from "../support/api.ts";

const BOTS = 8;
const caller = { gone: false, onGone: () => {} };

const task = fc.record({
  owner: fc.constantFrom("a", "b", "c", "d", "e", undefined),
  priority: fc.constantFrom(1, 2, 2, 2),
  followsLast: fc.boolean(),
  dimensions: fc.constantFrom({}, {}, { os: "linux" }, { os: "macos" }),
});
/** What a bot does in a round: gives back one task, or finishes some and asks for more. */
const turn = fc.record({
  releases: fc.boolean(),
  finishes: fc.nat(3),
  maxTasks: fc.integer({ min: 1, max: 3 }),
});
const round = fc.record({
  tasks: fc.array(task, { minLength: 16, maxLength: 32 }),
  turns: fc.array(turn, { minLength: BOTS, maxLength: BOTS }),
});
type Round = typeof round extends fc.Arbitrary<infer T> ? T : never;

let muster: Muster;
let pools = 0;
beforeAll(async () => void (muster = await startMuster()));
afterAll(() => muster.close());

/** The names of the tasks that each turn got. */
async function play(order: string, rounds: Round[], together: boolean) {
  const { scheduler } = muster;
  const pool = `shared-${pools++}`;
  const leases = Array.from({ length: BOTS }, (): string[] => []);
  const taken: string[][] = [];
  await dispatch.patchPool(scheduler, pool, PoolPatch.parse({ order, weights: { a: 2 } }));

  async function take({ releases, finishes, maxTasks }: Round["turns"][0], bot: number, slot: number) {
    const own = leases[bot]!;
    if (releases && own.length > 0) return dispatch.release(scheduler, parseLease(own.pop()!)!);
    const finished = own.splice(0, finishes).map((lease) => ({ lease, outcome: "succeeded" }));
    const dimensions = { os: bot % 4 === 3 ? "macos" : "linux" };
    const request = { pool, bot: `b${bot}`, dimensions, capacity: 100, waitSecs: 0, maxTasks, finished };
    const { tasks } = JSON.parse(await dispatch.poll(scheduler, PollRequest.parse(request), caller));
    own.push(...tasks.map(({ lease }: { lease: string }) => lease));
    taken[slot] = tasks.map(({ name }: { name: string }) => name);
  }

  for (const [at, { tasks, turns }] of rounds.entries()) {
    const named = tasks.map(({ followsLast, ...fields }, n) => ({
      ...fields,
      pool,
      name: `${at}.${n}`,
      alias: `${n}`,
      dependsOn: followsLast && n > 0 ? [`${n - 1}`] : [],
    }));
    await dispatch.submitTasks(scheduler, pool, BatchRequest.parse({ tasks: named }).tasks);
    if (together) await Promise.all(turns.map((each, bot) => take(each, bot, at * BOTS + bot)));
    else for (const [bot, each] of turns.entries()) await take(each, bot, at * BOTS + bot);
  }
  return taken;
}

test.for(["fair", "fifo", "lifo"])("polls and releases that share a commit keep a %s order", (order) =>
  fc.assert(
    fc.asyncProperty(fc.array(round, { minLength: 6, maxLength: 6 }), async (rounds) => {
      const alone = await play(order, rounds, false);
      expect(alone.flat().length).toBeGreaterThan(BOTS);
      expect(await play(order, rounds, true)).toEqual(alone);
    }),
    { seed: 1, numRuns: 10, endOnFailure: true },
  ),
);

test("a task that joins a page just after its timer has fired still expires", async () => {
  const { scheduler } = muster;
  const submit = async () => {
    const { tasks } = BatchRequest.parse({ tasks: [{ pool: "page", queueTimeoutSecs: 10 }] });
    return (await dispatch.submitTasks(scheduler, "page", tasks)).tasks[0]!.id;
  };
  await submit();
  muster.clock.nowMs += 10_000;
  const [, , last] = await Promise.all([submit(), scheduler.tick("page"), submit()]);
  await muster.advance(10);
  expect((await muster.get(`/v1/tasks/${last}`)).body.state).toBe("expired");
});
