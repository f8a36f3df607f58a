import { expect, test } from "vitest";
import { isAlive, pidsIn } from "../bot/processes.ts";
import { BIN } from "./bin.ts";
import { gate, launch, useFarm } from "./farm.ts";

const newFarm = useFarm();

async function farmWithBot() {
  const farm = newFarm();
  return { ...farm, bot: await farm.startBot("worker", ["-d", "colour=red"]) };
}

test("shows the output, says nothing of its own, and exits with the command's code", async () => {
  const { muster } = await farmWithBot();
  const ran = await muster(
    "run",
    "-q",
    "-d",
    " Colour=RED",
    "-d",
    "cores>=1",
    "-e",
    "A=é",
    "--",
    "sh",
    "-c",
    "echo $A; exit 3",
  );
  expect(ran).toEqual({ code: 3, stdout: "é\n", stderr: "" });
});

test("leaves flags after the program to the program, and keeps them out of the name", async () => {
  const { muster, client, pool } = await farmWithBot();
  expect(await muster("run", "/bin/echo", "--pool", "secret")).toMatchObject({
    code: 0,
    stdout: "--pool secret\n",
  });
  expect((await client.listTasks({ pool })).items).toMatchObject([{ name: "echo" }]);
});

test("streams the output while the command runs", async () => {
  const { start } = await farmWithBot();
  const { wait, open } = gate();
  const run = start(["run", "--", "sh", "-c", `echo first; ${wait}; echo second`]);
  await run.prints("first\n");
  open();
  expect(await run.ended).toMatchObject({ code: 0, stdout: "first\nsecond\n" });
});

test("passes on megabytes unchanged", async () => {
  const { muster } = await farmWithBot();
  const { stdout } = await muster("run", "--", "seq", "400000");
  expect(stdout === Array.from({ length: 400_000 }, (_, index) => `${index + 1}\n`).join("")).toBe(true);
});

test.each([
  [["--", "no-such-program"], 'Cannot run "no-such-program"'],
  [["--", "sh", "-c", "kill -s KILL $$"], "killed by SIGKILL"],
  [["--timeout", "0.5", "--", "sh", "-c", "trap 'exit 0' TERM; sleep 60"], "past its timeout of 0.5s"],
  [["--idle-timeout", "0.2", "--", "sleep", "60"], "No output for 0.2 s"],
  [["-d", "colour=blue", "--no-wait-for-bot", "--", "true"], "expired: no live bot matches it"],
  [["-d", "colour=blue", "--queue-timeout", "0.1s", "--", "true"], "expired"],
  [["-d", "cores>=many", "--", "true"], "cores"],
  [["--retry-on", "always", "--", "true"], "bot_lost, bot_error, failed, timeout"],
  [["--priority", "high", "--", "true"], "from 0 to 255"],
])("exits with 125 and the reason when there is no code: %j", async (args, reason) => {
  const { muster } = await farmWithBot();
  expect(await muster("run", ...args)).toMatchObject({ code: 125, stderr: expect.stringContaining(reason) });
});

test("says why it waits, in plain lines, and Ctrl-C cancels the queued task", async () => {
  const { start, client, pool } = await farmWithBot();
  const run = start(["run", "-d", "colour=rad", "--", "true"]);
  await run.prints(/has waited \d+s: .*red.*\n/);
  run.child.kill("SIGINT");
  const { code, stdout, stderr } = await run.ended;
  expect({ code, stdout }).toEqual({ code: 130, stdout: "" });
  expect(stderr.replaceAll("\n", "")).not.toMatch(/\p{Cc}/u);
  expect((await client.listTasks({ pool })).items).toMatchObject([{ state: "canceled" }]);
});

test("SIGTERM cancels the running task and waits for its end", async () => {
  const { start } = await farmWithBot();
  const run = start(["run", "--", "sh", "-c", "echo pid $$; exec sleep 120"]);
  await run.prints(/pid \d+\n/);
  run.child.kill("SIGTERM");
  expect(await run.ended).toMatchObject({
    code: 143,
    stderr: expect.stringContaining("canceled: on request"),
  });
  expect(pidsIn(run.output.stdout).map(isAlive)).toEqual([false]);
});

test("cancels the task when its reader has gone", async () => {
  const { env, client, pool } = await farmWithBot();
  const script = `"${process.execPath}" "${BIN}" run -- sh -c 'while echo line; do sleep 0.1; done' | head -1`;
  expect((await launch("sh", ["-c", script], { env }).ended).stdout).toBe("line\n");
  expect((await client.listTasks({ pool })).items).toMatchObject([{ state: "canceled" }]);
});

test("follows the task to another bot when the first is lost", async () => {
  const { start, startBot, bot, client, pool } = await farmWithBot();
  const run = start([
    "run",
    "--",
    "sh",
    "-c",
    "echo on $MUSTER_BOT_NAME; [ $MUSTER_ATTEMPT = 2 ] || sleep 120",
  ]);
  await run.prints("on worker\n");
  bot.child.kill("SIGKILL");
  await client.removeBot("worker", { pool });
  await startBot("spare");
  expect(await run.ended).toMatchObject({
    code: 0,
    stdout: "on worker\non spare\n",
    stderr: expect.stringContaining("Attempt 1 on worker ended as bot_lost"),
  });
});

test("shows all of a new start after a bot gave the task back", async () => {
  const { start, startBot, bot } = await farmWithBot();
  const script = 'echo "on $MUSTER_BOT_NAME"; [ $MUSTER_BOT_NAME != worker ] || sleep 120';
  const run = start(["run", "--", "sh", "-c", script]);
  await run.prints("on worker\n");
  await bot.signalTwice();
  await startBot("a-spare-with-a-long-name");
  expect(await run.ended).toMatchObject({
    code: 0,
    stdout:
      "on worker\n\n[muster: the task was given back, and its output starts again]\non a-spare-with-a-long-name\n",
  });
});

test.each([
  [["--retry-on", "Bot-Lost, failed"], "failed"],
  [["--bot-error-exit-codes", "69,75"], "bot_error"],
])("%j earns a command that exits with 75 another attempt", async (flags, outcome) => {
  const { muster, client, pool } = await farmWithBot();
  const script = "[ $MUSTER_ATTEMPT = 2 ] || exit 75";
  expect((await muster("run", ...flags, "--", "sh", "-c", script)).code).toBe(0);
  expect((await client.listTasks({ pool })).items).toMatchObject([
    { attempts: [{ outcome }, { outcome: "succeeded" }] },
  ]);
});

test("--reuse skips a command that has succeeded", async () => {
  const { muster } = await farmWithBot();
  expect(await muster("run", "--reuse", "--", "echo", "once")).toMatchObject({ code: 0, stdout: "once\n" });
  const again = await muster("run", "--reuse", "--", "echo", "once");
  expect(again).toMatchObject({ code: 0, stdout: "", stderr: expect.stringContaining("reused from") });
});
