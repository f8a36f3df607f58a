import fc from "fast-check";
import { expect, test } from "vitest";
import { joinPair, splitPair } from "../../src/protocol/pairs.ts";

const text = (minLength: number) => fc.string({ unit: fc.constantFrom(...'a:="\\é'), minLength });

test("any key and value come back from their text", () => {
  fc.assert(
    fc.property(text(1), text(0), (key, value) => {
      expect(splitPair(joinPair(key, value), ":")).toEqual([key, value]);
    }),
    { seed: 7, numRuns: 3000 },
  );
});

test.each([
  ["url:http://x", "url", "http://x"],
  ['"pr":1', '"pr"', "1"],
  ['"a:b', '"a', "b"],
  ["a\\:b", "a\\", "b"],
  [' "ci:stage" : build', "ci:stage", " build"],
])("%s is split", (pair, key, value) => {
  expect(splitPair(pair, ":")).toEqual([key, value]);
});
