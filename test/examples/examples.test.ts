import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { eventually, isAlive, scratchDirectory } from "../bot/processes.ts";
import { startGateway } from "../client/gateway.ts";
import { launch, useFarm } from "../cli/farm.ts";
import { BIN } from "../cli/bin.ts";

const newFarm = useFarm();

describe.each(["bot.sh", "bot.py"])("%s", (file) => {
  function start() {
    const farm = newFarm();
    launch(`examples/${file}`, ["example"], {
      env: { ...farm.env, LEASE_SECS: "4", TMPDIR: scratchDirectory() },
    });
    return farm;
  }

  test("runs commands, and heartbeats through one that outlasts its lease", async () => {
    const { submit, client, outputOf } = start();
    const slow = await submit({ payload: { command: 'sleep 5.5; echo "token: $MUSTER_TOKEN"' } });
    const failing = await submit({ payload: { command: ["sh", "-c", "exit 3"] } });
    const empty = await submit();
    expect((await client.waitForTask(slow)).attempts).toMatchObject([
      { bot: "example", outcome: "succeeded" },
    ]);
    expect(await outputOf(slow)).toBe("token: \n");
    expect(await client.waitForTask(failing)).toMatchObject({ state: "failed", result: { exitCode: 3 } });
    expect(await client.waitForTask(empty)).toMatchObject({ state: "failed", reason: null });
  });

  test("stops a canceled command", async () => {
    const { submit, client } = start();
    const pidFile = `${scratchDirectory()}/pid`;
    const id = await submit({ payload: { command: `sleep 120 & echo $! >${pidFile}; wait` } });
    await eventually(() => expect(readFileSync(pidFile, "utf8")).toContain("\n"));
    await client.cancelTask(id);
    expect(await client.waitForTask(id)).toMatchObject({
      state: "canceled",
      result: { exitCode: expect.any(Number) },
    });
    expect(isAlive(Number(readFileSync(pidFile, "utf8")))).toBe(false);
  });

  test("rides out a 429, spares loopback its proxy, and stops a script at its first failure", async () => {
    const { server, env, submit, client } = newFarm();
    const [gateway, proxy] = [await startGateway(server.url), await startGateway(server.url)];
    gateway.refuseFirst(429);
    const route = { MUSTER_URL: `http://${gateway.address}`, http_proxy: `http://${proxy.address}` };
    launch(`examples/${file}`, [], { env: { ...env, ...route, TMPDIR: scratchDirectory() } });
    const id = await submit({ payload: { command: "false\necho passed" } });
    expect(await client.waitForTask(id)).toMatchObject({ state: "failed", result: { exitCode: 1 } });
    expect(proxy.seen).toEqual([]);
  });

  test("exits on a bad token", async () => {
    const ended = await launch(`examples/${file}`, [], { env: { ...newFarm().env, MUSTER_TOKEN: "wrong" } })
      .ended;
    expect(ended).toMatchObject({ code: 1, stderr: expect.stringMatching(/^.*token.*\n$/) });
  });
});

test("bot.js, on the package's client, runs a task", async () => {
  const { env, client } = newFarm();
  launch(process.execPath, ["examples/bot.js"], { env });
  const { id } = await client.submit({ dimensions: { skill: "adding" }, payload: { a: 2, b: 3 } });
  expect((await client.waitForTask(id)).result).toEqual({ sum: 5 });
});

test("ci-job.sh runs a command in a checkout of its commit, and ends with its code", async () => {
  const { env, startBot } = newFarm();
  await startBot("worker", ["-d", "os=linux"]);
  const [repository, bin] = [scratchDirectory(), scratchDirectory()];
  writeFileSync(`${bin}/muster`, `#!/bin/sh\nexec "${process.execPath}" "${BIN}" "$@"\n`, { mode: 0o755 });
  writeFileSync(`${repository}/check`, 'echo "checked $1"; exit 4');
  const commit =
    "git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm test";
  execFileSync("sh", ["-ec", `git init -q; git remote add origin "$PWD"; git add .; ${commit}`], {
    cwd: repository,
  });

  const options = { env: { ...env, PATH: `${bin}:${process.env.PATH}` }, cwd: repository };
  const ended = await launch(resolve("examples/ci-job.sh"), ["sh", "check", "two words"], options).ended;
  expect(ended).toMatchObject({ code: 4, stdout: "checked two words\n" });
});
