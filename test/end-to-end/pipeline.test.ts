import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { eventually, scratchDirectory } from "../bot/processes.ts";
import { gate, useFarm } from "../cli/farm.ts";

const newFarm = useFarm();

test("a newer commit supersedes a pipeline, then survives the death of a bot and deploys once", async () => {
  const { start, startBot, client, pool } = newFarm();
  const bots = await Promise.all(["a", "b", "c"].map((name) => startBot(name, ["--lease", "4"])));
  const journal = `${scratchDirectory()}/journal`;
  const entries = (pattern: RegExp) =>
    readFileSync(journal, "utf8")
      .split("\n")
      .filter((line) => pattern.test(line));
  const tasksOf = async (commit: string) =>
    (await client.listTasks({ pool, tags: { commit } })).items.reverse();

  function push(commit: string) {
    const shards = gate();
    const note = (text: string) => `echo "$COMMIT ${text}" >>${journal}`;
    const steps = {
      BUILD: note("built"),
      TEST: `${note("started $SHARD")}; ${shards.wait}; ${note("passed $SHARD")}`,
      DEPLOY: note("deployed"),
    };
    const input = execFileSync("examples/pipeline.sh", ["main", commit], {
      env: { ...process.env, ...steps },
    }).toString();
    return { ...start(["submit", "--wait"], { input }), letShardsPass: shards.open };
  }

  const older = push("old");
  await eventually(() => expect(entries(/^old started/)).toHaveLength(3));

  const newer = push("new");
  expect(await older.ended).toMatchObject({ code: 1, stdout: expect.stringContaining("superseded") });
  expect(await tasksOf("old")).toMatchObject([
    { alias: "build", state: "succeeded" },
    ...Array(9).fill({ state: "canceled", reason: "superseded" }),
  ]);

  await eventually(() => expect(entries(/^new started/)).toHaveLength(3));
  const [interrupted] = (await client.getBot("a", { pool })).tasks;
  bots[0]!.child.kill("SIGKILL");
  await eventually(async () => expect((await client.getTask(interrupted!)).state).toBe("queued"));
  older.letShardsPass();
  newer.letShardsPass();

  expect(await newer.ended).toMatchObject({ code: 0, stderr: expect.stringContaining("10 succeeded") });
  expect((await client.getTask(interrupted!)).attempts).toMatchObject([
    { bot: "a", outcome: "bot_lost" },
    { bot: expect.stringMatching(/^[bc]$/), outcome: "succeeded" },
  ]);
  expect(entries(/passed/).sort()).toEqual([1, 2, 3, 4, 5, 6, 7, 8].map((shard) => `new passed ${shard}`));
  expect(entries(/^new/)[0]).toBe("new built");
  expect(entries(/./).at(-1)).toBe("new deployed");
  expect(entries(/deployed/)).toHaveLength(1);
  expect((await client.stats({ pool })).pools[0]!.tasks).toMatchObject({
    blocked: 0,
    queued: 0,
    running: 0,
    succeeded: 11,
    canceled: 9,
  });
}, 120_000);
