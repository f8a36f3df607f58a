// src/rules runs in Node and, compiled to Lua, in Redis. The two must never disagree.
import fc from "fast-check";
import { Redis } from "ioredis";
import { Packr } from "msgpackr";
import { afterAll, beforeAll, expect, test } from "vitest";
import { compile } from "../../scripts/engine/compile.ts";
import { formatLane, parseLane } from "../../src/rules/lane.ts";
import { groupsOfBot, groupsOfTask } from "../../src/rules/groups.ts";
import { closureOf, obstacleTo } from "../../src/rules/obstacle.ts";
import { serves } from "../../src/rules/profile.ts";
import {
  FRONT_BAND,
  nextTicket,
  PRIORITY_STEP,
  priorityFloor,
  queueNumber,
} from "../../src/rules/queue-number.ts";
import { reservationFor } from "../../src/rules/reservations.ts";
import { waitBucket } from "../../src/rules/wait-buckets.ts";
import { unpack } from "../support/audit/layouts.ts";
import { startRedis, type TestRedis } from "../support/redis.ts";
import * as constructs from "./in-redis/constructs.ts";

const CASES = 2000;

let redis: TestRedis;
let client: Redis;
let sha: string;

beforeAll(async () => {
  redis = await startRedis();
  client = new Redis(redis.socket);
  sha = (await client.script("LOAD", compile("test/model/in-redis/tsconfig.json"))) as string;
});

afterAll(async () => {
  client.disconnect();
  await redis.stop();
});

const packr = new Packr({ useRecords: false, variableMapSize: true, encodeUndefinedAsNil: true });

async function expectAgreement(rule: (...given: never[]) => unknown, inputs: fc.Arbitrary<unknown[]>) {
  const cases = fc.sample(inputs, { seed: 1, numRuns: CASES });
  const packed = packr.pack(JSON.parse(JSON.stringify(cases)));
  const inRedis = unpack<unknown[][]>(
    (await client.callBuffer("EVALSHA", sha, 0, rule.name, packed)) as Buffer,
  );
  const inNode = cases.map((given) => rule(...(given as never[])));
  expect(new Set(inNode.map((answer) => JSON.stringify(answer))).size).toBeGreaterThan(1);
  cases.forEach((given, at) => expect(inRedis[at]![0], JSON.stringify(given)).toEqual(inNode[at]));
}

const one = fc.constantFrom;
const maybe = <T>(value: fc.Arbitrary<T>) => fc.option(value, { nil: undefined, freq: 2 });
const few = <T>(item: fc.Arbitrary<T>, minLength = 0) => fc.array(item, { minLength, maxLength: 3 });

const dotted = few(one("0", "2", "02", "10", "15", "99999999999999999999"), 1).map((parts) =>
  parts.join("."),
);
const oddWords = [
  "linux",
  "b0",
  "é",
  "日本",
  "😀",
  "%d",
  "a.b",
  "[",
  "1.",
  ".1",
  "1..2",
  "1e3",
  "0x10",
  "-1",
  "a=b",
  "\0",
];
const value = fc.oneof(dotted, one(...oddWords));
const term = fc.oneof(
  value,
  one("*"),
  value.map((excluded) => `!${excluded}`),
  fc.tuple(one(">", ">=", "<", "<="), dotted).map((parts) => parts.join("")),
);
const key = one("os", "id", "1", "größe", "length");
const need = few(term, 1).map((terms) => terms.join("|"));
const needs = fc.dictionary(key, fc.array(need, { minLength: 1, maxLength: 2 }), { maxKeys: 2 });
const has = fc.dictionary(key, few(value, 1), { minKeys: 2 });

test("dimensions match alike", async () => {
  const profile = fc.record({ has, onlyFor: fc.array(key, { maxLength: 1 }) });
  await expectAgreement(serves, fc.tuple(needs, profile, one("b0", "15")));
});

