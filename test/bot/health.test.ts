import { rmSync, statfsSync, writeFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { diskFault } from "../../src/bot/health.ts";
import { useFarm } from "../cli/farm.ts";
import { eventually, scratchDirectory } from "./processes.ts";

vi.mock("node:fs", async (original) => {
  const fs = await original<typeof import("node:fs")>();
  return { ...fs, statfsSync: vi.fn(fs.statfsSync) };
});

const newFarm = useFarm();

function watchedFarm() {
  const farm = newFarm();
  const reports = (reason: string) =>
    eventually(async () =>
      expect((await farm.client.getBot("worker", { pool: farm.pool })).unhealthy).toContain(reason),
    );
  return { ...farm, reports };
}

const succeeding = { payload: { command: "true" } };

test.each([
  [{ blocks: 100_000, bavail: 99 }, "under 100 MiB are free"],
  [{ blocks: 100_000, bavail: 101 }, undefined],
  [{ blocks: 64, bavail: 60 }, undefined],
  [{ blocks: 64, bavail: 0 }, "under 4 MiB are free"],
  [{ blocks: 1000, bavail: 900, files: 1e6, ffree: 3 }, "no room for more files"],
  [{ blocks: 0, bavail: 0 }, undefined],
])("a disk with %j in MiB has the fault %s", (figures, fault) => {
  vi.mocked(statfsSync).mockReturnValueOnce({ bsize: 2 ** 20, files: 0, ffree: 0, ...figures } as never);
  expect(diskFault(scratchDirectory())).toEqual(fault && expect.stringContaining(fault));
});

test("a bot with less room than --min-free says so", async () => {
  const { startBot, reports } = watchedFarm();
  await startBot("worker", ["--min-free", "9000 TiB"]);
  await reports("is full");
});

test("a bot whose disk fails while it waits spends no attempt, and works again once it is mended", async () => {
  const { startBot, submit, client, reports } = watchedFarm();
  const { workDir } = await startBot();
  rmSync(workDir, { recursive: true });
  writeFileSync(workDir, "");
  const id = await submit(succeeding);
  await reports("cannot write in the work directory");
  rmSync(workDir);
  expect((await client.waitForTask(id)).attempts).toMatchObject([{ outcome: "succeeded" }]);
});

test("a command that fails as the disk does is the machine's fault", async () => {
  const { startBot, submit, client } = newFarm();
  const { workDir } = await startBot();
  const command = `rm -r ${workDir}; touch ${workDir}; exit 1`;
  const task = await client.waitForTask(await submit({ payload: { command }, maxAttempts: 1 }));
  expect(task).toMatchObject({ state: "failed", reason: "bot_error", result: { exitCode: 1 } });
});

test("--health keeps the next task from a machine that a task has broken", async () => {
  const { startBot, submit, client, reports } = watchedFarm();
  const cwd = scratchDirectory();
  const health = 'if [ -e broken ]; then echo checking; echo "no licence for $APP_KEY"; exit 1; fi';
  await startBot("worker", ["--health", health], { cwd, env: { APP_KEY: "very secret" } });
  await submit({ payload: { command: "touch broken", cwd } });
  const next = await submit(succeeding);
  await reports("the health command failed: no licence for ***");
  expect(await client.getTask(next)).toMatchObject({ state: "queued", attempts: [] });
  rmSync(`${cwd}/broken`);
  expect((await client.waitForTask(next)).state).toBe("succeeded");
});

test("a health command that hangs does not keep the bot from leaving", async () => {
  const started = `${scratchDirectory()}/started`;
  const bot = newFarm().start(["bot", "--health", `touch ${started}; sleep 120`]);
  await eventually(() => rmSync(started));
  bot.child.kill("SIGTERM");
  expect((await bot.ended).code).toBe(0);
});
