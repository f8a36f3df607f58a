import { expect, test } from "vitest";
import {
  applyPoolPatch,
  DEFAULT_POOL_SETTINGS,
  parseBody,
  PoolPatch,
  type PoolSettings,
} from "../../src/protocol/index.ts";

const after = (...patches: object[]) =>
  patches.reduce<PoolSettings>(
    (settings, patch) => applyPoolPatch(settings, parseBody(PoolPatch, JSON.stringify(patch), true)),
    DEFAULT_POOL_SETTINGS,
  );

const webhook = { url: "https://ci.example/hook", secret: `whsec_${btoa("k".repeat(24))}` };
const keys = (count: number, value: unknown, from = 0) =>
  Object.fromEntries(Array.from({ length: count }, (_, at) => [`k${from + at}`, value]));

test("what a patch leaves out stays, and null resets", () => {
  const changed = { paused: true, maxWaiting: 0, agingSecs: 5, costs: { a: 1 }, groups: { g: {} }, webhook };
  expect(after(changed, { oversize: "RUNALONE" })).toMatchObject({ ...changed, oversize: "runAlone" });
  expect(after(changed, Object.fromEntries(Object.keys(changed).map((key) => [key, null])))).toEqual(
    DEFAULT_POOL_SETTINGS,
  );
});

test("maps merge by key, in any case", () => {
  expect(after({ weights: { A: 2, b: 3 } }, { weights: { a: null, C: 0.5 } }).weights).toEqual({
    b: 3,
    c: 0.5,
  });
});

test("a group merges field by field", () => {
  const first = { groups: { Macs: { dimensions: { os: "macOS", gpu: "*" }, budget: 4, maxRunning: 2 } } };
  const second = { groups: { macs: { dimensions: { gpu: null, cores: ">= 8" }, maxRunning: null } } };
  expect(after(first, second).groups).toEqual({
    macs: { dimensions: { cores: [">=8"], os: ["macos"] }, of: "bots", maxRunning: null, budget: 4 },
  });
});

test("a webhook's url can change without its secret", () => {
  expect(after({ webhook }, { webhook: { url: "http://other.example/" } }).webhook).toEqual({
    ...webhook,
    url: "http://other.example/",
  });
});

test("order and aging can be swapped in one patch", () => {
  expect(after({ agingSecs: 60 }, { agingSecs: null, order: "fair" })).toMatchObject({
    agingSecs: null,
    order: "fair",
  });
});

test.each([
  [[{ agingSecs: 60 }, { order: "lifo" }], /agingSecs \(60\) works only with order "fifo", not "lifo"/],
  [[{ webhook: { url: webhook.url } }], /both a url and a secret/],
  [[{ webhook: { ...webhook, url: "file:///tmp/hook" } }], /webhook.url must be an http/],
  [[{ webhook: { ...webhook, url: "https://me:pass@ci.example" } }], /no password/],
  [[{ webhook: { ...webhook, secret: "not base64!" } }], /webhook.secret must be base64/],
  [[{ webhook: { ...webhook, secret: `whsec_${btoa("k".repeat(23))}` } }], /at least 24 bytes, not 23/],
  [[{ webhook: { ...webhook, secret: "whsec_" } }], /webhook.secret must be base64/],
  [[{ groups: { g: { budjet: 1 } } }], /groups.g has the unknown field "budjet": did you mean "budget"/],
  [[{ costs: { a: 1, A: 2 } }], /costs.A is a second spelling/],
  [[{ costs: { a: 0 } }], /costs.a must be a number from 0.001/],
  [[{ groups: keys(100, {}) }, { groups: keys(1, {}, 100) }], /groups would have 101 keys; the limit is 100/],
  [[{ weights: keys(1001, 1) }], /the limit is 1,000/],
])("refusal %#: %s", (patches, message) => {
  expect(() => after(...patches)).toThrow(message);
});

test("a short webhook secret that is already stored outlives other changes", () => {
  const stored = { ...DEFAULT_POOL_SETTINGS, webhook: { ...webhook, secret: "c2VjcmV0" } };
  const url = "https://ci.example/other";
  const patch = parseBody(PoolPatch, JSON.stringify({ paused: true, webhook: { url } }), true);
  expect(applyPoolPatch(stored, patch).webhook).toEqual({ url, secret: "c2VjcmV0" });
});
