import fc from "fast-check";
import { expect, test } from "vitest";
import { SizedList } from "../../src/core/collections/sized-list.ts";

const newList = () =>
  new SizedList(
    (left, right) => left.order - right.order,
    ({ size }) => size,
  );
const amounts = (values) =>
  ["a", "b", "c"].map((name, at) => [name, values[at]]).filter(([, amount]) => amount !== 0);
const triple = fc.tuple(fc.nat(9), fc.nat(9), fc.nat(9));

test("finds what a plain search would, and tests nothing twice", () => {
  const step = fc.record({ values: triple, limit: triple, removes: fc.boolean(), place: fc.nat(999) });
  fc.assert(
    fc.property(fc.array(step, { minLength: 300, maxLength: 300 }), (steps) => {
      const [list, plain] = [newList(), []];
      steps.forEach(({ values, limit, removes, place }, at) => {
        const item = { order: place * 1000 + at, values, size: amounts(values) };
        list.add(item);
        plain.push(item);
        if (removes) list.delete(plain.splice(place % plain.length, 1)[0]);
        const passes = (each) =>
          each.order % 3 > 0 && each.values.every((value, part) => value <= limit[part]);
        const tested = [];
        const found = list.findWithin(
          () => amounts(limit),
          (each) => tested.push(each) && passes(each),
        );
        expect(found).toBe(plain.filter(passes).sort((left, right) => left.order - right.order)[0]);
        expect(new Set(tested).size).toBe(tested.length);
      });
    }),
    { seed: 1, numRuns: 10 },
  );
});

test("tests no more of many sizes than of few, when each is too large in a way of its own", () => {
  const testsAmong = (count) => {
    const list = newList();
    for (let at = 0; at < count; at++)
      list.add({ order: (at * 7919) % count, size: amounts([at + 1, count - at, 0]) });
    const last = { order: count, size: amounts([1, 1, 0]) };
    list.add(last);
    let tests = 0;
    expect(
      list.findWithin(
        () => amounts([count / 2, count / 2, 0]),
        (item) => ++tests && item === last,
      ),
    ).toBe(last);
    return tests;
  };
  expect(testsAmong(10_000)).toBe(testsAmong(100));
});
