import { describe, expect, test } from "vitest";
import type { z } from "zod";
import {
  BacklogQuery,
  BatchRequest,
  ListQueuesQuery,
  ListTasksQuery,
  MoveRequest,
  nearest,
  parse,
  parseBody,
  PollRequest,
  TaskRequest,
} from "../../src/protocol/index.ts";

const read = <S extends z.ZodType>(schema: S, body: unknown) => parseBody(schema, JSON.stringify(body));
const QUEUE = "ci-q0123456789abcdef";

describe("a task", () => {
  test("has a default for everything", () => {
    expect(parseBody(TaskRequest, " \r\n")).toEqual({
      pool: "default",
      tags: {},
      dimensions: {},
      payload: "null",
      front: false,
      queueTimeoutSecs: 86_400,
      waitForBot: true,
      timeoutSecs: 21_600,
      maxAttempts: 3,
      retryOn: ["bot_lost", "bot_error"],
      retryDelaySecs: 0,
      fallbacks: [],
      prefer: [],
      runsOn: "execution",
      delaySecs: 0,
      dependsOn: [],
      runIf: "succeeded",
      reuse: false,
    });
  });

  test("reads null as not given, at every level", () => {
    const withNulls = {
      pool: null,
      tags: null,
      cost: null,
      fallbacks: [{ waitForBot: null }],
      concurrency: { key: "k", limit: null },
    };
    const without = { fallbacks: [{}], concurrency: { key: "k" } };
    expect(read(BatchRequest, { tasks: [withNulls] })).toEqual(read(BatchRequest, { tasks: [without] }));
  });

  test("waits briefly at every step but the last", () => {
    const task = read(TaskRequest, { fallbacks: [{ queueTimeoutSecs: 5 }, {}] });
    const steps = [task, ...task.fallbacks].map((step) => [step.waitForBot, step.queueTimeoutSecs]);
    expect(steps).toEqual([
      [false, 300],
      [false, 5],
      [true, 86_400],
    ]);
  });

  test("reads names and words as people type them", () => {
    const typed = {
      pool: " CI ",
      owner: "Team A ",
      kind: "BIG",
      runIf: " Ended",
      retryOn: ["FAILED"],
      name: " Build ",
      tags: { " PR": "Main " },
      concurrency: { key: "Prod" },
    };
    expect(read(TaskRequest, typed)).toMatchObject({
      pool: "ci",
      owner: "team a",
      kind: "big",
      runIf: "ended",
      retryOn: ["failed"],
      name: "Build",
      tags: { PR: "Main" },
      concurrency: { key: "prod" },
    });
  });

  test("takes a cost that is off by a rounding error", () => {
    expect(read(TaskRequest, { cost: 0.1 + 0.2 }).cost).toBe(0.3);
    expect(read(TaskRequest, { cost: 999_999_999.999 }).cost).toBe(999_999_999.999);
  });

  test("moves back to the defaults on null", () => {
    expect(parseBody(MoveRequest, '{"priority": null, "front": null}', true)).toEqual({
      priority: null,
      front: false,
    });
  });
});

describe("a batch", () => {
  test("matches aliases in any case", () => {
    const { tasks } = read(BatchRequest, {
      tasks: [{ dependsOn: ["build", " BUILD", "other"] }, { alias: "Build" }],
    });
    expect(tasks[0]!.dependsOn).toEqual(["Build", "other"]);
  });

  test("may be one long chain", () => {
    const tasks = Array.from({ length: 1000 }, (_, at) => ({
      alias: `t${at}`,
      dependsOn: at < 999 ? [`t${at + 1}`] : [],
    }));
    expect(read(BatchRequest, { tasks }).tasks).toHaveLength(1000);
    tasks[999]!.dependsOn = ["t0"];
    expect(() => read(BatchRequest, { tasks })).toThrow(/cycle, "t0" → "t1" .* … → "t0"/);
  });
});

describe("a poll", () => {
  test("may repeat the bot's name as its id", () => {
    const poll = read(PollRequest, {
      bot: " Mac-1",
      dimensions: { ID: "MAC-1", os: "macos" },
      onlyFor: ["GPU", "a", "gpu"],
    });
    expect([poll.bot, poll.dimensions, poll.onlyFor]).toEqual(["mac-1", { os: ["macos"] }, ["a", "gpu"]]);
  });

  test("is in the pool of its queue", () => {
    expect(read(PollRequest, { bot: "b", queue: QUEUE }).pool).toBe("ci");
    expect(() => read(PollRequest, { bot: "b", queue: QUEUE, pool: "other" })).toThrow(
      /queue is in pool "ci", not "other"/,
    );
  });
});

describe("a query", () => {
  test("reads numbers, repeats and empty values", () => {
    const query = { pool: "", limit: " 5", state: "Queued", tag: ["url:http://x", "pr:1", ""] };
    expect(parse(ListTasksQuery, query)).toEqual({
      pool: "default",
      limit: 5,
      state: "queued",
      tags: { url: "http://x", pr: "1" },
    });
  });

  test("reads a bare flag as true", () => {
    const flags = ["", "TRUE", "false"].map((stranded) => parse(ListQueuesQuery, { stranded }).stranded);
    expect(flags).toEqual([true, true, false]);
  });

  test("describes a bot by repeated dimensions", () => {
    const query = parse(BacklogQuery, { dimension: ["OS:Linux", "os:ubuntu"], onlyFor: "GPU, tpu" });
    expect(query).toEqual({
      pool: "default",
      dimensions: { os: ["linux", "ubuntu"] },
      onlyFor: ["gpu", "tpu"],
    });
  });
});

test.each([
  ["linx", ["macos", "linux", "windows"], ["linux"]],
  ["timeout", ["timeoutSecs", "tags"], ["timeoutSecs"]],
  ["waitsecs", ["waitSecs", "leaseSecs"], ["waitSecs"]],
  ["linux", ["linux"], []],
  ["solaris", ["linux", "macos"], []],
  ["cron", ["front"], []],
  ["lniux", ["linux", "unix"], ["linux"]],
  ["a", ["b"], []],
  ["staging", ["testing"], []],
])("the nearest spellings of %s", (typed, known, close) => {
  expect(nearest(typed, known)).toEqual(close);
});
