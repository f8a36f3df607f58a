// Bots that differ in a value, such as a hostname, are treated as one until a task tells them apart.
import { expect } from "vitest";
import { it, type Pool } from "./pool.ts";

const host = (n: number) => ({ dimensions: { os: "linux", hostname: `host-${n}`, disk: 100 * n } });

async function parkHosts(pool: Pool, count: number) {
  const polls = [];
  for (let n = 0; n < count; n++) polls.push(await pool.park(`bot-${n}`, host(n)));
  return polls;
}

it("a parked bot is found by a value that no task had asked about", async ({ pool }) => {
  const polls = await parkHosts(pool, 6);
  const steps: [object, number][] = [
    [{ dimensions: { hostname: "host-3" } }, 3],
    [{ prefer: [{ hostname: "host-4" }] }, 4],
    [{ dimensions: { hostname: "!host-0" } }, 1],
    [{ dimensions: { disk: ">300" } }, 5],
    [{ dimensions: { hostname: "*" } }, 0],
    [{}, 2],
  ];
  for (const [task, bot] of steps) {
    const id = await pool.submit({ ...task });
    expect(await polls[bot]!.ids()).toEqual([id]);
  }
});

it("a task goes to the longest waiting bot, though a later task of its batch sets that bot apart", async ({
  pool,
}) => {
  const polls = await parkHosts(pool, 3);
  const ids = await pool.batch([{}, { dimensions: { hostname: "host-0|host-2" } }]);
  expect([...(await polls[0]!.ids()), ...(await polls[2]!.ids())]).toEqual(ids);
});

it("a parked bot keeps its turn through a drain", async ({ pool }) => {
  const first = await pool.park("first");
  await pool.park("second");
  await pool.drain("first");
  await pool.resume("first");
  await pool.stats();
  const id = await pool.submit();
  expect((await pool.task(id)).attempts[0].bot).toBe("first");
  expect(await first.ids()).toEqual([id]);
});

it("a group of tasks counts the bots that have its values", async ({ pool }) => {
  for (let n = 0; n < 3; n++) await pool.register(`bot-${n}`, host(n));
  for (const bot of ["twin-1", "twin-2"]) await pool.register(bot);
  const groups = {
    host: { of: "tasks", dimensions: { hostname: "host-1" } },
    named: { of: "tasks", dimensions: { id: "twin-2" } },
  };
  await pool.configure({ groups });
  expect((await pool.stats()).groups).toMatchObject([{ bots: 1 }, { bots: 1 }]);
});

it("a bot may be kept for a key that every object has", async ({ pool }) => {
  await pool.register("kept", { onlyFor: ["constructor"] });
  await pool.park("parked", { onlyFor: ["constructor"] });
  expect(await pool.status(await pool.submit())).toBe("queued");
});
