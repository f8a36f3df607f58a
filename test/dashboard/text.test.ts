import { expect, test } from "vitest";
import { duration } from "../../src/dashboard/format.ts";
import { readFilter, readPairs, writePairs } from "../../src/dashboard/pairs.ts";
import { plainText } from "../../src/dashboard/terminal-text.ts";

test.each([
  ["", {}],
  [" os = linux ,os:docker\n", { os: ["linux", "docker"] }],
  [
    "ci:stage = build hw:cores>=8 url:http://x?a=b",
    { "ci:stage": ["build"], "hw:cores": [">=8"], url: ["http://x?a=b"] },
  ],
  ["cores>=8 cores = <64 arch != arm64 gpu=*", { cores: [">=8", "<64"], arch: ["!arm64"], gpu: ["*"] }],
  [
    'os=linux | macos xcode="15 beta" constructor=a=b',
    { os: ["linux | macos"], xcode: ["15 beta"], constructor: ["a=b"] },
  ],
])("%j is read as people type it", (typed, pairs) => {
  expect({ ...readPairs(typed) }).toEqual(pairs);
  expect({ ...readPairs(writePairs(pairs)) }).toEqual(pairs);
});

test("any tag or need survives a link", () => {
  for (const text of ['say "hi", twice', "a\\b", "> 5", "=x", ">=", "a|", ""])
    expect({ ...readPairs(writePairs({ [`k${text}`]: text, z: "1" })) }).toEqual({
      [`k${text}`]: [text],
      z: ["1"],
    });
});

test("a word that is no pair is named", () => {
  expect(() => readPairs("os=linux docker")).toThrow('Write "docker" as key=value');
});

test("durations take their two largest units", () => {
  const secs = [null, -3, 0.042, 0.9999, 2.54, 59.9, 60, 61, 3660, 90_000];
  expect(secs.map(duration)).toEqual([
    "–",
    "0s",
    "42ms",
    "1s",
    "2.5s",
    "59s",
    "1m",
    "1m 1s",
    "1h 1m",
    "1d 1h",
  ]);
});

test("output loses what was meant for a terminal", () => {
  expect(plainText("\x1b]0;title\x07\x1b[1;31mred\x1b(B\x1b[m\r\n1%\r99%\r")).toBe("red\n99%");
});

test("a filter has needs and words, and a half-typed need is neither", () => {
  expect(readFilter("mac cores >= 8, mini")).toEqual({ pairs: { cores: [">=8"] }, words: ["mac", "mini"] });
  expect(() => readFilter("mac rack=")).toThrow('Write "rack=" as key=value');
});
