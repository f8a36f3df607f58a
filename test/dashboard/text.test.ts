import { expect, test } from "vitest";
import { duration } from "../../src/dashboard/format.ts";
import { readPairs, writePairs } from "../../src/dashboard/pairs.ts";
import { findRows, wordFilter } from "../../src/dashboard/state/paging.ts";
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

test("a filter needs each of its words, however they are typed", () => {
  expect(wordFilter("  ")).toBeUndefined();
  expect(["MAC os:linux", "mac gpu"].map((typed) => wordFilter(typed)!(["mac-1", "os=linux"]))).toEqual([
    true,
    false,
  ]);
});

test.each([1, 7, 30_000])("paging finds each row once when one in %i matches", async (every) => {
  const total = every === 1 ? 130 : 65_000;
  const fetchPage = async ({ limit, cursor = "0" }: { limit: number; cursor?: string }) => {
    const end = Math.min(Number(cursor) + limit, total);
    const items = Array.from({ length: end - Number(cursor) }, (_, index) => Number(cursor) + index);
    return { items, nextCursor: end < total ? String(end) : null };
  };
  const found: number[] = [];
  for (let from: object | undefined = {}; from;) {
    const { items, next } = await findRows(
      fetchPage,
      { ...from },
      every === 1 ? undefined : (row) => row % every === 0,
    );
    found.push(...items);
    from = next;
  }
  expect(found).toEqual(Array.from({ length: Math.ceil(total / every) }, (_, index) => index * every));
});
