import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { scratchDirectory } from "../bot/processes.ts";
import { gate, useFarm } from "./farm.ts";

const newFarm = useFarm();
const linesOf = (text) =>
  text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

test(
  "a replay of real bots gives their mean wait, also after they have left",
  { timeout: 60_000 },
  async () => {
    const { client, pool, startBot, muster, json } = newFarm();
    const bots = await Promise.all([startBot("one"), startBot("two", ["--capacity", "2"])]);
    const { tasks } = await client.submitBatch(
      Array.from({ length: 15 }, (_, at) => ({
        pool,
        alias: `t${at}`,
        dependsOn: at === 14 ? ["t0"] : [],
        owner: `team-${at % 2}`,
        payload: { command: ["sleep", String(0.4 + (at % 3) / 5)], env: { NOTE: "not-for-export" } },
      })),
    );
    for (const { id } of tasks) await client.waitForTask(id);
    await client.submit({ pool, dimensions: { os: "plan9" } });
    const expectAlike = ({ recorded, replayed }) => {
      expect(replayed).toMatchObject({ tasks: 15, neverStarted: 0, bots: 2 });
      expect(Math.abs(replayed.waitSecs.mean / recorded.waitSecs.mean - 1)).toBeLessThan(0.1);
    };
    expectAlike(await json("simulate", "--since", "1h"));

    for (const { child } of bots) child.kill("SIGINT");
    await Promise.all(bots.map(({ ended }) => ended));
    const { stdout } = await muster("export");
    expect(stdout).not.toContain("not-for-export");
    const [history, out] = ["week.jsonl", "tasks.jsonl"].map((name) => `${scratchDirectory()}/${name}`);
    writeFileSync(history, stdout);
    const report = await json("simulate", history);
    expectAlike(report);
    expect(report.notes.join("\n")).toMatch(/Left out.*: 1 task\.\n.*inferred.*: 2 bots/);

    const shown = await muster(
      "simulate",
      history,
      "--like",
      "one",
      "--add",
      "20",
      "--set",
      "order=fair",
      "--out",
      out,
    );
    expect(shown.stdout).toMatch(
      /recorded +2 +15 .*\nreplayed +2 +15 .*\nchanged +22 +15 +0s[^]*team-0 +changed/,
    );
    expect(linesOf(readFileSync(out, "utf8")).map(({ waitSecs }) => waitSecs)).toEqual(Array(15).fill(0));
    expect(await muster("simulate", history, "--like", "onee", "--p95", "5m")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('did you mean "one"?'),
    });
  },
);

test("a bot tells a command its units, and gives way to an urgent task", { timeout: 60_000 }, async () => {
  const { client, pool, startBot, muster, submit, printed } = newFarm();
  await client.patchPool(pool, { preemption: { minRunSecs: 0 } });
  await startBot("box", ["--capacity", "4", "--resource", "GPU = 0, 1"]);
  expect(Object.keys((await client.getBot("box", { pool })).resources)).toEqual(["cpu", "gpu", "memory_gb"]);
  const { wait, open } = gate();
  const command = `trap 'exit 0' TERM; echo "has $CUDA_VISIBLE_DEVICES"; ${wait}`;
  const id = await submit({ priority: 200, preemptible: true, resources: { gpu: 2 }, payload: { command } });
  await printed(id, "has 0,1");
  const show = ["--", "sh", "-c", 'echo "[$CUDA_VISIBLE_DEVICES] [$MUSTER_RESOURCE_CPU]"'];
  expect((await muster("run", "-q", ...show)).stdout).toBe("[] []\n");
  const urgent = await muster(
    "run",
    "-q",
    "--resource",
    "gpu=1",
    "--resource",
    "cpu=0.5",
    "--expected",
    "1s",
    ...show,
  );
  expect(urgent.stdout).toBe("[0] [0.5]\n");
  open();
  expect(await client.waitForTask(id)).toMatchObject({
    state: "succeeded",
    preemptions: 1,
    attempts: [{ outcome: "succeeded" }],
  });
});
