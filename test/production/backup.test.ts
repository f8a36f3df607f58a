import { execSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { documented } from "./documented.ts";
import { serve, temporaryDir } from "./fixtures.ts";

test("the documented backup and restore bring back tasks, leases and tokens", async () => {
  const home = temporaryDir();
  const dataDir = join(home, ".muster");
  const shell = (code) =>
    execSync(`set -e\n${code}`, { cwd: home, env: { ...process.env, HOME: home }, stdio: "pipe" });

  const before = await serve({ dataDir });
  await before.submit();
  const [running] = await before.poll({ bot: "working" });
  const queued = await before.submit({ payload: "kept" });
  const token = await before.ok("POST", "/v1/tokens", { name: "ci", role: "submit" });
  shell(documented("--rdb"));
  const tooLate = await before.submit();
  await before.stop();

  shell(documented("appendonly.aof.manifest"));
  const after = await serve({ dataDir });
  // No id is given twice, so whoever waits for the lost task is not told of this one.
  await after.submit({ dimensions: { os: "none" } });
  expect((await after.call("GET", `/v1/tasks/${tooLate}`)).status).toBe(404);
  expect(await after.finish(running.lease)).toMatchObject({ state: "succeeded" });
  expect(await after.poll({ bot: "working" })).toMatchObject([{ id: queued, payload: "kept" }]);
  expect((await after.ok("GET", "/v1/tokens")).items).toMatchObject([{ id: token.id }]);
});
