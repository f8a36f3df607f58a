import fc from "fast-check";
import { expect, test } from "vitest";
import {
  BatchRequest,
  FinishRequest,
  LIMITS,
  parseBody,
  PollRequest,
  TaskRequest,
} from "../../src/protocol/index.ts";

const payloadOf = (json: string) => parseBody(TaskRequest, `{"payload": ${json}}`).payload;
const resultOf = (json: string) => parseBody(FinishRequest, `{"outcome": "failed", "result": ${json}}`);
const nested = (levels: number, core = "") => "[".repeat(levels) + core + "]".repeat(levels);

test.each([
  "[]",
  "{}",
  "null",
  "false",
  '""',
  "9007199254740993",
  "-9223372036854775808",
  "1e400",
  "1.5E-400",
  "-0",
  "1.0",
  "0.1000000000000000055511151231257827",
  '{"a":null,"tasks":[{"b":null}],"payload":[1.10]}',
  '{"__proto__":{"x":18446744073709551615},"constructor":1}',
  '["9007199254740993",9007199254740993,"\\",1e400","\\\\",1e400]',
  '"\\ud800"',
])("%s is kept exactly", (json) => {
  expect(payloadOf(json)).toBe(json);
  expect(resultOf(json).result).toBe(json);
  const { tasks } = parseBody(BatchRequest, `{"tasks": [{}, {"fallbacks": [{"payload": ${json}}]}]}`);
  expect(tasks[1]!.fallbacks[0]!.payload).toBe(json);
  const poll = parseBody(
    PollRequest,
    `{"bot": "b", "finished": [{"lease": "l", "outcome": "failed", "result": ${json}}]}`,
  );
  expect(poll.finished[0]!.result).toBe(json);
});

test("any JSON value survives, beside a number that a double cannot hold", () => {
  const property = fc.property(fc.json({ stringUnit: "binary" }), fc.bigInt(), (json, big) => {
    const compact = JSON.stringify(JSON.parse(json));
    expect(payloadOf(json)).toBe(compact);
    expect(payloadOf(`[\n${big} , ${json}]`)).toBe(`[${big},${compact}]`);
  });
  fc.assert(property, { seed: 3, numRuns: 1000 });
});

test("exact payloads leave the other numbers of a request as numbers", () => {
  expect(parseBody(TaskRequest, '{"priority": 5.0, "timeoutSecs": 1e2, "payload": 5.0}')).toMatchObject({
    priority: 5,
    timeoutSecs: 100,
    payload: "5.0",
  });
});

test("the size limit counts bytes", () => {
  const atLimit = `"${"é".repeat(LIMITS.payloadBytes / 2 - 1)}"`;
  expect(payloadOf(atLimit)).toBe(atLimit);
  expect(() => payloadOf(`${atLimit.slice(0, -1)}x"`)).toThrow(
    /payload is 262,145 bytes; the limit is 256 KiB/,
  );
});

test.each(["", "1e400"])("the depth limit holds however deep the nesting, around %j", (core) => {
  expect(payloadOf(nested(100, core))).toBe(nested(100, core));
  for (const levels of [101, 1_000_000]) expect(() => payloadOf(nested(levels, core))).toThrow(/100 levels/);
});

test("a body full of escapes is refused for its size", () => {
  expect(() => payloadOf(`[1e400,"${"\\n".repeat(2_000_000)}"]`)).toThrow(/256 KiB/);
});

test("a result past a limit is dropped and the outcome stands", () => {
  expect(resultOf(`"${"x".repeat(LIMITS.payloadBytes)}"`)).toEqual({
    outcome: "failed",
    resultDropped: expect.stringContaining("256 KiB"),
  });
  expect(resultOf(nested(101))).toEqual({
    outcome: "failed",
    resultDropped: expect.stringContaining("100 levels"),
  });
});
