import fc from "fast-check";
import { expect, test } from "vitest";
import { parseJson, stringifyJson } from "../../src/client/index.ts";

const text = fc.string({
  unit: fc.constantFrom('"', "\\", "n", "1", "-", ":", ",", "]", "9007199254740993"),
});
const large = fc.bigInt(2n ** 53n, 2n ** 64n);
const leaf = fc.oneof(
  text,
  large,
  large.map((value) => -value),
  fc.maxSafeInteger(),
  fc.integer().map((value) => value / 7),
  fc.constant(null),
);

test("values come back the same, large integers and text that looks like them included", () => {
  fc.assert(
    fc.property(fc.oneof(leaf, fc.array(leaf), fc.dictionary(text, leaf)), (value) => {
      expect(parseJson(stringifyJson(value))).toEqual(value);
    }),
    { seed: 4, numRuns: 3000 },
  );
});
