// Every sort of operation at once, while faults strike and a reader follows the events. Nothing may throw or
// hang, each commit must load as it was, the events must tell the whole story, and nothing may be left behind.
import { deepStrictEqual, ok, strictEqual } from "node:assert";
import fc from "fast-check";
import { followEvents } from "../../src/pools/index.ts";
import { EventsQuery, Problem, type TaskEvent } from "../../src/protocol/index.ts";
import { scenarios } from "../model/operations.ts";
import { storm } from "../model/storm.ts";
import { ALL_FAULTS, FAULTS, pickVictim } from "./faults.ts";
import { sampleCommits } from "./reloading.ts";
import type { Answer } from "./world/routing.ts";
import { KEYS, POOL, type SetUp, simulate, type World } from "./world/world.ts";

const SCENARIOS = scenarios(
  { policies: true, pipelines: true, parking: true, sizes: true, preemption: true },
  [50, 50],
);
/** Longer than a request persists. */
const ANSWERED_WITHIN_MS = 40_000;

const asAnswer = (work: Promise<unknown>): Promise<Answer> =>
  work.then(
    (body) => ({ status: 200, body }),
    (error) =>
      error instanceof Problem ? { status: error.status, body: error.detail } : Promise.reject(error),
  );

async function insist(world: World, method: string, path: string, body?: object) {
  for (; ; await world.time.sleep(100)) {
    const answer = await world.random.pick(world.listening).send(method, path, body);
    if (answer.status !== 503) return answer;
  }
}

/** Reads from the first event on, and resumes through any server. */
async function follow(world: World, signal: AbortSignal) {
  const events: TaskEvent[] = [];
  while (!signal.aborted) {
    const server = world.random.pick(world.listening);
    await server?.serve(async (caller) => {
      const query = { ...EventsQuery.parse({}), after: String(events.length) };
      const read = async () => {
        for await (const some of await followEvents(server.scheduler, query, caller))
          for (const { id, event, data } of some)
            deepStrictEqual([event, id], ["task", String(events.push(data as TaskEvent))]);
      };
      return asAnswer(read());
    }, signal);
    await world.time.sleep(20);
  }
  return events;
}

export function playStorm(setUp: SetUp) {
  const { settings, fleet, operations } = fc.sample(SCENARIOS, {
    seed: setUp.seed,
    numRuns: 1,
    unbiased: true,
  })[0]!;
  const clock = { nowMs: Date.UTC(2030, 0, 1), outageMs: 0 };
  return simulate({ ...setUp, clock }, async (world) => {
    const { random, time, store } = world;
    const checkReloads = sampleCommits(world, 0.1);
    const { perform, hangUp } = storm(POOL, fleet, random.pick([1, 1, 1, 3]), clock);
    const leave = new AbortController();
    const underWay: Promise<unknown>[] = [];
    const parked: Promise<unknown>[] = [];
    await insist(world, "PATCH", `/v1/pools/${POOL}`, settings);
    const following = follow(world, leave.signal);

    async function blow() {
      for (const operation of operations) {
        await time.sleep(random.pick([0, 0, 0.25, 1, 2, 5, 100]));
        const fault = FAULTS[random.pick(ALL_FAULTS)];
        if (random.chance(0.06) && world.awake.length > 1)
          underWay.push(fault.strike(world, pickVictim(world)));
        const server = random.pick(world.listening);
        world.note(`${server?.name} ${JSON.stringify(operation).replace(/x{99,}/g, "x…")}`);
        const answer = server?.serve(() => asAnswer(perform(server.scheduler, operation)));
        answer?.catch((error: Error) => world.errors.push(error.stack!));
        (operation.do === "park" ? parked : underWay).push(answer);
      }
      const inTime = (all: Promise<unknown>[]) =>
        Promise.race([Promise.allSettled(all), time.sleep(ANSWERED_WITHIN_MS)]);
      ok(await inTime(underWay), "a request was never answered");
      hangUp();
      ok(await inTime(parked), "a poll waits though its bot has hung up");

      await insist(world, "POST", "/v1/tasks/cancel", { tags: { every: "one" }, running: true });
      clock.nowMs += 60_000;
      await time.sleep(3500);
      const { items } = (await insist(world, "GET", "/v1/tasks?limit=1000")).body;
      await time.sleep(200);
      leave.abort();
      return items;
    }

    const [tasks, events] = await Promise.all([blow(), following]);
    for (const { id, state, endedAt } of tasks) {
      ok(endedAt, `${id} is still ${state}`);
      strictEqual(events.findLast(({ task }) => task === id)?.state, state, `the last event of ${id}`);
    }
    await checkReloads();
    strictEqual((await insist(world, "DELETE", `/v1/pools/${POOL}`)).status, 204);
    deepStrictEqual(
      [...store.data.keys.keys()].filter((key) => key.startsWith(KEYS.header)),
      [],
    );
  });
}
