import fc from "fast-check";
import { expect, test } from "vitest";
import { SortedList } from "../../src/core/collections/sorted-list.ts";

const weigh = (item: number) => item % 17;

test("a sorted list agrees with a sorted array, across its chunks", () => {
  const toggles = fc.array(fc.nat(700), { minLength: 600, maxLength: 1500 });
  const agrees = (items: number[], limit: number, heaviest: number) => {
    const list = new SortedList<number>((left, right) => left - right, weigh);
    const present = new Set<number>();
    const fits = (item: number) => item >= limit && weigh(item) <= heaviest;
    for (const [step, item] of items.entries()) {
      if (present.delete(item)) list.delete(item);
      else list.add((present.add(item), item));
      if (step % 100 !== 99) continue;
      const sorted = [...present].sort((left, right) => left - right);
      expect([...list]).toEqual(sorted);
      expect([list.size, list.first]).toEqual([sorted.length, sorted[0]]);
      expect(list.leastWeight).toBe(Math.min(...sorted.map(weigh)));
      expect(list.find(fits, heaviest)).toBe(sorted.find(fits));
      expect(list.countWhile((other) => other < limit)).toBe(sorted.filter((other) => other < limit).length);
    }
  };
  fc.assert(fc.property(toggles, fc.nat(700), fc.nat(3), agrees), { seed: 1, numRuns: 30 });
});
