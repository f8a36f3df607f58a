// What a failure canceled is found in steps, whose seams must lose and repeat nothing.
import { expect } from "vitest";
import { it, times } from "./pool.ts";

const COUNT = 1800;

it.for([
  { shape: "a chain", parentsOf: (n: number) => [n - 1] },
  { shape: "a fan", parentsOf: () => [0] },
  { shape: "a braid", parentsOf: (n: number) => [n - 1, Math.floor(n / 2), Math.max(n - 7, 0)] },
])("a retry renews each task of $shape once, after its dependencies", async ({ parentsOf }, { pool }) => {
  const ids = [await pool.submit()];
  while (ids.length <= COUNT) {
    const task = (n: number) => ({
      alias: `t${n}`,
      dependsOn: [...new Set(parentsOf(n))].map((parent) => ids[parent] ?? `t${parent}`),
    });
    ids.push(...(await pool.batch(times(900, (at) => task(ids.length + at)))));
  }
  await pool.cancel(ids[0]!);

  const { id, dependents } = await pool.retry(ids[0]!, { dependents: true });
  const renewed = new Map<string, string>([[ids[0]!, id]]);
  for (const each of dependents) renewed.set(each.retryOf, each.id);
  expect(dependents).toHaveLength(COUNT);
  expect([...renewed.keys()].sort()).toEqual(ids.toSorted());
  expect((await pool.task(renewed.get(ids[COUNT]!)!)).dependsOn.sort()).toEqual(
    parentsOf(COUNT)
      .map((parent) => renewed.get(ids[parent]!))
      .sort(),
  );
  expect((await pool.stats()).tasks).toMatchObject({ queued: 1, blocked: COUNT });
});
