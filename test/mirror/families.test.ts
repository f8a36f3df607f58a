// Families split and join as queues and bots come and go. Whatever their state, they must match as the rule does.
import fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { bare, spell } from "../../src/dispatch/digest.ts";
import { Matching } from "../../src/dispatch/mirror/matching.ts";
import type { Kind } from "../../src/dispatch/mirror/types.ts";
import type { Dimensions } from "../../src/rules/match.ts";
import { serves } from "../../src/rules/profile.ts";

afterEach(() => void vi.restoreAllMocks());

const dimensionsOf = (...values: string[]) =>
  fc
    .dictionary(
      fc.constantFrom("os", "disk", "constructor"),
      fc.subarray(values, { minLength: 1, maxLength: 2 }),
    )
    .map(bare);
const has = dimensionsOf("a", "b", "c", "1", "2", "2.10");
const needs = dimensionsOf("a", "b", "2", "!a", "!1", "*", ">1", "<=2.9", "c|>2", "a|b");

const step = fc.oneof(
  fc.record({ addKind: has, onlyFor: fc.subarray(["os"]) }),
  fc.record({ addQueue: needs }),
  fc.record({ ask: needs }),
  fc.record({ removeKind: fc.nat() }),
  fc.record({ removeQueue: fc.nat() }),
  fc.record({ passMs: fc.constantFrom(1000, 700_000) }),
);

const queueFor = (matching: Matching, asked: Dimensions) => matching.queueFor(spell(asked).digest, asked);

test("a queue's families hold exactly the kinds that serve it", () => {
  let now = 0;
  vi.spyOn(performance, "now").mockImplementation(() => now);
  const play = fc.property(fc.array(step, { minLength: 40, maxLength: 80 }), (steps) => {
    const matching = new Matching();
    const kinds: Kind[] = [];
    const check = (asked: Dimensions) => {
      const families = matching.familiesOf(queueFor(matching, asked));
      expect(kinds.map(({ family }) => families.has(family))).toEqual(
        kinds.map(({ profile }) => serves(asked, profile, "bot")),
      );
    };
    for (const each of steps) {
      const queues = [...matching.queues.values()];
      if ("addKind" in each) kinds.push(matching.holdKindOf(each.addKind, each.onlyFor));
      else if ("ask" in each) check(each.ask);
      else if ("passMs" in each) now += each.passMs;
      else if ("removeKind" in each)
        kinds.splice(each.removeKind % kinds.length, 1).forEach((kind) => matching.releaseKind(kind));
      else if ("removeQueue" in each)
        queues.splice(each.removeQueue % queues.length, 1).forEach((queue) => matching.removeQueue(queue));
      else if (!matching.queues.has(spell(each.addQueue).digest))
        matching.addQueue(spell(each.addQueue).digest, each.addQueue);
      matching.families.forgetIdleTopics();
      for (const queue of matching.queues.values()) check(queue.needs);
      expect([...matching.families.all()]).toHaveLength(new Set(kinds.map(({ family }) => family)).size);
    }
  });
  fc.assert(play, { seed: 1, numRuns: 200 });
});

test("hostnames split a family only while tasks ask for them", () => {
  const matching = new Matching();
  const count = () => (matching.families.forgetIdleTopics(), [...matching.families.all()].length);
  for (let n = 0; n < 1000; n++) matching.holdKindOf({ disk: ["500"], host: [`h${n}`], os: ["linux"] }, []);
  matching.addQueue("all", { disk: [">=100"], host: ["*"], os: ["linux"] });
  expect(count()).toBe(1);

  matching.addQueue("one", { host: ["h0"] });
  expect(count()).toBe(2);
  for (let n = 1; n < 1000; n++) matching.families.tellApartBy({ host: [`h${n}`] });
  expect(count()).toBe(202);

  vi.spyOn(performance, "now").mockReturnValue(performance.now() + 601_000);
  expect(count()).toBe(2);
});
