import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { parsePayload } from "../../src/bot/payload.ts";
import { cleanEnv, outputMatching } from "../support/process.ts";

const [start, session] = [...readFileSync("README.md", "utf8").matchAll(/^```sh\n(.*?)^```/gms)].map(
  ([, code]) => code!,
);

test("the README's first screen leads to a finished task", async () => {
  const home = mkdtempSync(join(tmpdir(), "muster-home-"));
  // Only the port differs, so that the test runs beside a developer's own server.
  const env = cleanEnv({ HOME: home, MUSTER_PORT: "0" });
  const server = spawn("sh", ["-c", `exec ${start}`], { env, detached: true });
  const closed = once(server, "close");
  onTestFinished(async () => {
    process.kill(-server.pid!, "SIGINT");
    await closed;
    rmSync(home, { recursive: true, force: true });
  });
  const [, port] = await outputMatching(server, /listening on http:\/\/127\.0\.0\.1:(\d+)\n/);

  const { stdout } = await promisify(execFile)("sh", ["-ec", session!.replace("8470", port!)], { env });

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
