// Random operations. They name tasks, bots and leases by numbers, which a run maps onto those that exist.
import fc from "fast-check";
import type { Registration, Report, Request, Settings } from "./model/state.ts";

export interface Features {
  policies?: boolean;
  pipelines?: boolean;
  parking?: boolean;
  /** Resources and estimates. */
  sizes?: boolean;
  preemption?: boolean;
  /** Begins with hundreds of queues. */
  crowded?: boolean;
}

/** A task whose dependencies are still to be picked. */
export type Draft = Omit<Request, "dependsOn"> & { after?: number[] };
export type Reported = { lease: number; outcome: Report };

export type Operation = { server: number } & (
  | { do: "submit"; drafts: Draft[]; repeat: boolean }
  | { do: "poll"; bot: number; maxTasks: number; claimId?: string; finished: Reported[]; session?: string }
  | { do: "park"; bot: number; maxTasks: number }
  | { do: "change"; bot: number; to: Registration }
  | { do: "hangUp" | "leave" | "drain" | "resume" | "removeBot"; bot: number }
  | ({ do: "finish" } & Reported)
  | { do: "heartbeat" | "release" | "output"; lease: number }
  | { do: "cancel"; task: number; force: boolean }
  | { do: "retry"; task: number; dependents: boolean; force: boolean }
  | { do: "cancelTagged"; running: boolean }
  | { do: "move"; task: number; priority?: number; front?: boolean }
  | { do: "delete" | "explain"; task: number }
  | { do: "wait"; secs: number }
  | { do: "outage" }
  | { do: "configure"; patch: Partial<Settings> }
);

export interface Scenario {
  settings: Partial<Settings>;
  fleet: Registration[];
  operations: Operation[];
}

const one = fc.constantFrom;
const pick = fc.nat(11);
const absent = fc.constant(undefined);
/** Present once in so many times. */
const oneIn = <T>(times: number, value: fc.Arbitrary<T>) =>
  fc.oneof({ weight: times - 1, arbitrary: absent }, { weight: 1, arbitrary: value });
const when = <T extends object>(enabled: boolean | undefined, fields: T) => (enabled ? fields : {});
const record = (fields: Record<string, fc.Arbitrary<unknown>>) =>
  fc.record(fields).map((value) => JSON.parse(JSON.stringify(value)));

const needs = one(
  {},
  {},
  { os: "linux" },
  { os: "linux" },
  { os: "mac" },
  { os: "linux|mac" },
  { os: "!mac" },
  { os: "linux", cores: ">=8" },
  { gpu: "*" },
  { id: "b0" },
);
const priority = one(0, 99, 100, 101, 255);
const step = ({ policies }: Features) => ({
  dimensions: needs,
  queueTimeoutSecs: oneIn(3, one(5, 20, 60)),
  ...when(policies, { waitForBot: oneIn(5, fc.boolean()) }),
});

const draft = (features: Features) =>
  record({
    ...step(features),
    priority: oneIn(2, priority),
    front: oneIn(8, one(true)),
    tags: oneIn(3, one({ pr: "1" }, { pr: "2" })),
    payload: oneIn(4, one(1, "x".repeat(500))),
    timeoutSecs: oneIn(3, one(4, 30)),
    maxAttempts: oneIn(4, one(1, 2, 9)),
    retryOn: oneIn(3, one([], ["bot_lost", "bot_error", "failed", "timeout"])),
    retryDelaySecs: oneIn(5, one(2, 7)),
    ...when(features.policies, {
      fallbacks: oneIn(5, fc.array(record(step(features)), { minLength: 1, maxLength: 2 })),
      cost: oneIn(2, one(0.1, 0.5, 2, 3, 5)),
      owner: one(undefined, "ann", "bob", "cy"),
      prefer: oneIn(8, one([{ os: "mac" }], [{ cores: ">=8" }, { os: "linux" }])),
      runsOn: oneIn(10, one("control")),
    }),
    ...when(features.sizes, {
      resources: oneIn(2, one({ cpu: 2 }, { cpu: 6 }, { gpu: 1 }, { cpu: 1, gpu: 0.5 }, { gpu: 2 })),
      expectedSecs: one(undefined, 1, 2, 5, 15, 15, 100, 100),
    }),
    ...when(features.preemption, { preemptible: one(true, true, true, undefined) }),
    ...when(features.pipelines, {
      delaySecs: oneIn(6, one(3, 12)),
      after: oneIn(2, fc.array(pick, { minLength: 1, maxLength: 3 })),
      runIf: oneIn(3, one("ended")),
      reuse: oneIn(5, one(true)),
      concurrency: oneIn(
        2,
        record({
          key: one("x", "x", "y"),
          limit: one(1, 1, 2),
          supersede: one("none", "none", "none", "waiting", "all"),
        }),
      ),
    }),
  });

const registration = ({ policies, sizes }: Features) =>
  record({
    dimensions: one(
      { os: "linux", cores: "4" },
      { os: "linux", cores: "16" },
      { os: "linux", cores: "16", gpu: "t4" },
      { os: "mac", cores: "8" },
    ),
    capacity: policies ? one(undefined, 2, 3, 4, 4, 2.5, 1, 0) : one(undefined, 2, 4),
    ...when(sizes, {
      resources: one(
        undefined,
        { cpu: 4 },
        { cpu: 8, gpu: ["0"] },
        { cpu: 8, gpu: ["0", "1"] },
        { cpu: 6, gpu: 2 },
      ),
    }),
    ...when(policies, {
      role: oneIn(3, one("hybrid", "hybrid", "control")),
      onlyFor: oneIn(12, one(["gpu"], ["cores", "id"])),
      unhealthy: oneIn(15, one("disk full")),
    }),
  });

