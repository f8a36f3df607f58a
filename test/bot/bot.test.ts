import { existsSync, readdirSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { farmOn, gate, useFarm } from "../cli/farm.ts";
import { freePort } from "../support/network.ts";
import { spawnServer } from "../support/process.ts";
import { eventually, FAMILY, isAlive, pidsIn, scratchDirectory } from "./processes.ts";

const newFarm = useFarm();
const command = (command: string | string[]) => ({ payload: { command } });

test("registers with what it detects, and -d adds and replaces", async () => {
  const { startBot, client, pool } = newFarm();
  await startBot("Mixed-Case", ["-d", "gpu=a100", "-d", "GPU=cuda", "-d", "cores=64"]);
  expect((await client.getBot("mixed-case", { pool })).dimensions).toMatchObject({
    arch: expect.arrayContaining([process.arch]),
    os: expect.arrayContaining([process.platform === "darwin" ? "macos" : process.platform]),
    memory_gb: [expect.stringMatching(/^\d+$/)],
    gpu: ["a100", "cuda"],
    cores: ["64"],
  });
});

test("gives each task a fresh directory, removed after, and never its token", async () => {
  const { startBot, submit, client, outputOf, env } = newFarm();
  const secrets = {
    MUSTER_ADMIN_TOKEN: "admin-secret",
    MUSTER_REDIS: "redis-secret",
    COPY: env.MUSTER_TOKEN,
  };
  const bot = await startBot("worker", [], { env: { ...secrets, KEPT: "yes" } });
  for (let round = 0; round < 2; round++) {
    const id = await submit(command("test ! -e left-over && touch left-over && env"));
    expect((await client.waitForTask(id)).result).toEqual({ exitCode: 0, signal: null });
    const output = await outputOf(id);
    expect(output.split("\n")).toEqual(expect.arrayContaining([`MUSTER_TASK_ID=${id}`, "KEPT=yes"]));
    expect(output).toContain(`PWD=${bot.workDir}/muster-task-`);
    for (const secret of Object.values(secrets)) expect(output).not.toContain(secret);
  }
  expect(readdirSync(bot.workDir)).toEqual([]);
});

test.each([
  [{ command: ["no-such-program"] }, 'Cannot run "no-such-program": no such program on this bot.'],
  [null, "This bot runs payloads like"],
])("fails the payload %j once, with a clear message", async (payload, message) => {
  const { startBot, submit, client, outputOf } = newFarm();
  await startBot();
  const task = await client.waitForTask(await submit({ payload }));
  expect(task).toMatchObject({ state: "failed", attempts: [{ outcome: "failed" }] });
  expect(task.result).toEqual({ exitCode: null, signal: null, error: expect.stringContaining(message) });
  expect(await outputOf(task.id)).toContain(message);
});

test("masks the secrets of the task and its own, in the output and in the result", async () => {
  const { startBot, submit, client, outputOf } = newFarm();
  await startBot("worker", [], { env: { DEPLOY_KEY: "first line\nsecond line\n" } });
  const env = { db_password: "it's secret", SHORT_TOKEN: "yes", PLAIN: "plain text" };
  const script = `printf "it's s"; sleep 0.1; echo ecret $SHORT_TOKEN $PLAIN
    echo "$DEPLOY_KEY" | sed -n "/./s/^/> /p"; set -x; : "$db_password"`;
  const printing = await submit({ payload: { command: ["bash", "-c", script], env } });
  const missing = await submit({ payload: { command: [env.db_password], env } });
  expect((await client.waitForTask(missing)).result).toMatchObject({
    error: expect.stringContaining('"***"'),
  });
  expect(await outputOf(printing)).toBe("*** yes plain text\n> ***\n> ***\n+ : '***'\n");
});

test("refuses a grace period above its lease, and shortens the default one", async () => {
  const { start } = newFarm();
  expect(await start(["bot", "--grace", "1m"]).ended).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("--grace (60s) must not be above --lease (30s)"),
  });
  await start(["bot", "--lease", "5"]).prints(" is ready ");
});

test("a cancel ends the whole process tree", async () => {
  const { startBot, submit, client, outputOf } = newFarm();
  await startBot();
  const id = await submit(command(FAMILY.script));
  await eventually(async () => expect(pidsIn(await outputOf(id))).toHaveLength(FAMILY.size));
  await client.cancelTask(id);
  expect(await client.waitForTask(id)).toMatchObject({
    state: "canceled",
    result: { exitCode: null, signal: "SIGTERM" },
  });
  expect(pidsIn(await outputOf(id)).filter(isAlive)).toEqual([]);
});

