import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { simulate } from "../../src/simulator/index.ts";

const bots = (count, fields = {}) => ({ bot: { bot: "linux", ...fields }, count });
const task = (atSecs, runSecs, fields = {}) => ({ atSecs, runSecs, task: fields });
const many = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const fatesOf = (lines, question = {}) => simulate(lines, { ...question, withTasks: true }).tasks;
const startsOf = (lines, question) => fatesOf(lines, question).map(({ startSecs }) => startSecs);

describe("a replay", () => {
  test("gives each task's fate in the order of the lines, and the figures of them all", () => {
    const lines = [
      bots(1),
      task(5, 10, { owner: "Ann" }),
      task(0, 20, { dimensions: { os: "!mac" } }),
      task(50, 10),
    ];
    const { tasks, replayed, recorded, changed } = simulate(lines, { withTasks: true });
    expect(tasks).toMatchObject([
      { atSecs: 5, startSecs: 20, endSecs: 30, bot: "linux", waitSecs: 15 },
      { atSecs: 0, startSecs: 0, endSecs: 20 },
      { atSecs: 50, startSecs: 50, endSecs: 60 },
    ]);
    expect(replayed).toMatchObject({
      waitSecs: { mean: 5, p50: 0, p95: 15, longest: 15 },
      use: 0.6667,
      queues: [
        { queue: "", tasks: 2 },
        { queue: "os!=mac", use: 0.3333 },
      ],
      owners: [{ owner: null }, { owner: "ann", waitSecs: { mean: 15 } }],
    });
    expect([recorded, changed]).toEqual([null, null]);
  });

  test("agrees with first come, first served worked out by hand", () => {
    const jobs = fc.array(fc.tuple(fc.nat(20), fc.nat(100)), { minLength: 1, maxLength: 60, size: "max" });
    const agrees = (count, given) => {
      const freeAt = many(count, () => 0);
      let now = 0;
      const lines = given.map(([gap, secs]) => task((now += gap), secs));
      const starts = lines.map(({ atSecs, runSecs }) => {
        const start = Math.max(atSecs, freeAt.sort((left, right) => left - right)[0]);
        freeAt[0] = start + runSecs;
        return start;
      });
      expect(startsOf([bots(count), ...lines])).toEqual(starts);
      expect(startsOf([bots(1, { capacity: count }), ...lines])).toEqual(starts);
    };
    fc.assert(fc.property(fc.integer({ min: 1, max: 5 }), jobs, agrees), { seed: 1, numRuns: 40 });
  });

  test("counts a wait from the end of a delay or of the dependencies", () => {
    const lines = [
      bots(2),
      { ...task(0, 5, { dependsOn: ["Build"] }), batch: "one" },
      { ...task(0, 100, { alias: "build" }), batch: "one" },
      ...many(3000, (at) => task(200 + at, 1)),
      task(9000, 1, { dependsOn: ["build"], delaySecs: 7 }),
    ];
    const fates = fatesOf(lines);
    expect([fates[0], fates.at(-1)]).toMatchObject([
      { startSecs: 100, waitSecs: 0 },
      { startSecs: 9007, waitSecs: 0 },
    ]);
  });

  test("applies only the timeouts that a line gives, and ends though tasks are stranded", () => {
    const { tasks, notes } = simulate(
      [
        { settings: { order: "fair" } },
        bots(1),
        task(0, 200_000),
        task(0, 500, { timeoutSecs: 100 }),
        task(0, 1, { queueTimeoutSecs: 60 }),
        task(0, 1, { dimensions: { os: "macos" } }),
      ],
      { withTasks: true },
    );
    expect(tasks).toMatchObject([
      { state: "succeeded", endSecs: 200_000 },
      { state: "failed", startSecs: 200_000, endSecs: 200_100 },
      { state: "expired", startSecs: null, endSecs: 60 },
      { state: "queued", bot: null, endSecs: null },
    ]);
    expect(notes.join()).toContain("2 tasks that never started");
  });

  test("has bots come and go", () => {
    const lines = [
      { bot: { bot: "early" }, untilSecs: 5 },
      { bot: { bot: "late" }, fromSecs: 50 },
      task(0, 10),
      task(0, 10),
    ];
    expect(fatesOf(lines)).toMatchObject([
      { bot: "early", endSecs: 10 },
      { bot: "late", startSecs: 50 },
    ]);
  });

  test("preempts, and runs the whole task again", () => {
    const lines = [
      bots(1),
      task(0, 1000, { priority: 200, preemptible: true }),
      task(10, 5, { priority: 1 }),
    ];
    expect(fatesOf(lines)).toMatchObject([{ startSecs: 65, endSecs: 1065 }, { startSecs: 60 }]);
  });
});

