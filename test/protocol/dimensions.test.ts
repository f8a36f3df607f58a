import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { readBotDimensions, readNeeds } from "../../src/protocol/dimensions.ts";
import { Invalid } from "../../src/protocol/invalid.ts";
import { dottedNumber, matcherOf } from "../../src/protocol/match.ts";

describe("canonical form", () => {
  test.each([
    [{ " OS ": " Linux\r\n" }, { os: ["linux"] }],
    [
      { b: 1, a: ["y", "X", "x"] },
      { a: ["x", "y"], b: ["1"] },
    ],
    [{ os: "b", OS: ["a", "B"] }, { os: ["a", "b"] }],
    [
      { gpu: true, cores: -4 },
      { cores: ["-4"], gpu: ["true"] },
    ],
    [{ "CAFE\u0301": "E\u0301" }, { café: ["é"] }],
    [{ os: " MacOS | linux|macos" }, { os: ["linux|macos"] }],
    [{ cores: [">= 8", "< 64.0"] }, { cores: ["<64.0", ">=8"] }],
    [{ node: ">= V18.04" }, { node: [">=18.04"] }],
    [{ arch: "! ARM | *" }, { arch: ["!arm|*"] }],
  ])("%j", (typed, canonical) => {
    expect(JSON.stringify(readNeeds(typed))).toBe(JSON.stringify(canonical));
  });

  test("a bot's values are literal", () => {
    expect(readBotDimensions({ note: ["b | a", ">=abc", "!"] })).toEqual({ note: ["!", ">=abc", "b | a"] });
  });

  test("separators inside keys and values keep needs apart", () => {
    const spellings = [{ a: "b:c" }, { "a:b": "c" }, { a: "b,c" }, { a: ["b", "c"] }];
    expect(new Set(spellings.map((needs) => JSON.stringify(readNeeds(needs)))).size).toBe(4);
  });

  test("keys that objects inherit are plain data", () => {
    const needs = readNeeds(JSON.parse('{"__proto__": "a", "constructor": "*"}'));
    expect(Object.keys(needs)).toEqual(["__proto__", "constructor"]);
    expect(matcherOf(needs)(readBotDimensions({}), "bot")).toBe(false);
    expect(
      matcherOf(needs)(readBotDimensions(JSON.parse('{"__proto__": "a", "constructor": 1}')), "bot"),
    ).toBe(true);
  });
});

test.each([
  [3.1, /quote it/],
  [2 ** 53, /quote it/],
  ["", /empty/],
  [" ", /empty/],
  [[], /empty list/],
  [null, /not null/],
  [[["a"]], /not a list/],
  [{}, /not an object/],
  [">=abc", /dotted number/],
  [">=", /dotted number/],
  ["<1.", /dotted number/],
  [">=5.4-rc1", /dotted number/],
  [">=8gb", /dotted number/],
  ["a|", /empty side/],
  ["!", /plain value/],
  ["!*", /plain value/],
  ["!>=8", /plain value/],
  ["a\u0000b", /control character/],
  ["\ud800", /ill-formed/],
])("the need %j is refused", (value, message) => {
  expect(() => readNeeds({ key: value })).toThrow(message);
});

test.each([
  ["15.10", [15, 10]],
  ["v20.11.0", [20, 11, 0]],
  ["6.1.0-18-amd64", [6, 1, 0]],
  ["5.14.0.el9", [5, 14, 0]],
  ["1.8.0_292", [1, 8, 0]],
  ["17+35", [17]],
  ["3.13.0rc1", [3, 13, 0]],
  ...["512mb", "1.5tb", "512 mb", "3fa9c1", "v", "vista", "1.", ".5", "-4", "x86-64", ""].map((text) => [
    text,
  ]),
] as [string, number[]?][])("a bot's value %j compares as %j", (value, parts = undefined) => {
  expect(dottedNumber(value)).toEqual(parts);
});

describe("any input", () => {
  const piece = fc.constantFrom(
    "a",
    "B",
    "é",
    "e\u0301",
    "İ",
    "Σ",
    "ß",
    " ",
    "\u00a0",
    "|",
    "!",
    "*",
    ">",
    "<",
    "=",
    "1",
    ".",
    "\u0338",
    "\n",
    "😀",
  );
  const word = fc.string({ unit: piece, minLength: 1, maxLength: 5 });
  const likely = fc.dictionary(word, fc.oneof(word, fc.integer(), fc.array(word, { maxLength: 3 })), {
    maxKeys: 2,
  });

  test.each([
    ["needs", readNeeds],
    ["a bot's dimensions", readBotDimensions],
  ])("as %s is refused with a reason, or reaches a form that reads back the same", (_name, read) => {
    let accepted = 0;
    const property = fc.property(
      fc.oneof({ arbitrary: likely, weight: 4 }, fc.jsonValue({ stringUnit: "binary" })),
      (input) => {
        let canonical;
        try {
          canonical = read(input);
        } catch (error) {
          return void expect(error).toBeInstanceOf(Invalid);
        }
        accepted++;
        expect(JSON.stringify(read(canonical))).toBe(JSON.stringify(canonical));
      },
    );
    fc.assert(property, { seed: 1, numRuns: 10_000 });
    expect(accepted).toBeGreaterThan(1000);
  });

  test("gives the same needs in any order, case, spacing and normal form", () => {
    const plain = fc.string({ unit: fc.constantFrom("a", "z", "é", "1", "-"), minLength: 1 });
    const retype = (text: string) => ` ${text.toUpperCase().normalize("NFD")}\t`;
    const property = fc.property(fc.dictionary(plain, fc.array(plain, { minLength: 1 })), (needs) => {
      const retyped = Object.entries(needs).map(([key, values]) => [
        retype(key),
        [...values, ...values].reverse().map(retype),
      ]);
      expect(JSON.stringify(readNeeds(Object.fromEntries(retyped.reverse())))).toBe(
        JSON.stringify(readNeeds(needs)),
      );
    });
    fc.assert(property, { seed: 2, numRuns: 300 });
  });
});
