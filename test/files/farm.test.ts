import { existsSync, readdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execaSync } from "execa";
import { describe, expect, test } from "vitest";
import { uploadInputs } from "../../src/tree/upload-inputs.ts";
import { eventually, scratchDirectory } from "../bot/processes.ts";
import { BIN } from "../cli/bin.ts";
import { gate, useFarm } from "../cli/farm.ts";
import { cleanEnv } from "../support/process.ts";
import { noise } from "../support/noise.ts";
import { git, makeTree, ODD_TREE, readTree } from "./trees.ts";

const newPool = useFarm();

function newFarm() {
  const farm = newPool();
  const env = { XDG_CACHE_HOME: scratchDirectory() };
  return {
    ...farm,
    env: { ...farm.env, ...env },
    run: (cwd: string, flags: string[], script: string) =>
      farm.start(["run", ...flags, "--", "sh", "-ec", script], { cwd, env }).ended,
    async fetch(id: string) {
      const to = join(scratchDirectory(), "new");
      expect(await farm.start(["files", id, "--to", to], { env }).ended).toMatchObject({ code: 0 });
      return to;
    },
    lastId: async () => (await farm.client.listTasks({ pool: farm.pool })).items[0]!.id,
  };
}

describe("muster run", () => {
  test("sends the tree as it stands and brings back its outputs, also on failure", async () => {
    const { run, startBot, fetch, lastId, muster } = newFarm();
    await startBot();
    const root = makeTree(ODD_TREE);
    const sent = readTree(root);
    expect(await run(root, ["-i", ".", "-o", "."], "./deep/link")).toMatchObject({
      code: 0,
      stdout: "ran\n",
    });
    expect([readTree(root), readTree(await fetch(await lastId()))]).toEqual([sent, sent]);

    const project = makeTree({ ".gitignore": ".env", ".env": "secret", code: "1", "reports/old.txt": "old" });
    git(project, "init");
    const script = "ls -A > reports/a.xml; echo changed > reports/old.txt; exit 3";
    const ended = await run(project, ["-i", ".", "-o", "reports/*.xml", "-o", "absent"], script);
    expect(ended).toMatchObject({ code: 3, stdout: 'muster: No file matches the output "absent".\n' });
    expect(readTree(join(project, "reports"))).toEqual({
      "a.xml": ".gitignore\ncode\nreports\n",
      "old.txt": "old",
    });
    expect((await muster("files", await lastId())).stdout).toMatch(/^24 B +file +reports\/a.xml$/m);
  });

  test("gives each task its own copy, whatever an earlier one did to the bot's", async () => {
    const { run, startBot } = newFarm();
    await startBot();
    const root = makeTree({ input: "as it was sent" });
    const spoil = "cat input; echo spoilt > input; sed -i s/sent/lost/ ../muster-bot-*/chunks/*";
    for (let round = 0; round < 2; round++)
      expect(await run(root, ["-i", "input"], spoil)).toMatchObject({ code: 0, stdout: "as it was sent" });
  });

  test("sees an edit that keeps a file's size and time", async () => {
    const { run, startBot, env } = newFarm();
    await startBot();
    const root = makeTree({ big: noise(1, 2_000_000), input: "1" });
    utimesSync(join(root, "input"), 1, 1);
    await eventually(async () => {
      await run(root, ["-i", "."], "true");
      expect(readdirSync(join(env.XDG_CACHE_HOME, "muster/hashes"))).toHaveLength(1);
    });
    writeFileSync(join(root, "input"), "2");
    utimesSync(join(root, "input"), 1, 1);
    expect((await run(root, ["-i", "."], "cat input")).stdout).toBe("2");
  });

  test("with --reuse counts the inputs, and gives the outputs", async () => {
    const { run, startBot } = newFarm();
    await startBot();
    const flags = ["--reuse", "-i", "input", "-o", "output"];
    const roots = ["1", "1", "2"].map((input) => makeTree({ input }));
    for (const root of roots) await run(root, flags, "echo $MUSTER_TASK_ID > output");
    const [first, same, other] = roots.map((root) => readTree(root).output);
    expect([same === first, other === first, other]).toEqual([true, false, expect.any(String)]);
  });

  test("keeps what a command that timed out had written", async () => {
    const { run, startBot } = newFarm();
    await startBot();
    const root = makeTree({});
    const { code } = await run(root, ["--timeout", "1", "-o", "so-far"], "echo 1 > so-far; sleep 60");
    expect([code, readTree(root)]).toEqual([125, { "so-far": "1\n" }]);
  });

  test("writes only what its own globs match, whatever a bot sends", async () => {
    const { run, client, pool } = newFarm();

    const root = makeTree({});
    const ended = run(root, ["-o", "wanted"], "true");
    const { tasks } = await client.poll({ bot: "other", pool, handles: ["files"] });
    const files = await uploadInputs(["."], {
      client,
      pool,
      directory: makeTree({ wanted: "1", ".profile": "2" }),
    });
    await client.finish(tasks[0]!.lease, { outcome: "succeeded", files });
    expect([(await ended).code, readTree(root)]).toEqual([0, { wanted: "1" }]);
  });

  test.each([
    [["-i", "absent"], /"absent" does not exist/],
    [["-o", "../up"], /must be relative to the task's directory/],
    [["--cache", "npm"], /NAME=PATH/],
    [["--cache", "npm=/root/.npm"], /must be relative to the task's directory/],
    [["-o", "x", "--cwd", "/tmp"], /runs in its own directory/],
    [["--secret", "NOT_SET_HERE"], /a variable that is set/],
  ])("refuses %j", async (flags, cause) => {
    const { run, startBot } = newFarm();
    if (flags.includes("--cwd")) await startBot();
    expect(await run(makeTree({}), flags, "true")).toMatchObject({
      code: 125,
      stderr: expect.stringMatching(cause),
    });
  });

  test("shows progress on a terminal, and clears it", async () => {
    const { startBot, env } = newFarm();
    await startBot();
    const root = makeTree({ big: noise(1, 10 * 2 ** 20) });
    const onTerminal = ["-c", "import pty, sys; pty.spawn(sys.argv[1:])", process.execPath, BIN];
    const { stdout } = execaSync("python3", [...onTerminal, "run", "-i", "big", "--", "echo", "done"], {
      cwd: root,
      env: cleanEnv({ ...env, TERM: "xterm" }),
      extendEnv: false,
      input: "",
    });
    expect(stdout).toMatch(/muster: sending files: .* of 10 MiB \(\d+%\)\r.\[K[^]*done/);
  });
});

test("a task starts with its direct dependencies' outputs, from their last attempts", async () => {
  const { client, pool, startBot, outputOf, fetch } = newFarm();
  await startBot();
  const task = (alias: string, command: string, more = {}) => ({
    pool,
    alias,
    payload: { command },
    ...more,
  });
  const flaky = "mkdir out; echo $MUSTER_ATTEMPT > out/$MUSTER_ATTEMPT; [ $MUSTER_ATTEMPT = 2 ]";
  const { tasks } = await client.submitBatch([
    task("build", flaky, { outputs: ["out"], retryOn: ["failed"] }),
    task("rival", "mkdir out; echo other > out/2", { outputs: ["out"] }),
    task("test", "cat out/* > report", { dependsOn: ["build"], outputs: ["report"] }),
    task("last", "ls", { dependsOn: ["test"] }),
    task("torn", "true", { dependsOn: ["build", "rival"] }),
  ]);
  const [, , tested, last, torn] = await Promise.all(tasks.map(({ id }) => client.waitForTask(id)));
  expect(readTree(await fetch(tested!.id))).toEqual({ report: "2\n" });
  expect(await outputOf(last!.id)).toBe("report\n");
  expect(torn).toMatchObject({ state: "failed", attempts: [{}] });
  expect(await outputOf(torn!.id)).toMatch(/(build and rival|rival and build) both left "out\/2"/);
});

test("a log past 4 MiB is kept whole and masked, and is not passed on", async () => {
  const { client, pool, startBot, outputOf, fetch } = newFarm();
  await startBot();
  const command = "echo 1 > muster-output.log; seq 500000; echo $DEPLOY; seq 500000";
  const { tasks } = await client.submitBatch([
    { pool, alias: "loud", payload: { command }, secrets: { DEPLOY: "hunter2!" }, outputs: ["*.log"] },
    { pool, dependsOn: ["loud"], payload: { command: "ls" } },
  ]);
  await client.waitForTask(tasks[1]!.id);
  expect(await outputOf(tasks[1]!.id)).toBe("muster-output.log\n");
  const half = Array.from({ length: 500_000 }, (_, at) => `${at + 1}\n`).join("");
  const log = readFileSync(join(await fetch(tasks[0]!.id), "muster-output-2.log"), "utf8");
  expect(log === `${half}***\n${half}`).toBe(true);
});

describe("a cache", () => {
  const count = (name = "c") => ({
    caches: { [name]: "deep/cache" },
    payload: { command: "echo x >> deep/cache/runs; wc -l < deep/cache/runs" },
  });

  function cacheFarm() {
    const farm = newFarm();
    const cachesOf = async (bot: string) =>
      (await farm.client.getBot(bot, { pool: farm.pool })).dimensions.cache;
    async function printedBy(task: object) {
      const id = await farm.submit(task);
      await farm.client.waitForTask(id);
      return (await farm.outputOf(id)).trim();
    }
    return { ...farm, cachesOf, printedBy };
  }

  test("is kept and advertised, so tasks prefer its bot and never wait for it", async () => {
    const { startBot, printedBy, cachesOf, submit, reaches, run, client, pool } = cacheFarm();
    await startBot("warm");
    expect((await run(makeTree({}), ["--cache", " C = ./deep/cache/"], count().payload.command)).stdout).toBe(
      "1\n",
    );
    await startBot("cold");
    for (const runs of ["2", "3", "4"]) {
      await eventually(async () => expect(await cachesOf("warm")).toEqual(["c"]));
      await eventually(async () => expect((await client.getBot("warm", { pool })).state).toBe("idle"));
      expect(await printedBy(count())).toBe(runs);
    }
    await reaches(await submit({ dimensions: { id: "warm" }, payload: { command: gate().wait } }), "running");
    expect(await printedBy(count())).toBe("1");
  });

  test("is never shared by two running tasks, nor left by one that was stopped", async () => {
    const { startBot, printedBy, submit, printed, client } = cacheFarm();
    await startBot("worker", ["--capacity", "2"]);
    async function startHolder() {
      const id = await submit({
        ...count(),
        payload: { command: `${count().payload.command}; ${gate().wait}` },
      });
      await printed(id, "2");
      return () => client.cancelTask(id).then(() => client.waitForTask(id));
    }
    expect(await printedBy(count())).toBe("1");
    const stopFirst = await startHolder();
    expect(await printedBy(count())).toBe("1");
    await stopFirst();
    await (
      await startHolder()
    )();
    expect(await printedBy(count())).toBe("1");
  });

  test("of a bot with room for more is advertised by the time that its task has ended", async () => {
    const { startBot, printedBy, cachesOf } = cacheFarm();
    await startBot("worker", ["--capacity", "2"]);
    await printedBy(count());
    expect(await cachesOf("worker")).toEqual(["c"]);
  });

  test("that a command swaps for a link takes nothing from where that leads", async () => {
    const { startBot, printedBy } = cacheFarm();
    await startBot();
    const outside = makeTree({ "cache/runs": "x\nx\n" });
    await printedBy({ ...count(), payload: { command: `rm -r deep; ln -s ${outside} deep` } });
    expect([await printedBy(count()), existsSync(join(outside, "cache/runs"))]).toEqual(["1", true]);
  });

  test("goes when the disk is short", async () => {
    const { startBot, printedBy } = cacheFarm();
    await startBot("worker", ["--keep-free", "1000T"]);
    expect([await printedBy(count()), await printedBy(count())]).toEqual(["1", "1"]);
  });

  test("takes the outputs of a dependency over what it holds", async () => {
    const { startBot, printedBy, submit } = cacheFarm();
    await startBot();
    const build = await submit({ ...count(), outputs: ["deep"] });
    expect([await printedBy(count()), await printedBy(count())]).toEqual(["2", "3"]);
    expect(await printedBy({ ...count(), dependsOn: [build] })).toBe("2");
  });
});

describe("secrets", () => {
  test("reach the command as variables, and are masked whatever their names", async () => {
    const { start, startBot, json, lastId } = newFarm();
    await startBot();
    const script = 'set -x; [ "$DEPLOY" = "$(echo hunter 2 | tr -d " ")!" ]';
    const ran = await start(["run", "--secret", "DEPLOY", "--", "sh", "-ec", script], {
      env: { DEPLOY: "hunter2!" },
    }).ended;
    expect(ran).toMatchObject({ code: 0, stdout: expect.stringContaining("***") });
    expect(ran.stdout + JSON.stringify(await json("tasks", await lastId()))).not.toContain("hunter2!");
  });
});
