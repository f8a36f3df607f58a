import { describe, expect, test } from "vitest";
import * as api from "../../src/protocol/index.ts";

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
