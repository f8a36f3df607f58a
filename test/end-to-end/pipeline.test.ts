import { readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { expect, test } from "vitest";
import { eventually, scratchDirectory } from "../bot/processes.ts";
import { gate, useFarm } from "../cli/farm.ts";
import { documented } from "../cli/pipeline-examples.ts";

const newFarm = useFarm();

/** Shell scripts that stand in for a project's tools. They can `note` a line in a journal. */
function standIns(scripts: Record<string, string>) {
  const directory = scratchDirectory();
  const journal = `${directory}/journal`;
  writeFileSync(journal, "");
  for (const [name, script] of Object.entries(scripts))
    writeFileSync(`${directory}/${name}`, `#!/bin/sh -e\nnote() { echo "$*" >>${journal}; }\n${script}`, {
      mode: 0o755,
    });
  const entries = (pattern: RegExp) =>
    readFileSync(journal, "utf8")
      .split("\n")
      .filter((line) => pattern.test(line));
  return { env: { PATH: `${directory}:${process.env.PATH}` }, entries };
}

test("a newer commit supersedes tests, survives a bot's death, and lets a running deploy finish", async () => {
  const { start, startBot, client, pool } = newFarm();
  const { env, entries } = standIns({
    make: 'note $COMMIT started $1 $SHARD; [ $1 != "$SLOW" ] || eval "$WAIT"; note $COMMIT finished $1 $SHARD',
  });
  const bots = await Promise.all(["a", "b", "c"].map((name) => startBot(name, ["--lease", "4"], { env })));
  const tasksOf = async (commit: string) =>
    (await client.listTasks({ pool, tags: { commit } })).items.reverse();

  function push(commit: string, slow: string) {
    const { wait, open } = gate();
    const flags = [
      "-t",
      `commit=${commit}`,
      "-e",
      `COMMIT=${commit}`,
      "-e",
      `SLOW=${slow}`,
      "-e",
      `WAIT=${wait}`,
    ];
    return { ...start(["submit", "--wait", ...flags], { input: documented("make deploy") }), open };
  }

  const first = push("first", "test");
  await eventually(() => expect(entries(/^first started test/)).toHaveLength(3));
  const second = push("second", "deploy");
  expect(await first.ended).toMatchObject({ code: 1, stdout: expect.stringContaining("superseded") });
  expect((await tasksOf("first")).map(({ state }) => state)).toEqual([
    "succeeded",
    ...Array(5).fill("canceled"),
  ]);

  await eventually(() => expect(entries(/^second started deploy/)).toHaveLength(1));
  const third = push("third", "test");
  await eventually(() => expect(entries(/^third started test/)).toHaveLength(2));
  const interrupted = (await tasksOf("third")).find(({ state }) => state === "running")!;
  bots["abc".indexOf(interrupted.attempts[0]!.bot)]!.child.kill("SIGKILL");
  await eventually(async () => expect((await client.getTask(interrupted.id)).state).toBe("queued"));
  third.open();
  await eventually(() => expect(entries(/^third finished test/)).toHaveLength(4));
  second.open();

  for (const { ended } of [second, third])
    expect(await ended).toMatchObject({ code: 0, stderr: expect.stringContaining("6 succeeded") });
  expect((await client.getTask(interrupted.id)).attempts).toMatchObject([
    { outcome: "bot_lost" },
    { outcome: "succeeded" },
  ]);
  expect(entries(/^first finished test/)).toEqual([]);
  expect(entries(/deploy/)).toEqual([
    "second started deploy",
    "second finished deploy",
    "third started deploy",
    "third finished deploy",
  ]);
}, 120_000);

test("the example builds once, and each shard gets the working tree and the build", async () => {
  const { start, startBot } = newFarm();
  const { env, entries } = standIns({
    npm: 'if [ $1 = ci ]; then test -d .npm; else mkdir dist; echo "built $(cat source)" >dist/out; note build; fi',
    npx: 'note "$* on $(cat source) and $(cat dist/out)"',
  });
  await Promise.all(["a", "b"].map((name) => startBot(name, [], { env })));
  const cwd = scratchDirectory();
  writeFileSync(`${cwd}/source`, "v1");
  const ended = await start(["submit", "--wait", resolve("examples/pipeline.yaml")], { cwd }).ended;
  expect(ended).toMatchObject({ code: 0, stderr: expect.stringContaining("5 succeeded") });
  expect(entries(/./).sort()).toEqual([
    "build",
    ...[1, 2, 3, 4].map((shard) => `vitest run --shard ${shard}/4 on v1 and built v1`),
  ]);
});

test("a matrix value reaches the command as text, and --check submits nothing", async () => {
  const { start, startBot, client, pool, outputOf } = newFarm();
  const input = `run: printf %s "$V"\nmatrix: { v: [3.10, "$(echo no); 'x'"] }`;
  const checked = await start(["submit", "--check"], { input, env: { MUSTER_TOKEN: "unused" } }).ended;
  expect(checked).toEqual({ code: 0, stdout: "stdin is valid, and makes 2 tasks.\n", stderr: "" });
  const shown = await start(["submit", "--check", "--json", "--secret", "KEY"], {
    input,
    env: { KEY: "hush" },
  }).ended;
  expect(JSON.parse(shown.stdout).tasks[0].secrets).toEqual({ KEY: "***" });
  const refused = await start(["submit"], { input: `${input}\npriority: high` }).ended;
  expect(refused).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^muster: stdin:3:1: priority must be/),
  });
  expect((await client.listTasks({ pool })).items).toEqual([]);

  await startBot();
  const tasks: { id: string }[] = JSON.parse(
    (await start(["submit", "--wait", "--json"], { input }).ended).stdout,
  );
  expect(await Promise.all(tasks.map(({ id }) => outputOf(id)))).toEqual(["3.10", "$(echo no); 'x'"]);
});
