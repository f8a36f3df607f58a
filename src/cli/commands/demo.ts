import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { destination, pino } from "pino";
import type { MusterClient } from "../../client/client.ts";
import { connect } from "../../client/connect.ts";
import { sleep } from "../../client/retry.ts";
import { FolderStore } from "../../files/folder-store.ts";
import type { Role } from "../../protocol/index.ts";
import { type RunningServer, startServer } from "../../server/start.ts";
import { connectRedis } from "../../store/connection.ts";
import { startPrivateRedis } from "../../store/private-redis.ts";
import { uploadBuilt } from "../demo/files.ts";
import { Fleet } from "../demo/fleet.ts";
import { brokenTestOnMain, Operator } from "../demo/operator.ts";
import { Workload } from "../demo/workload.ts";
import { onEndSignals } from "../process/signals.ts";
import { print } from "../printing/terminal.ts";

const HISTORY_MS = 3_600_000;
const HISTORY_STEP_MS = 15_000;
const LIVE_STEP_MS = 1000;

/** Starts an hour behind and is hurried up to the present, so that the charts have a past. */
const clock = {
  behindMs: HISTORY_MS,
  outageMs: 0,
  get nowMs(): number {
    return Date.now() - this.behindMs;
  },
};

async function simulate(
  { url, scheduler }: RunningServer,
  token: string,
  dataDir: string,
  signal: AbortSignal,
): Promise<void> {
  const client = connect({ url, token });
  const clientNamed = async (name: string, role: Role): Promise<MusterClient> =>
    connect({ url, token: (await client.createToken({ name, role })).token });
  const operator = new Operator(await clientNamed("on-call", "admin"), clock.nowMs);
  await operator.step(clock.nowMs);
  const fleet = new Fleet(client, await uploadBuilt(client, join(dataDir, "built")));
  const workload = new Workload(await clientNamed("ci", "submit"), clock.nowMs);
  for (; clock.behindMs > 0 && !signal.aborted; clock.behindMs -= HISTORY_STEP_MS) {
    await workload.step(clock.nowMs);
    await operator.step(clock.nowMs);
    await fleet.step(clock.nowMs, false);
    await scheduler.tick();
  }
  if (!signal.aborted) printLink(url, token, await brokenTestOnMain(client));
  for (; !signal.aborted; await sleep(LIVE_STEP_MS, signal)) {
    await workload.step(clock.nowMs);
    await fleet.step(clock.nowMs, true);
  }
}

function printLink(url: string, token: string, failed: string | undefined): void {
  print(
    [
      "",
      `Open the dashboard: ${url}/#/?token=${token}`,
      "",
      "One task has a typing mistake, and one bot is broken: start from the overview.",
      ...(failed
        ? [`A pipeline that a test broke: ${url}/#/pools/default/tasks/${failed}?token=${token}`]
        : []),
      `For other commands: export MUSTER_URL=${url} MUSTER_TOKEN=${token}`,
      "The bots only pretend to run their tasks. Ctrl-C ends the demo and deletes its data.",
    ].join("\n"),
  );
}

/** Runs a throwaway server with a simulated fleet, until a signal asks it to stop. */
export async function demo({ port }: { port: number }): Promise<void> {
  const log = pino({ level: "error" }, destination({ dest: process.stderr.fd, sync: true }));
  const token = randomBytes(16).toString("hex");
  const stopped = new AbortController();
  onEndSignals(() => stopped.abort());

  const dataDir = mkdtempSync(join(tmpdir(), "muster-demo-"));
  const cleanUps: (() => unknown)[] = [() => rmSync(dataDir, { recursive: true, force: true })];
  try {
    const store = await startPrivateRedis({ dataDir, log });
    cleanUps.unshift(() => store.stop());
    const redis = await connectRedis({ url: store.url, log });
    cleanUps.unshift(() => redis.close());
    const server = await startServer({
      port,
      host: "127.0.0.1",
      redis,
      prefix: "demo",
      adminToken: token,
      log,
      clock,
      files: { objects: new FolderStore(join(dataDir, "files")) },
    });
    cleanUps.unshift(() => server.close());

    print("Simulating the last hour of a small CI fleet…");
    await simulate(server, token, dataDir, stopped.signal);
  } finally {
    for (const cleanUp of cleanUps) await cleanUp();
  }
}