describe("a stream of tasks that outrun their estimates", () => {
  const startOfLarge = (cost, small, before = []) =>
    startsOf([
      bots(1, { capacity: 8 }),
      task(100, 100, { cost: 4, expectedSecs: 100 }),
      task(101, 10, { cost }),
      ...before,
      ...many(400, (at) => task(102 + at * 13, 90, small(at))),
    ])[1];

  test.for([8, 6])("delays a task of cost %i by at most one run", (cost) => {
    expect(startOfLarge(cost, () => ({ expectedSecs: 1 }))).toBeLessThanOrEqual(200 + 90);
  });

  test("delays it by at most three runs if the estimates were learned", () => {
    const taught = many(400, (at) => task(at / 10, 0.05, { owner: `team ${at}` }));
    const start = startOfLarge(8, (at) => ({ owner: `team ${at}` }), taught);
    expect(start).toBeGreaterThan(200);
    expect(start).toBeLessThanOrEqual(200 + 3 * 90);
  });
});

describe("a question", () => {
  const burst = [bots(2), ...many(20, (at) => task(0, 60, { owner: at < 19 ? "big" : "small" }))];

  test("may add or take away bots, and change settings", () => {
    expect(simulate(burst, { like: "LINUX-1", add: 3 })).toMatchObject({
      replayed: { bots: 2, waitSecs: { longest: 540 } },
      changed: { bots: 5, waitSecs: { longest: 180 } },
    });
    expect(simulate(burst, { like: "linux", add: -1 }).changed.waitSecs.longest).toBe(1140);
    expect(startsOf(burst, { set: { order: "fair" } }).at(-1)).toBe(0);
  });

  test.for([
    [0, 19],
    [180, 5],
    [540, 2],
    [2000, 1],
  ])("finds that a p95 of %i s takes %i bots", ([p95Secs, count]) => {
    expect(simulate(burst, { like: "linux", p95Secs }).sizing).toMatchObject({
      isMet: true,
      bots: count,
      add: count - 2,
    });
  });

  test("finds when no number of bots will do", () => {
    const capped = [{ settings: { groups: { all: { maxRunning: 4 } } } }, ...burst];
    expect(simulate(capped, { like: "linux", p95Secs: 1 }).sizing).toMatchObject({ isMet: false, bots: 4 });
  });
});

describe("a file", () => {
  test("may have blank lines, a byte order mark, nulls and times with units", () => {
    const lines = [
      '\uFEFF{"bot": {"bot": "A", "capacity": null}}\r',
      "",
      ' {"atSecs": "1m", "runSecs": 5, "task": {"name": null}} ',
    ];
    expect(fatesOf(lines)).toMatchObject([{ startSecs: 60, bot: "a" }]);
  });

  test.for([
    ['{"atSecs": 0,', /^Line 2 .*JSON/],
    ['{"atSecs": 0}', /^Line 2: runSecs is required/],
    [
      '{"atSecs": 0, "runSecs": 1, "task": {"costs": 1}}',
      /^Line 2: task has the unknown field "costs": did you mean "cost"/,
    ],
    ['{"atSecs": 0, "runSecs": 1, "task": {"dependsOn": ["x"]}}', /^Line 2: dependsOn names "x"/],
    ['{"atSecs": 0, "runSecs": 1, "task": {"kind": "x"}}', /^Line 2: kind "x" has no cost/],
    ['{"bot": {"bot": "linux"}}', /^Line 2: There is already a bot "linux"/],
    ["[]", /^Line 2 must be an object/],
    ["", /no task that ran/],
  ])("is refused with the line and the cause: %s", ([line, message]) => {
    expect(() => simulate([bots(1), line])).toThrow(message);
  });
});
