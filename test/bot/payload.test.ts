import { expect, test } from "vitest";
import { parsePayload } from "../../src/bot/payload.ts";

test("idleTimeoutSecs is seconds or a time", () => {
  const read = (idleTimeoutSecs: unknown) =>
    parsePayload({ command: "true", idleTimeoutSecs }).idleTimeoutSecs;
  expect([90, "90", " 1M30s"].map(read)).toEqual([90, 90, 90]);
  expect(() => read("soon")).toThrow(/idleTimeoutSecs/);
});