/** Each name always has the same members, since a patch would merge two lists of dimensions. */
const group = (dimensions: object, of: string) =>
  oneIn(
    2,
    fc.option(
      record({
        dimensions: one(dimensions),
        of: one(of),
        maxRunning: one(null, null, 1, 3),
        budget: one(null, 1, 3, 4.5),
      }),
    ),
  );

function settings({ policies, sizes, preemption }: Features, rarity: number) {
  const orders = [
    { order: "fifo", agingSecs: null },
    { order: "lifo", agingSecs: null },
    ...(policies
      ? [10, null, null].map((agingSecs) => ({ order: agingSecs ? "fifo" : "fair", agingSecs }))
      : []),
  ];
  const others = record({
    botTimeoutSecs: oneIn(rarity, one(15, 40, 120)),
    retentionSecs: oneIn(4 * rarity, one(25, 604_800)),
    maxWaiting: oneIn(6 * rarity, one(8, 1000)),
    maxOutputBytes: oneIn(2 * rarity, one(1000)),
    paused: oneIn(rarity + 1, one(false, false, false, rarity > 1)),
    ...when(sizes, { backfill: oneIn(rarity + 1, one(true, true, false)) }),
    ...when(preemption, {
      preemption: oneIn(
        rarity,
        record({ priorityGap: one(1, 10), minRunSecs: one(0, 0, 2), maxTimes: one(1, 3) }),
      ),
    }),
    ...when(policies, {
      oversize: oneIn(rarity, one("wait", "runAlone")),
      controlCost: oneIn(2 * rarity, one(0, 0.5, 1)),
      weights: oneIn(rarity + 1, record({ ann: one(1, 2, 4), bob: one(0.5, 1) })),
      groups: oneIn(
        rarity + 1,
        record({
          all: group({}, "bots"),
          big: group({ cores: ">=8" }, "bots"),
          linux: group({ os: "linux" }, "bots"),
          "linux-work": group({ os: "linux" }, "tasks"),
        }),
      ),
    }),
  });
  return fc.tuple(oneIn(rarity, one(...orders)), others).map(([order, rest]) => ({ ...order, ...rest }));
}

function operation(features: Features) {
  const [bot, task, lease] = [pick, pick, pick];
  const outcome = one("succeeded", "succeeded", "failed", "bot_error", "bot_error");
  const maxTasks = one(1, 1, 2, 5);
  const kinds: Record<string, [weight: number, fields: Record<string, fc.Arbitrary<unknown>>]> = {
    submit: [15, { drafts: fc.array(draft(features), { minLength: 1, maxLength: 4 }), repeat: fc.boolean() }],
    poll: [
      24,
      {
        bot,
        maxTasks: one(1, 1, 2, 5, 0),
        claimId: oneIn(5, one("c1", "c2")),
        finished: fc.array(record({ lease, outcome }), { maxLength: 2 }),
        session: oneIn(8, one("s1", "s2", "s3")),
      },
    ],
    finish: [10, { lease, outcome }],
    heartbeat: [4, { lease }],
    release: [3, { lease }],
    output: [2, { lease }],
    cancel: [4, { task, force: fc.boolean() }],
    retry: [
      features.pipelines ? 8 : 1,
      { task, dependents: one(true, true, false), force: one(false, false, true) },
    ],
    cancelTagged: [1, { running: fc.boolean() }],
    move: [3, { task, priority: oneIn(2, priority), front: oneIn(2, fc.boolean()) }],
    delete: [2, { task }],
    explain: [features.policies ? 10 : 3, { task }],
    wait: [8, { secs: one(1, 3, 6, 11, 25) }],
    outage: [1, {}],
    configure: [2, { patch: settings(features, 3) }],
    change: [2, { bot, to: registration(features) }],
    drain: [1, { bot }],
    resume: [2, { bot }],
    removeBot: [1, { bot }],
    leave: [1, { bot }],
    ...when(features.parking, { park: [20, { bot, maxTasks }], hangUp: [1, { bot }] }),
  };
  return fc.oneof(
    ...Object.entries(kinds).map(([name, [weight, fields]]) => ({
      weight,
      arbitrary: record({ do: one(name), server: one(0, 1), ...fields }),
    })),
  );
}

/** Every bot meets the added need, which only gives each task a queue of its own. */
const crowd = fc
  .array(record({ dimensions: one({}, {}, {}, {}, {}, {}, { os: "mac" }), priority }), {
    minLength: 650,
    maxLength: 650,
  })
  .map((drafts): Operation[] => {
    const apart = drafts.map((each, at) => ({
      ...each,
      dimensions: { ...each.dimensions, unlike: `!${at}` },
    }));
    return [{ do: "submit", server: 0, drafts: apart, repeat: false }];
  });

export const scenarios = (features: Features, [minLength, maxLength] = [60, 140]): fc.Arbitrary<Scenario> =>
  fc.record({
    settings: settings(features, 1),
    fleet: fc.array(registration(features), { minLength: 1, maxLength: 4, size: "max" }),
    operations: fc
      .tuple(
        features.crowded ? crowd : fc.constant([]),
        fc.array(operation(features), { minLength, maxLength, size: "max" }),
      )
      .map((parts) => parts.flat()),
  });
