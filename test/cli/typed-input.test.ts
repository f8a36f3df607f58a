import { expect, test } from "vitest";
import { useFarm } from "./farm.ts";

const newFarm = useFarm();

test("bare numbers reach the command, and are shown, with the digits that were typed", async () => {
  const { start, startBot, outputOf, muster } = newFarm();
  const input = `{"priority": 5.0, "payload": {
    "command": ["sh", "-c", "echo $PYTHON $CUDA $0 $@", 1.20, 1e3, 7, 2.5, 9007199254740993],
    "env": {"PYTHON": 3.10, "CUDA": 12.0},
    "idleTimeoutSecs": 30.0
  }}`;
  const id = (await start(["submit"], { input }).ended).stdout.trim();
  await startBot();
  expect((await muster("wait", id)).code).toBe(0);
  expect(await outputOf(id)).toBe("3.10 12.0 1.20 1e3 7 2.5 9007199254740993\n");
  expect((await muster("tasks", id)).stdout).toContain('"PYTHON":3.10');
  expect((await muster("tasks", id, "--json")).stdout).toContain('"PYTHON": 3.10');
});

test("a bare 12.0 is never taken for a need of 12", async () => {
  const { start, muster, json, pool } = newFarm();
  const refusal = { code: 1, stderr: expect.stringMatching(/cuda is the bare number 12\.0.*quote it/) };
  expect(await start(["submit"], { input: '{"dimensions": {"cuda": 12.0}}' }).ended).toMatchObject(refusal);
  expect(await muster("pool", pool, 'groups.g={"dimensions": {"cuda": 12.0}}')).toMatchObject(refusal);
  const { groups } = await json("pool", pool, "groups.g.dimensions.cuda= 12.0");
  expect(groups.g.dimensions).toEqual({ cuda: ["12.0"] });
});

test("times with units and the spelling cancelled are understood", async () => {
  const { json, pool, submit, client } = newFarm();
  expect(await json("pool", pool, "retentionSecs=1d12h")).toMatchObject({ retentionSecs: 129_600 });
  const id = await submit({ timeoutSecs: "1h30m" });
  await client.cancelTask(id);
  expect(await json("tasks", "--state", "Cancelled")).toMatchObject([{ id, timeoutSecs: 5400 }]);
});
