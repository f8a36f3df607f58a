import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { parsePayload } from "../../src/bot/payload.ts";
import { cleanEnv, outputMatching } from "../support/process.ts";

const [start, bot, commands, session] = [
  ...readFileSync("README.md", "utf8").matchAll(/^```(?:sh|console)\n(.*?)^```/gms),
].map(([, code]) => code!);

test("the README's first screen leads to a finished task", async () => {
  const home = mkdtempSync(join(tmpdir(), "muster-home-"));
  // Only the port differs, so that the test runs beside a developer's own server.
  const env = cleanEnv({
    HOME: home,
    MUSTER_PORT: "0",
    npm_config_prefix: home,
    PATH: `${home}/bin:${process.env.PATH}`,
  });
  const sh = async (code: string) => (await promisify(execFile)("sh", ["-ec", code], { env })).stdout;
  function terminal(code: string) {
    const child = spawn("sh", ["-c", code], { env, detached: true });
    const closed = once(child, "close");
    return {
      child,
      interrupt: () => (child.exitCode === null && process.kill(-child.pid!, "SIGINT"), closed),
    };
  }
  const server = terminal(`exec ${start}`);
  onTestFinished(async () => {
    await server.interrupt();
    rmSync(home, { recursive: true, force: true });
  });
  const [, port] = await outputMatching(server.child, /listening on http:\/\/127\.0\.0\.1:(\d+)\n/);

  const worker = terminal(bot!);
  try {
    await outputMatching(worker.child, / is ready /);
    for (const [, command, shown] of commands!.matchAll(/^\$ (.*)\n(.*)/gm))
      expect(await sh(command!)).toContain(shown);
  } finally {
    await worker.interrupt();
  }

  const stdout = await sh(session!.replace("8470", port!));

  expect(stdout.split("\n")).toEqual([
    expect.stringContaining("has no live bot"),
    "succeeded",
    '{"state":"succeeded","result":{"passed":42}}',
    "",
  ]);
});

test("the README's first payload is one that `muster bot` runs", () => {
  const { payload } = JSON.parse(/api \/tasks -d '(.*?)'/.exec(session!)![1]!);
  expect(parsePayload(payload)).toEqual({ command: "echo hello" });
});
