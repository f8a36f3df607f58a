import { describe, expect, test } from "vitest";
import * as api from "../../src/protocol/index.ts";
import { parseDuration } from "../../src/protocol/duration.ts";

const { parseBody } = api;

describe("a bare number that would lose digits", () => {
  test.each([
    ["dimensions.cuda", api.TaskRequest, '{"dimensions": {"cuda": N}}'],
    ["prefer[0].cuda", api.TaskRequest, '{"prefer": [{"cuda": ["11.8", N]}]}'],
    [
      "tasks[0].fallbacks[0].dimensions.cuda",
      api.BatchRequest,
      '{"tasks": [{"fallbacks": [{"dimensions": {"cuda": N}}]}]}',
    ],
    ["dimensions.cuda", api.PollRequest, '{"bot": "b", "dimensions": {"cuda": N}}'],
    ["groups.g.dimensions.cuda", api.PoolPatch, '{"groups": {"g": {"dimensions": {"cuda": N}}}}'],
  ])("is refused in %s", (path, schema, body) => {
    const read = (number: string) => () =>
      parseBody(schema, body.replace("N", number), schema === api.PoolPatch);
    expect(read("12")).not.toThrow();
    for (const number of ["12.0", "3.10", "3.1", "1e3", "9007199254740993"])
      expect(read(number)).toThrow(`${path} is the bare number ${number},`);
  });

  test("is still a number elsewhere", () => {
    const patch = '{"groups": {"g": {"budget": 4.0, "dimensions": {"cores": 8, "os": null}}, "h": null}}';
    expect(parseBody(api.PoolPatch, patch, true).groups).toEqual({
      g: { budget: 4, dimensions: { cores: ["8"], os: null } },
      h: null,
    });
    expect(() => parseBody(api.TaskRequest, '{"dimensions": 1.0}')).toThrow("must be an object, not 1.0.");
  });
});

describe("a duration", () => {
  test.each([
    ["90", 90],
    [" 0.5 ", 0.5],
    ["10m", 600],
    ["1h30m", 5400],
    ["1H 30M\r\n", 5400],
    ["1.1h", 3960],
    ["30d", 2_592_000],
    ["2 weeks", 1_209_600],
    ["1min 500ms", 60.5],
    ["0s", 0],
  ])("of %j is %d seconds", (text, secs) => expect(parseDuration(text)).toBe(secs));

  test.each([
    "",
    "m",
    "1h30",
    "1m30m",
    "30m1h",
    "-5m",
    "1,5h",
    "1:30",
    "1mo",
    "1constructor",
    "in 5m",
    "5m!",
  ])("of %j is not guessed at", (text) => expect(parseDuration(text)).toBeUndefined());

  const task = (time: unknown) => ({
    queueTimeoutSecs: time,
    timeoutSecs: time,
    retryDelaySecs: time,
    delaySecs: time,
    fallbacks: [{ queueTimeoutSecs: time }],
  });
  test.each<[string, (time: unknown) => object]>([
    ["TaskRequest", task],
    ["PollRequest", (time) => ({ bot: "b", waitSecs: time, leaseSecs: time })],
    ["HeartbeatRequest", (time) => ({ waitSecs: time })],
    ["TokenRequest", (time) => ({ name: "t", role: "bot", expiresSecs: time })],
    ["PoolPatch", (time) => ({ retentionSecs: time, botTimeoutSecs: time, agingSecs: time })],
    ["GetTaskQuery", (time) => ({ waitSecs: `${time}` })],
    ["ReadOutputQuery", (time) => ({ waitSecs: `${time}` })],
    ["SeriesQuery", (time) => ({ rangeSecs: `${time}` })],
  ])("with units makes the same %s as seconds", (name, request) => {
    const schema = api[name as "TaskRequest"];
    expect(api.parse(schema, request("1m30s"))).toEqual(api.parse(schema, request(90)));
  });

  test.each([
    [{ waitSecs: "10m" }, 'waitSecs must be at most 300 seconds, not "10m".'],
    [{ leaseSecs: "500ms" }, 'leaseSecs must be at least 1, not "500ms".'],
    [{ waitSecs: "soon" }, 'waitSecs must be seconds, or a time such as 90s, 10m, 1h30m or 30d, not "soon".'],
  ])("in %j is refused", (fields, message) => {
    expect(() => api.parse(api.PollRequest, { bot: "b", ...fields })).toThrow(message);
  });
});

test("cancelled is canceled", () => {
  expect(api.parse(api.ListTasksQuery, { state: "Cancelled" }).state).toBe("canceled");
});

test.each([
  ['{\r\n  "name": "a"\r\n  "cost": 1\r\n}', "at line 3, column 3: a comma is missing"],
  [
    '{\n"payload": hunter2}',
    "at line 2, column 12: this is no JSON value, and text needs straight double quotes",
  ],
  [
    "{\u201cname\u201d: 1}",
    "at line 1, column 2: this is no JSON value, and text needs straight double quotes",
  ],
  ['{"prefer": [{},\n]}', "at line 2, column 1: a value should be here"],
  ['{\n  // why\n"cost": 1}', "at line 2, column 3: JSON has no comments"],
  ['{"name": "C:\\Users"}', "at line 1, column 10: write a backslash"],
  ['{"name": "a"', "at line 1, column 13: a } is missing"],
  ["{}\n{}", "at line 2, column 1: more follows"],
])("the body %j is refused %s", (text, fault) => {
  expect(() => parseBody(api.TaskRequest, text)).toThrow(`The body is not valid JSON ${fault}`);
});

test("broken JSON that is nested past any stack is still refused as such", () => {
  expect(() => parseBody(api.TaskRequest, "[".repeat(100_000))).toThrow("is not valid JSON");
});