test("groups have the same members", async () => {
  const policy = fc.record({ groups: few(fc.record({ dimensions: needs, of: one("bots", "tasks") })) });
  await expectAgreement(groupsOfBot, fc.tuple(policy, has, one("b0", "15")));
  await expectAgreement(groupsOfTask, fc.tuple(policy, needs));
});

const LAST_TICKET = PRIORITY_STEP - FRONT_BAND - 1;
const nearEither = (most: number) =>
  fc.oneof(
    fc.nat(9),
    fc.nat(9).map((gap) => most - gap),
  );

test("queue numbers are the same, up to 2^53", async () => {
  const policy = one(
    { order: "fifo" },
    { order: "lifo" },
    { order: "fifo", agingMs: 1 },
    { order: "fifo", agingMs: 2.5e9 },
  );
  const place = [policy, nearEither(255), nearEither(LAST_TICKET)];
  await expectAgreement(queueNumber, fc.tuple(...place));
  await expectAgreement(queueNumber, fc.tuple(...place, fc.integer({ min: 1, max: 1e9 })));
  await expectAgreement(nextTicket, fc.tuple(nearEither(LAST_TICKET), nearEither(2 ** 40)));
  const edge = fc.tuple(nearEither(255), nearEither(PRIORITY_STEP - 1));
  const nearEdges = edge.map(([priority, rest]) => [priority * PRIORITY_STEP + rest]);
  await expectAgreement(priorityFloor, nearEdges);
});

test("lanes have the same names", async () => {
  const traits = fc.record({
    queue: one("AbCdEfGh-_012345"),
    cost: one(1, 100, 1000, 2500, 1e12),
    runsOnControl: fc.boolean(),
    avoid: maybe(value),
    owner: maybe(value),
    prefer: maybe(one("digest")),
  });
  await expectAgreement(formatLane, fc.tuple(traits));
  await expectAgreement(parseLane, fc.tuple(fc.oneof(traits.map(formatLane), one("AbCdEfGh-_012345"))));
});

test("waits fall in the same buckets", async () => {
  await expectAgreement(waitBucket, fc.tuple(fc.oneof(fc.nat(5000), fc.nat())));
});

test("a bot meets the same obstacles, and reserves the same room", async () => {
  const amount = one(0, 100, 1000, 2000, 4000);
  const rarely = one(false, false, false, false, true);
  const twice = <T>(item: fc.Arbitrary<T>) => fc.tuple(item, item);
  const load = { running: fc.nat(2), used: amount };
  const groups = fc.subarray([0, 1]);
  const reservations = few(
    fc.record({ lane: one("a", "b"), bot: one("b0", "b1"), holdsBot: fc.boolean(), groups }),
  );
  const policy = fc.record({
    paused: rarely,
    runAlone: fc.boolean(),
    controlCost: one(0, 500),
    groups: twice(fc.record({ maxRunning: maybe(fc.nat(9)), budget: maybe(one(0, 3000, 5000, 9000)) })),
  });
  const pool = fc
    .record({ policy, gates: fc.record({ usage: twice(fc.record(load)), reservations }), room: amount })
    .map((rules) => ({ ...rules, controllerRoom: () => rules.room }));
  const bot = fc.record({
    ...load,
    name: one("b0"),
    role: one("execution", "execution", "hybrid", "control"),
    capacity: maybe(amount),
    controlUsed: one(0, 500),
    live: one(true),
    draining: rarely,
    coolingOff: rarely,
    groups,
  });
  const ask = fc.record({
    cost: one(100, 1000, 3000),
    runsOnControl: rarely,
    avoid: one(undefined, "b1", "b1", "b0"),
    groups,
  });
  await expectAgreement(closureOf, fc.tuple(policy, bot));
  await expectAgreement(obstacleTo, fc.tuple(pool, bot, ask, reservations));
  await expectAgreement(reservationFor, fc.tuple(pool, bot, ask, one("a")));
});

test.for(Object.values(constructs))("the compiler keeps the meaning of $name", async (construct) => {
  const small = fc.integer({ min: -4, max: 8 });
  await expectAgreement(construct, fc.tuple(small, small));
});
