// Fixed seeds. `npm run simulate` plays fresh ones, and replays any that fails here.
import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { playCrowd } from "./crowd.ts";
import { PLAYS } from "./plays.ts";
import { Failure } from "./world/world.ts";

test.for([
  ["crowd", 2000],
  ["storm", 50],
  ["model", 100],
] as const)("%s: %i scenarios keep every promise", { timeout: 300_000 }, async ([name, count]) => {
  for (let seed = 1; seed <= count; seed++) {
    await PLAYS[name]({ seed }).catch((cause) => {
      throw new Error(`Replay it: npm run simulate -- --only ${name} --seed ${seed}`, { cause });
    });
    await setImmediate();
  }
});

test.for(["crowd", "storm", "model"] as const)("%s: a seed plays the same way each time", async (name) => {
  // The product draws its own secrets, which decide nothing.
  const traceOf = async (seed: number) =>
    (await PLAYS[name]({ seed })).trace.join("\n").replace(/([0-9a-f]{13})-[\w-]{20}/g, "$1");
  for (let seed = 1; seed <= 3; seed++) {
    const [first, other, again] = [await traceOf(seed), await traceOf(seed + 5), await traceOf(seed)];
    expect(again).toBe(first);
    expect(other).not.toBe(first);
  }
});

test.for([
  ["the whole fence", { token: false, number: false }],
  ["the check of the leader's token", { token: false, number: true }],
  ["the check of the commit's number", { token: true, number: false }],
] as const)("without %s, a scenario fails", async ([, fence]) => {
  for (let seed = 1; seed <= 1000; seed++) {
    const outcome = await playCrowd({ seed, fence }).catch((error) => error);
    if (!(outcome instanceof Failure)) continue;
    return expect(playCrowd({ seed })).resolves.toBeDefined();
  }
  expect.fail("no scenario noticed");
});