test("a bot that is killed leaves neither its processes nor its directory behind", async () => {
  const { startBot, submit, outputOf } = newFarm();
  const bot = await startBot();
  const inOwnGroup = `bash -c 'set -m; sleep 120 & echo pid $!'`;
  const id = await submit(command(`mkdir -p a/b; chmod 500 a; ${inOwnGroup}\n${FAMILY.script}`));
  await eventually(async () => expect(pidsIn(await outputOf(id))).toHaveLength(FAMILY.size + 1));
  const pids = pidsIn(await outputOf(id));
  bot.child.kill("SIGKILL");
  await eventually(() => expect([pids.filter(isAlive), readdirSync(bot.workDir)]).toEqual([[], []]));
});

test("keeps the start and the end of a flood of output", async () => {
  const { startBot, submit, client } = newFarm();
  await startBot();
  const id = await submit(command("echo start; yes | head -c 50000000; echo end"));
  expect((await client.waitForTask(id)).state).toBe("succeeded");
  let output = "";
  for await (const { bytes } of client.followOutput(id)) output += Buffer.from(bytes);
  expect([output.slice(0, 8), output.slice(-6)]).toEqual(["start\ny\n", "y\nend\n"]);
  expect(output.includes("dropped")).toBe(true);
  expect(output.length / 2 ** 20).toBeCloseTo(4, 0);
});

test("--capacity runs tasks side by side, and no more", async () => {
  const { startBot, submit, reaches, client } = newFarm();
  await startBot("worker", ["--capacity", "2"]);
  const [first, others] = [gate(), gate()];
  const ids = [
    await submit(command(first.wait)),
    await submit(command(others.wait)),
    await submit(command(others.wait)),
  ];
  await reaches(ids[1]!, "running");
  expect((await client.getTask(ids[2]!)).state).toBe("queued");
  first.open();
  await reaches(ids[2]!, "running");
  others.open();
  for (const id of ids) await reaches(id, "succeeded");
});

test("--once runs one task and leaves", async () => {
  const { start, submit, client, pool } = newFarm();
  const ids = [await submit(command("true")), await submit(command("true"))];
  expect((await start(["bot", "--once", "--capacity", "4"]).ended).code).toBe(0);
  expect(await client.getTask(ids[0]!)).toMatchObject({ state: "succeeded" });
  expect(await client.getTask(ids[1]!)).toMatchObject({ state: "queued", attempts: [] });
  expect((await client.listBots({ pool })).items).toEqual([]);
});

test("a first signal lets the task finish, and takes no other", async () => {
  const { startBot, submit, printed, client, pool } = newFarm();
  const bot = await startBot("worker", ["--capacity", "2"]);
  const { wait, open } = gate();
  const id = await submit(command(`echo started; ${wait}`));
  await printed(id, "started");
  bot.child.kill("SIGTERM");
  await eventually(async () => expect((await client.getBot("worker", { pool })).state).toBe("draining"));
  const later = await submit(command("true"));
  open();
  expect((await bot.ended).code).toBe(0);
  expect(await client.getTask(id)).toMatchObject({ state: "succeeded" });
  expect(await client.getTask(later)).toMatchObject({ state: "queued", attempts: [] });
});

test("a second signal stops the task and gives it back, with no attempt spent", async () => {
  const { startBot, submit, printed, outputOf, client } = newFarm();
  const bot = await startBot();
  const id = await submit(command("echo pid $$; exec sleep 120"));
  await printed(id, "\n");
  const pids = pidsIn(await outputOf(id));
  await bot.signalTwice();
  expect(await client.getTask(id)).toMatchObject({ state: "queued", attempts: [] });
  expect(pids.map(isAlive)).toEqual([false]);
});

test("works on through an outage longer than its lease, and reports afterwards", async () => {
  const place = { port: await freePort(), dataDir: scratchDirectory() };
  let server = await spawnServer(place);
  onTestFinished(async () => void (await server.stop()));
  const { start, startBot, client, pool } = farmOn(server);
  const bot = await startBot("worker", ["--lease", "3"]);
  const { wait, open } = gate();
  const done = `${scratchDirectory()}/done`;
  const run = start(["run", "--", "sh", "-c", `echo before; ${wait}; echo during; sleep 3; touch ${done}`]);
  await run.prints("before\n");

  await server.kill();
  open();
  await eventually(() => expect(existsSync(done)).toBe(true));
  server = await spawnServer(place);

  expect(await run.ended).toMatchObject({ code: 0, stdout: "before\nduring\n" });
  expect((await client.listTasks({ pool })).items).toMatchObject([{ attempts: [{ outcome: "succeeded" }] }]);
  expect(bot.output.stdout.match(/Cannot reach/g)).toHaveLength(1);
});
